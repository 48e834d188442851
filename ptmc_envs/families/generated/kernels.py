"""Kernels for battles that differ in size and in terrain."""

import numpy as np

from ptmc_envs.families.combat.spawning import settle
from ptmc_envs.families.combat.terrain import WALL, cell_at
from ptmc_envs.families.combat.world import HEADINGS, NORTH, enlist
from ptmc_envs.task.kernels import kernel

ABSENT = -1
CENTRE = 0.5  # of the map, as an agent's own position


@kernel
def deploy(
    units: np.ndarray,
    kinds: np.ndarray,
    allies: int,
    chosen: np.ndarray,
    points: np.ndarray,
    cells: np.ndarray,
    lattice: np.ndarray,
) -> None:
    """Fill a battle with fresh units. An absent one is dead from the start.

    A unit for which the whole terrain has no room stands on its point, and is pushed aside in play.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        allies: How many of the slots are allies'.
        chosen: The kind in each slot, or ABSENT; [U].
        points: The point round which each unit is placed, [U, 2].
        cells: The ground, [height, width].
        lattice: The spots that are tried round a point, as `settle` takes them.
    """
    for i in range(len(units)):
        unit = units[i]
        enlist(unit, kinds, max(chosen[i], 0), i < allies)
        if chosen[i] == ABSENT:
            unit.alive = False
            unit.health = unit.shield = 0.0
        elif not settle(units, cells, lattice, i, points[i, 0], points[i, 1]):
            unit.x, unit.y = points[i, 0], points[i, 1]


@kernel
def localise(
    battles: np.ndarray,
    grounds: np.ndarray,
    terrain: np.ndarray,
    shows_position: np.ndarray,
    position: int,
    obs: np.ndarray,
    mask: np.ndarray,
) -> None:
    """Give each agent the moves of its own battle's terrain, and hide its position where that is not shown.

    Args:
        battles: UNIT records, [B, U].
        grounds: The cells of each terrain, [terrains, height, width].
        terrain: Each battle's, [B].
        shows_position: Whether its agents know where they are, [B].
        position: Where an observation holds the agent's own x and y.
        obs: The observations, which begin with the moves; [B, N, obs_dim].
        mask: The available actions, [B, N, A].
    """
    for b in range(len(battles)):
        cells = grounds[terrain[b]]
        for i in range(obs.shape[1]):
            unit = battles[b, i]
            if not unit.alive:
                continue
            for k in range(len(HEADINGS)):
                is_free = cell_at(cells, unit.x + HEADINGS[k][0], unit.y + HEADINGS[k][1]) != WALL
                mask[b, i, NORTH + k] = is_free
                obs[b, i, k] = is_free
            if not shows_position[b]:
                obs[b, i, position] = obs[b, i, position + 1] = CENTRE
