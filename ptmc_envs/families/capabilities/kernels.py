"""What smacv2's options do in a step. Shapes: B battles, U units, N allies, M enemies."""

import numpy as np

from ptmc_envs.families.combat.rules import bury
from ptmc_envs.families.combat.world import FIRST_TARGET, HEAL, NO_OP, NOBODY, squared_distance
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import below, uniform


@kernel
def roll(streams: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Fill each row with numbers in [0, 1).

    Args:
        streams: Each battle's random stream, [B, 4].
        rows: The battle of each row, [K].
        out: [K, count].
    """
    for k in range(len(rows)):
        for i in range(out.shape[1]):
            out[k, i] = uniform(streams[rows[k]])


@kernel
def withhold_orders(
    battles: np.ndarray,
    streams: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    chances: np.ndarray,
    orders: np.ndarray,
) -> None:
    """Replace each attack or heal that fails, or is out of range, by NO_OP, which is no order at all.

    Args:
        battles: UNIT records, [B, U].
        streams: Each battle's random stream, [B, 4].
        active: True for the battles that take a step, [B].
        kinds: KIND records.
        chances: Each ally's attack probability, [B, N].
        orders: The actions, which are changed; [B, N].
    """
    allies = orders.shape[1]
    for b in range(len(battles)):
        for i in range(allies):
            if not active[b] or orders[b, i] < FIRST_TARGET:
                continue
            unit = battles[b, i]
            kind = kinds[unit.kind]
            target = battles[b, orders[b, i] - FIRST_TARGET + (0 if kind.weapon == HEAL else allies)]
            fails = chances[b, i] < 1 and uniform(streams[b]) >= chances[b, i]
            if fails or squared_distance(unit, target) > kind.shoot_range * kind.shoot_range:
                orders[b, i] = NO_OP


@kernel
def execute(battles: np.ndarray, kinds: np.ndarray, doomed: np.ndarray) -> None:
    """Kill some allies.

    Args:
        battles: UNIT records, [B, U].
        kinds: KIND records.
        doomed: True for those to kill, [B, N].
    """
    for b in range(len(battles)):
        for i in range(doomed.shape[1]):
            if doomed[b, i]:
                battles[b, i].health = 0.0
                bury(battles[b], kinds)


@kernel
def update_sightings(
    battles: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    kinds: np.ndarray,
    chance: float,
    spotters: np.ndarray,
    may_see: np.ndarray,
) -> None:
    """Decide who may see each enemy that has no living spotter, if anyone has it in sight.

    Args:
        battles: UNIT records, [B, U].
        streams: Each battle's random stream, [B, 4].
        where: True for the battles to update, [B].
        kinds: KIND records.
        chance: That an ally other than the spotter may see it.
        spotters: The ally that saw each enemy first, or NOBODY; [B, M].
        may_see: [B, N, M] bool.
    """
    allies = may_see.shape[1]
    for b in range(len(battles)):
        units = battles[b]
        for j in range(spotters.shape[1]):
            if not where[b] or (spotters[b, j] != NOBODY and units[spotters[b, j]].alive):
                continue
            enemy = units[allies + j]
            spotter = NOBODY
            candidates = 0
            for i in range(allies):
                sight = kinds[units[i].kind].sight
                if enemy.alive and units[i].alive and squared_distance(units[i], enemy) < sight * sight:
                    candidates += 1
                    if below(streams[b], candidates) == 0:  # each of them ends up as likely
                        spotter = i
            spotters[b, j] = spotter
            for i in range(allies):
                may_see[b, i, j] = spotter != NOBODY and (i == spotter or uniform(streams[b]) < chance)
