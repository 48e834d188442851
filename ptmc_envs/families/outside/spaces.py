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
        box: The space of its actions if they are continuous, and otherwise None.
        n_actions: The number of its own actions, or of the entries of its continuous one.
        row: The description of its observation, without the mask.
        entries: Where that observation lies in the padded one.
    """

    def __init__(self, env: ParallelEnv, agent: Any, index: int) -> None:
        self.agent = agent
        self.index = index
        actions = env.action_space(agent)
        if not isinstance(actions, spaces.Discrete) and not _is_continuous(actions):
            raise InputError(
                f"its actions are {actions} and the trainers need Discrete ones or a Box of floats; wrap it "
                "to number the combinations"
            )
        self.box = actions if isinstance(actions, spaces.Box) else None
        self.n_actions = spaces.flatdim(actions)
        self._first_action = int(actions.start) if isinstance(actions, spaces.Discrete) else 0
        self._space = _without_mask(env.observation_space(agent))
        self._is_box = isinstance(self._space, spaces.Box)
        self.row = features.describe(self._space, "observation")
        self.entries = slice(0, self.row.size)
        # PettingZoo's padding wrapper widens an action space, and leaves the masks as they were.
        self._unpadded_actions = self.n_actions
        if agent in getattr(env.unwrapped, "possible_agents", ()):
            inner_space = env.unwrapped.action_space(agent)
            self._unpadded_actions = min(getattr(inner_space, "n", self.n_actions), self.n_actions)

    def action(self, given: Any = None) -> Any:
        """An action as the environment takes it.

        Args:
            given: Its number from 0, or a continuous one's padded entries [A]. None gives action 0, or the
                continuous action that is nearest to zero.
        """
        box = self.box
        if box is None:
            return self._first_action + (given or 0)
        entries = np.zeros(self.n_actions) if given is None else given[: self.n_actions]
        # Clipped in its own type, in which a bound may round otherwise than in ours.
        return np.array(np.asarray(entries, box.dtype).reshape(box.shape).clip(box.low, box.high))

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
        """Whether each of its actions is available, or None if there is no mask or they are continuous.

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
        if given is None or self.box is not None:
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
        n_actions: The most actions, or entries of a continuous one, that any agent has.
        action_box: The space [N, A] of the team's actions if they are continuous, and otherwise None.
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
        self.action_box = _action_box(members, self.n_actions)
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


def _action_box(members: Sequence[Member], n_actions: int) -> spaces.Box | None:
    """The team's continuous actions [N, A], in which an entry that an agent lacks is from -1 to 1."""
    discrete = [member.agent for member in members if member.box is None]
    if len(discrete) == len(members):
        return None
    high = np.ones((len(members), n_actions), np.float32)
    low = -high
    for member in members:
        if member.box is None:
            raise InputError(
                f"the actions of {discrete} are discrete and the others' continuous; wrap it to give every "
                "agent the same kind"
            )
        with np.errstate(over="ignore"):  # a bound beyond float32 is infinite
            low[member.index, : member.n_actions] = member.box.low.ravel()
            high[member.index, : member.n_actions] = member.box.high.ravel()
    return spaces.Box(low, high, dtype=np.float32)


def _is_continuous(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.low.dtype.kind == "f" and space.low.size > 0


def _without_mask(space: spaces.Space) -> spaces.Space:
    if isinstance(space, spaces.Dict):
        space = spaces.Dict([(key, part) for key, part in space.items() if key != MASK])
    if not space.is_np_flattenable or spaces.flatdim(space) == 0:
        raise InputError(
            f"its observations, {space}, have no fixed number of features; wrap it to give a Box"
        )
    return space
