"""Scenario files: TOML that names a family and gives that family's fields."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ptmc_envs.schema import InputError

FORMAT = 1
MAX_EPISODE_LIMIT = 1_000_000_000
MAX_BATCH_VALUES = 2**28  # in one array of a batch: 1 GiB of float32

_PACKAGE = Path(__file__).parents[1]
# A checkout keeps the maps beside the package; a wheel carries them inside it.
MAPS = _PACKAGE / "maps" if (_PACKAGE / "maps").is_dir() else _PACKAGE.parent / "maps"

ScenarioSource = str | os.PathLike[str] | Mapping[str, Any]


def read_points(name: str, given: Any, count: int) -> np.ndarray:
    """`count` [x, y] pairs as [count, 2] float64."""
    try:
        points = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"'{name}' must be a list of [x, y] pairs, not {given!r}") from None
    if points.size == count == 0:
        return points.reshape(0, 2)
    if points.shape != (count, 2) or not np.isfinite(points).all():
        raise InputError(f"'{name}' must be {count} finite [x, y] pairs, one for each, not {points.tolist()}")
    return points


def as_table(family: str, scenario: Any) -> dict[str, Any]:
    """A scenario dataclass as its file would hold it, with its defaults written out.

    Runs and snapshots recognise their task by this table. A field marked `added` is therefore left out
    while it has its default, so that adding it does not disown what was stored before it existed.

    Args:
        family: The name of the scenario's family.
        scenario: An instance of the family's `scenario_type`.
    """
    values = dataclasses.asdict(scenario)
    for declared in dataclasses.fields(scenario):
        factory = declared.default_factory
        default = declared.default if factory is dataclasses.MISSING else factory()
        if declared.metadata.get("added") and getattr(scenario, declared.name) == default:
            del values[declared.name]
    return {"format": FORMAT, "family": family, **values}


def check_batch_size(num_envs: int, values_per_env: int) -> None:
    """Refuse a batch whose largest array would be over the limit, before it is allocated."""
    if num_envs * values_per_env > MAX_BATCH_VALUES:
        raise InputError(
            f"{num_envs:,} environments of {values_per_env:,} values each are over the limit of "
            f"{MAX_BATCH_VALUES:,} values a batch; use fewer environments or a smaller scenario"
        )
