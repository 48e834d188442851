"""Random starts: allies apart from each other, and the enemies in one pack apart from them.

Drawing positions until they fit fails on crowded maps. Instead a bounded search finds arrangements that
fit when the scenario is loaded. A reset takes one and moves it at random, a fixed number of times,
keeping only the moves after which it still fits. `points` [N + 1, 2] holds the allies, then the pack.
"""

from typing import NamedTuple

import numpy as np

from ptmc_envs.families.combat.terrain import MAX_WALL_GAP, has_room
from ptmc_envs.task.kernels import inlined, kernel
from ptmc_envs.task.rng import below, new_stream, uniform

ARRANGEMENTS = 128
SEARCH_SWEEPS, RESET_SWEEPS = 1500, 16
SEARCH_BUDGET = 200_000_000  # distances, over all searches
MARGIN = 1e-4  # so that a spacing still holds when worked out from float32 states


class Spacing(NamedTuple):
    cells: np.ndarray  # the terrain
    ground: np.ndarray  # [count, 2] centres of its walkable cells
    pack: np.ndarray  # [M, 2] each enemy's offset from the pack's point
    allies: float  # between two allies
    enemies: float  # between an ally and an enemy
    pack_moves: bool


def find_arrangements(spacing: Spacing, allies: int, pack_at: np.ndarray) -> np.ndarray:
    """Those that the search finds, [count, N + 1, 2], always the same. The pack has room at `pack_at`."""
    cost = SEARCH_SWEEPS * allies * (allies + 2 * len(spacing.pack)) * 2
    stream, found = new_stream(0), []
    for _ in range(min(max(SEARCH_BUDGET // cost, 1), 4 * ARRANGEMENTS)):
        points = np.tile(pack_at, (allies + 1, 1))
        if _search(spacing, stream, points):
            found.append(points)
            if len(found) == ARRANGEMENTS:
                break
    return np.array(found).reshape(-1, allies + 1, 2)


@inlined
def _shortfall(dx: float, dy: float, spacing: float) -> float:
    squared, wanted = dx * dx + dy * dy, (spacing + MARGIN) * (spacing + MARGIN)
    return (wanted - squared) * (wanted - squared) + MARGIN if squared < wanted else 0.0


@kernel
def _crowding(spacing: Spacing, points: np.ndarray, i: int, x: float, y: float) -> float:
    """How badly point i would break the spacings at (x, y): 0 if not at all, infinite in a wall."""
    pack, last, total = spacing.pack, len(points) - 1, 0.0
    if i == last:
        for m in range(len(pack)):
            if spacing.pack_moves and not has_room(
                spacing.cells, x + pack[m, 0], y + pack[m, 1], MAX_WALL_GAP
            ):
                return np.inf
            for j in range(last):
                total += _shortfall(
                    x + pack[m, 0] - points[j, 0], y + pack[m, 1] - points[j, 1], spacing.enemies
                )
        return total
    if not has_room(spacing.cells, x, y, MAX_WALL_GAP):
        return np.inf
    for j in range(last):
        if j != i:
            total += _shortfall(x - points[j, 0], y - points[j, 1], spacing.allies)
    for m in range(len(pack)):
        total += _shortfall(
            points[last, 0] + pack[m, 0] - x, points[last, 1] + pack[m, 1] - y, spacing.enemies
        )
    return total


@kernel
def _propose(
    spacing: Spacing, stream: np.ndarray, points: np.ndarray, i: int, stride: float
) -> tuple[float, float]:
    """A point within `stride` of point i, or for a stride of 0 anywhere on the ground."""
    x, y = points[i, 0], points[i, 1]
    if stride == 0:
        cell = below(stream, len(spacing.ground))
        x, y, stride = spacing.ground[cell, 0], spacing.ground[cell, 1], 0.5
    return x + stride * (2 * uniform(stream) - 1), y + stride * (2 * uniform(stream) - 1)


@kernel
def _search(spacing: Spacing, stream: np.ndarray, points: np.ndarray) -> bool:
    """Keep each random move that leaves no more crowding, until there is none."""
    for i in range(len(points) - 1):
        cell = below(stream, len(spacing.ground))
        points[i, 0], points[i, 1] = spacing.ground[cell, 0], spacing.ground[cell, 1]
    for sweep in range(SEARCH_SWEEPS):
        total = 0.0
        for i in range(len(points) - 1 + spacing.pack_moves):
            x, y = _propose(spacing, stream, points, i, (0.0, 1.0, 0.3, 0.05)[sweep % 4])
            old, new = (
                _crowding(spacing, points, i, points[i, 0], points[i, 1]),
                _crowding(spacing, points, i, x, y),
            )
            if new <= old and new < np.inf:
                points[i, 0], points[i, 1] = x, y
            total += min(old, new)
        if total == 0:
            return True
    return False


@kernel
def scatter(spacing: Spacing, arrangements: np.ndarray, stream: np.ndarray, points: np.ndarray) -> None:
    chosen = below(stream, len(arrangements))
    for i in range(len(points)):
        points[i, 0], points[i, 1] = arrangements[chosen, i, 0], arrangements[chosen, i, 1]
    for sweep in range(RESET_SWEEPS):
        for i in range(len(points) - 1 + spacing.pack_moves):
            x, y = _propose(spacing, stream, points, i, (0.0, 2.0, 0.3, 0.05)[sweep % 4])
            if _crowding(spacing, points, i, x, y) == 0:
                points[i, 0], points[i, 1] = x, y
