"""Pac-Men as a batched core. docs/pacmen.md gives the rules."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.families.pacmen import observer, renderer, rules
from ptmc_envs.families.pacmen.maze import DIRECTIONS, SIGHT, build_maze
from ptmc_envs.families.pacmen.scenario import Scenario
from ptmc_envs.families.pacmen.structure import pacmen_structure
from ptmc_envs.schema import InputError
from ptmc_envs.task import rng
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table, read_points
from ptmc_envs.task.spec import TaskSpec


class PacMen(Core):
    """Four agents eat the dots in the four rooms of a maze.

    Args:
        scenario: The scenario.
        num_envs: The number of environments.
    """

    scenario_type = Scenario
    placeable = ("agents", "dots")

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        self.num_envs = num_envs
        maze = build_maze(scenario.layout)
        self._maze = maze
        self.task = TaskSpec(
            family="pacmen",
            scenario=as_table("pacmen", scenario),
            n_agents=rules.AGENTS,
            obs=observer.obs_layout(SIGHT),
            state=observer.state_layout(int(maze.floor.sum())),
            actions=rules.ACTIONS,
            idle_action=rules.EAT,
            episode_limit=scenario.episode_limit,
            max_return=math.inf,  # the dots come back, so only the time limit bounds the return
            structure=pacmen_structure(maze),
        )
        self._entries = (
            maze.floor.cumsum().reshape(maze.floor.shape) - 1
        )  # each floor cell's entry in the state

        self._agents = np.zeros((num_envs, rules.AGENTS, 2), np.int64)
        self._dots = np.zeros((num_envs, len(maze.dot_areas) * rules.DOTS_PER_ROOM, 2), np.int64)
        self._uneaten = np.zeros(self._dots.shape[:2], bool)
        self._streams = np.zeros((num_envs, 4), np.int64)

    @override
    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = rng.new_stream(seed)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        live = self.arrays()
        placed = {name: self._read(name, given, live[name].shape[1]) for name, given in placements.items()}
        rules.reset(*self._world(), self._streams, where, self._maze.centre, self._maze.dot_areas)
        for name, cells in placed.items():
            live[name][where] = cells

    def _read(self, name: str, given: Any, count: int) -> np.ndarray:
        points = read_points(name, given, count).tolist()
        floor = np.argwhere(self._maze.floor.T).tolist()
        for x, y in points:
            if [x, y] not in floor:
                layout = self.task.scenario["layout"]
                raise InputError(f"'{name}': [{x:g}, {y:g}] is not a floor cell of the {layout} layout")
            if name == "dots" and points.count([x, y]) > 1:
                raise InputError(f"two dots are placed on [{x:g}, {y:g}]")
        return np.array(points, np.int64)

    def _world(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._agents, self._dots, self._uneaten

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        reward = np.zeros(self.num_envs)
        maze = self._maze.floor, DIRECTIONS, self._maze.dot_areas
        rules.step(*self._world(), self._streams, actions, active, *maze, reward)
        return Outcome(reward, np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool))

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        team = (self.num_envs, rules.AGENTS)
        side = 2 * SIGHT + 1
        views = np.empty((*team, side, side), np.float32)
        observer.observe(*self._world(), self._maze.floor, views)
        return views.reshape(*team, -1), {
            "action_mask": np.ones((*team, len(rules.ACTIONS)), np.int8),
            "state": self.state(),
            "alive": np.ones(team, bool),
            "opponent_actions": np.zeros((*team, len(rules.ACTIONS)), bool),
        }

    @override
    def state(self) -> np.ndarray:
        state = np.zeros((self.num_envs, self.task.state.size), np.float32)
        observer.write_state(*self._world(), self._entries, state)
        return state

    @override
    def fields(self) -> Fields:
        return {
            "positions": self._agents.astype(np.float64),
            "alive": np.ones(self._agents.shape[:2], bool),
            "dots": self._dots.astype(np.float64),
            "uneaten": self._uneaten.copy(),
        }

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        return dict(agents=self._agents, dots=self._dots, uneaten=self._uneaten, streams=self._streams)

    @override
    def can_be_won(self) -> bool:
        return False

    @override
    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(*self._scene(index))

    @override
    def describe(self, index: int) -> str:
        return renderer.describe(*self._scene(index))

    def _scene(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._maze.floor, self._agents[index], self._dots[index, self._uneaten[index]]
