"""The interface between a task's rules and everything built on them.

Shapes: B environments, N agents, A actions. A core knows nothing of time limits, autoreset or
unavailable actions; `Batch` adds those. Every array that a core returns is new, except in `arrays`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ptmc_envs.schema import InputError
from ptmc_envs.task.prior import Fields, Prior
from ptmc_envs.task.spec import TaskSpec

Info = dict[str, np.ndarray]


class Outcome(NamedTuple):
    """What one step brings each environment.

    Attributes:
        reward: The team's reward, [B] float64.
        terminated: Whether the rules ended the episode, [B] bool.
        won: Whether they ended it in a win, [B] bool.
    """

    reward: np.ndarray
    terminated: np.ndarray
    won: np.ndarray


class Core(ABC):
    """The rules of one task, for a batch of independent environments.

    Attributes:
        task: What the task declares.
        num_envs: The number of environments, B.
        prior: The task's own prior, if it has one.
        placeable: The keys that `reset(options=...)` takes.
    """

    task: TaskSpec
    num_envs: int
    prior: Prior | None = None
    placeable: tuple[str, ...] = ()

    @abstractmethod
    def seed(self, index: int, seed: int | None) -> None:
        """Restart one environment's random stream.

        Args:
            index: Which environment.
            seed: The seed, or None for entropy from the operating system.
        """

    @abstractmethod
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        """Start new episodes. Bad placements raise before anything changes.

        Args:
            where: True for each environment that starts one, [B].
            placements: For some of the kinds in `placeable`, the user's [x, y] pairs.
        """

    @abstractmethod
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Play one step.

        Args:
            actions: Available actions, [B, N].
            active: True for each environment that steps, [B]. The others stay as they are and report zeros.
        """

    @abstractmethod
    def observe(self) -> tuple[np.ndarray, Info]:
        """What the agents see now.

        Returns:
            The observations, [B, N, obs_dim] float32, and an info with `action_mask` [B, N, A] int8, `state`
            [B, state_dim], `alive` [B, N] bool and `opponent_actions` [B, N, A] bool.
        """

    @abstractmethod
    def state(self) -> np.ndarray:
        """The global states, [B, state_dim] float32."""

    @abstractmethod
    def fields(self) -> Fields:
        """What a prior may read: `alive` [B, N] and, if the task has them, `positions` [B, N, 2] float64."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """The live arrays that hold everything that changes, random streams included.

        Never called where `task.snapshots` is false.
        """

    @abstractmethod
    def draw(self, index: int) -> np.ndarray:
        """One environment as a picture: [height, width, 3] uint8.

        Args:
            index: Which environment.
        """

    @abstractmethod
    def describe(self, index: int) -> str:
        """One environment as text.

        Args:
            index: Which environment.
        """

    def truncated(self) -> np.ndarray | None:
        """Where an outside engine's own time limit ended the episode in the last step: [B] bool.

        It is never true together with `terminated`. None if the core has no limit of its own.
        """
        return None

    def counts(self) -> dict[str, np.ndarray]:
        """The task's own tallies of each episode so far, such as `dead_allies`, each [B].

        Only the core beneath all variants is asked.
        """
        return {}

    def can_be_won(self) -> bool:
        """Whether the task has such a thing as a win. Only the core beneath all variants is asked."""
        return True

    def drop_opponents(self) -> None:  # noqa: B027
        """From the next reset on, play with no opponents and no winning. A core that cannot does nothing."""

    def set_episode_limit(self, limit: int) -> None:  # noqa: B027
        """For a task whose rules depend on the time limit. Only the core beneath all variants is told.

        Args:
            limit: The most steps in an episode.
        """

    def save_replay(self) -> list[Path]:
        """Write the engine's own recordings. Only the core beneath all variants is asked."""
        raise InputError("there are no replay files to save; record the pictures of render('rgb_array')")

    def close(self) -> None:  # noqa: B027
        """Release what an outside engine holds."""
