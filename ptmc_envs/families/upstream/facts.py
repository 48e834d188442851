"""What an environment of smac or smacv2 says of itself, as plain data that can leave a worker."""

import copy
import math
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ptmc_envs.families.upstream.interface import innermost
from ptmc_envs.families.upstream.keywords import check_settings
from ptmc_envs.schema import InputError
from ptmc_envs.task.spec import Block

FIRST_TARGET = 6  # after no-op, stop and the four moves


@dataclass(frozen=True)
class Facts:
    """An environment's sizes and settings. The defaults are for an object that only has SMAC's interface.

    Attributes:
        class_name: The name of its class.
        n_agents: The number of agents.
        n_actions: The number of actions.
        episode_limit: Its time limit, in steps.
        obs: The parts of an observation that its own methods tell apart.
        state: The same for the state.
        shows_units: Whether it is upstream's StarCraft2Env, whose units can be read.
        map_name: Its map, or "".
        n_enemies: The number of enemies.
        first_target: The action that attacks enemy 0.
        own_position: Its `obs_own_pos`.
        unit_ranges: Its `use_unit_ranges`.
        shows_health: Whether every unit's health is observed, as it is by default.
        obs_as_state: Its `obs_instead_of_state`.
    """

    class_name: str
    n_agents: int
    n_actions: int
    episode_limit: int
    obs: tuple[Block, ...]
    state: tuple[Block, ...]
    shows_units: bool = False
    map_name: str = ""
    n_enemies: int = 0
    first_target: int = FIRST_TARGET
    own_position: bool = False
    unit_ranges: bool = False
    shows_health: bool = False
    obs_as_state: bool = False


def is_starcraft2_env(env: Any) -> bool:
    """Whether an object is upstream's own class or a descendant, and not only something with its interface.

    Args:
        env: An object that wraps no other.
    """
    return hasattr(env, "_episode_count")


def gather_facts(make: Callable[[], Any]) -> Facts:
    """Check an environment's settings, and read its facts. No game starts.

    Args:
        make: Returns the environment.
    """
    outer = make()
    env = innermost(outer)
    sizes = dict(outer.get_env_info())
    if is_starcraft2_env(env):
        check_settings(env)
        if env.obs_timestep_number:
            sizes |= _measured_sizes(env, sizes)
    if not sizes["obs_shape"]:
        raise InputError("its observations are empty; with obs_starcraft off, set obs_timestep_number")
    return Facts(
        class_name=type(outer).__name__,
        n_agents=sizes["n_agents"],
        n_actions=sizes["n_actions"],
        episode_limit=sizes["episode_limit"],
        obs=_obs_blocks(env, sizes["obs_shape"]),
        state=_state_blocks(env, sizes),
        shows_units=is_starcraft2_env(env),
        map_name=getattr(env, "map_name", ""),
        n_enemies=getattr(env, "n_enemies", 0),
        first_target=getattr(env, "n_actions_no_attack", FIRST_TARGET),
        own_position=getattr(env, "obs_own_pos", False),
        unit_ranges=getattr(env, "use_unit_ranges", False),
        shows_health=getattr(env, "obs_all_health", False),
        obs_as_state=getattr(env, "obs_instead_of_state", False),
    )


def _measured_sizes(env: Any, declared: dict[str, int]) -> dict[str, int]:
    """With the time step in it, smac's observation is one value longer than smac declares.

    A dead agent's observation has the true length, and needs no game.
    """
    stand_in = copy.copy(env)
    stand_in.agents = {0: types.SimpleNamespace(health=0)}
    surplus = len(stand_in.get_obs_agent(0)) - env.get_obs_size()
    state_surplus = surplus * env.n_agents if env.obs_instead_of_state else 0
    return {
        "obs_shape": declared["obs_shape"] + surplus,
        "state_shape": declared["state_shape"] + state_surplus,
    }


def _obs_blocks(env: Any, size: int) -> tuple[Block, ...]:
    if not hasattr(env, "get_obs_enemy_feats_size") or not getattr(env, "obs_starcraft", True):
        return (Block("observation", size),)
    moves = env.get_obs_move_feats_size()
    enemies = math.prod(env.get_obs_enemy_feats_size())
    return (
        Block("moves", moves),
        Block("enemies", enemies, opponent=True),
        Block("team", size - moves - enemies),
    )


def _state_blocks(env: Any, sizes: dict[str, int]) -> tuple[Block, ...]:
    if not hasattr(env, "get_ally_num_attributes") or env.obs_instead_of_state:
        return (Block("state", sizes["state_shape"]),)
    agents = range(sizes["n_agents"])
    last_action = sizes["n_actions"] if env.state_last_action else 0
    return (
        *(Block(f"ally_{i}", env.get_ally_num_attributes(), owner=i) for i in agents),
        Block("enemies", env.n_enemies * env.get_enemy_num_attributes()),
        *(Block(f"ally_{i}_last_action", last_action, owner=i) for i in agents),
        Block("timestep", int(env.state_timestep_number)),
    )
