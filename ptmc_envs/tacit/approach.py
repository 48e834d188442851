"""The form that all of the paper's tacit rewards share: bring the distance to a target to a wanted one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numba import njit

from ptmc_envs.task.prior import Fields, Prior


class Goals(NamedTuple):
    """What each agent should do. With case -1 its other entries are ignored."""

    case: np.ndarray  # [B, N] int64
    target: np.ndarray  # [B, N, 2]
    wanted: np.ndarray  # [B, N]
    weight: np.ndarray  # [B, N]

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Goals":
        return cls(np.full(shape, -1), np.zeros((*shape, 2)), np.zeros(shape), np.zeros(shape))


class ApproachPrior(Prior, ABC):
    """r = weight * (|D - C| - |D' - C|), where D' runs from the new position to the target's old one."""

    @abstractmethod
    def goals(self, fields: Fields) -> Goals: ...

    def __call__(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        case, target, wanted, weight = self.goals(before)
        old = _gaps(before["positions"], case, target, wanted)
        new = _gaps(after["positions"], case, target, wanted)
        return weight * (old - new), case

    def distance(self, fields: Fields) -> np.ndarray:
        case, target, wanted, _ = self.goals(fields)
        return _gaps(fields["positions"], case, target, wanted)


@njit(cache=True, error_model="numpy")
def _gaps(positions: np.ndarray, case: np.ndarray, target: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    gaps = np.zeros(case.shape)
    for b in range(case.shape[0]):
        for i in range(case.shape[1]):
            if case[b, i] >= 0:
                dx, dy = positions[b, i, 0] - target[b, i, 0], positions[b, i, 1] - target[b, i, 1]
                gaps[b, i] = abs(np.sqrt(dx * dx + dy * dy) - wanted[b, i])
    return gaps


@njit(cache=True, inline="always")
def leads(positions: np.ndarray, i: int, j: int) -> bool:
    """Of two agents the leader has the smaller x, then the smaller y, then the lower index."""
    return (positions[i, 0], positions[i, 1], i) < (positions[j, 0], positions[j, 1], j)
