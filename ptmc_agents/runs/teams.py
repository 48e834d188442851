"""A team whose agents come from several runs, for cross-play."""

from collections.abc import Sequence

import numpy as np

from ptmc_agents.evaluation import Player
from ptmc_agents.policy import Policy
from ptmc_agents.registry import algorithm
from ptmc_envs import InputError


class MixedTeam:
    """Members that share a task's agents evenly, in order. The first get one more where that is needed.

    Each member is shown the whole team, so that its agents keep their indices, and only its own agents'
    actions are played.

    Args:
        members: The members. One that is listed twice acts only once in a step.
        n_agents: The size of the team.
    """

    def __init__(self, members: Sequence[Player], n_agents: int) -> None:
        if len(members) > n_agents:
            raise InputError(f"a team of {n_agents} agents cannot be shared among {len(members)} members")
        for member in members:
            if isinstance(member, Policy) and algorithm(member.algo).centralised:
                raise InputError(
                    f"{member.algo} chooses the whole team's actions together, so it cannot join a mixed team"
                )
        self._members = {id(member): member for member in members}
        self._shares = list(zip(map(id, members), agents_of(len(members), n_agents), strict=True))

    def reset(self, seed: int | None = None) -> None:
        """Begin new episodes.

        Args:
            seed: What each member's random choices restart from.
        """
        for member in self._members.values():
            member.reset(seed)

    def act(self, obs: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        """Return the actions, [B, N].

        Args:
            obs: [B, N, obs_dim].
            action_mask: [B, N, A].
        """
        chosen = {key: np.asarray(member.act(obs, action_mask)) for key, member in self._members.items()}
        for key, actions in chosen.items():
            if actions.shape[:2] != obs.shape[:2]:
                raise InputError(
                    f"{type(self._members[key]).__name__}.act must return an action for every agent, "
                    f"{list(obs.shape[:2])}, not {list(actions.shape)}"
                )
        return np.concatenate([chosen[key][:, agents] for key, agents in self._shares], axis=1)


def agents_of(n_members: int, n_agents: int) -> list[np.ndarray]:
    """Return the indices of the agents that each member of a mixed team plays.

    Args:
        n_members: The number of members.
        n_agents: The size of the team.
    """
    return np.array_split(np.arange(n_agents), n_members)
