"""How battles begin: the teams, and fixed, random or SMACv2 positions."""

import functools
import pickle
from typing import NamedTuple

import numpy as np

from ptmc_envs.families.combat import packing, spawning
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scatter import Spacing, find_arrangements, scatter
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import MAX_WALL_GAP, MIN_SIDE, ground_points, has_room, require_ground
from ptmc_envs.families.combat.world import UNIT, enlist
from ptmc_envs.schema import InputError
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import uniform

FIXED, RANDOM, REFLECT_OR_SURROUND = range(3)
PATTERNS = {"fixed": FIXED, "random": RANDOM, "reflect_or_surround": REFLECT_OR_SURROUND}
AS_CREATED, WITHIN_KINDS, BY_COIN = range(3)  # how enemies get their slots


@functools.lru_cache(maxsize=8)
def _arrangements(pickled_arguments: bytes) -> np.ndarray:
    """`find_arrangements`, remembered: it can take 0.3 s, and a run makes its task at each evaluation.

    The arguments hold arrays, which cannot be a cache's key as they are.
    """
    return find_arrangements(*pickle.loads(pickled_arguments))


class Given(NamedTuple):
    """What the caller has drawn for the K battles that begin.

    Attributes:
        kinds: Each unit's kind in the order of creation, [K, U].
        points: Where to put each unit, or NaN to leave it to the scenario's `start`; [K, U, 2].
    """

    kinds: np.ndarray
    points: np.ndarray


_NOTHING_GIVEN = Given(np.zeros((0, 0), np.int64), np.zeros((0, 0, 2)))


class Starts:
    """Checks that a scenario's starts fit its terrain, and draws them.

    Args:
        scenario: The battle.
        roster: Its unit types and teams.
        cells: Its ground, [height, width].
    """

    def __init__(self, scenario: Scenario, roster: Roster, cells: np.ndarray) -> None:
        self._scenario = scenario
        self._roster = roster
        self._cells = cells
        self._pattern = PATTERNS[scenario.start]
        self._lattice = packing.SPIRAL if scenario.rules.spiral_spawns else packing.LATTICE
        self._area = _area(scenario, cells)
        ground = ground_points(cells)
        units = self._rehearse(ground)
        enemies = units[roster.n_allies :]
        if scenario.rules.spiral_spawns and self._pattern == FIXED and scenario.enemy_behaviour != "hunt":
            self._walk_one_loop(enemies)
        self._fixed = np.column_stack([units["x"], units["y"]])

        pack_at = self._fixed[roster.n_allies]
        diameter = 2 * max(unit_type.radius for unit_type in roster.types)
        self._spacing = Spacing(
            cells=cells,
            ground=ground,
            pack=self._fixed[roster.n_allies :] - pack_at,
            allies=max(scenario.ally_spacing, diameter),
            enemies=max(scenario.enemy_spacing, diameter),
            pack_moves=bool(roster.kinds["speed"][enemies["kind"]].all()),
        )
        self._arrangements = np.zeros((0, roster.n_allies + 1, 2))
        if self._pattern == RANDOM:
            self._arrangements = _arrangements(pickle.dumps((self._spacing, roster.n_allies, pack_at)))
            if not len(self._arrangements):
                raise InputError(
                    f"'ally_spacing' {scenario.ally_spacing:g} and 'enemy_spacing' "
                    f"{scenario.enemy_spacing:g} cannot fit: found no way to place {roster.n_allies} allies "
                    "and the enemies that far apart; lower one of them"
                )

    def _rehearse(self, ground: np.ndarray) -> np.ndarray:
        """The units packed round their spawns. Drawn units are stood in for by the largest kind."""
        scenario = self._scenario
        roster = self._roster
        units = np.zeros(roster.n_allies + roster.n_enemies, UNIT)
        for i, unit in enumerate(units):
            kind = roster.kinds["radius"].argmax() if scenario.drawn else roster.created[i]
            enlist(unit, roster.kinds, kind, i < roster.n_allies)
        middle = ground[np.linalg.norm(ground - ground.mean(axis=0), axis=1).argmin()].tolist()
        sides = (("ally_spawn", scenario.allies, 0), ("enemy_spawn", scenario.enemies, roster.n_allies))
        for name, team, first in sides:
            points = self._spawn_points(name, team, middle)
            # In a fixed start the enemies keep clear of the allies; otherwise only their pack's shape counts.
            start = 0 if self._pattern == FIXED else first
            for i, (x, y) in enumerate(points, first):
                if not self._place(units[start:], i - start, x, y):
                    raise InputError(
                        f"the ground round '{name}' [{x:g}, {y:g}] cannot fit {len(points)} units"
                    )
        return units

    def _spawn_points(self, name: str, team: dict[str, int], middle: list[float]) -> list[list[float]]:
        """The point round which each unit of a team is placed, in the order of creation."""
        given = getattr(self._scenario, name)
        counts = [team[unit] for unit in self._scenario.in_creation_order(team)]
        is_drawn = self._pattern != FIXED or getattr(self._scenario, name.replace("spawn", "start_positions"))
        if not given and is_drawn:
            return [middle] * sum(counts)
        if len(given) not in (1, len(counts), sum(counts)):
            raise InputError(
                f"'{name}' must hold one [x, y] pair, one for each type, or one for each of the "
                f"{sum(counts)} units"
            )
        require_ground(self._cells, name, np.array(given))
        repeats = counts if len(given) == len(counts) else sum(counts) // len(given)
        return np.repeat(given, repeats, axis=0).tolist()

    def _place(self, units: np.ndarray, i: int, x: float, y: float) -> bool:
        if self._scenario.rules.spiral_spawns:
            return packing.pack(units, self._cells, i, x, y)
        return spawning.settle(units, self._cells, self._lattice, i, x, y)

    def _walk_one_loop(self, enemies: np.ndarray) -> None:
        """The game first shows the enemies one loop after it has sent them to their goal."""
        if not self._scenario.enemy_goal:
            return
        dx = self._scenario.enemy_goal[0] - enemies[0].x
        dy = self._scenario.enemy_goal[1] - enemies[0].y
        distance = max(np.sqrt(dx * dx + dy * dy), 1.0)
        for unit in enemies:
            kind = self._roster.kinds[unit.kind]
            pace = min(kind.speed, kind.acceleration)
            x = unit.x + pace * dx / distance
            y = unit.y + pace * dy / distance
            if has_room(self._cells, x, y, MAX_WALL_GAP):
                unit.x, unit.y = x, y

    def draw(
        self,
        battles: np.ndarray,
        streams: np.ndarray,
        where: np.ndarray,
        placed: bool,
        given: Given = _NOTHING_GIVEN,
    ) -> None:
        """Fill battles with fresh units in their slots.

        Args:
            battles: UNIT records, [B, U].
            streams: Each battle's random stream, [B, 4].
            where: True for the battles to fill, [B].
            placed: Whether the caller will place the enemies, and so must know the type in each slot.
            given: Teams and places that take the place of the scenario's.
        """
        roster = self._roster
        slots = WITHIN_KINDS
        if self._scenario.rules.coin_slots:
            slots = AS_CREATED if placed else BY_COIN
        teams = roster.kinds, roster.created, roster.chances, roster.n_allies, slots
        places = self._pattern, self._fixed, self._arrangements, self._scenario.reflect_chance, self._lattice
        points = np.empty_like(self._fixed)
        _draw(battles, streams, where, *teams, *places, *self._area, *given, points, *self._spacing)


def _area(scenario: Scenario, cells: np.ndarray) -> tuple[float, float]:
    """The width and height in which SMACv2's starts are drawn."""
    height, width = cells.shape
    for name, side, most in (("map_x", scenario.map_x, width), ("map_y", scenario.map_y, height)):
        if side and scenario.start != "reflect_or_surround":
            raise InputError(f"'{name}' has no effect unless 'start' is \"reflect_or_surround\"")
        if side and not MIN_SIDE <= side <= most:
            raise InputError(f"'{name}' must be from {MIN_SIDE} to the terrain's {most} cells, not {side:g}")
    return float(scenario.map_x or width), float(scenario.map_y or height)


@kernel
def _draw(
    battles: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    kinds: np.ndarray,
    created: np.ndarray,
    chances: np.ndarray,
    allies: int,
    slots: int,
    pattern: int,
    fixed: np.ndarray,
    arrangements: np.ndarray,
    reflect_chance: float,
    lattice: np.ndarray,
    width: float,
    height: float,
    given_kinds: np.ndarray,
    given_points: np.ndarray,
    points: np.ndarray,
    cells: np.ndarray,
    ground: np.ndarray,
    pack: np.ndarray,
    ally_spacing: float,
    enemy_spacing: float,
    pack_moves: bool,
) -> None:
    """`points` [U, 2] is room to work in. The last six arguments are a `Spacing`."""
    spacing = Spacing(cells, ground, pack, ally_spacing, enemy_spacing, pack_moves)
    begun = 0
    for b in range(len(battles)):
        if not where[b]:
            continue
        units = battles[b]
        stream = streams[b]
        spawning.muster(
            units, kinds, given_kinds[begun] if len(given_kinds) else created, chances, allies, stream
        )
        if pattern == RANDOM:
            scatter(spacing, arrangements, stream, points[: allies + 1])
        elif pattern == REFLECT_OR_SURROUND and uniform(stream) < reflect_chance:
            spawning.reflect(points, allies, width, height, stream)
        elif pattern == REFLECT_OR_SURROUND:
            spawning.surround(points, allies, width, height, stream)
        for i in range(len(units)):
            unit = units[i]
            if len(given_points) and not np.isnan(given_points[begun, i, 0]):
                x, y = given_points[begun, i, 0], given_points[begun, i, 1]
                if not spawning.settle(units, cells, lattice, i, x, y):
                    unit.x, unit.y = fixed[i, 0], fixed[i, 1]
            elif pattern == RANDOM and i < allies:
                unit.x, unit.y = points[i, 0], points[i, 1]
            elif pattern == RANDOM:
                unit.x = points[allies, 0] + pack[i - allies, 0]
                unit.y = points[allies, 1] + pack[i - allies, 1]
            elif pattern == FIXED or not spawning.settle(
                units, cells, lattice, i, points[i, 0], points[i, 1]
            ):
                unit.x, unit.y = fixed[i, 0], fixed[i, 1]
        begun += 1
        spawning.sort_allies(units[:allies])
        if slots == WITHIN_KINDS:
            spawning.shuffle_within_kinds(units[allies:], stream)
        elif slots == BY_COIN:
            spawning.deal_by_coin(units[allies:], stream)
        spawning.reenlist(units, kinds)
