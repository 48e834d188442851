"""Unit types: the game's, from maps/combat/units.toml, and a scenario's own."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ptmc_envs import schema
from ptmc_envs.families.combat import world
from ptmc_envs.families.combat.world import LOOPS_A_SECOND
from ptmc_envs.schema import InputError, field, read_table
from ptmc_envs.task.scenario import MAPS

MAX_POINTS = 100_000
LAYERS = {"ground": world.GROUND, "tall": world.TALL, "air": world.AIR}
WEAPONS = {"single": world.SINGLE, "beam": world.BEAM, "blast": world.BLAST, "heal": world.HEAL}
TAGS = {"none": 0, "light": world.LIGHT, "armored": world.ARMORED, "biological": world.BIOLOGICAL}


@dataclass(frozen=True)
class UnitType:
    """Lengths in cells, times in seconds at normal game speed. docs/combat-maps.md explains each field."""

    health: float = field(low=1, high=MAX_POINTS)
    speed: float = field(high=6)
    radius: float = field(low=0.25, high=2)
    damage: float = field(high=MAX_POINTS)
    range: float = field(low=0.05, high=64)
    period: float = field(1.0, low=0.25, high=60)
    shield: float = field(0.0, high=MAX_POINTS)
    armor: float = field(0.0, high=MAX_POINTS)
    regeneration: float = field(0.0, high=MAX_POINTS)
    acceleration: float = field(1000.0, low=0.1, high=1000)
    layer: Literal["ground", "tall", "air"] = "ground"
    tags: list[str] = dataclasses.field(default_factory=list)
    weapon: Literal["single", "beam", "blast", "heal"] = "single"
    bonus: float = field(0.0, high=MAX_POINTS)
    bonus_against: Literal["none", "light", "armored", "biological"] = "none"
    hits: int = field(1, low=1, high=2)
    hit_gap: float = field(0.0, high=60)
    wind_up: float = field(0.0, high=60)
    slop: float = field(1.0, high=64)
    missile_speed: float = field(0.0, high=1000)
    splash: float = field(0.0, high=64)
    hits_air: bool = False
    energy: float = field(0.0, high=MAX_POINTS)
    max_energy: float = field(0.0, high=MAX_POINTS)
    energy_regeneration: float = field(0.0, high=MAX_POINTS)
    sight: float = field(9.0, low=1, high=100)
    shoot_range: float = field(6.0, low=1, high=100)
    cooldown_scale: float = field(15.0, low=1, high=1000)

    def __post_init__(self) -> None:
        for tag in self.tags:
            schema.check("tag", tag, Literal["light", "armored", "biological"])
        if self.wind_up + self.hit_gap > self.period / 2:
            raise InputError("'wind_up' and 'hit_gap' together must be at most half of 'period'")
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
        return values | {
            "damage": self.damage / LOOPS_A_SECOND if self.weapon == "heal" else self.damage,
            "acceleration": self.acceleration / LOOPS_A_SECOND**2,
            "period": self.period * LOOPS_A_SECOND,
            "wind_up": math.ceil(self.wind_up * LOOPS_A_SECOND),
            "hit_gap": math.ceil(self.hit_gap * LOOPS_A_SECOND),
            "layer": LAYERS[self.layer],
            "weapon": WEAPONS[self.weapon],
            "tags": sum({TAGS[tag] for tag in self.tags}),
            "bonus_against": TAGS[self.bonus_against],
        }


@functools.cache
def _stock() -> dict[str, UnitType]:
    table = read_table(MAPS / "combat" / "units.toml")
    return {name: schema.build(UnitType, values) for name, values in table.items()}


def unit_types(own: Mapping[str, Any]) -> dict[str, UnitType]:
    """The stock types and a scenario's `units`, each of which changes a stock type or adds a new one."""
    stock, types = _stock(), dict(_stock())
    for name, given in own.items():
        try:
            values = dict(schema.check(name, given, dict))
            if "base" in values and schema.check("base", values["base"], str) not in stock:
                raise schema.unknown("unit", values["base"], stock)
            base = stock.get(values.pop("base", name))
            types[name] = schema.build(UnitType, (dataclasses.asdict(base) if base else {}) | values)
        except InputError as error:
            raise InputError(f"unit {name!r}: {error}") from None
    return types
