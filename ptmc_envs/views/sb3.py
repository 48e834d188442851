"""The Stable-Baselines3 view: a slot for each agent, so that one policy plays them all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices

from ptmc_envs import schema
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.schema import InputError
from ptmc_envs.views.base import View, box
from ptmc_envs.views.slots import agent_rewards, team_scalars

METHODS = ["action_masks", "positions", "state", "render"]


class AgentVecEnv(VecEnv):
    """Slot `b * N + i` is agent i of team b. A team's slots end together, and restart in the same step."""

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **kwargs: Any) -> None:
        self._batch = Batch(num_envs, **kwargs)
        self._teams = View(self._batch, render_mode)
        self._actions = np.empty(0)
        self.task = task = self._batch.task
        super().__init__(self._batch.num_envs * task.n_agents, box(task.obs), Discrete(task.n_actions))

    def reset(self) -> np.ndarray:
        teams = self._batch.num_envs  # after `seed(s)`, team b plays seed s + b as in the vector view
        obs, _ = self._batch.reset(np.ones(teams, bool), self._seeds[:teams], self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._teams._show_if_human()
        return obs.reshape(self.num_envs, -1)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        if isinstance(options, list):
            raise InputError("all teams share their reset options: give one dict, not a list")
        super().set_options(options)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self._batch.check_actions(actions, (self.num_envs,))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        batch, n = self._batch, self.task.n_agents
        reward, _ = batch.advance(self._actions)
        obs, info = batch.observe()
        rewards, ended = agent_rewards(reward, info), batch.ended.copy()
        scalars = team_scalars(info) | {"TimeLimit.truncated": batch.timed_out}
        rows = zip(*(column.tolist() for column in scalars.values()), strict=True)
        infos = [dict(zip(scalars, row, strict=True)) for row in rows for _ in range(n)]
        if ended.any():
            for slot in np.flatnonzero(ended.repeat(n)):
                team, agent = divmod(slot, n)
                infos[slot]["terminal_observation"] = obs[team, agent].copy()
                infos[slot]["terminal_state"] = info["state"][team].copy()
            batch.restart(ended, {})
            obs, _ = batch.observe()
        self._teams._show_if_human()
        return obs.reshape(self.num_envs, -1), rewards.ravel(), ended.repeat(n), infos

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list:
        """For each slot, its agent's `action_masks` or `positions`, or its team's `state` or `render`."""
        if method_name not in METHODS:
            raise schema.unknown("method", method_name, METHODS)
        slots, n = list(self._get_indices(indices)), self.task.n_agents
        if method_name == "render":
            shown = range(1 if self.render_mode == "human" else self._batch.num_envs)
            frames = {team: self._teams._frame(team) for team in shown}
            return [frames.get(slot // n) for slot in slots]
        rows = getattr(self._teams, method_name)(*args, **kwargs)
        return list((rows.repeat(n, 0) if method_name == "state" else rows.reshape(self.num_envs, -1))[slots])

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._teams, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name != "episode_limit" or indices is not None:
            raise InputError("only 'episode_limit' can be set, and only for all slots at once")
        self._teams.episode_limit = value

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        """A picture of each team."""
        return self.env_method("render", indices=range(0, self.num_envs, self.task.n_agents))

    def close(self) -> None:
        self._teams.close()
