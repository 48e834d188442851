"""Attacks, damage, splash and healing."""

import numpy as np

from ptmc_envs.families.combat.compiling import inner, inner_inlined
from ptmc_envs.families.combat.world import (
    AIR,
    BEAM,
    BIOLOGICAL,
    BLAST,
    HEAL,
    LOOPS_A_SECOND,
    NOBODY,
    TOLERANCE,
    Record,
    squared_distance,
    within,
)
from ptmc_envs.task.rng import uniform

MIN_DAMAGE = 0.5
MIN_JITTER = -1.0  # loops added to each weapon period
MAX_JITTER = 2.0
SHIELD_DELAY = 10 * LOOPS_A_SECOND
SHIELD_REGENERATION = 2 / LOOPS_A_SECOND
ENERGY_A_POINT = 0.33
BEAM_HALF_LENGTH = 1.25
POINT_BLANK = 0.5  # a missile fired from this near lands at once
# A unit turns by 62.5 degrees in a loop, and may fire within 11.25 of its target. The first loop is free.
ONE_LOOP_TURN = 0.28  # the cosine of 73.75 degrees
TWO_LOOP_TURN = -0.72  # of 136.25


@inner_inlined
def can_target(kind: Record, other: Record, other_kind: Record) -> bool:
    """Whether a weapon works on a unit. A tall unit counts as ground and as air.

    Args:
        kind: Of the weapon's owner.
        other: The unit that it would be aimed at.
        other_kind: That unit's kind.
    """
    if kind.weapon == HEAL:
        return other.health > 0 and other_kind.weapon != HEAL and other_kind.tags & BIOLOGICAL != 0
    return (other.health > 0) & ((other.layer != AIR) | kind.hits_air)


@inner
def _strike(units: np.ndarray, kinds: np.ndarray, i: int, j: int, hits: int) -> None:
    """Hits of unit i's weapon on unit j. The shield takes each first; armor applies to what is left."""
    victim = units[j]
    weapon = kinds[units[i].kind]
    body = kinds[victim.kind]
    damage = weapon.damage + (weapon.bonus if body.tags & weapon.bonus_against else 0.0)
    for _ in range(hits):
        if victim.health > 0:
            absorbed = min(damage, victim.shield)
            left = damage - absorbed
            victim.shield -= absorbed
            victim.health = max(victim.health - max(left - body.armor, min(left, MIN_DAMAGE)), 0.0)
            victim.shield_wait = SHIELD_DELAY
            victim.attacker = i


@inner
def explode(units: np.ndarray, kinds: np.ndarray, i: int) -> None:
    """Hit every opponent on the ground whose edge is within the splash radius of a unit's centre.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        i: The unit that explodes.
    """
    unit = units[i]
    unit.fired_at = i
    reach = kinds[unit.kind].splash - unit.radius
    for j in range(len(units)):
        other = units[j]
        if other.ally != unit.ally and other.layer != AIR and within(unit, other, reach):
            _strike(units, kinds, i, j, np.int64(1))


@inner_inlined
def _burn(units: np.ndarray, kinds: np.ndarray, j: int) -> None:
    """The beams that crossed unit j do their damage."""
    victim = units[j]
    burner = np.int64(victim.burner)
    _strike(units, kinds, burner, j, np.int64(kinds[units[burner].kind].hits))
    victim.burner = NOBODY
    victim.burn_wait = 0


@inner_inlined
def _sweep(units: np.ndarray, kinds: np.ndarray, i: int, target: Record) -> None:
    """Hit every opponent on the ground that touches a line through the target, across the line of fire."""
    unit = units[i]
    kind = kinds[unit.kind]
    distance = max(np.sqrt(squared_distance(unit, target)), TOLERANCE)
    line_x = (unit.y - target.y) / distance
    line_y = (target.x - unit.x) / distance
    for j in range(len(units)):
        other = units[j]
        if other.ally == unit.ally or other.layer == AIR:
            continue
        dx = other.x - target.x
        dy = other.y - target.y
        along = min(max(dx * line_x + dy * line_y, -BEAM_HALF_LENGTH), BEAM_HALF_LENGTH)
        dx -= along * line_x
        dy -= along * line_y
        reach = kind.splash + other.radius
        if dx * dx + dy * dy > reach * reach:
            continue
        if kind.beam_delay == 0 or other.burn_wait > 0:  # a unit has room for one delayed beam
            _strike(units, kinds, i, j, np.int64(kind.hits))
        else:
            other.burner = i
            other.burn_wait = kind.beam_delay
            other.wakes = 0


@inner_inlined
def _land_shot(units: np.ndarray, kinds: np.ndarray, i: int) -> None:
    """A missile lands even if its shooter has died. A second blow needs its striker alive and in reach."""
    unit = units[i]
    kind = kinds[unit.kind]
    victim = np.int64(unit.shot_target)
    if kind.missile_speed > 0:
        _strike(units, kinds, i, victim, np.int64(kind.hits))
    elif unit.alive and within(unit, units[victim], kind.range + kind.slop):
        _strike(units, kinds, i, victim, np.int64(1))
    unit.shot_wait = 0
    unit.shot_target = NOBODY


@inner_inlined
def advance_hits(units: np.ndarray, kinds: np.ndarray, i: int) -> bool:
    """One loop of the shot that a unit has under way, and of the beam that has crossed it.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        i: The unit, alive or not.

    Returns:
        Whether either has arrived.
    """
    unit = units[i]
    arrives = (unit.shot_wait == 1) | (unit.burn_wait == 1)
    if unit.shot_wait > 0:
        unit.shot_wait -= 1
        if unit.shot_wait == 0:
            _land_shot(units, kinds, i)
    if unit.burn_wait > 0:
        unit.burn_wait -= 1
        if unit.burn_wait == 0:
            _burn(units, kinds, i)
    return arrives


@inner_inlined
def _in_melee(unit: Record, kind: Record, target: Record) -> bool:
    return kind.melee_period > 0 and within(unit, target, POINT_BLANK)


@inner_inlined
def loops_to_release(unit: Record, kind: Record, target: Record) -> int:
    """How long an attack that begins now takes: the turn towards the target, and the wind-up.

    Args:
        unit: The attacker.
        kind: Its kind.
        target: The unit that it attacks.
    """
    loops = int(kind.melee_wind_up if _in_melee(unit, kind, target) else kind.wind_up)
    if kind.turns:
        ahead = (target.x - unit.x) * unit.vx + (target.y - unit.y) * unit.vy
        lengths = np.sqrt(squared_distance(unit, target) * (unit.vx * unit.vx + unit.vy * unit.vy))
        return loops + int(ahead < ONE_LOOP_TURN * lengths) + int(ahead < TWO_LOOP_TURN * lengths)
    return loops


@inner
def release(units: np.ndarray, kinds: np.ndarray, stream: np.ndarray, i: int) -> None:
    """End a wind-up and fire. The period counts from the start of the wind-up.

    Args:
        units: The battle, [U].
        kinds: KIND records, [K].
        stream: The battle's random stream.
        i: The unit that fires at its target.
    """
    unit = units[i]
    kind = kinds[unit.kind]
    target = units[unit.target]
    if kind.weapon == BLAST:
        unit.health = 0.0  # it explodes as it dies
        return
    jitter = MIN_JITTER + (MAX_JITTER - MIN_JITTER) * uniform(stream)
    if _in_melee(unit, kind, target):
        unit.cooldown += kind.melee_period + jitter - kind.melee_wind_up
    else:
        unit.cooldown += kind.period + jitter - kind.wind_up
    unit.fired_at = unit.target
    if kind.backswing > 0:
        unit.standstill = kind.hit_gap + kind.backswing
    if unit.shot_wait > 0:
        _land_shot(units, kinds, i)
    if kind.weapon == BEAM:
        _sweep(units, kinds, i, target)
    elif kind.missile_speed > 0 and not within(unit, target, POINT_BLANK):
        gap = np.sqrt(squared_distance(unit, target)) - unit.radius - target.radius
        unit.shot_target = unit.target
        unit.shot_wait = int(gap / kind.missile_speed) + 1
    else:
        second_blow = kind.hits > 1 and kind.hit_gap > 0 and kind.missile_speed == 0
        _strike(units, kinds, i, np.int64(unit.target), np.int64(1 if second_blow else kind.hits))
        if second_blow:
            unit.shot_target = unit.target
            unit.shot_wait = kind.hit_gap


@inner_inlined
def heal(unit: Record, kind: Record, patient: Record, patient_kind: Record) -> None:
    """One loop of healing, as far as the healer's energy goes.

    Args:
        unit: The healer.
        kind: Its kind.
        patient: Its target.
        patient_kind: The target's kind.
    """
    points = min(kind.damage, patient_kind.health - patient.health, unit.energy / ENERGY_A_POINT)
    if points > 0:
        patient.health = min(patient.health + points, patient_kind.health)
        unit.energy = max(unit.energy - points * ENERGY_A_POINT, 0.0)
        unit.fired_at = unit.target


@inner_inlined
def regenerate(unit: Record, kind: Record, loops: int) -> None:
    """Let a unit regain shield, health and energy.

    Args:
        unit: A living unit.
        kind: Its kind.
        loops: For how long.
    """
    waited = min(unit.shield_wait, loops)
    unit.shield_wait -= waited
    if unit.shield < kind.shield:
        unit.shield = min(unit.shield + SHIELD_REGENERATION * (loops - waited), kind.shield)
    if kind.regeneration > 0 and unit.health > 0:
        unit.health = min(unit.health + kind.regeneration * loops, kind.health)
    if kind.max_energy > 0:
        unit.energy = min(unit.energy + kind.energy_regeneration * loops, kind.max_energy)
