"""An outside environment's spaces: which can be trained, and how they become rows that all agents share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from ptmc_envs.families.outside import features
from ptmc_envs.schema import InputError

MASK = "action_mask"


class Member:
    """One agent's part of the team's arrays.

    Args:
        env: The environment.
        agent: The agent's name.
        index: Its place in `possible_agents`.

    Attributes:
        n_actions: The number of its own actions.
        first_action: What the environment calls its action 0.
        row: The description of its observation, without the mask.
        entries: Where that observation lies in the padded one.
    """

    def __init__(self, env: ParallelEnv, agent: Any, index: int) -> None:
        self.agent = agent
        self.index = index
        actions = _discrete(env.action_space(agent))
        self.n_actions = int(actions.n)
        self.first_action = int(actions.start)
        self._space = _without_mask(env.observation_space(agent))
        self._is_box = isinstance(self._space, spaces.Box)
        self.row = features.describe(self._space, "observation")
        self.entries = slice(0, self.row.size)
        # PettingZoo's padding wrapper widens an action space, and leaves the masks as they were.
        self._unpadded_actions = self.n_actions
        if agent in getattr(env.unwrapped, "possible_agents", ()):
            inner_space = env.unwrapped.action_space(agent)
            self._unpadded_actions = min(getattr(inner_space, "n", self.n_actions), self.n_actions)

    def flatten(self, observation: Any) -> np.ndarray:
        """Its observation without the mask: [size].

        Args:
            observation: As the environment gave it.
        """
        try:
            flat = observation if self._is_box else spaces.flatten(self._space, observation)
            values = np.asarray(flat, np.float32).ravel()
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self.agent}'s observation does not fit its space: {error!r}") from None
        if values.size != self.row.size:
            raise InputError(
                f"{self.agent}'s observation has {values.size} values and its space {self.row.size}"
            )
        return values

    def mask(self, observation: Any, info: Mapping[str, Any] | None, team_actions: int) -> np.ndarray | None:
        """Whether each of its actions is available, or None if the environment does not say.

        Args:
            observation: As the environment gave it. A mask in here comes first.
            info: The agent's info, if it has one.
            team_actions: The most actions that any agent has. A mask may come padded to that length.

        Returns:
            At most `n_actions` booleans. Any further action is unavailable.
        """
        given = None
        if not self._is_box and isinstance(observation, Mapping):
            given = observation.get(MASK)
        if given is None and info:
            given = info.get(MASK)
        if given is None:
            return None
        mask = np.asarray(given, bool)
        if mask.ndim != 1 or len(mask) not in (self.n_actions, self._unpadded_actions, team_actions):
            raise InputError(f"{self.agent}'s {MASK} must have shape ({self.n_actions},), not {mask.shape}")
        return mask[: self.n_actions]


class Team:
    """The one observation size and the one set of actions that all agents are padded to.

    Args:
        env: The environment.

    Attributes:
        members: Each agent's part, by its name, in the order of `possible_agents`.
        n_actions: The most actions that any agent has.
        row: The description of a padded observation.
    """

    def __init__(self, env: ParallelEnv) -> None:
        agents = list(getattr(env, "possible_agents", ()))
        if not agents:
            raise InputError("it lists no possible_agents; set them to every agent that can appear")
        self.members = {agent: Member(env, agent, index) for index, agent in enumerate(agents)}
        if len(self.members) < len(agents):
            raise InputError(f"its possible_agents, {agents}, name an agent twice")
        members = list(self.members.values())
        self.n_actions = max(member.n_actions for member in members)
        rows = [member.row for member in members]
        sizes_differ = len({row.size for row in rows}) > 1
        pictures_differ = len({row.pictures for row in rows}) > 1
        self.row = _side_by_side(members) if sizes_differ and pictures_differ else features.overlaid(rows)


def _side_by_side(members: Sequence[Member]) -> features.Row:
    """Give each kind of observation entries of its own, so that no picture shares any with other features."""
    kinds: dict[tuple, list[Member]] = {}
    for member in members:
        kinds.setdefault((member.row.size, member.row.pictures), []).append(member)
    rows = []
    start = 0
    for alike in kinds.values():
        rows.append(features.overlaid([member.row for member in alike]))
        for member in alike:
            member.entries = slice(start, start + member.row.size)
        start += rows[-1].size
    return features.end_to_end(rows, [f"{alike[0].agent}/" for alike in kinds.values()])


def _discrete(space: spaces.Space) -> spaces.Discrete:
    if isinstance(space, spaces.Discrete):
        return space
    if isinstance(space, spaces.Box) and space.dtype is not None and space.dtype.kind == "f":
        raise InputError(
            f"its actions are continuous, {space}, and the trainers need Discrete ones; choose its discrete "
            "mode (often continuous_actions=False), or wrap it to map a Discrete space to a few actions"
        )
    raise InputError(
        f"its actions are {space} and the trainers need Discrete ones; wrap it to number the combinations"
    )


def _without_mask(space: spaces.Space) -> spaces.Space:
    if isinstance(space, spaces.Dict):
        space = spaces.Dict([(key, part) for key, part in space.items() if key != MASK])
    if not space.is_np_flattenable or spaces.flatdim(space) == 0:
        raise InputError(
            f"its observations, {space}, have no fixed number of features; wrap it to give a Box"
        )
    return space
