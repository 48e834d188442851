"""What a mixture declares: the union of its members' features, types and actions, each matched by name."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ptmc_envs.families.combat.world import FIRST_TARGET
from ptmc_envs.schema import InputError
from ptmc_envs.structure import Arrangement, Feature, Pointer, Structure, Units
from ptmc_envs.task.scenario import FORMAT
from ptmc_envs.task.spec import Block, Layout, TaskSpec

# The sides in the order of SMAC's rows, and what the names of their blocks begin with.
_OBS_SIDES = {"opponent": "enemy_{}", "ally": "ally_{}", "own": "own"}
_STATE_SIDES = {"ally": "ally_{}", "opponent": "enemy_{}"}

_Column = tuple[Feature, Block]  # a feature, and the bounds of its entries in one row


class _Part(NamedTuple):
    """An observation or a state."""

    layout: Layout
    arrangement: Arrangement


def structure_of(task: TaskSpec) -> Structure:
    """A battle's structure, which it always has.

    Args:
        task: The spec of a battle or of a mixture.
    """
    assert task.structure is not None
    return task.structure


def united_task(members: Mapping[str, TaskSpec]) -> TaskSpec:
    """The spec of a mixture. Members that disagree on the meaning of a name are refused.

    Args:
        members: Each battle's spec, by what messages call it.
    """
    tasks = list(members.values())
    named = {label: structure_of(task) for label, task in members.items()}
    structures = list(named.values())
    _require_same_presence(named)
    unit_types = _unit_types(named)

    n_agents = max(task.n_agents for task in tasks)
    n_enemies = max(units.count for structure in structures for units in structure.obs.side("opponent"))
    own_types = _types(units for structure in structures for units in structure.obs.side("own"))
    pointers = _pointers(structures, own_types, n_agents, n_enemies)
    n_targets = max(pointer.count for pointer in pointers)
    actions = (*tasks[0].actions[:FIRST_TARGET], *(f"target {j}" for j in range(n_targets)))

    obs = _united([_Part(task.obs, structure_of(task).obs) for task in tasks], _OBS_SIDES, len(actions))
    states = [_Part(task.state, structure_of(task).state) for task in tasks]
    state = _united(states, _STATE_SIDES, len(actions))
    symmetries = [
        name for name in structures[0].symmetries if all(name in other.symmetries for other in structures)
    ]
    return TaskSpec(
        family="combat",
        scenario={"format": FORMAT, "family": "combat", "mixture": [task.scenario for task in tasks]},
        n_agents=n_agents,
        obs=_with_twins(obs),
        state=state.layout,
        actions=actions,
        idle_action=tasks[0].idle_action,
        episode_limit=max(task.episode_limit for task in tasks),
        max_return=max(task.max_return for task in tasks),
        structure=Structure(
            obs.arrangement,
            state.arrangement,
            structures[0].directions,
            pointers,
            tuple(symmetries),
            unit_types,
        ),
        fingerprint="+".join(task.fingerprint for task in tasks),
    )


def _require_same_presence(structures: Mapping[str, Structure]) -> None:
    first: dict[str, tuple[str, str]] = {}
    for label, structure in structures.items():
        for units in structure.obs.units:
            other, present = first.setdefault(units.side, (label, units.present))
            if present != units.present:
                raise InputError(
                    f"an {units.side} shows that it is in sight by its {present!r} in {other}, and by its "
                    f"{units.present!r} in {label}; give 'health' or 'enemy_mask' to every member or to none"
                )


def _unit_types(structures: Mapping[str, Structure]) -> dict[str, dict[str, float]]:
    first: dict[str, tuple[str, dict[str, float]]] = {}
    for label, structure in structures.items():
        for name, data in structure.unit_types.items():
            other, known = first.setdefault(name, (label, data))
            for key in known | data:
                if known.get(key, 0) != data.get(key, 0):
                    remedy = "'unit_ranges'" if key in ("sight", "shoot_range") else "'version' and 'units'"
                    raise InputError(
                        f"the {key!r} of a {name} is {known.get(key, 0):g} in {other} and "
                        f"{data.get(key, 0):g} in {label}, and a type's name must mean one thing; "
                        f"give both the same {remedy}, or rename the type in one"
                    )
    return {name: first[name][1] for name in sorted(first)}


def _types(groups: Iterable[Units]) -> tuple[str, ...]:
    return tuple(sorted({name for units in groups for name in units.types}))


def _pointers(
    structures: Sequence[Structure], own_types: Sequence[str], n_agents: int, n_enemies: int
) -> tuple[Pointer, ...]:
    attack = dataclasses.replace(structures[0].pointers[0], count=n_enemies, types=())
    heals = [pointer for structure in structures for pointer in structure.pointers if pointer.side == "ally"]
    if not heals:
        return (attack,)
    healers = sorted({name for pointer in heals for name in pointer.types})
    fighters = tuple(name for name in own_types if name not in healers)
    heal = dataclasses.replace(heals[0], count=n_agents, types=tuple(healers))
    return dataclasses.replace(attack, types=fighters), heal


def _united(parts: Sequence[_Part], sides: Mapping[str, str], n_actions: int) -> _Part:
    """The features that belong to no row come first, and then each side's rows, one after another."""
    loose = _columns([(layout, arrangement.features) for layout, arrangement in parts], n_actions)
    features = _placed(loose, start=0, stride=0)
    blocks = [block for _, block in loose]
    groups = []
    for side, prefix in sides.items():
        members = [(layout, units) for layout, arrangement in parts for units in arrangement.side(side)]
        if not members:  # an agent that is alone has no ally rows
            continue
        types = _types(units for _, units in members)
        columns = _columns([(layout, units.features) for layout, units in members], n_actions)
        untyped = [(feature, block) for feature, block in columns if feature.kind != "type"]
        if len(types) > 1 or len(untyped) < len(columns):
            one_hot = Feature("type", 0, len(types), "type"), Block("type", len(types), binary=True)
            columns = [*untyped, one_hot]

        count = max(units.count for _, units in members)
        start = sum(block.size for block in blocks)
        row = _placed(columns, start, stride=sum(block.size for _, block in columns))
        groups.append(dataclasses.replace(members[0][1], count=count, features=row, types=types))
        hidden = side == "opponent" and "own" in sides
        for number in range(count):
            for _, block in columns:
                name = f"{prefix.format(number)}_{block.name}"
                blocks.append(dataclasses.replace(block, name=name, opponent=hidden))
    return _Part(Layout(blocks), Arrangement(tuple(groups), features))


def _columns(members: Sequence[tuple[Layout, Sequence[Feature]]], n_actions: int) -> list[_Column]:
    """One column for each name, in the order in which the members first show it."""
    namesakes: dict[str, list[_Column]] = {}
    for layout, features in members:
        block_at = {layout[block.name].start: block for block in layout.blocks}
        for feature in features:
            namesakes.setdefault(feature.name, []).append((feature, block_at[feature.start]))

    columns = []
    for name, found in namesakes.items():
        feature, block = found[0]
        if feature.kind == "action":
            feature = dataclasses.replace(feature, size=n_actions)
        low = min(other.low for _, other in found)
        high = max(other.high for _, other in found)
        frames = {(other.centre, other.scale) for other, _ in found}
        if feature.kind == "position" and (len(frames) > 1 or len(found) < len(members)):
            # With a centre of 0, a member that lacks the feature shows the zero vector. Dividing by a
            # power of two loses no digit.
            side = 2.0 ** math.ceil(math.log2(max(max(scale) for _, scale in frames)))
            feature = dataclasses.replace(feature, centre=(0, 0), scale=(side, side))
            low, high = -1.0, 1.0
        columns.append((feature, Block(name, feature.size, low, high, block.binary)))
    return columns


def _placed(columns: Sequence[_Column], start: int, stride: int) -> tuple[Feature, ...]:
    features = []
    for feature, _ in columns:
        features.append(dataclasses.replace(feature, start=start, stride=stride))
        start += feature.size
    return tuple(features)


def _with_twins(obs: _Part) -> Layout:
    """The layout, in which each block of an enemy names the one that shows the same of the first ally."""
    (enemies,) = obs.arrangement.side("opponent")
    twins = {}
    for allies in obs.arrangement.side("ally"):
        twins = {feature.name: f"ally_0_{feature.name}" for feature in allies.features}
        twins["targetable"] = twins["visible"]
        if allies.types != enemies.types:
            twins.pop("type", None)
    return Layout(
        dataclasses.replace(block, twin=twins.get(block.name.split("_", 2)[2])) if block.opponent else block
        for block in obs.layout.blocks
    )
