"""Unit types: the game's, from the file of a version of the rules, and a scenario's own."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ptmc_envs import schema
from ptmc_envs.families.combat import world
from ptmc_envs.families.combat.terrain import MAX_WALL_GAP
from ptmc_envs.families.combat.versions import rules_of
from ptmc_envs.families.combat.world import LOOPS_A_SECOND
from ptmc_envs.schema import InputError, field

MAX_POINTS = 100_000
LAYERS = {"ground": world.GROUND, "tall": world.TALL, "air": world.AIR}
WEAPONS = {"single": world.SINGLE, "beam": world.BEAM, "blast": world.BLAST, "heal": world.HEAL}
TAGS = {"none": 0, "light": world.LIGHT, "armored": world.ARMORED, "biological": world.BIOLOGICAL}


@dataclass(frozen=True)
class UnitType:
    """A type's data. Lengths are in cells, and times in seconds at normal game speed."""

    health: float = field(help="when unhurt", low=1, high=MAX_POINTS)
    speed: float = field(help="0 is a building", high=6)
    radius: float = field(help="of its body", low=0.25, high=2)
    damage: float = field(help="of one hit; for a healer, health restored in a second", high=MAX_POINTS)
    range: float = field(help="of its weapon, from edge to edge", low=0.05, high=64)
    period: float = field(1.0, "between attacks", low=0.25, high=60)
    shield: float = field(0.0, "when full", high=MAX_POINTS)
    armor: float = field(0.0, "taken off each hit on its health", high=MAX_POINTS)
    regeneration: float = field(0.0, "health gained in a second", high=MAX_POINTS)
    acceleration: float = field(1000.0, "speed gained in a second", low=0.1, high=1000)
    layer: Literal["ground", "tall", "air"] = field("ground", "whom it collides with, and what can hit it")
    tags: list[str] = dataclasses.field(default_factory=list)
    weapon: Literal["single", "beam", "blast", "heal"] = field("single", "how its attack works")
    bonus: float = field(0.0, "more damage against one tag", high=MAX_POINTS)
    bonus_against: Literal["none", "light", "armored", "biological"] = field("none", "that tag")
    hits: int = field(1, "in one attack", low=1, high=2)
    hit_gap: float = field(0.0, "between two hits", high=60)
    wind_up: float = field(0.0, "from the start of an attack to its release", high=60)
    slop: float = field(1.0, "extra range for an attack that has begun", high=64)
    missile_speed: float = field(0.0, "0 is an instant hit", high=1000)
    splash: float = field(0.0, "radius of a beam or blast", high=64)
    hits_air: bool = field(False, "whether it can attack flyers")
    energy: float = field(0.0, "a healer's, at the start", high=MAX_POINTS)
    max_energy: float = field(0.0, "a healer's, at most", high=MAX_POINTS)
    energy_regeneration: float = field(0.0, "energy gained in a second", high=MAX_POINTS)
    sight: float = field(9.0, "how far it observes, with unit_ranges", low=1, high=100)
    shoot_range: float = field(6.0, "how far it may aim, with unit_ranges", low=1, high=100)
    cooldown_scale: float = field(15.0, "the divisor of its cooldown in the state", low=1, high=1000)

    scan_range: float = field(
        5.0, "how far an enemy looks for targets, beyond its range", high=64, added=True
    )
    backswing: float = field(0.0, "how long it stands after its last hit", high=60, added=True)
    wall_gap: float = field(MAX_WALL_GAP, "from its centre to a wall", 0.25, MAX_WALL_GAP, added=True)
    melee_period: float = field(0.0, "the period against a target within 0.5, if not 0", high=60, added=True)
    melee_wind_up: float = field(0.0, "the wind-up that goes with it", high=60, added=True)
    beam_delay: float = field(0.0, "from a beam's release to its damage", high=60, added=True)
    turns: bool = field(False, "whether it must turn to face its target", added=True)
    glides: bool = field(False, "whether it brakes no faster than it accelerates", added=True)
    threatens: bool = field(False, "whether enemies always count it as attacking them", added=True)
    fires_unordered: bool = field(False, "whether an ally attacks without an order", added=True)

    def __post_init__(self) -> None:
        for tag in self.tags:
            schema.check("tag", tag, Literal["light", "armored", "biological"])
        if self.wind_up + self.hit_gap > self.period / 2:
            raise InputError("'wind_up' and 'hit_gap' together must be at most half of 'period'")
        if self.melee_period and self.melee_period < max(0.25, 2 * (self.melee_wind_up + self.hit_gap)):
            raise InputError("'melee_period' must be 0, or at least 0.25 and twice 'melee_wind_up'")
        if self.energy > self.max_energy or (self.weapon == "heal" and self.max_energy == 0):
            raise InputError("'max_energy' must be at least 'energy', and above 0 for a healer")
        if 0 < self.missile_speed < 1:
            raise InputError("'missile_speed' must be 0, for an instant hit, or at least 1")

    @property
    def supports(self) -> bool:
        """Whether a drawn team may not consist of this type alone."""
        return self.weapon in ("heal", "blast")

    def in_loops(self) -> dict[str, Any]:
        """The fields of a `world.KIND` record."""
        values = dataclasses.asdict(self)
        for rate in ("speed", "regeneration", "energy_regeneration", "missile_speed"):
            values[rate] /= LOOPS_A_SECOND
        for period in ("period", "melee_period"):
            values[period] *= LOOPS_A_SECOND
        for wait in ("wind_up", "melee_wind_up", "hit_gap", "backswing", "beam_delay"):
            values[wait] = math.ceil(values[wait] * LOOPS_A_SECOND)
        return values | {
            "damage": self.damage / LOOPS_A_SECOND if self.weapon == "heal" else self.damage,
            "acceleration": self.acceleration / LOOPS_A_SECOND**2,
            "scan_range": max(self.scan_range, self.range),
            "wall_gap": min(self.wall_gap, self.radius),
            "layer": LAYERS[self.layer],
            "weapon": WEAPONS[self.weapon],
            "tags": sum({TAGS[tag] for tag in self.tags}),
            "bonus_against": TAGS[self.bonus_against],
        }


class Sides(NamedTuple):
    """A type on each side. SMAC's maps give the agents copies of the game's units, and a few of them differ.

    Attributes:
        ally: The type as the agents have it.
        enemy: The type as the enemies have it; the same object unless it differs.
    """

    ally: UnitType
    enemy: UnitType


def unit_types(version: int, own: Mapping[str, Any]) -> dict[str, Sides]:
    """Every type that a scenario can name.

    Args:
        version: Of the rules, which holds the stock types.
        own: The scenario's `units`. Each changes a stock type or adds a new one, for both sides.
    """
    stock = rules_of(version).units
    types = {name: _build(values, {}) for name, values in stock.items()}
    for name, given in own.items():
        try:
            changes = dict(schema.check(name, given, dict))
            if "base" in changes and schema.check("base", changes["base"], str) not in stock:
                raise schema.unknown("unit", changes["base"], stock)
            base = stock.get(changes.pop("base", name), {})
            if version == 0:
                _refuse_later_fields(changes)
            types[name] = _build(base, changes)
        except InputError as error:
            raise InputError(f"unit {name!r}: {error}") from None
    return types


def _build(stock: Mapping[str, Any], changes: Mapping[str, Any]) -> Sides:
    """A stock type's table may hold a table `enemy`, of the fields that differ on that side."""
    shared = {name: value for name, value in stock.items() if name != "enemy"}
    ally = schema.build(UnitType, {**shared, **changes})
    enemy = schema.build(UnitType, {**shared, **stock.get("enemy", {}), **changes})
    return Sides(ally, ally if enemy == ally else enemy)


def _refuse_later_fields(changes: Mapping[str, Any]) -> None:
    for declared in dataclasses.fields(UnitType):
        if declared.metadata.get("added") and declared.name in changes:
            raise InputError(f"'{declared.name}' is not in version 0 of the rules; add 'version = 1'")
