"""One environment of smac or smacv2 as an engine, and the ways to make one."""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ptmc_envs.families.starcraft import install
from ptmc_envs.families.starcraft.messages import ENEMY_NAMES, FLAT_MAP_ALLIES, Unit, read_unit
from ptmc_envs.schema import EngineError, InputError

GET_UPSTREAM = "pip install --no-deps git+https://github.com/oxwhirl/{0}.git (docs/starcraft.md)"
INTERFACE = ("get_env_info", "reset", "step", "get_obs", "get_state", "get_avail_actions", "close")
AT_LAUNCH = ("_episode_count", "max_reward")  # what upstream's first episode changes for good


class Reading(NamedTuple):
    obs: np.ndarray
    state: np.ndarray
    mask: np.ndarray
    units: list[Unit]  # by slot, the dead too; empty if the environment does not show them


def has_interface(env: Any) -> bool:
    return not isinstance(env, type) and all(hasattr(env, method) for method in INTERFACE)


def innermost(env: Any) -> Any:
    """The StarCraft2Env inside smacv2's wrapper."""
    return innermost(env.env) if has_interface(vars(env).get("env")) else env


def make_named(package: str, keywords: dict[str, Any]) -> Any:
    install.require_pysc2()
    try:
        module = install.import_with_protocol(f"{package}.env")
    except ImportError as error:
        raise EngineError(f"cannot import {package} ({error}); {GET_UPSTREAM.format(package)}") from None
    kind = module.StarCraft2Env if package == "smac" else module.StarCraftCapabilityEnvWrapper
    try:
        return kind(**keywords)
    except (KeyError, TypeError, AssertionError) as error:
        raise InputError(f"{package} refuses that map or keyword: {error}") from None


def freeze(env: Any) -> bytes | None:
    """What `thaw` makes copies from, or None if it holds a running game."""
    if getattr(env, "_sc2_proc", None) is not None:
        return None
    try:
        return cloudpickle.dumps((type(env), vars(env)))  # smacv2's wrapper cannot be unpickled whole
    except (TypeError, pickle.PickleError):
        return None


def thaw(frozen: bytes) -> Any:
    install.prefer_pure_protobuf()
    kind, attributes = pickle.loads(frozen)
    env = object.__new__(kind)
    vars(env).update(attributes)
    return env


class UpstreamGame:
    def __init__(self, make: Callable[[], Any], instead: str) -> None:
        self._env = make()
        self._inner = inner = innermost(self._env)
        self._unlaunched = {name: getattr(inner, name) for name in AT_LAUNCH if hasattr(inner, name)}
        self._launched = getattr(inner, "_sc2_proc", None) is not None
        if self._unlaunched and not self._launched:
            try:
                maps = install.import_with_protocol("pysc2.maps")
                install.read_map(install.find_game(inner.game_version), maps.get(inner.map_name).filename)
            except EngineError as error:
                raise EngineError(f"{error}; or use {instead}") from None

    def reset(self, seed: int | None) -> tuple[Reading, np.ndarray | None]:
        """The first reading, and the walkable cells [y, x]."""
        inner = self._inner
        if self._unlaunched and self._launched:
            # Until an episode has ended, upstream's reset starts another game and inflates the reward scale.
            inner._episode_count = max(inner._episode_count, 1)
        elif getattr(inner, "_seed", 0) is None:
            inner._seed = seed
        self._launched = True
        self._env.reset()
        grid = getattr(inner, "pathing_grid", None)
        return self._read(), None if grid is None else grid.T

    def step(self, actions: list[int], limit: int) -> tuple[Reading, float, bool, bool]:
        """The reading, the reward, and whether the battle was decided, and won."""
        inner = self._inner
        inner.episode_limit, timeouts = limit, getattr(inner, "timeouts", 0)
        reward, done, info = self._env.step(actions)
        if done and not info:
            raise ConnectionError("upstream lost its connection to the game")
        timed_out = info.get("episode_limit") or getattr(inner, "timeouts", 0) > timeouts
        return self._read(), float(reward), bool(done and not timed_out), bool(info.get("battle_won"))

    def _read(self) -> Reading:
        env, inner, units = self._env, self._inner, []
        if self._unlaunched:
            ally_names = {getattr(inner, f"{name}_id", 0): name for name in FLAT_MAP_ALLIES}
            for team, names in ((inner.agents, ally_names), (inner.enemies, ENEMY_NAMES)):
                units += [read_unit(raw, names.get(raw.unit_type, "")) for raw in team.values()]
        return Reading(
            np.array(env.get_obs()), np.array(env.get_state()), np.array(env.get_avail_actions()), units
        )

    def save_replay(self) -> None:
        self._env.save_replay()

    def close(self) -> None:
        self._env.close()
        if self._unlaunched:  # a user's own object is launched again by the next reset
            vars(self._inner).update(self._unlaunched, _sc2_proc=None, _episode_count=0)
