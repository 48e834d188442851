"""The fields that say which battles are drawn."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from ptmc_envs import schema
from ptmc_envs.schema import InputError, field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT

MAX_TEAM = 64
MAX_DIFFICULTY = 100
TYPES = [
    *("baneling", "colossus", "hydralisk", "marauder", "marine"),
    *("medivac", "spine_crawler", "stalker", "zealot", "zergling"),
]
DRAWN_STARTS = ["facing", "scattered", "reflect", "surround"]
# What each list may hold. By default it holds all of that, except for the stock start.
CHOICES = {
    "ally_types": TYPES,
    "enemy_types": TYPES,
    "terrains": ["arena", "corridor", "octagon", "open", "plateau", "ravine", "ring", "strip"],
    "starts": [*DRAWN_STARTS, "stock"],
    "enemy_behaviours": ["attack_move", "hunt"],
    "ranges": ["smac", "smacv2"],
}
# What goes with each entry of `ranges` on the stock maps.
SUITES = {
    "smac": {"starts": ["stock", "facing"], "enemy_behaviours": ["attack_move"]},
    "smacv2": {"starts": ["reflect", "surround"], "enemy_behaviours": ["hunt"], "terrains": ["open"]},
}


@dataclass(frozen=True)
class Scenario:
    """What battles are drawn from. An entry that a list holds twice is drawn twice as often.

    Attributes:
        ally_types: The types that the agents can have.
        enemy_types: The types that they can face.
        terrains: The stock terrains.
        starts: How the teams are placed.
        enemy_behaviours: What an enemy with no target does.
        ranges: "smac" gives every type one sight and shooting range, and "smacv2" gives each its own.
    """

    ally_types: list[str] = dataclasses.field(default_factory=CHOICES["ally_types"].copy)
    enemy_types: list[str] = dataclasses.field(default_factory=CHOICES["enemy_types"].copy)
    terrains: list[str] = dataclasses.field(default_factory=CHOICES["terrains"].copy)
    starts: list[str] = dataclasses.field(default_factory=DRAWN_STARTS.copy)
    enemy_behaviours: list[str] = dataclasses.field(default_factory=CHOICES["enemy_behaviours"].copy)
    ranges: list[str] = dataclasses.field(default_factory=CHOICES["ranges"].copy)

    min_allies: int = field(2, "the fewest agents that take part", 1, MAX_TEAM)
    max_allies: int = field(12, "the most, which is the number of agents", 1, MAX_TEAM)
    min_enemies: int = field(1, "the fewest enemies", 1, MAX_TEAM)
    max_enemies: int = field(24, "the most, which is the number of their rows", 1, MAX_TEAM)
    min_difficulty: float = field(
        0.8, "the least strength of the enemies over the allies'", 0, MAX_DIFFICULTY
    )
    max_difficulty: float = field(1.4, "the most", 0, MAX_DIFFICULTY)
    one_race: float = field(0.0, "the share of draws in which both teams have one mix of one race", 0, 1)
    like_stock: float = field(
        0.0, "the share of battles that are set up as in the suite of their ranges", 0, 1
    )
    episode_limit: int = field(200, "in steps", low=1, high=MAX_EPISODE_LIMIT)
    version: int = field(1, "of the rules, the unit data and the draws", low=1, high=1)

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            entries = [schema.check(name, entry, str) for entry in getattr(self, name)]
            if not entries:
                raise InputError(f"'{name}' must hold at least one of {', '.join(choices)}")
            for entry in entries:
                if entry not in choices:
                    raise schema.unknown(f"entry of '{name}':", entry, choices)
            object.__setattr__(self, name, entries)
        for name in ("allies", "enemies", "difficulty"):
            least = getattr(self, f"min_{name}")
            most = getattr(self, f"max_{name}")
            if least > most:
                raise InputError(f"'min_{name}' is {least:g}, which is over the 'max_{name}' of {most:g}")

    def as_in_suite(self, ranges: str) -> "Scenario":
        """Return the scenario narrowed to how a suite's stock maps are set up, as far as its lists allow.

        Args:
            ranges: "smac" or "smacv2".
        """
        narrowed: dict[str, Any] = {"ranges": [ranges]}
        for name, usual in SUITES[ranges].items():
            allowed = getattr(self, name)
            narrowed[name] = [entry for entry in allowed if entry in usual] or allowed
        return dataclasses.replace(self, **narrowed)
