"""From a scenario file or table to the core that plays it."""

import dataclasses
import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptmc_envs import registry, schema
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core
from ptmc_envs.task.scenario import FORMAT, MAPS, ScenarioSource


def load_core(source: ScenarioSource, overrides: Mapping[str, Any], num_envs: int, hints: list[str]) -> Core:
    """The core that plays a scenario. Every error names the scenario.

    Args:
        source: A scenario file, or a table of its fields.
        overrides: Fields that take the place of the scenario's.
        num_envs: The number of environments.
        hints: The caller's own keywords, which are offered when an override is misspelt.
    """
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(f"'scenario' must be the path of a file or a dict of fields, not {source!r}")
    try:
        table = dict(source) if isinstance(source, Mapping) else schema.read_table(Path(source).expanduser())
        core_class = _take_core_class(table, overrides)
        fields = [declared.name for declared in dataclasses.fields(core_class.scenario_type)]
        for name in table:
            if name in hints and name not in fields:
                raise InputError(f"'{name}' is no field of a scenario; pass it as a keyword, or by --env-arg")
        for name in overrides:
            if name not in fields:
                raise schema.unknown("keyword", name, fields + hints)
        scenario = schema.build(core_class.scenario_type, table | dict(overrides))
        return core_class(scenario, num_envs)
    except InputError as error:
        raise InputError(f"{_label(source)}: {error}") from None


def _take_core_class(table: dict[str, Any], overrides: Mapping[str, Any]) -> Any:
    """Takes `format` and `family` out of the table, and returns the class that they select."""
    version = schema.check("format", table.pop("format", 1), int, low=1)
    if version > FORMAT:
        raise InputError(f"'format' is {version} and this release reads up to {FORMAT}; upgrade ptmc")
    if "family" not in table:
        for name, value in table.items():
            if isinstance(value, dict) and "family" in value:
                raise InputError(f"'family' is under [{name}]; the scenario's fields go before any heading")
        raise InputError(f"missing field 'family' (one of {', '.join(map(repr, registry.FAMILIES))})")
    family = schema.check("family", table.pop("family"), str)
    if family not in registry.FAMILIES:
        raise schema.unknown("family", family, registry.FAMILIES)
    on_game = family == "combat" and "game_map" in {*table, *overrides}
    return pkgutil.resolve_name(registry.ON_THE_GAME if on_game else registry.FAMILIES[family])


def _label(source: ScenarioSource) -> str:
    if isinstance(source, Mapping):
        return "scenario"
    path = Path(source)
    return str(path.relative_to(MAPS.parent) if path.is_relative_to(MAPS) else path)
