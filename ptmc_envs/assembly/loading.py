"""From a scenario file or table to the core that plays it."""

import dataclasses
import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptmc_envs import registry, schema
from ptmc_envs.assembly.members import Member, find_member, labelled, spelt_out
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core
from ptmc_envs.task.documents import read_document
from ptmc_envs.task.scenario import FORMAT, MAPS, ScenarioSource

# Like the families' cores, these are imported when they are first needed.
_BATTLE_READER = "ptmc_envs.families.battle_files.reading:combat_fields"
_WITH_CAPABILITIES = "ptmc_envs.families.capabilities.core:CapabilityCombat"
_MIXTURE = "ptmc_envs.families.mixture.core:Mixture"
_FOREIGN_FIELDS = ("env_args", "map_name", "capability_config", "groups", "attack_point")


def load_core(source: ScenarioSource, overrides: Mapping[str, Any], num_envs: int, hints: list[str]) -> Core:
    """The core that plays a scenario. Every error names the scenario.

    Args:
        source: A scenario file, a table of its fields, or the members of a mixture joined by "+".
        overrides: Fields that take the place of the scenario's.
        num_envs: The number of environments.
        hints: The caller's own keywords, which are offered when an override is misspelt.
    """
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(f"'scenario' must be the path of a file or a dict of fields, not {source!r}")
    try:
        table, file = _read(spelt_out(source))
        make = _make_mixture if "mixture" in table and _family_of(table) == "combat" else _make_core
        return make(table, file, overrides, num_envs, hints)
    except InputError as error:
        raise InputError(f"{_label(source)}: {error}") from None


def _read(source: ScenarioSource) -> tuple[Mapping[str, Any], Path | None]:
    """A scenario's table, and its file if it has one."""
    if isinstance(source, Mapping):
        return source, None
    file = Path(source).expanduser()
    return read_document(file), file


def _make_mixture(
    table: Mapping[str, Any], file: Path | None, overrides: Mapping[str, Any], num_envs: int, hints: list[str]
) -> Core:
    """The table's other fields, and then the overrides, hold for every member."""
    shared = {name: value for name, value in table.items() if name not in ("format", "family", "mixture")}
    _refuse_keywords(shared, hints)
    cores = {}
    for label, entry in labelled(table["mixture"]).items():
        try:
            member = find_member(entry, file.parent if file else Path())
            cores[label] = _make_member(member, shared | dict(overrides), num_envs, hints)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    return pkgutil.resolve_name(_MIXTURE)(cores, num_envs)


def _make_member(member: Member, overrides: Mapping[str, Any], num_envs: int, hints: list[str]) -> Core:
    table, file = _read(member.source)
    fields = member.fields | dict(overrides)
    if (family := _family_of(table)) != "combat":
        raise InputError(f"only battles of the simulator can be mixed, and this is a {family} task")
    if "game_map" in {*table, *fields}:
        raise InputError(
            "only battles of the simulator can be mixed, and this is played on StarCraft II, where a running "
            "game keeps its map"
        )
    if "mixture" in table:
        raise InputError("it is a mixture itself; list its members in its place")
    return _make_core(table, file, fields, num_envs, hints)


def _refuse_keywords(table: Mapping[str, Any], keywords: list[str]) -> None:
    for name in table:
        if name in keywords:
            raise InputError(f"'{name}' is no field of a scenario; pass it as a keyword, or by --env-arg")


def _make_core(
    table: Mapping[str, Any], file: Path | None, overrides: Mapping[str, Any], num_envs: int, hints: list[str]
) -> Core:
    family = _family_of(table)
    on_game = family == "combat" and "game_map" in {*table, *overrides}
    core_class = pkgutil.resolve_name(registry.ON_THE_GAME if on_game else registry.FAMILIES[family])
    scenario_type = core_class.scenario_type
    fields = [declared.name for declared in dataclasses.fields(scenario_type)]
    if "family" in table:
        _refuse_keywords(table, [name for name in hints if name not in fields])
    if family == "combat":
        values = pkgutil.resolve_name(_BATTLE_READER)(table, overrides, file, scenario_type, hints)
    else:
        values = _merged(table, overrides, fields, hints)
    scenario = schema.build(scenario_type, values)
    if family == "combat" and scenario.capabilities:
        core_class = pkgutil.resolve_name(_WITH_CAPABILITIES)
    return core_class(scenario, num_envs)


def _family_of(table: Mapping[str, Any]) -> str:
    """The family that a table names, or "combat" for one of smac's, smacv2's or SMAClite's."""
    version = schema.check("format", table.get("format", 1), int, low=1)
    if version > FORMAT:
        raise InputError(f"'format' is {version} and this release reads up to {FORMAT}; upgrade ptmc")
    if "family" in table:
        family = schema.check("family", table["family"], str)
        if family not in registry.FAMILIES:
            raise schema.unknown("family", family, registry.FAMILIES)
        return family
    for name, value in table.items():
        if isinstance(value, dict) and "family" in value:
            raise InputError(f"'family' is under [{name}]; the scenario's fields go before any heading")
    if any(name in table for name in _FOREIGN_FIELDS):
        return "combat"
    raise InputError(
        f"missing field 'family' (one of {', '.join(map(repr, registry.FAMILIES))}); a SMAC configuration "
        "needs 'env_args' or 'map_name' instead, and a SMAClite scenario 'groups'"
    )


def _merged(
    table: Mapping[str, Any], overrides: Mapping[str, Any], fields: list[str], hints: list[str]
) -> dict[str, Any]:
    for name in overrides:
        if name not in fields:
            raise schema.unknown("keyword", name, fields + hints)
    return {name: value for name, value in table.items() if name not in ("format", "family")} | dict(
        overrides
    )


def _label(source: ScenarioSource) -> str:
    if isinstance(source, Mapping):
        return "scenario"
    path = Path(source)
    return str(path.relative_to(MAPS.parent) if path.is_relative_to(MAPS) else path)
