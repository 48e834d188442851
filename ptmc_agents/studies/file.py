"""The study file, read into arms. What the names in it mean is checked in `plan`."""

import contextlib
import itertools
import json
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ptmc_agents.runs.resolving import preset_names
from ptmc_agents.settings import EDITION
from ptmc_agents.studies.record import Tuned
from ptmc_envs import InputError, schema

FORMAT = 2  # format 1 has no `edition`, `tune`, `ranges` or `tuned`, and its `preset` is one name
MAX_RUNS = 10_000
MAX_LABEL = 100

_REQUIRED = ("envs", "seeds", "steps")
# The top of the file gives these to every arm, and an arm may have its own.
_SHARED = (*_REQUIRED, "preset", "prior", "pretrain_only", "settings", "env_args", "grid", "ranges")
_TOP_ONLY = ("format", "edition", "algos", "arms", "tune")
_ARM_ONLY = ("label", "algo", "tuned")
_TUNED_KEYS = ("trials", "seeds", "envs")
ENV_ARG = "env_args."  # before its name, among the settings


@dataclass(frozen=True)
class Arm:
    """An arm of the file at one point of its grid.

    Attributes:
        place: Where the file defines it, such as "arms[2]".
        label: What reports call it.
        algo: Its algorithm.
        envs: Its tasks.
        seeds: Its seeds.
        steps: The budget of each of its runs.
        presets: The presets, of which the later wins.
        pretrain_only: Whether it trains only the tacit models.
        settings: The settings that the file gives.
        env_args: The environment's keywords.
        ranges: For each setting or `env_args.NAME` that is to be tuned, its range as the file gives it.
        tuned: The tuning that its settings come from, if any.
        tuned_envs: The tasks of that tuning.
    """

    place: str
    label: str
    algo: str
    envs: list[str]
    seeds: list[int]
    steps: int
    presets: list[str]
    pretrain_only: bool
    settings: dict[str, Any]
    env_args: dict[str, Any]
    ranges: dict[str, Any] = field(default_factory=dict)
    tuned: Tuned | None = None
    tuned_envs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Study:
    """What a study file says.

    Attributes:
        arms: Its arms, in order.
        edition: The edition of the defaults that it pins, if it does.
        tune: Its `[tune]` table, unchecked.
    """

    arms: list[Arm]
    edition: int | None
    tune: dict[str, Any]


@contextlib.contextmanager
def at(place: object) -> Iterator[None]:
    """Put a place before the message of any `InputError` that is raised inside.

    Args:
        place: A file, or a part of one.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def shown(value: Any) -> str:
    """Return a value as a label shows it.

    Args:
        value: A setting or a keyword.
    """
    return value if isinstance(value, str) else json.dumps(value, default=str)


def read_study(path: Path, logger: str | None = None) -> Study:
    """Read a study file.

    Args:
        path: The file. Errors leave it to the caller to name it.
        logger: The logger of every run, in place of any that the file names.
    """
    table = schema.read_table(path)
    version = schema.check("format", table.get("format", 1), int, low=1)
    if version > FORMAT:
        raise InputError(f"'format' is {version} and this release reads up to {FORMAT}; upgrade ptmc")
    edition = schema.check("edition", table["edition"], int, 1, EDITION) if "edition" in table else None
    top = _shared_keys(table, _TOP_ONLY)
    arms: list[Arm] = []
    room = MAX_RUNS
    for place, own in _arm_tables(table).items():
        with at(place):
            points = _expand(place, own, top, room)
        arms += [_logged(arm, logger, path.stem) for arm in points]
        room -= sum(len(arm.envs) * len(arm.seeds) for arm in points)
    return Study(arms, edition, schema.check("tune", table.get("tune", {}), dict))


def _logged(arm: Arm, logger: str | None, study: str) -> Arm:
    """Return an arm whose logger, if it has one, groups its runs under the study's name."""
    settings = arm.settings | ({} if logger is None else {"logger": logger})
    return replace(arm, settings={"logger_group": study} | settings) if "logger" in settings else arm


def _arm_tables(table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each arm's own keys, by its place in the file."""
    tables = {}
    if "algos" in table:
        for index, algo in enumerate(_list("algos", table["algos"], str)):
            tables[f"algos[{index}]"] = {"algo": algo}
    if "arms" in table:
        if not isinstance(table["arms"], list):
            raise InputError("'arms' must be a list of tables; begin each arm with [[arms]]")
        for index, arm in enumerate(_list("arms", table["arms"], dict)):
            tables[f"arms[{index}]"] = arm
    if not tables:
        raise InputError("missing key 'algos'; a study needs it, or at least one [[arms]]")
    return tables


def _list(key: str, values: Any, kind: type | None = None) -> list:
    if not isinstance(values, list) or not values:
        raise InputError(f"'{key}' must be a list in [ ] with at least one entry, not {values!r}")
    if kind is not None:
        values = [schema.check(f"{key}[{index}]", value, kind) for index, value in enumerate(values)]
    repeated, count = Counter(map(shown, values)).most_common(1)[0]
    if count > 1:
        raise InputError(f"'{key}' lists {repeated} twice")
    return values


def _shared_keys(table: dict[str, Any], other_keys: tuple[str, ...]) -> dict[str, Any]:
    """Return the checked keys that the top and an arm may both have. Settings are under "choices"."""
    for key in table:
        if key not in (*_SHARED, *other_keys):
            raise schema.unknown("key", key, (*_SHARED, *other_keys))
    found: dict[str, Any] = {}
    for key, entry_kind in (("envs", str), ("seeds", int)):
        if key in table:
            found[key] = _list(key, table[key], entry_kind)
    for key, kind in (("steps", int), ("pretrain_only", bool)):
        if key in table:
            found[key] = schema.check(key, table[key], kind)
    if "preset" in table:
        found["preset"] = preset_names(table["preset"])
    choices = _choices(table)
    ranges = _with_env_args(table, "ranges")
    for name in ranges.keys() & choices.keys():
        raise InputError(f"'{name}' has both a range and a value or a grid; remove one")
    return found | {"choices": choices, "ranges": ranges}


def _choices(table: dict[str, Any]) -> dict[str, list]:
    """Return the values that each setting and environment keyword of one table takes."""
    env_args = _section(table, "env_args")
    if "prior" in table:
        env_args["prior"] = schema.check("prior", table["prior"], str)
    fixed = _section(table, "settings") | _as_settings(env_args)
    grid = _with_env_args(table, "grid")
    choices = {name: [value] for name, value in fixed.items()}
    for name, values in grid.items():
        if name in choices:
            raise InputError(f"'{name}' has both one value and a grid; remove one")
        choices[name] = _list(f"grid.{name}", values)
    return choices


def _with_env_args(table: dict[str, Any], key: str) -> dict[str, Any]:
    """Return a section by the names of settings, with those of its `env_args` among them."""
    section = _section(table, key)
    env_args = schema.check(f"{key}.env_args", section.pop("env_args", {}), dict)
    return section | _as_settings(env_args)


def _section(table: dict[str, Any], key: str) -> dict[str, Any]:
    section = dict(schema.check(key, table.get(key, {}), dict))
    for name in section.keys() & {"algos", "edition", *_ARM_ONLY, *_REQUIRED}:
        raise InputError(f"'{key}.{name}' is misplaced; move '{name}' above the [{key}] line")
    return section


def _as_settings(env_args: dict[str, Any]) -> dict[str, Any]:
    return {ENV_ARG + name: value for name, value in env_args.items()}


def _label(own: dict[str, Any], algo: str) -> str:
    if "label" not in own:
        return algo
    label = " ".join(schema.check("label", own["label"], str).split())
    has_control_character = "Cc" in map(unicodedata.category, label)
    if not 0 < len(label) <= MAX_LABEL or has_control_character:
        raise InputError(f"'label' must be 1 to {MAX_LABEL} printable characters, not {label!r}")
    return label


def _tuned(own: dict[str, Any]) -> tuple[Tuned | None, list[str]]:
    """Return the tuning that an arm says it comes from, and that tuning's tasks."""
    if "tuned" not in own:
        return None, []
    table = dict(schema.check("tuned", own["tuned"], dict))
    with at("'tuned'"):
        for key in table.keys() - set(_TUNED_KEYS):
            raise schema.unknown("key", key, _TUNED_KEYS)
        envs = _list("envs", table.pop("envs"), str) if "envs" in table else []
        return schema.build(Tuned, table, "key"), envs


def _overlaid(top: dict[str, Any], own: dict[str, Any], key: str) -> dict[str, Any]:
    """Return an arm's "choices" or "ranges". Whatever it gives a name replaces whatever the top does."""
    overruled = (own["choices"].keys() | own["ranges"].keys()) - own[key].keys()
    return {name: value for name, value in (top[key] | own[key]).items() if name not in overruled}


def _expand(place: str, own: dict[str, Any], top: dict[str, Any], room: int) -> list[Arm]:
    """Return an arm at each point of its grid. `room` is how many more runs the study may have."""
    shared = _shared_keys(own, _ARM_ONLY)
    choices = _overlaid(top, shared, "choices")
    keys = top | own | shared
    for key in ("algo", *_REQUIRED):
        if key not in keys:
            raise InputError(f"missing key '{key}'")
    algo = schema.check("algo", keys["algo"], str)
    label = _label(own, algo)
    tuned, tuned_envs = _tuned(own)
    if len(keys["envs"]) * len(keys["seeds"]) * math.prod(map(len, choices.values())) > room:
        raise InputError(f"the study is over the limit of {MAX_RUNS:,} runs; split it")

    arms = []
    for values in itertools.product(*choices.values()):
        words = [label]
        settings: dict[str, Any] = {}
        env_args: dict[str, Any] = {}
        for key, value in zip(choices, values, strict=True):
            name = key.removeprefix(ENV_ARG)
            destination = settings if name == key else env_args
            destination[name] = value
            if len(choices[key]) > 1:
                words.append(f"{name}={shown(value)}")
        arm = Arm(
            place=place,
            label=" ".join(words),
            algo=algo,
            envs=keys["envs"],
            seeds=keys["seeds"],
            steps=keys["steps"],
            presets=keys.get("preset", []),
            pretrain_only=keys.get("pretrain_only", False),
            settings=settings,
            env_args=env_args,
            ranges=_overlaid(top, shared, "ranges"),
            tuned=tuned,
            tuned_envs=tuned_envs,
        )
        arms.append(arm)
    return arms
