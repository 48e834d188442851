"""Which of the game's units takes which slot of the observation."""

import math

from ptmc_envs.families.starcraft.messages import ALLY, ENEMY, Recruit, Unit
from ptmc_envs.schema import EngineError


def in_slots(units: list[Unit], placed: dict[int, list[Recruit]]) -> list[Unit]:
    """Order a battle's units as smac and smacv2 do: allies by type, x and y, then enemies as they are listed.

    Args:
        units: All the units, in the order in which the game reports them.
        placed: For ALLY or ENEMY, the units that the user has placed. These keep the user's order.
    """
    allies = [unit for unit in units if unit.owner == ALLY]
    allies.sort(key=lambda unit: (unit.name, unit.x, unit.y))  # their type ids follow the alphabet
    sides = {ALLY: allies, ENEMY: [unit for unit in units if unit.owner == ENEMY]}
    for owner, recruits in placed.items():
        sides[owner] = _in_order_of(recruits, sides[owner])
    return sides[ALLY] + sides[ENEMY]


def _in_order_of(recruits: list[Recruit], units: list[Unit]) -> list[Unit]:
    """The unit that was made for each recruit. The game may shift it, so the closest pairs match first."""
    pairs = [
        (math.hypot(unit.x - recruit.x, unit.y - recruit.y), slot, unit)
        for slot, recruit in enumerate(recruits)
        for unit in units
        if unit.name == recruit.name
    ]
    matched: dict[int, Unit] = {}
    for _, slot, unit in sorted(pairs):
        if slot not in matched and unit not in matched.values():
            matched[slot] = unit
    if len(matched) < len(recruits):
        raise EngineError("the game made other units than those asked for; is the map SMAC's own, unedited?")
    return [matched[slot] for slot in sorted(matched)]
