"""Walkable ground, walls and path-finding. Grids are indexed [y, x], with y pointing north."""

import functools
from typing import NamedTuple

import numpy as np

from ptmc_envs import schema
from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.world import TOLERANCE
from ptmc_envs.schema import InputError
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.scenario import MAPS

MIN_SIDE = 4
MAX_SIDE = 64
WALL, EDGE, INLAND = range(3)  # an edge cell is walkable and touches a wall, if only by a corner
MAX_WALL_GAP = 0.5  # larger units keep this far from walls, so every unit passes a gap of one cell
PATH_GAP = 0.3  # how far a straight stretch of a path keeps from walls
WORTHWHILE = 0.05  # the least by which a path must be shorter to replace another


class Terrain(NamedTuple):
    """A map, as each layer of walkers finds it. A cell's number is y * width + x.

    Attributes:
        floors: WALL, EDGE or INLAND for units on the ground, and for tall ones, which also walk on cliffs;
            [2, height, width] int8.
        via: The cell to head for, [floor, to, from] int16. It has one floor if both are alike, and none if
            there is nothing to walk round.
    """

    floors: np.ndarray
    via: np.ndarray

    @property
    def cells(self) -> np.ndarray:
        """The ground, which decides spawns and the available moves of every unit: [height, width]."""
        return self.floors[0]

    @property
    def cliffs(self) -> np.ndarray:
        """True where only tall units walk: [height, width]."""
        return (self.floors[0] == WALL) & (self.floors[1] != WALL)


def read_terrain(given: str, shortest_paths: bool = False) -> Terrain:
    """A scenario's terrain.

    Args:
        given: A stock terrain's name, or rows of '.' (ground), '#' (wall) and '^' (cliff), north at the top.
        shortest_paths: Whether paths are the shortest, or those that cross the fewest cells.
    """
    rows = given.split()
    if len(rows) <= 1:
        stock = {path.stem: path for path in (MAPS / "combat" / "terrains").glob("*.txt")}
        if given not in stock:
            raise schema.unknown("terrain", given, sorted(stock))
        rows = stock[given].read_text().split()
    if strange := set("".join(rows)) - set(".#^"):
        raise InputError(f"'terrain' may hold only '.' and '#', or '^' for a cliff, not {min(strange)!r}")
    if len(set(map(len, rows))) > 1:
        raise InputError("the rows of 'terrain' must be equally long")
    height = len(rows)
    width = len(rows[0])
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in (height, width)):
        raise InputError(f"'terrain' is {width} x {height}; each side must be {MIN_SIDE} to {MAX_SIDE} cells")
    return _build(tuple(rows), shortest_paths)


@functools.lru_cache(maxsize=8)
def _build(rows: tuple[str, ...], shortest_paths: bool) -> Terrain:
    letters = np.array([list(row) for row in reversed(rows)])
    ground = letters == "."
    if not ground.any():
        raise InputError("'terrain' has no walkable cell")
    floors = np.stack([_classify(ground), _classify(letters != "#")])
    has_cliffs = bool((letters == "^").any())
    if _is_rectangle(ground) and not has_cliffs:
        return Terrain(floors, np.zeros((0, 0, 0), np.int16))
    via = np.empty((1 + has_cliffs, ground.size, ground.size), np.int16)
    via[...] = np.arange(ground.size)[:, None]
    for cells, table in zip(floors, via, strict=False):
        queue = np.empty(2 * ground.size, np.int64)
        if not _find_paths(cells, shortest_paths, table, queue, np.empty(ground.size)):
            raise InputError(
                "the ground of 'terrain' is in separate parts; units must be able to reach all of it"
            )
    return Terrain(floors, via)


def _classify(walkable: np.ndarray) -> np.ndarray:
    surroundings = np.lib.stride_tricks.sliding_window_view(np.pad(walkable, 1), (3, 3))
    return walkable.astype(np.int8) + surroundings.all(axis=(2, 3))


def _is_rectangle(ground: np.ndarray) -> bool:
    places = np.argwhere(ground)
    return len(places) == np.prod(np.ptp(places, axis=0) + 1)


def ground_points(cells: np.ndarray) -> np.ndarray:
    """The centre of each walkable cell: [count, 2].

    Args:
        cells: The ground, [height, width].
    """
    return np.ascontiguousarray(np.argwhere(cells != WALL)[:, ::-1] + 0.5)


def require_ground(cells: np.ndarray, name: str, points: np.ndarray) -> None:
    """Refuse points that are off the map or not on the ground.

    Args:
        cells: The ground, [height, width].
        name: What the message calls the points.
        points: [count, 2].
    """
    height, width = cells.shape
    for x, y in points.tolist():
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"'{name}': [{x:g}, {y:g}] is outside the {width} x {height} map")
        if cells[int(y), int(x)] == WALL:
            raise InputError(f"'{name}': [{x:g}, {y:g}] is inside a wall")


@inner_inlined
def cell_at(cells: np.ndarray, x: float, y: float) -> int:
    """WALL, EDGE or INLAND. Everything off the map is a wall.

    Args:
        cells: One floor, [height, width].
        x: Of the point.
        y: Of the point.
    """
    if (x >= 0) & (x < cells.shape[1]) & (y >= 0) & (y < cells.shape[0]):
        return cells[np.uint32(y), np.uint32(x)]
    return WALL


@kernel
def has_room(cells: np.ndarray, x: float, y: float, radius: float) -> bool:
    """Whether a square round a point is clear of walls.

    Args:
        cells: One floor, [height, width].
        x: Of the point.
        y: Of the point.
        radius: Half the square's side; no more than `MAX_WALL_GAP` of it counts.
    """
    gap = min(radius, MAX_WALL_GAP) - TOLERANCE
    return cell_at(cells, x, y) == INLAND or (
        cell_at(cells, x - gap, y - gap) != WALL
        and cell_at(cells, x + gap, y - gap) != WALL
        and cell_at(cells, x - gap, y + gap) != WALL
        and cell_at(cells, x + gap, y + gap) != WALL
    )


@inner
def off_walls(cells: np.ndarray, x: float, y: float, radius: float) -> tuple[float, float]:
    """A point in a walkable cell, pushed out of the walls that a unit there would overlap.

    Args:
        cells: One floor, [height, width].
        x: Of the point.
        y: Of the point.
        radius: How far to keep from walls; no more than `MAX_WALL_GAP` of it counts.
    """
    gap = min(radius, MAX_WALL_GAP)
    # Only the three cells that share the nearest corner of the grid can be that close.
    corner_x = float(int(x + 0.5))
    corner_y = float(int(y + 0.5))
    sign_x = 1.0 if x >= corner_x else -1.0
    sign_y = 1.0 if y >= corner_y else -1.0
    dx = abs(x - corner_x)
    dy = abs(y - corner_y)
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


@inner_inlined
def waypoint(
    via: np.ndarray, width: int, x: float, y: float, to_x: float, to_y: float
) -> tuple[float, float]:
    """Where to head from one point of the map in order to reach another.

    Args:
        via: One floor of `Terrain.via`, [to, from].
        width: Of the map.
        x: Of the start.
        y: Of the start.
        to_x: Of the destination.
        to_y: Of the destination.
    """
    goal = int(to_y) * width + int(to_x)
    cell = int(via[goal, int(y) * width + int(x)])
    if cell == goal:
        return to_x, to_y
    return cell % width + 0.5, cell // width + 0.5


@inner
def _clear_line(cells: np.ndarray, x: int, y: int, to_x: int, to_y: int) -> bool:
    samples = 2 * max(abs(to_x - x), abs(to_y - y))
    for k in range(1, samples):
        along_x = x + 0.5 + (to_x - x) * k / samples
        along_y = y + 0.5 + (to_y - y) * k / samples
        if cell_at(cells, along_x, along_y) != INLAND and not has_room(cells, along_x, along_y, PATH_GAP):
            return False
    return True


@kernel
def _find_paths(
    cells: np.ndarray, shortest: bool, via: np.ndarray, queue: np.ndarray, lengths: np.ndarray
) -> bool:
    """Search outwards from each goal. A cell heads for its parent's waypoint if it can, else for the parent.

    With `shortest`, a cell that is found again takes the new way if that is shorter. `queue` and `lengths`
    are room to work in. The result is false if some ground is cut off.
    """
    width = cells.shape[1]
    for goal in range(cells.size):
        if cells[goal // width, goal % width] == WALL:
            continue
        for cell in range(cells.size):
            lengths[cell] = np.inf
        lengths[goal] = 0.0
        queue[0] = goal
        done = 0
        found = 1
        while done < found:
            parent = queue[done % len(queue)]
            done += 1
            ahead = int(via[goal, parent])
            for dx, dy in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                x = parent % width + dx
                y = parent // width + dy
                cell = y * width + x
                if cell_at(cells, x + 0.5, y + 0.5) == WALL:
                    continue
                to_x = ahead % width - x
                to_y = ahead // width - y
                length = lengths[ahead] + np.sqrt(to_x * to_x + to_y * to_y)
                may_revise = shortest and found - done < len(queue) // 2
                if lengths[cell] < np.inf and not (may_revise and length < lengths[cell] - WORTHWHILE):
                    continue
                straight = _clear_line(cells, x, y, x + to_x, y + to_y)
                length = length if straight else lengths[parent] + 1
                if length < lengths[cell] - WORTHWHILE:
                    via[goal, cell] = ahead if straight else parent
                    lengths[cell] = length
                    queue[found % len(queue)] = cell
                    found += 1
        for cell in range(cells.size):
            if cells[cell // width, cell % width] != WALL and lengths[cell] == np.inf:
                return False
    return True
