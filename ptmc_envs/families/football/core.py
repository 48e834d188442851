"""Football as a batched core. docs/football.md gives the rules."""

import dataclasses
import functools
import importlib.util
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ptmc_envs.families.football import renderer
from ptmc_envs.families.football.layout import ACTIONS, Observer
from ptmc_envs.families.football.scenario import Scenario, on_pitch
from ptmc_envs.schema import EngineError
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.engines.hosts import build
from ptmc_envs.task.engines.pool import Pool
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import as_table
from ptmc_envs.task.spec import TaskSpec

ENGINE = "Google Research Football"
REMEDY = "run `make football` in a checkout of ptmc, or follow docs/football.md"
GOAL_REWARD, OTHER_ENDING_REWARD = 100.0, -1.0
ENGINE_SEEDS = 2_000_000_000  # as gfootball draws them


class Football(Core):
    scenario_type = Scenario
    placeable = ("attackers", "defenders", "ball")

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        s, n = scenario, len(scenario.attackers)
        self._scenario, self.num_envs, self._observer = s, num_envs, Observer(n, len(s.defenders) + 1)
        self.task = TaskSpec(
            family="football",
            scenario=as_table("football", s),
            n_agents=n,
            obs=self._observer.obs_layout,
            state=self._observer.state_layout,
            actions=ACTIONS,
            idle_action=0,
            episode_limit=s.episode_limit,
            max_return=GOAL_REWARD,
            snapshots=False,
            engine=ENGINE,
        )
        make = functools.partial(
            build, "ptmc_envs.families.football.match:Match", s.roles, s.full_field, s.switching
        )
        self._pool = Pool(ENGINE, make, num_envs, s.workers or os.cpu_count() or 1, s)
        self._limit = s.episode_limit
        self._states = np.zeros((num_envs, self.task.state.size))
        self._steps = [0] * num_envs
        self._streams: dict[int, np.random.Generator] = {}

    def set_episode_limit(self, limit: int) -> None:
        self._limit = limit

    def seed(self, index: int, seed: int | None) -> None:
        self._streams[index] = np.random.default_rng(seed)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        s = self._scenario
        for name, given in placements.items():
            points: Any = on_pitch(name, given, 1 if name == "ball" else len(getattr(s, name)))
            placements = {**placements, name: points[0] if name == "ball" else points}
        s = dataclasses.replace(s, **placements) if placements else s
        if not self._pool.playing and importlib.util.find_spec("gfootball_engine") is None:
            raise EngineError(f"{ENGINE} is not installed; {REMEDY}")
        starts = {
            b: (int(self._streams[b].integers(ENGINE_SEEDS)), s.attackers, s.defenders, s.ball)
            for b in np.flatnonzero(where).tolist()
        }
        for b, state in self._pool.reset(starts).items():
            self._states[b], self._steps[b] = state, 0

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        outcome = Outcome(np.zeros(len(active)), np.zeros(len(active), bool), np.zeros(len(active), bool))
        calls = {b: (row,) for b, row in enumerate(actions.tolist()) if active[b]}
        for b, (state, over, scored) in self._pool.step(calls).items():
            self._states[b] = state
            self._steps[b] += 1
            if over or self._steps[b] >= self._limit:
                outcome.reward[b] = GOAL_REWARD if scored else OTHER_ENDING_REWARD
                outcome.terminated[b], outcome.won[b] = over, scored
        return outcome

    def truncated(self) -> np.ndarray:
        return self._pool.failed.copy()

    def observe(self) -> tuple[np.ndarray, Info]:
        shape = self.num_envs, self.task.n_agents, len(ACTIONS)
        return self._observer.observe(self._states), {
            "action_mask": np.ones(shape, np.int8),
            "state": self.state(),
            "alive": np.ones(shape[:2], bool),
            "opponent_actions": np.zeros(shape, bool),
            "engine_failed": self._pool.failed.copy(),
        }

    def state(self) -> np.ndarray:
        return self._states.astype(np.float32)

    def fields(self) -> Fields:
        n = self.task.n_agents
        return {
            "alive": np.ones((self.num_envs, n), bool),
            "positions": self._states[:, : 2 * n].reshape(-1, n, 2).copy(),
            "ball": self._states[:, self.task.state["ball_position"]].copy(),
        }

    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(*self._scene(index))

    def describe(self, index: int) -> str:
        return renderer.describe(*self._scene(index))

    def _scene(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        state, layout = self._states[index], self.task.state
        teams = state[: 2 * self.task.n_agents], state[layout["opponent_positions"]]
        return teams[0].reshape(-1, 2), teams[1].reshape(-1, 2), state[layout["ball_position"]]

    def close(self) -> None:
        self._pool.close()
