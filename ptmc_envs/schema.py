"""Checked fields for scenarios and settings, the files that hold them, and the errors that users meet."""

import dataclasses
import difflib
import math
import numbers
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

import numpy as np

__all__ = ["build", "check", "field", "read_table", "unknown"]

T = TypeVar("T")
MAX_FILE_BYTES = 1_000_000
MAX_QUOTED = 80  # characters of a file's line in a message

_TRUTH_WORDS = {"true": True, "false": False}
_KIND_NAMES = {str: "text", list: "a list", dict: "a table", Mapping: "a table"}

# Common slips in a line of TOML, and their fixes. The first that matches is offered.
_TOML_ADVICE = (
    (r"[\u2018\u2019\u201c\u201d]", 'use straight quotes (")'),
    (r"\u2212|\u2013", "use a plain minus sign (-)"),
    (r"\u00a0|\u200b", "retype its spaces, one of which is a special character"),
    (r"^```", "remove the lines of backticks"),
    (r"^\s*(//|;)", "start a comment with #"),
    (r"[=\[,]\s*(True|False|TRUE|FALSE)\b", "write true or false, in lower case"),
    (r"=\s*(None|null)\b", "leave the field out to get its default"),
    (r"^\s*[\w-]+\s*:|\{[^=]*:", "write name = value, with = in place of the colon"),
    (r"=\s*\(", "write a list in square brackets"),
    (r"=\s*-?\d+(,\d+)+\s*(#|$)", "write a number with no commas, and with a point before its decimals"),
    (r"[=\[,]\s*-?\.\d", "write a 0 before the decimal point"),
    (r'"[^"]*\\[^"]*"', "put text that holds a backslash in single quotes"),
    (r"^\s*[\w.-]+\s*=\s*(?!true\b|false\b)[A-Za-z]", "put text in quotes"),
)


class InputError(ValueError):
    """A name, value or file that cannot be used. The message is one line and names the cause."""


class EngineError(OSError):
    """An outside engine is not installed, or keeps failing. The message is one line and names the remedy."""


class _Ambiguous(float):
    """A number written as 2.000, which is two thousand in much of the world."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error to raise for a name that is not valid. It offers the nearest names that are.

    Args:
        kind: What the name should have been, such as "setting".
        name: What the user gave.
        valid: Every valid name.
    """
    by_lower = {option.lower(): option for option in valid}
    text = str(name).lower()
    close = difflib.get_close_matches(text, by_lower, n=3)
    nearest = close or difflib.get_close_matches(text, by_lower, n=8, cutoff=0)
    options = ", ".join(repr(by_lower[option]) for option in nearest)
    hint = f"did you mean {options}?" if close else f"the nearest valid names are {options}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def field(
    default: Any = dataclasses.MISSING,
    help: str = "",
    low: float = 0,
    high: float = math.inf,
    *,
    added: bool = False,
) -> Any:
    """A dataclass field that `build` checks.

    Args:
        default: Its default. Without one the field is required.
        help: One line that explains it.
        low: The least that a number may be.
        high: The most that a number may be.
        added: Marks a scenario field that stored runs and snapshots may predate, and whose default is the
            behaviour that they had. `task.scenario` lists it only when it has another value.
    """
    return dataclasses.field(
        default=default, metadata={"help": help, "low": low, "high": high, "added": added}
    )


def check(name: str, value: Any, kind: Any, low: float = 0, high: float = math.inf) -> Any:
    """`value` as a plain `kind`, or an `InputError` that names it.

    Args:
        name: What the user calls the value.
        value: What the user gave. For a bool, the words "true" and "false" count too, in any case.
        kind: bool, int, float, str, list, dict or a Literal of strings; or a class `| None`.
        low: The least that a number may be.
        high: The most that a number may be.
    """
    if get_origin(kind) is UnionType and get_args(kind)[1:] == (type(None),):
        return None if value is None else check(name, value, get_args(kind)[0], low, high)
    if get_origin(kind) is Literal:
        if not isinstance(value, str) or value not in get_args(kind):
            raise unknown(name, value, get_args(kind))
        return value
    if kind is bool:
        return _as_bool(name, value)
    if kind in (int, float):
        return _as_number(name, value, kind, low, high)
    container = get_origin(kind) or kind
    if not isinstance(value, container):
        wanted = _KIND_NAMES.get(container, f"a {kind.__name__}")
        raise InputError(f"'{name}' must be {wanted}, not {value!r}")
    return value


def _as_bool(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str) and value.lower() in _TRUTH_WORDS:
        return _TRUTH_WORDS[value.lower()]
    raise InputError(f"'{name}' must be true or false, not {value!r}")


def _as_number(name: str, value: Any, kind: type, low: float, high: float) -> Any:
    if kind is int and isinstance(value, _Ambiguous):
        raise InputError(f"'{name}' is {value:.3f}, which is ambiguous; write {value:.0f} or {value:.0f}000")
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not -math.inf < value < math.inf or (kind is int and value != int(value)):
        wanted = "a whole number" if kind is int else "a finite number"
        is_quoted_number = isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value)
        advice = "; write it without quotes" if is_quoted_number else ""
        raise InputError(f"'{name}' must be {wanted}, not {value!r}{advice}")
    if not low <= value <= high:
        bound = f"at least {low:,}" if value < low else f"at most {high:,}"
        raise InputError(f"'{name}' must be {bound}, not {value!r}")
    return kind(value)


def require_fields(cls: type, values: Mapping[str, Any], kind: str = "field") -> None:
    """Refuse names that a dataclass lacks, and the absence of those that it requires.

    Args:
        cls: The dataclass.
        values: What the user gave, by name.
        kind: What messages call an entry.
    """
    declared = {entry.name: entry for entry in dataclasses.fields(cls)}
    for name in values:
        if name not in declared:
            raise unknown(kind, name, declared)
    for name, entry in declared.items():
        is_required = entry.default is dataclasses.MISSING and entry.default_factory is dataclasses.MISSING
        if is_required and name not in values:
            raise InputError(f"missing {kind} '{name}'")


def build(cls: type[T], values: Mapping[str, Any], kind: str = "field") -> T:
    """An instance of a dataclass. Unknown, missing and out-of-range entries are refused by name.

    Args:
        cls: The dataclass, whose fields have types that `check` knows.
        values: What the user gave, by name.
        kind: What messages call an entry.
    """
    require_fields(cls, values, kind)
    checked = {}
    for entry in dataclasses.fields(cls):  # type: ignore[arg-type]
        if entry.name in values:
            low = entry.metadata.get("low", 0)
            high = entry.metadata.get("high", math.inf)
            checked[entry.name] = check(entry.name, values[entry.name], entry.type, low, high)
    return cls(**checked)


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a small UTF-8 file. Errors leave it to the caller to name the file.

    Args:
        path: The file, of at most `MAX_FILE_BYTES`.
    """
    file = Path(path)
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES:,} bytes")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the file ({error.strerror})") from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None


def read_table(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The contents of a TOML file. Errors quote the faulty line, and leave it to the caller to name the file.

    Args:
        path: The file, in UTF-8 and of at most `MAX_FILE_BYTES`.
    """
    text = read_text(path)
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}{_faulty_line(text, str(error))}") from None


def parse_float(text: str) -> float:
    """A file's number with decimals. One such as 2.000 is marked, so that `check` refuses it as a count.

    Args:
        text: The number as it is written.
    """
    return _Ambiguous(text) if re.fullmatch(r"[1-9]\d{0,2}\.000", text) else float(text)


def _faulty_line(text: str, message: str) -> str:
    """The line that tomllib's `message` names, quoted, with the likely fix."""
    place = re.search(r"\(at line (\d+)", message)
    # Without a number, the fault is at the end of the document.
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
    line = line.strip(" \t")
    if len(line) > MAX_QUOTED:
        line = line[:MAX_QUOTED] + "..."
    fixes = [advice for pattern, advice in _TOML_ADVICE if re.search(pattern, line)]
    if "overwrite" in message or "twice" in message:
        fixes = ["give each name only once"]
    return f": {line!r}" + (f"; {fixes[0]}" if fixes else "")
