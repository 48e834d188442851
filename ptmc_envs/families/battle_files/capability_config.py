"""smacv2's `capability_config` as the fields of a scenario."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ptmc_envs import schema
from ptmc_envs.families.battle_files.spelling import UnitNames
from ptmc_envs.families.combat.scenario import DRAWN, MAX_TEAM, MAX_WEIGHT
from ptmc_envs.families.combat.terrain import MAX_SIDE, MIN_SIDE
from ptmc_envs.schema import InputError

_SIZES = ("n_units", "n_enemies")
# These sections are fields of the same names, which `capabilities.distributions` checks.
_COPIED = ("attack", "health", "enemy_mask", "ally_start_positions", "enemy_start_positions")
SECTIONS = (*_SIZES, "team_gen", "start_positions", *_COPIED)

_SUPPLIED = (*_SIZES, "env_key")  # smacv2 writes these into every section, over any that are there
_TEAM_KEYS = ("unit_types", "weights", "exception_unit_types", "items", "test_mode", "observe")
_REFLECT_CHANCES = {"reflect_position": 1.0, "surrounded": 0.0, "surrounded_and_reflect": None}
_STOCK_SIDE = 32
_SUPPORTS = {"medivac", "baneling"}  # the exceptions of a scenario that names none


def convert(config: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that a configuration sets. Those of a section that it lacks are left out.

    Args:
        config: The user's `capability_config`.
        fields: The scenario's fields so far.
    """
    schema.check("capability_config", config, Mapping)
    sections = {}
    for name, section in config.items():
        if name not in SECTIONS:
            raise schema.unknown("key of capability_config", name, SECTIONS)
        if name not in _SIZES:
            sections[name] = schema.check(name, section, Mapping)

    asked = _sizes(config, fields)
    for name, section in sections.items():
        parameters = {key: value for key, value in section.items() if key not in _SUPPLIED}
        with _inside(name):
            if "dist_type" not in parameters:
                raise InputError("'dist_type' is missing")
            if name == "team_gen":
                asked |= _teams(parameters, {**fields, **asked})
            elif name == "start_positions":
                asked |= _starts(parameters, fields)
            else:
                asked[name] = parameters
    return asked


@contextlib.contextmanager
def _inside(section: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in '{section}': {error}") from None


def _require_keys(section: Mapping[str, Any], allowed: tuple[str, ...], *needed: str) -> None:
    for key in section:
        if key != "dist_type" and key not in allowed:
            raise schema.unknown("key", key, allowed)
    for key in needed:
        if key not in section:
            raise InputError(f"'{key}' is missing")


def _sizes(config: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Early versions of smacv2 kept `n_enemies` in the sections, or had as many enemies as allies."""
    sizes = {}
    for name in _SIZES:
        tables = [config, *(section for section in config.values() if isinstance(section, Mapping))]
        if given := [table[name] for table in tables if name in table]:
            sizes[name] = schema.check(name, given[0], int, 1, MAX_TEAM)
    if "team_gen" in config or fields.get("pool"):
        if "n_units" in sizes:
            sizes.setdefault("n_enemies", sizes["n_units"])
        elif "team_gen" in config and not fields.get("pool"):
            raise InputError("'capability_config' has a 'team_gen', so it needs 'n_units'")
        sides = {"n_units": "allies", "n_enemies": "enemies"}
        return {sides[name]: {DRAWN: size} for name, size in sizes.items()}
    for name, side in zip(_SIZES, ("allies", "enemies"), strict=True):
        team = fields.get(side)
        if name in sizes and not (isinstance(team, dict) and sizes[name] == sum(team.values())):
            raise InputError(f"'{name}' changes the size of drawn teams only, so it needs a 'team_gen'")
    return {}


def _teams(section: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    kind = schema.check("dist_type", section["dist_type"], Literal["weighted_teams", "all_teams", "fixed"])
    needed = {"weighted_teams": ("unit_types", "weights"), "all_teams": ("unit_types",), "fixed": ("items",)}
    _require_keys(section, _TEAM_KEYS, *needed[kind])
    names = UnitNames(fields)
    teams = []
    if kind == "fixed":
        teams = [names.of_list("items", team) for team in schema.check("items", section["items"], list)]
        pool = {unit: 1.0 for team in teams for unit in team}
    elif kind == "all_teams":
        pool = dict.fromkeys(names.of_list("unit_types", section["unit_types"]), 1.0)
    else:
        pool = _weights(names.of_list("unit_types", section["unit_types"]), section["weights"])
    if not any(pool.values()):
        raise InputError(f"'{needed[kind][-1]}' leaves no unit to draw")

    # A map's types keep their bits and their actions, whether or not they are drawn.
    on_map = names.of_list("ally_types", fields.get("ally_types", []))
    for unit in pool:
        if on_map and unit not in on_map:
            raise InputError(f"'{needed[kind][0]}' has {unit}, and this map has only {', '.join(on_map)}")
    pool |= {unit: 0.0 for unit in on_map if unit not in pool}

    listed = names.of_list("exception_unit_types", section.get("exception_unit_types") or [])
    drawn = {unit for unit, weight in pool.items() if weight}
    is_standard = drawn & set(listed) == drawn & _SUPPORTS and not fields.get("units")
    return {
        "pool": pool,
        "exception_unit_types": [] if teams else None if is_standard else listed,
        "all_teams": kind == "all_teams",
        "fixed_teams": teams,
        "teams_in_turn": bool(teams) and schema.check("test_mode", section.get("test_mode", False), bool),
        "observe_teammate_types": schema.check("observe", section.get("observe", True), bool),
    }


def _weights(units: list[str], weights: Any) -> dict[str, float]:
    if len(schema.check("weights", weights, list)) != len(units):
        raise InputError(f"'weights' has {len(weights)} numbers for {len(units)} 'unit_types'")
    pool = dict.fromkeys(units, 0.0)
    for unit, weight in zip(units, weights, strict=True):
        pool[unit] += schema.check("weights", weight, float, high=MAX_WEIGHT)
    return pool


def _starts(section: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    kind = section["dist_type"]
    if kind in ("per_agent_uniform", "fixed"):
        raise InputError(f"'{kind}' places one side; use ally_start_positions and enemy_start_positions")
    if not isinstance(kind, str) or kind not in _REFLECT_CHANCES:
        raise schema.unknown("dist_type", kind, _REFLECT_CHANCES)
    chance = _REFLECT_CHANCES[kind]
    _require_keys(section, ("p", "map_x", "map_y", "observe"), *(["p"] if chance is None else []))
    if chance is None:
        chance = schema.check("p", section["p"], float, high=1)
    asked: dict[str, Any] = {
        "start": "reflect_or_surround",
        "reflect_chance": chance,
        "ally_spawn": [],
        "enemy_spawn": [],
    }
    has_stock_terrain = str(fields.get("terrain", "open")).isalpha()
    for name in ("map_x", "map_y"):
        side = schema.check(name, section[name], float, MIN_SIDE, MAX_SIDE) if name in section else 0.0
        asked[name] = 0.0 if side == _STOCK_SIDE and has_stock_terrain else side
    return asked
