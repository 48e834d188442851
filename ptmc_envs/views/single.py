"""The Gymnasium view: the whole team as one agent with a row for each member."""

import copy
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete, Space
from typing_extensions import override

from ptmc_envs.task.spec import TaskSpec
from ptmc_envs.views.base import RENDER_FPS, RENDER_MODES, SingleView, box


class TeamBox(Box):
    """[N, obs_dim]: one Box to Stable-Baselines3, and a sequence of one Box an agent to EPyMARL."""

    def __iter__(self) -> Iterator[Box]:
        return (Box(low, high, dtype=np.float32) for low, high in zip(self.low, self.high, strict=True))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # Saved models hold their spaces. As a plain Box they load without this package.
        return Box, (self.low, self.high), self.__dict__


def team_spaces(task: TaskSpec) -> tuple[TeamBox, Space]:
    """The spaces of a team's observations, [N, obs_dim], and of its actions, [N] or continuous [N, A].

    Args:
        task: The task's spec.
    """
    plain = box(task.obs, task.n_agents)
    observations = TeamBox(plain.low, plain.high)
    if task.action_box is not None:
        return observations, copy.deepcopy(task.action_box)
    return observations, MultiDiscrete([task.n_actions] * task.n_agents)


class TeamEnv(SingleView, gymnasium.Env):
    """Observations are [N, obs_dim], actions [N], and the reward is the team's, one float.

    Args:
        render_mode: None, "rgb_array", "ansi" or "human".
        **kwargs: The keywords of `Batch`, which select the task.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(render_mode, **kwargs)
        self.observation_space, self.action_space = team_spaces(self.task)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # A TeamBox is stored as a plain Box.
        self.observation_space.__class__ = TeamBox

    @override
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        result = self._reset(seed, options)
        gymnasium.Env.reset(self, seed=None if seed is None else int(seed))
        return result

    @override
    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return self._step(action)
