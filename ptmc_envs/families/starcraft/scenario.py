"""A combat scenario that names a map of the game, and what the game can follow of it."""

import functools
from dataclasses import dataclass

from ptmc_envs import registry, schema
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.starcraft import install
from ptmc_envs.families.starcraft.messages import BUILDING, FLAT_MAP_ALLIES, UNITS
from ptmc_envs.registry import FLAT_MAP
from ptmc_envs.schema import InputError, read_table
from ptmc_envs.task.engines.pool import Patience
from ptmc_envs.task.scenario import MAPS


@functools.cache
def stock_scenario(name: str) -> Scenario:
    """The simulator's scenario in maps/combat/<name>.toml."""
    table = read_table(MAPS / "combat" / f"{name}.toml")
    return schema.build(Scenario, {key: table[key] for key in table.keys() - {"format", "family"}})


@dataclass(frozen=True)
class GameScenario(Patience, Scenario):
    game_map: str = ""
    game_version: object = ""  # text; `__post_init__` explains to someone who gave a number
    replay_dir: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.game_map not in registry.GAME_MAPS:
            raise schema.unknown("game_map", self.game_map, registry.GAME_MAPS)
        install.require_version_text(self.game_version)
        if self.units:
            raise InputError("the game's units cannot be changed; 'units' is for the simulator")
        stock = self.stock
        terrain, offered = (stock.terrain, list(stock.allies)) if stock else ("open", FLAT_MAP_ALLIES)
        if self.terrain != terrain:
            raise InputError(f"the terrain of {self.game_map} is {terrain!r}, and cannot be changed")
        if strangers := {*(self.pool or self.allies)} - {*offered}:
            raise InputError(f"{self.game_map} has allied {', '.join(offered)} only, not {min(strangers)}")
        if not stock and self.enemy_behaviour != "hunt":
            raise InputError(f"the script of {FLAT_MAP} sends the enemies hunting, so they must 'hunt'")
        if BUILDING in self.enemies and not (
            stock and (self.enemies, self.enemy_spawn) == (stock.enemies, stock.enemy_spawn)
        ):
            raise InputError(f"the game cannot place a {BUILDING}; it can only stay where its map has it")

    @property
    def stock(self) -> Scenario | None:
        """What the map's own script plays, if anything."""
        return None if self.game_map == FLAT_MAP else stock_scenario(self.game_map)

    @property
    def map_spawns_allies(self) -> bool:
        return self._as_stock("start", "allies", "ally_spawn")

    @property
    def map_spawns_enemies(self) -> bool:
        goal = () if self.enemy_behaviour == "hunt" else ("enemy_goal",)
        return BUILDING in self.enemies or self._as_stock("start", "enemies", "enemy_spawn", *goal)

    def _as_stock(self, *fields: str) -> bool:
        return bool(self.stock) and all(getattr(self, name) == getattr(self.stock, name) for name in fields)

    @property
    def races(self) -> tuple[str, str]:
        ours, theirs = (UNITS[min(self.pool or team)][0] for team in (self.allies, self.enemies))
        return ours, theirs

    @property
    def simulated(self) -> str:
        """The same task without the game, in words."""
        if self.stock:
            name = f"SMACSim-{self.game_map}{'-RandomStart' if self.start == 'random' else ''}"
        else:
            name = f"SMACv2Sim-{self.races[0].lower()}_{self.n_allies}_vs_{self.n_enemies}"
        return registry.simulator(name)
