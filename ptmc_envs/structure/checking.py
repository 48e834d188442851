"""Checks that the classes of a declaration share."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError


class Checked:
    """Checks a frozen dataclass's fields against their types, and turns lists and tables into those types."""

    def __post_init__(self) -> None:
        try:
            for declared in dataclasses.fields(self):  # type: ignore[arg-type]
                value = as_type(declared.name, getattr(self, declared.name), declared.type)
                object.__setattr__(self, declared.name, value)
            self._validate()
        except InputError as error:
            name = f" {self.name!r}" if hasattr(self, "name") else ""
            raise InputError(f"{type(self).__name__}{name}: {error}") from None

    def _validate(self) -> None:
        """Refuse fields that contradict each other."""


def as_type(name: str, value: Any, kind: Any) -> Any:
    """A value as a given type, or an `InputError` that names it.

    Args:
        name: What the user calls the value.
        value: What the user gave.
        kind: A `Checked` class, a tuple or dict of other kinds, or anything that `schema.check` knows.
    """
    if isinstance(kind, type) and issubclass(kind, Checked):
        if isinstance(value, kind):
            return value
        if not isinstance(value, Mapping):
            raise InputError(f"'{name}' takes {kind.__name__}(...) or a table of its fields, not {value!r}")
        schema.require_fields(kind, value, f"{kind.__name__} field")
        return kind(**value)
    if get_origin(kind) is dict:
        table = schema.check(name, value, dict)
        item_kind = get_args(kind)[1]
        return {schema.check(name, key, str): as_type(key, item, item_kind) for key, item in table.items()}
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple | range | np.ndarray):
            raise InputError(f"'{name}' must be a list, not {value!r}")
        item_kinds = get_args(kind)
        if item_kinds[-1] is not ... and len(value) != len(item_kinds):
            raise InputError(f"'{name}' must hold {len(item_kinds)} values, not {value!r}")
        return tuple(as_type(name, item, item_kinds[0]) for item in value)
    return schema.check(name, value, kind, low=0 if kind is int else -math.inf)


def require_distinct(what: str, names: Iterable[object]) -> None:
    """Refuse a name that comes more than once.

    Args:
        what: What messages call a name.
        names: The names.
    """
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{what} {name!r} is declared {count} times")
