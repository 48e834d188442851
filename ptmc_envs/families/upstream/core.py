"""Environments of smac and smacv2 as a core. Their observations, masks, rewards and endings are kept."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.families.combat import renderer
from ptmc_envs.families.combat.prior import Regroup, unit_fields
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import ground_points, read_terrain
from ptmc_envs.families.combat.versions import NEWEST
from ptmc_envs.families.combat.world import NO_OP, STOP, UNIT
from ptmc_envs.families.starcraft import install, records
from ptmc_envs.families.starcraft.messages import UNITS
from ptmc_envs.families.upstream import layout
from ptmc_envs.families.upstream.engine import Reading, UpstreamGame
from ptmc_envs.families.upstream.interface import UpstreamRules
from ptmc_envs.families.upstream.origin import Origin, origin_of, refuse_keywords
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.engines.pool import Patience, Pool
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.spec import TaskSpec

UNSEEDED = (
    "smac and smacv2 take a seed only for the game at its launch, and draw teams and starts without one, "
    "so a seed does not repeat their episodes; the SMAC-* and SMACv2-* ids do take seeds"
)


class Upstream(Core, UpstreamRules):
    """A batch of upstream's environments, each with a game of its own.

    Args:
        given: `smac:<map>`, `smacv2:<scenario>`, an object to copy, an `InPlace`, or another `Upstream`,
            whose environment is copied.
        num_envs: The number of environments, B.
        keywords: The fields of `Patience`, and with a name also the keywords of upstream's constructor.
    """

    def __init__(self, given: Any, num_envs: int, keywords: Mapping[str, Any]) -> None:
        ours = {field.name for field in dataclasses.fields(Patience)}
        patience = schema.build(Patience, {name: keywords[name] for name in keywords.keys() & ours})
        theirs = {name: value for name, value in keywords.items() if name not in ours}
        self._origin: Origin
        if isinstance(given, Upstream):
            refuse_keywords(theirs)
            self._origin = given._origin.for_copies()
        else:
            self._origin = origin_of(given, theirs)
        facts = self._origin.facts
        twin = layout.twin_of(facts)
        obs, state, actions, structure = layout.describe(facts, twin)
        self.num_envs = num_envs
        self.task = TaskSpec(
            family="combat",
            scenario={"family": "combat", "env": self._origin.name},
            n_agents=facts.n_agents,
            obs=obs,
            state=state,
            actions=actions,
            idle_action=STOP,
            episode_limit=facts.episode_limit,
            max_return=math.inf,
            snapshots=False,
            engine=install.ENGINE,
            structure=structure,
        )
        is_copy = self._origin.own is None
        make = functools.partial(UpstreamGame, self._origin.make, is_copy, layout.simulated(facts))
        self._pool = Pool(install.ENGINE, make, num_envs, num_envs, patience, self._origin.host)
        self._limit = facts.episode_limit
        self._seeds: list[int | None] = [None] * num_envs

        # The simulator's prior and pictures read the units, whichever types they turn out to have.
        one_of_each = dict.fromkeys(UNITS, 1)
        any_teams = Scenario(one_of_each, one_of_each, unit_ranges=facts.unit_ranges, version=NEWEST)
        self._roster = Roster(any_teams)
        self._roster.n_allies = facts.n_agents
        self._cells = read_terrain(twin.terrain if twin else "open").cells
        if facts.shows_units:
            self.prior = Regroup(twin or any_teams, self._cells)

        self._battles = np.zeros((num_envs, facts.n_agents + facts.n_enemies), UNIT)
        self._obs = np.zeros((num_envs, facts.n_agents, obs.size), np.float32)
        self._state = np.zeros((num_envs, state.size), np.float32)
        self._mask = np.zeros((num_envs, facts.n_agents, facts.n_actions), np.int8)
        self._hostile = np.zeros(self._mask.shape, bool)

    @override
    def set_episode_limit(self, limit: int) -> None:
        self._limit = limit

    @override
    def seed(self, index: int, seed: int | None) -> None:
        if seed is not None:
            warnings.warn(UNSEEDED, stacklevel=1)
        self._seeds[index] = seed

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        calls = {index: (self._seeds[index], index) for index in np.flatnonzero(where).tolist()}
        for index, (reading, walkable) in self._pool.reset(calls).items():
            self._require_declared_sizes(reading)
            if walkable is not None and isinstance(self.prior, Regroup):
                self._cells = records.as_cells(walkable)
                self.prior.centre = tuple(ground_points(self._cells).mean(axis=0).tolist())
            records.begin(self._battles[index], reading.units, self._roster)
            self._take(index, reading)
            self._hostile[index, :, self._origin.facts.first_target :] = True
            for agent, unit in enumerate(reading.units[: self.task.n_agents]):
                if unit.name == "medivac":  # its targets are allies
                    self._hostile[index, agent] = False

    def _require_declared_sizes(self, reading: Reading) -> None:
        pairs: dict[str, tuple[np.ndarray, np.ndarray]] = {
            "get_obs": (reading.obs, self._obs),
            "get_state": (reading.state, self._state),
            "get_avail_actions": (reading.mask, self._mask),
        }
        for method, (given, batched) in pairs.items():
            if given.shape != batched.shape[1:]:
                raise InputError(
                    f"{self._origin.name}: its {method}() has shape {given.shape}, "
                    f"and its get_env_info() declares {batched.shape[1:]}"
                )

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        rewards = np.zeros(self.num_envs)
        terminated = np.zeros(self.num_envs, bool)
        won = np.zeros(self.num_envs, bool)
        calls = {index: (row, self._limit) for index, row in enumerate(actions.tolist()) if active[index]}
        for index, answer in self._pool.step(calls).items():
            reading, rewards[index], terminated[index], won[index] = answer
            self._take(index, reading)
        return Outcome(rewards, terminated, won)

    def _take(self, index: int, reading: Reading) -> None:
        self._obs[index] = reading.obs
        self._state[index] = reading.state
        self._mask[index] = reading.mask
        records.update(self._battles[index], [unit.tag for unit in reading.units], reading.units)

    @override
    def truncated(self) -> np.ndarray:
        return self._pool.failed.copy()

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        return self._obs.copy(), {
            "action_mask": self._mask.copy(),
            "state": self.state(),
            "alive": self._alive(),
            "opponent_actions": self._hostile.copy(),
            "engine_failed": self._pool.failed.copy(),
        }

    def _alive(self) -> np.ndarray:
        return self._mask[..., NO_OP] == 0

    @override
    def state(self) -> np.ndarray:
        return self._state.copy()

    @override
    def fields(self) -> Fields:
        if not self._origin.facts.shows_units:
            return {"alive": self._alive()}
        return unit_fields(self._battles, self._roster.kinds, self.task.n_agents)

    @override
    def counts(self) -> dict[str, np.ndarray]:
        counts = {"dead_allies": (~self._alive()).sum(axis=1)}
        if self._origin.facts.shows_units:
            counts["dead_enemies"] = (self._battles["alive"][:, self.task.n_agents :] == 0).sum(axis=1)
        return counts

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    @override
    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(self._units(index), self._roster, self._cells)

    @override
    def describe(self, index: int) -> str:
        return renderer.describe(self._units(index), self._roster)

    def _units(self, index: int) -> np.ndarray:
        if not self._origin.facts.shows_units:
            raise InputError(f"{self._origin.name} does not show its units; call its own render()")
        return self._battles[index]

    @override
    def save_replay(self) -> list[Path]:
        self._pool.save_replays()
        return []  # upstream writes under its own replay_dir, and does not say which file

    @override
    def close(self) -> None:
        if self._origin.own is not None and not self._pool.playing:
            self._origin.own.close()
        self._pool.close()
