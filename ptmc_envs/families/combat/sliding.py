"""Collisions where the rules do not steer: a unit slides round what it touches, and shoves idle friends."""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import INLAND, WALL, cell_at, off_walls
from ptmc_envs.families.combat.world import AIR, LOOPS_A_STEP, NOBODY, TOLERANCE, Record, squared_distance
from ptmc_envs.task.rng import below, uniform

FRIEND_CONTACT = 11 / 12  # of the sum of the radii: recorded marines stand 0.6875 apart, not 0.75
MAX_TURNS = 4  # how many units in a row one tries to get round in a loop
# Fitted to the recorded positions of marines that cross each other's way.
MAX_JOSTLE = 0.2  # the share of its pace that a unit can lose to a walking friend
MAX_FALTER = 2  # loops
SLACK = 0.01  # an overlap too small to count


@inner_inlined
def contact(unit: Record, other: Record) -> float:
    """The distance between centres at which two units collide; 0 if they never do.

    Args:
        unit: One unit.
        other: Another.
    """
    if unit.layer != other.layer or unit.layer == AIR:
        return 0.0
    return (unit.radius + other.radius) * (FRIEND_CONTACT if unit.ally == other.ally else 1.0)


@inner
def list_neighbours(units: np.ndarray, top_speed: float, near: np.ndarray) -> None:
    """Find the units that each unit could touch in this step.

    Args:
        units: The battle, [U].
        top_speed: Of any unit, in a loop.
        near: Row i gets a count, and then that many neighbours of unit i; [U, U + 1].
    """
    for i in range(len(units)):
        near[i, 0] = 0
        if not units[i].alive:
            continue
        for j in range(i):
            touch = contact(units[i], units[j])
            reach = touch + 2 * LOOPS_A_STEP * top_speed
            close = units[j].alive & (touch > 0) & (squared_distance(units[i], units[j]) < reach * reach)
            near[i, near[i, 0] + 1] = j  # both entries are kept only if the counts grow
            near[j, near[j, 0] + 1] = i
            near[i, 0] += close
            near[j, 0] += close


@inner_inlined
def _offset(unit: Record, other: Record) -> tuple[float, float]:
    """From `unit` to `other`. A friend about to walk away in this loop counts as having done so.

    That friend may then be blocked. So that overlaps cannot add up, one that overlaps gets no such credit.
    """
    dx = other.x - unit.x
    dy = other.y - unit.y
    if other.walking and other.ally == unit.ally and dx * other.vx + dy * other.vy > 0:
        touch = contact(unit, other) - SLACK
        if dx * dx + dy * dy > touch * touch:
            return dx + other.vx, dy + other.vy
    return dx, dy


@inner
def _obstacle(units: np.ndarray, near: np.ndarray, i: int, vx: float, vy: float) -> int:
    """A unit that this move would run into. Units that already overlap may not come closer."""
    unit = units[i]
    for k in range(1, near[i, 0] + 1):
        other = units[np.uint16(near[i, k])]
        dx = other.x - unit.x - vx
        dy = other.y - unit.y - vy
        widest = unit.radius + other.radius
        if dx * dx + dy * dy < widest * widest and other.alive:
            dx, dy = _offset(unit, other)
            after = (dx - vx) * (dx - vx) + (dy - vy) * (dy - vy) + TOLERANCE
            touch = contact(unit, other)
            if after < touch * touch and after < squared_distance(unit, other):
                return near[i, k]
    return NOBODY


@inner_inlined
def _skirt(unit: Record, other: Record) -> tuple[float, float]:
    """The move at full pace that just grazes `other`, on the unit's chosen side."""
    dx, dy = _offset(unit, other)
    squared = max(dx * dx + dy * dy, TOLERANCE)
    touch = contact(unit, other)
    allowed = min(touch * touch, squared_distance(unit, other))
    if unit.side == 0:
        unit.side = 1 if dx * unit.vy - dy * unit.vx > TOLERANCE else -1  # head-on, both keep right
    length = unit.vx * unit.vx + unit.vy * unit.vy
    along = (length + squared - allowed) / (2 * squared)
    if along * along * squared > length:
        return 0.0, 0.0
    across = unit.side * np.sqrt(max(length / squared - along * along, 0.0))
    return along * dx - across * dy, along * dy + across * dx


@inner_inlined
def _push(units: np.ndarray, near: np.ndarray, cells: np.ndarray, i: int, j: int) -> bool:
    """Shove the idle unit j out of the way of unit i, if there is room for it."""
    unit = units[i]
    other = units[j]
    dx = other.x - unit.x - unit.vx
    dy = other.y - unit.y - unit.vy
    distance = max(np.sqrt(dx * dx + dy * dy), TOLERANCE)
    scale = min(contact(unit, other) - distance, unit.pace) / distance
    x = other.x + dx * scale
    y = other.y + dy * scale
    if cell_at(cells, x, y) == WALL:
        return False
    free_x, free_y = off_walls(cells, x, y, other.radius)
    if free_x != x or free_y != y or _obstacle(units, near, j, dx * scale, dy * scale) != NOBODY:
        return False
    other.x = x
    other.y = y
    return True


@inner_inlined
def _get_round(
    units: np.ndarray, near: np.ndarray, cells: np.ndarray, stream: np.ndarray, i: int, j: int
) -> tuple[float, float]:
    """The move that unit i makes in place of one that runs into unit j."""
    unit = units[i]
    jostled = units[j].ally == unit.ally and units[j].pace > 0
    if jostled:
        share = 1 - MAX_JOSTLE * uniform(stream)
        unit.vx *= share
        unit.vy *= share
        j = _obstacle(units, near, i, unit.vx, unit.vy)
        if j == NOBODY:
            return unit.vx, unit.vy
    vx, vy = unit.vx, unit.vy
    for turn in range(MAX_TURNS):
        other = units[j]
        if turn > 0 or other.busy or other.ally != unit.ally or not _push(units, near, cells, i, j):
            vx, vy = _skirt(unit, other)
        j = _obstacle(units, near, i, vx, vy)
        if j == NOBODY:
            if jostled and vx * unit.vx + vy * unit.vy < 0:
                unit.falter = below(stream, MAX_FALTER + 1)
            return vx, vy
    unit.side = -unit.side
    return 0.0, 0.0


@inner
def walk(units: np.ndarray, near: np.ndarray, cells: np.ndarray, stream: np.ndarray, i: int) -> None:
    """Make the move that a unit wants, or the nearest that units and walls allow.

    Args:
        units: The battle, [U].
        near: What `list_neighbours` found, [U, U + 1].
        cells: The unit's floor, [height, width].
        stream: The battle's random stream.
        i: A unit that does not fly.
    """
    unit = units[i]
    vx, vy = unit.vx, unit.vy
    j = _obstacle(units, near, i, vx, vy)
    if j != NOBODY:
        vx, vy = _get_round(units, near, cells, stream, i, j)
    elif unit.falter > 0:
        vx = vy = 0.0
        unit.falter -= 1
    else:
        unit.side = 0
    unit.walking = False
    x = unit.x + vx
    y = unit.y + vy
    cell = cell_at(cells, x, y)
    if cell == WALL:
        return
    if cell != INLAND:
        free_x, free_y = off_walls(cells, x, y, unit.radius)
        if free_x != x or free_y != y:
            if _obstacle(units, near, i, free_x - unit.x, free_y - unit.y) != NOBODY:
                unit.side = -unit.side
                return
            x, y = free_x, free_y
    unit.x = x
    unit.y = y
