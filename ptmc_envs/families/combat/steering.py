"""Collisions where the rules steer: a walker aims past what stands ahead, and overlapping units part."""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import INLAND, WALL, cell_at, off_walls
from ptmc_envs.families.combat.world import AIR, NOBODY, TOLERANCE, Record, squared_distance

OVERLAP = 1 / 16  # the game's units touch at the sum of their radii less this
COURSE_LOOPS = 4  # how long a walker keeps a course, at most
MAX_TURNS = 6  # how many units in a row one aims past
SLACK = 0.005  # an overlap too small to count
MAX_PUSH = 0.25  # in a loop, by one unit


@inner_inlined
def _shift(floors: np.ndarray, kinds: np.ndarray, unit: Record, dx: float, dy: float) -> bool:
    """Move a unit as far as walls allow. The result is true if one was in the way."""
    cells = floors[np.uint16(unit.layer)]
    x = unit.x + dx
    y = unit.y + dy
    cell = cell_at(cells, x, y)
    if cell == INLAND:
        unit.x = x
        unit.y = y
        return False
    if cell != WALL:
        unit.x, unit.y = off_walls(cells, x, y, kinds[unit.kind].wall_gap)
    return unit.x != x or unit.y != y


@inner_inlined
def _list_obstacles(units: np.ndarray, rules: Record, i: int, look: float, obstacles: np.ndarray) -> int:
    """The units within `look` of unit i that will not make way for it. The result is their number."""
    unit = units[i]
    count = 0
    for j in range(len(units)):
        other = units[j]
        reach = unit.radius + other.radius + look
        oncoming = unit.vx * other.vx + unit.vy * other.vy < rules.x6 * unit.pace * other.pace
        standing = (not other.walking) & (other.busy | (other.ally != unit.ally))
        solid = other.alive & (other.layer == unit.layer) & (standing | (other.walking & oncoming))
        obstacles[np.uint64(count)] = j
        count += solid & (j != unit.target) & (j != i) & (squared_distance(unit, other) < reach * reach)
    return count


@inner_inlined
def _aim_past(
    units: np.ndarray, obstacles: np.ndarray, count: int, unit: Record, look: float, side: int
) -> tuple[float, float, int, int]:
    x = unit.vx / unit.pace
    y = unit.vy / unit.pace
    for turn in range(MAX_TURNS):
        first = NOBODY
        nearest = np.inf
        for k in range(count):
            other = units[np.uint16(obstacles[k])]
            dx = other.x - unit.x
            dy = other.y - unit.y
            along = dx * x + dy * y
            across = dy * x - dx * y
            beyond = max(along - look, 0.0)
            touch = unit.radius + other.radius - OVERLAP - SLACK
            blocks = (along > SLACK) & (along < nearest) & (beyond * beyond + across * across < touch * touch)
            first = obstacles[k] if blocks else first
            nearest = along if blocks else nearest
        if first == NOBODY:
            return x, y, side if turn > 0 else 0, turn
        other = units[np.uint16(first)]
        dx = other.x - unit.x
        dy = other.y - unit.y
        if side == 0:
            side = 1 if dx * y - dy * x > TOLERANCE else -1  # head-on, both keep right
        touch = unit.radius + other.radius - OVERLAP
        squared = dx * dx + dy * dy
        sine = side * np.sqrt(min(touch * touch, squared))
        cosine = np.sqrt(max(squared - touch * touch, 0.0))
        x = (dx * cosine - dy * sine) / squared
        y = (dy * cosine + dx * sine) / squared
    return x, y, side, MAX_TURNS


@inner
def _steer(units: np.ndarray, rules: Record, obstacles: np.ndarray, i: int) -> None:
    unit = units[i]
    look = min(unit.way, rules.x7)
    count = _list_obstacles(units, rules, i, look, obstacles)
    if count == 0:
        unit.side = 0
        return
    x, y, side, turns = _aim_past(units, obstacles, count, unit, look, np.int64(unit.side))
    if turns > 1 and rules.x8 > 0 and (unit.side == 0 or rules.x8 == 2):
        x2, y2, side2, turns2 = _aim_past(units, obstacles, count, unit, look, -side)
        if turns2 < MAX_TURNS and (x2 - x) * unit.vx + (y2 - y) * unit.vy > (
            0.5 * unit.pace if unit.side != 0 else 0.0
        ):
            x, y, side, turns = x2, y2, side2, turns2
    unit.side = side
    if turns == MAX_TURNS:
        unit.vx *= 0.01
        unit.vy *= 0.01
    elif turns > 0:
        unit.vx = x * unit.pace * rules.x9
        unit.vy = y * unit.pace * rules.x9


@inner_inlined
def walk(
    units: np.ndarray, kinds: np.ndarray, rules: Record, floors: np.ndarray, obstacles: np.ndarray, i: int
) -> None:
    unit = units[i]
    if unit.way > unit.pace:
        _steer(units, rules, obstacles, i)
    unit.way = 0.0
    from_x = unit.x
    from_y = unit.y
    if _shift(floors, kinds, unit, unit.vx, unit.vy):
        unit.course = 0
        gained = (unit.x - from_x) * unit.vx + (unit.y - from_y) * unit.vy
        if gained < 0.5 * unit.pace * unit.pace:
            unit.side = -unit.side


@inner
def list_pairs(units: np.ndarray, top_speed: float, pairs: np.ndarray) -> int:
    count = 0
    for i in range(len(units)):
        unit = units[i]
        if not unit.alive or unit.layer == AIR:
            continue
        around = unit.radius + 2 * COURSE_LOOPS * top_speed
        for j in range(i):
            other = units[j]
            reach = around + other.radius
            pairs[np.uint64(count)] = i
            pairs[np.uint64(count + 1)] = j
            count += 2 * (
                other.alive & (other.layer == unit.layer) & (squared_distance(unit, other) < reach * reach)
            )
    return count


@inner_inlined
def _readiness(unit: Record, kind: Record, rules: Record, friends: bool, dx: float, dy: float) -> float:
    if unit.walking:
        return (
            1.0 + rules.x11 * max(unit.vx * dx + unit.vy * dy, 0.0)
            if friends
            else 1e-3 + max(unit.vx * dx + unit.vy * dy, 0.0)
        )
    if kind.speed == 0:
        return 0.0
    if unit.busy:
        return 1e-9
    return rules.x10 if friends else 1e-6


@inner_inlined
def _settle_down(unit: Record) -> None:
    """An enemy that is jostled at its goal stays where it is pushed, so that a crowd comes to rest."""
    if (
        unit.target == NOBODY
        and not unit.ally
        and abs(unit.goal_x - unit.x) + abs(unit.goal_y - unit.y) < 2 * unit.radius
    ):
        unit.goal_x = unit.x
        unit.goal_y = unit.y


@inner_inlined
def part(
    units: np.ndarray, kinds: np.ndarray, rules: Record, floors: np.ndarray, pairs: np.ndarray, count: int
) -> None:
    for k in range(0, count, 2):
        unit = units[np.uint16(pairs[np.uint64(k)])]
        other = units[np.uint16(pairs[np.uint64(k + 1)])]
        touch = unit.radius + other.radius - OVERLAP
        squared = squared_distance(unit, other)
        if squared >= (touch - SLACK) * (touch - SLACK) or not (unit.alive & other.alive):
            continue
        distance = np.sqrt(squared)
        dx = (other.x - unit.x) / distance if distance > TOLERANCE else 1.0
        dy = (other.y - unit.y) / distance if distance > TOLERANCE else 0.0
        friends = unit.ally == other.ally
        mine = _readiness(unit, kinds[unit.kind], rules, friends, dx, dy)
        theirs = _readiness(other, kinds[other.kind], rules, friends, -dx, -dy)
        push = min(touch - distance, MAX_PUSH) / (mine + theirs + 1e-18)
        if friends and unit.walking and other.walking:
            push *= rules.x12
        if mine > 1e-4 * theirs:
            _shift(floors, kinds, unit, -dx * push * mine, -dy * push * mine)
            _settle_down(unit)
        if theirs > 1e-4 * mine:
            _shift(floors, kinds, other, dx * push * theirs, dy * push * theirs)
            _settle_down(other)
