"""Walkable ground, walls and path-finding. Grids are indexed [y, x], with y pointing north."""

import functools
from typing import NamedTuple

import numpy as np
from numba import njit

from ptmc_envs import schema
from ptmc_envs.schema import InputError
from ptmc_envs.task.kernels import inlined, kernel
from ptmc_envs.task.scenario import MAPS

MIN_SIDE, MAX_SIDE = 4, 64
WALL, EDGE, INLAND = 0, 1, 2  # an edge cell is walkable and touches a wall, if only by a corner
MAX_WALL_GAP = 0.5  # larger units keep this far from walls, so every unit passes a gap of one cell
PATH_GAP = 0.3  # how far a straight stretch of a path keeps from walls


class Terrain(NamedTuple):
    cells: np.ndarray  # [height, width] int8: WALL, EDGE or INLAND
    via: np.ndarray  # [to, from] int16: the cell to head for, numbered y * width + x; empty with no obstacles


def read_terrain(given: str) -> Terrain:
    """From a stock terrain's name, or from rows of '.' (ground) and '#' (wall) with north at the top."""
    rows = given.split()
    if len(rows) <= 1:
        stock = {path.stem: path for path in (MAPS / "combat" / "terrains").glob("*.txt")}
        if given not in stock:
            raise schema.unknown("terrain", given, sorted(stock))
        rows = stock[given].read_text().split()
    if strange := set("".join(rows)) - set(".#"):
        raise InputError(f"'terrain' may hold only '.' and '#', not {min(strange)!r}")
    if len(set(map(len, rows))) > 1:
        raise InputError("the rows of 'terrain' must be equally long")
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in (len(rows), len(rows[0]))):
        raise InputError(
            f"'terrain' is {len(rows[0])} x {len(rows)}; each side must be {MIN_SIDE} to {MAX_SIDE} cells"
        )
    return _build(tuple(rows))


@functools.lru_cache(maxsize=8)
def _build(rows: tuple[str, ...]) -> Terrain:
    ground = np.array([list(row) for row in reversed(rows)]) == "."
    if not ground.any():
        raise InputError("'terrain' has no walkable cell")
    inland = np.lib.stride_tricks.sliding_window_view(np.pad(ground, 1), (3, 3)).all(axis=(2, 3))
    cells = ground.astype(np.int8) + inland
    if ground.sum() == ground.any(0).sum() * ground.any(1).sum() and all(
        np.diff(np.flatnonzero(ground.any(axis))).max(initial=1) == 1 for axis in (0, 1)
    ):
        return Terrain(cells, np.zeros((0, 0), np.int16))  # a rectangle
    via = np.repeat(np.arange(cells.size, dtype=np.int16)[:, None], cells.size, axis=1)
    if not _find_paths(cells, via):
        raise InputError(
            "the ground of 'terrain' is in separate parts; units must be able to reach all of it"
        )
    return Terrain(cells, via)


def ground_points(cells: np.ndarray) -> np.ndarray:
    """The centre of each walkable cell: [count, 2]."""
    return np.ascontiguousarray(np.argwhere(cells != WALL)[:, ::-1] + 0.5)


def require_ground(cells: np.ndarray, name: str, points: np.ndarray) -> None:
    height, width = cells.shape
    for x, y in points.tolist():
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"'{name}': [{x:g}, {y:g}] is outside the {width} x {height} map")
        if cells[int(y), int(x)] == WALL:
            raise InputError(f"'{name}': [{x:g}, {y:g}] is inside a wall")


@inlined
def cell_at(cells: np.ndarray, x: float, y: float) -> int:
    if 0 <= x < cells.shape[1] and 0 <= y < cells.shape[0]:
        return cells[np.uint32(y), np.uint32(x)]
    return WALL


@kernel
def has_room(cells: np.ndarray, x: float, y: float, radius: float) -> bool:
    """Whether a square round the point is clear of walls."""
    gap = min(radius, MAX_WALL_GAP) - 1e-9
    return cell_at(cells, x, y) == INLAND or (
        cell_at(cells, x - gap, y - gap) != WALL
        and cell_at(cells, x + gap, y - gap) != WALL
        and cell_at(cells, x - gap, y + gap) != WALL
        and cell_at(cells, x + gap, y + gap) != WALL
    )


@kernel
def off_walls(cells: np.ndarray, x: float, y: float, radius: float) -> tuple[float, float]:
    """A point in a walkable cell, pushed out of the walls that a unit there would overlap."""
    gap = min(radius, MAX_WALL_GAP)
    corner_x, corner_y = float(int(x + 0.5)), float(int(y + 0.5))
    sign_x, sign_y = (1.0 if x >= corner_x else -1.0), (1.0 if y >= corner_y else -1.0)
    dx, dy = abs(x - corner_x), abs(y - corner_y)
    beside = cell_at(cells, corner_x - sign_x / 2, y) == WALL
    above = cell_at(cells, x, corner_y - sign_y / 2) == WALL
    if beside or above:
        return (
            corner_x + sign_x * gap if beside and dx < gap else x,
            corner_y + sign_y * gap if above and dy < gap else y,
        )
    distance = np.sqrt(dx * dx + dy * dy)
    if 0 < distance < gap and cell_at(cells, corner_x - sign_x / 2, corner_y - sign_y / 2) == WALL:
        return corner_x + sign_x * dx * gap / distance, corner_y + sign_y * dy * gap / distance
    return x, y


@inlined
def waypoint(terrain: Terrain, x: float, y: float, to_x: float, to_y: float) -> tuple[float, float]:
    """Where to head from one point of the map in order to reach another."""
    if len(terrain.via):
        width = terrain.cells.shape[1]
        goal = int(to_y) * width + int(to_x)
        cell = int(terrain.via[goal, int(y) * width + int(x)])
        if cell != goal:
            return cell % width + 0.5, cell // width + 0.5
    return to_x, to_y


@kernel
def _clear_line(cells: np.ndarray, x: int, y: int, to_x: int, to_y: int) -> bool:
    samples = 2 * max(abs(to_x - x), abs(to_y - y))
    for k in range(1, samples):
        along_x, along_y = x + 0.5 + (to_x - x) * k / samples, y + 0.5 + (to_y - y) * k / samples
        if cell_at(cells, along_x, along_y) != INLAND and not has_room(cells, along_x, along_y, PATH_GAP):
            return False
    return True


@njit(cache=True)
def _find_paths(cells: np.ndarray, via: np.ndarray) -> bool:
    """Search outwards from each goal. A cell heads for its parent's waypoint if it can, else for the parent.

    False if some ground cannot be reached.
    """
    width = cells.shape[1]
    queue, reached_from = np.empty(cells.size, np.int64), np.zeros(cells.size, np.int64)
    ground = 0
    for cell in range(cells.size):
        ground += cells[cell // width, cell % width] != WALL
    for goal in range(cells.size):
        if cells[goal // width, goal % width] == WALL:
            continue
        queue[0], reached_from[goal], done, found = goal, goal + 1, 0, 1
        while done < found:
            parent = queue[done]
            done += 1
            for dx, dy in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                x, y = parent % width + dx, parent // width + dy
                if cell_at(cells, x + 0.5, y + 0.5) == WALL or reached_from[y * width + x] == goal + 1:
                    continue
                ahead = int(via[goal, parent])
                straight = _clear_line(cells, x, y, ahead % width, ahead // width)
                queue[found], reached_from[y * width + x] = y * width + x, goal + 1
                via[goal, queue[found]] = ahead if straight else parent
                found += 1
        if found < ground:
            return False
    return True
