"""What a report knows of one run."""

import functools
import json
import math
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs.resolving import resolve
from ptmc_agents.studies.identity import effective
from ptmc_agents.studies.record import Tuned
from ptmc_envs import schema

METRICS = {"return": "return", "win_rate": "win rate"}  # and what a report calls them


@dataclass(frozen=True)
class Setup:
    """What the seeds of one method on one task have in common. It names no path.

    Attributes:
        label: What the report calls the method.
        algo: Its algorithm.
        env: Its task's id, its scenario file's name, or its outside environment.
        env_args: The environment's keywords.
        budget: The steps of each run.
        settings: Every setting that is part of a run's identity.
        given: "init" or "tacit", if the run started from a file that no study made.
        version: The version of ptmc.
        edition: The edition of its defaults, which gives the value of a setting that is added later.
        fingerprint: The task's digest of its rules and unit data. An empty one stands for today's.
        sources: For each of `given`, what tells its source from another.
        code: For each kind of plug-in, the digests of the sources that trained the run.
        earlier_budgets: The budgets that the run was extended from.
        tuned: The tuning that its settings come from, if any.
    """

    label: str
    algo: str
    env: str
    env_args: dict
    budget: int
    settings: dict
    given: list
    version: str
    edition: int = 1
    fingerprint: str = ""
    sources: dict = field(default_factory=dict)
    code: dict = field(default_factory=dict)
    earlier_budgets: list = field(default_factory=list)
    tuned: Tuned | None = None


@dataclass(frozen=True)
class Result:
    """One run.

    Attributes:
        setup: What it has in common with its method's other seeds.
        seed: Its seed.
        curve: `steps`, `wall_s` and each metric, at every evaluation, with None where a metric was not
            logged. It is empty if only a tacit model was trained.
        tacit: Its tacit model's `steps`, `learned` and `metrics`, if it has one.
        gate_rate: The mean share of steps on which PTMC's gate was open, if it has one.
        folder: Its folder, unless it comes from a curves file.
    """

    setup: Setup
    seed: int
    curve: dict[str, list]
    tacit: dict[str, Any] | None = None
    gate_rate: float | None = None
    folder: Path | None = field(default=None, compare=False)


Methods = dict[str, list[Result]]  # each label's seeds


def having(metric: str, results: list[Result], notes: list[str]) -> list[Result]:
    """Return the runs that have a metric at their end, each with only the evaluations at which it has it.

    Args:
        metric: A key of their curves.
        results: The runs. One that trained only a tacit model stays.
        notes: Gains a line for the others.
    """
    kept = []
    lacking = []
    for result in results:
        values = result.curve.get(metric, [None])
        if not result.curve:
            kept.append(result)
        elif values[-1] is None:
            lacking.append(f"{result.setup.label} on {result.setup.env}")
        else:
            is_logged = [value is not None for value in values]
            curve = {name: list(compress(column, is_logged)) for name, column in result.curve.items()}
            kept.append(replace(result, curve=curve))
    if lacking:
        names = "; ".join(dict.fromkeys(lacking))
        notes.append(f"Left out: {len(lacking)} run(s) that do not log {metric} to their end: {names}.")
    return kept


def finals(results: list[Result], metric: str) -> np.ndarray:
    """Return each run's value at its last evaluation, [seeds].

    Args:
        results: The runs.
        metric: A key of their curves.
    """
    return np.array([result.curve[metric][-1] for result in results])


def scores_at_common_steps(results: list[Result], metric: str) -> tuple[list[int], np.ndarray]:
    """Return the T steps at which every run was evaluated, and the scores there, [seeds, T].

    A run that shares a tacit model has no evaluation inside that model's steps.

    Args:
        results: The runs, which have one budget.
        metric: A key of their curves.
    """
    by_step = [dict(zip(result.curve["steps"], result.curve[metric], strict=True)) for result in results]
    steps = sorted(set.intersection(*map(set, by_step)))
    return steps, np.array([[scores[step] for step in steps] for scores in by_step])


def pretraining_steps(results: list[Result]) -> float:
    """Return the mean steps of the runs' tacit models, or 0 if they have none.

    Args:
        results: The runs.
    """
    return float(np.mean([result.tacit["steps"] for result in results if result.tacit] or 0))


def checked_number(name: str, value: Any, kind: type = float) -> Any:
    """Return a stored number, or raise an `InputError` if it is not a finite one.

    Args:
        name: What the file calls it.
        value: What the file holds.
        kind: int or float.
    """
    return schema.check(name, value, kind, low=-math.inf)


def with_defaults(algo: str, settings: dict[str, Any], edition: int) -> dict[str, Any]:
    """Return the effective settings of a stored run, with those that were added since it was made.

    Args:
        algo: Its algorithm. A user's own is not imported: it gains the settings of its training loop.
        settings: The settings that it states.
        edition: The edition of its defaults.
    """
    if algo in ALGORITHMS:
        return effective(_resolved(algo, json.dumps(settings), edition) | settings)
    loop = "iql" if "replay_steps" in settings else "ippo"
    switch = {"ptmc": True} if "gate" in settings else {}
    return effective(_resolved(loop, json.dumps(switch), edition) | settings)


@functools.lru_cache(1024)
def _resolved(algo: str, settings: str, edition: int) -> dict[str, Any]:
    return resolve(algo, json.loads(settings), edition=edition)
