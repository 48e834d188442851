"""What a report knows of one run, and reading that from folders."""

import functools
import os
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ptmc_agents import store
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs import config as run_config
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.resolving import resolve
from ptmc_agents.runs.rows import Row, read_rows
from ptmc_agents.studies import record
from ptmc_agents.studies.identity import WITHOUT_EFFECT
from ptmc_envs import InputError

METRICS = {"return": "return", "win_rate": "win rate"}


@dataclass(frozen=True)
class Setup:
    """What the seeds of one method on one task have in common. It names no path."""

    label: str
    algo: str
    env: str
    env_args: dict
    budget: int
    settings: dict
    given: list  # "init" or "tacit", if the run started from a file that no study made
    version: str  # of ptmc


@dataclass(frozen=True)
class Result:
    setup: Setup
    seed: int
    # `steps`, `wall_s` and each metric at every evaluation; none if only the tacit model was trained.
    curve: dict[str, list]
    tacit: dict[str, Any] | None = None  # its model's `steps`, `learned` and `metrics`
    gate_rate: float | None = None
    folder: Path | None = field(default=None, compare=False)


def with_defaults(algo: str, settings: dict[str, Any]) -> dict[str, Any]:
    """With those that were added since the run. A user's algorithm is not imported to find its own."""
    defaults = _defaults(algo, settings.get("ptmc") is True) if algo in ALGORITHMS else {}
    return {name: value for name, value in (defaults | settings).items() if name not in WITHOUT_EFFECT}


@functools.cache
def _defaults(algo: str, ptmc: bool) -> dict[str, Any]:
    return resolve(algo, {"ptmc": True} if ptmc else {}, edition=1)


def read_folders(root: Path, notes: list[str]) -> list[Result]:
    """Every run in or below `root`, in the order of their study's arms. `notes` gets those left out."""
    found: list[tuple[float, Result]] = []
    for parent, children, files in os.walk(root):
        children.sort()
        path, names = Path(parent), set(files)
        if {"config.json", "metrics.jsonl"} <= names or {record.RECIPE, record.NAME} <= names:
            children.clear()
            try:
                found.append(_read(RunFolder(path), names))
            except InputError as error:
                notes.append(f"Left out: {error}")
            except (LookupError, TypeError, AttributeError) as error:
                notes.append(f"Left out: {path}: damaged, or not a run of ptmc's ({error!r})")
    return [result for _, result in sorted(found, key=lambda pair: (pair[0], pair[1].seed))]


def _read(folder: RunFolder, names: set[str]) -> tuple[float, Result]:
    is_run = folder.config.name in names
    config = record.read_versioned(
        folder.config if is_run else folder.path / record.RECIPE, run_config.FORMAT
    )
    rows = read_rows(folder.metrics) if is_run else []
    evaluations = [row for row in rows if "eval/return" in row]
    if is_run and (not evaluations or evaluations[-1]["steps"] != config["steps"]):
        reached = rows[-1]["steps"] if rows else 0
        raise InputError(f"{folder.path}: unfinished or failed, at {reached:,} of {config['steps']:,} steps")
    study = record.Record.load(folder.path) if record.NAME in names else None
    given = [name for name in ("init", "tacit") if config.get(name) and not study]
    settings, env = with_defaults(config["algo"], config["settings"]), config["env"]
    setup = Setup(
        label=study.label if study else config["algo"] + " with PTMC" * bool(settings.get("ptmc")),
        algo=config["algo"],
        env=Path(env).name if env.lower().endswith(".toml") else env,
        env_args=config["env_args"],
        budget=config["steps"],
        settings=settings,
        given=given,
        version=config.get("versions", {}).get("ptmc", ""),
    )
    tacit = None
    if folder.tacit_model.name in names:
        model = store.load(folder.tacit_model, "tacit model")
        tacit = {name: model[name] for name in ("steps", "learned", "metrics")}
    rates = [row["tacit/gate_rate"] for row in rows if "tacit/gate_rate" in row]
    curve = _curve(evaluations, study.tacit_wall_s if study else 0.0) if is_run else {}
    result = Result(
        setup, config["seed"], curve, tacit, statistics.fmean(rates) if rates else None, folder.path
    )
    return study.order if study else float("inf"), result


def _curve(evaluations: list[Row], tacit_wall_s: float) -> dict[str, list]:
    return {
        "steps": [row["steps"] for row in evaluations],
        "wall_s": [round(row["wall_s"] + tacit_wall_s, 3) for row in evaluations],
        **{metric: [float(row[f"eval/{metric}"]) for row in evaluations] for metric in METRICS},
    }
