"""Kernels that draw teams, put units on free ground and give them their slots."""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.sliding import FRIEND_CONTACT, contact
from ptmc_envs.families.combat.terrain import MAX_WALL_GAP, has_room
from ptmc_envs.families.combat.world import BLAST, HEAL, TOLERANCE, Record, enlist, squared_distance
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import below, uniform

MAX_REDRAWS = 100
INNER_CORNER = 2.0  # surrounding groups stand no nearer to the centre than this, along each axis


@kernel
def settle(units: np.ndarray, cells: np.ndarray, lattice: np.ndarray, i: int, x: float, y: float) -> bool:
    """Put a unit on the first free spot round a point.

    Args:
        units: UNIT records. Those before unit i have their places.
        cells: The ground, [height, width].
        lattice: The spots to try, in distances at which two such units touch; [count, 2].
        i: The unit to place.
        x: Of the point.
        y: Of the point.

    Returns:
        False if there is no room for it.
    """
    unit = units[i]
    pitch = 2 * unit.radius * FRIEND_CONTACT
    for k in range(len(lattice)):
        unit.x = x + pitch * lattice[k, 0]
        unit.y = y + pitch * lattice[k, 1]
        if has_room(cells, unit.x, unit.y, MAX_WALL_GAP):
            for j in range(i - 1, -1, -1):
                touch = contact(unit, units[j])
                if squared_distance(unit, units[j]) < touch * touch - TOLERANCE:
                    break
            else:
                return True
    return False


@inner_inlined
def _fights(kind: Record) -> bool:
    return kind.weapon != HEAL and kind.weapon != BLAST


@inner
def _draw_team(team: np.ndarray, kinds: np.ndarray, chances: np.ndarray, stream: np.ndarray) -> None:
    """Each unit's kind by `chances`, drawn again while none of them can fight on its own."""
    if len(team) == 0:
        return
    for _ in range(MAX_REDRAWS):
        fights = False
        for unit in team:
            left = uniform(stream)
            for k in range(len(kinds)):
                if chances[k] > 0 and left >= 0:
                    unit.kind = k
                    left -= chances[k]
            fights |= _fights(kinds[unit.kind])
        if fights:
            return
    for k in range(len(kinds)):
        if chances[k] > 0 and _fights(kinds[k]):
            team[0].kind = k


@inner
def muster(
    units: np.ndarray,
    kinds: np.ndarray,
    created: np.ndarray,
    chances: np.ndarray,
    allies: int,
    stream: np.ndarray,
) -> None:
    """Fill a battle with fresh units, which have no places yet.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        created: Each unit's kind, [U]. If it is empty the allies are drawn, and the enemies copy them.
        chances: Of each kind in a drawn team, [K].
        allies: How many of the units are allies.
        stream: The battle's random stream.
    """
    if len(created) == 0:
        _draw_team(units[:allies], kinds, chances, stream)
        _draw_team(units[2 * allies :], kinds, chances, stream)
        for i in range(min(allies, len(units) - allies)):
            units[allies + i].kind = units[i].kind
    for i in range(len(units)):
        enlist(units[i], kinds, created[i] if len(created) else np.int64(units[i].kind), i < allies)


@inner
def reflect(points: np.ndarray, allies: int, width: float, height: float, stream: np.ndarray) -> None:
    """Allies in the west, their mirror images in the east, and any further enemies anywhere in the east.

    Args:
        points: Gets each unit's x and y, [U, 2].
        allies: How many of the units are allies.
        width: Of the map.
        height: Of the map.
        stream: The battle's random stream.
    """
    for i in range(len(points)):
        if i < allies:
            points[i, 0] = uniform(stream) * (width / 2 - 1)
            points[i, 1] = uniform(stream) * height
        elif i < 2 * allies:
            points[i, 0] = width - points[i - allies, 0]
            points[i, 1] = points[i - allies, 1]
        else:
            points[i, 0] = (1 + uniform(stream)) * width / 2
            points[i, 1] = uniform(stream) * height


@inner
def surround(points: np.ndarray, allies: int, width: float, height: float, stream: np.ndarray) -> None:
    """Allies in the centre, and the enemies split among one to four groups, each on its own diagonal.

    Args:
        points: Gets each unit's x and y, [U, 2].
        allies: How many of the units are allies.
        width: Of the map.
        height: Of the map.
        stream: The battle's random stream.
    """
    groups_left = 1 + below(stream, 4)
    corners_left = 4
    for i in range(allies):
        points[i, 0] = width / 2
        points[i, 1] = height / 2
    placed = allies
    for east, north in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        if below(stream, corners_left) < groups_left:
            outwards = uniform(stream)
            size = 0
            for _ in range(len(points) - placed):
                size += below(stream, groups_left) == 0
            for i in range(placed, placed + size):
                points[i, 0] = width / 2 + east * (INNER_CORNER + outwards * (width / 2 - INNER_CORNER))
                points[i, 1] = height / 2 + north * (INNER_CORNER + outwards * (height / 2 - INNER_CORNER))
            placed += size
            groups_left -= 1
        corners_left -= 1


@inner_inlined
def _exchange(unit: Record, other: Record) -> None:
    """Swap what tells two fresh units apart. Both must be enlisted again afterwards."""
    unit.kind, other.kind = other.kind, unit.kind
    unit.x, other.x = other.x, unit.x
    unit.y, other.y = other.y, unit.y


@inner_inlined
def _precedes(unit: Record, other: Record) -> bool:
    if unit.kind != other.kind:
        return unit.kind < other.kind
    return unit.x < other.x or (unit.x == other.x and unit.y < other.y)


@inner
def sort_allies(team: np.ndarray) -> None:
    """Order fresh allies by kind, x and y, as SMAC does. `reenlist` must follow.

    Args:
        team: The allies, [N].
    """
    for i in range(1, len(team)):
        for j in range(i, 0, -1):
            if not _precedes(team[j], team[j - 1]):
                break
            _exchange(team[j], team[j - 1])


@inner
def shuffle_within_kinds(team: np.ndarray, stream: np.ndarray) -> None:
    """Shuffle each run of fresh enemies of one kind. Its first stays at an end. `reenlist` must follow.

    Args:
        team: The enemies, [M].
        stream: The battle's random stream.
    """
    first = 0
    for i in range(1, len(team) + 1):
        if i < len(team) and team[i].kind == team[first].kind:
            _exchange(team[i], team[first + 1 + below(stream, i - first)])
            continue
        if below(stream, 2):
            _exchange(team[first], team[i - 1])
        first = i


@inner
def deal_by_coin(team: np.ndarray, stream: np.ndarray) -> None:
    """Give each fresh enemy in turn the first or the last free slot, by a fair coin. `reenlist` must follow.

    Args:
        team: The enemies in the order of their creation, [M].
        stream: The battle's random stream.
    """
    # From the last created to the first, each stays in front of the later ones or moves behind them all.
    for i in range(len(team) - 2, -1, -1):
        if below(stream, 2):
            for j in range(i, len(team) - 1):
                _exchange(team[j], team[j + 1])


@inner
def reenlist(units: np.ndarray, kinds: np.ndarray) -> None:
    """Give reordered units the health and body of the kinds that they now have.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
    """
    for unit in units:
        x, y = unit.x, unit.y
        enlist(unit, kinds, np.int64(unit.kind), unit.ally)
        unit.x, unit.y = x, y
