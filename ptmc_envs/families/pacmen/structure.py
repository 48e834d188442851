"""Pac-Men's declaration of its grids, agents and directions."""

import numpy as np

from ptmc_envs.families.pacmen.maze import DIRECTIONS, SIGHT, Maze
from ptmc_envs.families.pacmen.rules import AGENTS
from ptmc_envs.structure import Arrangement, Direction, Feature, Structure, Units
from ptmc_envs.task.symmetry import symmetries_of


def pacmen_structure(maze: Maze) -> Structure:
    """The structure of a maze: one grid as the observation, and the floor and the agents as the state.

    Args:
        maze: The maze.
    """
    side = 2 * SIGHT + 1
    view = Feature("view", 0, side * side, "grid", shape=(side, side))
    height, width = maze.floor.shape
    cells = tuple(np.flatnonzero(maze.floor).tolist())
    floor = Feature("maze", 0, len(cells), "grid", shape=(height, width), cells=cells)
    position = Feature(
        "position", len(cells), 2, "position", 2, centre=(0.5, 0.5), scale=(width - 1, height - 1)
    )
    return Structure(
        obs=Arrangement(features=(view,)),
        state=Arrangement((Units("ally", AGENTS, (position,), types=("pacman",)),), (floor,)),
        directions=tuple(Direction(action, (x, y)) for action, (x, y) in enumerate(DIRECTIONS)),
        symmetries=symmetries_of(maze.floor),
    )
