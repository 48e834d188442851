"""Attacks, damage, splash and healing."""

import numpy as np

from ptmc_envs.families.combat.world import (
    AIR,
    BEAM,
    BIOLOGICAL,
    BLAST,
    HEAL,
    LOOPS_A_SECOND,
    NOBODY,
    Record,
    squared_distance,
    within,
)
from ptmc_envs.task.kernels import inlined, kernel
from ptmc_envs.task.rng import uniform

MIN_DAMAGE = 0.5
MIN_JITTER, MAX_JITTER = -1.0, 2.0  # loops added to each weapon period
SHIELD_DELAY = 10 * LOOPS_A_SECOND
SHIELD_REGENERATION = 2 / LOOPS_A_SECOND
ENERGY_A_POINT = 0.33
BEAM_HALF_LENGTH = 1.25
POINT_BLANK = 0.5  # a missile fired from this near lands at once


@inlined
def can_target(kind: Record, other: Record, other_kind: Record) -> bool:
    """Whether the weapon of `kind` works on `other`. A tall unit counts as ground and as air."""
    if kind.weapon == HEAL:
        return other.health > 0 and other_kind.weapon != HEAL and other_kind.tags & BIOLOGICAL != 0
    return other.health > 0 and (other.layer != AIR or kind.hits_air)


@kernel
def strike(units: np.ndarray, kinds: np.ndarray, i: int, j: int) -> None:
    """One hit of unit i's weapon on unit j. The shield takes it first; armor applies to what is left."""
    victim, weapon, body = units[j], kinds[units[i].kind], kinds[units[j].kind]
    if victim.health <= 0:
        return
    damage = weapon.damage + (weapon.bonus if body.tags & weapon.bonus_against else 0.0)
    absorbed = min(damage, victim.shield)
    left = damage - absorbed
    victim.shield -= absorbed
    victim.health = max(victim.health - max(left - body.armor, min(left, MIN_DAMAGE)), 0.0)
    victim.shield_wait, victim.attacker = SHIELD_DELAY, i


@kernel
def explode(units: np.ndarray, kinds: np.ndarray, i: int) -> None:
    """Hit every opponent on the ground whose edge is within the splash radius of unit i's centre."""
    unit = units[i]
    unit.fired_at = i
    for j in range(len(units)):
        other = units[j]
        reach = kinds[unit.kind].splash - unit.radius
        if other.ally != unit.ally and other.layer != AIR and within(unit, other, reach):
            strike(units, kinds, i, j)


@kernel
def _sweep(units: np.ndarray, kinds: np.ndarray, i: int, target: Record) -> None:
    """Hit every opponent on the ground that touches a line through the target, across the line of fire."""
    unit, kind = units[i], kinds[units[i].kind]
    distance = max(np.sqrt(squared_distance(unit, target)), 1e-9)
    line_x, line_y = (unit.y - target.y) / distance, (target.x - unit.x) / distance
    for j in range(len(units)):
        other = units[j]
        if other.ally != unit.ally and other.layer != AIR:
            dx, dy = other.x - target.x, other.y - target.y
            along = min(max(dx * line_x + dy * line_y, -BEAM_HALF_LENGTH), BEAM_HALF_LENGTH)
            dx, dy, reach = dx - along * line_x, dy - along * line_y, kind.splash + other.radius
            if dx * dx + dy * dy <= reach * reach:
                for _ in range(kind.hits):
                    strike(units, kinds, i, j)


@kernel
def land_shot(units: np.ndarray, kinds: np.ndarray, i: int) -> None:
    """A missile lands even if its shooter has died. A second blow needs its striker alive and in reach."""
    unit, kind = units[i], kinds[units[i].kind]
    if kind.missile_speed > 0:
        for _ in range(kind.hits):
            strike(units, kinds, i, unit.shot_target)
    elif unit.alive and within(unit, units[unit.shot_target], kind.range + kind.slop):
        strike(units, kinds, i, unit.shot_target)
    unit.shot_wait, unit.shot_target = 0, NOBODY


@kernel
def release(units: np.ndarray, kinds: np.ndarray, stream: np.ndarray, i: int) -> None:
    """End unit i's wind-up: fire at its target. The period counts from the start of the wind-up."""
    unit, kind, target = units[i], kinds[units[i].kind], units[units[i].target]
    if kind.weapon == BLAST:
        unit.health = 0.0  # it explodes as it dies
        return
    jitter = MIN_JITTER + (MAX_JITTER - MIN_JITTER) * uniform(stream)
    unit.cooldown += kind.period + jitter - kind.wind_up
    unit.fired_at = unit.target
    if unit.shot_wait > 0:
        land_shot(units, kinds, i)
    if kind.weapon == BEAM:
        _sweep(units, kinds, i, target)
    elif kind.missile_speed > 0 and not within(unit, target, POINT_BLANK):
        flight = (np.sqrt(squared_distance(unit, target)) - unit.radius - target.radius) / kind.missile_speed
        unit.shot_target, unit.shot_wait = unit.target, int(flight) + 1
    else:
        delayed = kind.hits > 1 and kind.hit_gap > 0 and kind.missile_speed == 0
        for _ in range(1 if delayed else kind.hits):
            strike(units, kinds, i, unit.target)
        if delayed:
            unit.shot_target, unit.shot_wait = unit.target, kind.hit_gap


@inlined
def heal(unit: Record, kind: Record, patient: Record, patient_kind: Record) -> None:
    points = min(kind.damage, patient_kind.health - patient.health, unit.energy / ENERGY_A_POINT)
    if points > 0:
        patient.health = min(patient.health + points, patient_kind.health)
        unit.energy = max(unit.energy - points * ENERGY_A_POINT, 0.0)
        unit.fired_at = unit.target


@inlined
def recover(unit: Record, kind: Record) -> None:
    """One loop's cooling and regeneration. What a cooldown overshoots carries over to an attack at once."""
    if unit.wind_up == 0:
        unit.cooldown = unit.cooldown - 1 if unit.cooldown > 0 else 0.0
    if unit.shield_wait > 0:
        unit.shield_wait -= 1
    elif unit.shield < kind.shield:
        unit.shield = min(unit.shield + SHIELD_REGENERATION, kind.shield)
    if kind.regeneration > 0 and unit.health > 0:
        unit.health = min(unit.health + kind.regeneration, kind.health)
    if kind.max_energy > 0:
        unit.energy = min(unit.energy + kind.energy_regeneration, kind.max_energy)
