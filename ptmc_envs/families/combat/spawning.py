"""Kernels that draw teams and put units on free ground."""

import numpy as np

from ptmc_envs.families.combat.movement import FRIEND_CONTACT, TOLERANCE, contact
from ptmc_envs.families.combat.terrain import MAX_WALL_GAP, has_room
from ptmc_envs.families.combat.world import BLAST, HEAL, Record, enlist, squared_distance
from ptmc_envs.task.kernels import inlined, kernel
from ptmc_envs.task.rng import below, uniform

MAX_REDRAWS = 100
INNER_CORNER = 2.0  # surrounding groups stand no nearer to the centre than this, along each axis
RINGS = 48

# Steps from a spawn point, nearest first. Like the game, it starts south and then goes east.
_STEPS = [(x, y) for x in range(-RINGS, RINGS + 1) for y in range(-RINGS, RINGS + 1)]
LATTICE = np.array(sorted(_STEPS, key=lambda s: (s[0] ** 2 + s[1] ** 2, s[1], -s[0])), np.float64)


@kernel
def settle(units: np.ndarray, cells: np.ndarray, lattice: np.ndarray, i: int, x: float, y: float) -> bool:
    """Put unit i on the free spot nearest to a point, clear of the units before it. False if none is."""
    unit = units[i]
    pitch = 2 * unit.radius * FRIEND_CONTACT
    for k in range(len(lattice)):
        unit.x, unit.y = x + pitch * lattice[k, 0], y + pitch * lattice[k, 1]
        if has_room(cells, unit.x, unit.y, MAX_WALL_GAP):
            for j in range(i - 1, -1, -1):
                touch = contact(unit, units[j])
                if squared_distance(unit, units[j]) < touch * touch - TOLERANCE:
                    break
            else:
                return True
    return False


@inlined
def _fights(kind: Record) -> bool:
    return kind.weapon != HEAL and kind.weapon != BLAST


@kernel
def _draw_team(team: np.ndarray, kinds: np.ndarray, chances: np.ndarray, stream: np.ndarray) -> None:
    """Each unit's kind by `chances`, drawn again while none of them can fight on its own."""
    for _ in range(MAX_REDRAWS if len(team) else 0):
        fights = False
        for unit in team:
            left = uniform(stream)
            for k in range(len(kinds)):
                if chances[k] > 0 and left >= 0:
                    unit.kind, left = k, left - chances[k]
            fights |= _fights(kinds[unit.kind])
        if fights:
            return
    for k in range(len(kinds) if len(team) else 0):
        if chances[k] > 0 and _fights(kinds[k]):
            team[0].kind = k


@kernel
def muster(
    units: np.ndarray,
    kinds: np.ndarray,
    slots: np.ndarray,
    chances: np.ndarray,
    allies: int,
    stream: np.ndarray,
) -> None:
    """Fresh units of the kinds in `slots`. If that is empty they are drawn, and the enemies copy them."""
    if len(slots) == 0:
        _draw_team(units[:allies], kinds, chances, stream)
        _draw_team(units[2 * allies :], kinds, chances, stream)
        for i in range(allies):
            units[allies + i].kind = units[i].kind
    for i in range(len(units)):
        enlist(units[i], kinds, slots[i] if len(slots) else np.int64(units[i].kind), i < allies)


@kernel
def reflect(points: np.ndarray, allies: int, width: int, height: int, stream: np.ndarray) -> None:
    """Allies in the west, their mirror images in the east, and any further enemies anywhere in the east."""
    for i in range(len(points)):
        if i < allies:
            points[i, 0], points[i, 1] = uniform(stream) * (width / 2 - 1), uniform(stream) * height
        elif i < 2 * allies:
            points[i, 0], points[i, 1] = width - points[i - allies, 0], points[i - allies, 1]
        else:
            points[i, 0], points[i, 1] = (1 + uniform(stream)) * width / 2, uniform(stream) * height


@kernel
def surround(points: np.ndarray, allies: int, width: int, height: int, stream: np.ndarray) -> None:
    """Allies in the centre, and the enemies split among one to four groups, each on its own diagonal."""
    groups = 1 + below(stream, 4)
    for i in range(allies):
        points[i, 0], points[i, 1] = width / 2, height / 2
    at, corners_left, groups_left = allies, 4, groups
    for east, north in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        if below(stream, corners_left) < groups_left:
            out, size = uniform(stream), 0
            for _ in range(len(points) - at):
                size += below(stream, groups_left) == 0
            for i in range(at, at + size):
                points[i, 0] = width / 2 + east * (INNER_CORNER + out * (width / 2 - INNER_CORNER))
                points[i, 1] = height / 2 + north * (INNER_CORNER + out * (height / 2 - INNER_CORNER))
            at, groups_left = at + size, groups_left - 1
        corners_left -= 1


@kernel
def order_slots(units: np.ndarray, kinds: np.ndarray, allies: int, stream: np.ndarray) -> None:
    """Sort fresh allies by kind, x and y, as SMAC does, and shuffle each run of enemies of one kind.

    As in the recordings, the enemy that was placed first ends up first or last.
    """
    for i in range(1, allies):
        for j in range(i, 0, -1):
            a, b = units[j - 1], units[j]
            if (a.kind, a.x, a.y) <= (b.kind, b.x, b.y):
                break
            _swap(a, b, kinds)
    first = allies
    for i in range(allies + 1, len(units) + 1):
        if i < len(units) and units[i].kind == units[first].kind:
            _swap(units[i], units[first + 1 + below(stream, i - first)], kinds)
            continue
        if below(stream, 2):
            _swap(units[first], units[i - 1], kinds)
        first = i


@kernel
def _swap(a: Record, b: Record, kinds: np.ndarray) -> None:
    kind_a, kind_b, places = np.int64(a.kind), np.int64(b.kind), (b.x, b.y, a.x, a.y)
    enlist(a, kinds, kind_b, a.ally)
    enlist(b, kinds, kind_a, b.ally)
    a.x, a.y, b.x, b.y = places
