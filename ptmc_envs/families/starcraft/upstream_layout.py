"""What an environment of smac or smacv2 declares, in our terms."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

from ptmc_envs import registry
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import DRAWN, Scenario
from ptmc_envs.families.combat.terrain import read_terrain
from ptmc_envs.families.starcraft.scenario import stock_scenario
from ptmc_envs.task.spec import Block, Layout

RACES = ("protoss", "terran", "zerg")


def twin_of(env: Any) -> Scenario | None:
    """The simulator's scenario for the same map, if it has one."""
    name = getattr(env, "map_name", "")
    if name in registry.GAME_MAPS and name != registry.FLAT_MAP:
        twin = stock_scenario(name)
    elif name.removeprefix("10gen_") in RACES and env.n_enemies >= env.n_agents:
        twin = stock_scenario(f"{name.removeprefix('10gen_')}_5_vs_5")
        twin = dataclasses.replace(twin, allies={DRAWN: env.n_agents}, enemies={DRAWN: env.n_enemies})
    else:
        return None
    return dataclasses.replace(twin, own_position=getattr(env, "obs_own_pos", False))


def describe(env: Any, sizes: dict[str, int]) -> tuple[Layout, Layout, tuple[str, ...]]:
    """The observation, the state and the actions. With SMAC's usual flags they carry the simulator's names,
    so that its policies and tacit models load.
    """
    obs, state = _obs_rows(env, sizes["obs_shape"]), _state_rows(env, sizes)
    actions = tuple(map(str, range(sizes["n_actions"])))
    if twin := twin_of(env):
        named = Observer(twin, Roster(twin), read_terrain(twin.terrain).cells)
        if len(named.actions) == len(actions):
            actions = named.actions
            if named.obs_layout.size == sizes["obs_shape"] and env.obs_all_health and env.obs_own_health:
                obs = list(named.obs_layout.blocks)
            if named.state_layout.size == sizes["state_shape"] and not env.obs_instead_of_state:
                state = list(named.state_layout.blocks)
    return _unbounded(obs), _unbounded(state), actions


def _obs_rows(env: Any, size: int) -> list[Block]:
    if not hasattr(env, "get_obs_enemy_feats_size") or not getattr(env, "obs_starcraft", True):
        return [Block("observation", size)]
    moves, enemies = env.get_obs_move_feats_size(), math.prod(env.get_obs_enemy_feats_size())
    return [
        Block("moves", moves),
        Block("enemies", enemies, opponent=True),
        Block("team", size - moves - enemies),
    ]


def _state_rows(env: Any, sizes: dict[str, int]) -> list[Block]:
    if not hasattr(env, "get_ally_num_attributes") or env.obs_instead_of_state:
        return [Block("state", sizes["state_shape"])]
    agents = range(sizes["n_agents"])
    return [
        *(Block(f"ally_{i}", env.get_ally_num_attributes(), owner=i) for i in agents),
        Block("enemies", env.n_enemies * env.get_enemy_num_attributes()),
        *(
            Block(f"ally_{i}_last_action", sizes["n_actions"] * env.state_last_action, owner=i)
            for i in agents
        ),
        Block("timestep", int(env.state_timestep_number)),
    ]


def _unbounded(blocks: Iterable[Block]) -> Layout:
    """Upstream promises no bounds."""
    free: dict[str, Any] = {"low": -math.inf, "high": math.inf}
    return Layout(b if b.binary else dataclasses.replace(b, **free) for b in blocks if b.size)
