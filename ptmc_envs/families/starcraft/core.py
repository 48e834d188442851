"""Combat with the game in the simulator's place. docs/starcraft.md says how it is driven."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.families.combat.core import Combat
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.combat.reward import Referee
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.versions import NEWEST
from ptmc_envs.families.starcraft import install, orders, records, slots
from ptmc_envs.families.starcraft.messages import ALLY, ATTACK, BUILDING, ENEMY, Order, Recruit, Setup, Unit
from ptmc_envs.families.starcraft.scenario import FIXED_BUILDING, GameScenario
from ptmc_envs.schema import EngineError, InputError
from ptmc_envs.task import rng
from ptmc_envs.task.core import Info, Outcome
from ptmc_envs.task.engines.hosts import build
from ptmc_envs.task.engines.pool import Pool

GAME = "ptmc_envs.families.starcraft.game:Game"
SIDES = {ALLY: "allies", ENEMY: "enemies"}


class StarCraft(Combat):
    """Draws each start as the simulator does, has the game follow it, and reads the units back.

    Args:
        scenario: The battle, and the map that it is played on.
        num_envs: The number of games, B. They start at the first reset.
    """

    scenario_type = GameScenario
    _deals_slots = False

    def __init__(self, scenario: GameScenario, num_envs: int) -> None:
        super().__init__(scenario, num_envs)
        self._scenario = scenario
        self.task = dataclasses.replace(self.task, snapshots=False, engine=install.ENGINE)
        # The game has the same units whichever version draws the starts, and the newest data describes them.
        self._roster = Roster(_with_newest_units(scenario))
        self._observer = Observer(scenario, self._roster, self._ground)
        self._referee = Referee(scenario, self._roster)

        stock = scenario.stock
        self._replay_dir = scenario.replay_dir and str(Path(scenario.replay_dir).expanduser().resolve())
        setup = Setup(
            map=scenario.game_map,
            spawned_allies=stock.allies if stock else {},
            spawned_enemies=stock.enemies if stock else {},
            races=scenario.races,
            version=str(scenario.game_version),
            replay_dir=self._replay_dir,
            timeout=scenario.timeout,
            instead=scenario.simulated,
        )
        make = functools.partial(build, GAME, setup)
        self._pool = Pool(install.ENGINE, make, num_envs, num_envs, scenario, install.host)
        self._newly_seeded: set[int] = set()
        self._tags: dict[int, list[int]] = {}  # for each battle, the game's tag of each slot
        self._commanded = np.zeros(num_envs, bool)  # where we order the enemies, in place of the map
        self._first_orders: dict[int, list[Order]] = {}

    @override
    def seed(self, index: int, seed: int | None) -> None:
        super().seed(index, seed)
        self._newly_seeded.add(index)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        if "enemies" in placements and BUILDING in self._scenario.enemies:
            raise InputError(FIXED_BUILDING)
        if not self._pool.playing:
            self._require_setup()
        super().reset(where, placements)
        placed = [owner for owner, side in SIDES.items() if side in placements]
        created = self._sides_to_create(placed)
        commanded = self._must_command(created)
        teams = {}
        calls = {}
        for index in np.flatnonzero(where).tolist():
            teams[index] = {owner: self._recruits(index, owner) for owner in created}
            game_seed = int(rng.next_word(self._streams[index]))
            calls[index] = (game_seed, index in self._newly_seeded, teams[index], commanded)
        for index, (units, walkable) in self._pool.reset(calls).items():
            self._adopt(walkable)
            self._commanded[index] = commanded
            self._begin(index, slots.in_slots(units, {owner: teams[index][owner] for owner in placed}))
            self._newly_seeded.discard(index)
        self._referee.start(self._battles, where)

    def _require_setup(self) -> None:
        try:
            install.require_pysc2()
        except EngineError as error:
            raise EngineError(f"{error}; or use {self._scenario.simulated}") from None
        if self._replay_dir:
            Path(self._replay_dir).mkdir(parents=True, exist_ok=True)  # fails now, not at close()

    def _sides_to_create(self, placed: list[int]) -> list[int]:
        """The players whose units we create, because those of the map's script will not do."""
        spawned = {
            ALLY: self._scenario.map_spawns_allies,
            ENEMY: self._scenario.map_spawns_enemies and self._opponents,
        }
        return [owner for owner in SIDES if owner in placed or not spawned[owner]]

    def _must_command(self, created: list[int]) -> bool:
        """Whether the enemies need our orders. A map gives only one, to the units that it made."""
        scenario = self._scenario
        if scenario.stock is None or BUILDING in scenario.enemies or not self._opponents:
            return False
        prey_is_gone = self._hunt and ALLY in created
        return ENEMY in created or prey_is_gone or not scenario.map_orders_enemies

    def _recruits(self, index: int, owner: int) -> list[Recruit]:
        team = self._battles[index, self._sides[SIDES[owner]]]
        names = self._roster.names
        return [Recruit(names[unit.kind], float(unit.x), float(unit.y)) for unit in team if unit.alive]

    def _adopt(self, walkable: np.ndarray) -> None:
        """The game's own ground decides which moves are available."""
        if walkable.shape != self._terrain.cells.shape:
            raise EngineError(f"{install.map_path(self._scenario.game_map)} is not SMAC's own 32 x 32 map")
        if not np.array_equal(walkable, self._ground > 0):
            self._ground = records.as_cells(walkable)
            self._observer = Observer(self._scenario, self._roster, self._ground)

    def _begin(self, index: int, units: list[Unit]) -> None:
        tags = [unit.tag for unit in units]
        self._tags[index] = tags
        records.begin(self._battles[index], units, self._roster)
        records.update(self._battles[index], tags, units)
        self._first_orders[index] = []
        if self._commanded[index] and len(self._goals):
            # As the maps' scripts do it: one attack-move for the whole group, and nothing after that.
            enemy_tags = tuple(tags[self.task.n_agents :])
            self._first_orders[index] = [Order(enemy_tags, ATTACK, self._draw_goal(index))]

    def _draw_goal(self, index: int) -> tuple[float, float]:
        share = rng.uniform(self._streams[index]) if len(self._goals) == 2 else 0.0
        x, y = self._goals[0] + share * (self._goals[-1] - self._goals[0])
        return float(x), float(y)

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        kinds = self._roster.kinds
        calls = {}
        for index in np.flatnonzero(active).tolist():
            battle = self._battles[index]
            tags = self._tags[index]
            given = orders.for_allies(battle, kinds, tags, actions[index].tolist())
            given += self._first_orders.pop(index, [])
            if self._commanded[index] and self._hunt:
                given += orders.for_hunters(battle, kinds, tags, self.task.n_agents)
            calls[index] = (given,)
        for index, units in self._pool.step(calls).items():
            records.update(self._battles[index], self._tags[index], units)
        played = active & ~self._pool.failed
        np.copyto(self._last_actions, actions, where=played[:, None])
        return self._referee.judge(self._battles, played & self._opponents)

    @override
    def truncated(self) -> np.ndarray:
        return self._pool.failed.copy()

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = super().observe()
        return obs, info | {"engine_failed": self._pool.failed.copy()}

    @override
    def save_replay(self) -> list[Path]:
        return self._pool.save_replays()

    @override
    def close(self) -> None:
        self._pool.close()


def _with_newest_units(scenario: GameScenario) -> Scenario:
    """A plain `Scenario`, because a `GameScenario` would be checked against the newest stock map."""
    fields = {field.name: getattr(scenario, field.name) for field in dataclasses.fields(Scenario)}
    fields["version"] = NEWEST
    return Scenario(**fields)
