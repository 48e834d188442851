"""The Stable-Baselines3 view: a slot for each agent, so that one policy plays them all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.schema import InputError
from ptmc_envs.views.base import View, box
from ptmc_envs.views.slots import agent_rewards, team_scalars

METHODS = ["action_masks", "positions", "state", "render"]


class AgentVecEnv(VecEnv):
    """Slot `b * N + i` is agent i of team b. A team's slots end together, and restart in the same step.

    Args:
        num_envs: The number of teams.
        render_mode: None, "rgb_array", "ansi" or "human".
        **kwargs: The keywords of `Batch`, which select the task.
    """

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **kwargs: Any) -> None:
        self._batch = Batch(num_envs, render_mode=render_mode, **kwargs)
        self._batch.require_discrete("Stable-Baselines3")
        self._teams = View(self._batch, render_mode)
        self._actions = np.empty(0)
        self.task = self._batch.task
        n_slots = self._batch.num_envs * self.task.n_agents
        super().__init__(n_slots, box(self.task.obs), Discrete(self.task.n_actions))

    @override
    def reset(self) -> np.ndarray:
        teams = self._batch.num_envs  # after `seed(s)`, team b plays seed s + b as in the vector view
        obs, _ = self._batch.reset(np.ones(teams, bool), self._seeds[:teams], self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._teams._show_if_human()
        return obs.reshape(self.num_envs, -1)

    @override
    def set_options(self, options: list[dict] | dict | None = None) -> None:
        if isinstance(options, list):
            raise InputError("all teams share their reset options: give one dict, not a list")
        super().set_options(options)

    @override
    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self._batch.check_actions(actions, (self.num_envs,))

    @override
    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        batch = self._batch
        n_agents = self.task.n_agents
        reward, _ = batch.advance(self._actions)
        obs, info = batch.observe()
        rewards = agent_rewards(reward, info)
        ended = batch.ended.copy()
        scalars = team_scalars(info) | {"TimeLimit.truncated": batch.timed_out}
        rows = zip(*(column.tolist() for column in scalars.values()), strict=True)
        infos = [dict(zip(scalars, row, strict=True)) for row in rows for _ in range(n_agents)]
        if ended.any():
            for slot in np.flatnonzero(ended.repeat(n_agents)):
                team, agent = divmod(slot, n_agents)
                infos[slot]["terminal_observation"] = obs[team, agent].copy()
                infos[slot]["terminal_state"] = info["state"][team].copy()
            batch.restart(ended, {})
            obs, _ = batch.observe()
        self._teams._show_if_human()
        return obs.reshape(self.num_envs, -1), rewards.ravel(), ended.repeat(n_agents), infos

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list:
        """For each slot, its agent's `action_masks` or `positions`, or its team's `state` or `render`.

        Args:
            method_name: One of those four.
            *args: The method's arguments.
            indices: Which slots, or None for all.
            **kwargs: The method's keywords.
        """
        if method_name not in METHODS:
            raise schema.unknown("method", method_name, METHODS)
        slots = list(self._get_indices(indices))
        n_agents = self.task.n_agents
        if method_name == "render":
            shown = range(1 if self.render_mode == "human" else self._batch.num_envs)
            frames = {team: self._teams._frame(team) for team in shown}
            return [frames.get(slot // n_agents) for slot in slots]
        rows = getattr(self._teams, method_name)(*args, **kwargs)
        by_slot = rows.repeat(n_agents, 0) if method_name == "state" else rows.reshape(self.num_envs, -1)
        return list(by_slot[slots])

    @override
    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._teams, attr_name) for _ in self._get_indices(indices)]

    @override
    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name != "episode_limit" or indices is not None:
            raise InputError("only 'episode_limit' can be set, and only for all slots at once")
        self._teams.episode_limit = value

    @override
    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        """A picture of each team."""
        return self.env_method("render", indices=range(0, self.num_envs, self.task.n_agents))

    @override
    def close(self) -> None:
        self._teams.close()
