"""The three mazes: a centre, and a corridor from each of its sides to a room. y points down."""

from typing import NamedTuple

import numpy as np

SIGHT = 2  # also the width of the outer wall, so looking needs no bounds check
ROOM_DEPTH = 5
DIRECTIONS = np.array([[0, -1], [0, 1], [1, 0], [-1, 0]])  # up, down, right, left
CORRIDORS = {"small": (3, 1, 2, 2), "medium": (6, 2, 4, 4), "large": (12, 4, 8, 8)}  # in that order


class Maze(NamedTuple):
    """The fixed parts of a maze.

    Attributes:
        floor: True where an agent can stand, [height, width].
        centre: The x and y of the cells where agents start, [9, 2].
        dot_areas: The x and y of each room's cells, less the three at its entrance, [4, 12, 2].
    """

    floor: np.ndarray
    centre: np.ndarray
    dot_areas: np.ndarray


def build_maze(layout: str) -> Maze:
    """The maze of one layout.

    Args:
        layout: A key of `CORRIDORS`.
    """
    up, down, right, left = CORRIDORS[layout]
    margin = SIGHT + ROOM_DEPTH + 1  # from the edge to the middle, the corridor aside
    middle = np.array([margin + left, margin + up])
    centre = middle + [(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    cells = [*centre]
    dot_areas = []
    for ahead, length in zip(DIRECTIONS, CORRIDORS[layout], strict=True):
        cells += [middle + (2 + k) * ahead for k in range(length)]
        entrance = middle + (2 + length) * ahead
        across = ahead[::-1]
        room = [
            entrance + depth * ahead + side * across for depth in range(ROOM_DEPTH) for side in (-1, 0, 1)
        ]
        cells += room
        dot_areas.append(room[3:])
    floor = np.zeros((2 * margin + up + down + 1, 2 * margin + left + right + 1), bool)
    x, y = np.transpose(cells)
    floor[y, x] = True
    return Maze(floor, centre, np.array(dot_areas))
