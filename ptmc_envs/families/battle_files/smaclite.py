"""SMAClite's JSON scenarios."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ptmc_envs import registry, schema
from ptmc_envs.families.battle_files import smaclite_terrain
from ptmc_envs.families.battle_files.configuration import stock_fields
from ptmc_envs.families.battle_files.smaclite_units import Catalogue
from ptmc_envs.families.combat.scenario import MAX_TEAM
from ptmc_envs.families.combat.versions import NEWEST
from ptmc_envs.schema import InputError
from ptmc_envs.task.scenario import read_point

_SIDES = {"ALLY": ("allies", "ally", "num_allied_units"), "ENEMY": ("enemies", "enemy", "num_enemy_units")}


@dataclass(frozen=True)
class _File:
    """Whatever follows from the groups may be left out, and is checked if it is not."""

    groups: list[Any]
    attack_point: object
    name: str = ""
    num_allied_units: int | None = None
    num_enemy_units: int | None = None
    ally_has_shields: bool | None = None
    enemy_has_shields: bool | None = None
    num_unit_types: int | None = None
    unit_type_ids: dict[str, int] | None = None
    terrain: list[Any] | None = None
    terrain_preset: str | None = None
    width: int | None = None
    height: int | None = None
    custom_unit_path: str = "."


@dataclass(frozen=True)
class _Group:
    x: float
    y: float
    faction: Literal["ALLY", "ENEMY"]
    units: dict[str, int]


def is_scenario(table: Mapping[str, Any]) -> bool:
    """Whether a table that names no family is SMAClite's.

    Args:
        table: A file's contents.
    """
    return "groups" in table or "attack_point" in table


def convert(table: Mapping[str, Any], file: Path | None) -> dict[str, Any]:
    """The fields of the battle that a SMAClite scenario describes.

    Args:
        table: The file's contents.
        file: Where it lies, if anywhere. Its custom units are also looked for from there.
    """
    given = schema.build(_File, table)
    catalogue = Catalogue(given.custom_unit_path, file)
    groups = [_read_group(number, group, catalogue) for number, group in enumerate(given.groups, 1)]
    order = list(dict.fromkeys(unit for group in groups for unit in group.units))
    goal = read_point("attack_point", given.attack_point).tolist()
    fields: dict[str, Any] = {"version": NEWEST, "creation_order": order, "enemy_goal": goal}

    for faction, (team, side, size_field) in _SIDES.items():
        mine = [group for group in groups if group.faction == faction]
        recruits = [
            (unit, [group.x, group.y])
            for unit in order
            for group in mine
            for _ in range(group.units.get(unit, 0))
        ]
        _require_size(faction, size_field, getattr(given, size_field), len(recruits))
        fields[team] = dict(Counter(unit for unit, _ in recruits))
        fields[f"{side}_spawn"] = [point for _, point in (recruits[:1] if len(mine) == 1 else recruits)]
        _require_shields(f"{side}_has_shields", given, any(map(catalogue.has_shield, fields[team])))
    fields |= _type_bits(given, catalogue, fields)

    points = {f"group {number}": [group.x, group.y] for number, group in enumerate(groups, 1)}
    rows = smaclite_terrain.read_rows(given.terrain_preset, given.terrain, given.width, given.height)
    fields["terrain"] = smaclite_terrain.as_text(rows, points | {"'attack_point'": goal})
    # SMAClite has no time limit, so a copy of one of SMAC's maps gets that map's.
    for name in registry.SMAC_MAPS:
        if name.lower() == given.name.lower():
            fields["episode_limit"] = stock_fields(name)["episode_limit"]
    return fields | {"units": catalogue.custom, "damage_reward": "smacv2"}


def _read_group(number: int, table: Any, catalogue: Catalogue) -> _Group:
    try:
        values = dict(schema.check("group", table, dict))
        if isinstance(values.get("faction"), str):
            values["faction"] = values["faction"].upper()
        group = schema.build(_Group, values)
        counts = Counter[str]()
        for unit, count in group.units.items():
            counts[catalogue.name_of(unit)] += schema.check(f"units.{unit}", count, int, 0, MAX_TEAM)
        return dataclasses.replace(group, units=dict(+counts))
    except InputError as error:
        raise InputError(f"in group {number}: {error}") from None


def _require_size(faction: str, name: str, stated: int | None, counted: int) -> None:
    if not 1 <= counted <= MAX_TEAM:
        raise InputError(f"the {faction} 'groups' must hold 1 to {MAX_TEAM} units, not {counted}")
    if stated not in (None, counted):
        raise InputError(f"'{name}' is {stated}, but the {faction} groups hold {counted} units")


def _require_shields(name: str, given: _File, has_shields: bool) -> None:
    if getattr(given, name) not in (None, has_shields):
        raise InputError(
            f"'{name}' has no counterpart: a side's rows show shields exactly if one of its units has any; "
            f"set it to {str(has_shields).lower()}"
        )


def _type_bits(given: _File, catalogue: Catalogue, fields: Mapping[str, Any]) -> dict[str, list[str]]:
    """The type of each bit, on each side. The two sides may use one id for different types."""
    n_bits = given.num_unit_types
    if n_bits is None and given.unit_type_ids is None:
        return {}
    if n_bits in (0, 1):
        if len(fields["allies"]) > 1 or len(fields["enemies"]) > 1:
            raise InputError(
                f"'num_unit_types' {n_bits} has no counterpart for mixed teams, whose types are always "
                "shown; give each type an id in 'unit_type_ids'"
            )
        return {}
    ids = {
        catalogue.name_of(unit): schema.check(
            f"unit_type_ids.{unit}", bit, int, high=(n_bits or MAX_TEAM) - 1
        )
        for unit, bit in (given.unit_type_ids or {}).items()
    }
    for unit in (*fields["allies"], *fields["enemies"]):
        if unit not in ids:
            raise InputError(f"'unit_type_ids' has no id for {unit}")
    bits: dict[str, list[str]] = {"ally_types": [], "enemy_types": []}
    for team, names in zip(("allies", "enemies"), bits.values(), strict=True):
        for bit in range(n_bits or max(ids.values()) + 1):
            holders = [unit for unit in ids if ids[unit] == bit]
            fielded = [unit for unit in holders if unit in fields[team]]
            if not holders:
                raise InputError(f"'unit_type_ids' gives no type the id {bit}; lower 'num_unit_types'")
            if len(fielded) > 1:
                raise InputError(f"'unit_type_ids' gives {' and '.join(fielded)} one id; give each its own")
            names.append((fielded or holders)[0])
    return bits
