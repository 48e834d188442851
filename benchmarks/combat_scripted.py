"""Win rates of scripted players on the combat maps.

    python benchmarks/combat_scripted.py [--episodes 1000] [ID ...]

`heuristic` is SMAC's own baseline and, like it, ignores sight and masks. The others take only available
actions, but read the true positions and cooldowns: they show what a map allows, not what agents can learn.
"""

import argparse
from collections.abc import Callable

import numpy as np

import ptmc_envs
from ptmc_envs import registry
from ptmc_envs.assembly.batch import Batch
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import ground_points, read_terrain
from ptmc_envs.families.combat.world import AIR, FIRST_TARGET, HEADINGS, HEAL, LOOPS_A_STEP, NORTH, STOP

STOCK = [i for i in ptmc_envs.env_ids() if "Sim-" in i and registry.IDS[i][1] is None and "Random" not in i]
MOVES = np.array(HEADINGS)
CORRIDOR_POSTS = np.array(
    [[10.9, 12.1], [11.5, 11.5], [12.1, 10.9], [10.2, 11.3], [10.8, 10.7], [11.4, 10.1]]
)


class Table:
    """A batch of battles as the players see it. Shapes: B battles, N allies, M enemies."""

    def __init__(self, env_id: str, episodes: int, seed: int, **fields: object) -> None:
        self.batch = Batch(episodes, **registry.keywords(env_id), **fields)
        self.batch.reset(np.ones(episodes, bool), range(seed, seed + episodes), None)
        scenario = Scenario(
            **{k: v for k, v in self.batch.task.scenario.items() if k not in ("format", "family")}
        )
        self.centre = ground_points(read_terrain(scenario.terrain).cells).mean(axis=0)
        self.rng, self.n = np.random.default_rng(seed), self.batch.task.n_agents
        self.units = {name.removeprefix("unit_"): array for name, array in self.batch.core.arrays().items()}
        self.kinds = Roster(scenario).kinds[self.units["kind"]]  # [B, N + M]
        self.heals = self.kinds["weapon"][:, : self.n] == HEAL

    @property
    def points(self) -> np.ndarray:
        return np.stack([self.units["x"], self.units["y"]], -1)

    def distances(self) -> np.ndarray:
        """From each ally to each possible target, infinite where it cannot help or hurt: [B, N, T]."""
        n, units, points = self.n, self.units, self.points
        gaps = np.linalg.norm(points[:, :n, None] - points[:, None], axis=-1)
        gaps = np.where(units["alive"][:, None], gaps, np.inf)
        found = np.full(self.batch.mask[..., FIRST_TARGET:].shape, np.inf)
        immune = (units["layer"][:, None, n:] == AIR) & ~self.kinds["hits_air"][:, :n, None]
        found[..., : gaps.shape[2] - n] = np.where(immune, np.inf, gaps[..., n:])
        if self.heals.any():
            hurt = (units["health"] < self.kinds["health"])[:, :n] & ~self.heals
            found[self.heals] = np.inf
            found[..., :n][self.heals] = np.where(hurt[:, None], gaps[..., :n], np.inf)[self.heals]
        return found

    def best_move(self, scores: np.ndarray) -> np.ndarray:
        return NORTH + np.where(self.batch.mask[..., NORTH:FIRST_TARGET], scores, -np.inf).argmax(-1)


def random(table: Table) -> np.ndarray:
    return np.argmax(table.batch.mask * (1 + table.rng.random(table.batch.mask.shape)), -1)


def heuristic(table: Table) -> np.ndarray:
    """Each unit attacks its nearest enemy until that one dies; a medivac heals the nearest hurt ally."""
    distances, last = table.distances(), table.units["last_actions"] - FIRST_TARGET
    keeps = (last >= 0) & np.isfinite(np.take_along_axis(distances, last.clip(0)[..., None], -1)[..., 0])
    target = np.where(keeps, last, distances.argmin(-1))
    return np.where(np.isfinite(distances.min(-1)), FIRST_TARGET + target, STOP)


def _attack(table: Table, preference: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The available target with the lowest `preference`."""
    available = (table.batch.mask[..., FIRST_TARGET:] == 1) & np.isfinite(table.distances())
    return np.where(
        available.any(-1), FIRST_TARGET + np.where(available, preference, np.inf).argmin(-1), otherwise
    )


def _advance(table: Table) -> np.ndarray:
    """Fighters walk towards the nearest enemy, and healers towards the middle of their team."""
    n, points, alive = table.n, table.points, table.units["alive"][:, : table.n, None]
    nearest = np.where(table.heals, 0, table.distances().argmin(-1))
    goals = np.take_along_axis(points[:, n:], nearest[..., None], 1)
    middle = (points[:, :n] * alive).sum(1, keepdims=True) / alive.sum(1, keepdims=True).clip(1)
    return table.best_move((np.where(table.heals[..., None], middle, goals) - points[:, :n]) @ MOVES.T)


def spread(table: Table) -> np.ndarray:
    """Advance, and attack any available target."""
    return _attack(table, table.rng.random(table.distances().shape), _advance(table))


def focus(table: Table) -> np.ndarray:
    """Advance. Ranged units attack the weakest available enemy, and the others their nearest target."""
    n, distances = table.n, table.distances()
    left = np.zeros(distances[:, :1].shape)
    points = (table.units["health"] + table.units["shield"])[:, None, n:]
    left[..., : points.shape[-1]] = (
        points
        + 1e-3 * np.where(np.isfinite(distances), distances, 0).sum(1, keepdims=True)[..., : points.shape[-1]]
    )
    ranged = (table.kinds["range"][:, :n] > 1) & ~table.heals
    return _attack(table, np.where(ranged[..., None], left, distances), _advance(table))


def kite(table: Table, danger: float = 3.5) -> np.ndarray:
    """As `focus`, but a ranged unit that is being chased runs round the map's middle to keep a lead."""
    n, points, units = table.n, table.points, table.units
    after = points[:, :n, None] + 1.5 * MOVES  # [B, N, 4, 2]
    gaps = np.linalg.norm(after[:, :, :, None] - points[:, None, None, n:], axis=-1)
    lead = np.where(units["alive"][:, None, None, n:], gaps, 99).min(-1)
    outwards = np.linalg.norm(after - table.centre, axis=-1)
    run = table.best_move(lead - 0.1 * (outwards - 7).clip(0) ** 2)
    chasing = (units["target"][:, None, n:] == np.arange(n)[:, None]) & (
        table.kinds["range"][:, None, n:] < 1
    )
    nearest = np.where(chasing, table.distances()[..., : chasing.shape[-1]], np.inf).min(-1)
    cooling = units["cooldown"][:, :n] > LOOPS_A_STEP / 2
    runs = (nearest < danger) | (cooling & (nearest < 2 * danger))
    return np.where(runs & (table.kinds["range"][:, :n] > 1) & ~table.heals, run, focus(table))


def hold(table: Table, posts: np.ndarray = CORRIDOR_POSTS) -> np.ndarray:
    """Walk to a post, and attack only what is within reach from there."""
    n, distances = table.n, table.distances()
    way = posts - table.points[:, :n]
    walk = np.where(np.abs(way).max(-1) > 0.65, table.best_move(way @ MOVES.T), STOP)
    reach = (table.kinds["range"] + table.kinds["radius"])[:, :n, None] + table.kinds["radius"][:, None, n:]
    left = np.where(distances <= reach, table.units["health"][:, None, n:], np.inf)
    return np.where(np.isfinite(left.min(-1)), FIRST_TARGET + left.argmin(-1), walk)


def rest(table: Table, last_rest: int = 200) -> np.ndarray:
    """Against one building: leave its range before the shield breaks, and return when all shields are full.

    After step `last_rest` there is no time for another rest, so it fights to the end.
    """
    n, points, units = table.n, table.points, table.units
    away = table.best_move((points[:, :n] - points[:, n:]) @ MOVES.T)
    safe, shield = table.distances()[..., 0] > 8.6, units["shield"][:, :n]
    leaves = (shield == 0) | ((shield < 25) & (units["cooldown"][:, :n] > 0))
    resting = np.where(safe, shield.min(1, keepdims=True) < 79, leaves)
    resting &= (table.batch.steps[:, None] <= last_rest) & (units["health"][:, n:] > 60)
    return np.where(resting, np.where(safe, STOP, away), focus(table))


def dodge(table: Table) -> np.ndarray:
    """As `focus`, but a hurt unit under fire steps back, so that its attackers turn on the others."""
    n, points, units = table.n, table.points, table.units
    attackers = (units["target"][:, None, n:] == np.arange(n)[:, None]).sum(-1)
    alive = units["alive"][:, n:, None]
    middle = (points[:, n:] * alive).sum(1, keepdims=True) / alive.sum(1, keepdims=True).clip(1)
    left = np.where(units["alive"], units["health"] + units["shield"], 0)[:, :n]
    leaves = (attackers > 0) & (left < 0.6 * left.max(1, keepdims=True))
    return np.where(leaves, table.best_move((points[:, :n] - middle) @ MOVES.T), focus(table))


Player = Callable[[Table], np.ndarray]
PLAYERS: list[Player] = [random, heuristic, spread, focus, dodge, kite]
SPECIALISTS: dict[str, Player] = {"ptmc/SMACSim-corridor-v0": hold, "ptmc/SMACSim-2s_vs_1sc-v0": rest}


def play(env_id: str, player: Player, episodes: int, seed: int = 0, **fields: object) -> tuple[float, float]:
    """The share of episodes won, and the mean return."""
    table = Table(env_id, episodes, seed, **fields)
    batch, total = table.batch, 0.0
    while not batch.ended.all():
        if player is heuristic:
            batch.mask[...] = 1
        total += batch.advance(player(table))[0].sum()
        batch.observe()
    return batch.won.mean(), total / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ids", nargs="*", default=STOCK)
    parser.add_argument("--episodes", type=int, default=1000)
    args = parser.parse_args()
    print("Win rate in %, and mean return in brackets\n")
    print("| id |", " | ".join(player.__name__ for player in PLAYERS), "| other |")
    print("|---" * (len(PLAYERS) + 2) + "|")
    for env_id in args.ids:
        cells = []
        for player in (*PLAYERS, SPECIALISTS.get(env_id)):
            wins, mean = play(env_id, player, args.episodes) if player else (0, 0)
            label = "" if player in PLAYERS or not player else f"{player.__name__} "
            cells.append(f"{label}{100 * wins:.0f} ({mean:.1f})" if player else "")
        print(f"| {env_id} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
