"""The records that the kernels work on.

A battle is one row of UNIT records, allies first. Lengths are in cells and times in game loops, of which
a second has 16 and a step 8. Kernels use only arithmetic and square roots on float64, so an episode is the
same on every machine and with the JIT off.
"""

from typing import Any

import numpy as np

from ptmc_envs.task.kernels import inlined, kernel

LOOPS_A_SECOND, LOOPS_A_STEP = 16, 8
NO_OP, STOP, NORTH, SOUTH, EAST, WEST, FIRST_TARGET = range(7)
HEADINGS = ((0.0, 1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0))
NOBODY = -1
GROUND, TALL, AIR = 0, 1, 2  # a unit collides only within its layer, and never in the air
SINGLE, BEAM, BLAST, HEAL = 0, 1, 2, 3
LIGHT, ARMORED, BIOLOGICAL = 1, 2, 4

Record = Any  # one element of a KIND or UNIT array


def _records(floats: str, integers: str, flags: str) -> np.dtype:
    groups = ((floats, "f8"), (integers, "i2"), (flags, "?"))
    fields = [(name, code) for names, code in groups for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


# A unit type, as `unit_types.UnitType` describes it, in loops.
KIND = _records(
    "health shield armor regeneration speed acceleration radius damage bonus period range slop "
    "missile_speed splash energy max_energy energy_regeneration sight shoot_range cooldown_scale",
    "layer weapon tags bonus_against hits hit_gap wind_up ally_bit enemy_bit",
    "hits_air",
)

# An outside engine fills `kind`, `alive`, `x`, `y`, `health`, `shield`, `energy` and `cooldown`, which is
# all that observations, masks, rewards and priors read. `lowest` belongs to the reward.
UNIT = _records(
    "x y radius "
    "vx vy "  # the move that it wants to make in this loop
    "pace "  # its speed so far, while it accelerates
    "health shield energy cooldown "
    "lowest "  # the health plus shield down to which damage has been paid
    "goal_x goal_y "  # where it walks when it has no target
    "post_x post_y",  # where an enemy left its way to fight
    "kind layer target "
    "wind_up "  # loops until its attack is released; 0 if none is under way
    "shot_target shot_wait "  # a missile or second hit, and the loops until it lands
    "shield_wait "  # loops until its shield regenerates
    "scan_wait "  # loops until an enemy looks for a target
    "attacker "  # who hit it in this loop
    "side "  # 1 or -1 while it goes round an obstacle to the left or right
    "heading "  # of an ally's move, as an index into HEADINGS
    "falter "  # loops that it stands once its way is free, having been forced backwards
    "fired_at",  # whom it hit or healed in this step, for pictures
    "alive ally walking "
    "busy "  # it has a target or somewhere to go, so friends cannot push it
    "ordered",  # a hunting enemy was sent after its target, and takes no other
)


@inlined
def squared_distance(a: Record, b: Record) -> float:
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)


@inlined
def within(a: Record, b: Record, gap: float) -> bool:
    """Whether the edges of two units are at most `gap` apart."""
    reach = gap + a.radius + b.radius
    return squared_distance(a, b) <= reach * reach


@kernel
def enlist(unit: Record, kinds: np.ndarray, index: int, ally: bool) -> None:
    """Make `unit` a fresh one of kind `index`, with no orders."""
    kind = kinds[index]
    unit.kind, unit.layer, unit.radius, unit.ally, unit.alive = index, kind.layer, kind.radius, ally, True
    unit.health, unit.shield, unit.energy = kind.health, kind.shield, kind.energy
    unit.x = unit.y = unit.vx = unit.vy = unit.pace = unit.cooldown = 0.0
    unit.goal_x = unit.goal_y = unit.post_x = unit.post_y = 0.0
    unit.target = unit.shot_target = unit.attacker = unit.fired_at = NOBODY
    unit.wind_up = unit.shot_wait = unit.shield_wait = unit.scan_wait = 0
    unit.side = unit.heading = unit.falter = 0
    unit.walking = unit.busy = unit.ordered = False
