"""The three mazes: a centre, and a corridor from each of its sides to a room. y points down."""

from typing import NamedTuple

import numpy as np

SIGHT = 2  # also the width of the outer wall, so looking needs no bounds check
ROOM_DEPTH = 5
DIRECTIONS = np.array([[0, -1], [0, 1], [1, 0], [-1, 0]])  # up, down, right, left
CORRIDORS = {"small": (3, 1, 2, 2), "medium": (6, 2, 4, 4), "large": (12, 4, 8, 8)}  # in that order


class Maze(NamedTuple):
    floor: np.ndarray  # [height, width] bool
    centre: np.ndarray  # [9, 2] x, y of the cells where agents start
    dot_areas: np.ndarray  # [4, 12, 2] x, y of each room's cells, less the three at its entrance


def build_maze(layout: str) -> Maze:
    up, down, right, left = CORRIDORS[layout]
    margin = SIGHT + ROOM_DEPTH + 1  # from the edge to the middle, the corridor aside
    middle = np.array([margin + left, margin + up])
    centre = middle + [(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    cells, dot_areas = [*centre], []
    for ahead, length in zip(DIRECTIONS, CORRIDORS[layout], strict=True):
        cells += [middle + (2 + k) * ahead for k in range(length)]
        entrance, across = middle + (2 + length) * ahead, ahead[::-1]
        room = [entrance + k * ahead + j * across for k in range(ROOM_DEPTH) for j in (-1, 0, 1)]
        cells += room
        dot_areas.append(room[3:])
    floor = np.zeros((2 * margin + up + down + 1, 2 * margin + left + right + 1), bool)
    x, y = np.transpose(cells)
    floor[y, x] = True
    return Maze(floor, centre, np.array(dot_areas))
