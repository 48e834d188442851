"""Unit names and terrain as people type them. What was already well formed comes back unchanged."""

import dataclasses
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ptmc_envs import schema
from ptmc_envs.families.combat.scenario import DRAWN
from ptmc_envs.families.combat.unit_types import UnitType
from ptmc_envs.families.combat.versions import NEWEST, rules_of
from ptmc_envs.schema import InputError
from ptmc_envs.task.scenario import read_point

_UNIT_FIELDS = {declared.name: declared for declared in dataclasses.fields(UnitType)}
_REQUIRED = [
    name
    for name, declared in _UNIT_FIELDS.items()
    if declared.default is declared.default_factory is dataclasses.MISSING
]
_NAME_LISTS = ("ally_types", "enemy_types", "creation_order", "exception_unit_types")


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _matches(typed: str, known: Collection[str]) -> list[str]:
    """The known names that a typed one can mean: itself, else in any case and spacing, else as a plural."""
    if typed in known:
        return [typed]
    word = _folded(typed)
    singulars = {word.removesuffix("s"), word.removesuffix("es"), re.sub("i$", "us", word)}
    same = [name for name in known if _folded(name) == word]
    return same or [name for name in known if _folded(name) in singulars]


class UnitNames:
    """The unit types that a scenario can name.

    Args:
        fields: The scenario's fields, of which `units` is read.

    Attributes:
        units: The scenario's own types, with the stock types among their names and bases spelt as ours.
    """

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._stock = rules_of(NEWEST).units
        self.units: dict[str, dict[str, Any]] = {}
        for typed, given in schema.check("units", fields.get("units", {}), dict).items():
            data = dict(schema.check(f"units.{typed}", given, dict))
            name = self._own_name(schema.check("a name in units", typed, str), data)
            if name in self.units:
                raise InputError(f"'units' has {name} twice; give each type only once")
            if isinstance(data.get("base"), str):
                data["base"] = (_matches(data["base"], self._stock) or [data["base"]])[0]
            self.units[name] = data
        self._known = list(dict.fromkeys([*self._stock, *self.units]))

    def _own_name(self, typed: str, data: Mapping[str, Any]) -> str:
        """A table that describes a whole type keeps its name. Any other changes a stock type."""
        if "base" in data or all(name in data for name in _REQUIRED):
            return typed
        if stock := _matches(typed, self._stock):
            return stock[0]
        for name in data:
            if name not in _UNIT_FIELDS:
                raise InputError(f"unit {typed!r}: {schema.unknown('field', name, [*_UNIT_FIELDS, 'base'])}")
        missing = ", ".join(f"'{name}'" for name in _REQUIRED if name not in data)
        unknown = schema.unknown("unit", typed, self._stock)
        raise InputError(f"in 'units': {unknown}; a new type needs a 'base', or else {missing}")

    def of(self, field: str, typed: Any) -> str:
        """The type that a name means.

        Args:
            field: Where the user wrote it.
            typed: What the user wrote.
        """
        found = _matches(schema.check(f"a name in {field}", typed, str), self._known)
        if len(found) > 1:
            raise InputError(f"in '{field}': {typed!r} could mean {' or '.join(map(repr, found))}")
        if not found:
            raise InputError(f"in '{field}': {schema.unknown('unit', typed, self._known)}")
        return found[0]

    def of_list(self, field: str, typed: Any) -> list[str]:
        """The types that a list of names means.

        Args:
            field: Where the user wrote it.
            typed: What the user wrote.
        """
        if not isinstance(typed, list | tuple | set):
            raise InputError(f"'{field}' must be a list of unit names in square brackets, not {typed!r}")
        return [self.of(field, name) for name in (sorted(typed) if isinstance(typed, set) else typed)]

    def of_table(self, field: str, typed: Any) -> dict[str, Any]:
        """A number for each type. A list of names counts each once.

        Args:
            field: Where the user wrote it.
            typed: What the user wrote.
        """
        is_names = isinstance(typed, list | tuple) and all(isinstance(name, str) for name in typed)
        if is_names and not any(re.search(r"^\d|\s\S?\d+$|[,:=]", name) for name in typed):
            return dict(Counter(self.of_list(field, typed)))
        if not isinstance(typed, dict):
            raise InputError(f"'{field}' must be a table such as {{marine = 3, medivac = 1}}, not {typed!r}")
        table = {}
        for key, number in typed.items():
            name = DRAWN if str(key).lower() == DRAWN else self.of(field, key)
            if name in table:
                raise InputError(f"'{field}' has {name} twice; give each type only once")
            table[name] = number
        return table


def as_meant(fields: Mapping[str, Any], own: Collection[str]) -> dict[str, Any]:
    """A scenario's fields, with its unit names and terrain in the form that the rules read.

    Args:
        fields: What the user gave, under our names.
        own: The names of the scenario's fields.
    """
    _refuse_strays(fields, own)
    names = UnitNames(fields)
    meant = {**fields, "units": names.units}
    for name, value in fields.items():
        if name in ("allies", "enemies", "pool"):
            meant[name] = names.of_table(name, value)
        elif name in _NAME_LISTS and value is not None:
            meant[name] = names.of_list(name, value)
        elif name == "fixed_teams":
            meant[name] = [names.of_list(name, team) for team in schema.check(name, value, list)]
        elif name in ("enemy_goal", "enemy_goal_end") and not (isinstance(value, list) and not value):
            meant[name] = read_point(name, value).tolist()
        elif name == "terrain":
            meant[name] = _terrain(value)
    _refuse_shadowed(meant)
    for doubt in _doubts(meant, fields.get("terrain")):
        if meant.get("version", 0):
            raise InputError(doubt)
        warnings.warn(doubt, stacklevel=2)  # a file without a version keeps the reading that it had
    return meant


def _refuse_strays(fields: Mapping[str, Any], own: Collection[str]) -> None:
    """In TOML, a field that follows a heading belongs to it."""
    tables = {name: fields.get(name) for name in ("allies", "enemies", "pool", "units")}
    units = tables["units"] if isinstance(tables["units"], dict) else {}
    tables |= {f"units.{name}": data for name, data in units.items()}
    for heading, table in tables.items():
        for name in table if isinstance(table, dict) else ():
            if name in own and name not in _UNIT_FIELDS and not isinstance(units.get(name), dict):
                raise InputError(
                    f"'{name}' is under [{heading}]; the scenario's fields go before any heading"
                )


def _refuse_shadowed(fields: Mapping[str, Any]) -> None:
    """A type that is described as "Marine" and fielded as "marine" would play without its description."""
    fielded = {name for side in ("allies", "enemies", "pool") for name in fields.get(side, ())}
    for name in fields["units"].keys() - fielded:
        if twins := _matches(name, fielded - fields["units"].keys()):
            raise InputError(f"'units' describes {name!r} and the teams have {twins[0]!r}; spell both alike")


def _doubts(fields: Mapping[str, Any], terrain: Any) -> Iterator[str]:
    """What could be meant in two ways, and how to settle it."""
    for team, spawn in (("allies", "ally_spawn"), ("enemies", "enemy_spawn")):
        order = list(fields.get(team, ()))
        points = fields.get(spawn)
        has_several = isinstance(points, list) and len(points) > 1 and not isinstance(points[0], int | float)
        if has_several and order != sorted(order) and not fields.get("creation_order"):
            yield (
                f"the points of '{spawn}' go to the types in alphabetical order, and '{team}' has another; "
                f"write the types in that order, or add creation_order = {order}"
            )
    # The first row may follow the opening quotes.
    rows = terrain.expandtabs(4).splitlines()[1:] if isinstance(terrain, str) else []
    if len({len(row) - len(row.lstrip()) for row in rows if row.strip()}) > 1:
        yield "the rows of 'terrain' are not indented alike; a blank is no cell, so write '#' for a wall"


def _terrain(typed: Any) -> str:
    if isinstance(typed, list | tuple):
        if not all(isinstance(row, str) for row in typed):
            raise InputError("each row of 'terrain' must be text in quotes")
        typed = "\n".join(typed)
    text = schema.check("terrain", typed, str)
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if len(lines) == 1:
        return text.strip().lower() if text.strip().isalpha() else text
    if all(len(words) == 1 for words in lines):
        rows = [words[0] for words in lines]
    else:
        for number, words in enumerate(lines, 1):
            if len(words) > 1 and max(map(len, words)) > 1:
                raise InputError(
                    f"row {number} of 'terrain' has a blank among its cells; write '.' for ground and '#' "
                    "for a wall"
                )
        rows = ["".join(words) for words in lines]  # a blank or a tab follows every cell
        text = "\n".join(rows)
    _require_even(rows)
    return text


def _require_even(rows: list[str]) -> None:
    """Characters come first, since one such as '…' makes a row look longer than it is."""
    for number, row in enumerate(rows, 1):
        if strange := set(row) - set(".#^"):
            raise InputError(
                f"'terrain' may hold only '.' and '#', or '^' for a cliff, and row {number} has "
                f"{min(strange)!r}"
            )
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"the rows of 'terrain' must be equally long: row 1 has {len(rows[0])} cells, and row "
                f"{number} has {len(row)}"
            )
