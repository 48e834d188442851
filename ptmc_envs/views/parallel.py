"""The PettingZoo views: parallel, and AEC on top of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec
from typing_extensions import override

from ptmc_envs.schema import InputError
from ptmc_envs.views.base import RENDER_FPS, RENDER_MODES, SingleView, box

# Info entries with a row for each agent, of which an agent gets its own. It gets the others whole.
PER_AGENT = {
    "action_mask",
    "agent_reward",
    "alive",
    "opponent_actions",
    "tacit_reward",
    "tacit_case",
    "counterfactual_states",
}


class TeamParallelEnv(SingleView, ParallelEnv):
    """Agents `agent_0`, `agent_1`... all stay until the team's episode ends, dead or alive.

    Each is paid the team's reward, or in the Tacit variant its own.

    Args:
        render_mode: None, "rgb_array", "ansi" or "human".
        max_cycles: PettingZoo's name for `episode_limit`.
        **kwargs: The keywords of `Batch`, which select the task.
    """

    metadata = {  # noqa: RUF012
        "name": "ptmc",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": True,
    }
    max_cycles = SingleView.episode_limit  # PettingZoo's name for it

    def __init__(self, render_mode: str | None = None, max_cycles: int | None = None, **kwargs: Any) -> None:
        if max_cycles is not None:
            kwargs.setdefault("episode_limit", max_cycles)
        super().__init__(render_mode, **kwargs)
        self.possible_agents = [f"agent_{i}" for i in range(self.n_agents)]
        self.agents: list[str] = []
        self.observation_spaces = {agent: box(self.task.obs) for agent in self.possible_agents}
        self.action_spaces = {
            agent: self._own_actions(index) for index, agent in enumerate(self.possible_agents)
        }

    def _own_actions(self, index: int) -> Discrete | Box:
        team = self.task.action_box
        if team is None:
            return Discrete(self.task.n_actions)
        return Box(team.low[index], team.high[index], dtype=np.float32)

    def observation_space(self, agent: str) -> Box:
        """The space of an agent's observations.

        Args:
            agent: Its name.
        """
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete | Box:
        """The space of an agent's actions.

        Args:
            agent: Its name.
        """
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, dict[str, Any]]]:
        """Start an episode, and return the observations and infos by agent.

        Args:
            seed: The seed, or None to continue the random stream.
            options: Placements, as the task's page describes.
        """
        obs, info = self._reset(seed, options)
        self._list_agents()
        return self._by_agent(obs), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Play one step.

        Args:
            actions: An action for every agent, by name.

        Returns:
            The observations, rewards, terminations, truncations and infos, each by agent.
        """
        self._require_running()
        if not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent name, not {type(actions).__name__}")
        if actions.keys() != self.action_spaces.keys():
            missing = [agent for agent in self.possible_agents if agent not in actions]
            extra = [agent for agent in actions if agent not in self.action_spaces]
            raise InputError(f"every agent needs one action; missing: {missing}, unknown: {extra}")
        in_order = [actions[agent] for agent in self.possible_agents]
        obs, reward, terminated, truncated, info = self._step(in_order)
        self._list_agents()
        rewards = info["tacit_reward"].tolist() if "tacit_reward" in info else [reward] * self.n_agents
        return (
            self._by_agent(obs),
            self._by_agent(rewards),
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._infos(info),
        )

    @override
    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        super().restore(snapshot)
        self._list_agents()

    def _list_agents(self) -> None:
        self.agents = [] if self._batch.ended[0] else list(self.possible_agents)

    def _by_agent(self, rows: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, rows, strict=True))

    def _infos(self, info: dict[str, Any]) -> dict[str, dict[str, Any]]:
        own = {
            key: value.tolist() if value.ndim == 1 else value
            for key, value in info.items()
            if key in PER_AGENT
        }
        infos = {}
        for index, agent in enumerate(self.possible_agents):
            infos[agent] = info | {key: rows[index] for key, rows in own.items()}
        return infos


def turn_by_turn(**kwargs: Any) -> AECEnv:
    """The AEC view, in which agents choose in turn and the world moves after the last.

    Args:
        **kwargs: The keywords of `TeamParallelEnv`.
    """
    return parallel_to_aec(TeamParallelEnv(**kwargs))
