"""What passes between a batch and its games, and the game's numbers for units and abilities."""

from typing import Any, NamedTuple

ALLY, ENEMY = 1, 2  # the players
STOP, MOVE, ATTACK, HEAL = 4, 16, 23, 386

# Each unit's race and type id. Allies are passive copies, whose ids each map defines.
UNITS = {
    "baneling": ("Zerg", 9),
    "colossus": ("Protoss", 4),
    "hydralisk": ("Zerg", 107),
    "marauder": ("Terran", 51),
    "marine": ("Terran", 48),
    "medivac": ("Terran", 54),
    "spine_crawler": ("Zerg", 98),
    "stalker": ("Protoss", 74),
    "zealot": ("Protoss", 73),
    "zergling": ("Zerg", 105),
}
ENEMY_NAMES = {type_id: name for name, (_, type_id) in UNITS.items()}
FLAT_MAP_ALLIES = sorted(set(UNITS) - {"spine_crawler"})  # the last type ids of SMACv2's map, in this order


class Setup(NamedTuple):
    map: str
    spawned: tuple[dict[str, int], dict[str, int]]  # the allies and enemies that the map's script makes
    races: tuple[str, str]
    version: str
    replay_dir: str
    timeout: float
    instead: str  # what to play without the game


class Recruit(NamedTuple):
    name: str
    x: float
    y: float


class Unit(NamedTuple):
    tag: int
    owner: int
    name: str
    x: float
    y: float
    health: float
    shield: float
    energy: float
    cooldown: float


class Order(NamedTuple):
    tag: int
    ability: int
    target: int | tuple[float, float] | None = None  # a unit's tag or a point


def read_unit(raw: Any, name: str) -> Unit:
    """From the protocol's `Unit` message."""
    body = raw.health, raw.shield, raw.energy, raw.weapon_cooldown
    return Unit(raw.tag, raw.owner, name, raw.pos.x, raw.pos.y, *body)
