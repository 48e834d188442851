"""What passes between a batch and its games, and the game's numbers for units and abilities."""

from typing import Any, NamedTuple

# The players.
ALLY = 1
ENEMY = 2

# The abilities.
STOP = 4
MOVE = 16
ATTACK = 23
HEAL = 386


class StockType(NamedTuple):
    """One of the game's own unit types. Enemies have these; allies are passive copies that each map defines.

    Attributes:
        race: The protocol's name for its race.
        type_id: Its number in the protocol.
    """

    race: str
    type_id: int


UNITS = {
    "baneling": StockType("Zerg", 9),
    "colossus": StockType("Protoss", 4),
    "hydralisk": StockType("Zerg", 107),
    "marauder": StockType("Terran", 51),
    "marine": StockType("Terran", 48),
    "medivac": StockType("Terran", 54),
    "spine_crawler": StockType("Zerg", 98),
    "stalker": StockType("Protoss", 74),
    "zealot": StockType("Protoss", 73),
    "zergling": StockType("Zerg", 105),
}
ENEMY_NAMES = {stock.type_id: name for name, stock in UNITS.items()}
BUILDING = "spine_crawler"
FLAT_MAP_ALLIES = sorted(set(UNITS) - {BUILDING})  # the last type ids of SMACv2's map, in this order


class Setup(NamedTuple):
    """What stays the same for as long as a game runs.

    Attributes:
        map: The map's name.
        spawned_allies: How many allies of each type the map's script makes.
        spawned_enemies: How many enemies of each type it makes.
        races: The allies' race and the enemies'.
        version: The game's version, or "" for the newest.
        replay_dir: Where every replay is written, or "" to write them only on request.
        timeout: The seconds to wait for the game to start.
        instead: What to advise someone who lacks the game.
    """

    map: str
    spawned_allies: dict[str, int]
    spawned_enemies: dict[str, int]
    races: tuple[str, str]
    version: str
    replay_dir: str
    timeout: float
    instead: str


class Recruit(NamedTuple):
    """A unit that the game is asked to create.

    Attributes:
        name: Its type.
        x: Where it should stand, in cells from the west.
        y: The same, from the south.
    """

    name: str
    x: float
    y: float


class Unit(NamedTuple):
    """A unit as the game reports it.

    Attributes:
        tag: The number by which the game knows it.
        owner: ALLY or ENEMY.
        name: Its type, or "" for one that we do not know.
        x: Cells from the west.
        y: Cells from the south.
        health: Its hit points.
        max_health: Its hit points when unhurt.
        shield: Its shield points.
        energy: A healer's energy.
        cooldown: Game loops until it can attack again.
    """

    tag: int
    owner: int
    name: str
    x: float
    y: float
    health: float
    max_health: float
    shield: float
    energy: float
    cooldown: float


class Order(NamedTuple):
    """A command to one unit, or to a group.

    Attributes:
        tags: The tags of those who are to obey it.
        ability: STOP, MOVE, ATTACK or HEAL.
        target: Another unit's tag, a point, or None.
    """

    tags: tuple[int, ...]
    ability: int
    target: int | tuple[float, float] | None = None


def read_unit(raw: Any, name: str) -> Unit:
    """Copy what we use out of the protocol's message.

    Args:
        raw: The protocol's `Unit` message.
        name: The name of its type.
    """
    return Unit(
        tag=raw.tag,
        owner=raw.owner,
        name=name,
        x=raw.pos.x,
        y=raw.pos.y,
        health=raw.health,
        max_health=raw.health_max,
        shield=raw.shield,
        energy=raw.energy,
        cooldown=raw.weapon_cooldown,
    )
