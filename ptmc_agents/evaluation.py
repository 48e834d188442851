"""Playing whole episodes with a policy, and scoring them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from ptmc_agents.policy import Policy, settings_of
from ptmc_agents.settings import ENGINE_ENVS

MAX_PARALLEL_EPISODES = 256
Act = Callable[[np.ndarray, np.ndarray], np.ndarray]
MakeEnvs = Callable[[int], VectorEnv]


class Episodes(NamedTuple):
    """How each of E episodes went.

    Attributes:
        returns: The task's own return, without any bonus, [E].
        won: Whether it was won, [E].
        lengths: Its number of steps, [E].
    """

    returns: np.ndarray
    won: np.ndarray
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: list["Episodes"]) -> "Episodes":
        """Return several sets of episodes as one.

        Args:
            parts: The sets, in order.
        """
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: np.ndarray | slice) -> "Episodes":
        """Return some of the episodes.

        Args:
            which: A mask or a slice over them.
        """
        return Episodes(*(column[which] for column in self))

    def scores(self) -> dict[str, float]:
        """Return the mean `return` and the `win_rate`."""
        return {"return": float(self.returns.mean()), "win_rate": float(self.won.mean())}


def play(
    act: Act, envs: VectorEnv, seed: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray, dict[str, Any]]]:
    """Play one episode in each environment.

    Args:
        act: Gives actions [B, N] for observations and action masks.
        envs: The environments.
        seed: Environment i starts from seed + i. With None their random streams go on.

    Yields:
        For each step: which environments are still in their episode [B], the rewards [B], and the info.
    """
    obs, info = envs.reset(seed=seed)
    running = np.ones(envs.num_envs, bool)
    while running.any():
        obs, reward, terminated, truncated, info = envs.step(act(obs, info["action_mask"]))
        yield running, reward, info
        running = running & ~(terminated | truncated)


def play_episodes(policy: Policy, make_envs: MakeEnvs, count: int, seed: int) -> Episodes:
    """Play a number of episodes, as many side by side as the task allows.

    Args:
        policy: The team.
        make_envs: Makes a given number of environments.
        count: The number of episodes.
        seed: Episode i starts from seed + i. One that an engine's crash cuts short gives way to the next.
    """
    parts = []
    for start in range(0, count, MAX_PARALLEL_EPISODES):
        with contextlib.closing(make_envs(min(count - start, MAX_PARALLEL_EPISODES))) as envs:
            if envs.unwrapped.task.engine:  # type: ignore[attr-defined]
                return _play_on_engine(policy, make_envs, count, seed)  # no game has been started yet
            parts.append(_play_round(policy, envs, seed + start))
    return Episodes.joined(parts)


def _play_on_engine(policy: Policy, make_envs: MakeEnvs, count: int, seed: int) -> Episodes:
    """A few environments play in rounds, since each is a program that takes long to start."""
    side_by_side = min(count, settings_of(policy)["num_envs"], ENGINE_ENVS)
    parts: list[Episodes] = []
    with contextlib.closing(make_envs(side_by_side)) as envs:
        while sum(len(part.returns) for part in parts) < count:
            parts.append(_play_round(policy, envs, seed))
            seed += side_by_side
    return Episodes.joined(parts).select(slice(count))


def _play_round(policy: Policy, envs: VectorEnv, seed: int) -> Episodes:
    """Return one episode of each environment whose engine did not fail."""
    returns = np.zeros(envs.num_envs)
    won = np.zeros(envs.num_envs, bool)
    lengths = np.zeros(envs.num_envs, np.int64)
    failed = np.zeros(envs.num_envs, bool)
    policy.reset(seed)
    for running, reward, info in play(policy.act, envs, seed):
        returns[running] += info.get("task_reward", reward)[running]
        won |= running & info["battle_won"]
        lengths += running
        failed |= running & info.get("engine_failed", False)
    return Episodes(returns, won, lengths).select(~failed)
