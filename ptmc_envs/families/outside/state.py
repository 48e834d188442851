"""An outside environment's global state: its own `state()`, or else the observations end to end."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from ptmc_envs.families.outside import features
from ptmc_envs.families.outside.spaces import Team
from ptmc_envs.schema import InputError


class StateReader:
    """Reads `state()`. PettingZoo makes it optional, and `state_space` too, so this asks for one state.

    Args:
        env: An environment that has been reset.
        team: Its agents' spaces.

    Attributes:
        is_own: Whether the environment has a state of its own.
        row: The description of the state, whichever it is.
    """

    def __init__(self, env: ParallelEnv, team: Team) -> None:
        self._compound: spaces.Space | None = None  # the state's space, where only that can flatten it
        try:
            state = env.state()
        except NotImplementedError:
            self.is_own = False
            prefixes = [f"{agent}/" for agent in team.members]
            self.row = features.end_to_end([team.row] * len(prefixes), prefixes)
            return
        self.is_own = True
        space = getattr(env, "state_space", None)
        is_declared = isinstance(space, spaces.Space) and space.is_np_flattenable
        if (
            isinstance(space, spaces.Dict | spaces.Tuple)
            and is_declared
            and isinstance(state, Mapping | tuple)
        ):
            self._compound = space
        size = self._flatten(state).size
        self.row = features.unbounded(size)
        # A wrapper may change the state and leave its space, which then says nothing.
        if isinstance(space, spaces.Space) and is_declared and spaces.flatdim(space) == size:
            self.row = features.describe(space, "state")

    def read(self, env: ParallelEnv) -> np.ndarray:
        """An environment's own state: [size].

        Args:
            env: One like the environment that the reader was made from.
        """
        state = self._flatten(env.state())
        if state.size != self.row.size:
            raise InputError(f"its state() went from {self.row.size} values to {state.size}; pad it")
        return state

    def _flatten(self, state: Any) -> np.ndarray:
        try:
            values = np.asarray(state if self._compound is None else spaces.flatten(self._compound, state))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"its state() is not an array and does not fit its state_space: {error!r}"
            ) from None
        if values.dtype.kind not in "biuf" or values.size == 0:
            raise InputError(
                "its state() must be an array of numbers, fit its state_space, or raise NotImplementedError"
            )
        return values.ravel()
