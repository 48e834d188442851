"""How a task describes its observation, its state and its actions, as data.

A `Structure` tells a network which entries are rows of units, vectors or grids, which actions are
directions or point at a unit, and which turns and flips leave the rules unchanged. Everything spatial in
one task shares one pair of axes, x and y. Shapes: N agents, A actions.
"""

from ptmc_envs.structure.arrangement import Arrangement, Feature, Units
from ptmc_envs.structure.declaration import TURNS, Direction, Pointer, Structure

__all__ = ["TURNS", "Arrangement", "Direction", "Feature", "Pointer", "Structure", "Units"]
