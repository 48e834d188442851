"""The native Gymnasium vector view: every environment advances in one compiled call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Info
from ptmc_envs.task.threads import MAX_THREADS, thread_count
from ptmc_envs.views.base import RENDER_FPS, RENDER_MODES, View, box
from ptmc_envs.views.single import TeamBox, team_spaces


class TeamVectorEnv(View, VectorEnv):
    """Observations are [B, N, obs_dim] and actions [B, N]. With `seed=s`, environment i plays seed s + i.

    Args:
        num_envs: The number of environments, B.
        render_mode: None, "rgb_array", "ansi" or "human".
        autoreset_mode: "NextStep", "SameStep" or "Disabled".
        max_episode_steps: Gymnasium's name for `episode_limit`.
        threads: How many threads share the environments.
        **kwargs: The keywords of `Batch`, which select the task.
    """

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        threads: int = 1,
        **kwargs: Any,
    ) -> None:
        if max_episode_steps is not None:
            kwargs.setdefault("episode_limit", max_episode_steps)
        super().__init__(Batch(num_envs, render_mode=render_mode, **kwargs), render_mode)
        self._threads = schema.check("threads", threads, int, 1, MAX_THREADS)
        try:
            self._mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise schema.unknown("autoreset_mode", autoreset_mode, modes) from None
        self.metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS, "autoreset_mode": self._mode}
        self.num_envs = self._batch.num_envs
        self.single_observation_space, self.single_action_space = team_spaces(self.task)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.single_state_space = box(self.task.state)
        self.state_space = box(self.task.state, self.num_envs)
        self._observation_space: Box | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # A TeamBox is stored as a plain Box.
        self.single_observation_space.__class__ = TeamBox

    @property
    def observation_space(self) -> Box:  # type: ignore[override]
        """The space of the whole batch's observations, [B, N, obs_dim]."""
        # Its bounds are larger than the batch itself, so they are built only for those who ask.
        if self._observation_space is None:
            self._observation_space = box(self.task.obs, self.num_envs, self.n_agents)
        return self._observation_space

    @override
    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        seeds = self._seeds(seed)
        everywhere = np.ones(self.num_envs, bool)
        where = np.array((options or {}).get("reset_mask", everywhere))
        if where.shape != (self.num_envs,) or where.dtype != bool:
            raise InputError(f"'reset_mask' must be {self.num_envs} booleans")
        obs, info = self._batch.reset(where, seeds, options)
        self._show_if_human()
        return obs, _with_presence(info, everywhere)

    def _seeds(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, list | tuple | range | np.ndarray):
            if len(seed) != self.num_envs:
                raise InputError(f"{self.num_envs} environments need as many seeds, not {len(seed)}")
            return list(seed)
        first = schema.check("seed", seed, int)
        VectorEnv.reset(self, seed=first)
        return range(first, first + self.num_envs)

    @override
    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        before = thread_count.set(self._threads)
        try:
            return self._step(actions)
        finally:
            thread_count.reset(before)

    def _step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        batch = self._batch
        actions = batch.check_actions(actions, (self.num_envs, self.n_agents))
        waiting = batch.ended.copy()
        any_waiting = waiting.any()
        if any_waiting and self._mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"environments {np.flatnonzero(waiting).tolist()} have ended; reset them")
        reward, terminated = batch.advance(actions)
        if any_waiting:
            batch.restart(waiting, {})
        truncated = batch.timed_out.copy()
        final: dict[str, Any] = {}
        if self._mode is AutoresetMode.SAME_STEP and batch.ended.any():
            ended = batch.ended.copy()
            last_obs, last_info = batch.observe()
            final = {"final_obs": last_obs, "final_info": _with_presence(last_info, ended)}
            final = _with_presence(final, ended)
            batch.restart(ended, {})
        obs, info = batch.observe()
        self._show_if_human()
        info = _with_presence(info, np.ones(self.num_envs, bool))
        return obs, reward, terminated, truncated, info | final

    def render(self) -> Any:
        """A frame for each environment. The `human` window shows the first."""
        if self.render_mode in (None, "human"):
            return self._frame(0)
        return tuple(self._frame(index) for index in range(self.num_envs))

    @override
    def close(self, **kwargs: Any) -> None:
        View.close(self)
        self.closed = True


def _with_presence(info: Info, present: np.ndarray) -> Info:
    """Gymnasium's vector infos say under `_key` which environments have `key`."""
    return info | {f"_{key}": present.copy() for key in info}
