"""Snapshots: copies of a batch's live arrays, with two digests that say which task they are of."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import numpy as np

from ptmc_envs.schema import InputError
from ptmc_envs.task.spec import TaskSpec


def identify(task: TaskSpec, variants: Sequence[str], num_envs: int) -> dict[str, np.ndarray]:
    """The entries by which a snapshot names its task. Stored checkpoints hold them, so they must not change.

    Args:
        task: The task, which must have snapshots.
        variants: The names of the variants on it, innermost first.
        num_envs: The size of the batch.
    """
    if not task.snapshots:
        raise InputError(
            f"a {task.family} environment has no snapshots: its episode is held by code outside "
            "this package; reset it with a seed and repeat the actions"
        )
    scenario = json.dumps([task.scenario, variants, num_envs], sort_keys=True)
    return {"task": _digest(scenario), "rules": _digest(task.fingerprint)}


def restore_arrays(
    snapshot: Mapping[str, np.ndarray], identity: Mapping[str, np.ndarray], live: Mapping[str, np.ndarray]
) -> None:
    """Write a snapshot into the live arrays. One of another task is refused before anything changes.

    Args:
        snapshot: What the user gave.
        identity: What `identify` gives for the batch that receives it.
        live: That batch's arrays, by name.
    """
    if "task" not in snapshot or not np.array_equal(snapshot["task"], identity["task"]):
        raise InputError("the snapshot is of another scenario, variant or number of environments")
    # A snapshot from before tasks had fingerprints has no "rules", and is judged by its scenario alone.
    if "rules" in snapshot and not np.array_equal(snapshot["rules"], identity["rules"]):
        raise InputError("the snapshot was taken under other rules or unit data than this environment's")
    for name, array in live.items():
        if name not in snapshot or np.shape(snapshot[name]) != array.shape:
            raise InputError(f"the snapshot's '{name}' is missing or has the wrong shape")
    for name, array in live.items():
        array[...] = snapshot[name]


def _digest(text: str) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8).copy()
