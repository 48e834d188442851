"""An environment of smac or smacv2 in the simulator's terms, so that its policies and tacit models load."""

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple

from ptmc_envs import registry
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import DRAWN, Scenario
from ptmc_envs.families.combat.structure import combat_structure
from ptmc_envs.families.combat.terrain import read_terrain
from ptmc_envs.families.starcraft.scenario import stock_scenario
from ptmc_envs.families.upstream.facts import Facts
from ptmc_envs.families.upstream.keywords import GENERATED_MAP, TEAMS
from ptmc_envs.structure import Arrangement, Structure
from ptmc_envs.task.spec import Block, Layout


class Description(NamedTuple):
    """The meaning of an environment's features and actions.

    Attributes:
        obs: The layout of an observation.
        state: The layout of the state.
        actions: The name of each action.
        structure: The simulator's declaration, for the parts that are laid out as the simulator's are.
    """

    obs: Layout
    state: Layout
    actions: tuple[str, ...]
    structure: Structure | None


def twin_of(facts: Facts) -> Scenario | None:
    """The simulator's scenario for the same map, if it has one.

    Args:
        facts: What the environment says of itself.
    """
    race = facts.map_name.removeprefix(GENERATED_MAP)
    if facts.map_name in registry.GAME_MAPS and facts.map_name != registry.FLAT_MAP:
        twin = stock_scenario(facts.map_name)
    elif race in TEAMS and facts.n_enemies >= facts.n_agents:
        twin = stock_scenario(f"{race}_5_vs_5")
        twin = dataclasses.replace(twin, allies={DRAWN: facts.n_agents}, enemies={DRAWN: facts.n_enemies})
    else:
        return None
    return dataclasses.replace(twin, own_position=facts.own_position, unit_ranges=facts.unit_ranges)


def simulated(facts: Facts) -> str:
    """What to advise someone who lacks the game.

    Args:
        facts: What the environment says of itself.
    """
    if not facts.map_name.startswith(GENERATED_MAP):
        return registry.simulator(f"SMACSim-{facts.map_name}")
    race = facts.map_name.removeprefix(GENERATED_MAP)
    return registry.simulator(f"SMACv2Sim-{race}_{facts.n_agents}_vs_{facts.n_enemies}")


def describe(facts: Facts, twin: Scenario | None) -> Description:
    """Name the features and actions as the simulator does, as far as the environment's flags allow.

    Args:
        facts: What the environment says of itself.
        twin: The result of `twin_of`.
    """
    obs = _unbounded(facts.obs)
    state = _unbounded(facts.state)
    unnamed = Description(obs, state, tuple(str(action) for action in range(facts.n_actions)), None)
    if twin is None:
        return unnamed
    roster = Roster(twin)
    cells = read_terrain(twin.terrain).cells
    named = Observer(twin, roster, cells)
    if len(named.actions) != facts.n_actions:
        return unnamed
    structure = combat_structure(twin, roster, named, cells)
    if named.obs_layout.size == obs.size and facts.shows_health:
        obs = _unbounded(named.obs_layout.blocks)
    else:
        structure = dataclasses.replace(structure, obs=Arrangement(), pointers=(), symmetries=())
    if named.state_layout.size == state.size and not facts.obs_as_state:
        state = _unbounded(named.state_layout.blocks)
    else:
        structure = dataclasses.replace(structure, state=Arrangement(), symmetries=())
    if _was_never_named(facts.map_name):
        return unnamed._replace(structure=structure)
    return Description(obs, state, named.actions, structure)


def _was_never_named(map_name: str) -> bool:
    """Stored actors and checkpoints hold the coarse blocks of the maps that version 0 lacks, so they stay."""
    return map_name in registry.SMAC_MAPS and f"ptmc/SMACSim-{map_name}-v0" not in registry.IDS


def _unbounded(blocks: Iterable[Block]) -> Layout:
    """Upstream promises no bounds."""
    return Layout(
        block if block.binary else dataclasses.replace(block, low=-math.inf, high=math.inf)
        for block in blocks
        if block.size
    )
