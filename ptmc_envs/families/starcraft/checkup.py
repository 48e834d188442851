"""The same short episode on the game and on the simulator, for `ptmc_envs.check_engines`."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from ptmc_envs.families.combat.world import EAST, FIRST_TARGET, NORTH, STOP

OPENING = (NORTH, EAST)
MAX_STEPS = 60
MAX_GAP = 1.0  # cells; the game may shift a new unit to free ground


class Episode(NamedTuple):
    """What is compared of one episode.

    Attributes:
        walkable: The ground, [y, x] bool.
        starts: Where the allies began, [N, 2].
        opening: The mean distance that they covered in the opening moves.
        enemy_opening: The mean distance that the enemies covered meanwhile.
        first_hurt: The step in which an ally first lost health, if one did.
        steps: Its length.
        total: Its return.
        won: Whether the allies won.
        failed: Whether the game crashed or hung.
    """

    walkable: np.ndarray
    starts: np.ndarray
    opening: float
    enemy_opening: float
    first_hurt: int | None
    steps: int
    total: float
    won: bool
    failed: bool


def play(env: gymnasium.Env) -> Episode:
    """Play seed 0: two moves, and then each ally attacks the first enemy in range, or waits.

    Args:
        env: A combat environment, on the game or the simulator.
    """
    view: Any = env.unwrapped
    _, info = env.reset(seed=0)
    rules = view._batch.rules
    starts = _places(rules)
    covered = np.zeros(len(starts))
    first_hurt = None
    total = 0.0
    for step in range(1, MAX_STEPS + 1):
        targets = info["action_mask"][:, FIRST_TARGET:]
        actions = np.where(targets.any(-1), FIRST_TARGET + targets.argmax(-1), STOP)
        if step <= len(OPENING):
            actions[:] = OPENING[step - 1]
        _, reward, terminated, truncated, info = env.step(actions)
        total += float(reward)
        if step == len(OPENING):
            covered = np.linalg.norm(_places(rules) - starts, axis=1)
        if first_hurt is None and (view.fields()["health"] < 1).any():
            first_hurt = step
        if terminated or truncated:
            break
    return Episode(
        walkable=rules._ground > 0,
        starts=starts[: view.n_agents],
        opening=float(covered[: view.n_agents].mean()),
        enemy_opening=float(covered[view.n_agents :].mean()),
        first_hurt=first_hurt,
        steps=step,
        total=total,
        won=info["battle_won"],
        failed=info.get("engine_failed", False),
    )


def _places(rules: Any) -> np.ndarray:
    """Where every unit of the one battle stands, allies first: [U, 2]."""
    (battle,) = rules._battles
    return np.column_stack([battle["x"], battle["y"]])


def compare(game: Episode, simulated: Episode) -> tuple[list[str], list[str]]:
    """Set the two episodes side by side.

    Args:
        game: The episode on the game.
        simulated: The episode on the simulator.

    Returns:
        Lines that give the measures, and the differences that chance does not explain.
    """
    start_gap = float(np.linalg.norm(game.starts - simulated.starts, axis=1).max())
    differing_cells = int((game.walkable != simulated.walkable).sum())
    lines = [
        f"largest gap between starts {start_gap:.2f} cells; ground differs in {differing_cells} cells",
        _summary("game", game),
        _summary("simulator", simulated),
    ]
    faults = {
        "the game failed during the episode": game.failed,
        "the allies do not start where they should": start_gap > MAX_GAP,
        "the allies do not move as ordered": abs(game.opening - simulated.opening) > MAX_GAP,
        "the enemies stand still": game.enemy_opening < simulated.enemy_opening - MAX_GAP,
        "the enemies never attack": game.first_hurt is None and simulated.first_hurt is not None,
        "the allies deal no damage": game.total == 0 < simulated.total,
    }
    return lines, [fault for fault, found in faults.items() if found]


def _summary(name: str, episode: Episode) -> str:
    ending = "won" if episode.won else "not won"
    return (
        f"{name:<10} opening moves {episode.opening:.2f} cells (enemies {episode.enemy_opening:.2f}), "
        f"first hurt at step {episode.first_hurt or '-'}, "
        f"{ending} after {episode.steps} steps, return {episode.total:.1f}"
    )
