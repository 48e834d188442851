"""The study file, read into arms. What the names in it mean is checked in `plan`."""

import contextlib
import itertools
import json
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptmc_envs import InputError, schema
from ptmc_envs.schema import read_table

FORMAT = 1
MAX_RUNS = 10_000
MAX_LABEL = 100

REQUIRED = ("envs", "seeds", "steps")
# The top of the file gives these to every arm, and an arm may have its own.
SHARED = (*REQUIRED, "preset", "prior", "pretrain_only", "settings", "env_args", "grid")
ENV_ARG = "env_args."  # before its name, among the settings


@dataclass(frozen=True)
class Arm:
    """An arm of the file at one point of its grid."""

    place: str  # where the file defines it
    label: str
    algo: str
    envs: list[str]
    seeds: list[int]
    steps: int
    preset: str | None
    pretrain_only: bool
    settings: dict[str, Any]
    env_args: dict[str, Any]


@contextlib.contextmanager
def at(place: object) -> Iterator[None]:
    """Puts `place` before the message of a mistake."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def shown(value: Any) -> str:
    """A value as a label shows it."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def read_arms(path: Path) -> list[Arm]:
    table = read_table(path)
    version = schema.check("format", table.pop("format", 1), int, low=1)
    if version > FORMAT:
        raise InputError(f"'format' is {version} and this release reads up to {FORMAT}; upgrade ptmc")
    top = _shared(table, ("format", "algos", "arms"))
    algos = _list("algos", table["algos"], str) if "algos" in table else []
    tables = [(f"algos[{i}]", {"algo": algo}) for i, algo in enumerate(algos)]
    if "arms" in table:
        if not isinstance(table["arms"], list):
            raise InputError("'arms' must be a list of tables; begin each arm with [[arms]]")
        tables += [(f"arms[{i}]", arm) for i, arm in enumerate(_list("arms", table["arms"], dict))]
    if not tables:
        raise InputError("missing key 'algos'; a study needs it, or at least one [[arms]]")
    arms: list[Arm] = []
    room = MAX_RUNS
    for place, own in tables:
        with at(place):
            points = _expand(place, own, top, room)
        arms += points
        room -= sum(len(arm.envs) * len(arm.seeds) for arm in points)
    return arms


def _list(key: str, given: Any, kind: type | None = None) -> list:
    if not isinstance(given, list) or not given:
        raise InputError(f"'{key}' must be a list in [ ] with at least one entry, not {given!r}")
    values = [schema.check(f"{key}[{i}]", v, kind) if kind else v for i, v in enumerate(given)]
    repeated, count = Counter(map(shown, values)).most_common(1)[0]
    if count > 1:
        raise InputError(f"'{key}' lists {repeated} twice")
    return values


def _shared(table: dict[str, Any], others: tuple[str, ...]) -> dict[str, Any]:
    """The shared keys of one table. `choices` has the values of each setting and environment argument."""
    for key in table:
        if key not in (*SHARED, *others):
            raise schema.unknown("key", key, (*SHARED, *others))
    found = {key: _list(key, table[key], t) for key, t in (("envs", str), ("seeds", int)) if key in table}
    kinds = {"steps": int, "preset": str, "pretrain_only": bool}
    found |= {key: schema.check(key, table[key], kind) for key, kind in kinds.items() if key in table}
    settings, env_args, grid = (
        dict(schema.check(key, table.get(key, {}), dict)) for key in ("settings", "env_args", "grid")
    )
    for key, section in (("settings", settings), ("env_args", env_args), ("grid", grid)):
        for name in section.keys() & {"algos", "algo", "label", *REQUIRED}:
            raise InputError(f"'{key}.{name}' is misplaced; move '{name}' above the [{key}] line")
    if "prior" in table:
        env_args["prior"] = schema.check("prior", table["prior"], str)
    grid |= _as_settings(schema.check("grid.env_args", grid.pop("env_args", {}), dict))
    choices = {name: [value] for name, value in (settings | _as_settings(env_args)).items()}
    for name, values in grid.items():
        if name in choices:
            raise InputError(f"'{name}' has both one value and a grid; remove one")
        choices[name] = _list(f"grid.{name}", values)
    return found | {"choices": choices}


def _as_settings(env_args: dict[str, Any]) -> dict[str, Any]:
    return {ENV_ARG + name: value for name, value in env_args.items()}


def _expand(place: str, own: dict[str, Any], top: dict[str, Any], room: int) -> list[Arm]:
    shared = _shared(own, ("label", "algo"))
    choices, keys = top["choices"] | shared["choices"], top | own | shared
    for key in ("algo", *REQUIRED):
        if key not in keys:
            raise InputError(f"missing key '{key}'")
    algo = schema.check("algo", keys["algo"], str)
    label = " ".join(schema.check("label", own.get("label", algo), str).split())
    if "label" in own and (not 0 < len(label) <= MAX_LABEL or "Cc" in map(unicodedata.category, label)):
        raise InputError(f"'label' must be 1 to {MAX_LABEL} printable characters, not {label!r}")
    if math.prod(map(len, (keys["envs"], keys["seeds"], *choices.values()))) > room:
        raise InputError(f"the study is over the limit of {MAX_RUNS:,} runs; split it")
    arms = []
    for values in itertools.product(*choices.values()):
        point = dict(zip(choices, values, strict=True))
        varied = [f"{k.removeprefix(ENV_ARG)}={shown(v)}" for k, v in point.items() if len(choices[k]) > 1]
        arm = Arm(
            place=place,
            label=" ".join([label, *varied]),
            algo=algo,
            envs=keys["envs"],
            seeds=keys["seeds"],
            steps=keys["steps"],
            preset=keys.get("preset"),
            pretrain_only=keys.get("pretrain_only", False),
            settings={k: v for k, v in point.items() if not k.startswith(ENV_ARG)},
            env_args={k.removeprefix(ENV_ARG): v for k, v in point.items() if k.startswith(ENV_ARG)},
        )
        arms.append(arm)
    return arms
