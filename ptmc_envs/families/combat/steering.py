"""Collisions where the rules steer: a walker aims past what stands ahead, and overlapping units part.

No unit waits for room, so a crowd cannot jam. The constants that the game's data does not hold were chosen
by how well they follow the positions in recorded games.
"""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import INLAND, WALL, cell_at, off_walls
from ptmc_envs.families.combat.world import AIR, NOBODY, TOLERANCE, Record, squared_distance

OVERLAP = 1 / 16  # the game's units touch at the sum of their radii less this
SLACK = 0.005  # an overlap too small to count
COURSE_LOOPS = 4  # how long a walker keeps a course, at most
PARTING_LOOPS = 2  # how often overlapping units are parted
LOOK_AHEAD = 1.0  # how far along its course a walker looks for obstacles
MAX_TURNS = 6  # how many units in a row it aims past
SWERVING_PACE = 0.9  # the share of its speed that it keeps meanwhile
CHANGE_SIDES = 0.5  # by how much of its speed the other way round must be better
MAX_PUSH = 0.4  # by one unit, in one parting

# Two units that overlap share the way out in proportion to how readily each gives way.
IDLE_GIVES = 4.0  # to a friend; a friend who walks gives 1
SHOVER_GIVES = 10.0  # more, for each cell a loop at which a walker heads into its friend
WALKER_GIVES = 1e-3  # to an opponent, plus the speed at which it heads into that one
STANDER_GIVES = 1e-6  # an idle unit to an opponent, so that only another such unit moves it
FIGHTER_GIVES = 1e-9
NEGLIGIBLE = 1e-2  # of the way out


@inner
def list_neighbours(units: np.ndarray, top_speed: float, pairs: np.ndarray, near: np.ndarray) -> int:
    """Find the units that could meet within one course, or that one of them could see ahead.

    Args:
        units: The battle, [U].
        top_speed: Of any unit, in a loop.
        pairs: Gets the two units of each such pair; [more than U * (U - 1) / 2, 2].
        near: Row i gets a count, and then that many neighbours of unit i; [U, U + 1].

    Returns:
        The number of pairs.
    """
    count = 0
    gap = max(2 * COURSE_LOOPS * top_speed, LOOK_AHEAD)
    for i in range(len(units)):
        unit = units[i]
        near[i, 0] = 0
        if not unit.alive or unit.layer == AIR:
            continue
        around = unit.radius + gap
        for j in range(i):
            other = units[j]
            reach = around + other.radius
            pairs[np.uint64(count), 0] = i  # kept only if the count grows
            pairs[np.uint64(count), 1] = j
            close = squared_distance(unit, other) < reach * reach
            count += close & other.alive & (other.layer == unit.layer)
    for k in range(count):
        i, j = np.uint16(pairs[k, 0]), np.uint16(pairs[k, 1])
        near[i, 0] += 1
        near[j, 0] += 1
        near[i, np.uint16(near[i, 0])] = j
        near[j, np.uint16(near[j, 0])] = i
    return count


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
def _oncoming(unit: Record, other: Record) -> bool:
    """Whether the courses of two walkers are more than 120 degrees apart."""
    return unit.vx * other.vx + unit.vy * other.vy < -0.5 * unit.pace * other.pace


@inner_inlined
def _list_obstacles(units: np.ndarray, near: np.ndarray, unit: Record, obstacles: np.ndarray) -> int:
    """Those of a unit's neighbours that will not make way for it. The result is their number.

    They are the opponents and busy friends who stand, but for its target, and walkers that it meets head-on.
    """
    count = 0
    for k in range(1, near[0] + 1):
        other = units[np.uint16(near[k])]
        if other.walking:
            touch = unit.radius + other.radius
            solid = _oncoming(unit, other) & (squared_distance(unit, other) < touch * touch)
        else:
            solid = other.alive & (other.busy | (other.ally != unit.ally))
        obstacles[np.uint64(count)] = near[k]
        count += solid & (near[k] != unit.target)
    return count


@inner_inlined
def _first_in_the_way(units: np.ndarray, obstacles: np.ndarray, unit: Record, x: float, y: float) -> int:
    """The obstacle that a unit would meet first on the heading (x, y), which has length 1, or NOBODY."""
    look = min(unit.way, LOOK_AHEAD)
    first = NOBODY
    nearest = np.inf
    for k in range(len(obstacles)):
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
    return first


@inner
def _aim_past(
    units: np.ndarray, obstacles: np.ndarray, unit: Record, first: int, side: int
) -> tuple[float, float, int]:
    """The heading that clears the obstacle `first` and any behind it, to the left (1) or the right (-1).

    The third result is how many it turned for. At MAX_TURNS it has found no way.
    """
    x = y = 0.0
    for turns in range(1, MAX_TURNS):
        other = units[np.uint16(first)]
        dx = other.x - unit.x
        dy = other.y - unit.y
        touch = unit.radius + other.radius - OVERLAP
        squared = dx * dx + dy * dy
        sine = side * np.sqrt(min(touch * touch, squared))
        cosine = np.sqrt(max(squared - touch * touch, 0.0))
        x = (dx * cosine - dy * sine) / squared
        y = (dy * cosine + dx * sine) / squared
        first = _first_in_the_way(units, obstacles, unit, x, y)
        if first == NOBODY:
            return x, y, turns
    return x, y, MAX_TURNS


@inner_inlined
def _steer(units: np.ndarray, near: np.ndarray, room: np.ndarray, unit: Record) -> None:
    """Turn a new course past the obstacles on it. A unit keeps to its side unless the other is far better."""
    obstacles = room[: _list_obstacles(units, near, unit, room)]
    first = NOBODY
    if len(obstacles):
        first = _first_in_the_way(units, obstacles, unit, unit.vx / unit.pace, unit.vy / unit.pace)
    if first == NOBODY:
        unit.side = 0
        return
    side = np.int64(unit.side)
    if side == 0:
        to_the_right = (units[first].x - unit.x) * unit.vy - (units[first].y - unit.y) * unit.vx
        side = np.int64(1 if to_the_right > TOLERANCE else -1)  # head-on, both keep right
    x, y, turns = _aim_past(units, obstacles, unit, first, side)
    if turns > 1:
        other_x, other_y, other_turns = _aim_past(units, obstacles, unit, first, -side)
        gain = (other_x - x) * unit.vx + (other_y - y) * unit.vy
        if other_turns < MAX_TURNS and gain > (CHANGE_SIDES * unit.pace if unit.side else 0.0):
            x, y = other_x, other_y
            turns = other_turns
            side = -side
    unit.side = side
    pace = SWERVING_PACE * unit.pace if turns < MAX_TURNS else 0.0
    unit.vx = x * pace
    unit.vy = y * pace


@inner_inlined
def walk(
    units: np.ndarray, kinds: np.ndarray, floors: np.ndarray, near: np.ndarray, room: np.ndarray, i: int
) -> None:
    """One loop of a unit's course, which is steered first if it is new.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        floors: The terrain's, [2, height, width].
        near: What `list_neighbours` found, [U, U + 1].
        room: To work in, [U].
        i: A unit that does not fly.
    """
    unit = units[i]
    if unit.way > 0:
        _steer(units, near[i], room, unit)
        unit.way = 0.0
    from_x, from_y = unit.x, unit.y
    if _shift(floors, kinds, unit, unit.vx, unit.vy):
        unit.on_course = False
        unit.calm = 0
        gained = (unit.x - from_x) * unit.vx + (unit.y - from_y) * unit.vy
        if gained < 0.5 * unit.pace * unit.pace:  # the wall bars this way round
            unit.side = -unit.side


@inner_inlined
def _gives_way(unit: Record, kinds: np.ndarray, friends: bool, dx: float, dy: float) -> float:
    """How readily a unit gives way to one that lies in the direction (dx, dy)."""
    if unit.walking:
        approach = max(unit.vx * dx + unit.vy * dy, 0.0)
        return 1 + SHOVER_GIVES * approach if friends else WALKER_GIVES + approach
    if unit.busy:
        return FIGHTER_GIVES if kinds[np.uint16(unit.kind)].speed > 0 else 0.0
    return IDLE_GIVES if friends else STANDER_GIVES


@inner_inlined
def _push(floors: np.ndarray, kinds: np.ndarray, unit: Record, dx: float, dy: float) -> None:
    """An enemy that is pushed at its goal stays where it ends up, so that a crowd comes to rest."""
    _shift(floors, kinds, unit, dx, dy)
    marching = (unit.target == NOBODY) & (not unit.ally)
    if marching and abs(unit.goal_x - unit.x) + abs(unit.goal_y - unit.y) < 2 * unit.radius + MAX_PUSH:
        unit.goal_x, unit.goal_y = unit.x, unit.y
        unit.calm = 0


@inner_inlined
def part(units: np.ndarray, kinds: np.ndarray, floors: np.ndarray, pairs: np.ndarray) -> None:
    """Move apart the units that overlap.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        floors: The terrain's, [2, height, width].
        pairs: Those that `list_neighbours` found, [count, 2].
    """
    for k in range(len(pairs)):
        unit = units[np.uint16(pairs[k, 0])]
        other = units[np.uint16(pairs[k, 1])]
        touch = unit.radius + other.radius - OVERLAP
        squared = squared_distance(unit, other)
        if squared >= (touch - SLACK) * (touch - SLACK) or not (unit.alive & other.alive):
            continue
        distance = np.sqrt(squared)
        dx = (other.x - unit.x) / distance if distance > TOLERANCE else 1.0
        dy = (other.y - unit.y) / distance if distance > TOLERANCE else 0.0
        friends = unit.ally == other.ally
        mine = _gives_way(unit, kinds, friends, dx, dy)
        theirs = _gives_way(other, kinds, friends, -dx, -dy)
        if mine + theirs == 0:
            continue
        push = min(touch - distance, MAX_PUSH) / (mine + theirs)
        if mine > NEGLIGIBLE * theirs:
            _push(floors, kinds, unit, -dx * push * mine, -dy * push * mine)
        if theirs > NEGLIGIBLE * mine:
            _push(floors, kinds, other, dx * push * theirs, dy * push * theirs)
        if unit.walking & other.walking & _oncoming(unit, other):
            unit.on_course = other.on_course = False
            unit.calm = other.calm = 0
