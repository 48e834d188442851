"""One step of a battle: orders, then eight game loops of acting, walking and dying."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ptmc_envs.families.combat import enemy, sliding, steering, weapons
from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.terrain import waypoint
from ptmc_envs.families.combat.world import (
    AIR,
    BLAST,
    FIRST_TARGET,
    HEADINGS,
    HEAL,
    LOOPS_A_STEP,
    NOBODY,
    NORTH,
    TOLERANCE,
    Record,
    within,
)
from ptmc_envs.task import threads

MOVE_DISTANCE = 2.0
ARRIVED = 0.01


class Setting(NamedTuple):
    """What all battles of a batch share, in the order in which `step` takes it.

    Attributes:
        kinds: KIND records, [K].
        switches: One RULES record, [1].
        floors: The terrain's, [2, height, width].
        via: The terrain's, [floor, to, from].
    """

    kinds: np.ndarray
    switches: np.ndarray
    floors: np.ndarray
    via: np.ndarray


@inner_inlined
def _order(units: np.ndarray, kinds: np.ndarray, rules: Record, i: int, allies: int, action: int) -> None:
    """Give ally i its order."""
    unit = units[i]
    kind = kinds[unit.kind]
    target = NOBODY
    if action >= FIRST_TARGET:
        j = action - FIRST_TARGET + (0 if kind.weapon == HEAL else allies)
        body = kinds[units[j].kind]
        works = weapons.can_target(kind, units[j], body)
        needless = kind.weapon == HEAL and units[j].health >= body.health
        if rules.refuses_orders and (needless or not works):
            return
        if works:
            target = j
    unit.goal_x = unit.x
    unit.goal_y = unit.y
    unit.busy = NORTH <= action < FIRST_TARGET
    if unit.busy:
        east, north = HEADINGS[action - NORTH]
        unit.goal_x += MOVE_DISTANCE * east
        unit.goal_y += MOVE_DISTANCE * north
        unit.heading = action - NORTH
        unit.side = unit.falter = 0
    if rules.x13 == 0 or target != unit.target:
        unit.backswing = 0
    if target != unit.target:
        unit.target = target
        unit.wind_up = unit.side = 0
    if target == NOBODY and kind.missile_speed == 0:
        unit.shot_wait = 0  # it breaks off before its second blow
        unit.shot_target = NOBODY


@inner_inlined
def _engage(units: np.ndarray, kinds: np.ndarray, stream: np.ndarray, i: int) -> bool:
    """One loop of unit i's attack on, or healing of, its living target. True if it wants to get nearer."""
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    target = units[np.uint16(unit.target)]
    if unit.wind_up > 0:
        unit.wind_up -= 1
        if not within(unit, target, kind.range + kind.slop):
            unit.wind_up = 0
            return False
        fires = unit.wind_up == 0
    elif not within(unit, target, kind.range):
        return (unit.shot_wait == 0) | (kind.missile_speed > 0)  # it stands for a second blow
    elif kind.weapon == HEAL:
        weapons.heal(unit, kind, target, kinds[target.kind])
        return False
    else:
        fires = False
        if unit.cooldown <= 0:
            unit.wind_up = weapons.loops_to_release(unit, kind, target)
            fires = unit.wind_up == 0
        if kind.turns:
            unit.vx = target.x - unit.x
            unit.vy = target.y - unit.y
    if fires:
        weapons.release(units, kinds, stream, i)
    return False


@inner_inlined
def _set_course(units: np.ndarray, setting: Setting, rules: Record, unit: Record, loop: int) -> None:
    """Work out the move that takes a unit towards its target or, if it has none, its goal."""
    kind = setting.kinds[np.uint16(unit.kind)]
    x, y = unit.goal_x, unit.goal_y
    short = 0.0  # how far before that point it stops
    if unit.target != NOBODY:
        target = units[np.uint16(unit.target)]
        x, y = target.x, target.y
        short = kind.range + unit.radius + target.radius
    by_action = unit.ally & (unit.target == NOBODY)
    if len(setting.via) and unit.layer != AIR and not by_action:
        via = setting.via[min(unit.layer, len(setting.via) - 1)]
        next_x, next_y = waypoint(via, setting.floors.shape[2], unit.x, unit.y, x, y)
        if next_x != x or next_y != y:
            x, y = next_x, next_y
            short = 0.0
    dx = x - unit.x
    dy = y - unit.y
    if by_action and (
        not rules.steers or rules.x14 == 1
    ):  # once deflected, it does not turn back to its line
        east, north = HEADINGS[unit.heading]
        dx *= abs(east)
        dy *= abs(north)
    distance = np.sqrt(dx * dx + dy * dy)
    pace = min(unit.pace + kind.acceleration, kind.speed)
    if kind.glides:
        if dx * unit.vx + dy * unit.vy < -0.5 * distance * unit.pace:
            pace = min(kind.acceleration, kind.speed)
        if unit.target == NOBODY:
            pace = min(pace, np.sqrt(2 * kind.acceleration * distance))
    unit.pace = pace
    scale = pace / max(distance, pace, TOLERANCE)
    unit.vx = dx * scale
    unit.vy = dy * scale
    if rules.steers:
        unit.way = max(distance - short, 1.01 * pace) if distance > pace else 0.0
        if pace == kind.speed and distance > steering.COURSE_LOOPS * pace and not kind.glides:
            k = int(rules.x15)
            unit.course = k - 1 - (loop & (k - 1))


@inner_inlined
def _act(
    units: np.ndarray, setting: Setting, rules: Record, stream: np.ndarray, i: int, allies: int, loop: int
) -> None:
    """Unit i recovers, keeps or finds a target, attacks it, and decides whether and where to walk."""
    kinds = setting.kinds
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    weapons.recover(unit, kind)
    lost = unit.target != NOBODY and units[np.uint16(unit.target)].health <= 0
    if i >= allies:
        unit.scan_wait -= 1
        if lost or unit.scan_wait <= 0:
            enemy.choose_target(units, kinds, rules, i, allies)
    elif lost:
        unit.target = NOBODY
        unit.wind_up = 0
        unit.busy = False
    elif kind.fires_unordered and unit.target == NOBODY and unit.cooldown <= 0:
        unit.target = enemy.nearest(units, kinds, i, allies, len(units), kind.range)

    if unit.target != NOBODY:
        walks = _engage(units, kinds, stream, i)
    else:
        away = abs(unit.goal_x - unit.x) + abs(unit.goal_y - unit.y) > ARRIVED
        walks = away & (unit.busy | (i >= allies))
    unit.walking = walks & (kind.speed > 0) & (unit.backswing == 0)
    unit.busy = unit.walking | (unit.target != NOBODY) | (kind.speed == 0) | (unit.backswing > 0)
    if unit.walking:
        if unit.course > 0:
            unit.course -= 1
        else:
            _set_course(units, setting, rules, unit, loop)
    elif kind.glides and unit.pace > kind.acceleration:
        slower = 1 - kind.acceleration / unit.pace
        unit.pace *= slower
        unit.vx *= slower
        unit.vy *= slower
        unit.walking = True
    else:
        unit.pace = 0.0
        unit.falter = unit.course = 0


@inner_inlined
def _fly(unit: Record, floors: np.ndarray) -> None:
    unit.x = min(max(unit.x + unit.vx, 0.0), floors.shape[2] - TOLERANCE)
    unit.y = min(max(unit.y + unit.vy, 0.0), floors.shape[1] - TOLERANCE)
    unit.walking = False


@inner
def _bury(units: np.ndarray, kinds: np.ndarray) -> None:
    """Remove those who fell in this loop. An explosion may fell more, who may explode in turn."""
    again = True
    while again:
        again = False
        for i in range(len(units)):
            unit = units[i]
            if unit.alive and unit.health <= 0:
                unit.alive = unit.walking = False
                unit.shield = 0.0
                unit.target = NOBODY
                unit.wind_up = 0
                if kinds[unit.kind].weapon == BLAST:
                    weapons.explode(units, kinds, i)
                    again = True


@threads.split("battles streams actions active")
@njit(cache=True, nogil=True, error_model="numpy")
def step(
    battles: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    switches: np.ndarray,
    floors: np.ndarray,
    via: np.ndarray,
) -> None:
    size = battles.shape[1]
    near = np.zeros((size, size + 1), np.int16)
    pairs = np.zeros(size * size + 2, np.int16)
    _step(battles, streams, actions, active, Setting(kinds, switches, floors, via), near, pairs)


@inner
def _step(
    battles: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    setting: Setting,
    near: np.ndarray,
    pairs: np.ndarray,
) -> None:
    kinds = setting.kinds
    floors = setting.floors
    rules = setting.switches[0]
    allies = actions.shape[1]
    top_speed = 0.0
    for kind in kinds:
        top_speed = max(top_speed, kind.speed)
    for b in range(len(battles)):
        if not active[b]:
            continue
        units = battles[b]
        stream = streams[b]
        for i in range(len(units)):
            units[i].fired_at = NOBODY
            if i < allies and units[i].alive:
                _order(units, kinds, rules, i, allies, actions[b, i])
        if not rules.steers:
            sliding.list_neighbours(units, top_speed, near)
        listed = 0
        for loop in range(LOOPS_A_STEP):
            for i in range(len(units)):
                weapons.advance_hits(units, kinds, i)
                if units[i].alive:
                    _act(units, setting, rules, stream, i, allies, loop)
            if rules.steers and loop % steering.COURSE_LOOPS == 0:
                listed = steering.list_pairs(units, top_speed, pairs)
            fallen = False
            for i in range(len(units)):
                unit = units[i]
                if unit.walking:
                    if unit.layer == AIR:
                        _fly(unit, floors)
                    elif rules.steers:
                        steering.walk(units, kinds, rules, floors, near[0], i)
                    else:
                        sliding.walk(units, near, floors[unit.layer], stream, i)
                if unit.attacker != NOBODY:
                    if i >= allies:
                        enemy.answer_attack(units, kinds, rules, i, allies)
                    unit.attacker = NOBODY
                    fallen |= unit.health <= 0
                fallen |= unit.alive & (unit.health <= 0)
            steering.part(units, kinds, rules, floors, pairs, listed)
            if fallen:
                _bury(units, kinds)
