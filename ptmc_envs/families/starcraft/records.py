"""The game's units as the simulator's records, which the shared observer, reward and prior read."""

import numpy as np

from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.terrain import EDGE, WALL
from ptmc_envs.families.combat.world import enlist
from ptmc_envs.families.starcraft.messages import ALLY, Unit
from ptmc_envs.schema import EngineError


def as_cells(walkable: np.ndarray) -> np.ndarray:
    """The game's ground as the simulator's cells.

    Args:
        walkable: Where units can stand, [y, x] bool.
    """
    return np.ascontiguousarray(np.where(walkable, EDGE, WALL), np.int8)


def begin(battle: np.ndarray, units: list[Unit], roster: Roster) -> None:
    """Fill a battle's first slots with fresh units of the kinds that the game has.

    Args:
        battle: The UNIT records to write, [U].
        units: The game's units, by slot.
        roster: The kinds that may take part. Each one's full health becomes what the game reports.
    """
    for record, unit in zip(battle, units, strict=False):
        if unit.name not in roster.names:
            raise EngineError("the game has units that the scenario lacks; is the map SMAC's own, unedited?")
        enlist(record, roster.kinds, roster.names.index(unit.name), unit.owner == ALLY)
        roster.kinds["health"][record.kind] = unit.max_health


def update(battle: np.ndarray, tags: list[int], units: list[Unit]) -> None:
    """Bring a battle up to date. A unit that the game no longer reports has died where it stood.

    Args:
        battle: The UNIT records to write, [U].
        tags: The game's tag for each slot.
        units: What the game reports, in any order.
    """
    living = {unit.tag: unit for unit in units if unit.health > 0}
    slots = [slot for slot, tag in enumerate(tags) if tag in living]
    for name in ("alive", "health", "shield"):
        battle[name] = 0
    battle["alive"][slots] = True
    for name in ("x", "y", "health", "shield", "energy", "cooldown"):
        battle[name][slots] = [getattr(living[tags[slot]], name) for slot in slots]
