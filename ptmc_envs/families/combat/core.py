"""Combat as a batched core. docs/combat.md gives the rules."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.families.combat import enemy, renderer, rules
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.combat.prior import Regroup, unit_fields
from ptmc_envs.families.combat.reward import Referee
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.starts import Starts
from ptmc_envs.families.combat.structure import combat_structure
from ptmc_envs.families.combat.terrain import Terrain, read_terrain, require_ground
from ptmc_envs.families.combat.versions import warn_of_version_0
from ptmc_envs.families.combat.world import RULES, SINCE_VERSION_1, STOP, UNIT, Setting
from ptmc_envs.task import rng
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table, check_batch_size, read_points
from ptmc_envs.task.spec import TaskSpec


class Combat(Core):
    """A batch of simulated battles.

    Args:
        scenario: The battle.
        num_envs: How many are played at once.
    """

    scenario_type: type = Scenario
    placeable = ("allies", "enemies")
    _deals_slots = True  # false where the game gives the enemies their slots

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        allies = scenario.n_allies
        size = allies + scenario.n_enemies
        self.num_envs = num_envs
        self._version = scenario.version
        self._roster = Roster(scenario)
        self._terrain = read_terrain(scenario.terrain, scenario.rules.shortest_paths)
        self._ground = self._terrain.cells
        self._observer = Observer(scenario, self._roster, self._ground)
        self._referee = Referee(scenario, self._roster)
        self.prior = Regroup(scenario, self._ground)
        self.task = TaskSpec(
            family="combat",
            scenario=as_table("combat", scenario),
            n_agents=allies,
            obs=self._observer.obs_layout,
            state=self._observer.state_layout,
            actions=self._observer.actions,
            idle_action=STOP,
            episode_limit=scenario.episode_limit,
            max_return=self._referee.max_return,
            structure=combat_structure(scenario, self._roster, self._observer, self._ground),
            fingerprint=_fingerprint(scenario.version, self._roster, self._terrain),
        )
        check_batch_size(num_envs, max(allies * self.task.obs.size, size * UNIT.itemsize // 4))
        self._hunt = scenario.enemy_behaviour == "hunt"
        goals = _goals(scenario, self._ground)
        self._goals = goals[:0] if self._hunt else goals
        self._starts = Starts(scenario, self._roster, self._ground)
        self._setting = Setting(self._roster.kinds, _switches(scenario), *self._terrain)
        self._sides = {"allies": slice(0, allies), "enemies": slice(allies, size)}
        self._opponents = True

        self._battles = np.zeros((num_envs, size), UNIT)
        self._last_actions = np.full((num_envs, allies), -1)
        self._streams = np.zeros((num_envs, 4), np.int64)
        if scenario.version == 0 and type(self) is Combat:  # a subclass has the game play in its place
            warn_of_version_0()

    @override
    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = rng.new_stream(seed)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        battles = self._battles
        allies = self.task.n_agents
        placed = []
        for name, given in placements.items():
            side = self._sides[name]
            points = read_points(name, given, side.stop - side.start)
            require_ground(self._terrain.cells, name, points)
            placed.append((side, points))
        self._draw_start(where, "enemies" in placements or not self._deals_slots)
        for side, points in placed:
            battles["x"][where, side] = points[:, 0]
            battles["y"][where, side] = points[:, 1]
        enemy.give_orders(battles, self._streams, where, allies, self._terrain.cells, self._goals)
        self._finish_reset(where)

    def _finish_reset(self, where: np.ndarray) -> None:
        """Make battles whose units are in place ready for their first step."""
        if not self._opponents:
            for name in ("alive", "health", "shield"):
                self._battles[name][where, self._sides["enemies"]] = 0
        self._referee.start(self._battles, where)
        self._last_actions[where] = -1

    def _draw_start(self, where: np.ndarray, placed: bool) -> None:
        self._starts.draw(self._battles, self._streams, where, placed)

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        rules.step(self._battles, self._streams, actions, active, *self._setting)
        np.copyto(self._last_actions, actions, where=active[:, None])
        return self._referee.judge(self._battles, active & self._opponents)

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        return self._observer.observe(self._battles, self._last_actions)

    @override
    def state(self) -> np.ndarray:
        return self._observer.state(self._battles, self._last_actions)

    @override
    def fields(self) -> Fields:
        return unit_fields(self._battles, self._roster.kinds, self.task.n_agents)

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        unread = SINCE_VERSION_1 if self._version == 0 else ()
        units = {f"unit_{name}": self._battles[name] for name in UNIT.names or () if name not in unread}
        return units | {"last_actions": self._last_actions, "streams": self._streams}

    @override
    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(self._battles[index], self._roster, self._ground, self._terrain.cliffs)

    @override
    def describe(self, index: int) -> str:
        return renderer.describe(self._battles[index], self._roster)

    @override
    def counts(self) -> dict[str, np.ndarray]:
        sides = self._sides if self._opponents else ["allies"]
        dead = self._battles["alive"] == 0
        return {f"dead_{side}": dead[:, self._sides[side]].sum(axis=1) for side in sides}

    @override
    def can_be_won(self) -> bool:
        return self._opponents

    @override
    def drop_opponents(self) -> None:
        self._opponents = False


def _goals(scenario: Scenario, cells: np.ndarray) -> np.ndarray:
    """The enemies' goal, or the ends of the line on which it is drawn: [0 to 2, 2]."""
    goals = np.array([*scenario.enemy_goal, *scenario.enemy_goal_end], np.float64).reshape(-1, 2)
    for name, point in zip(("enemy_goal", "enemy_goal_end"), goals, strict=False):
        require_ground(cells, name, point[None])
    if len(goals) == 2:
        line = np.linspace(goals[0], goals[1], 4 * max(cells.shape))
        require_ground(cells, "the line to enemy_goal_end", line)
    return goals


def _switches(scenario: Scenario) -> np.ndarray:
    values = vars(scenario.rules) | {"hunt": scenario.enemy_behaviour == "hunt"}
    return np.array([tuple(values[name] for name in RULES.names or ())], RULES)


def _fingerprint(version: int, roster: Roster, terrain: Terrain) -> str:
    """A digest of what a scenario only names: the version of the rules, the unit data and the terrain.

    Fields at their defaults are left out, so that adding one to `UnitType` changes no digest.
    """
    defaults = {declared.name: declared.default for declared in dataclasses.fields(roster.types[0])}
    units = [
        [name, {key: value for key, value in vars(unit_type).items() if value != defaults[key]}]
        for name, unit_type in zip(roster.names, roster.types, strict=True)
    ]
    text = json.dumps([version, units, terrain.floors.tolist()], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
