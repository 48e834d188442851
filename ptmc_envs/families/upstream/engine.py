"""One environment of smac or smacv2 as an engine."""

import inspect
import secrets
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ptmc_envs.families.starcraft import install
from ptmc_envs.families.starcraft.messages import ENEMY_NAMES, FLAT_MAP_ALLIES, Unit, read_unit
from ptmc_envs.families.upstream.facts import is_starcraft2_env
from ptmc_envs.families.upstream.interface import innermost
from ptmc_envs.families.upstream.keywords import MAX_SEED
from ptmc_envs.schema import EngineError


class Reading(NamedTuple):
    """What the environment shows after a reset or a step.

    Attributes:
        obs: [N, obs_dim].
        state: [state_dim].
        mask: The available actions, [N, A].
        units: The units by slot, the dead too. It is empty if the environment does not show them.
    """

    obs: np.ndarray
    state: np.ndarray
    mask: np.ndarray
    units: list[Unit]


class UpstreamGame:
    """Drives one environment, and keeps clear of the ways in which upstream misbehaves.

    Args:
        make: Returns the environment.
        is_copy: Whether it is one of several that were made alike, and not the user's own object.
        instead: What to advise someone who lacks the game.
    """

    def __init__(self, make: Callable[[], Any], is_copy: bool, instead: str) -> None:
        self._env = make()
        self._inner = innermost(self._env)
        self._is_copy = is_copy
        self._is_upstream = is_starcraft2_env(self._inner)
        self._launched = getattr(self._inner, "_sc2_proc", None) is not None
        # The first episode adds the enemies' health to this for good.
        self._first_max_reward = getattr(self._inner, "max_reward", None)
        if self._is_upstream and not self._launched:
            self._require_game(instead)

    def _require_game(self, instead: str) -> None:
        try:
            maps = install.import_with_protocol("pysc2.maps")
            run_config = install.find_game(self._inner.game_version)
            install.read_map(run_config, maps.get(self._inner.map_name).filename)
        except EngineError as error:
            raise EngineError(f"{error}; or use {instead}") from None

    def reset(self, seed: int | None, index: int) -> tuple[Reading, np.ndarray | None]:
        """Begin an episode.

        Args:
            seed: For the game. It counts only at the launch.
            index: This environment's place in its batch.

        Returns:
            The first reading, and the walkable cells, [y, x] bool, if the environment shows them.
        """
        if not self._launched:
            self._seed_launch(seed, index)
        elif self._is_upstream:
            # Until an episode has ended, upstream's reset starts another game and inflates the reward scale.
            self._inner._episode_count = max(self._inner._episode_count, 1)
        self._launched = True
        self._env.reset()
        grid = getattr(self._inner, "pathing_grid", None)
        return self._read(), None if grid is None else grid.T

    def _seed_launch(self, seed: int | None, index: int) -> None:
        """The user's own object keeps its seed. Copies all hold the same one, so each must get another."""
        own_seed = getattr(self._inner, "_seed", None)
        if own_seed is not None:
            if not self._is_copy:
                return
            seed = own_seed + (index if seed is None else seed)
        elif seed is None:
            if not self._is_copy:
                return
            seed = secrets.randbelow(MAX_SEED)
        seed %= MAX_SEED + 1
        set_seed = getattr(self._inner, "seed", None)  # upstream's takes no argument, and only reports it
        if callable(set_seed) and inspect.signature(set_seed).parameters:
            set_seed(seed)
        elif hasattr(self._inner, "_seed"):
            self._inner._seed = seed

    def step(self, actions: list[int], limit: int) -> tuple[Reading, float, bool, bool]:
        """Make one step.

        Args:
            actions: An available action for each agent.
            limit: The time limit, which the environment is to count with.

        Returns:
            The reading, the reward, whether the battle was decided, and whether it was won.
        """
        self._inner.episode_limit = limit
        timeouts_before = getattr(self._inner, "timeouts", 0)
        reward, done, info = self._env.step(actions)
        if done and not info:
            raise ConnectionError("upstream lost its connection to the game")
        timed_out = info.get("episode_limit") or getattr(self._inner, "timeouts", 0) > timeouts_before
        return self._read(), float(reward), bool(done and not timed_out), bool(info.get("battle_won"))

    def _read(self) -> Reading:
        return Reading(
            obs=np.array(self._env.get_obs()),
            state=np.array(self._env.get_state()),
            mask=np.array(self._env.get_avail_actions()),
            units=self._read_units() if self._is_upstream else [],
        )

    def _read_units(self) -> list[Unit]:
        inner = self._inner
        ally_names = {getattr(inner, f"{name}_id", 0): name for name in FLAT_MAP_ALLIES}
        allies = [read_unit(raw, ally_names.get(raw.unit_type, "")) for raw in inner.agents.values()]
        enemies = [read_unit(raw, ENEMY_NAMES.get(raw.unit_type, "")) for raw in inner.enemies.values()]
        return allies + enemies

    def save_replay(self) -> None:
        """Have the environment write a replay, under its own `replay_dir`."""
        self._env.save_replay()

    def close(self) -> None:
        """End the game. The user's own object is left so that its next reset launches another."""
        self._env.close()
        if self._is_upstream:
            self._inner._sc2_proc = None
            self._inner._episode_count = 0
            self._inner.max_reward = self._first_max_reward
