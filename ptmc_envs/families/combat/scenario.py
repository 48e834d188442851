"""The fields of a combat scenario file."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from ptmc_envs import schema
from ptmc_envs.families.combat.options import Options
from ptmc_envs.families.combat.versions import NEWEST, Rules, rules_of
from ptmc_envs.schema import InputError, field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT, read_points

MAX_TEAM = 100
MAX_OWN_TYPES = 32
MAX_WEIGHT = 1e6
DRAWN = "drawn"  # in place of a unit's name: drawn from `pool` at each reset


@dataclass(frozen=True)
class Scenario(Options):
    """One battle: teams, ground, starts, observations and rewards. docs/combat-maps.md has an example.

    Attributes:
        allies: The count of each type that the agents play.
        enemies: The count of each type that they fight.
        pool: The weight of each type in a drawn team.
        units: Changed and new unit types.
        ally_spawn: One [x, y] for the side, for each type or for each unit.
        enemy_spawn: The same for the enemies.
        enemy_goal: The [x, y] of the attack-move.
        ally_types: The order of the allies' type bits.
        enemy_types: The order of the enemies' type bits.
        tacit_thresholds: The level of each case of the prior at which pre-training ends.
        creation_order: The types, in the order in which they spawn.
        enemy_goal_end: If given, each episode's goal is drawn on the line from `enemy_goal` to this [x, y].
    """

    allies: dict[str, int]
    enemies: dict[str, int]
    pool: dict[str, float] = dataclasses.field(default_factory=dict)
    units: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    terrain: str = field("open", "the name of a stock terrain, or rows of cells")
    episode_limit: int = field(200, "in steps", low=1, high=MAX_EPISODE_LIMIT)

    start: Literal["fixed", "random", "reflect_or_surround"] = field("fixed", "how units are placed")
    ally_spawn: list[list[float]] = dataclasses.field(default_factory=list)
    enemy_spawn: list[list[float]] = dataclasses.field(default_factory=list)
    ally_spacing: float = field(9.0, "in a random start, the least distance between allies", high=1000)
    enemy_spacing: float = field(9.0, "and between an ally and an enemy", high=1000)
    reflect_chance: float = field(0.5, "of SMACv2's reflected start", high=1)
    enemy_behaviour: Literal["attack_move", "hunt"] = field("attack_move", "of an enemy with no target")
    enemy_goal: list[float] = dataclasses.field(default_factory=list)

    ally_types: list[str] = dataclasses.field(default_factory=list)
    enemy_types: list[str] = dataclasses.field(default_factory=list)
    own_position: bool = field(False, "whether an agent observes its own x and y")
    unit_ranges: bool = field(False, "whether each type has its own sight and shooting range")

    damage_reward: Literal["lowest", "smac", "smacv2"] = field("lowest", "which damage is paid for")
    kill_reward: float = field(10.0, "before scaling", high=1_000_000)
    win_reward: float = field(200.0, "before scaling", high=1_000_000)

    tacit_alpha: float = field(0.5, "the wanted distance in a group, as a share of sight", 0.01, 0.99)
    tacit_beta: float = field(1.5, "the distance of full weight, as a multiple of sight", 1.01, 100)
    tacit_thresholds: list[float] = dataclasses.field(default_factory=lambda: [0.75, 0.85, 0.85, 0.85])

    version: int = field(0, "of the rules and the stock unit data", high=NEWEST, added=True)
    creation_order: list[str] = dataclasses.field(default_factory=list, metadata={"added": True})
    enemy_goal_end: list[float] = dataclasses.field(default_factory=list, metadata={"added": True})

    def __post_init__(self) -> None:
        for name, value in self._plain_collections().items():
            object.__setattr__(self, name, value)
        if len(self.tacit_thresholds) != 4:
            raise InputError("'tacit_thresholds' must hold 4 numbers, one for each of cases a to d")
        if len(self.units) > MAX_OWN_TYPES:
            raise InputError(f"'units' has {len(self.units)} entries, over the limit of {MAX_OWN_TYPES}")
        if self.enemy_goal_end and not self.enemy_goal:
            raise InputError("'enemy_goal_end' is one end of a line, and needs 'enemy_goal' as the other")
        named = {*self.allies, *self.enemies}
        if named != {DRAWN} if self.drawn else DRAWN in named:
            raise InputError(f"drawn teams need a 'pool', and both 'allies' and 'enemies' as {{{DRAWN} = n}}")

    def _plain_collections(self) -> dict[str, Any]:
        """A checked copy of each list and table, of plain values that JSON can store."""
        plain: dict[str, Any] = {name: _team(name, getattr(self, name)) for name in ("allies", "enemies")}
        plain["pool"] = {
            unit: schema.check(f"pool.{unit}", weight, float, high=MAX_WEIGHT)
            for unit, weight in self.pool.items()
        }
        plain["tacit_thresholds"] = [
            schema.check("tacit_thresholds", value, float, high=1) for value in self.tacit_thresholds
        ]
        for name in ("ally_types", "enemy_types", "creation_order"):
            plain[name] = [schema.check(name, unit, str) for unit in getattr(self, name)]
        for name in ("ally_spawn", "enemy_spawn"):
            points = getattr(self, name)
            plain[name] = read_points(name, points, len(points)).tolist()
        for name in ("enemy_goal", "enemy_goal_end"):
            if point := getattr(self, name):
                plain[name] = read_points(name, [point], 1)[0].tolist()
        return plain

    @property
    def rules(self) -> Rules:
        """The switches and unit data of its version."""
        return rules_of(self.version)

    @property
    def drawn(self) -> bool:
        """Whether the teams are drawn from `pool` at each reset."""
        return bool(self.pool)

    @property
    def n_allies(self) -> int:
        """The number of agents."""
        return sum(self.allies.values())

    @property
    def n_enemies(self) -> int:
        """The number of enemies."""
        return sum(self.enemies.values())

    def in_creation_order(self, team: dict[str, int]) -> list[str]:
        """A team's types, as `creation_order` has them. Any that it leaves out follow alphabetically.

        Args:
            team: `allies` or `enemies`.
        """
        return [name for name in dict.fromkeys([*self.creation_order, *sorted(team)]) if name in team]


def _team(name: str, given: dict[str, Any]) -> dict[str, int]:
    team = {unit: schema.check(f"{name}.{unit}", count, int, 1, MAX_TEAM) for unit, count in given.items()}
    if not 1 <= sum(team.values()) <= MAX_TEAM:
        raise InputError(f"'{name}' must hold 1 to {MAX_TEAM} units, not {sum(team.values())}")
    return team
