"""From any description of a battle, and the keywords that go with it, to the fields of a combat scenario."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptmc_envs import schema
from ptmc_envs.families.battle_files import configuration, flags, smaclite, spelling
from ptmc_envs.schema import InputError


def combat_fields(
    table: Mapping[str, Any],
    overrides: Mapping[str, Any],
    file: Path | None,
    scenario_type: type,
    hints: list[str],
) -> dict[str, Any]:
    """The fields to build a scenario from, under our names and in our spelling.

    Args:
        table: One of our scenarios, a configuration of smac or smacv2, or a SMAClite scenario.
        overrides: The user's keywords, under our names or smac's.
        file: Where the table was read, if it was.
        scenario_type: The dataclass that the fields are for.
        hints: The caller's own keywords, which are offered when an override is misspelt.
    """
    own = [declared.name for declared in dataclasses.fields(scenario_type)]
    keywords = dict(overrides)
    for name in keywords:
        if name not in own and name not in flags.NAMES:
            raise schema.unknown("keyword", name, [*own, *hints, *flags.NAMES])
    map_name = keywords.pop("map_name", None)

    if "family" in table:
        if file is not None and "map_name" in table:
            raise InputError("'map_name' belongs in a SMAC configuration, which has no 'family'")
        given = {name: value for name, value in table.items() if name not in ("family", "format")}
        fields = flags.apply({}, given, own)
    elif smaclite.is_scenario(table):
        fields = smaclite.convert(table, file)
    else:
        fields = configuration.convert(table, map_name, own)
    # A run stores its keywords beside the fields that they gave, so a table may meet its own map's name.
    if map_name is not None and map_name != fields.get("map_name"):
        raise InputError("'map_name' chooses the map of a SMAC configuration only; name the map's id instead")
    return spelling.as_meant(flags.apply(fields, keywords, own), own)
