"""A combat scenario that names a map of the game, and what the game can follow of it."""

import functools
from dataclasses import dataclass

from ptmc_envs import registry, schema
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.versions import NEWEST
from ptmc_envs.families.starcraft import install
from ptmc_envs.families.starcraft.messages import BUILDING, FLAT_MAP_ALLIES, UNITS
from ptmc_envs.registry import FLAT_MAP
from ptmc_envs.schema import InputError, field, read_table
from ptmc_envs.task.engines.pool import Patience
from ptmc_envs.task.scenario import MAPS

FIXED_BUILDING = f"the game cannot place a {BUILDING}; it can only stay where its map has it"


@functools.cache
def stock_scenario(name: str, version: int = NEWEST) -> Scenario:
    """One of the simulator's own scenarios.

    Args:
        name: Such as "3m" or "zerg_5_vs_5".
        version: The version of the rules. A map that this version lacks is read from the newest.
    """
    path = MAPS / registry.combat_file(name, version)
    if not path.exists():
        path = MAPS / registry.combat_file(name, NEWEST)
    fields = {key: value for key, value in read_table(path).items() if key not in ("format", "family")}
    return schema.build(Scenario, fields)


@dataclass(frozen=True)
class GameScenario(Patience, Scenario):
    """A battle on the game. It refuses what only the simulator can do."""

    game_map: str = field("", "one of SMAC's maps, or SMACv2's 32x32_flat")
    # Any type gets as far as `__post_init__`, which tells someone who gave a number what to write.
    game_version: object = field("", "as text, such as 4.10.0; the newest that is installed if empty")
    replay_dir: str = field("", "where every game writes its replays")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.game_map not in registry.GAME_MAPS:
            raise schema.unknown("game_map", self.game_map, registry.GAME_MAPS)
        install.require_version_text(self.game_version)
        if self.units:
            raise InputError("the game's units cannot be changed; 'units' is for the simulator")
        if self.capabilities:
            raise InputError(
                f"'{self.capabilities[0]}' is for the simulator; on the game, upstream's own code offers it, "
                "as smac:<map> or smacv2:<scenario>"
            )
        terrain = self.stock.terrain if self.stock else "open"
        if self.terrain != terrain:
            raise InputError(f"the terrain of {self.game_map} is {terrain!r}, and cannot be changed")
        offered = list(self.stock.allies) if self.stock else FLAT_MAP_ALLIES
        if strangers := set(self.pool or self.allies) - set(offered):
            raise InputError(f"{self.game_map} has allied {', '.join(offered)} only, not {min(strangers)}")
        if not self.stock and self.enemy_behaviour != "hunt":
            raise InputError(f"the script of {FLAT_MAP} sends the enemies hunting, so they must 'hunt'")
        if BUILDING in self.enemies and not self._as_stock("enemies", "enemy_spawn"):
            raise InputError(FIXED_BUILDING)

    @property
    def stock(self) -> Scenario | None:
        """What the map's own script plays. It is None for SMACv2's map, which spawns nothing."""
        return None if self.game_map == FLAT_MAP else stock_scenario(self.game_map, self.version)

    @property
    def map_spawns_allies(self) -> bool:
        """Whether the allies that the map's script makes are those of this scenario."""
        return self._as_stock("start", "allies", "ally_spawn")

    @property
    def map_spawns_enemies(self) -> bool:
        """Whether the enemies that the map's script makes will do. Hunters can be given new orders."""
        if BUILDING in self.enemies:
            return True
        same_units = self._as_stock("start", "enemies", "enemy_spawn")
        return same_units and (self.enemy_behaviour == "hunt" or self.map_orders_enemies)

    @property
    def map_orders_enemies(self) -> bool:
        """Whether the order that the map's script gives its enemies is that of this scenario."""
        return self._as_stock("enemy_behaviour", "enemy_goal", "enemy_goal_end")

    def _as_stock(self, *names: str) -> bool:
        stock = self.stock
        return stock is not None and all(getattr(self, name) == getattr(stock, name) for name in names)

    @property
    def races(self) -> tuple[str, str]:
        """The allies' race and the enemies', by the protocol's names."""
        ally = min(self.pool or self.allies)
        enemy = min(self.pool or self.enemies)
        return UNITS[ally].race, UNITS[enemy].race

    @property
    def simulated(self) -> str:
        """The same task without the game, in words."""
        if self.stock is None:
            race = self.races[0].lower()
            return registry.simulator(f"SMACv2Sim-{race}_{self.n_allies}_vs_{self.n_enemies}")
        suffix = "-RandomStart" if self.start == "random" else ""
        return registry.simulator(f"SMACSim-{self.game_map}{suffix}")
