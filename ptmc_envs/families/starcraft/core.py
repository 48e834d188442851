"""Combat with the game in the simulator's place. docs/starcraft.md says how it is driven."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ptmc_envs.families.combat.core import Combat
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.starcraft import install, orders, records
from ptmc_envs.families.starcraft.messages import ALLY, ATTACK, ENEMY, Order, Recruit, Setup, Unit
from ptmc_envs.families.starcraft.scenario import BUILDING, GameScenario
from ptmc_envs.schema import EngineError, InputError
from ptmc_envs.task import rng
from ptmc_envs.task.core import Info, Outcome
from ptmc_envs.task.engines.hosts import build
from ptmc_envs.task.engines.pool import Pool


class StarCraft(Combat):
    """Draws each start as the simulator does, has the game follow it, and reads the units back."""

    scenario_type = GameScenario

    def __init__(self, scenario: GameScenario, num_envs: int) -> None:
        super().__init__(scenario, num_envs)
        s = self._scenario = scenario
        self.task = dataclasses.replace(self.task, snapshots=False, engine=install.ENGINE)
        spawned = (s.stock.allies, s.stock.enemies) if s.stock else ({}, {})
        self._replay_dir = s.replay_dir and str(Path(s.replay_dir).expanduser().resolve())
        setup = Setup(
            s.game_map, *spawned, s.races, str(s.game_version), self._replay_dir, s.timeout, s.simulated
        )
        make = functools.partial(build, "ptmc_envs.families.starcraft.game:Game", setup)
        self._pool = Pool(install.ENGINE, make, num_envs, num_envs, s, install.host)
        # On SMAC's maps no script makes the enemies hunt, or knows of those that we create.
        self._commands = s.stock is not None and BUILDING not in s.enemies
        self._reseed: set[int] = set()
        self._tags: dict[int, list[int]] = {}
        self._first_orders: dict[int, list[Order]] = {}

    def seed(self, index: int, seed: int | None) -> None:
        super().seed(index, seed)
        self._reseed.add(index)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        s = self._scenario
        if "enemies" in placements and BUILDING in s.enemies:
            raise InputError(f"the game cannot place a {BUILDING}; it can only stay where its map has it")
        if not self._pool.playing:
            self._require_setup()
        super().reset(where, placements)
        replaced = {
            ALLY: "allies" in placements or not s.map_spawns_allies,
            ENEMY: "enemies" in placements or not s.map_spawns_enemies or not self._opponents,
        }
        commanded = self._commands and self._opponents and (self._hunt or replaced[ENEMY])
        calls = {}
        for b in np.flatnonzero(where).tolist():
            teams = {owner: self._recruits(b, owner) for owner in replaced if replaced[owner]}
            calls[b] = int(rng.next_word(self._streams[b])), b in self._reseed, teams, commanded
        for b, (units, walkable) in self._pool.reset(calls).items():
            self._adopt(walkable)
            self._begin(b, units, calls[b][2])
            self._reseed.discard(b)
        self._referee.start(self._battles, where)

    def _require_setup(self) -> None:
        try:
            install.require_pysc2()
        except EngineError as error:
            raise EngineError(f"{error}; or use {self._scenario.simulated}") from None
        if self._replay_dir:
            Path(self._replay_dir).mkdir(parents=True, exist_ok=True)  # fails now, not at close()

    def _recruits(self, b: int, owner: int) -> list[Recruit]:
        team = self._battles[b, self._sides["allies" if owner == ALLY else "enemies"]]
        return [Recruit(self._roster.names[u.kind], float(u.x), float(u.y)) for u in team if u.alive]

    def _adopt(self, walkable: np.ndarray) -> None:
        """The game's own ground decides which moves are available."""
        if walkable.shape != self._terrain.cells.shape:
            raise EngineError(f"{install.map_path(self._scenario.game_map)} is not SMAC's own 32 x 32 map")
        if not np.array_equal(walkable, self._ground > 0):
            self._ground = records.as_cells(walkable)
            self._observer = Observer(self._scenario, self._roster, self._ground)

    def _begin(self, b: int, units: list[Unit], teams: dict[int, list[Recruit]]) -> None:
        # SMAC sorts the allies by type, x and y, and leaves the enemies in the game's order.
        allies = sorted((u for u in units if u.owner == ALLY), key=lambda u: (u.name, u.x, u.y))
        sides = {ALLY: allies, ENEMY: [u for u in units if u.owner == ENEMY]}
        sides |= {owner: _in_order_of(recruits, sides[owner]) for owner, recruits in teams.items()}
        units = sides[ALLY] + sides[ENEMY]
        self._tags[b] = [unit.tag for unit in units]
        records.begin(self._battles[b], units, self._roster)
        records.update(self._battles[b], self._tags[b], units)
        marching = self._commands and ENEMY in teams and len(self._goals)
        goal: Any = tuple(self._goals[:1].ravel().tolist())
        self._first_orders[b] = [Order(unit.tag, ATTACK, goal) for unit in sides[ENEMY] if marching]

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        calls, kinds = {}, self._roster.kinds
        for b in np.flatnonzero(active).tolist():
            row, tags = self._battles[b], self._tags[b]
            given = orders.for_allies(row, kinds, tags, actions[b].tolist()) + self._first_orders.pop(b, [])
            if self._commands and self._hunt:
                given += orders.for_hunters(row, kinds, tags, self.task.n_agents)
            calls[b] = (given,)
        for b, units in self._pool.step(calls).items():
            records.update(self._battles[b], self._tags[b], units)
        played = active & ~self._pool.failed
        np.copyto(self._last_actions, actions, where=played[:, None])
        return self._referee.judge(self._battles, played & self._opponents)

    def truncated(self) -> np.ndarray:
        return self._pool.failed.copy()

    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = super().observe()
        return obs, info | {"engine_failed": self._pool.failed.copy()}

    def save_replay(self) -> list[Path]:
        return self._pool.save_replays()

    def close(self) -> None:
        self._pool.close()


def _in_order_of(recruits: list[Recruit], units: list[Unit]) -> list[Unit]:
    """The unit that was made for each recruit. The game may shift it, so the closest pairs match first."""
    pairs = sorted(
        (math.hypot(unit.x - x, unit.y - y), slot, k)
        for slot, (name, x, y) in enumerate(recruits)
        for k, unit in enumerate(units)
        if unit.name == name
    )
    matched: dict[int, int] = {}
    for _, slot, k in pairs:
        if slot not in matched and k not in matched.values():
            matched[slot] = k
    if len(matched) < len(recruits):
        raise EngineError("the game made other units than those asked for; is the map SMAC's own, unedited?")
    return [units[matched[slot]] for slot in sorted(matched)]
