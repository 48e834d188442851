"""How enemies choose their targets: attack-move (SMAC) or hunt (SMACv2)."""

import numpy as np

from ptmc_envs.families.combat.terrain import has_room
from ptmc_envs.families.combat.weapons import can_target
from ptmc_envs.families.combat.world import HEAL, NOBODY, Record, squared_distance, within
from ptmc_envs.task.kernels import inlined, kernel
from ptmc_envs.task.rng import below

SCAN_LOOPS = 8  # between two looks for a target
MIN_SCAN_RANGE = 5.0
HELP_RADIUS = 4.0
LEASH = 21.0
FORMATION_RADIUS = 4.0
HEAL_SCAN_RANGE = 6.0
MIN_HEAL_ENERGY = 5.0
ANYWHERE = 1000.0


@inlined
def _take(unit: Record, target: int) -> None:
    if unit.target == NOBODY:
        unit.post_x, unit.post_y = unit.x, unit.y
    if unit.target != target:
        unit.target, unit.wind_up = target, 0


@kernel
def _nearest(units: np.ndarray, kinds: np.ndarray, i: int, first: int, last: int, gap: float) -> int:
    """Of units `first` to `last` - 1, the nearest that unit i can target with at most `gap` between them."""
    unit, found, best = units[i], NOBODY, np.inf
    for j in range(first, last):
        other = units[j]
        squared = squared_distance(unit, other)
        if (
            squared < best
            and within(unit, other, gap)
            and can_target(kinds[unit.kind], other, kinds[other.kind])
        ):
            found, best = j, squared
    return found


@kernel
def _patient(units: np.ndarray, kinds: np.ndarray, i: int, allies: int) -> int:
    """The friend near healer i with the smallest share of its health, if any is hurt."""
    unit, found, least = units[i], NOBODY, 1.0
    if unit.energy >= MIN_HEAL_ENERGY:
        for j in range(allies, len(units)):
            other, body = units[j], kinds[units[j].kind]
            share = other.health / body.health
            if (
                share < least
                and within(unit, other, HEAL_SCAN_RANGE)
                and can_target(kinds[unit.kind], other, body)
            ):
                found, least = j, share
    return found


@kernel
def choose_target(units: np.ndarray, kinds: np.ndarray, i: int, allies: int, hunt: bool) -> None:
    """Enemy i looks round. It keeps a target that is in range or attacks it, or else takes the nearest."""
    unit, kind = units[i], kinds[units[i].kind]
    unit.scan_wait = SCAN_LOOPS
    if unit.target != NOBODY and units[unit.target].health <= 0:
        unit.target, unit.wind_up, unit.ordered = NOBODY, 0, False
    if kind.weapon == HEAL:
        unit.target = _patient(units, kinds, i, allies)
        if unit.target == NOBODY and hunt:
            unit.target = _nearest(units, kinds, i, allies, len(units), ANYWHERE)
        return
    if unit.target != NOBODY:
        target = units[unit.target]
        if unit.ordered or unit.wind_up > 0 or within(unit, target, kind.range):
            return
        dx, dy = unit.x - unit.post_x, unit.y - unit.post_y
        if not hunt and dx * dx + dy * dy > LEASH * LEASH:
            unit.target = NOBODY
        elif target.target == i and kind.speed > 0:
            return
    found = _nearest(units, kinds, i, 0, allies, max(kind.range, MIN_SCAN_RANGE))
    if found == NOBODY and unit.target == NOBODY and hunt:
        found = _nearest(units, kinds, i, 0, allies, ANYWHERE)
        unit.ordered = found != NOBODY and kind.speed > 0
    if found != NOBODY:
        _take(unit, found)


@kernel
def answer_attack(units: np.ndarray, kinds: np.ndarray, i: int, allies: int) -> None:
    """Enemy i was hit. It turns on the attacker, and so do the friends round it that have no target.

    It stays on a target that attacks it, and does not leave one in range for an attacker out of range.
    """
    unit, own, attacker = units[i], kinds[units[i].kind], units[units[i].attacker]
    if unit.target != NOBODY and not unit.ordered and own.weapon != HEAL:
        target = units[unit.target]
        as_near = within(unit, attacker, own.range) or not within(unit, target, own.range)
        if target.target != i and as_near and can_target(own, attacker, kinds[attacker.kind]):
            _take(unit, unit.attacker)
    for j in range(allies, len(units)):
        friend, kind = units[j], kinds[units[j].kind]
        free = friend.alive and friend.target == NOBODY and kind.weapon != HEAL
        if free and within(unit, friend, HELP_RADIUS) and can_target(kind, attacker, kinds[attacker.kind]):
            _take(friend, unit.attacker)


@kernel
def give_orders(
    battles: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    allies: int,
    cells: np.ndarray,
    goal: np.ndarray,
) -> None:
    """Send fresh enemies to `goal` [2] in the formation that they stand in. With an empty goal they stay."""
    for b in range(len(battles)):
        if not where[b]:
            continue
        team, centre_x, centre_y = battles[b, allies:], 0.0, 0.0
        for unit in team:
            centre_x, centre_y = centre_x + unit.x / len(team), centre_y + unit.y / len(team)
        for unit in team:
            unit.goal_x, unit.goal_y, unit.scan_wait = unit.x, unit.y, 1 + below(streams[b], SCAN_LOOPS)
            if len(goal):
                dx, dy = unit.x - centre_x, unit.y - centre_y
                fits = has_room(cells, goal[0] + dx, goal[1] + dy, unit.radius)
                if not fits or dx * dx + dy * dy > FORMATION_RADIUS * FORMATION_RADIUS:
                    dx = dy = 0.0
                unit.goal_x, unit.goal_y = goal[0] + dx, goal[1] + dy
