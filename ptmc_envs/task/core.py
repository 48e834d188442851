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
    reward: np.ndarray  # [B] float64
    terminated: np.ndarray  # [B] bool
    won: np.ndarray  # [B] bool


class Core(ABC):
    """The rules of one task, for a batch of independent environments."""

    task: TaskSpec
    num_envs: int
    prior: Prior | None = None
    placeable: tuple[str, ...] = ()  # the keys of `reset(options=...)`

    @abstractmethod
    def seed(self, index: int, seed: int | None) -> None:
        """Restart one environment's random stream."""

    @abstractmethod
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        """Start an episode where `where` [B] is true. Bad placements raise before anything changes."""

    @abstractmethod
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Apply available `actions` [B, N] where `active` [B] is true; other rows stay and report zeros."""

    @abstractmethod
    def observe(self) -> tuple[np.ndarray, Info]:
        """Observations [B, N, obs_dim] float32, and `action_mask` [B, N, A] int8, `state` [B, state_dim],
        `alive` [B, N] bool and `opponent_actions` [B, N, A] bool."""

    @abstractmethod
    def state(self) -> np.ndarray:
        """[B, state_dim] float32."""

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
        """One environment as a picture: [height, width, 3] uint8."""

    @abstractmethod
    def describe(self, index: int) -> str:
        """One environment as text."""

    def truncated(self) -> np.ndarray | None:
        """Where an outside engine's own time limit ended the episode in the last step: [B] bool.

        It is never true together with `terminated`. None if the core has no limit of its own.
        """
        return None

    def drop_opponents(self) -> None:  # noqa: B027
        """From the next reset on, play with no opponents and no winning. A core that cannot does nothing."""

    def set_episode_limit(self, limit: int) -> None:  # noqa: B027
        """For a task whose rules depend on the time limit. Only the core beneath all variants is told."""

    def save_replay(self) -> list[Path]:
        """Write the engine's own recordings. Only the core beneath all variants is asked."""
        raise InputError("there are no replay files to save; record the pictures of render('rgb_array')")

    def close(self) -> None:  # noqa: B027
        """Release what an outside engine holds."""
