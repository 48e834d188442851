"""One step of a battle: orders, then eight game loops of acting, walking and dying."""

import numpy as np
from numba import njit

from ptmc_envs.families.combat import enemy, movement, weapons
from ptmc_envs.families.combat.terrain import Terrain
from ptmc_envs.families.combat.world import (
    BLAST,
    FIRST_TARGET,
    HEADINGS,
    HEAL,
    LOOPS_A_STEP,
    NOBODY,
    NORTH,
    within,
)
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import inlined, kernel

MOVE_DISTANCE = 2.0
ARRIVED = 0.01


@inlined
def _order(units: np.ndarray, kinds: np.ndarray, i: int, allies: int, action: int) -> None:
    """Give ally i its order. One that its weapon cannot carry out stops it."""
    unit, kind, target = units[i], kinds[units[i].kind], NOBODY
    unit.goal_x, unit.goal_y, unit.busy = unit.x, unit.y, False
    if action >= FIRST_TARGET:
        j = action - FIRST_TARGET + (0 if kind.weapon == HEAL else allies)
        if weapons.can_target(kind, units[j], kinds[units[j].kind]):
            target = j
    elif action >= NORTH:
        dx, dy = HEADINGS[action - NORTH]
        unit.goal_x, unit.goal_y = unit.x + MOVE_DISTANCE * dx, unit.y + MOVE_DISTANCE * dy
        unit.busy, unit.heading, unit.side, unit.falter = True, action - NORTH, 0, 0
    if target != unit.target:
        unit.target, unit.wind_up, unit.side = target, 0, 0
    if target == NOBODY and kind.missile_speed == 0:
        unit.shot_wait, unit.shot_target = 0, NOBODY  # it breaks off before its second blow


@inlined
def _engage(units: np.ndarray, kinds: np.ndarray, terrain: Terrain, stream: np.ndarray, i: int) -> None:
    """One loop of unit i's attack on, or healing of, its living target."""
    unit, kind, target = units[i], kinds[units[i].kind], units[units[i].target]
    fire = False
    if unit.wind_up > 0:
        unit.wind_up -= 1
        if within(unit, target, kind.range + kind.slop):
            fire = unit.wind_up == 0
        else:
            unit.wind_up = 0
    elif not within(unit, target, kind.range):
        if unit.shot_wait == 0 or kind.missile_speed > 0:  # it stands for a second blow
            movement.head_for(unit, kind, terrain, target.x, target.y)
    elif kind.weapon == HEAL:
        weapons.heal(unit, kind, target, kinds[target.kind])
    elif unit.cooldown <= 0:
        unit.wind_up, fire = kind.wind_up, kind.wind_up == 0
    if fire:
        weapons.release(units, kinds, stream, i)


@inlined
def _act(
    units: np.ndarray,
    kinds: np.ndarray,
    terrain: Terrain,
    stream: np.ndarray,
    i: int,
    allies: int,
    hunt: bool,
) -> None:
    unit, kind = units[i], kinds[units[i].kind]
    weapons.recover(unit, kind)
    lost = unit.target != NOBODY and units[unit.target].health <= 0
    if not unit.ally:
        unit.scan_wait -= 1
        if lost or unit.scan_wait <= 0:
            enemy.choose_target(units, kinds, i, allies, hunt)
    elif lost:
        unit.target, unit.wind_up, unit.busy = NOBODY, 0, False
    dx, dy = unit.goal_x - unit.x, unit.goal_y - unit.y
    if unit.target != NOBODY:
        _engage(units, kinds, terrain, stream, i)
    elif abs(dx) + abs(dy) > ARRIVED:
        if not unit.ally:
            movement.head_for(unit, kind, terrain, unit.goal_x, unit.goal_y)
        elif unit.busy:
            east, north = HEADINGS[unit.heading]  # once deflected, it does not turn back to its line
            movement.head_along(unit, kind, dx * abs(east), dy * abs(north))
    unit.busy = unit.walking or unit.target != NOBODY or kind.speed == 0
    if not unit.walking:
        unit.pace, unit.falter = 0.0, 0


@kernel
def _bury(units: np.ndarray, kinds: np.ndarray) -> None:
    """Remove those who fell in this loop. An explosion may fell more, who may explode in turn."""
    again = True
    while again:
        again = False
        for i in range(len(units)):
            unit = units[i]
            if unit.alive and unit.health <= 0:
                unit.alive, unit.shield, unit.target, unit.wind_up = False, 0.0, NOBODY, 0
                if kinds[unit.kind].weapon == BLAST:
                    weapons.explode(units, kinds, i)
                    again = True


@kernel
def _loop(
    units: np.ndarray,
    kinds: np.ndarray,
    terrain: Terrain,
    stream: np.ndarray,
    near: np.ndarray,
    allies: int,
    hunt: bool,
) -> None:
    """One game loop. A unit that falls in it still acts, so neither side has the first move."""
    for i in range(len(units)):
        if units[i].shot_wait > 0:
            units[i].shot_wait -= 1
            if units[i].shot_wait == 0:
                weapons.land_shot(units, kinds, i)
        if units[i].alive:
            _act(units, kinds, terrain, stream, i, allies, hunt)
    fallen = False
    for i in range(len(units)):
        unit = units[i]
        if unit.walking:
            movement.walk(units, near, terrain.cells, stream, i)
        if unit.attacker != NOBODY:
            if not unit.ally:
                enemy.answer_attack(units, kinds, i, allies)
            unit.attacker = NOBODY
        fallen |= unit.alive & (unit.health <= 0)
    if fallen:
        _bury(units, kinds)


@kernel
def _step_one(
    units: np.ndarray,
    kinds: np.ndarray,
    terrain: Terrain,
    stream: np.ndarray,
    near: np.ndarray,
    actions: np.ndarray,
    hunt: bool,
) -> None:
    allies, top_speed = len(actions), 0.0
    for k in range(len(kinds)):
        top_speed = max(top_speed, kinds[k].speed)
    for i in range(len(units)):
        units[i].fired_at = NOBODY
        if i < allies and units[i].alive:
            _order(units, kinds, i, allies, actions[i])
    movement.list_neighbours(units, top_speed, near)
    for _ in range(LOOPS_A_STEP):
        _loop(units, kinds, terrain, stream, near, allies, hunt)


@threads.split("battles streams actions active")
@njit(cache=True, nogil=True)
def step(
    battles: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    cells: np.ndarray,
    via: np.ndarray,
    hunt: bool,
) -> None:
    """One step of each active battle of `battles` [B, U]."""
    terrain, near = Terrain(cells, via), np.zeros((battles.shape[1], battles.shape[1] + 1), np.int16)
    for b in range(len(battles)):
        if active[b]:
            _step_one(battles[b], kinds, terrain, streams[b], near, actions[b], hunt)
