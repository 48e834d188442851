"""Actions, and the enemies' behaviour, as orders to the game's units."""

import numpy as np

from ptmc_envs.families.combat import world
from ptmc_envs.families.combat.rules import MOVE_DISTANCE
from ptmc_envs.families.starcraft.messages import ATTACK, HEAL, MOVE, STOP, Order


def for_allies(battle: np.ndarray, kinds: np.ndarray, tags: list[int], actions: list[int]) -> list[Order]:
    """The orders that SMAC sends for the agents' actions.

    Args:
        battle: One battle's UNIT records, allies first, [U].
        kinds: The roster's KIND records.
        tags: The game's tag for each slot.
        actions: An available action for each ally.
    """
    n_allies = len(actions)
    orders = []
    for slot, action in enumerate(actions):
        unit = battle[slot]
        target = action - world.FIRST_TARGET
        if action == world.STOP:
            orders.append(Order((tags[slot],), STOP))
        elif target >= 0 and kinds[unit.kind].weapon == world.HEAL:
            orders.append(Order((tags[slot],), HEAL, tags[target]))
        elif target >= 0:
            orders.append(Order((tags[slot],), ATTACK, tags[n_allies + target]))
        elif action != world.NO_OP:
            dx, dy = world.HEADINGS[action - world.NORTH]
            point = (float(unit.x + MOVE_DISTANCE * dx), float(unit.y + MOVE_DISTANCE * dy))
            orders.append(Order((tags[slot],), MOVE, point))
    return orders


def for_hunters(battle: np.ndarray, kinds: np.ndarray, tags: list[int], n_allies: int) -> list[Order]:
    """Send each enemy with no living target after the nearest ally that it can hit, as SMACv2's map does.

    Args:
        battle: One battle's UNIT records, allies first, [U]. Each new target is noted in them.
        kinds: The roster's KIND records.
        tags: The game's tag for each slot.
        n_allies: The number of allies.
    """
    allies = battle[:n_allies]
    orders = []
    for slot in range(n_allies, len(tags)):
        hunter = battle[slot]
        has_target = hunter.target != world.NOBODY and allies[hunter.target].alive
        if has_target or not hunter.alive:
            continue
        can_hit = kinds[hunter.kind].hits_air | (allies["layer"] != world.AIR)
        prey = allies["alive"] & can_hit
        if prey.any():
            distance = np.hypot(allies["x"] - hunter.x, allies["y"] - hunter.y)
            hunter.target = np.where(prey, distance, np.inf).argmin()
            orders.append(Order((tags[slot],), ATTACK, tags[hunter.target]))
    return orders
