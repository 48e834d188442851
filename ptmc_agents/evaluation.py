"""Playing whole episodes with a policy, and scoring them."""

import contextlib
import csv
import io
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium.vector import VectorEnv

from ptmc_agents.policy import Policy, settings_of
from ptmc_agents.settings import ENGINE_ENVS

MAX_PARALLEL_EPISODES = 256
ERROR_SUFFIX = "_se"
Act = Callable[[np.ndarray, np.ndarray], np.ndarray]
MakeEnvs = Callable[[int], VectorEnv]
_NAMES_OF_MEANS = {"won": "win_rate", "timed_out": "timeout_rate"}


@runtime_checkable
class Player(Protocol):
    """What plays a team's episodes: a `Policy`, a mixed team, or a user's script with the same methods."""

    def reset(self, seed: int | None = None) -> None:
        """Begin new episodes.

        Args:
            seed: What its random choices restart from.
        """

    def act(self, obs: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        """Return the actions, [B, N].

        Args:
            obs: [B, N, obs_dim].
            action_mask: [B, N, A].
        """


class Scores(dict):
    """Scores by name. A win rate that is not there still reads as 0, with a warning, for older programs."""

    def __missing__(self, name: str) -> float:
        if name not in ("win_rate", "eval/win_rate"):
            raise KeyError(name)
        warnings.warn(f"this task cannot be won, so it has no '{name}'; it reads as 0", stacklevel=2)
        return 0.0


@dataclass(frozen=True)
class Episodes:
    """How each of E episodes went.

    Attributes:
        columns: Arrays [E]: the `seed`, the task's own `return` without any bonus, `won`, `length`,
            `timed_out`, and the task's own counts.
        can_be_won: Whether `won` means anything.
    """

    columns: dict[str, np.ndarray]
    can_be_won: bool

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def lengths(self) -> np.ndarray:
        """Each episode's number of steps, [E]."""
        return self.columns["length"]

    @classmethod
    def joined(cls, parts: list["Episodes"]) -> "Episodes":
        """Return several sets of episodes as one.

        Args:
            parts: The sets, in order.
        """
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        return cls(columns, any(part.can_be_won for part in parts))

    def select(self, which: np.ndarray | slice) -> "Episodes":
        """Return some of the episodes.

        Args:
            which: A mask or a slice over them.
        """
        return Episodes({name: column[which] for name, column in self.columns.items()}, self.can_be_won)

    def scores(self, with_errors: bool = False) -> Scores:
        """Return the means: `return`, `win_rate` if there are wins, `length`, `timeout_rate` and the counts.

        Args:
            with_errors: Whether each is followed by its standard error, as `return_se`. One episode has none.
        """
        scores = Scores()
        for name, column in self._measured().items():
            mean_name = _NAMES_OF_MEANS.get(name, name)
            scores[mean_name] = float(column.mean())
            if with_errors and len(self) > 1:
                scores[mean_name + ERROR_SUFFIX] = float(column.std(ddof=1)) / math.sqrt(len(self))
        return scores

    def as_csv(self) -> str:
        """Return a table with a row for each episode. Truth values are 0 and 1."""
        columns = {"seed": self.columns["seed"]} | self._measured()
        numbers = [column.astype(int) if column.dtype == bool else column for column in columns.values()]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([columns, *zip(*numbers, strict=True)])
        return text.getvalue()

    def _measured(self) -> dict[str, np.ndarray]:
        left_out = ("seed",) if self.can_be_won else ("seed", "won")
        return {name: column for name, column in self.columns.items() if name not in left_out}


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


def play_episodes(policy: Player, make_envs: MakeEnvs, count: int, seed: int) -> Episodes:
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


def engines_for(policy: Player) -> int:
    """Return how many copies of an outside engine a team may play side by side.

    Args:
        policy: The team. It gets no more than it was trained with.
    """
    return min(settings_of(policy)["num_envs"], ENGINE_ENVS) if isinstance(policy, Policy) else ENGINE_ENVS


def _play_on_engine(policy: Player, make_envs: MakeEnvs, count: int, seed: int) -> Episodes:
    """A few environments play in rounds, since each is a program that takes long to start."""
    side_by_side = min(count, engines_for(policy))
    parts: list[Episodes] = []
    with contextlib.closing(make_envs(side_by_side)) as envs:
        while sum(map(len, parts)) < count:
            parts.append(_play_round(policy, envs, seed))
            seed += side_by_side
    return Episodes.joined(parts).select(slice(count))


def _play_round(policy: Player, envs: VectorEnv, seed: int) -> Episodes:
    """Return one episode of each environment whose engine did not fail."""
    task: Any = envs.unwrapped
    columns = {
        "seed": np.array(range(seed, seed + envs.num_envs), object),  # a seed may be of any size
        "return": np.zeros(envs.num_envs),
        "won": np.zeros(envs.num_envs, bool),
        "length": np.zeros(envs.num_envs, np.int64),
        "timed_out": np.zeros(envs.num_envs, bool),
    }
    failed = np.zeros(envs.num_envs, bool)
    policy.reset(seed)
    for running, reward, info in play(policy.act, envs, seed):
        columns["return"][running] += info.get("task_reward", reward)[running]
        columns["won"] |= running & info["battle_won"]
        columns["length"] += running
        columns["timed_out"] |= running & info["episode_limit"]
        for name, tally in task.counts().items():
            columns[name] = np.where(running, tally, columns.get(name, 0))
        failed |= running & info.get("engine_failed", False)
    return Episodes(columns, task.can_be_won).select(~failed)
