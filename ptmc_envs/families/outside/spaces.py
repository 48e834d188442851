"""An outside environment's spaces: which can be trained, and how its observations become rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from ptmc_envs.schema import InputError
from ptmc_envs.task.spec import Block

MASK = "action_mask"


class Spaces:
    """The one observation size and the one set of actions that all agents share."""

    def __init__(self, env: ParallelEnv) -> None:
        self.agents = list(getattr(env, "possible_agents", ()))
        if not self.agents:
            raise InputError("it lists no possible_agents; set them to every agent that can appear")
        actions = {agent: _discrete(env.action_space(agent)) for agent in self.agents}
        _require_equal("numbers of actions", {a: int(s.n) for a, s in actions.items()}, "PadActionSpace")
        self.n_actions = int(actions[self.agents[0]].n)
        self.first_action = [int(space.start) for space in actions.values()]
        self._features = [_without_mask(env.observation_space(agent)) for agent in self.agents]
        flat: list[Any] = [spaces.flatten_space(space) for space in self._features]
        sizes = {agent: box.shape[0] for agent, box in zip(self.agents, flat, strict=True)}
        _require_equal("observation sizes", sizes, "PadObservations")
        # An absent agent's observation is zero, so the bounds hold 0.
        low, high = min(float(box.low.min()) for box in flat), max(float(box.high.max()) for box in flat)
        self.block = Block("observation", flat[0].shape[0], min(low, 0.0), max(high, 0.0))

    def features(self, index: int, observation: Any) -> np.ndarray:
        """One agent's observation without its mask: [obs_dim]."""
        try:
            row = np.asarray(spaces.flatten(self._features[index], observation))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.agents[index]}'s observation does not fit its space: {error!r}"
            ) from None
        if row.size != self.block.size:
            raise InputError(
                f"{self.agents[index]}'s observation has {row.size} values and its space {self.block.size}"
            )
        return row

    def mask(self, index: int, observation: Any, info: Mapping[str, Any]) -> np.ndarray | bool:
        """One agent's available actions [A], from its observation, else from its info, else True for all."""
        given = (observation if isinstance(observation, Mapping) and MASK in observation else info).get(MASK)
        if given is None:
            return True
        if np.shape(given) != (self.n_actions,):
            raise InputError(
                f"{self.agents[index]}'s {MASK} must have shape ({self.n_actions},), not {np.shape(given)}"
            )
        return np.asarray(given, bool)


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


def _require_equal(what: str, sizes: Mapping[Any, int], wrapper: str) -> None:
    first, size = next(iter(sizes.items()))
    for agent, other in sizes.items():
        if other != size:
            raise InputError(
                f"its agents have unequal {what} ({first} {size}, {agent} {other}) and must share one "
                f"network; wrap it in pettingzoo.utils.wrappers.{wrapper}ParallelV1"
            )
