"""Drawing two teams that are about evenly matched."""

import functools
from collections import Counter
from typing import NamedTuple

from ptmc_envs.families.generated.dice import Dice
from ptmc_envs.families.generated.named_maps import smac_maps
from ptmc_envs.families.generated.scenario import Scenario
from ptmc_envs.schema import InputError
from ptmc_envs.task import rng

# What a unit adds to its side's strength, in the agents' marines. benchmarks/generated.py fits these.
ALLY_WORTH = {
    "baneling": 0.91,
    "colossus": 7.53,
    "hydralisk": 2.0,
    "marauder": 2.07,
    "marine": 1.0,
    "medivac": 1.14,
    "spine_crawler": 1.18,
    "stalker": 2.34,
    "zealot": 2.59,
    "zergling": 0.73,
}
ENEMY_WORTH = {
    "baneling": 1.26,
    "colossus": 7.85,
    "hydralisk": 2.62,
    "marauder": 2.46,
    "marine": 1.05,
    "medivac": 0.88,
    "spine_crawler": 5.38,
    "stalker": 2.55,
    "zealot": 2.54,
    "zergling": 0.78,
}
KITING_EDGE = 0.53  # the share by which a ranged team is stronger against enemies that all fight hand to hand
MELEE = frozenset({"baneling", "zealot", "zergling"})
RANGED = frozenset({"colossus", "hydralisk", "marauder", "marine", "stalker"})
SUPPORTS = frozenset({"baneling", "medivac", "spine_crawler"})  # the agents never have these alone
RARE = SUPPORTS | {"colossus"}
RARE_WEIGHT = 0.25  # in a team that also has other types
RACES = (
    ("marauder", "marine", "medivac"),
    ("colossus", "stalker", "zealot"),
    ("baneling", "hydralisk", "zergling"),
)
LEFT_OUT = 0.25  # the chance that a team of one race lacks one of its types, other than the first drawn
MOST_TYPES = 3  # in a team
TRIAL_DRAWS = 1000  # a scenario is refused if these find no teams

Team = list[str]
_Pairing = tuple[tuple[str, ...], tuple[str, ...]]


class Teams(NamedTuple):
    """The type of each unit of a battle."""

    allies: Team
    enemies: Team

    @property
    def difficulty(self) -> float:
        """An estimate of the enemies' strength over the allies'. At 1, a scripted player wins half."""
        ours = sum(ALLY_WORTH[name] for name in self.allies)
        theirs = sum(ENEMY_WORTH[name] for name in self.enemies)
        our_ranged = sum(ALLY_WORTH[name] for name in self.allies if name in RANGED)
        their_melee = sum(ENEMY_WORTH[name] for name in self.enemies if name in MELEE)
        return theirs / ours / (1 + KITING_EDGE * (our_ranged / ours) * (their_melee / theirs))


class Matchmaker:
    """Draws teams that a scenario allows, and that no named SMAC map has.

    Args:
        scenario: What battles are drawn from. It is refused if it leaves none, or hardly any.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        if SUPPORTS.issuperset(scenario.ally_types):
            raise InputError(f"'ally_types' needs a type besides {', '.join(sorted(SUPPORTS))}")
        if set(scenario.enemy_types) == {"medivac"}:
            raise InputError("'enemy_types' needs a type besides medivac")
        on_both_sides = set(scenario.ally_types) & set(scenario.enemy_types)
        races = [[name for name in race if name in on_both_sides] for race in RACES]
        self._races = [race for race in races if not SUPPORTS.issuperset(race)]
        if scenario.one_race and not self._races:
            raise InputError(
                "'one_race' needs a fighting type that is in both 'ally_types' and 'enemy_types'"
            )
        dice = Dice(rng.new_stream(0))
        if not any(self._allows(self._propose(dice)) for _ in range(TRIAL_DRAWS)):
            raise InputError(
                f"{TRIAL_DRAWS:,} draws found no teams of these types and sizes with a difficulty from "
                f"{scenario.min_difficulty:g} to {scenario.max_difficulty:g}, besides those of SMAC's own "
                "maps; widen the types, the sizes or the difficulty"
            )

    def draw(self, dice: Dice) -> Teams:
        """Return the teams of one battle.

        Args:
            dice: What to draw from.
        """
        while True:
            teams = self._propose(dice)
            if self._allows(teams):
                return teams

    def _propose(self, dice: Dice) -> Teams:
        """Draw the allies, and then enemies until they come nearest to a drawn difficulty."""
        scenario = self._scenario
        sizes = scenario.min_allies, scenario.max_allies
        size = min(dice.whole(*sizes), dice.whole(*sizes))  # small battles are cheaper to learn from
        is_one_race = scenario.one_race and dice.between(0, 1) < scenario.one_race
        if is_one_race:
            mix = _draw_race_mix(dice, dice.one_of(self._races))
        else:
            mix = _draw_mix(dice, scenario.ally_types)
        allies = [dice.weighted(mix) for _ in range(size)]

        is_mirrored = is_one_race or (dice.whole(0, 1) and set(mix) <= set(scenario.enemy_types))
        if not is_mirrored:
            mix = _draw_mix(dice, scenario.enemy_types)
        copies = allies if is_mirrored else []
        aim = dice.between(scenario.min_difficulty, scenario.max_difficulty)
        enemies: Team = []
        below = 0.0
        for slot in range(scenario.max_enemies):
            enemies.append(copies[slot] if slot < len(copies) else dice.weighted(mix))
            reached = Teams(allies, enemies).difficulty
            if reached >= aim and len(enemies) >= scenario.min_enemies:
                if aim - below < reached - aim and len(enemies) > scenario.min_enemies:
                    enemies.pop()
                break
            below = reached
        return Teams(sorted(allies), sorted(enemies))

    def _allows(self, teams: Teams) -> bool:
        return (
            not SUPPORTS.issuperset(teams.allies)
            and set(teams.enemies) != {"medivac"}
            and self._scenario.min_difficulty <= teams.difficulty <= self._scenario.max_difficulty
            and (tuple(teams.allies), tuple(teams.enemies)) not in _smac_pairings()
        )


def _draw_mix(dice: Dice, types: list[str]) -> dict[str, float]:
    """The weight of each type in a team."""
    names = [dice.one_of(types) for _ in range(dice.whole(1, MOST_TYPES))]
    return {name: dice.between(0.2, 1) * (RARE_WEIGHT if name in RARE else 1) for name in names}


def _draw_race_mix(dice: Dice, race: list[str]) -> dict[str, float]:
    """The weight of each type in a team of one race."""
    first = dice.one_of([name for name in race if name not in RARE] or race)
    names = [name for name in race if name == first or dice.between(0, 1) >= LEFT_OUT]
    return {name: dice.between(0.05, 1) * (RARE_WEIGHT if name in RARE else 1) for name in names}


@functools.cache
def _smac_pairings() -> frozenset[_Pairing]:
    """The sorted allies and enemies of each named SMAC map."""
    return frozenset((_spelt_out(table["allies"]), _spelt_out(table["enemies"])) for table in smac_maps())


def _spelt_out(counts: dict[str, int]) -> tuple[str, ...]:
    return tuple(sorted(Counter(counts).elements()))
