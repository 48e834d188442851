"""One step of a battle: orders, then eight game loops of acting, walking and dying."""

from typing import NamedTuple

import numpy as np

from ptmc_envs.families.combat import acting, enemy, sliding, steering, weapons
from ptmc_envs.families.combat.compiling import inner, inner_inlined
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
    Setting,
)
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel

MOVE_DISTANCE = 2.0


class _Room(NamedTuple):
    """What a step works in. Kernels allocate nothing, and each thread needs its own."""

    near: np.ndarray
    pairs: np.ndarray
    obstacles: np.ndarray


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
        actions: Each ally's, [B, N].
        active: True for the battles that take the step, [B].
        kinds: KIND records, [K].
        switches: One RULES record, [1].
        floors: The terrain's, [2, height, width].
        via: The terrain's, [floor, to, from].
    """
    size = battles.shape[1]
    near = np.empty((size, size + 1), np.int16)
    pairs = np.empty((size * size // 2, 2), np.int16)
    _step(
        battles, streams, actions, active, kinds, switches, floors, via, near, pairs, np.empty(size, np.int16)
    )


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
def _act_all(units: np.ndarray, setting: Setting, stream: np.ndarray, allies: int, loop: int) -> bool:
    """A unit that falls in this loop still acts, so no side moves first. True if any may have been hurt."""
    hurt = False
    for i in range(len(units)):
        unit = units[i]
        if unit.calm > 0:
            unit.calm -= 1
            unit.scan_wait -= i >= allies
            weapons.cool(unit)
            continue
        if unit.shot_wait | unit.burn_wait:
            hurt |= weapons.advance_hits(units, setting.kinds, i)
        if unit.alive:
            hurt |= acting.act(units, setting, setting.switches[0], stream, i, allies, loop)
    return hurt


@inner_inlined
def _walk_all(
    units: np.ndarray, setting: Setting, room: _Room, stream: np.ndarray, allies: int, hurt: bool
) -> bool:
    """Units walk and, if any was `hurt`, enemies answer their attackers. True if a unit has fallen."""
    rules = setting.switches[0]
    _, height, width = setting.floors.shape
    fallen = False
    for i in range(len(units)):
        unit = units[i]
        if unit.walking:
            if unit.layer == AIR:
                unit.x = min(max(unit.x + unit.vx, 0.0), width - TOLERANCE)
                unit.y = min(max(unit.y + unit.vy, 0.0), height - TOLERANCE)
                unit.walking = rules.steers  # a slider's flag is down once it has moved
            elif rules.steers:
                steering.walk(units, setting.kinds, setting.floors, room.near, room.obstacles, i)
            else:
                sliding.walk(units, room.near, setting.floors[unit.layer], stream, i)
        if hurt:
            if unit.attacker != NOBODY and i >= allies:
                enemy.answer_attack(units, setting.kinds, rules, i, allies)
            unit.attacker = NOBODY
            fallen |= unit.alive & (unit.health <= 0)
    return fallen


@inner
def _bury(units: np.ndarray, kinds: np.ndarray) -> None:
    """Remove those who fell in this loop. An explosion may fell more, who may explode in turn."""
    again = True
    while again:
        again = False
        for i in range(len(units)):
            unit = units[i]
            unit.calm = 0  # its target may be among them
            if unit.alive and unit.health <= 0:
                unit.alive = unit.walking = False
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
    obstacles: np.ndarray,
) -> None:
    setting = Setting(kinds, switches, floors, via)
    room = _Room(near, pairs, obstacles)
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
            if unit.alive and i < allies:
                _order(units, kinds, rules, i, allies, actions[b, i])
        if not rules.steers:
            sliding.list_neighbours(units, top_speed, near)
        listed = 0
        fallen = True  # in the loop before, which may have ended in an explosion
        for loop in range(LOOPS_A_STEP):
            hurt = _act_all(units, setting, streams[b], allies, loop) | fallen
            if rules.steers and loop % steering.COURSE_LOOPS == 0:
                listed = steering.list_neighbours(units, top_speed, pairs, near)
            fallen = _walk_all(units, setting, room, streams[b], allies, hurt)
            if (loop + 1) % steering.PARTING_LOOPS == 0:
                steering.part(units, kinds, floors, pairs[:listed])
            if fallen:
                _bury(units, kinds)
