"""Generated battles as a batched core. docs/generated.md describes what is drawn.

Shapes: B environments, N agents, U slots of a battle. A slot that a battle does not fill holds a dead unit.
"""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.families.combat import enemy, packing, renderer, rules
from ptmc_envs.families.combat.core import Combat
from ptmc_envs.families.combat.prior import Regroup
from ptmc_envs.families.combat.roster import SMAC_SHOOT_RANGE, SMAC_SIGHT
from ptmc_envs.families.combat.scenario import DRAWN
from ptmc_envs.families.combat.scenario import Scenario as Battle
from ptmc_envs.families.combat.terrain import read_terrain
from ptmc_envs.families.generated import kernels
from ptmc_envs.families.generated.dice import Dice
from ptmc_envs.families.generated.places import Ground
from ptmc_envs.families.generated.scenario import SUITES, Scenario
from ptmc_envs.families.generated.teams import Matchmaker
from ptmc_envs.families.mixture.prior import MixedRegroup
from ptmc_envs.families.mixture.union import structure_of
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table

# What a type's name ends with under each entry of `ranges`, and how it differs from the stock type.
_ENDINGS = {"smac": "", "smacv2": " (own ranges)"}
_RANGES = {"smac": {"sight": SMAC_SIGHT, "shoot_range": SMAC_SHOOT_RANGE}, "smacv2": {}}


class Generated(Combat):
    """A batch in which every episode has its own teams, terrain, start and enemy behaviour.

    Args:
        scenario: What battles are drawn from.
        num_envs: How many are played at once.
    """

    scenario_type = Scenario

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        self._scenario = scenario
        self._like_stock = [scenario.as_in_suite(ranges) for ranges in scenario.ranges]
        self._matchmaker = Matchmaker(scenario)
        self._largest = _largest_battle(scenario)
        super().__init__(self._largest, num_envs)
        self._terrain_names = sorted(set(scenario.terrains))
        self._terrains = [
            read_terrain(name, self._largest.rules.shortest_paths) for name in self._terrain_names
        ]
        self._cells = np.stack([terrain.cells for terrain in self._terrains])
        self._grounds = [Ground(*pair) for pair in zip(self._terrain_names, self._cells, strict=True)]
        self._switches = np.repeat(self._setting.switches, 2)  # for enemies that do not hunt, and that do
        self._switches["hunt"] = False, True
        self.prior = MixedRegroup([Regroup(self._largest, cells) for cells in self._cells])
        floors = np.stack([terrain.floors for terrain in self._terrains])
        self.task = dataclasses.replace(
            self.task,
            scenario=as_table("generated", scenario),
            max_return=self._largest.reward_scale_rate,
            structure=dataclasses.replace(structure_of(self.task), symmetries=()),
            fingerprint=f"{self.task.fingerprint}+{hashlib.sha256(floors.tobytes()).hexdigest()[:16]}",
        )
        self._drawn = {
            "terrain": np.zeros(num_envs, np.int64),
            "hunts": np.zeros(num_envs, bool),
            "shows_position": np.zeros(num_envs, bool),
            "present": np.zeros(self._battles.shape, bool),
            "reward_scale": np.zeros(num_envs),
        }

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        if placements:
            raise InputError("generated battles take no placements, since each has its own teams and map")
        for index in np.flatnonzero(where).tolist():
            self._begin(index)
        self._finish_reset(where)

    def _begin(self, index: int) -> None:
        """Draw one environment's battle."""
        scenario = self._scenario
        dice = Dice(self._streams[index])
        teams = self._matchmaker.draw(dice)
        if scenario.like_stock and dice.between(0, 1) < scenario.like_stock:
            scenario = dice.one_of(self._like_stock)
        terrain = self._terrain_names.index(dice.one_of(scenario.terrains))
        start = dice.one_of(scenario.starts)
        hunts = dice.one_of(scenario.enemy_behaviours) == "hunt"
        ranges = dice.one_of(scenario.ranges)
        places = self._grounds[terrain].draw(start, teams, dice)

        units = self._battles[index]
        allies = self.task.n_agents
        last_enemy = allies + len(teams.enemies)
        slots = [*range(len(teams.allies)), *range(allies, last_enemy)]
        chosen = np.full(len(units), kernels.ABSENT)
        chosen[slots] = [
            self._roster.names.index(name + _ENDINGS[ranges]) for name in teams.allies + teams.enemies
        ]
        points = np.zeros((len(units), 2))
        points[slots] = np.concatenate([places.allies, places.enemies])
        cells = self._cells[terrain]
        kernels.deploy(units, self._roster.kinds, allies, chosen, points, cells, packing.SPIRAL)
        goals = np.empty((0, 2)) if hunts else places.goal[None]
        stream = self._streams[index, None]
        enemy.give_orders(units[None, :last_enemy], stream, np.ones(1, bool), allies, cells, goals)

        battle = self._largest
        enemies = units[allies:last_enemy]
        most = battle.win_reward + sum((enemies["health"] + enemies["shield"] + battle.kill_reward).tolist())
        drawn = {
            "terrain": terrain,
            "hunts": hunts,
            "shows_position": ranges == "smacv2" or start not in SUITES["smac"]["starts"],
            "present": chosen != kernels.ABSENT,
            "reward_scale": battle.reward_scale_rate / most,
        }
        for name, value in drawn.items():
            self._drawn[name][index] = value

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        settings = 2 * self._drawn["terrain"] + self._drawn["hunts"]
        for setting in np.bincount(settings[active]).nonzero()[0].tolist():
            terrain, hunts = divmod(setting, 2)
            shared = self._roster.kinds, self._switches[hunts, None], *self._terrains[terrain]
            rules.step(self._battles, self._streams, actions, active & (settings == setting), *shared)
        np.copyto(self._last_actions, actions, where=active[:, None])
        outcome = self._referee.judge(self._battles, active & self._opponents)
        return outcome._replace(reward=outcome.reward * self._drawn["reward_scale"])

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = super().observe()
        drawn = self._drawn["terrain"], self._drawn["shows_position"]
        position = self.task.obs["own_position"].start
        kernels.localise(self._battles, self._cells, *drawn, position, obs, info["action_mask"])
        return obs, info

    @override
    def fields(self) -> Fields:
        return {**super().fields(), "member": self._drawn["terrain"].copy()}  # as `MixedRegroup` calls it

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | self._drawn

    @override
    def draw(self, index: int) -> np.ndarray:
        terrain = self._terrains[self._drawn["terrain"][index]]
        return renderer.draw(self._battles[index], self._roster, terrain.cells, terrain.cliffs)

    @override
    def describe(self, index: int) -> str:
        terrain = self._terrain_names[self._drawn["terrain"][index]]
        behaviour = "hunt" if self._drawn["hunts"][index] else "attack_move"
        lines = np.array(super().describe(index).splitlines(keepends=True))
        return f"terrain {terrain}, enemy behaviour {behaviour}\n" + "".join(
            lines[self._drawn["present"][index]]
        )

    @override
    def counts(self) -> dict[str, np.ndarray]:
        absent = ~self._drawn["present"]
        return {
            name: dead - absent[:, self._sides[name.removeprefix("dead_")]].sum(axis=1)
            for name, dead in super().counts().items()
        }


def _largest_battle(scenario: Scenario) -> Battle:
    """A battle with every slot and every type, which lays out the observations. It is never played."""
    units = {
        name + _ENDINGS[ranges]: {"base": name, **_RANGES[ranges]}
        for name in (*scenario.ally_types, *scenario.enemy_types)
        for ranges in scenario.ranges
    }
    return Battle(
        version=scenario.version,
        allies={DRAWN: scenario.max_allies},
        enemies={DRAWN: scenario.max_enemies},
        pool=dict.fromkeys(units, 1.0),
        units=units,
        start="reflect_or_surround",
        episode_limit=scenario.episode_limit,
        own_position=True,
        unit_ranges=True,
        reward_scale=False,
    )
