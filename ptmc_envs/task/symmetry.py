"""Which turns and flips leave a map as it is."""

import numpy as np
from numpy.typing import ArrayLike

from ptmc_envs.structure import TURNS


def symmetries_of(ground: np.ndarray, landmarks: ArrayLike = ()) -> tuple[str, ...]:
    """The names in `TURNS` that, about the middle of a map, change neither its cells nor its landmarks.

    Args:
        ground: What each cell is, [height, width].
        landmarks: Points that the rules single out, as vectors from the middle of the map, [count, 2].
    """
    points = np.reshape(landmarks, (-1, 2))
    return tuple(
        name
        for name, matrix in TURNS.items()
        if np.array_equal(_turned(ground, np.array(matrix)), ground)
        and np.allclose(points @ np.transpose(matrix), points)
    )


def _turned(ground: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    swaps_axes = matrix[0, 0] == 0
    x_sign, y_sign = matrix.sum(axis=1)
    return (ground.T if swaps_axes else ground)[::y_sign, ::x_sign]
