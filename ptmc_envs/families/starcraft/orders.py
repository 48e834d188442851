"""Actions, and the enemies' behaviour, as orders to the game's units."""

import numpy as np

from ptmc_envs.families.combat import world
from ptmc_envs.families.combat.rules import MOVE_DISTANCE
from ptmc_envs.families.starcraft.messages import ATTACK, HEAL, MOVE, STOP, Order


def for_allies(row: np.ndarray, kinds: np.ndarray, tags: list[int], actions: list[int]) -> list[Order]:
    orders = []
    for i, action in enumerate(actions):
        unit, target = row[i], action - world.FIRST_TARGET
        if action == world.STOP:
            orders.append(Order(tags[i], STOP))
        elif target >= 0 and kinds[unit.kind].weapon == world.HEAL:
            orders.append(Order(tags[i], HEAL, tags[target]))
        elif target >= 0:
            orders.append(Order(tags[i], ATTACK, tags[len(actions) + target]))
        elif action != world.NO_OP:
            dx, dy = world.HEADINGS[action - world.NORTH]
            point = float(unit.x + MOVE_DISTANCE * dx), float(unit.y + MOVE_DISTANCE * dy)
            orders.append(Order(tags[i], MOVE, point))
    return orders


def for_hunters(row: np.ndarray, kinds: np.ndarray, tags: list[int], allies: int) -> list[Order]:
    """As SMACv2's map script: an enemy with no living target is sent after the nearest ally it can hit."""
    orders, team = [], row[:allies]
    for j in range(allies, len(tags)):
        unit = row[j]
        if not unit.alive or (unit.target != world.NOBODY and team[unit.target].alive):
            continue
        reachable = team["alive"] & (kinds[unit.kind].hits_air | (team["layer"] != world.AIR))
        if reachable.any():
            distance = np.hypot(team["x"] - unit.x, team["y"] - unit.y)
            unit.target = np.where(reachable, distance, np.inf).argmin()
            orders.append(Order(tags[j], ATTACK, tags[unit.target]))
    return orders
