"""Predator-Prey as a batched core. docs/predator-prey.md gives the rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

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
    """Predators on a grid catch stags in pairs and hares alone.

    Args:
        scenario: The scenario.
        num_envs: The number of environments.
    """

    scenario_type = Scenario
    placeable = tuple(KINDS)

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        self.scenario = scenario
        self.num_envs = num_envs
        self.prior = Gather(scenario.sight)
        self.task = _task_spec(scenario)
        self._lay_out_grid(scenario)

        counts = [scenario.predators, scenario.stags, scenario.hares]
        self._kinds = np.repeat(list(KINDS.values()), counts).astype(np.int8)
        self._pay = np.array([scenario.stag_reward, scenario.hare_reward, scenario.miscapture_reward])
        self._drawn = np.full(
            scenario.animals, rules.TO_DRAW
        )  # where each animal starts, unless it is placed
        self._alive = np.ones((num_envs, scenario.predators), bool)
        self._opponent_actions = np.zeros((num_envs, scenario.predators, len(rules.ACTIONS)), bool)
        self._opponent_actions[..., rules.CATCH] = True

        self._grid = np.full((num_envs, len(self._xy)), rules.WALL, np.int8)
        self._grid[:, self._field] = rules.EMPTY
        self._cells = np.full((num_envs, scenario.animals), rules.GONE)
        self._streams = np.zeros((num_envs, 4), np.int64)

    def _lay_out_grid(self, scenario: Scenario) -> None:
        """The tables that translate between places and indices into the flat grid with its border."""
        sight = scenario.sight
        height = scenario.height + 2 * sight
        width = scenario.width + 2 * sight
        check_batch_size(self.num_envs, max(height * width, scenario.predators * self.task.obs.size))

        index = np.arange(height * width).reshape(height, width)
        self._field = index[sight:-sight, sight:-sight].copy()  # the cells inside the border
        self._xy = np.stack([index % width, index // width], -1).reshape(-1, 2) - float(sight)
        self._scaled = (self._xy / (scenario.width - 1, scenario.height - 1)).astype(np.float32)
        self._window = index[: 2 * sight + 1, : 2 * sight + 1].ravel() - self._field[0, 0]
        self._moves = np.array([dy * width + dx for dx, dy in rules.HEADINGS])

    @override
    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = rng.new_stream(seed)

    @override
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
                    raise InputError(
                        f"'{name}': [{x:g}, {y:g}] is not a cell of the {width} x {height} grid, "
                        f"whose cells run from [0, 0] to [{width - 1}, {height - 1}]"
                    )
            columns, rows = points.astype(int).T
            wanted[of_kind] = self._field[rows, columns]
        wanted[self._drawn == rules.GONE] = rules.GONE
        cells, counts = np.unique(wanted[wanted >= 0], return_counts=True)
        for cell in cells[counts > 1]:
            raise InputError(f"two animals are placed on {self._xy[cell].astype(int).tolist()}")
        return wanted

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        reward = np.zeros(self.num_envs)
        cleared = np.zeros(self.num_envs, bool)
        world = self._grid, self._cells, self._streams
        rules.step(*world, actions, active, self._kinds, self._moves, self._pay, reward, cleared)
        return Outcome(reward, cleared, cleared.copy())

    @override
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

    @override
    def state(self) -> np.ndarray:
        state = np.empty((self.num_envs, self.task.state.size), np.float32)
        observer.write_state(self._cells, self._scaled, state)
        return state

    @override
    def fields(self) -> Fields:
        positions = self._xy.take(self._cells[:, : self.task.n_agents], axis=0)
        return {"positions": positions, "alive": self._alive.copy()}

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        return {"grid": self._grid, "cells": self._cells, "streams": self._streams}

    @override
    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(self._grid[index, self._field], self.scenario.sight)

    @override
    def describe(self, index: int) -> str:
        return renderer.describe(self._grid[index, self._field])

    @override
    def counts(self) -> dict[str, np.ndarray]:
        caught = (self._cells == rules.GONE) & (self._drawn != rules.GONE)  # [B, animals]
        counts = {"prey_caught": caught.sum(axis=1)}
        if self.scenario.stags and self.scenario.hares:
            for name in ("stags", "hares"):
                counts[f"{name}_caught"] = caught[:, self._kinds == KINDS[name]].sum(axis=1)
        return counts

    @override
    def can_be_won(self) -> bool:
        return bool((self._drawn[self.task.n_agents :] != rules.GONE).any())

    @override
    def drop_opponents(self) -> None:
        self._drawn[self.task.n_agents :] = rules.GONE


def _task_spec(scenario: Scenario) -> TaskSpec:
    obs = observer.obs_layout(scenario)
    return TaskSpec(
        family="predator_prey",
        scenario=as_table("predator_prey", scenario),
        n_agents=scenario.predators,
        obs=obs,
        state=observer.state_layout(scenario),
        actions=rules.ACTIONS,
        idle_action=rules.STAY,
        episode_limit=scenario.episode_limit,
        max_return=scenario.stags * scenario.stag_reward + scenario.hares * scenario.hare_reward,
        structure=predator_prey_structure(scenario, obs),
    )
