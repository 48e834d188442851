"""Predator-Prey as a batched core. docs/predator-prey.md gives the rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ptmc_envs.families.predator_prey import observer, renderer, rules
from ptmc_envs.families.predator_prey.prior import Gather
from ptmc_envs.families.predator_prey.scenario import Scenario
from ptmc_envs.families.predator_prey.structure import predator_prey_structure
from ptmc_envs.schema import InputError
from ptmc_envs.task import rng
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table, check_batch_size, read_points
from ptmc_envs.task.spec import TaskSpec

KINDS = {"predators": rules.PREDATOR, "stags": rules.STAG, "hares": rules.HARE}


class PredatorPrey(Core):
    scenario_type = Scenario
    placeable = tuple(KINDS)

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        s = self.scenario = scenario
        self.num_envs = num_envs
        self.prior = Gather(s.sight)
        self.task = TaskSpec(
            family="predator_prey",
            scenario=as_table("predator_prey", s),
            n_agents=s.predators,
            obs=observer.obs_layout(s),
            state=observer.state_layout(s),
            actions=rules.ACTIONS,
            idle_action=rules.STAY,
            episode_limit=s.episode_limit,
            max_return=s.stags * s.stag_reward + s.hares * s.hare_reward,
            structure=predator_prey_structure(s, observer.obs_layout(s)),
        )
        rows, row = s.height + 2 * s.sight, s.width + 2 * s.sight
        check_batch_size(num_envs, max(rows * row, s.predators * self.task.obs.size))

        index = np.arange(rows * row).reshape(rows, row)
        self._field = index[s.sight : -s.sight, s.sight : -s.sight].copy()  # [height, width] grid indices
        self._xy = np.stack([index % row, index // row], -1).reshape(-1, 2) - float(s.sight)
        self._scaled = (self._xy / (s.width - 1, s.height - 1)).astype(np.float32)
        self._window = index[: 2 * s.sight + 1, : 2 * s.sight + 1].ravel() - self._field[0, 0]
        self._moves = np.array([1, row, -1, -row])
        self._kinds = np.repeat(list(KINDS.values()), [s.predators, s.stags, s.hares]).astype(np.int8)
        self._pay = np.array([s.stag_reward, s.hare_reward, s.miscapture_reward])
        self._drawn = np.full(s.animals, rules.TO_DRAW)
        self._alive = np.ones((num_envs, s.predators), bool)
        self._opponent_actions = np.zeros((num_envs, s.predators, len(rules.ACTIONS)), bool)
        self._opponent_actions[..., rules.CATCH] = True

        self._grid = np.full((num_envs, rows * row), rules.WALL, np.int8)
        self._grid[:, self._field] = rules.EMPTY
        self._cells = np.full((num_envs, s.animals), rules.GONE)
        self._streams = np.zeros((num_envs, 4), np.int64)

    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = rng.new_stream(seed)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        wanted = self._place(placements) if placements else self._drawn
        rules.reset(self._grid, self._cells, self._streams, where, self._kinds, self._field.ravel(), wanted)

    def _place(self, placements: Mapping[str, Any]) -> np.ndarray:
        height, width = self._field.shape
        wanted = self._drawn.copy()
        for name, given in placements.items():
            of_kind = self._kinds == KINDS[name]
            points = read_points(name, given, int(of_kind.sum()))
            for x, y in points.tolist():
                if x != int(x) or y != int(y) or not (0 <= x < width and 0 <= y < height):
                    raise InputError(f"'{name}': [{x:g}, {y:g}] is not a cell of the {width} x {height} grid")
            columns, lines = points.astype(int).T
            wanted[of_kind] = self._field[lines, columns]
        wanted[self._drawn == rules.GONE] = rules.GONE
        cells, counts = np.unique(wanted[wanted >= 0], return_counts=True)
        for cell in cells[counts > 1]:
            raise InputError(f"two animals are placed on {self._xy[cell].astype(int).tolist()}")
        return wanted

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        reward, cleared = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        world = self._grid, self._cells, self._streams
        rules.step(*world, actions, active, self._kinds, self._moves, self._pay, reward, cleared)
        return Outcome(reward, cleared, cleared.copy())

    def observe(self) -> tuple[np.ndarray, Info]:
        obs = np.empty((self.num_envs, self.task.n_agents, self.task.obs.size), np.float32)
        mask = np.empty(self._opponent_actions.shape, np.int8)
        state = np.empty((self.num_envs, self.task.state.size), np.float32)
        observer.observe(self._grid, self._cells, self._window, self._moves, self._scaled, obs, mask, state)
        return obs, {
            "action_mask": mask,
            "state": state,
            "alive": self._alive.copy(),
            "opponent_actions": self._opponent_actions.copy(),
        }

    def state(self) -> np.ndarray:
        state = np.empty((self.num_envs, self.task.state.size), np.float32)
        observer.write_state(self._cells, self._scaled, state)
        return state

    def fields(self) -> Fields:
        positions = self._xy.take(self._cells[:, : self.task.n_agents], axis=0)
        return {"positions": positions, "alive": self._alive.copy()}

    def arrays(self) -> dict[str, np.ndarray]:
        return {"grid": self._grid, "cells": self._cells, "streams": self._streams}

    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(self._grid[index, self._field], self.scenario.sight)

    def describe(self, index: int) -> str:
        return renderer.describe(self._grid[index, self._field])

    def drop_opponents(self) -> None:
        self._drawn[self.task.n_agents :] = rules.GONE
