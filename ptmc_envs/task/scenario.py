"""Scenario files: TOML that names a family and gives that family's fields. What their readers share."""

import dataclasses
import numbers
import os
import reprlib
import sys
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


def read_point(name: str, given: Any) -> np.ndarray:
    """One [x, y] pair as [2] float64, or an `InputError` that leads to the fix.

    Args:
        name: What the user calls it.
        given: What the user gave.
    """
    if _is_point(given):
        return np.array(given, np.float64)
    if _is_list(given) and len(given) == 1 and _is_point(given[0]):
        raise InputError(f"'{name}' is one point, so write it in one pair of brackets: {_shown(given[0])}")
    raise InputError(f"'{name}' must be [x, y], two finite numbers, not {_shown(given)}")


def read_points(name: str, given: Any, count: int) -> np.ndarray:
    """A list of [x, y] pairs as [count, 2] float64, or an `InputError` that leads to the fix.

    Args:
        name: What the user calls it.
        given: What the user gave.
        count: How many pairs it must hold.
    """
    wanted = f"'{name}' must be a list of [x, y] pairs"
    if not _is_list(given):
        raise InputError(f"{wanted}, not {_shown(given)}")
    if len(given) and len(given) % 2 == 0 and all(map(_is_number, given)):
        raise InputError(f"{wanted}, each in brackets of its own: write {_shown(np.reshape(given, (-1, 2)))}")
    for point in given:
        if not _is_point(point):
            raise InputError(f"{wanted}, and {_shown(point)} is not a pair of finite numbers")
    if len(given) != count:
        pairs = "pair" if count == 1 else "pairs"
        raise InputError(f"'{name}' must be {count} finite [x, y] {pairs}, one for each, not {len(given)}")
    return np.array(given, np.float64).reshape(count, 2)


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0


def _is_number(given: Any) -> bool:
    """NumPy would also read True and "3" as numbers."""
    value: Any = given.item() if getattr(given, "ndim", None) == 0 else given
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_real and abs(value) <= sys.float_info.max


def _is_point(given: Any) -> bool:
    return _is_list(given) and len(given) == 2 and all(map(_is_number, given))


def _shown(given: Any) -> str:
    """A value on one short line."""
    return reprlib.repr(given.tolist() if hasattr(given, "tolist") else given)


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
    """Refuse a batch whose largest array would be over the limit, before it is allocated.

    Args:
        num_envs: The number of environments.
        values_per_env: The most values that one of them has in any array.
    """
    if num_envs * values_per_env > MAX_BATCH_VALUES:
        raise InputError(
            f"{num_envs:,} environments of {values_per_env:,} values each are over the limit of "
            f"{MAX_BATCH_VALUES:,} values a batch; use fewer environments or a smaller scenario"
        )
