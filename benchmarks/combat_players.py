"""Scripted players for combat. A player takes a `Table` and returns actions, [B, N].

`heuristic` is SMAC's own baseline and, like it, ignores sight and masks. The others take only available
actions, but read true positions, cooldowns and targets: they show what a map allows, not what agents learn.
Shapes: B battles, N allies, M enemies, T target actions.
"""

from collections.abc import Callable

import numpy as np

from ptmc_envs import registry
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.families.combat.terrain import ground_points
from ptmc_envs.families.combat.world import AIR, FIRST_TARGET, HEADINGS, HEAL, LOOPS_A_STEP, NORTH, STOP

MOVES = np.array(HEADINGS)
FAR = 99.0
MELEE_RANGE = 1.0
CORRIDOR_POSTS = np.array([[10.8, 12.9], [10.9, 13.7], [12.2, 9.8], [11.3, 10.7], [10.3, 12.2], [12.3, 10.2]])
SAFE_DISTANCE = 8.5  # from an enemy's centre, beyond what any unit of the paper's maps scans
GATHERED = 3.0  # from the meeting point
GATHERING_SHARE = 0.4  # of the time limit, at most


class Table:
    """A batch of battles as the players see it.

    Args:
        env_id: A combat id of the simulator.
        episodes: How many battles.
        seed: Of the first.
        **fields: Those of the scenario that change.

    Attributes:
        units: Each field of the units, live; [B, N + M].
        kinds: Each unit's KIND record, [B, N + M].
        allies: The allies' columns of those.
        enemies: The enemies' columns.
        memory: Where a player keeps what it has decided.
    """

    def __init__(self, env_id: str, episodes: int, seed: int, **fields: object) -> None:
        self.batch = Batch(episodes, **registry.keywords(env_id), **fields)
        self.batch.reset(np.ones(episodes, bool), range(seed, seed + episodes), None)
        core = self.batch.core
        self.terrain = core._terrain
        self.ground = ground_points(self.terrain.cells)
        self.rng = np.random.default_rng(seed)
        self.n = self.batch.task.n_agents
        self.allies = np.s_[:, : self.n]
        self.enemies = np.s_[:, self.n :]
        self.units = {name.removeprefix("unit_"): array for name, array in core.arrays().items()}
        self.kinds = core._roster.kinds[self.units["kind"]]
        self.heals = self.kinds["weapon"][self.allies] == HEAL
        self.ranged = (self.kinds["range"][self.allies] > MELEE_RANGE) & ~self.heals
        self.memory: dict[str, np.ndarray] = {}

    @property
    def points(self) -> np.ndarray:
        """Each unit's x and y, [B, N + M, 2]."""
        return np.stack([self.units["x"], self.units["y"]], -1)

    @property
    def targeted_by(self) -> np.ndarray:
        """True where an enemy has that ally as its target, [B, N, M]."""
        return self.units["target"][self.enemies][:, None] == np.arange(self.n)[:, None]

    def distances(self) -> np.ndarray:
        """From each ally to each possible target, infinite where it cannot help or hurt: [B, N, T]."""
        points = self.points
        gaps = np.linalg.norm(points[:, : self.n, None] - points[:, None], axis=-1)
        gaps = np.where(self.units["alive"][:, None], gaps, np.inf)
        flies = self.units["layer"][self.enemies] == AIR
        immune = flies[:, None] & ~self.kinds["hits_air"][self.allies][..., None]
        found = np.full(self.batch.mask[..., FIRST_TARGET:].shape, np.inf)
        found[..., : flies.shape[1]] = np.where(immune, np.inf, gaps[..., self.n :])
        if self.heals.any():
            hurt = (self.units["health"] < self.kinds["health"])[self.allies] & ~self.heals
            found[self.heals] = np.inf
            found[..., : self.n][self.heals] = np.where(hurt[:, None], gaps[..., : self.n], np.inf)[
                self.heals
            ]
        return found

    def middle(self, side: tuple) -> np.ndarray:
        """The mean position of a side's living units, [B, 1, 2].

        Args:
            side: `allies` or `enemies`.
        """
        alive = self.units["alive"][side][..., None]
        return (self.points[side] * alive).sum(1, keepdims=True) / alive.sum(1, keepdims=True).clip(1)

    def to_enemies(self, places: np.ndarray) -> np.ndarray:
        """The distance from each place to the nearest living enemy, [B, N, 4].

        Args:
            places: Where each move would take each ally, [B, N, 4, 2].
        """
        gaps = np.linalg.norm(places[..., None, :] - self.points[self.enemies][:, None, None], axis=-1)
        return np.where(self.units["alive"][self.enemies][:, None, None], gaps, FAR).min(-1)

    def gains(self, goals: np.ndarray) -> np.ndarray:
        """How well each move follows the way round walls to a goal, from -1 to 1; [B, N, 4].

        Args:
            goals: Each ally's, [B, N, 2] or what broadcasts to it.
        """
        places = self.points[self.allies]
        goals = np.broadcast_to(goals, places.shape)
        if len(self.terrain.via):
            width = self.terrain.cells.shape[1]
            start, end = (points.astype(int) @ (1, width) for points in (places, goals))
            cell = self.terrain.via[0, end, start]
            centres = np.stack([cell % width, cell // width], -1) + 0.5
            goals = np.where((cell == end)[..., None], goals, centres)
        way = goals - places
        return way @ MOVES.T / np.linalg.norm(way, axis=-1, keepdims=True).clip(1e-9)

    def best_move(self, scores: np.ndarray) -> np.ndarray:
        """The available move with the highest score, [B, N].

        Args:
            scores: Of north, south, east and west, [B, N, 4].
        """
        return NORTH + np.where(self.batch.mask[..., NORTH:FIRST_TARGET], scores, -np.inf).argmax(-1)


Player = Callable[[Table], np.ndarray]


def random(table: Table) -> np.ndarray:
    """Any available action.

    Args:
        table: The battles.
    """
    return np.argmax(table.batch.mask * (1 + table.rng.random(table.batch.mask.shape)), -1)


def heuristic(table: Table) -> np.ndarray:
    """Each unit attacks its nearest enemy until that one dies; a medivac heals the nearest hurt ally.

    Args:
        table: The battles. Every action becomes available.
    """
    table.batch.mask[...] = 1
    distances = table.distances()
    last = table.units["last_actions"] - FIRST_TARGET
    to_last = np.take_along_axis(distances, last.clip(0)[..., None], -1)[..., 0]
    target = np.where((last >= 0) & np.isfinite(to_last), last, distances.argmin(-1))
    return np.where(np.isfinite(distances.min(-1)), FIRST_TARGET + target, STOP)


def _attack(table: Table, preference: np.ndarray) -> np.ndarray:
    """The available target with the lowest `preference`. Without one, fighters advance and healers follow."""
    distances = table.distances()
    nearest = np.where(table.heals, 0, distances.argmin(-1))
    enemy = np.take_along_axis(table.points[table.enemies], nearest[..., None], 1)
    advance = table.best_move(
        table.gains(np.where(table.heals[..., None], table.middle(table.allies), enemy))
    )
    available = (table.batch.mask[..., FIRST_TARGET:] == 1) & np.isfinite(distances)
    chosen = np.where(available, preference, np.inf).argmin(-1)
    return np.where(available.any(-1), FIRST_TARGET + chosen, advance)


def spread(table: Table) -> np.ndarray:
    """Advance, and attack any available target.

    Args:
        table: The battles.
    """
    return _attack(table, table.rng.random(table.distances().shape))


def focus(table: Table) -> np.ndarray:
    """Advance. Ranged units attack the weakest available enemy, and the others their nearest target.

    Args:
        table: The battles.
    """
    distances = table.distances()
    points = (table.units["health"] + table.units["shield"])[table.enemies]
    weakness = 1e-3 * np.where(np.isfinite(distances), distances, 0).sum(1, keepdims=True)  # breaks ties
    weakness[:, 0, : points.shape[1]] += points
    return _attack(table, np.where(table.ranged[..., None], weakness, distances))


def dodge(table: Table) -> np.ndarray:
    """As `focus`, but a hurt unit under fire steps back, so that its attackers turn on the others.

    Args:
        table: The battles.
    """
    units = table.units
    left = np.where(units["alive"], units["health"] + units["shield"], 0)[table.allies]
    leaves = table.targeted_by.any(-1) & (left < 0.6 * left.max(1, keepdims=True))
    away = table.points[table.allies] - table.middle(table.enemies)
    return np.where(leaves, table.best_move(away @ MOVES.T), focus(table))


def kite(table: Table, danger: float = 3.5) -> np.ndarray:
    """As `focus`, but a ranged unit that is being chased runs round the map's middle to keep a lead.

    Args:
        table: The battles.
        danger: The lead below which it runs, and twice which while its weapon cools.
    """
    after = table.points[table.allies][:, :, None] + 1.5 * MOVES
    outwards = np.linalg.norm(after - table.ground.mean(axis=0), axis=-1)
    run = table.best_move(table.to_enemies(after) - 0.1 * (outwards - 7).clip(0) ** 2)
    chasing = table.targeted_by & (table.kinds["range"][table.enemies] < MELEE_RANGE)[:, None]
    lead = np.where(chasing, table.distances()[..., : chasing.shape[-1]], np.inf).min(-1)
    cooling = table.units["cooldown"][table.allies] > LOOPS_A_STEP / 2
    runs = (lead < danger) | (cooling & (lead < 2 * danger))
    return np.where(runs & table.ranged, run, focus(table))


def hold(table: Table) -> np.ndarray:
    """On `corridor`: walk to a post in the neck, and attack only what is within reach from there.

    Args:
        table: The battles.
    """
    way = CORRIDOR_POSTS - table.points[table.allies]  # a random search on seeds 0 to 23 chose the posts
    walk = np.where(np.abs(way).max(-1) > 0.65, table.best_move(way @ MOVES.T), STOP)
    own_reach = (table.kinds["range"] + table.kinds["radius"])[table.allies]
    reach = own_reach[..., None] + table.kinds["radius"][table.enemies][:, None]
    left = np.where(table.distances() <= reach, table.units["health"][table.enemies][:, None], np.inf)
    return np.where(np.isfinite(left.min(-1)), FIRST_TARGET + left.argmin(-1), walk)


def rest(table: Table, last_rest: int = 200) -> np.ndarray:
    """Against one building: leave its range before the shield breaks, and return when all shields are full.

    Args:
        table: The battles.
        last_rest: After this step there is no time for another rest, so it fights to the end.
    """
    units = table.units
    away = table.best_move((table.points[table.allies] - table.points[table.enemies]) @ MOVES.T)
    safe = table.distances()[..., 0] > 8.6
    shield = units["shield"][table.allies]
    leaves = (shield == 0) | ((shield < 25) & (units["cooldown"][table.allies] > 0))
    resting = np.where(safe, shield.min(1, keepdims=True) < 79, leaves)
    resting &= (table.batch.steps[:, None] <= last_rest) & (units["health"][table.enemies] > 60)
    return np.where(resting, np.where(safe, STOP, away), focus(table))


def _meeting_points(table: Table) -> np.ndarray:
    """The ground nearest to the team that is out of the enemies' way to their goal: [B, 1, 2]."""
    start = table.middle(table.enemies)
    goal = np.stack([table.units["goal_x"], table.units["goal_y"]], -1)[table.enemies].mean(1, keepdims=True)
    route = np.linspace(start, goal, 8, axis=2)  # [B, 1, 8, 2]
    clearance = np.linalg.norm(table.ground[:, None] - route, axis=-1).min(-1)  # [B, cells]
    walks = np.linalg.norm(table.ground[:, None] - table.points[table.allies][:, None], axis=-1).mean(-1)
    cost = walks + 10 * (SAFE_DISTANCE + GATHERED - clearance).clip(0)
    return table.ground[cost.argmin(-1)][:, None]


def gathering_first(fight: Player) -> Player:
    """A player that meets out of the enemies' way, and fights once it has met or is attacked there.

    Args:
        fight: How it plays from then on.
    """

    def gather(table: Table) -> np.ndarray:
        memory = table.memory
        if not memory:
            memory["meeting"] = _meeting_points(table)
            memory["fighting"] = np.zeros(table.batch.num_envs, bool)
        places = table.points[table.allies]
        to_go = np.linalg.norm(places - memory["meeting"], axis=-1)
        arrived = to_go < GATHERED
        memory["fighting"] |= (arrived | ~table.units["alive"][table.allies]).all(-1)
        memory["fighting"] |= (arrived & table.targeted_by.any(-1)).any(-1)
        memory["fighting"] |= table.batch.steps > GATHERING_SHARE * table.batch.episode_limit
        exposure = (SAFE_DISTANCE - table.to_enemies(places[:, :, None] + MOVES)).clip(0)
        walk = table.best_move(table.gains(memory["meeting"]) - exposure)
        return np.where(memory["fighting"][:, None], fight(table), np.where(to_go < 1, STOP, walk))

    return gather
