"""SMAClite's units: its standard ones are our stock types, and a custom one is read from its own file."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ptmc_envs import schema
from ptmc_envs.families.battle_files.spelling import UnitNames
from ptmc_envs.families.combat.scenario import DRAWN
from ptmc_envs.families.combat.unit_types import MAX_POINTS, TAGS
from ptmc_envs.families.combat.versions import NEWEST, rules_of
from ptmc_envs.families.combat.weapons import BEAM_HALF_LENGTH
from ptmc_envs.families.combat.world import LOOPS_A_SECOND
from ptmc_envs.schema import InputError, field
from ptmc_envs.task.documents import read_document

FASTER = 1.4  # SMAClite's speeds and periods are the game's at "faster" speed, and ours at normal speed
MELEE_RANGE = 0.1
MAX_REACH = 64.0
MIN_COOLDOWN = 0.18  # our least period, at that speed
_LAYERS = {"GROUND": "ground", "AIR": "air", "COLOSSUS": "tall"}
_Attribute = Literal[
    "LIGHT", "ARMORED", "BIOLOGICAL", "MASSIVE", "MECHANICAL", "PSIONIC", "STRUCTURE", "HEROIC"
]
_Plane = Literal["GROUND", "AIR", "COLOSSUS"]


@dataclass(frozen=True)
class _Stats:
    """A unit's file, with the limits of our unit types."""

    attributes: list[str]
    valid_targets: list[str]
    hp: float = field(low=1, high=MAX_POINTS)
    armor: float = field(high=MAX_POINTS)
    damage: float = field(high=MAX_POINTS)
    cooldown: float = field(high=42)
    speed: float = field(high=8.4)
    attack_range: float = field(low=0.05, high=MAX_REACH)
    size: float = field(low=0.5, high=4)
    name: str = ""  # SMAClite replaces it by the file's
    shield: float = field(0.0, high=MAX_POINTS)
    energy: float = field(0.0, high=MAX_POINTS)
    starting_energy: float = field(0.0, high=MAX_POINTS)
    attacks: int = field(1, low=1, high=2)
    combat_type: Literal["DAMAGE", "HEALING"] = "DAMAGE"
    minimum_scan_range: float = 5.0
    bonuses: dict[str, float] = dataclasses.field(default_factory=dict)
    plane: _Plane = "GROUND"
    hp_regen: float = field(0.0, high=MAX_POINTS)
    targeter: Literal["STANDARD", "KAMIKAZE", "LASER_BEAM", "HEAL"] = "STANDARD"
    targeter_kwargs: dict[str, float] = dataclasses.field(default_factory=dict)


class Catalogue:
    """The units that one scenario names.

    Args:
        folder: The scenario's `custom_unit_path`.
        file: The scenario's own file, if it has one.

    Attributes:
        custom: The fields of each custom type that has been named so far.
    """

    def __init__(self, folder: str, file: Path | None) -> None:
        # SMAClite starts from the working directory, which is usually one that holds the scenario.
        starts = [Path.cwd(), *(file.resolve().parents if file else ())]
        self._folders = [start / folder.replace("\\", "/") for start in starts]
        self._folder = folder
        self._stock = rules_of(NEWEST).units
        self._files: dict[str, Path] = {}
        self.custom: dict[str, dict[str, Any]] = {}

    def name_of(self, typed: str) -> str:
        """Our name for a unit. A custom one's file is read when it is first named.

        Args:
            typed: A standard unit in capitals, or the name of a file, with or without ".json".
        """
        if typed.isupper() and typed.lower() in self._stock:
            return typed.lower()
        file_name = f"{typed.removesuffix('.json')}.json"
        try:
            file = next(
                (folder / file_name for folder in self._folders if (folder / file_name).is_file()), None
            )
        except OSError as error:
            raise InputError(f"cannot look for unit {typed!r} ({error.strerror})") from None
        if file is None:
            return self._stock_name(typed, file_name)
        name = f"custom_{file.stem}" if file.stem.lower() in (*self._stock, DRAWN) else file.stem
        if self._files.setdefault(name, file.resolve()) != file.resolve():
            raise InputError(f"two units' files are called {file.name}; rename one")
        try:
            self.custom[name] = _unit_fields(read_document(file))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        return name

    def _stock_name(self, typed: str, file_name: str) -> str:
        """Where there are custom units, a missing file must not be replaced by the stock type of its name."""
        try:
            name = UnitNames({}).of("units", typed)
        except InputError:
            name = None
        if name is None or self._folder != ".":
            unknown = schema.unknown("unit", typed, [stock.upper() for stock in self._stock])
            raise InputError(f"there is no {file_name} in 'custom_unit_path' {self._folder!r}: {unknown}")
        return name

    def has_shield(self, name: str) -> bool:
        """Whether a unit has a shield.

        Args:
            name: A result of `name_of`.
        """
        return (self.custom.get(name) or self._stock[name]).get("shield", 0) > 0


def _unit_fields(table: dict[str, Any]) -> dict[str, Any]:
    values = {name: value.upper() if isinstance(value, str) else value for name, value in table.items()}
    if values.get("attack_range") == "MELEE":
        values["attack_range"] = MELEE_RANGE
    stats = schema.build(_Stats, values)
    attributes = [
        schema.check("attribute", str(word).upper(), _Attribute).lower() for word in stats.attributes
    ]
    planes = [
        schema.check("plane in valid_targets", str(word).upper(), _Plane) for word in stats.valid_targets
    ]
    if "GROUND" not in planes:
        raise InputError("'valid_targets' without GROUND has no counterpart: every weapon hits the ground")
    fields = {
        "health": stats.hp,
        "shield": stats.shield,
        "armor": stats.armor,
        "regeneration": round(stats.hp_regen / FASTER, 4),
        "speed": round(stats.speed / FASTER, 4),
        "radius": stats.size / 2,
        "layer": _LAYERS[stats.plane],
        "tags": [word for word in attributes if word in TAGS],
        "range": stats.attack_range,
        "scan_range": min(stats.minimum_scan_range, MAX_REACH),
    }
    if (stats.combat_type == "HEALING") != (stats.targeter == "HEAL"):
        raise InputError("'combat_type' HEALING and 'targeter' HEAL have a counterpart only together")
    if stats.targeter == "HEAL":
        return fields | _healing(stats)
    period = round(schema.check("cooldown", stats.cooldown, float, low=MIN_COOLDOWN) * FASTER, 4)
    attack = {"damage": stats.damage, "hits": stats.attacks, "hits_air": "AIR" in planes, "period": period}
    return fields | attack | {"cooldown_scale": period * LOOPS_A_SECOND} | _bonus(stats) | _splash(stats)


def _healing(stats: _Stats) -> dict[str, Any]:
    """Every healer of SMAClite's heals and recharges as the medivac does."""
    if not stats.starting_energy <= stats.energy > 0:
        raise InputError("a healer's 'energy' must be above 0, and at least its 'starting_energy'")
    medivac = rules_of(NEWEST).units["medivac"]
    shared = {name: medivac[name] for name in ("weapon", "damage", "energy_regeneration", "threatens")}
    return shared | {"energy": stats.starting_energy, "max_energy": stats.energy}


def _bonus(stats: _Stats) -> dict[str, Any]:
    bonuses = {
        word.lower(): schema.check(f"bonuses.{word}", amount, float, high=MAX_POINTS)
        for word, amount in stats.bonuses.items()
        if amount != 0
    }
    if not bonuses:
        return {}
    against, amount = bonuses.popitem()
    if bonuses or against not in TAGS:
        raise InputError(
            "'bonuses' has a counterpart only for one of LIGHT, ARMORED and BIOLOGICAL at a time"
        )
    return {"bonus": amount, "bonus_against": against}


def _splash(stats: _Stats) -> dict[str, Any]:
    wanted = {"KAMIKAZE": ["radius"], "LASER_BEAM": ["height", "width"]}.get(stats.targeter, [])
    if sorted(stats.targeter_kwargs) != wanted:
        raise InputError(
            f"'targeter_kwargs' must hold {' and '.join(wanted) or 'nothing'} for {stats.targeter}"
        )
    sizes = {
        name: schema.check(f"targeter_kwargs.{name}", size, float, high=MAX_REACH)
        for name, size in stats.targeter_kwargs.items()
    }
    if stats.targeter == "KAMIKAZE":
        if stats.attacks > 1:
            raise InputError("'attacks' above 1 has no counterpart for KAMIKAZE; raise 'damage' instead")
        return {"weapon": "blast", "splash": sizes["radius"]}
    if stats.targeter == "LASER_BEAM":
        width = 2 * BEAM_HALF_LENGTH + sizes["height"]
        if not math.isclose(sizes["width"], width):
            raise InputError(
                f"'targeter_kwargs.width' has no counterpart: a beam of this height is {width:g} wide"
            )
        return {"weapon": "beam", "splash": sizes["height"] / 2}
    return {}
