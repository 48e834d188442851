"""Environments of smac and smacv2 as a core. Their observations, masks, rewards and endings are kept."""

import dataclasses
import functools
import math
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ptmc_envs import registry, schema
from ptmc_envs.families.combat import renderer
from ptmc_envs.families.combat.prior import Regroup, unit_fields
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import ground_points, read_terrain
from ptmc_envs.families.combat.world import FIRST_TARGET, NO_OP, STOP, UNIT
from ptmc_envs.families.outside.source import InPlace
from ptmc_envs.families.starcraft import install, records, upstream_game, upstream_layout
from ptmc_envs.families.starcraft.messages import UNITS
from ptmc_envs.families.starcraft.scenario import stock_scenario
from ptmc_envs.families.starcraft.upstream_game import Reading, UpstreamGame
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.engines.hosts import Thread
from ptmc_envs.task.engines.pool import Patience, Pool
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.spec import TaskSpec

UNSEEDED = (
    "smac and smacv2 take a seed only for the game at its launch, and draw teams and starts without one, "
    "so a seed does not repeat their episodes; the SMAC-* and SMACv2-* ids do take seeds"
)


def standard_keywords(package: str, name: str) -> dict[str, Any]:
    """A map of smac, or `<race>_<n>_vs_<m>` in smacv2's standard configuration."""
    if package == "smac":
        return {"map_name": name}
    if not (found := re.fullmatch(r"(protoss|terran|zerg)_([1-9]\d?)_vs_([1-9]\d?)", name)):
        raise InputError(
            f"smacv2:{name}: expected a scenario such as smacv2:protoss_5_vs_5; SMAC's maps are smac:<map>"
        )
    if int(found[3]) < int(found[2]):
        raise InputError(f"smacv2:{name}: its enemies copy the allies, so they must be at least as many")
    twin = stock_scenario(f"{found[1]}_5_vs_5")
    roster = Roster(twin)
    teams = {
        "dist_type": "weighted_teams",
        "unit_types": list(twin.pool),
        "weights": list(twin.pool.values()),
    }
    if supports := [name for name, kind in zip(roster.names, roster.types, strict=True) if kind.supports]:
        teams["exception_unit_types"] = supports
    starts = {"dist_type": "surrounded_and_reflect", "p": twin.reflect_chance, "map_x": 32, "map_y": 32}
    return {
        "map_name": f"10gen_{found[1]}",
        "use_unit_ranges": True,
        "obs_own_pos": True,
        "capability_config": {
            "n_units": int(found[2]),
            "n_enemies": int(found[3]),
            "team_gen": teams | {"observe": True},
            "start_positions": starts,
        },
    }


class Upstream(Core):
    """`given` is `smac:<map>`, `smacv2:<scenario>`, an object to copy, or one to play `InPlace`."""

    def __init__(self, given: Any, num_envs: int, keywords: Mapping[str, Any]) -> None:
        self.num_envs, keywords = num_envs, dict(keywords)
        names = [f.name for f in dataclasses.fields(Patience)]
        patience = schema.build(Patience, {name: keywords.pop(name) for name in names if name in keywords})
        self._own = given.env if isinstance(given, InPlace) else None
        self.copy = _copier(given, keywords)
        make = self.copy if self._own is None else lambda: given.env
        if make is None:
            raise InputError("a batch needs copies of this environment; pass one that has never been reset")
        env = upstream_game.innermost(probe := make())
        sizes, twin = probe.get_env_info(), upstream_layout.twin_of(env)
        obs, state, actions = upstream_layout.describe(env, sizes)
        n = sizes["n_agents"]
        self.task = TaskSpec(
            family="combat",
            scenario={"family": "combat", "env": given if isinstance(given, str) else type(probe).__name__},
            n_agents=n,
            obs=obs,
            state=state,
            actions=actions,
            idle_action=STOP,
            episode_limit=sizes["episode_limit"],
            max_return=math.inf,
            snapshots=False,
            engine=install.ENGINE,
        )
        engine = functools.partial(UpstreamGame, make, _simulated(env))
        host = install.host if self._own is None else Thread
        self._pool = Pool(install.ENGINE, engine, num_envs, num_envs, patience, host)
        self._first_target = getattr(env, "n_actions_no_attack", FIRST_TARGET)
        self._limit, self._seeds = self.task.episode_limit, dict.fromkeys(range(num_envs))

        everyone = dict.fromkeys(UNITS, 1)
        ranges = getattr(env, "use_unit_ranges", False)
        self._roster = Roster(Scenario(everyone, everyone, unit_ranges=ranges))
        self._roster.n_allies, self._cells = n, read_terrain(twin.terrain if twin else "open").cells
        self._shows_units = hasattr(env, "_episode_count")
        if self._shows_units:
            self.prior = Regroup(twin or Scenario(everyone, everyone), self._cells)
        self._battles = np.zeros((num_envs, n + getattr(env, "n_enemies", 0)), UNIT)
        self._obs = np.zeros((num_envs, n, obs.size), np.float32)
        self._state = np.zeros((num_envs, state.size), np.float32)
        self._mask = np.zeros((num_envs, n, len(actions)), np.int8)
        self._hostile = np.zeros(self._mask.shape, bool)

    def set_episode_limit(self, limit: int) -> None:
        self._limit = limit

    def seed(self, index: int, seed: int | None) -> None:
        if seed is not None:
            warnings.warn(UNSEEDED, stacklevel=1)
        self._seeds[index] = seed if seed is None else seed % 2**32

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        calls = {b: (self._seeds[b],) for b in np.flatnonzero(where).tolist()}
        for b, (reading, walkable) in self._pool.reset(calls).items():
            if walkable is not None and isinstance(self.prior, Regroup):
                self._cells = records.as_cells(walkable)
                self.prior.centre = tuple(ground_points(self._cells).mean(axis=0).tolist())
            records.begin(self._battles[b], reading.units, self._roster)
            self._take(b, reading)
            self._hostile[b, :, self._first_target :] = True
            for i, unit in enumerate(reading.units[: self.task.n_agents]):
                self._hostile[b, i] &= unit.name != "medivac"

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        outcome = Outcome(np.zeros(len(active)), np.zeros(len(active), bool), np.zeros(len(active), bool))
        calls = {b: (row, self._limit) for b, row in enumerate(actions.tolist()) if active[b]}
        for b, (reading, *result) in self._pool.step(calls).items():
            self._take(b, reading)
            outcome.reward[b], outcome.terminated[b], outcome.won[b] = result
        return outcome

    def _take(self, b: int, reading: Reading) -> None:
        self._obs[b], self._state[b], self._mask[b], units = reading
        records.update(self._battles[b], [unit.tag for unit in units], units)

    def truncated(self) -> np.ndarray:
        return self._pool.failed.copy()

    def observe(self) -> tuple[np.ndarray, Info]:
        return self._obs.copy(), {
            "action_mask": self._mask.copy(),
            "state": self.state(),
            "alive": self._mask[..., NO_OP] == 0,
            "opponent_actions": self._hostile.copy(),
            "engine_failed": self._pool.failed.copy(),
        }

    def state(self) -> np.ndarray:
        return self._state.copy()

    def fields(self) -> Fields:
        if not self._shows_units:
            return {"alive": self._mask[..., NO_OP] == 0}
        return unit_fields(self._battles, self._roster.kinds, self.task.n_agents)

    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    def draw(self, index: int) -> np.ndarray:
        return renderer.draw(self._units(index), self._roster, self._cells)

    def describe(self, index: int) -> str:
        return renderer.describe(self._units(index), self._roster)

    def _units(self, index: int) -> np.ndarray:
        if not self._shows_units:
            raise InputError(f"{self.task.scenario['env']} does not show its units; call its own render()")
        return self._battles[index]

    def save_replay(self) -> list[Path]:
        self._pool.save_replays()
        return []  # upstream writes under its own replay_dir, and does not say which file

    def close(self) -> None:
        if self._own is not None and not self._pool.playing:
            self._own.close()
        self._pool.close()


def _copier(given: Any, keywords: dict[str, Any]) -> Callable[[], Any] | None:
    """What makes a new environment like `given`, in any process. None if it holds a running game."""
    if isinstance(given, str):
        package, name = given.split(":")
        keywords = standard_keywords(package, name) | keywords
        return functools.partial(upstream_game.make_named, package, keywords)
    if keywords:
        raise InputError(f"an object takes no keywords, as {list(keywords)}; give them to its constructor")
    if isinstance(given, Upstream):
        return given.copy
    env = given.env if isinstance(given, InPlace) else given
    if not upstream_game.has_interface(env):
        raise InputError(f"expected an environment of smac or smacv2, not {type(env).__name__}")
    frozen = upstream_game.freeze(env)
    return None if frozen is None else functools.partial(upstream_game.thaw, frozen)


def _simulated(env: Any) -> str:
    name = getattr(env, "map_name", "")
    if name.startswith("10gen_"):
        return registry.simulator(
            f"SMACv2Sim-{name.removeprefix('10gen_')}_{env.n_agents}_vs_{env.n_enemies}"
        )
    return registry.simulator(f"SMACSim-{name}")
