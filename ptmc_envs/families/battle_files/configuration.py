"""The configuration files of smac and smacv2, as PyMARL and its descendants keep them."""

from collections.abc import Collection, Mapping
from typing import Any

from ptmc_envs import registry, schema
from ptmc_envs.families.battle_files import capability_config, flags
from ptmc_envs.families.combat.options import Options
from ptmc_envs.families.combat.scenario import DRAWN
from ptmc_envs.families.combat.versions import NEWEST
from ptmc_envs.schema import InputError
from ptmc_envs.task.scenario import MAPS, MAX_EPISODE_LIMIT

# smacv2's maps, and one of our scenarios that has each one's units.
_GENERATED = {f"10gen_{race}": f"{race}_5_vs_5" for race in ("protoss", "terran", "zerg")}
# What those maps are before any flag is set: the constructor's defaults, and its spawn points.
_BARE = {
    "start": "fixed",
    "ally_spawn": [[8, 16]],
    "enemy_spawn": [[24, 16]],
    "own_position": False,
    "unit_ranges": False,
}
# PyMARL has settings of its own with these names, beside `env_args`.
_TRAINERS_TOO = ("seed", "debug", "obs_last_action")


def stock_fields(name: str) -> dict[str, Any]:
    """The fields of one of our own scenarios, under the newest rules.

    Args:
        name: Such as "3m" or "zerg_5_vs_5".
    """
    table = schema.read_table(MAPS / registry.combat_file(name, NEWEST))
    return {field: value for field, value in table.items() if field not in ("format", "family")}


def convert(table: Mapping[str, Any], map_name: Any, own: Collection[str]) -> dict[str, Any]:
    """The fields of the battle that a configuration describes.

    Args:
        table: The constructor's keywords, or a trainer's settings that hold them as `env_args`.
        map_name: A map in place of the configuration's, or None.
        own: The names of the scenario's fields.
    """
    given = _constructor_keywords(table)
    in_file = given.pop("map_name", None)
    for name in ("game_version", "replay_dir"):
        if flags.is_nothing(given.get(name)):
            given.pop(name, None)
    if "time_limit" in given:  # EPyMARL's name
        limit = schema.check("time_limit", given.pop("time_limit"), int, 1, MAX_EPISODE_LIMIT)
        given.setdefault("episode_limit", limit)

    fields = _map_fields(in_file if map_name is None else map_name)
    if map_name is not None:
        fields["map_name"] = map_name
    fields = flags.apply(fields, given, own)
    if fields["allies"] == {DRAWN: 0}:
        raise InputError("smacv2's maps spawn nothing, so 'capability_config' needs 'n_units' and 'team_gen'")
    return fields


def _constructor_keywords(table: Mapping[str, Any]) -> dict[str, Any]:
    if "env_args" not in table:
        return dict(table)
    kind = str(table.get("env", "sc2")).lower()
    if kind == "smaclite":
        raise InputError("'env' is 'smaclite', whose maps are JSON files; give the map's own file")
    if not any(word in kind for word in ("sc2", "smac", "starcraft")):
        raise InputError(f"'env' is {table['env']!r}; only the configurations of smac and smacv2 are read")
    for_the_battle = {*flags.NAMES, *capability_config.SECTIONS, *vars(Options()), "episode_limit"}
    for name in table:
        if name in for_the_battle and name not in _TRAINERS_TOO:
            raise InputError(f"'{name}' stands beside 'env_args', where it has no effect; indent it")
    return dict(schema.check("env_args", table["env_args"], Mapping))


def _map_fields(map_name: Any) -> dict[str, Any]:
    if flags.is_nothing(map_name):
        raise InputError("'map_name' is not set; write it under 'env_args', or give it as a keyword")
    standard = [
        task.name.removeprefix("SMACv2-") for task in registry.TASKS if task.game_map == registry.FLAT_MAP
    ]
    names = [*_GENERATED, *registry.SMAC_MAPS, *standard]
    name = {known.lower(): known for known in names}.get(str(map_name).strip().lower())
    if name is None:
        raise schema.unknown("map_name", map_name, names)
    fields = stock_fields(_GENERATED.get(name, name))
    fields["damage_reward"] = "smac" if name in registry.SMAC_MAPS else "smacv2"
    if name in _GENERATED:
        fields |= _BARE | {"allies": {DRAWN: 0}, "enemies": {DRAWN: 0}, "pool": {}}
    return fields
