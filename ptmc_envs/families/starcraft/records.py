"""The game's units as the simulator's records, which the shared observer, reward and prior read."""

import numpy as np

from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.terrain import EDGE, WALL
from ptmc_envs.families.combat.world import enlist
from ptmc_envs.families.starcraft.messages import ALLY, Unit
from ptmc_envs.schema import EngineError


def as_cells(walkable: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.where(walkable, EDGE, WALL), np.int8)


def begin(row: np.ndarray, units: list[Unit], roster: Roster) -> None:
    """Give the first slots of `row` [U] the kinds of `units`."""
    for slot, unit in zip(row, units, strict=False):
        if unit.name not in roster.names:
            raise EngineError("the game has units that the scenario lacks; is the map SMAC's own, unedited?")
        enlist(slot, roster.kinds, roster.names.index(unit.name), unit.owner == ALLY)


def update(row: np.ndarray, tags: list[int], units: list[Unit]) -> None:
    """Slot i of `row` [U] follows the unit with `tags[i]`. One that is missing has died where it stood."""
    by_tag = {unit.tag: unit for unit in units if unit.health > 0}
    slots = [i for i, tag in enumerate(tags) if tag in by_tag]
    row["alive"] = row["health"] = row["shield"] = 0
    row["alive"][slots] = True
    for name in ("x", "y", "health", "shield", "energy", "cooldown"):
        row[name][slots] = [getattr(by_tag[tags[i]], name) for i in slots]
