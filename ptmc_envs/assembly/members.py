"""How the members of a mixture are named, and which scenario each name stands for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ptmc_envs import registry, schema
from ptmc_envs.assembly.sources import JOINER, is_scenario_file
from ptmc_envs.families.outside.source import is_outside
from ptmc_envs.schema import InputError
from ptmc_envs.task.scenario import MAPS, ScenarioSource

MAX_MEMBERS = 64


class Member(NamedTuple):
    """One entry of a mixture.

    Attributes:
        source: Its scenario file, or a table of its fields.
        fields: Those that its id sets.
    """

    source: Path | Mapping[str, Any]
    fields: dict[str, Any]


def spelt_out(source: ScenarioSource) -> ScenarioSource:
    """The table that names joined by "+" stand for. Anything else, and a file of that name, stays as it is.

    Args:
        source: What the user gave as a scenario.
    """
    # Unlike Path's methods, these functions do not raise for a name that no file could have.
    if isinstance(source, str) and JOINER in source and not os.path.isfile(os.path.expanduser(source)):  # noqa: PTH111, PTH113
        return {"family": "combat", "mixture": [name.strip() for name in source.split(JOINER)]}
    return source


def labelled(given: Any) -> dict[str, Any]:
    """The entries of a mixture, by what messages call them.

    Args:
        given: The field `mixture`.
    """
    entries = schema.check("mixture", given, list)
    if not 2 <= len(entries) <= MAX_MEMBERS:
        raise InputError(f"a mixture has 2 to {MAX_MEMBERS} members, not {len(entries)}")
    return {
        f"member {number}" + ("" if isinstance(entry, Mapping) else f" ({entry})"): entry
        for number, entry in enumerate(entries)
    }


def find_member(entry: Any, folder: Path) -> Member:
    """The scenario that an entry stands for.

    Args:
        entry: The name of a stock map, an id, a scenario file or a table of fields.
        folder: Where a relative path begins.
    """
    if isinstance(entry, Mapping):
        return Member(entry, {})
    name = os.fspath(entry) if isinstance(entry, os.PathLike) else entry
    if not isinstance(name, str) or not name:
        raise InputError("it must be a stock map's name, an id, a scenario file or a table of fields")
    if is_scenario_file(name):
        return Member(folder / Path(name).expanduser(), {})
    if name not in registry.STOCK_BATTLES and is_outside(name):
        raise InputError("only battles of the simulator can be mixed, and this is an outside environment")
    if name not in registry.STOCK_BATTLES and not name.startswith("ptmc"):
        raise schema.unknown("map", name, registry.STOCK_BATTLES)
    fields = registry.keywords(registry.STOCK_BATTLES.get(name, name))
    if variant := fields.pop("variant"):
        raise InputError(f"a variant holds for a whole mixture; name the base id, and pass variant={variant}")
    return Member(MAPS / fields.pop("builtin"), fields)
