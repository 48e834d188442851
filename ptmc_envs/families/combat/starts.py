"""How battles begin: the teams, and fixed, random or SMACv2 positions."""

import numpy as np

from ptmc_envs.families.combat import spawning
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scatter import Spacing, find_arrangements, scatter
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.spawning import LATTICE, settle
from ptmc_envs.families.combat.terrain import ground_points, require_ground
from ptmc_envs.families.combat.world import UNIT, enlist
from ptmc_envs.schema import InputError
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import uniform

FIXED, RANDOM, REFLECT_OR_SURROUND = 0, 1, 2
PATTERNS = {"fixed": FIXED, "random": RANDOM, "reflect_or_surround": REFLECT_OR_SURROUND}


class Starts:
    """Checks that the scenario's starts fit its terrain, and draws them."""

    def __init__(self, scenario: Scenario, roster: Roster, cells: np.ndarray) -> None:
        s, n = scenario, roster.n_allies
        self._roster, self._pattern, self._reflect_chance = roster, PATTERNS[s.start], s.reflect_chance
        ground = ground_points(cells)
        units = self._rehearse(s, cells, ground)
        self._fixed = np.column_stack([units["x"], units["y"]])
        pack_moves = bool(roster.kinds["speed"][units["kind"][n:]].all())
        pack_at, largest = self._fixed[n], max(t.radius for t in roster.types)
        spacings = max(s.ally_spacing, 2 * largest), max(s.enemy_spacing, 2 * largest)
        self._spacing = Spacing(cells, ground, self._fixed[n:] - pack_at, *spacings, pack_moves)
        self._arrangements = np.zeros((0, n + 1, 2))
        if self._pattern == RANDOM:
            self._arrangements = find_arrangements(self._spacing, n, pack_at)
            if not len(self._arrangements):
                raise InputError(
                    f"'ally_spacing' {s.ally_spacing:g} and 'enemy_spacing' {s.enemy_spacing:g} cannot fit: "
                    f"found no way to place {n} allies and the enemies that far apart; lower one of them"
                )

    def _rehearse(self, s: Scenario, cells: np.ndarray, ground: np.ndarray) -> np.ndarray:
        """The units packed round their spawns. Drawn units are stood in for by the largest kind."""
        roster = self._roster
        units = np.zeros(roster.n_allies + roster.n_enemies, UNIT)
        middle = ground[np.linalg.norm(ground - ground.mean(axis=0), axis=1).argmin()].tolist()
        sides = (
            ("ally_spawn", s.ally_spawn, 0, s.n_allies),
            ("enemy_spawn", s.enemy_spawn, s.n_allies, s.n_enemies),
        )
        for name, given, first, count in sides:
            if len(given) not in (1, count) and (given or self._pattern == FIXED):
                raise InputError(f"'{name}' must hold one [x, y] pair, or one for each of the {count} units")
            require_ground(cells, name, np.array(given))
            team = units if self._pattern == FIXED else units[first:]
            for i in range(first, first + count):
                kind = roster.slots[i] if len(roster.slots) else roster.kinds["radius"].argmax()
                enlist(units[i], roster.kinds, kind, first == 0)
                x, y = given[(i - first) % len(given)] if given else middle
                if not settle(team, cells, LATTICE, i - (len(units) - len(team)), x, y):
                    raise InputError(f"the ground round '{name}' [{x:g}, {y:g}] cannot fit {count} units")
        return units

    def draw(self, battles: np.ndarray, streams: np.ndarray, where: np.ndarray) -> None:
        """Fill the rows of `battles` [B, U] at `where` with fresh units in their slots."""
        roster, points = self._roster, np.empty_like(self._fixed)
        teams = roster.kinds, roster.slots, roster.chances, roster.n_allies
        places = self._pattern, self._fixed, self._arrangements, self._reflect_chance
        _draw(battles, streams, where, *teams, *places, LATTICE, points, *self._spacing)


@kernel
def _draw(
    battles: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    kinds: np.ndarray,
    slots: np.ndarray,
    chances: np.ndarray,
    allies: int,
    pattern: int,
    fixed: np.ndarray,
    arrangements: np.ndarray,
    reflect_chance: float,
    lattice: np.ndarray,
    points: np.ndarray,
    cells: np.ndarray,
    ground: np.ndarray,
    pack: np.ndarray,
    ally_spacing: float,
    enemy_spacing: float,
    pack_moves: bool,
) -> None:
    spacing, (height, width) = (
        Spacing(cells, ground, pack, ally_spacing, enemy_spacing, pack_moves),
        cells.shape,
    )
    for b in range(len(battles)):
        if not where[b]:
            continue
        units, stream = battles[b], streams[b]
        spawning.muster(units, kinds, slots, chances, allies, stream)
        if pattern == RANDOM:
            scatter(spacing, arrangements, stream, points[: allies + 1])
        elif pattern == REFLECT_OR_SURROUND and uniform(stream) < reflect_chance:
            spawning.reflect(points, allies, width, height, stream)
        elif pattern == REFLECT_OR_SURROUND:
            spawning.surround(points, allies, width, height, stream)
        for i in range(len(units)):
            unit = units[i]
            if pattern == RANDOM and i < allies:
                unit.x, unit.y = points[i, 0], points[i, 1]
            elif pattern == RANDOM:
                unit.x, unit.y = (
                    points[allies, 0] + pack[i - allies, 0],
                    points[allies, 1] + pack[i - allies, 1],
                )
            elif pattern == FIXED or not settle(units, cells, lattice, i, points[i, 0], points[i, 1]):
                unit.x, unit.y = fixed[i, 0], fixed[i, 1]
        spawning.order_slots(units, kinds, allies, stream)
