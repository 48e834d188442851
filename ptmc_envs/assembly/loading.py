"""From a scenario file or table to the core that plays it."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptmc_envs import registry, schema
from ptmc_envs.schema import InputError, read_table
from ptmc_envs.task.core import Core
from ptmc_envs.task.scenario import FORMAT, MAPS, ScenarioSource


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
