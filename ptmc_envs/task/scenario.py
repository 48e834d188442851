"""Scenario files: TOML that names a family and gives that family's fields."""

import dataclasses
import os
import pkgutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ptmc_envs import registry, schema
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core

FORMAT = 1
MAX_FILE_BYTES = 1_000_000
MAX_EPISODE_LIMIT = 1_000_000_000
MAX_BATCH_VALUES = 2**28  # in one array of a batch: 1 GiB of float32

_PACKAGE = Path(__file__).parents[1]
# A checkout keeps the maps beside the package; a wheel carries them inside it.
MAPS = _PACKAGE / "maps" if (_PACKAGE / "maps").is_dir() else _PACKAGE.parent / "maps"

ScenarioSource = str | os.PathLike[str] | Mapping[str, Any]


def read_table(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the file ({error.strerror})") from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None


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
    """A scenario dataclass as its file would hold it, with every default written out."""
    return {"format": FORMAT, "family": family, **dataclasses.asdict(scenario)}


def check_batch_size(num_envs: int, values_per_env: int) -> None:
    """Refuse a batch whose largest array would be over the limit, before it is allocated."""
    if num_envs * values_per_env > MAX_BATCH_VALUES:
        raise InputError(
            f"{num_envs:,} environments of {values_per_env:,} values each are over the limit of "
            f"{MAX_BATCH_VALUES:,} values a batch; use fewer environments or a smaller scenario"
        )


def load_core(source: ScenarioSource, overrides: Mapping[str, Any], num_envs: int, hints: list[str]) -> Core:
    """The core for a file or a table, with `overrides` in place of its fields.

    `hints` are the caller's own keywords, offered when an override is misspelt.
    """
    try:
        table = dict(source) if isinstance(source, Mapping) else read_table(Path(source).expanduser())
        version = schema.check("format", table.pop("format", 1), int, low=1)
        if version > FORMAT:
            raise InputError(f"'format' is {version} and this release reads up to {FORMAT}; upgrade ptmc")
        if "family" not in table:
            raise InputError(f"missing field 'family' (one of {', '.join(map(repr, registry.FAMILIES))})")
        family = schema.check("family", table.pop("family"), str)
        if family not in registry.FAMILIES:
            raise schema.unknown("family", family, registry.FAMILIES)
        on_game = family == "combat" and "game_map" in {*table, *overrides}
        core_class = pkgutil.resolve_name(registry.ON_THE_GAME if on_game else registry.FAMILIES[family])
        fields = [f.name for f in dataclasses.fields(core_class.scenario_type)]
        for name in overrides:
            if name not in fields:
                raise schema.unknown("keyword", name, fields + hints)
        return core_class(schema.build(core_class.scenario_type, table | dict(overrides)), num_envs)
    except InputError as error:
        raise InputError(f"{_label(source)}: {error}") from None


def _label(source: ScenarioSource) -> str:
    if isinstance(source, Mapping):
        return "scenario"
    path = Path(source)
    return str(path.relative_to(MAPS.parent) if path.is_relative_to(MAPS) else path)
