"""What the examples share: their arguments, and the same scoring for a trained team and for random play."""

import argparse
from collections.abc import Callable

import numpy as np

import ptmc_envs

EPISODES = 200
FIRST_SEED = 1_000_000  # far from the seeds of training

# Observations [B, N, obs_dim] and masks [B, N, A] to actions [B, N].
Player = Callable[[np.ndarray, np.ndarray], np.ndarray]


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser of the arguments that every example takes.

    Args:
        description: What `--help` says the example does.
    """
    result = argparse.ArgumentParser(description=description)
    result.add_argument("env", help="an id, such as ptmc/SMACSim-3m-v1, or a scenario file")
    result.add_argument("steps", type=int, help="the budget, in steps of the whole team")
    result.add_argument("--seed", type=int, default=0)
    return result


def score(env: str, player: Player) -> tuple[float, float, float]:
    """The mean and standard deviation of the return, and the win rate.

    Args:
        env: An id or a scenario file.
        player: What chooses the team's actions.
    """
    envs = ptmc_envs.make_vec(env, EPISODES)
    obs, info = envs.reset(seed=FIRST_SEED)
    returns = np.zeros(EPISODES)
    won = np.zeros(EPISODES, bool)
    playing = np.ones(EPISODES, bool)
    while playing.any():
        actions = player(obs, info["action_mask"].astype(bool))
        obs, reward, terminated, truncated, info = envs.step(actions)
        returns += reward * playing
        won |= info["battle_won"] & playing
        playing &= ~(terminated | truncated)
    return returns.mean(), returns.std(), won.mean()


def report(env: str, trained: tuple[float, float, float]) -> None:
    """Print a trained team's score beside that of random play.

    Args:
        env: An id or a scenario file.
        trained: The team's result from `score`.
    """
    rng = np.random.default_rng(0)
    random = score(env, lambda obs, mask: np.argmax((1 + rng.random(mask.shape)) * mask, -1))
    for name, (mean, deviation, win_rate) in {"trained": trained, "random": random}.items():
        print(f"{name} return {mean:.1f} (standard deviation {deviation:.1f}), win rate {win_rate:.2f}")
