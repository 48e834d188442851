"""What a network needs to know of a task."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ptmc_envs import TaskSpec
from ptmc_envs.structure import Feature, Structure

LARGEST_ACTION = float(np.finfo(np.float32).max)  # stands for an infinite bound, which JSON cannot hold


class Shape(NamedTuple):
    """What a network needs to know of a task. It is stored with the weights.

    Attributes:
        features: The name and size of each block of the observation.
        actions: The names of the actions, or of the entries of a continuous one.
        n_agents: The size of the team.
        structure: The task's units, vectors, grids, directions and pointing actions, if it declares them.
        bounds: The least and the greatest value of each entry of a continuous action, as nested lists
            [2, N, A], or [2, 1, A] if all agents have the same. None where actions are discrete.
    """

    features: list[list]
    actions: list[str]
    n_agents: int
    structure: Structure | None = None
    bounds: list | None = None

    @classmethod
    def of(cls, task: TaskSpec) -> "Shape":
        """Return a task's shape.

        Args:
            task: The task's spec.
        """
        features = [[block.name, block.size] for block in task.obs.blocks]
        return cls(features, list(task.actions), task.n_agents, task.structure, _bounds(task))

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "Shape":
        """Return the shape that a stored table describes.

        Args:
            table: As `to_table` gives it.
        """
        structure = table["structure"] and Structure.from_table(table["structure"])
        return cls(table["features"], table["actions"], table["n_agents"], structure, table.get("bounds"))

    def to_table(self) -> dict[str, Any]:
        """Return the shape as JSON values."""
        return self._asdict() | {"structure": self.structure and self.structure.to_table()}

    @property
    def obs_dim(self) -> int:
        """The number of features in one agent's observation."""
        return sum(size for _, size in self.features)

    @property
    def n_actions(self) -> int:
        """The number of actions of one agent, or of entries in its continuous action."""
        return len(self.actions)

    @property
    def continuous(self) -> bool:
        """Whether an agent's action is A real numbers, and not one of A choices."""
        return self.bounds is not None

    def playable(self, actions: np.ndarray) -> np.ndarray:
        """Return a copy of some actions as the task takes them: continuous ones are clipped to their bounds.

        Args:
            actions: [B, N], or [B, N, A] if they are continuous.
        """
        if self.bounds is None:
            return actions.copy()
        low, high = np.array(self.bounds, np.float32)
        return actions.clip(low, high)

    def remembered(self, actions: np.ndarray) -> np.ndarray:
        """Return what a network is told of some actions at the next step, [B, N]. Continuous ones give 0.

        Args:
            actions: [B, N], or [B, N, A] if they are continuous.
        """
        return np.zeros(actions.shape[:2], np.int64) if self.continuous else actions

    @property
    def grids(self) -> list[Feature]:
        """The pictures and whole grids in the observation."""
        features = self.structure.obs.features if self.structure else ()
        return [feature for feature in features if feature.kind == "grid" and not feature.cells]

    def mismatch(self, task: "Shape", per_agent: bool) -> str | None:
        """Return why weights for this shape do not fit another, or None if they do.

        Args:
            task: The shape of the task to be played.
            per_agent: Whether some weights belong to one agent, which fixes the size of the team.
        """
        for own, other in itertools.zip_longest(self.features, task.features):
            if own != other:
                return (
                    f"its observation layout has {self.obs_dim} features and the task's {task.obs_dim}; "
                    f"they first differ at block {own} against {other}"
                )
        if self.continuous != task.continuous:
            kinds = ("continuous", "discrete") if self.continuous else ("discrete", "continuous")
            return f"its actions are {kinds[0]} and the task's {kinds[1]}"
        if self.bounds != task.bounds:
            return f"its actions have the bounds {self.bounds} and the task's {task.bounds}"
        if self.actions != task.actions:
            return f"its actions are {self.actions} and the task's {task.actions}"
        if per_agent and self.n_agents != task.n_agents:
            return f"it has weights for {self.n_agents} agents and the task has {task.n_agents}"
        return None


def _bounds(task: TaskSpec) -> list | None:
    if task.action_box is None:
        return None
    bounds = np.stack([task.action_box.low, task.action_box.high]).clip(-LARGEST_ACTION, LARGEST_ACTION)
    of_first_agent = bounds[:, :1]
    return (of_first_agent if (bounds == of_first_agent).all() else bounds).tolist()
