"""Combat's declaration of its units, vectors, directions and pointing actions."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ptmc_envs.families.combat.observer import PLAYABLE_SHARE
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.world import FIRST_TARGET, HEADINGS, HEAL, NORTH
from ptmc_envs.structure import Arrangement, Direction, Feature, Pointer, Structure, Units
from ptmc_envs.task.spec import Layout
from ptmc_envs.task.symmetry import symmetries_of

# A unit's block is named after its row and its feature, as in "enemy_3_health" or "own_type".
_BLOCK_NAME = re.compile(r"(?P<row>own|ally|enemy)_(?:(?P<number>\d+)_)?(?P<feature>.+)")
_SIDES = {"own": "own", "ally": "ally", "enemy": "opponent"}
# Every other feature is a scalar.
_KINDS = {
    "moves": "directions",
    "offset": "vector",
    "position": "position",
    "type": "type",
    "last_action": "action",
}


class Layouts(Protocol):
    """Whatever lays out a battle's features.

    Attributes:
        obs_layout: The blocks of an agent's observation.
        state_layout: The blocks of the state.
    """

    obs_layout: Layout
    state_layout: Layout


def combat_structure(scenario: Scenario, roster: Roster, observer: Layouts, cells: np.ndarray) -> Structure:
    """The structure of a battle's observations, states and actions.

    Args:
        scenario: The battle.
        roster: Its unit types and teams.
        observer: What lays out its observations and states.
        cells: Its terrain, [height, width].
    """
    extent = np.array(cells.shape[::-1], float)
    ally_types = roster.ally_bits or _names(roster, roster.ally_types)
    enemy_types = roster.enemy_bits or _names(roster, roster.enemy_types)
    types = {"own": ally_types, "ally": ally_types, "enemy": enemy_types}
    goal = [] if scenario.enemy_behaviour == "hunt" else scenario.enemy_goal + scenario.enemy_goal_end
    return Structure(
        obs=_arrangement(observer.obs_layout, types, centre=(0.5, 0.5), scale=extent),
        state=_arrangement(observer.state_layout, types, centre=(0, 0), scale=extent * PLAYABLE_SHARE),
        directions=tuple(Direction(NORTH + k, heading) for k, heading in enumerate(HEADINGS)),
        pointers=_pointers(roster, ally_types),
        symmetries=symmetries_of(cells, np.reshape(goal, (-1, 2)) - extent / 2),
        unit_types={name: _unit_data(roster, roster.names.index(name)) for name in roster.names},
    )


def _names(roster: Roster, team: Sequence[object]) -> list[str]:
    """The names of a team's types. Two types may have equal data, so they are told apart by identity."""
    named = zip(roster.names, roster.types, strict=True)
    return [name for name, unit_type in named if any(unit_type is member for member in team)]


def _arrangement(layout: Layout, types: dict[str, list[str]], **frame: Any) -> Arrangement:
    """Gathers a layout's blocks into rows. `frame` holds the centre and the scale of its positions."""

    def feature(name: str, places: list[slice]) -> Feature:
        first = places[0]
        stride = places[1].start - first.start if len(places) > 1 else 0
        kind: Any = _KINDS.get(name, "scalar")
        details = frame if kind == "position" else {}
        return Feature(name, first.start, first.stop - first.start, kind, stride, **details)

    rows: dict[str, dict[str, list[slice]]] = {}  # for each kind of row and feature, its place in each row
    others = []
    for block in layout.blocks:
        if parts := _BLOCK_NAME.fullmatch(block.name):
            rows.setdefault(parts["row"], {}).setdefault(parts["feature"], []).append(layout[block.name])
        else:
            others.append(feature(block.name, [layout[block.name]]))

    groups = []
    for row, places in rows.items():
        side: Any = _SIDES[row]
        features = tuple(feature(name, each_row) for name, each_row in places.items())
        # Only health shows presence on every side: an enemy's flag is 0 while it is out of range.
        groups.append(Units(side, len(places["health"]), features, "health", tuple(types[row])))
    return Arrangement(tuple(groups), tuple(others))


def _pointers(roster: Roster, ally_types: list[str]) -> tuple[Pointer, ...]:
    """Healers point at allies with the actions by which the others attack."""
    fielded = _names(roster, roster.ally_types)
    healers = [name for name in fielded if roster.kinds[roster.names.index(name)]["weapon"] == HEAL]
    attack = Pointer(FIRST_TARGET, "opponent", roster.n_enemies, flag="targetable")
    if not healers:
        return (attack,)
    fighters = tuple(name for name in ally_types if name not in healers)
    heal = Pointer(FIRST_TARGET, "ally", roster.n_allies, tuple(healers))
    return dataclasses.replace(attack, types=fighters), heal


def _unit_data(roster: Roster, kind: int) -> dict[str, float]:
    """A type's fields as numbers. A word becomes a flag, as in "weapon_heal" or "tags_light"."""
    data = {}
    for name, value in dataclasses.asdict(roster.types[kind]).items():
        if isinstance(value, int | float):
            data[name] = float(value)
        elif isinstance(value, str | list):
            words = [value] if isinstance(value, str) else value
            data |= {f"{name}_{word}": 1.0 for word in words if isinstance(word, str)}
    # The ranges in force, which SMAC makes the same for every type. Offsets are in units of this sight.
    return data | {name: float(roster.kinds[kind][name]) for name in ("sight", "shoot_range")}
