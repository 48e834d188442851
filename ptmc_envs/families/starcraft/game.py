"""One running game, spoken to through pysc2. Only its host imports this."""

import contextlib
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ptmc_envs.families.starcraft import install
from ptmc_envs.families.starcraft.messages import (
    ALLY,
    ENEMY,
    ENEMY_NAMES,
    FLAT_MAP_ALLIES,
    UNITS,
    Order,
    Recruit,
    Setup,
    Unit,
    read_unit,
)
from ptmc_envs.registry import FLAT_MAP
from ptmc_envs.schema import EngineError

api, common, debug, results = (
    install.import_with_protocol(f"s2clientprotocol.{name}_pb2")
    for name in ("sc2api", "common", "debug", "error")
)

LOOPS_A_STEP = 8
MAX_WAIT_LOOPS = 200  # for a debug command or the map's script to take effect
RELOAD_LOOP = 2**18  # the game fails at 2**19 loops, so the map is loaded again well before


class Game:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._sound = setup, True
        self._loaded = self._commanding = False
        try:
            self._config = install.find_game(setup.version or None)
            self._map = install.read_map(self._config, setup.map)
            self._process = self._launch()
        except EngineError as error:
            raise EngineError(f"{error}; or use {setup.instead}") from None
        self._game = self._process.controller

    def _launch(self) -> Any:
        from pysc2.lib.sc_process import SC2LaunchError

        try:
            return self._config.start(want_rgb=False, timeout_seconds=math.ceil(self._setup.timeout))
        except (SC2LaunchError, RuntimeError) as error:
            raise EngineError(f"{install.ENGINE} cannot be started ({error}); {install.GET_GAME}") from None

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        self._sound = False  # and stays so if the game fails meanwhile
        yield
        self._sound = True

    def reset(
        self, seed: int, reseed: bool, teams: dict[int, list[Recruit]], command_enemies: bool
    ) -> tuple[list[Unit], np.ndarray]:
        """Begin a battle. `teams` replaces a player's units; one not named keeps those that the map spawns.

        Returns the units and the walkable cells [y, x]. The game takes `seed` only as it loads the map.
        """
        with self._talking():
            if reseed or not self._loaded or self._loop > RELOAD_LOOP:
                self._load(seed)
            else:
                self._kill(self._units)
            if self._setup.map != FLAT_MAP:
                self._await_spawn()
            if command_enemies and not self._commanding:
                self._game.debug([debug.DebugCommand(game_state=debug.control_enemy)])  # a toggle
                self._commanding = True
            # The map spawns afresh once both sides are empty, so one passive ally may have to stay a moment.
            old = sorted((unit for unit in self._units if unit.owner in teams), key=lambda unit: unit.owner)
            staying = old[:1] if len(teams) == 2 else []
            self._kill(old[len(staying) :])
            self._create(teams)
            self._kill(staying)
            return self._read(), self._walkable

    def _load(self, seed: int) -> None:
        self._keep_replay()
        ours, theirs = (common.Race.Value(race) for race in self._setup.races)
        self._game.create_game(
            api.RequestCreateGame(
                local_map=api.LocalMap(map_path=install.map_path(self._setup.map), map_data=self._map),
                player_setup=[
                    api.PlayerSetup(type=api.Participant),
                    api.PlayerSetup(type=api.Computer, race=theirs, difficulty=api.VeryHard),
                ],
                realtime=False,
                random_seed=seed,
            )
        )
        options = api.InterfaceOptions(raw=True, score=False)
        self._game.join_game(api.RequestJoinGame(race=ours, options=options))
        self._walkable = _walkable(self._game.game_info().start_raw)
        if self._setup.map == FLAT_MAP:
            first = len(self._game.data().units) - len(FLAT_MAP_ALLIES)
            self._ally_names = dict(enumerate(FLAT_MAP_ALLIES, first))
        self._loaded, self._commanding = True, False
        self._observe()

    def _await_spawn(self) -> None:
        allies, enemies = self._setup.spawned
        wanted = {ALLY: sum(allies.values()), ENEMY: sum(enemies.values())}
        self._await("the map to spawn its units", lambda: Counter(u.owner for u in self._units) == wanted)
        type_ids = sorted({unit.unit_type for unit in self._units if unit.owner == ALLY})
        self._ally_names = dict(zip(type_ids, sorted(allies), strict=True))

    def _kill(self, units: list) -> None:
        if tags := [unit.tag for unit in units]:
            self._game.debug([debug.DebugCommand(kill_unit=debug.DebugKillUnit(tag=tags))])
            self._await("units to be removed", lambda: not any(unit.tag in tags for unit in self._units))

    def _create(self, teams: dict[int, list[Recruit]]) -> None:
        ally_ids = {name: type_id for type_id, name in self._ally_names.items()}
        wanted = len(self._units) + sum(map(len, teams.values()))
        for owner, team in teams.items():
            orders = [
                debug.DebugCreateUnit(
                    unit_type=ally_ids[name] if owner == ALLY else UNITS[name][1],
                    owner=owner,
                    pos=common.Point2D(x=x, y=y),
                    quantity=1,
                )
                for name, x, y in team
            ]
            if orders:
                self._game.debug([debug.DebugCommand(create_unit=order) for order in orders])
        self._await("units to be created", lambda: len(self._units) == wanted)

    def _await(self, what: str, done: Callable[[], bool]) -> None:
        for _ in range(MAX_WAIT_LOOPS):
            if done():
                return
            self._game.step(1)
            self._observe()
        raise TimeoutError(f"waited {MAX_WAIT_LOOPS} game loops for {what}")

    def _observe(self) -> None:
        seen = self._game.observe().observation
        self._loop = seen.game_loop
        self._units = [u for u in seen.raw_data.units if u.owner in (ALLY, ENEMY) and u.health > 0]

    def _read(self) -> list[Unit]:
        names = {ALLY: self._ally_names, ENEMY: ENEMY_NAMES}
        return [read_unit(unit, names[unit.owner].get(unit.unit_type, "")) for unit in self._units]

    def step(self, orders: list[Order]) -> list[Unit]:
        with self._talking():
            request = api.RequestAction()
            for tag, ability, target in orders:
                command = request.actions.add().action_raw.unit_command
                command.ability_id, command.queue_command = ability, False
                command.unit_tags.append(tag)
                if isinstance(target, tuple):
                    command.target_world_space_pos.x, command.target_world_space_pos.y = target
                elif target is not None:
                    command.target_unit_tag = target
            response = self._game.actions(request)  # None if the game has ended, which `step` reports
            if self._commanding and response and results.YouCantControlThatUnit in response.result:
                raise EngineError(
                    f"this version of {install.ENGINE} refuses orders to the enemies, so they would stand "
                    "still; only its maps' own starts can be played"
                )
            self._game.step(LOOPS_A_STEP)
            self._observe()
            return self._read()

    def save_replay(self) -> Path:
        """Everything played since the map was loaded."""
        folder = Path(self._setup.replay_dir or self._config.replay_dir)
        path = folder / f"{self._setup.map}_{time.strftime('%Y%m%d-%H%M%S')}_{uuid.uuid4().hex[:6]}.SC2Replay"
        replay = self._game.save_replay()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(replay)
        except OSError as error:
            raise EngineError(f"cannot write {path} ({error.strerror}); choose another replay_dir") from None
        return path

    def _keep_replay(self) -> None:
        if self._loaded and self._setup.replay_dir:
            self.save_replay()

    def close(self) -> None:
        with contextlib.closing(self._process):
            if self._sound:
                self._keep_replay()


def _walkable(start: Any) -> np.ndarray:
    grid, shape = start.pathing_grid, (start.map_size.y, start.map_size.x)
    values = np.frombuffer(grid.data, np.uint8)
    if grid.bits_per_pixel == 1:
        return np.unpackbits(values).reshape(shape) == 1
    return values.reshape(shape)[::-1] == 0  # older games send a byte a cell, north first, 0 where free
