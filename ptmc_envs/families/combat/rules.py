"""One step of a battle: orders, then eight game loops of acting, walking and dying.

Numba's cache notices changes to this file only. After editing a module that a step calls, delete
`__pycache__/rules.*.nb?` here.
"""

from typing import NamedTuple

import numpy as np

from ptmc_envs.families.combat import acting, enemy, sliding, steering, weapons
from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.families.combat.world import (
    AIR,
    BLAST,
    FIRST_TARGET,
    HEADINGS,
    HEAL,
    LOOPS_A_STEP,
    NO_OP,
    NOBODY,
    NORTH,
    TOLERANCE,
    Record,
    Setting,
)
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel

MOVE_DISTANCE = 2.0


class _Room(NamedTuple):
    """What a step works in. Kernels allocate nothing, and each thread needs its own.

    Attributes:
        near: Each sliding unit's neighbours, [U, U + 1].
        pairs: The steering units that could meet, [U * U // 2, 2].
        obstacles: Those near one walker, [U].
        due: The units that have something to decide in this loop, [U].
        bodies: The living units that do not fly, [U].
        standing: Those of them that do not walk, [U].
    """

    near: np.ndarray
    pairs: np.ndarray
    obstacles: np.ndarray
    due: np.ndarray
    bodies: np.ndarray
    standing: np.ndarray


@threads.split("battles streams actions active")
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
    """Make one step in each active battle. The last four arguments are a `Setting`.

    Args:
        battles: UNIT records, [B, U].
        streams: Each battle's random stream, [B, 4].
        actions: Each ally's, [B, N]. NO_OP leaves a living ally's last order in force.
        active: True for the battles that take the step, [B].
        kinds: KIND records, [K].
        switches: One RULES record, [1].
        floors: The terrain's, [2, height, width].
        via: The terrain's, [floor, to, from].
    """
    size = battles.shape[1]
    near = np.empty((size, size + 1), np.int16)
    pairs = np.empty((size * size // 2, 2), np.uint16)
    lists = np.empty((4, size), np.uint16)
    _step(battles, streams, actions, active, kinds, switches, floors, via, near, pairs, lists)


@inner_inlined
def _order(units: np.ndarray, kinds: np.ndarray, rules: Record, i: int, allies: int, action: int) -> None:
    """Give ally i its order."""
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    target = NOBODY
    if action >= FIRST_TARGET:
        j = action - FIRST_TARGET + (0 if kind.weapon == HEAL else allies)
        body = kinds[units[j].kind]
        works = weapons.can_target(kind, units[j], body)
        needless = kind.weapon == HEAL and units[j].health >= body.health
        if rules.checks_orders and (needless or not works):
            return
        if works:
            target = j
    unit.goal_x, unit.goal_y = unit.x, unit.y
    unit.standstill = 0
    unit.busy = NORTH <= action < FIRST_TARGET
    if unit.busy:
        east, north = HEADINGS[action - NORTH]
        unit.goal_x += MOVE_DISTANCE * east
        unit.goal_y += MOVE_DISTANCE * north
        unit.heading = action - NORTH
        unit.side = unit.falter = 0
    if target != unit.target:
        unit.target = target
        unit.wind_up = unit.side = 0
    if target == NOBODY and kind.missile_speed == 0:
        unit.shot_wait = 0  # it breaks off before its second blow
        unit.shot_target = NOBODY


@inner_inlined
def _list_bodies(units: np.ndarray, bodies: np.ndarray) -> int:
    """`bodies` gets the living units that do not fly. The result is their number."""
    count = 0
    for i in range(len(units)):
        bodies[np.uint64(count)] = i
        count += units[i].alive & (units[i].layer != AIR)
    return count


@inner_inlined
def _list_due(units: np.ndarray, due: np.ndarray, loop: int) -> int:
    """`due` gets the units that have something to decide in this loop. The result is their number."""
    count = 0
    for i in range(len(units)):
        due[np.uint64(count)] = i  # kept only if the count grows, which spares an unpredictable branch
        count += units[i].wakes <= loop
    return count


@inner_inlined
def _walk(
    units: np.ndarray,
    setting: Setting,
    room: _Room,
    standing: np.ndarray,
    stream: np.ndarray,
    i: int,
    loop: int,
) -> None:
    unit = units[i]
    steers = setting.switches[0].steers
    if unit.layer == AIR:
        _, height, width = setting.floors.shape
        unit.x = min(max(unit.x + unit.vx, 0.0), width - TOLERANCE)
        unit.y = min(max(unit.y + unit.vy, 0.0), height - TOLERANCE)
        unit.walking = steers  # a slider's flag is down once it has moved
        unit.way = unit.wakes = 0
    elif steers:
        steering.walk(units, setting.kinds, setting.floors, standing, room.obstacles, i, loop)
    else:
        sliding.walk(units, room.near, setting.floors[unit.layer], stream, i)


@inner_inlined
def _answer_hits(units: np.ndarray, setting: Setting, i: int, allies: int) -> bool:
    """An enemy that was hit in this loop answers. The result is true if unit i has just fallen."""
    unit = units[i]
    if unit.attacker != NOBODY and i >= allies:
        enemy.answer_attack(units, setting.kinds, setting.switches[0], i, allies)
    unit.attacker = NOBODY
    return unit.alive & (unit.health <= 0)


@inner_inlined
def _play_loops(
    units: np.ndarray, setting: Setting, room: _Room, stream: np.ndarray, allies: int, top_speed: float
) -> None:
    """The loops of one step. A unit that falls in a loop still acts in it, so neither side moves first."""
    kinds = setting.kinds
    rules = setting.switches[0]
    if not rules.steers:
        sliding.list_neighbours(units, top_speed, room.near)
    bodies = room.bodies[: _list_bodies(units, room.bodies)]
    pairs = room.pairs[:0]
    standing = room.standing[:0]
    fallen = True  # in the loop before, which may have ended in an explosion
    for loop in range(LOOPS_A_STEP):
        due = room.due[: _list_due(units, room.due, loop)]
        hurt = fallen
        new_course = False
        for i in due:
            hurt |= acting.act(units, setting, rules, stream, np.int64(i), allies, loop)
            new_course |= units[i].way > 0
        if new_course:
            standing = room.standing[: steering.list_standing(units, bodies, room.standing)]
        if rules.steers and loop % steering.COURSE_LOOPS == 0:
            pairs = room.pairs[: steering.list_pairs(units, bodies, top_speed, room.pairs)]
        fallen = False
        for i in due:
            if units[i].walking:
                _walk(units, setting, room, standing, stream, np.int64(i), loop)
            if not rules.steers:  # every unit is due, and each answers before the next one slides
                fallen |= _answer_hits(units, setting, np.int64(i), allies)
        if rules.steers:
            steering.drift(units, bodies)
            for i in range(len(units) if hurt else 0):
                fallen |= _answer_hits(units, setting, i, allies)
            if (loop + 1) % steering.PARTING_LOOPS == 0:
                steering.part(units, kinds, setting.floors, pairs)
        if fallen:
            bury(units, kinds)
    for unit in units:
        acting.catch_up(unit, np.int64(LOOPS_A_STEP))
        unit.waited = unit.wakes = 0


@kernel
def bury(units: np.ndarray, kinds: np.ndarray) -> None:
    """Remove the units that have no health left. An explosion may fell more, who may explode in turn.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
    """
    again = True
    while again:
        again = False
        for i in range(len(units)):
            unit = units[i]
            unit.wakes = 0  # its target may be among them
            if unit.alive and unit.health <= 0:
                unit.alive = unit.walking = unit.drifts = False
                unit.shield = 0.0
                unit.target = NOBODY
                unit.wind_up = 0
                if kinds[unit.kind].weapon == BLAST:
                    weapons.explode(units, kinds, i)
                    again = True


@kernel
def _step(
    battles: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    switches: np.ndarray,
    floors: np.ndarray,
    via: np.ndarray,
    near: np.ndarray,
    pairs: np.ndarray,
    lists: np.ndarray,
) -> None:
    setting = Setting(kinds, switches, floors, via)
    room = _Room(near, pairs, lists[0], lists[1], lists[2], lists[3])
    rules = switches[0]
    allies = actions.shape[1]
    top_speed = 0.0
    for kind in kinds:
        top_speed = max(top_speed, kind.speed)
    for b in range(len(battles)):
        if not active[b]:
            continue
        units = battles[b]
        for i in range(len(units)):
            unit = units[i]
            unit.fired_at = NOBODY
            if unit.alive and rules.regenerates_by_step:
                weapons.regenerate(unit, kinds[np.uint16(unit.kind)], np.int64(LOOPS_A_STEP))
            if unit.alive and i < allies and actions[b, i] != NO_OP:
                _order(units, kinds, rules, i, allies, actions[b, i])
        _play_loops(units, setting, room, streams[b], allies, top_speed)
