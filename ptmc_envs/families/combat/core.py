"""Combat as a batched core. docs/combat.md gives the rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ptmc_envs.families.combat import enemy, renderer, rules
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.combat.prior import Regroup, unit_fields
from ptmc_envs.families.combat.reward import Referee
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.starts import Starts
from ptmc_envs.families.combat.terrain import read_terrain, require_ground
from ptmc_envs.families.combat.world import STOP, UNIT
from ptmc_envs.task import rng
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table, check_batch_size, read_points
from ptmc_envs.task.spec import TaskSpec


class Combat(Core):
    scenario_type: type = Scenario
    placeable = ("allies", "enemies")

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        s, n, size = scenario, scenario.n_allies, scenario.n_allies + scenario.n_enemies
        self.num_envs = num_envs
        self._roster, self._terrain = Roster(s), read_terrain(s.terrain)
        cells = self._ground = self._terrain.cells
        self._observer, self._referee = Observer(s, self._roster, cells), Referee(s, self._roster)
        self.prior = Regroup(s, cells)
        self.task = TaskSpec(
            family="combat",
            scenario=as_table("combat", s),
            n_agents=n,
            obs=self._observer.obs_layout,
            state=self._observer.state_layout,
            actions=self._observer.actions,
            idle_action=STOP,
            episode_limit=s.episode_limit,
            max_return=self._referee.max_return,
        )
        check_batch_size(num_envs, max(n * self.task.obs.size, size * UNIT.itemsize // 4))
        require_ground(cells, "enemy_goal", np.reshape(s.enemy_goal, (-1, 2)))
        self._starts = Starts(s, self._roster, cells)
        self._hunt = s.enemy_behaviour == "hunt"
        self._goal = np.array([] if self._hunt else s.enemy_goal, np.float64)
        self._sides = {"allies": slice(0, n), "enemies": slice(n, size)}
        self._opponents = True

        self._battles = np.zeros((num_envs, size), UNIT)
        self._last_actions = np.full((num_envs, n), -1)
        self._streams = np.zeros((num_envs, 4), np.int64)

    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = rng.new_stream(seed)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        battles, allies, cells = self._battles, self.task.n_agents, self._terrain.cells
        placed = []
        for name, given in placements.items():
            side = self._sides[name]
            placed.append((side, read_points(name, given, side.stop - side.start)))
            require_ground(cells, name, placed[-1][1])
        self._starts.draw(battles, self._streams, where)
        for side, points in placed:
            battles["x"][where, side], battles["y"][where, side] = points.T
        enemy.give_orders(battles, self._streams, where, allies, cells, self._goal)
        if not self._opponents:
            for name in ("alive", "health", "shield"):
                battles[name][where, allies:] = 0
        self._referee.start(battles, where)
        self._last_actions[where] = -1

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        setting = self._roster.kinds, *self._terrain, self._hunt
        rules.step(self._battles, self._streams, actions, active, *setting)
        np.copyto(self._last_actions, actions, where=active[:, None])
        return self._referee.judge(self._battles, active & self._opponents)

    def observe(self) -> tuple[np.ndarray, Info]:
        return self._observer.observe(self._battles, self._last_actions)

    def state(self) -> np.ndarray:
        return self._observer.state(self._battles, self._last_actions)

    def fields(self) -> Fields:
        return unit_fields(self._battles, self._roster.kinds, self.task.n_agents)

    def arrays(self) -> dict[str, np.ndarray]:
        units = {f"unit_{name}": self._battles[name] for name in UNIT.names or ()}
        return units | {"last_actions": self._last_actions, "streams": self._streams}

    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(self._battles[index], self._roster, self._ground)

    def describe(self, index: int) -> str:
        return renderer.describe(self._battles[index], self._roster)

    def drop_opponents(self) -> None:
        self._opponents = False
