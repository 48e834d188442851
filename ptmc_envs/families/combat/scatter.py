"""Random starts: allies apart from each other, and the enemies in one pack apart from them.

Drawing positions until they fit fails on crowded maps. Instead a bounded search finds arrangements that
fit when the scenario is loaded. A reset takes one and moves it at random, a fixed number of times,
keeping only the moves after which it still fits. `points` [N + 1, 2] holds the allies, then the pack.
"""

from typing import NamedTuple

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import MAX_WALL_GAP, has_room
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import below, new_stream, uniform

ARRANGEMENTS = 128
SEARCH_SWEEPS = 1500
RESET_SWEEPS = 16
SEARCH_BUDGET = 200_000_000  # distances, over all searches
# How far a point may move, in sweep after sweep. A stride of 0 is a jump to anywhere.
SEARCH_STRIDES = (0.0, 1.0, 0.3, 0.05)
RESET_STRIDES = (0.0, 2.0, 0.3, 0.05)
MARGIN = 1e-4  # so that a spacing still holds when worked out from float32 states


class Spacing(NamedTuple):
    """What a random start must respect.

    Attributes:
        cells: The ground, [height, width].
        ground: The centres of its walkable cells, [count, 2].
        pack: Each enemy's offset from the pack's point, [M, 2].
        allies: The least distance between two allies.
        enemies: The least distance between an ally and an enemy.
        pack_moves: False if the pack holds a building, and so stays on its spawn.
    """

    cells: np.ndarray
    ground: np.ndarray
    pack: np.ndarray
    allies: float
    enemies: float
    pack_moves: bool


def find_arrangements(spacing: Spacing, allies: int, pack_at: np.ndarray) -> np.ndarray:
    """The arrangements that the search finds, always the same: [count, N + 1, 2].

    Args:
        spacing: What they must respect.
        allies: How many allies there are.
        pack_at: A point at which the pack has room, [2].
    """
    cost = SEARCH_SWEEPS * allies * (allies + 2 * len(spacing.pack)) * 2
    searches = min(max(SEARCH_BUDGET // cost, 1), 4 * ARRANGEMENTS)
    stream = new_stream(0)
    found = []
    for _ in range(searches):
        points = np.tile(pack_at, (allies + 1, 1))
        if _search(spacing, stream, points):
            found.append(points)
            if len(found) == ARRANGEMENTS:
                break
    return np.array(found).reshape(-1, allies + 1, 2)


@inner_inlined
def _shortfall(dx: float, dy: float, spacing: float) -> float:
    squared = dx * dx + dy * dy
    wanted = (spacing + MARGIN) * (spacing + MARGIN)
    return (wanted - squared) * (wanted - squared) + MARGIN if squared < wanted else 0.0


@inner
def _crowding(spacing: Spacing, points: np.ndarray, i: int, x: float, y: float) -> float:
    """How badly point i would break the spacings at (x, y): 0 if not at all, infinite in a wall."""
    pack = spacing.pack
    allies = len(points) - 1
    total = 0.0
    if i == allies:
        for m in range(len(pack)):
            enemy_x = x + pack[m, 0]
            enemy_y = y + pack[m, 1]
            if spacing.pack_moves and not has_room(spacing.cells, enemy_x, enemy_y, MAX_WALL_GAP):
                return np.inf
            for j in range(allies):
                total += _shortfall(enemy_x - points[j, 0], enemy_y - points[j, 1], spacing.enemies)
        return total
    if not has_room(spacing.cells, x, y, MAX_WALL_GAP):
        return np.inf
    for j in range(allies):
        if j != i:
            total += _shortfall(x - points[j, 0], y - points[j, 1], spacing.allies)
    for m in range(len(pack)):
        enemy_x = points[allies, 0] + pack[m, 0]
        enemy_y = points[allies, 1] + pack[m, 1]
        total += _shortfall(enemy_x - x, enemy_y - y, spacing.enemies)
    return total


@inner
def _propose(
    ground: np.ndarray, stream: np.ndarray, points: np.ndarray, i: int, stride: float
) -> tuple[float, float]:
    """A point within `stride` of point i, or for a stride of 0 anywhere on the ground."""
    x, y = points[i, 0], points[i, 1]
    if stride == 0:
        cell = below(stream, len(ground))
        x, y = ground[cell, 0], ground[cell, 1]
        stride = 0.5
    x += stride * (2 * uniform(stream) - 1)
    y += stride * (2 * uniform(stream) - 1)
    return x, y


@kernel
def _search(spacing: Spacing, stream: np.ndarray, points: np.ndarray) -> bool:
    """Keep each random move that leaves no more crowding, until there is none."""
    for i in range(len(points) - 1):
        cell = below(stream, len(spacing.ground))
        points[i, 0], points[i, 1] = spacing.ground[cell, 0], spacing.ground[cell, 1]
    for sweep in range(SEARCH_SWEEPS):
        stride = SEARCH_STRIDES[sweep % len(SEARCH_STRIDES)]
        total = 0.0
        for i in range(len(points) - 1 + spacing.pack_moves):
            x, y = _propose(spacing.ground, stream, points, i, stride)
            old = _crowding(spacing, points, i, points[i, 0], points[i, 1])
            new = _crowding(spacing, points, i, x, y)
            if new <= old and new < np.inf:
                points[i, 0], points[i, 1] = x, y
            total += min(old, new)
        if total == 0:
            return True
    return False


@inner
def scatter(spacing: Spacing, arrangements: np.ndarray, stream: np.ndarray, points: np.ndarray) -> None:
    """Draw one start.

    Args:
        spacing: What it must respect.
        arrangements: From `find_arrangements`, [count, N + 1, 2].
        stream: The battle's random stream.
        points: Gets the allies' places and then the pack's, [N + 1, 2].
    """
    chosen = arrangements[below(stream, len(arrangements))]
    for i in range(len(points)):
        points[i, 0], points[i, 1] = chosen[i, 0], chosen[i, 1]
    for sweep in range(RESET_SWEEPS):
        stride = RESET_STRIDES[sweep % len(RESET_STRIDES)]
        for i in range(len(points) - 1 + spacing.pack_moves):
            x, y = _propose(spacing.ground, stream, points, i, stride)
            if _crowding(spacing, points, i, x, y) == 0:
                points[i, 0], points[i, 1] = x, y
