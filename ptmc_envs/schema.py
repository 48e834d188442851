"""Checked fields for scenarios and settings, and the errors that users meet."""

import dataclasses
import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

T = TypeVar("T")


class InputError(ValueError):
    """A name, value or file that cannot be used. The message is one line and names the cause."""


class EngineError(OSError):
    """An outside engine is not installed, or keeps failing. The message is one line and names the remedy."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest that are."""
    by_lower = {option.lower(): option for option in valid}
    text = str(name).lower()
    close = difflib.get_close_matches(text, by_lower, n=3)
    nearest = close or difflib.get_close_matches(text, by_lower, n=8, cutoff=0)
    options = ", ".join(repr(by_lower[option]) for option in nearest)
    hint = f"did you mean {options}?" if close else f"the nearest valid names are {options}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def field(default: Any = dataclasses.MISSING, help: str = "", low: float = 0, high: float = math.inf) -> Any:
    """A dataclass field with help text. A number must lie in [low, high]."""
    return dataclasses.field(default=default, metadata={"help": help, "low": low, "high": high})


def check(name: str, value: Any, kind: Any, low: float = 0, high: float = math.inf) -> Any:
    """`value` as a plain `kind`: bool, int, float, str, list, dict or a Literal of strings."""
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise unknown(name, value, get_args(kind))
        return value
    if kind not in (int, float):
        if not isinstance(value, get_origin(kind) or kind):
            raise InputError(f"'{name}' must be a {kind.__name__}, not {value!r}")
        return value
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not -math.inf < value < math.inf or (kind is int and value != int(value)):
        wanted = "a whole number" if kind is int else "a finite number"
        raise InputError(f"'{name}' must be {wanted}, not {value!r}")
    if not low <= value <= high:
        bound = f"at least {low:,}" if value < low else f"at most {high:,}"
        raise InputError(f"'{name}' must be {bound}, not {value!r}")
    return kind(value)


def build(cls: type[T], values: Mapping[str, Any], kind: str = "field") -> T:
    """The dataclass `cls` from `values`. Unknown, missing and out-of-range entries are refused by name."""
    declared = {f.name: f for f in dataclasses.fields(cls)}  # type: ignore[arg-type]
    for name in values:
        if name not in declared:
            raise unknown(kind, name, declared)
    checked = {}
    for name, f in declared.items():
        if name in values:
            low, high = f.metadata.get("low", 0), f.metadata.get("high", math.inf)
            checked[name] = check(name, values[name], f.type, low, high)
        elif f.default is dataclasses.MISSING and f.default_factory is dataclasses.MISSING:
            raise InputError(f"missing {kind} '{name}'")
    return cls(**checked)
