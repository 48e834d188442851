"""The same short episode on the game and on the simulator, for `ptmc doctor`."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

import ptmc_envs
from ptmc_envs.families.combat.world import EAST, FIRST_TARGET, NORTH, STOP

# One for each way in which a battle begins: the map's script, debug commands on it, and SMACv2's.
TWINS = {
    "ptmc/SMAC-3m-v0": "ptmc/SMACSim-3m-v0",
    "ptmc/SMAC-3m-RandomStart-v0": "ptmc/SMACSim-3m-RandomStart-v0",
    "ptmc/SMACv2-protoss_5_vs_5-v0": "ptmc/SMACv2Sim-protoss_5_vs_5-v0",
}
OPENING = (NORTH, EAST)
MAX_STEPS = 60
MAX_START_GAP = 1.0  # cells; the game may shift a new unit to free ground


class Episode(NamedTuple):
    walkable: np.ndarray
    starts: np.ndarray  # [N, 2]
    opening: float  # the mean distance covered in the opening moves
    first_hurt: int | None  # the step in which an ally first loses health
    steps: int
    total: float
    won: bool
    failed: bool


def play(env_id: str) -> Episode:
    """Two moves; then each ally attacks the first enemy in range, or waits."""
    with contextlib.closing(ptmc_envs.make(env_id, episode_limit=MAX_STEPS)) as env:
        game: Any = env.unwrapped
        _, info = env.reset(seed=0)
        starts, opening, first_hurt, total = game.positions(), 0.0, None, 0.0
        for step in range(1, MAX_STEPS + 1):
            targets = info["action_mask"][:, FIRST_TARGET:]
            actions = np.where(targets.any(-1), FIRST_TARGET + targets.argmax(-1), STOP)
            if step <= len(OPENING):
                actions[:] = OPENING[step - 1]
            _, reward, terminated, truncated, info = env.step(actions)
            total += float(reward)
            if step == len(OPENING):
                opening = float(np.linalg.norm(game.positions() - starts, axis=1).mean())
            if first_hurt is None and (game.fields()["health"] < 1).any():
                first_hurt = step
            if terminated or truncated:
                break
        walkable, failed = game._batch.rules._ground > 0, info.get("engine_failed", False)
        return Episode(walkable, starts, opening, first_hurt, step, total, info["battle_won"], failed)


def compare(game: Episode, simulated: Episode) -> tuple[list[str], list[str]]:
    """A line for each measure, and the differences that chance does not explain."""
    gap = float(np.linalg.norm(game.starts - simulated.starts, axis=1).max())
    cells = int((game.walkable != simulated.walkable).sum())
    lines = [f"largest gap between starts {gap:.2f} cells; ground differs in {cells} cells"] + [
        f"{name:<10} opening moves {e.opening:.2f} cells, first hurt at step {e.first_hurt or '-'}, "
        f"{'won' if e.won else 'not won'} after {e.steps} steps, return {e.total:.1f}"
        for name, e in (("game", game), ("simulator", simulated))
    ]
    faults = {
        "the game failed during the episode": game.failed,
        "the allies do not start where they should": gap > MAX_START_GAP,
        "the allies do not move as ordered": abs(game.opening - simulated.opening) > MAX_START_GAP,
        "the enemies never attack": game.first_hurt is None and simulated.first_hurt is not None,
        "the allies deal no damage": game.total == 0 < simulated.total,
    }
    return lines, [fault for fault, found in faults.items() if found]
