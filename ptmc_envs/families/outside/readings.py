"""What a batch of outside environments last showed. Shapes: B environments, N agents, A actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ptmc_envs.families.outside.spaces import MASK, Team
from ptmc_envs.schema import InputError

IDLE = 0  # the one action of an agent that is not in the episode


class Readings:
    """Turns dicts by agent into rows.

    Args:
        team: The agents' spaces.
        num_envs: The number of environments, B.

    Attributes:
        obs: The padded observations, [B, N, obs_dim]. An absent agent's is zero.
        mask: 1 for each available action, [B, N, A].
        alive: Whether each agent is in the episode, [B, N].
        present: For each environment, the names of those agents.
    """

    def __init__(self, team: Team, num_envs: int) -> None:
        self._team = team
        agents = len(team.members)
        self.obs = np.zeros((num_envs, agents, team.row.size), np.float32)
        self.mask = np.zeros((num_envs, agents, team.n_actions), np.int8)
        self.alive = np.zeros((num_envs, agents), bool)
        self.present: list[list[Any]] = [[] for _ in range(num_envs)]
        counts = np.array([member.n_actions for member in team.members.values()])
        self._own_actions = (np.arange(team.n_actions) < counts[:, None]).astype(np.int8)  # [N, A]

    def take(self, index: int, present: Sequence[Any], obs: Mapping, infos: Mapping, final: bool) -> None:
        """Record what one environment shows.

        Args:
            index: The environment.
            present: The agents that are in its episode.
            obs: Their observations, by name.
            infos: Their infos, by name.
            final: Whether the episode has ended, in which case an agent need not have an action.
        """
        if present != self.present[index] or not present:
            self._seat(index, present)
        for agent in present:
            if agent not in obs:
                raise InputError(f"it gave no observation for {agent}, which is live or was just truncated")
            member = self._team.members[agent]
            self.obs[index, member.index, member.entries] = member.flatten(obs[agent])
            available = member.mask(obs[agent], infos.get(agent), self._team.n_actions)
            if available is None:
                self.mask[index, member.index] = self._own_actions[member.index]
                continue
            row = self.mask[index, member.index]
            row[len(available) :] = 0
            row[: len(available)] = available
            if not np.count_nonzero(available):
                if not final:
                    raise InputError(f"{agent}'s {MASK} is empty; leave a waiting agent one idle action")
                row[IDLE] = 1

    def _seat(self, index: int, present: Sequence[Any]) -> None:
        """Start again from a team in which everyone is absent, and mark who is not."""
        self.obs[index] = 0
        self.mask[index] = 0
        self.mask[index, :, IDLE] = 1
        self.alive[index] = False
        for agent in present:
            if agent not in self._team.members:
                raise InputError(f"{agent} is not among its possible_agents")
            self.alive[index, self._team.members[agent].index] = True
        self.present[index] = list(present)
