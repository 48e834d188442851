"""`curves.json`: everything that a report needs but the actors, small enough to commit."""

import dataclasses
import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.results import METRICS, Result, Setup, checked_number, with_defaults
from ptmc_agents.reports.tables import Cell, Table
from ptmc_agents.runs import plugin_code
from ptmc_agents.studies.file import at
from ptmc_agents.studies.record import Tuned, read_versioned
from ptmc_envs import InputError, schema

FORMAT = 2  # a setup of format 1 has only the fields of `Setup` that lack a default
KIND = "ptmc curves"
MAX_FILE_BYTES = 100_000_000
_OPENING = f'{{"kind":"{KIND}",'
_IN_DOUBT = "unverified pretrain_test_steps"


def dumps(results: list[Result]) -> str:
    """Return a curves file's text. Each setup and each seed has a line, so that a change makes a small diff.

    Args:
        results: The runs.
    """
    seeds_of: dict[str, list[str]] = defaultdict(list)
    for result in results:
        own = {name: getattr(result, name) for name in ("seed", "curve", "tacit", "gate_rate")}
        seeds_of[_compact(dataclasses.asdict(result.setup))].append(_compact(own))
    groups = [f'{{"setup":{setup},"runs":[\n' + ",\n".join(seeds) + "]}" for setup, seeds in seeds_of.items()]
    return f'{_OPENING}"format":{FORMAT},"groups":[\n' + ",\n".join(groups) + "\n]}\n"


def as_table(suites: list[Suite]) -> Table:
    """Return a row for each evaluation of each run.

    Args:
        suites: The suites.
    """
    runs: list[tuple[list[Cell], dict[str, list]]] = []
    for suite in suites:
        for task in suite.tasks:
            for label, results in task.methods.items():
                runs += [([suite.title, task.name, label, result.seed], result.curve) for result in results]
    columns = list(dict.fromkeys(name for _, curve in runs for name in curve))
    rows: list[list[Cell]] = []
    for names, curve in runs:
        for index in range(len(curve["steps"])):
            values = [curve[name][index] if name in curve else None for name in columns]
            rows.append([*names, *(math.nan if value is None else value for value in values)])
    return Table("curves", ["suite", "task", "method", "seed", *columns], rows)


def looks_like_one(path: Path) -> bool:
    """Return whether a file begins as a curves file does.

    Args:
        path: Any path.
    """
    try:
        with path.open("rb") as file:
            return KIND.encode() in file.read(2 * len(_OPENING))
    except OSError:
        return False


def load(path: Path, notes: list[str] | None = None) -> list[Result]:
    """Read a curves file.

    Args:
        path: The file. It is refused by name if it cannot be used.
        notes: Gains a line for each method whose settings the file leaves in doubt.
    """
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_FILE_BYTES:,} bytes for a curves file")
    table = read_versioned(path, FORMAT)
    if table.get("kind") != KIND:
        raise InputError(f"{path}: not a curves.json that ptmc report wrote")
    results = []
    with at(f"{path}: damaged"):
        try:
            for group in table["groups"]:
                setup = _setup(group["setup"])
                if _IN_DOUBT in setup.given and notes is not None:
                    notes.append(
                        f"{path}: if a sweep ran {setup.label!r} on {setup.env}, its 'pretrain_test_steps' "
                        "was really 1. The file does not say, so those runs are pooled with no others."
                    )
                results += [_result(setup, run) for run in group["runs"]]
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(repr(error)) from None
    return results


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _setup(table: dict[str, Any]) -> Setup:
    setup = schema.build(Setup, table | {"tuned": Tuned.read(table.get("tuned"))})
    plugin_code.check(setup.code)
    settings = with_defaults(setup.algo, setup.settings, setup.edition)
    given = [schema.check("given", name, str) for name in setup.given]
    # Format 1 has the stated value, which `ptmc train` used and a sweep did not: see `identity.as_swept`.
    if "edition" not in table and settings.get("pretrain_test_steps", 1) != 1:
        given.append(_IN_DOUBT)
    return dataclasses.replace(setup, settings=settings, given=given)


def _result(setup: Setup, run: dict[str, Any]) -> Result:
    seed = schema.check("seed", run["seed"], int)
    curve = {}
    for name, values in run["curve"].items():
        kind = int if name == "steps" else float
        may_have_gaps = name not in ("steps", "wall_s", *METRICS)
        curve[name] = [
            None if value is None and may_have_gaps else checked_number(name, value, kind) for value in values
        ]
    if curve:
        lengths = {len(curve[name]) for name in ("steps", "wall_s", "return", *curve)}
        if len(lengths) > 1 or curve["steps"][-1] != setup.budget:
            raise InputError(f"the curve of {setup.label!r}, seed {seed}, is incomplete")
    tacit = run["tacit"]
    if tacit is not None:
        tacit = {
            "steps": checked_number("steps", tacit["steps"], int),
            "learned": tacit["learned"],
            "metrics": {name: checked_number(name, value) for name, value in tacit["metrics"].items()},
        }
    gate_rate = None if run["gate_rate"] is None else checked_number("gate_rate", run["gate_rate"])
    return Result(setup, seed, curve, tacit, gate_rate)
