"""How enemies choose their targets: attack-move (SMAC) or hunt (SMACv2)."""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import has_room
from ptmc_envs.families.combat.weapons import can_target
from ptmc_envs.families.combat.world import HEAL, NOBODY, Record, squared_distance, within
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import below, uniform

SCAN_LOOPS = 8  # between two looks for a target
HELP_RADIUS = 4.0
LEASH = 21.0
FORMATION_RADIUS = 4.0
HEAL_SCAN_RANGE = 6.0
MIN_HEAL_ENERGY = 5.0  # to take a new patient
SPENT_ENERGY = 0.3  # what a healer regains in a step is not enough to go on with
ANYWHERE = 1000.0  # further than any two points of a map


@inner_inlined
def _take(unit: Record, target: int) -> None:
    if unit.target == NOBODY:
        unit.post_x = unit.x
        unit.post_y = unit.y
    if unit.target != target:
        unit.target = target
        unit.wind_up = unit.wakes = 0
        unit.on_course = False


@inner_inlined
def _drop(unit: Record) -> None:
    unit.target = NOBODY
    unit.wind_up = 0
    unit.ordered = unit.on_course = False


@inner
def nearest(units: np.ndarray, kinds: np.ndarray, i: int, first: int, last: int, gap: float) -> int:
    """The nearest unit that a weapon works on, or NOBODY.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        i: The weapon's owner.
        first: The first unit to consider.
        last: The one after the last.
        gap: The greatest distance from edge to edge.
    """
    unit = units[i]
    found = NOBODY
    best = np.inf
    for j in range(first, last):
        other = units[j]
        squared = squared_distance(unit, other)
        if (
            squared < best
            and within(unit, other, gap)
            and can_target(kinds[unit.kind], other, kinds[other.kind])
        ):
            found = j
            best = squared
    return found


@inner_inlined
def _most_pressing(units: np.ndarray, kinds: np.ndarray, i: int, allies: int) -> int:
    """Of the allies that enemy i scans: threats first, then its target if in range, then the nearest.

    Beyond its scan range it considers only its own target, and only while that threatens it or stands still.
    """
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    found = NOBODY
    best = np.inf
    for j in range(allies):
        other = units[j]
        body = kinds[np.uint16(other.kind)]
        threat = (other.target == i) | body.threatens
        its_own = j == unit.target
        seen = within(unit, other, kind.scan_range) | (its_own & (threat | (not other.walking)))
        rank = 0.0 if its_own & within(unit, other, kind.range) else squared_distance(unit, other)
        rank += 0.0 if threat else ANYWHERE * ANYWHERE
        better = seen & can_target(kind, other, body) & (rank < best)
        found = j if better else found
        best = rank if better else best
    return found


@inner_inlined
def _neediest(units: np.ndarray, kinds: np.ndarray, i: int, allies: int) -> int:
    """The friend near healer i with the smallest share of its health, if any is hurt."""
    unit = units[i]
    found = NOBODY
    least = 1.0
    for j in range(allies, len(units)):
        other = units[j]
        body = kinds[other.kind]
        share = other.health / body.health
        if (
            share < least
            and within(unit, other, HEAL_SCAN_RANGE)
            and can_target(kinds[unit.kind], other, body)
        ):
            found = j
            least = share
    return found


@inner_inlined
def _choose_patient(units: np.ndarray, kinds: np.ndarray, rules: Record, i: int, allies: int) -> None:
    unit = units[i]
    if rules.healers_stay and unit.target != NOBODY:
        patient = units[unit.target]
        if patient.health < kinds[patient.kind].health and unit.energy > SPENT_ENERGY:
            return
    unit.target = _neediest(units, kinds, i, allies) if unit.energy >= MIN_HEAL_ENERGY else NOBODY
    if unit.target == NOBODY and rules.hunt:
        unit.target = nearest(units, kinds, i, allies, len(units), ANYWHERE)
    unit.standstill = 0
    if rules.healers_stay and unit.target == NOBODY:
        for j in range(allies):
            if units[j].alive and within(unit, units[j], HEAL_SCAN_RANGE):
                unit.standstill = SCAN_LOOPS + 1


@inner
def choose_target(units: np.ndarray, kinds: np.ndarray, rules: Record, i: int, allies: int) -> None:
    """An enemy looks round, and keeps or changes its target.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        rules: The RULES record.
        i: The enemy.
        allies: How many of the units are allies.
    """
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    unit.scan_wait = SCAN_LOOPS
    if unit.target != NOBODY and units[unit.target].health <= 0:
        _drop(unit)
    if kind.weapon == HEAL:
        _choose_patient(units, kinds, rules, i, allies)
        return
    if unit.target != NOBODY:
        if unit.ordered:
            return
        target = units[unit.target]
        if not rules.ranks_threats and (unit.wind_up > 0 or within(unit, target, kind.range)):
            return
        dx = unit.x - unit.post_x
        dy = unit.y - unit.post_y
        if not rules.hunt and dx * dx + dy * dy > LEASH * LEASH:
            _drop(unit)
        elif not rules.ranks_threats and target.target == i and kind.speed > 0:
            return
    if rules.ranks_threats:
        found = _most_pressing(units, kinds, i, allies)
        if found == NOBODY and unit.target != NOBODY:
            _drop(unit)
    else:
        found = nearest(units, kinds, i, np.int64(0), allies, kind.scan_range)
    if found == NOBODY and unit.target == NOBODY and rules.hunt:
        found = nearest(units, kinds, i, np.int64(0), allies, ANYWHERE)
        unit.ordered = found != NOBODY and kind.speed > 0
    if found != NOBODY:
        _take(unit, found)


@inner
def answer_attack(units: np.ndarray, kinds: np.ndarray, rules: Record, i: int, allies: int) -> None:
    """An enemy was hit. If it has no target it takes the attacker, and so do such friends round it.

    Where threats are not ranked it also leaves its target for the attacker, unless that target attacks it,
    or is in range while the attacker is not.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        rules: The RULES record.
        i: The enemy.
        allies: How many of the units are allies.
    """
    unit = units[i]
    own = kinds[unit.kind]
    attacker = units[unit.attacker]
    body = kinds[attacker.kind]
    if not rules.ranks_threats and unit.target != NOBODY and not unit.ordered and own.weapon != HEAL:
        target = units[unit.target]
        as_near = within(unit, attacker, own.range) or not within(unit, target, own.range)
        if target.target != i and as_near and can_target(own, attacker, body):
            _take(unit, np.int64(unit.attacker))
    for j in range(allies, len(units)):
        friend = units[j]
        kind = kinds[friend.kind]
        free = friend.target == NOBODY and friend.alive and kind.weapon != HEAL
        if free and within(unit, friend, HELP_RADIUS) and can_target(kind, attacker, body):
            _take(friend, np.int64(unit.attacker))


@kernel
def give_orders(
    battles: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    allies: int,
    cells: np.ndarray,
    goals: np.ndarray,
) -> None:
    """Send fresh enemies to their goal, in the formation that they stand in.

    Args:
        battles: UNIT records, [B, U].
        streams: Each battle's random stream, [B, 4].
        where: True for the battles that have just begun, [B].
        allies: How many of the units are allies.
        cells: The ground, [height, width].
        goals: No point, to have them stay; the goal; or the ends of a line on which it is drawn. [0 to 2, 2].
    """
    for b in range(len(battles)):
        if not where[b]:
            continue
        team = battles[b, allies:]
        centre_x = centre_y = 0.0
        for unit in team:
            centre_x += unit.x / len(team)
            centre_y += unit.y / len(team)
            unit.goal_x = unit.x
            unit.goal_y = unit.y
            unit.scan_wait = 1 + below(streams[b], SCAN_LOOPS)
        if len(goals) == 0:
            continue
        share = uniform(streams[b]) if len(goals) == 2 else 0.0
        goal_x = goals[0, 0] + share * (goals[-1, 0] - goals[0, 0])
        goal_y = goals[0, 1] + share * (goals[-1, 1] - goals[0, 1])
        for unit in team:
            dx = unit.x - centre_x
            dy = unit.y - centre_y
            fits = has_room(cells, goal_x + dx, goal_y + dy, unit.radius)
            if not fits or dx * dx + dy * dy > FORMATION_RADIUS * FORMATION_RADIUS:
                dx = dy = 0.0
            unit.goal_x = goal_x + dx
            unit.goal_y = goal_y + dy
