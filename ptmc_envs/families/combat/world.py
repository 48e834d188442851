"""The records that the kernels work on.

A battle is one row of UNIT records, allies first. Lengths are in cells and times in game loops, of which
a second has 16 and a step 8. Kernels use only arithmetic and square roots on float64, so an episode is the
same on every machine and with the JIT off.

Shapes: B battles, U units in a battle, N allies, M enemies, K kinds of unit.
"""

from typing import Any, NamedTuple

import numpy as np

from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.task.kernels import kernel

LOOPS_A_SECOND = 16
LOOPS_A_STEP = 8
NO_OP, STOP, NORTH, SOUTH, EAST, WEST, FIRST_TARGET = range(7)
HEADINGS = ((0.0, 1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0))
NOBODY = -1
GROUND, TALL, AIR = range(3)  # a unit collides only within its layer, and never in the air
SINGLE, BEAM, BLAST, HEAL = range(4)
LIGHT, ARMORED, BIOLOGICAL = (1 << bit for bit in range(3))
TOLERANCE = 1e-9

Record = Any  # one element of a KIND, UNIT or RULES array


def _records(floats: str, integers: str, flags: str) -> np.dtype:
    groups = ((floats, "f8"), (integers, "i2"), (flags, "?"))
    fields = [(name, code) for names, code in groups for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


# The switches of `versions.Rules` that a step reads.
RULES = _records("", "", "steers ranks_threats healers_stay checks_orders regenerates_by_step hunt")

# A unit type, as `unit_types.UnitType` describes it, in loops.
KIND = _records(
    "health shield armor regeneration speed acceleration radius wall_gap damage bonus period melee_period "
    "range scan_range slop missile_speed splash energy max_energy energy_regeneration sight shoot_range "
    "cooldown_scale",
    "layer weapon tags bonus_against hits hit_gap wind_up melee_wind_up backswing beam_delay "
    "ally_bit enemy_bit "  # its place in each side's one-hot type, or -1
    "as_enemy",  # the kind that an enemy of this type has
    "hits_air turns glides threatens fires_unordered",
)

# An outside engine fills `kind`, `alive`, `x`, `y`, `health`, `shield`, `energy` and `cooldown`, which is
# all that observations, masks, rewards and priors read. `lowest` belongs to the reward.
UNIT = _records(
    "x y radius "
    "vx vy "  # the move that it wants to make in this loop; while it stands, the way that it faces
    "pace "  # its speed so far, while it accelerates
    "health shield energy cooldown "
    "lowest "  # the health plus shield down to which damage has been paid
    "goal_x goal_y "  # where it walks when it has no target
    "post_x post_y "  # where an enemy left its way to fight
    "way",  # how far it has to go, if it has just set a course; otherwise 0
    "kind layer target "
    "wind_up "  # loops until its attack is released; 0 if none is under way
    "shot_target shot_wait "  # a missile or second hit, and the loops until it lands
    "shield_wait "  # loops until its shield regenerates
    "scan_wait "  # loops until an enemy looks for a target
    "attacker "  # who hit it in this loop
    "side "  # 1 or -1 while it goes round an obstacle to the left or right
    "heading "  # of an ally's move, as an index into HEADINGS
    "falter "  # loops that it stands once its way is free, having been forced backwards
    "fired_at "  # whom it hit or healed in this step, for pictures
    "wakes "  # the loop of this step in which it next has something to decide
    "waited "  # the loops of this step that its waits have counted
    "standstill "  # loops that it must stand, as after an attack
    "burner burn_wait",  # whose beam has crossed it, and the loops until that hurts
    "alive ally walking "
    "busy "  # it has a target or somewhere to go, so friends cannot push it
    "on_course "  # its move holds until the next course is set
    "drifts "  # it walks on until it wakes, with no need to look for walls
    "ordered",  # a hunting enemy was sent after its target, and takes no other
)
# Version 0 of the rules never reads these fields, and its snapshots do not hold them.
SINCE_VERSION_1 = ("way", "wakes", "waited", "standstill", "burner", "burn_wait", "on_course", "drifts")


class Setting(NamedTuple):
    """What all battles of a batch share, in the order in which `rules.step` takes it.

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
def squared_distance(unit: Record, other: Record) -> float:
    """The square of the distance between two centres.

    Args:
        unit: One unit.
        other: Another.
    """
    dx = unit.x - other.x
    dy = unit.y - other.y
    return dx * dx + dy * dy


@inner_inlined
def within(unit: Record, other: Record, gap: float) -> bool:
    """Whether the edges of two units are at most `gap` apart.

    Args:
        unit: One unit.
        other: Another.
        gap: The distance from edge to edge.
    """
    reach = gap + unit.radius + other.radius
    return squared_distance(unit, other) <= reach * reach


@kernel
def enlist(unit: Record, kinds: np.ndarray, index: int, ally: bool) -> None:
    """Make `unit` a fresh one, with no orders.

    Args:
        unit: The UNIT record to fill.
        kinds: KIND records, [K].
        index: Its type's place in `kinds`. An enemy gets the enemies' kind of that type.
        ally: Whether it is on the agents' side.
    """
    unit.kind = index if ally else kinds[index].as_enemy
    kind = kinds[unit.kind]
    unit.layer = kind.layer
    unit.radius = kind.radius
    unit.health = kind.health
    unit.shield = kind.shield
    unit.energy = kind.energy
    unit.ally = ally
    unit.alive = True
    unit.x = unit.y = unit.vx = unit.vy = unit.pace = unit.way = unit.cooldown = 0.0
    unit.goal_x = unit.goal_y = unit.post_x = unit.post_y = 0.0
    unit.target = unit.shot_target = unit.attacker = unit.fired_at = unit.burner = NOBODY
    unit.wind_up = unit.standstill = unit.shot_wait = unit.burn_wait = unit.shield_wait = unit.scan_wait = 0
    unit.side = unit.heading = unit.falter = unit.wakes = unit.waited = 0
    unit.walking = unit.busy = unit.on_course = unit.drifts = unit.ordered = False
