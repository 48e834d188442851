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

api = install.import_with_protocol("s2clientprotocol.sc2api_pb2")
common = install.import_with_protocol("s2clientprotocol.common_pb2")
debug = install.import_with_protocol("s2clientprotocol.debug_pb2")
results = install.import_with_protocol("s2clientprotocol.error_pb2")

LOOPS_A_STEP = 8
MAX_WAIT_LOOPS = 200  # for a debug command or the map's script to take effect
RELOAD_LOOP = 2**18  # the game fails at 2**19 loops, so the map is loaded again well before


class Game:
    """Starts the game, and plays one battle after another on one map.

    Args:
        setup: The map, and how to start the game.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._responsive = True
        self._map_loaded = False
        self._controls_enemies = False
        try:
            self._config = install.find_game(setup.version or None)
            self._map_data = install.read_map(self._config, setup.map)
            self._process = self._launch()
        except EngineError as error:
            raise EngineError(f"{error}; or use {setup.instead}") from None
        self._controller = self._process.controller

    def _launch(self) -> Any:
        from pysc2.lib.sc_process import SC2LaunchError

        try:
            return self._config.start(want_rgb=False, timeout_seconds=math.ceil(self._setup.timeout))
        except (SC2LaunchError, RuntimeError) as error:
            raise EngineError(f"{install.ENGINE} cannot be started ({error}); {install.GET_GAME}") from None

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        self._responsive = False  # and it stays so if the game fails meanwhile
        yield
        self._responsive = True

    def reset(
        self, seed: int, reseed: bool, teams: dict[int, list[Recruit]], command_enemies: bool
    ) -> tuple[list[Unit], np.ndarray]:
        """Begin a battle.

        Args:
            seed: The game's seed. It takes one only as it loads the map.
            reseed: Whether to load the map again, so that the seed counts.
            teams: The units to create for ALLY or ENEMY. A player who is not named keeps those that the
                map's script spawns.
            command_enemies: Whether `step` will be given orders for the enemies.

        Returns:
            The units in the game's order, and the walkable cells, [y, x] bool.
        """
        with self._talking():
            if reseed or not self._map_loaded or self._loop > RELOAD_LOOP:
                self._load(seed)
            else:
                self._kill(self._units)
            if self._setup.map != FLAT_MAP:
                self._await_spawn()
            if command_enemies and not self._controls_enemies:
                self._take_control()
            self._replace(teams)
            return self._read(), self._walkable

    def _load(self, seed: int) -> None:
        self._keep_replay()
        our_race, their_race = (common.Race.Value(race) for race in self._setup.races)
        self._controller.create_game(
            api.RequestCreateGame(
                local_map=api.LocalMap(map_path=install.map_path(self._setup.map), map_data=self._map_data),
                player_setup=[
                    api.PlayerSetup(type=api.Participant),
                    api.PlayerSetup(type=api.Computer, race=their_race, difficulty=api.VeryHard),
                ],
                realtime=False,
                random_seed=seed,
            )
        )
        options = api.InterfaceOptions(raw=True, score=False)
        self._controller.join_game(api.RequestJoinGame(race=our_race, options=options))
        self._walkable = _walkable(self._controller.game_info().start_raw)
        if self._setup.map == FLAT_MAP:
            first_id = len(self._controller.data().units) - len(FLAT_MAP_ALLIES)
            self._ally_names = dict(enumerate(FLAT_MAP_ALLIES, first_id))
        self._map_loaded = True
        self._controls_enemies = False
        self._observe()

    def _await_spawn(self) -> None:
        """Wait for the map's script, and learn the allies' type ids. As in SMAC, they follow the alphabet."""
        allies = self._setup.spawned_allies
        wanted = {ALLY: sum(allies.values()), ENEMY: sum(self._setup.spawned_enemies.values())}
        self._await("the map to spawn its units", lambda: Counter(u.owner for u in self._units) == wanted)
        type_ids = sorted({unit.unit_type for unit in self._units if unit.owner == ALLY})
        self._ally_names = dict(zip(type_ids, sorted(allies), strict=True))

    def _take_control(self) -> None:
        """Let orders reach the enemies. The command is a toggle, and acts only in the game's next loop."""
        self._controller.debug([debug.DebugCommand(game_state=debug.control_enemy)])
        self._advance(1)
        self._controls_enemies = True

    def _replace(self, teams: dict[int, list[Recruit]]) -> None:
        replaced = [unit for unit in self._units if unit.owner in teams]
        if len(teams) < 2 or not replaced:
            self._kill(replaced)
            self._create(teams)
            return
        # The map spawns afresh once both sides are empty, so one ally stays until the new allies are there.
        # The new enemies come last, since they might attack it, or be caught in a dying baneling's blast.
        staying = next(unit for unit in replaced if unit.owner == ALLY)
        self._kill([unit for unit in replaced if unit.tag != staying.tag])
        self._create({ALLY: teams[ALLY]})
        self._kill([staying])
        self._create({ENEMY: teams[ENEMY]})

    def _kill(self, units: list) -> None:
        tags = [unit.tag for unit in units]
        if tags:
            self._controller.debug([debug.DebugCommand(kill_unit=debug.DebugKillUnit(tag=tags))])
            self._await("units to be removed", lambda: not any(unit.tag in tags for unit in self._units))

    def _create(self, teams: dict[int, list[Recruit]]) -> None:
        ally_ids = {name: type_id for type_id, name in self._ally_names.items()}
        wanted = len(self._units) + sum(len(team) for team in teams.values())
        for owner, team in teams.items():
            commands = []
            for name, x, y in team:
                type_id = ally_ids[name] if owner == ALLY else UNITS[name].type_id
                point = common.Point2D(x=x, y=y)
                creation = debug.DebugCreateUnit(unit_type=type_id, owner=owner, pos=point, quantity=1)
                commands.append(debug.DebugCommand(create_unit=creation))
            if commands:
                self._controller.debug(commands)
        self._await("units to be created", lambda: len(self._units) == wanted)

    def _await(self, what: str, done: Callable[[], bool]) -> None:
        for _ in range(MAX_WAIT_LOOPS):
            if done():
                return
            self._advance(1)
        raise TimeoutError(f"waited {MAX_WAIT_LOOPS} game loops for {what}")

    def _advance(self, loops: int) -> None:
        self._controller.step(loops)
        self._observe()

    def _observe(self) -> None:
        seen = self._controller.observe().observation
        self._loop = seen.game_loop
        self._units = [u for u in seen.raw_data.units if u.owner in (ALLY, ENEMY) and u.health > 0]

    def _read(self) -> list[Unit]:
        names = {ALLY: self._ally_names, ENEMY: ENEMY_NAMES}
        return [read_unit(unit, names[unit.owner].get(unit.unit_type, "")) for unit in self._units]

    def step(self, orders: list[Order]) -> list[Unit]:
        """Give orders, and let half a second of the game pass.

        Args:
            orders: Those of the allies, and of the enemies if we command them.

        Returns:
            The living units.
        """
        with self._talking():
            # The response is None if the game has ended, which the step then reports.
            response = self._controller.actions(_as_request(orders))
            if self._controls_enemies and response and results.YouCantControlThatUnit in response.result:
                raise EngineError(
                    f"this version of {install.ENGINE} refuses orders to the enemies, so they would stand "
                    "still; only its maps' own starts can be played"
                )
            self._advance(LOOPS_A_STEP)
            return self._read()

    def save_replay(self) -> Path:
        """Write everything that was played since the map was loaded, and return the file."""
        folder = Path(self._setup.replay_dir or self._config.replay_dir)
        path = folder / f"{self._setup.map}_{time.strftime('%Y%m%d-%H%M%S')}_{uuid.uuid4().hex[:6]}.SC2Replay"
        replay = self._controller.save_replay()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(replay)
        except OSError as error:
            raise EngineError(f"cannot write {path} ({error.strerror}); choose another replay_dir") from None
        return path

    def _keep_replay(self) -> None:
        if self._map_loaded and self._setup.replay_dir:
            self.save_replay()

    def close(self) -> None:
        """End the game, after writing its replay if there is a `replay_dir` and it still answers."""
        with contextlib.closing(self._process):
            if self._responsive:
                self._keep_replay()


def _as_request(orders: list[Order]) -> Any:
    request = api.RequestAction()
    for tags, ability, target in orders:
        command = request.actions.add().action_raw.unit_command
        command.ability_id = ability
        command.queue_command = False
        command.unit_tags.extend(tags)
        if isinstance(target, tuple):
            command.target_world_space_pos.x, command.target_world_space_pos.y = target
        elif target is not None:
            command.target_unit_tag = target
    return request


def _walkable(start: Any) -> np.ndarray:
    grid = start.pathing_grid
    shape = (start.map_size.y, start.map_size.x)
    values = np.frombuffer(grid.data, np.uint8)
    if grid.bits_per_pixel == 1:
        return np.unpackbits(values).reshape(shape) == 1
    return values.reshape(shape)[::-1] == 0  # older games send a byte a cell, north first, 0 where free
