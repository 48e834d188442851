"""Football as a batched core. docs/football.md gives the rules."""

import dataclasses
import functools
import importlib.util
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.families.football import renderer
from ptmc_envs.families.football.layout import ACTIONS, Observer
from ptmc_envs.families.football.scenario import Scenario, on_pitch
from ptmc_envs.families.football.structure import football_structure
from ptmc_envs.schema import EngineError
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.engines.hosts import build
from ptmc_envs.task.engines.pool import Pool
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table
from ptmc_envs.task.spec import TaskSpec

ENGINE = "Google Research Football"
REMEDY = "run `make football` in a checkout of ptmc, or follow docs/football.md"
GOAL_REWARD = 100.0
OTHER_ENDING_REWARD = -1.0
ENGINE_SEEDS = 2_000_000_000  # as gfootball draws them
MATCH = "ptmc_envs.families.football.match:Match"


class Football(Core):
    """A batch of matches, which worker processes share.

    Args:
        scenario: The task.
        num_envs: The number of matches, B.
    """

    scenario_type = Scenario
    placeable = ("attackers", "defenders", "ball")

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        n_agents = len(scenario.attackers)
        n_defenders = len(scenario.defenders)
        self.num_envs = num_envs
        self._scenario = scenario
        self._observer = Observer(n_agents, opponents=1 + n_defenders)
        self.task = TaskSpec(
            family="football",
            scenario=as_table("football", scenario),
            n_agents=n_agents,
            obs=self._observer.obs_layout,
            state=self._observer.state_layout,
            actions=ACTIONS,
            idle_action=ACTIONS.index("idle"),
            episode_limit=scenario.episode_limit,
            max_return=GOAL_REWARD,
            snapshots=False,
            engine=ENGINE,
            structure=football_structure(self._observer, n_agents, n_defenders),
        )
        make = functools.partial(build, MATCH, scenario.roles, scenario.full_field, scenario.switching)
        workers = scenario.workers or os.cpu_count() or 1
        self._pool = Pool(ENGINE, make, num_envs, workers, scenario)
        self._limit = scenario.episode_limit
        self._states = np.zeros((num_envs, self.task.state.size))
        self._steps = [0] * num_envs
        self._streams: dict[int, np.random.Generator] = {}

    @override
    def set_episode_limit(self, limit: int) -> None:
        self._limit = limit

    @override
    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = np.random.default_rng(seed)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        start = self._with_placements(placements) if placements else self._scenario
        if not self._pool.playing and importlib.util.find_spec("gfootball_engine") is None:
            raise EngineError(f"{ENGINE} is not installed; {REMEDY}")
        calls = {}
        for index in np.flatnonzero(where).tolist():
            engine_seed = int(self._streams[index].integers(ENGINE_SEEDS))
            calls[index] = (engine_seed, start.attackers, start.defenders, start.ball)
        for index, state in self._pool.reset(calls).items():
            self._states[index] = state
            self._steps[index] = 0

    def _with_placements(self, placements: Mapping[str, Any]) -> Scenario:
        """The scenario with the user's places, which it checks as it does its own."""
        places: dict[str, Any] = {}
        for name, given in placements.items():
            if name == "ball":
                (places[name],) = on_pitch(name, given, 1)
            else:
                places[name] = on_pitch(name, given, len(getattr(self._scenario, name)))
        return dataclasses.replace(self._scenario, **places)

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        outcome = Outcome(np.zeros(len(active)), np.zeros(len(active), bool), np.zeros(len(active), bool))
        calls = {index: (row,) for index, row in enumerate(actions.tolist()) if active[index]}
        for index, (state, over, scored) in self._pool.step(calls).items():
            self._states[index] = state
            self._steps[index] += 1
            if over or self._steps[index] >= self._limit:
                outcome.reward[index] = GOAL_REWARD if scored else OTHER_ENDING_REWARD
                outcome.terminated[index] = over
                outcome.won[index] = scored
        return outcome

    @override
    def truncated(self) -> np.ndarray:
        return self._pool.failed.copy()

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        mask_shape = (self.num_envs, self.task.n_agents, len(ACTIONS))
        return self._observer.observe(self._states), {
            "action_mask": np.ones(mask_shape, np.int8),
            "state": self.state(),
            "alive": np.ones((self.num_envs, self.task.n_agents), bool),
            "opponent_actions": np.zeros(mask_shape, bool),
            "engine_failed": self._pool.failed.copy(),
        }

    @override
    def state(self) -> np.ndarray:
        return self._states.astype(np.float32)

    @override
    def fields(self) -> Fields:
        return {
            "alive": np.ones((self.num_envs, self.task.n_agents), bool),
            "positions": self._attackers().copy(),
            "ball": self._states[:, self.task.state["ball_position"]].copy(),
        }

    def _attackers(self) -> np.ndarray:
        """The agents' positions, with which the state begins: [B, N, 2]."""
        n_agents = self.task.n_agents
        return self._states[:, : 2 * n_agents].reshape(-1, n_agents, 2)

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    @override
    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(*self._scene(index))

    @override
    def describe(self, index: int) -> str:
        return renderer.describe(*self._scene(index))

    def _scene(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        state = self._states[index]
        opponents = state[self.task.state["opponent_positions"]].reshape(-1, 2)
        ball = state[self.task.state["ball_position"]]
        return self._attackers()[index], opponents, ball

    @override
    def close(self) -> None:
        self._pool.close()
