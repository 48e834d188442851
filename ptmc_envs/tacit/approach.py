"""The form that all of the paper's tacit rewards share: bring the distance to a target to a wanted one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numba import njit
from typing_extensions import override

from ptmc_envs.task.prior import Fields, Prior


class Goals(NamedTuple):
    """What each agent should do. With case -1 its other entries are ignored.

    Attributes:
        case: The agent's case, [B, N] int64.
        target: The point that it measures its distance to, [B, N, 2].
        wanted: The distance that it should have, [B, N].
        weight: The weight of its reward, [B, N].
    """

    case: np.ndarray
    target: np.ndarray
    wanted: np.ndarray
    weight: np.ndarray

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Goals":
        """Goals of case -1, to be filled in.

        Args:
            shape: B and N.
        """
        return cls(np.full(shape, -1), np.zeros((*shape, 2)), np.zeros(shape), np.zeros(shape))


class ApproachPrior(Prior, ABC):
    """A prior that pays `weight * (abs(D - C) - abs(D' - C))`, where C is the wanted distance.

    D is the distance to the target before the step, and D' runs from the new position to the target's
    old one.
    """

    @abstractmethod
    def goals(self, fields: Fields) -> Goals:
        """Each agent's goal.

        Args:
            fields: The task's batched fields.
        """

    @override
    def __call__(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        case, target, wanted, weight = self.goals(before)
        gap_before = _gaps(before["positions"], case, target, wanted)
        gap_after = _gaps(after["positions"], case, target, wanted)
        return weight * (gap_before - gap_after), case

    @override
    def distance(self, fields: Fields) -> np.ndarray:
        case, target, wanted, _ = self.goals(fields)
        return _gaps(fields["positions"], case, target, wanted)


@njit(cache=True, error_model="numpy")
def _gaps(positions: np.ndarray, case: np.ndarray, target: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    gaps = np.zeros(case.shape)
    for env in range(case.shape[0]):
        for agent in range(case.shape[1]):
            if case[env, agent] >= 0:
                dx = positions[env, agent, 0] - target[env, agent, 0]
                dy = positions[env, agent, 1] - target[env, agent, 1]
                gaps[env, agent] = abs(np.sqrt(dx * dx + dy * dy) - wanted[env, agent])
    return gaps


@njit(cache=True, inline="always")
def leads(positions: np.ndarray, i: int, j: int) -> bool:
    """Whether agent i leads agent j: it has the smaller x, then the smaller y, then the lower index.

    Args:
        positions: The team's x and y, [N, 2].
        i: One agent.
        j: The other.
    """
    return (positions[i, 0], positions[i, 1], i) < (positions[j, 0], positions[j, 1], j)
