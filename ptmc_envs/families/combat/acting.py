"""What a unit does in one game loop: keep or find a target, attack it, and decide where to walk."""

import numpy as np

from ptmc_envs.families.combat import enemy, weapons
from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.families.combat.steering import COURSE_LOOPS
from ptmc_envs.families.combat.terrain import waypoint
from ptmc_envs.families.combat.world import (
    AIR,
    HEADINGS,
    HEAL,
    LOOPS_A_STEP,
    NOBODY,
    TOLERANCE,
    Record,
    Setting,
    squared_distance,
    within,
)

ARRIVED = 0.01
REVERSAL = -0.5  # the cosine of a turn beyond which a gliding unit loses its speed


@inner_inlined
def catch_up(unit: Record, loop: int) -> None:
    """Count down a unit's waits by the loops that it has skipped. None of them can end in such a loop.

    Args:
        unit: Any unit.
        loop: The first loop of this step that it has not skipped.
    """
    skipped = loop - unit.waited
    unit.waited = loop
    if skipped == 0:
        return
    unit.cooldown = max(unit.cooldown - skipped, 0.0)
    unit.standstill = max(unit.standstill - skipped, 0)
    unit.shot_wait = max(unit.shot_wait - skipped, 0)
    unit.scan_wait -= 0 if unit.ally else skipped


@inner_inlined
def _update_target(units: np.ndarray, kinds: np.ndarray, rules: Record, i: int, allies: int) -> None:
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    done = unit.target != NOBODY and units[np.uint16(unit.target)].health <= 0
    if i >= allies:
        unit.scan_wait -= 1
        if done or unit.scan_wait <= 0:
            enemy.choose_target(units, kinds, rules, i, allies)
        return
    if kind.weapon == HEAL and rules.checks_orders and unit.target != NOBODY:
        patient = units[unit.target]
        done |= patient.health >= kinds[patient.kind].health
    if done:
        unit.target = NOBODY
        unit.wind_up = 0
        unit.busy = False
    elif kind.fires_unordered and unit.target == NOBODY and unit.cooldown <= 0:
        unit.target = enemy.nearest(units, kinds, i, allies, len(units), kind.range)


@inner_inlined
def _engage(units: np.ndarray, kinds: np.ndarray, unit: Record) -> tuple[bool, bool]:
    """One loop of an attack on, or healing of, a living target. Whether to fire, and whether to close in."""
    kind = kinds[np.uint16(unit.kind)]
    target = units[np.uint16(unit.target)]
    if unit.wind_up > 0:
        in_reach = within(unit, target, kind.range + kind.slop)
        unit.wind_up = unit.wind_up - 1 if in_reach else 0
        return in_reach & (unit.wind_up == 0), False
    if not within(unit, target, kind.range):
        return False, (unit.shot_wait == 0) | (kind.missile_speed > 0)  # it stands for a second blow
    if kind.weapon == HEAL:
        weapons.heal(unit, kind, target, kinds[target.kind])
        return False, False
    ready = unit.cooldown <= 0
    if ready:
        unit.wind_up = weapons.loops_to_release(unit, kind, target)
    if kind.turns:
        unit.vx = target.x - unit.x
        unit.vy = target.y - unit.y
    return ready & (unit.wind_up == 0), False


@inner_inlined
def _set_course(units: np.ndarray, setting: Setting, rules: Record, unit: Record) -> None:
    """Work out the move that takes a unit towards its target or, if it has none, its goal."""
    kind = setting.kinds[np.uint16(unit.kind)]
    x, y = unit.goal_x, unit.goal_y
    short = 0.0  # how far before that point it will stop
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
    if by_action and not rules.steers:  # once deflected, a sliding unit does not turn back to its line
        east, north = HEADINGS[unit.heading]
        dx *= abs(east)
        dy *= abs(north)
    distance = np.sqrt(dx * dx + dy * dy)
    pace = min(unit.pace + kind.acceleration, kind.speed)
    if kind.glides:
        if dx * unit.vx + dy * unit.vy < REVERSAL * distance * unit.pace:
            pace = min(kind.acceleration, kind.speed)
        if unit.target == NOBODY:
            pace = min(pace, np.sqrt(2 * kind.acceleration * distance))  # so that it can stop at its goal
    unit.pace = pace
    scale = pace / max(distance, pace, TOLERANCE)
    unit.vx = dx * scale
    unit.vy = dy * scale
    if rules.steers:
        unit.way = max(distance - short, pace) if distance > pace else 0.0
        unit.on_course = (pace == kind.speed) & (distance > COURSE_LOOPS * pace) & (not kind.glides)


@inner_inlined
def _calm_loops(units: np.ndarray, kinds: np.ndarray, unit: Record, loop: int) -> int:
    """For how many of this step's further loops a unit will have nothing to decide. Skipping them saves time.

    What another unit does to it, such as dying as its target, wakes it early. Each case is worked out
    before one is picked, because the processor could not predict a branch.
    """
    kind = kinds[np.uint16(unit.kind)]
    target = units[np.uint16(max(unit.target, 0))]
    loops = LOOPS_A_STEP - 1 - loop
    loops = min(loops, LOOPS_A_STEP if unit.ally else unit.scan_wait - 1)
    loops = min(loops, unit.standstill - 1 if unit.standstill > 0 else LOOPS_A_STEP)
    loops = min(loops, unit.shot_wait - 1 if unit.shot_wait > 0 else LOOPS_A_STEP)
    on_course = (COURSE_LOOPS - 1 - loop % COURSE_LOOPS) * unit.on_course
    loops = min(loops, on_course if unit.walking else LOOPS_A_STEP)

    squared = squared_distance(unit, target)
    reach = kind.range + unit.radius + target.radius
    out_of_range = 0
    for _ in range(COURSE_LOOPS - 1):
        reach += kind.speed + target.pace
        out_of_range += squared > reach * reach
    # A target that walks may leave its range at once, and one that stands may be pushed out of it.
    stays = max(unit.standstill - 1, (COURSE_LOOPS - 1) * (not target.walking))
    engaged = out_of_range if unit.walking else min(int(unit.cooldown - TOLERANCE), stays)
    loops = min(loops, LOOPS_A_STEP if unit.target == NOBODY else engaged)
    watchful = ((unit.wind_up | unit.burn_wait) != 0) | kind.fires_unordered | (kind.weapon == HEAL)
    return max(loops, 0) * (not watchful)


@inner_inlined
def act(
    units: np.ndarray, setting: Setting, rules: Record, stream: np.ndarray, i: int, allies: int, loop: int
) -> bool:
    """A unit's share of one loop, short of walking. The result is true if it may have hurt any unit.

    Args:
        units: The battle, [U].
        setting: What all battles share.
        rules: The RULES record.
        stream: The battle's random stream.
        i: The unit. A dead one may still have a missile under way.
        allies: How many of the units are allies.
        loop: Within the step, from 0.
    """
    kinds = setting.kinds
    unit = units[i]
    kind = kinds[np.uint16(unit.kind)]
    catch_up(unit, loop)
    unit.waited += 1
    unit.drifts = False
    arrives = (unit.shot_wait | unit.burn_wait) != 0 and weapons.advance_hits(units, kinds, i)
    if not unit.alive:
        unit.wakes = LOOPS_A_STEP if rules.steers and (unit.shot_wait | unit.burn_wait) == 0 else 0
        return arrives
    if unit.wind_up == 0:  # what a cooldown overshoots carries over to an attack at once
        unit.cooldown = unit.cooldown - 1 if unit.cooldown > 0 else 0.0
    unit.standstill -= unit.standstill > 0
    if not rules.regenerates_by_step:
        weapons.regenerate(unit, kind, np.int64(1))
    _update_target(units, kinds, rules, i, allies)
    fires = False
    if unit.target != NOBODY:
        fires, walks = _engage(units, kinds, unit)
        if fires:
            weapons.release(units, kinds, stream, i)
    else:
        away = abs(unit.goal_x - unit.x) + abs(unit.goal_y - unit.y) > ARRIVED
        walks = away & (unit.busy | (i >= allies))
    unit.walking = walks & (kind.speed > 0) & (unit.standstill == 0)
    unit.busy = unit.walking | (unit.target != NOBODY) | (kind.speed == 0) | (unit.standstill > 0)

    if unit.walking:
        if loop % COURSE_LOOPS == 0 or not unit.on_course:
            _set_course(units, setting, rules, unit)
    elif kind.glides and unit.pace > kind.acceleration:
        slower = 1 - kind.acceleration / unit.pace
        unit.pace *= slower
        unit.vx *= slower
        unit.vy *= slower
        unit.walking = True
    else:
        unit.pace = 0.0
        unit.falter = 0
        unit.on_course = False
    if rules.steers:
        unit.wakes = loop + 1 + _calm_loops(units, kinds, unit, loop)
    return fires | arrives
