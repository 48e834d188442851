"""Collisions where the rules steer: a walker aims past what stands ahead, and overlapping units part.

No unit waits for room, so a crowd cannot jam. The constants that the game's data does not hold were chosen
by how well they follow the positions in recorded games.
"""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import INLAND, WALL, cell_at, off_walls
from ptmc_envs.families.combat.world import NOBODY, TOLERANCE, Record, squared_distance

OVERLAP = 1 / 16  # the game's units touch at the sum of their radii less this
SLACK = 0.005  # an overlap too small to count
COURSE_LOOPS = 4  # how long a walker keeps a course, at most
PARTING_LOOPS = 2  # how often overlapping units are parted
LOOK_AHEAD = 1.0  # how far along its course a walker looks for obstacles
MAX_TURNS = 6  # how many units in a row it aims past
SWERVING_PACE = 0.9  # the share of its speed that it keeps meanwhile
HEAD_ON = -0.5  # the cosine of the angle between two courses, below which walkers that touch sidestep
MAX_PUSH = 0.4  # by one unit, in one parting

# Two units that overlap share the way out in proportion to how readily each gives way.
IDLE_GIVES = 4.0  # to a friend; a friend who walks gives 1
SHOVER_GIVES = 10.0  # more, for each cell a loop at which a walker heads into its friend
WALKER_GIVES = 1e-3  # to an opponent, plus the speed at which it heads into that one
STANDER_GIVES = 1e-6  # an idle unit to an opponent, so that only another such unit moves it
FIGHTER_GIVES = 1e-9
NEGLIGIBLE = 1e-2  # of the way out


@inner_inlined
def list_pairs(units: np.ndarray, bodies: np.ndarray, top_speed: float, pairs: np.ndarray) -> int:
    """Find the units that could meet within one course.

    Args:
        units: The battle, [U].
        bodies: The units that were alive, and not in the air, when the step began.
        top_speed: Of any unit, in a loop.
        pairs: Gets the two units of each such pair; [more than U * (U - 1) / 2, 2].

    Returns:
        The number of pairs.
    """
    count = 0
    for k in range(len(bodies)):
        unit = units[bodies[k]]
        around = unit.radius + 2 * COURSE_LOOPS * top_speed
        for earlier in range(k):
            other = units[bodies[earlier]]
            reach = around + other.radius
            pairs[np.uint64(count), 0] = bodies[k]  # kept only if the count grows
            pairs[np.uint64(count), 1] = bodies[earlier]
            count += squared_distance(unit, other) < reach * reach
    return count


@inner_inlined
def list_standing(units: np.ndarray, bodies: np.ndarray, standing: np.ndarray) -> int:
    """Find the units that walkers may have to steer round.

    Args:
        units: The battle, [U].
        bodies: The units that were alive, and not in the air, when the step began.
        standing: Gets those of them that live and do not walk, [U].

    Returns:
        Their number.
    """
    count = 0
    for k in range(len(bodies)):
        standing[np.uint64(count)] = bodies[k]
        count += units[bodies[k]].alive & (not units[bodies[k]].walking)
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
def _list_obstacles(units: np.ndarray, standing: np.ndarray, unit: Record, obstacles: np.ndarray) -> int:
    """The standing opponents and busy friends near a unit, but for its target. The result is their number."""
    count = 0
    around = unit.radius + min(unit.way, LOOK_AHEAD)
    for k in range(len(standing)):
        other = units[standing[k]]
        reach = around + other.radius
        solid = (other.layer == unit.layer) & (other.busy | (other.ally != unit.ally))
        obstacles[np.uint64(count)] = standing[k]
        count += solid & (standing[k] != unit.target) & (squared_distance(unit, other) < reach * reach)
    return count


@inner_inlined
def _first_in_the_way(units: np.ndarray, obstacles: np.ndarray, unit: Record, x: float, y: float) -> int:
    """The obstacle that a unit would meet first on the heading (x, y), which has length 1, or NOBODY."""
    look = min(unit.way, LOOK_AHEAD)
    first = NOBODY
    nearest = np.inf
    for k in range(len(obstacles)):
        other = units[obstacles[k]]
        dx = other.x - unit.x
        dy = other.y - unit.y
        along = dx * x + dy * y
        across = dy * x - dx * y
        beyond = max(along - look, 0.0)
        touch = unit.radius + other.radius - OVERLAP - SLACK
        blocks = (along > SLACK) & (along < nearest) & (beyond * beyond + across * across < touch * touch)
        first = int(obstacles[k]) if blocks else first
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
def _steer(units: np.ndarray, standing: np.ndarray, room: np.ndarray, unit: Record) -> None:
    """Turn a new course past the obstacles on it. A unit takes the shorter way round, and keeps to it."""
    obstacles = room[: _list_obstacles(units, standing, unit, room)]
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
    if turns == MAX_TURNS or (turns > 1 and unit.side == 0):
        other_x, other_y, other_turns = _aim_past(units, obstacles, unit, first, -side)
        gain = (other_x - x) * unit.vx + (other_y - y) * unit.vy
        if other_turns < MAX_TURNS and (gain > 0 or turns == MAX_TURNS):
            x, y = other_x, other_y
            turns = other_turns
            side = -side
    unit.side = side
    pace = SWERVING_PACE * unit.pace if turns < MAX_TURNS else 0.0
    unit.vx = x * pace
    unit.vy = y * pace


@inner_inlined
def walk(
    units: np.ndarray,
    kinds: np.ndarray,
    floors: np.ndarray,
    standing: np.ndarray,
    room: np.ndarray,
    i: int,
    loop: int,
) -> None:
    """Steer a unit's course if it is new. Near a wall it then walks one loop; elsewhere `drift` moves it.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        floors: The terrain's, [2, height, width].
        standing: What `list_standing` found in this loop.
        room: To work in, [U].
        i: A unit that does not fly.
        loop: Within the step, from 0.
    """
    unit = units[i]
    if unit.way > 0:
        _steer(units, standing, room, unit)
        unit.way = 0.0
    cells = floors[np.uint16(unit.layer)]
    loops = max(unit.wakes - loop, 1)
    end = cell_at(cells, unit.x + loops * unit.vx, unit.y + loops * unit.vy)
    unit.drifts = (end == INLAND) & (cells[np.uint32(unit.y), np.uint32(unit.x)] == INLAND)
    if unit.drifts:
        return
    unit.wakes = 0
    from_x, from_y = unit.x, unit.y
    if _shift(floors, kinds, unit, unit.vx, unit.vy):
        unit.on_course = False
        gained = (unit.x - from_x) * unit.vx + (unit.y - from_y) * unit.vy
        if gained < 0.5 * unit.pace * unit.pace:  # the wall bars this way round
            unit.side = -unit.side


@inner_inlined
def drift(units: np.ndarray, bodies: np.ndarray) -> None:
    """One loop of each course that `walk` has found to be far from walls.

    Args:
        units: The battle, [U].
        bodies: The units that were alive, and not in the air, when the step began.
    """
    for k in range(len(bodies)):
        unit = units[bodies[k]]
        unit.x += unit.vx * unit.drifts
        unit.y += unit.vy * unit.drifts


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
    if unit.drifts and cell_at(floors[np.uint16(unit.layer)], unit.x, unit.y) != INLAND:
        unit.wakes = 0
    marching = (unit.target == NOBODY) & (not unit.ally)
    if marching and abs(unit.goal_x - unit.x) + abs(unit.goal_y - unit.y) < 2 * unit.radius + MAX_PUSH:
        unit.goal_x, unit.goal_y = unit.x, unit.y
        unit.wakes = 0


@inner_inlined
def _sidestep(unit: Record, dx: float, dy: float) -> None:
    """For the rest of its course, a walker that heads into a unit in the direction (dx, dy) passes it."""
    if unit.vx * dx + unit.vy * dy > 0:
        side = 1 if dx * unit.vy - dy * unit.vx > TOLERANCE else -1  # head-on, both keep right
        unit.vx = -side * dy * SWERVING_PACE * unit.pace
        unit.vy = side * dx * SWERVING_PACE * unit.pace
        unit.wakes = 0


@inner_inlined
def part(units: np.ndarray, kinds: np.ndarray, floors: np.ndarray, pairs: np.ndarray) -> None:
    """Move apart the units that overlap.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        floors: The terrain's, [2, height, width].
        pairs: Those that `list_pairs` found, [count, 2].
    """
    for k in range(len(pairs)):
        unit = units[pairs[k, 0]]
        other = units[pairs[k, 1]]
        touch = unit.radius + other.radius - OVERLAP
        squared = squared_distance(unit, other)
        if squared >= (touch - SLACK) * (touch - SLACK) or not (
            unit.alive & other.alive & (unit.layer == other.layer)
        ):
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
        oncoming = unit.vx * other.vx + unit.vy * other.vy < HEAD_ON * unit.pace * other.pace
        if unit.walking & other.walking & oncoming:
            _sidestep(unit, dx, dy)
            _sidestep(other, -dx, -dy)
