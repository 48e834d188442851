"""Offline data sets: PyMARL's padded episodes in an HDF5 file, as OffPyMARL stores and reads them.

Shapes: E episodes, T steps, B environments, N agents, A actions.
"""

import contextlib
import functools
import importlib.metadata
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

import ptmc_envs
from ptmc_agents import store
from ptmc_agents.errors import require_modules
from ptmc_agents.evaluation import MAX_PARALLEL_EPISODES, MakeEnvs, engines_for
from ptmc_agents.policy import Policy
from ptmc_agents.runs.config import task_of
from ptmc_agents.runs.process import torch_options
from ptmc_envs import InputError, TaskSpec, schema

FORMAT = 1
MAX_EPISODES = 10**6
MAX_GIB = 64  # of the padded arrays, which a reader holds in memory
ROUND_BYTES = 2**28  # of the episodes that are played side by side
CHUNK_BYTES = 2**20
Episode = dict[str, np.ndarray]  # each [its length + 1, ...]


class Recorded(NamedTuple):
    """What a data set holds.

    Attributes:
        steps: The steps of all its episodes.
        mean_return: The mean of their rewards' sums.
    """

    steps: int
    mean_return: float


def record(
    policy: Policy,
    env: Any,
    env_args: Mapping[str, Any],
    episodes: int,
    seed: int,
    out: str | os.PathLike[str],
) -> Recorded:
    """Play episodes, and write them as a data set.

    Args:
        policy: The team, which plays as in evaluation.
        env: Whatever `ptmc_envs.make_vec` takes.
        env_args: Its keywords.
        episodes: How many to record.
        seed: Episode i starts from seed + i. One that an engine's crash cuts short gives way to the next.
        out: The new file, whose name ends in `.h5`. It is written atomically.
    """
    require_modules("hdf5", "h5py")
    episodes = schema.check("episodes", episodes, int, 1, MAX_EPISODES)
    seed = schema.check("seed", seed, int)
    task = task_of(env, env_args)
    make_envs: MakeEnvs = functools.partial(ptmc_envs.make_vec, env, **env_args)
    with contextlib.closing(make_envs(1)) as probe:
        limit = probe.unwrapped.episode_limit  # type: ignore[attr-defined]
    # An outside task keeps its time limit to itself, so there the arrays grow with the longest episode.
    rows = limit + 1 if task.snapshots or task.engine else 1
    _require_size(task, episodes, rows)
    path = store.new_file(out, ".h5")
    side_by_side = engines_for(policy) if task.engine else MAX_PARALLEL_EPISODES
    side_by_side = max(1, min(side_by_side, episodes, ROUND_BYTES // (_row_bytes(task) * (limit + 1))))

    import h5py

    steps = 0
    total = 0.0
    with (
        torch_options(1, False),
        contextlib.closing(make_envs(side_by_side)) as envs,
        store.replacing(path) as partial,
        h5py.File(partial, "w") as file,
    ):
        file.attrs.update(_origin(policy, env, env_args, seed))
        for index, episode in zip(range(episodes), _episodes(policy, envs, seed), strict=False):
            length = len(episode["filled"])
            rows = max(rows, length)
            _require_size(task, episodes, rows)
            for name, array in episode.items():
                _column(file, name, array, episodes, rows)[index, :length] = array
            steps += length - 1
            total += float(episode["reward"].sum(dtype=np.float64))
    return Recorded(steps, total / episodes)


def _episodes(policy: Policy, envs: VectorEnv, seed: int) -> Iterator[Episode]:
    """Yield episodes without end, in the order of their seeds."""
    while True:
        rows, lengths = _play_round(policy, envs, seed)
        seed += envs.num_envs
        for index in np.flatnonzero(lengths):
            own_rows = rows[: lengths[index] + 1]
            episode = {name: np.stack([row[name][index] for row in own_rows]) for name in rows[0]}
            episode["filled"] = np.ones((len(own_rows), 1), np.int64)
            yield episode


def _play_round(policy: Policy, envs: VectorEnv, seed: int) -> tuple[list[dict[str, np.ndarray]], np.ndarray]:
    """Return rows of arrays [B, ...], and each episode's length [B], which is 0 if its engine failed.

    The row after an episode's last step holds its final observation, and what the team would do there.
    """
    policy.reset(seed)
    obs, info = envs.reset(seed=seed)
    running = np.ones(envs.num_envs, bool)
    lengths = np.zeros(envs.num_envs, np.int64)
    rows = []
    while True:
        actions = policy.act(obs, info["action_mask"])
        row = _row(obs, info, actions)
        rows.append(row)
        if not running.any():
            return rows, lengths
        obs, reward, terminated, truncated, info = envs.step(actions)
        row["reward"][running, 0] = reward[running]
        row["terminated"][running, 0] = terminated[running]
        lengths += running
        lengths[running & info.get("engine_failed", False)] = 0
        running &= ~(terminated | truncated)


def _row(obs: np.ndarray, info: Mapping[str, np.ndarray], actions: np.ndarray) -> dict[str, np.ndarray]:
    """Return a step under PyMARL's names and types, with its reward and ending still blank."""
    available = info["action_mask"]
    row = {
        "obs": obs,
        "state": info["state"],
        "avail_actions": available.astype(np.int32),
        "reward": np.zeros((len(obs), 1), np.float32),
        "terminated": np.zeros((len(obs), 1), np.uint8),
    }
    if actions.ndim == available.ndim:  # continuous
        return row | {"actions": actions}
    chosen = actions[..., None]
    one_hot = chosen == np.arange(available.shape[-1])
    return row | {"actions": chosen, "actions_onehot": one_hot.astype(np.float32)}


def _column(file: Any, name: str, array: np.ndarray, episodes: int, rows: int) -> Any:
    """Return the file's array [E, rows, ...] for one of an episode's arrays. What is not written is 0."""
    entry = array.shape[1:]
    if name not in file:
        chunk_rows = max(1, min(max(rows, len(array)), CHUNK_BYTES // array[0].nbytes))
        file.create_dataset(
            name,
            (episodes, rows, *entry),
            array.dtype,
            maxshape=(episodes, None, *entry),
            chunks=(1, chunk_rows, *entry),
            compression="gzip",
        )
    column = file[name]
    if column.shape[1] < rows:
        column.resize(rows, axis=1)
    return column


def _row_bytes(task: TaskSpec) -> int:
    """Return about what a step takes: observations, masks, one-hots and actions, and the state."""
    return 4 * (task.n_agents * (task.obs.size + 2 * task.n_actions + 2) + task.state.size)


def _require_size(task: TaskSpec, episodes: int, rows: int) -> None:
    gib = episodes * rows * _row_bytes(task) / 2**30
    if gib > MAX_GIB:
        raise InputError(
            f"{episodes:,} episodes of {rows:,} rows would take a reader {gib:,.0f} GiB, over the limit of "
            f"{MAX_GIB}; record fewer --episodes in each file"
        )


def _origin(policy: Policy, env: Any, env_args: Mapping[str, Any], seed: int) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "ptmc": importlib.metadata.version("ptmc"),
        "env": str(env),
        "env_args": json.dumps(env_args, default=str),
        "algo": policy.algo,
        "actor_steps": policy.steps or 0,
        "seed": str(seed),
    }
