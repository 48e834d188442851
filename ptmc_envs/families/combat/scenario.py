"""The fields of a combat scenario file. docs/combat-maps.md explains each."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from ptmc_envs import schema
from ptmc_envs.schema import InputError, field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT, read_points

MAX_TEAM = 100
MAX_OWN_TYPES = 32
DRAWN = "drawn"  # in place of a unit's name: drawn from `pool` at each reset


@dataclass(frozen=True)
class Scenario:
    allies: dict[str, int]
    enemies: dict[str, int]
    pool: dict[str, float] = dataclasses.field(default_factory=dict)
    units: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    terrain: str = "open"
    episode_limit: int = field(200, low=1, high=MAX_EPISODE_LIMIT)

    start: Literal["fixed", "random", "reflect_or_surround"] = "fixed"
    ally_spawn: list[list[float]] = dataclasses.field(default_factory=list)
    enemy_spawn: list[list[float]] = dataclasses.field(default_factory=list)
    ally_spacing: float = field(9.0, high=1000)
    enemy_spacing: float = field(9.0, high=1000)
    reflect_chance: float = field(0.5, high=1)
    enemy_behaviour: Literal["attack_move", "hunt"] = "attack_move"
    enemy_goal: list[float] = dataclasses.field(default_factory=list)

    ally_types: list[str] = dataclasses.field(default_factory=list)
    enemy_types: list[str] = dataclasses.field(default_factory=list)
    own_position: bool = False
    unit_ranges: bool = False

    damage_reward: Literal["lowest", "smac", "smacv2"] = "lowest"
    kill_reward: float = field(10.0, high=1_000_000)
    win_reward: float = field(200.0, high=1_000_000)

    tacit_alpha: float = field(0.5, low=0.01, high=0.99)
    tacit_beta: float = field(1.5, low=1.01, high=100)
    tacit_thresholds: list[float] = dataclasses.field(default_factory=lambda: [0.75, 0.85, 0.85, 0.85])

    def __post_init__(self) -> None:
        # Each list and table is replaced by a checked copy of plain values, which JSON can store.
        plain: dict[str, Any] = {name: _team(name, getattr(self, name)) for name in ("allies", "enemies")}
        plain["pool"] = {u: schema.check(f"pool.{u}", w, float, high=1e6) for u, w in self.pool.items()}
        plain["tacit_thresholds"] = [
            schema.check("tacit_thresholds", value, float, high=1) for value in self.tacit_thresholds
        ]
        for name in ("ally_types", "enemy_types"):
            plain[name] = [schema.check(name, unit, str) for unit in getattr(self, name)]
        for name in ("ally_spawn", "enemy_spawn"):
            plain[name] = read_points(name, getattr(self, name), len(getattr(self, name))).tolist()
        if self.enemy_goal:
            plain["enemy_goal"] = read_points("enemy_goal", [self.enemy_goal], 1)[0].tolist()
        for name, value in plain.items():
            object.__setattr__(self, name, value)

        if len(self.tacit_thresholds) != 4:
            raise InputError("'tacit_thresholds' must hold 4 numbers, one for each of cases a to d")
        if len(self.units) > MAX_OWN_TYPES:
            raise InputError(f"'units' has {len(self.units)} entries, over the limit of {MAX_OWN_TYPES}")
        if any(DRAWN in team for team in (self.allies, self.enemies)) != self.drawn or (
            self.drawn and {*self.allies, *self.enemies} != {DRAWN}
        ):
            raise InputError(f"drawn teams need a 'pool', and both 'allies' and 'enemies' as {{{DRAWN} = n}}")
        if self.drawn and self.n_enemies < self.n_allies:
            raise InputError("drawn 'enemies' copy the allies, so they must be at least as many")

    @property
    def drawn(self) -> bool:
        return bool(self.pool)

    @property
    def n_allies(self) -> int:
        return sum(self.allies.values())

    @property
    def n_enemies(self) -> int:
        return sum(self.enemies.values())


def _team(name: str, given: dict[str, Any]) -> dict[str, int]:
    team = {unit: schema.check(f"{name}.{unit}", n, int, 1, MAX_TEAM) for unit, n in given.items()}
    if not 1 <= sum(team.values()) <= MAX_TEAM:
        raise InputError(f"'{name}' must hold 1 to {MAX_TEAM} units, not {sum(team.values())}")
    return team
