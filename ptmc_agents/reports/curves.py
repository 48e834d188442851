"""`curves.json`: everything that a report needs but the actors, small enough to commit."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from ptmc_agents.reports.results import METRICS, Result, Setup, with_defaults
from ptmc_agents.studies.file import at
from ptmc_agents.studies.record import read_versioned
from ptmc_envs import InputError, schema

FORMAT = 1
KIND = "ptmc curves"
MAX_FILE_BYTES = 100_000_000


def dumps(results: list[Result]) -> str:
    """A line for each setup and one for each of its seeds, so that a change makes a small diff."""
    seeds_of: dict[str, list[str]] = {}
    for result in results:
        own = {
            "seed": result.seed,
            "curve": result.curve,
            "tacit": result.tacit,
            "gate_rate": result.gate_rate,
        }
        seeds_of.setdefault(_compact(dataclasses.asdict(result.setup)), []).append(_compact(own))
    groups = [f'{{"setup":{setup},"runs":[\n' + ",\n".join(seeds) + "]}" for setup, seeds in seeds_of.items()]
    return f'{{"kind":"{KIND}","format":{FORMAT},"groups":[\n' + ",\n".join(groups) + "\n]}\n"


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def load(path: Path) -> list[Result]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_FILE_BYTES:,} bytes for a curves file")
    table = read_versioned(path, FORMAT)
    if table.get("kind") != KIND:
        raise InputError(f"{path}: not a curves.json that ptmc report wrote")
    results = []
    with at(f"{path}: damaged"):
        try:
            for group in table["groups"]:
                setup = schema.build(Setup, group["setup"])
                setup = dataclasses.replace(setup, settings=with_defaults(setup.algo, setup.settings))
                results += [_result(setup, run) for run in group["runs"]]
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(repr(error)) from None
    return results


def _result(setup: Setup, run: dict[str, Any]) -> Result:
    seed, curve, tacit, rate = schema.check("seed", run["seed"], int), {}, run["tacit"], run["gate_rate"]
    if run["curve"]:
        kinds = {"steps": int, "wall_s": float} | dict.fromkeys(METRICS, float)
        curve = {name: [_number(name, v, kind) for v in run["curve"][name]] for name, kind in kinds.items()}
        if len({len(values) for values in curve.values()}) > 1 or curve["steps"][-1] != setup.budget:
            raise InputError(f"the curve of {setup.label!r}, seed {seed}, is incomplete")
    if tacit is not None:
        metrics = {name: _number(name, value) for name, value in tacit["metrics"].items()}
        tacit = {
            "steps": _number("steps", tacit["steps"], int),
            "learned": tacit["learned"],
            "metrics": metrics,
        }
    return Result(setup, seed, curve, tacit, None if rate is None else _number("gate_rate", rate))


def _number(name: str, value: Any, kind: type = float) -> Any:
    return schema.check(name, value, kind, low=float("-inf"))
