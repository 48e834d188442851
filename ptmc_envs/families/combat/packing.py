"""Where a side's units stand when the game creates them all on one point."""

import numpy as np

from ptmc_envs.families.combat.steering import OVERLAP
from ptmc_envs.families.combat.terrain import MAX_WALL_GAP, has_room
from ptmc_envs.families.combat.world import AIR

RINGS = 48
CLEARANCE = 0.9  # a spot counts as free at this share of the sum of two radii; it gives the replays' spots
ROLL_STRIDE = 0.05
ROLL_STRIDES = 30
ROLL_PUSHES = 6


def _spiral() -> np.ndarray:
    """Square rings round a point. Each runs from its sides' middles to its corners, four turns at a time."""
    steps = [(0, 0)]
    for ring in range(1, RINGS + 1):
        south_east = [(0, -ring)]
        for offset in range(1, ring):
            south_east += [(offset, -ring), (ring, -offset)]
        for x, y in [*south_east, (ring, -ring)]:
            steps += [(x, y), (-y, x), (-x, -y), (y, -x)]
    return np.array(steps, np.float64)


def _tight_lattice() -> np.ndarray:
    """Nearest first; among equals, south first and then east."""
    x, y = np.mgrid[-RINGS : RINGS + 1, -RINGS : RINGS + 1].reshape(2, -1)
    order = np.lexsort((-x, y, x * x + y * y))
    return np.column_stack([x, y])[order].astype(np.float64)


# The spots that are tried round a spawn point, in order and in diameters of a unit: [count, 2].
SPIRAL = _spiral()
LATTICE = _tight_lattice()


def pack(units: np.ndarray, cells: np.ndarray, i: int, x: float, y: float) -> bool:
    """Put a unit on the first free spot of the spiral, and close it up as the game does.

    Args:
        units: UNIT records. Those before unit i have their places.
        cells: The ground, [height, width].
        i: The unit to place.
        x: Of the spawn point.
        y: Of the spawn point.

    Returns:
        False if there is no room for it.
    """
    unit = units[i]
    earlier = units[:i]
    earlier = earlier[(earlier["layer"] == unit.layer) & (earlier["layer"] != AIR)]
    places = np.column_stack([earlier["x"], earlier["y"]])
    radii = earlier["radius"] + unit.radius
    spawn = np.array([x, y], np.float64)
    for k, spot in enumerate(spawn + 2 * unit.radius * SPIRAL):
        if not has_room(cells, spot[0], spot[1], MAX_WALL_GAP):
            continue
        distances = _lengths(places - spot)
        if (distances < CLEARANCE * radii).any():
            continue
        # Equal units stay on the spiral, but for the four that touch the first.
        if k > 0 and len(earlier) and (k <= 4 or earlier["radius"][distances.argmin()] != unit.radius):
            spot = _roll(spot, spawn, places, radii - OVERLAP, cells)
        unit.x, unit.y = spot
        return True
    return False


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[..., 0] * vectors[..., 0] + vectors[..., 1] * vectors[..., 1])


def _roll(
    spot: np.ndarray, spawn: np.ndarray, places: np.ndarray, contacts: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """Where a unit comes to rest if it rolls from `spot` towards the spawn point, past those at `places`."""
    for _ in range(ROLL_STRIDES):
        moved = spot + (spawn - spot) * ROLL_STRIDE / max(_lengths(spawn - spot), ROLL_STRIDE)
        for _ in range(ROLL_PUSHES):
            distances = _lengths(moved - places)
            worst = (contacts - distances).argmax()
            if distances[worst] >= contacts[worst]:
                break
            moved = places[worst] + (moved - places[worst]) * (contacts[worst] / distances[worst])
        if not has_room(cells, moved[0], moved[1], MAX_WALL_GAP):
            break
        spot = moved
    return spot
