"""Names for methods, tasks and files."""

import re
from collections.abc import Iterable
from typing import Any

from ptmc_agents.studies.file import shown
from ptmc_agents.studies.identity import canonical
from ptmc_agents.studies.ids import split_id

_MAX_SLUG = 80
_TITLES = {
    "PredatorPrey": "Predator-Prey {}",
    "PacMen": "Pac-Men {}",
    **dict.fromkeys(("SMACSim", "SMACv2Sim"), "{} (simulator)"),
    **dict.fromkeys(("SMAC", "SMACv2"), "{} (StarCraft II)"),
}
_WORDS = {
    "RandomStart": "random start",
    "Miscapture": "miscapture penalty",
    "Counterattack": "counter-attack",
    "3v1FullField": "3v1, full field",
}


def short(steps: int) -> str:
    """Return a number of steps briefly but exactly, such as "500k".

    Args:
        steps: The number.
    """
    for unit, size in (("M", 10**6), ("k", 10**3)):
        if steps % size == 0:
            return f"{steps // size:,}{unit}"
    return f"{steps:,}"


def task_title(task: str) -> str:
    """Return what figures call a task, such as "3s5z, random start (simulator)".

    Args:
        task: Its id without "ptmc/" and the variant, its scenario file's name, or its outside environment.
    """
    named = split_id(f"ptmc/{task}") if ":" not in task else None
    if named is None:
        return re.sub(r"\.(toml|ya?ml|json)$", "", task)
    family, *words = named.name.split("-")
    title = ", ".join(_WORDS.get(word, word) for word in words)
    return _TITLES.get(family, f"{family} {{}}").format(title).strip()


def family_title(family: str) -> str:
    """Return what figures call a family of tasks, such as "SMAC (simulator)".

    Args:
        family: The first word of its ids.
    """
    name = family.removesuffix("Sim") if family.startswith("SMAC") else ""
    return _TITLES[family].format(name).strip() if family in _TITLES else family


def slug(name: str) -> str:
    """Return a name in a form that suits a file's.

    Args:
        name: Any text.
    """
    return re.sub(r"[^A-Za-z0-9]+", "-", name)[-_MAX_SLUG:].strip("-") or "x"


def unused(name: str, taken: Iterable[str]) -> str:
    """Return a name, numbered if it is taken in any case of letters.

    Args:
        name: The first choice.
        taken: The names that are in use.
    """
    lowered = {other.lower() for other in taken}
    found = name
    number = 1
    while found.lower() in lowered:
        number += 1
        found = f"{name}-{number}"
    return found


def differences(tables: list[dict[str, Any]]) -> list[str]:
    """Return for each table, in words, those of its entries on which the tables do not all agree.

    Args:
        tables: The settings of methods, or the fields of scenarios.
    """
    names = dict.fromkeys(name for table in tables for name in table)
    varied = [name for name in names if len({canonical(table.get(name)) for table in tables}) > 1]
    if len({canonical(table.get("algo")) for table in tables}) == len(tables) > 1:
        varied = ["algo"]  # what only some algorithms have adds nothing to their names
    return [" ".join(f"{name}={shown(table[name])}" for name in varied if name in table) for table in tables]
