"""The tacit models of a suite (Figures 11 and 12, and Table 3)."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ptmc_agents.reports import figures
from ptmc_agents.reports.figures import MAX_METHODS, Picture
from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.names import unused
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.tables import Cell, Table
from ptmc_agents.studies.identity import canonical

_CASE = "tacit/metric_"


@dataclass
class _Shared:
    """One tacit model for each seed, and the tasks and methods that use them."""

    models: list[dict[str, Any]]
    tasks: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)


def sections(suite: Suite) -> list[Section]:
    """Return the section on tacit models, if there are any. Those that are shared are shown once.

    Args:
        suite: The suite.
    """
    shared = _shared_models(suite)
    if not shared:
        return []
    names = dict.fromkeys(name for each in shared for model in each.models for name in model["metrics"])
    cases = [name.removeprefix(_CASE) for name in names if name.startswith(_CASE)]
    header = ["task", "method", "seeds", "met thresholds", "steps", "steps sd"]
    for case in cases:
        header += [case, f"{case} sd"]

    rows: list[list[Cell]] = []
    panels: dict[str, dict[str, tuple[float, float]]] = {}
    for each in shared:
        task = _and_others(each.tasks)
        label = _and_others(each.labels)
        is_fitted = all(map(_was_fitted, each.models))
        met = math.nan if is_fitted else sum(bool(model["learned"]) for model in each.models)
        row: list[Cell] = [task, label, len(each.models), met]
        for value in _mean_and_deviation([model["steps"] for model in each.models]):
            row.append(value if math.isnan(value) else round(value))
        bars = {}
        for case in cases:
            values = [
                model["metrics"][_CASE + case] for model in each.models if _CASE + case in model["metrics"]
            ]
            row += _mean_and_deviation(values)
            if values:
                bars[f"case {case}"] = _mean_and_deviation(values)
        rows.append(row)
        if len(panels) < MAX_METHODS:
            panels[unused(f"{_and_others(each.titles)}\n{label}", panels)] = bars
    text = "The metric of Eq. 7 for each case as pre-training ended: mean and standard deviation over seeds."
    picture = Picture("tacit", partial(figures.bars, panels, "tacit metric"))
    return [Section("Tacit pre-training", text, [picture, Table("tacit", header, rows)])]


def _shared_models(suite: Suite) -> list[_Shared]:
    shared: dict[str, _Shared] = {}
    for task in suite.tasks:
        for label, results in task.tacit.items():
            models = [result.tacit for result in results if result.tacit]
            entry = shared.setdefault(canonical(models), _Shared(models))
            entry.tasks.append(task.name)
            entry.titles.append(task.title)
            entry.labels.append(label)
    return list(shared.values())


def _was_fitted(model: dict[str, Any]) -> bool:
    """A model that RL trained has the metrics of the check that it passed, or else was cut off."""
    return bool(model["learned"]) and not model["metrics"]


def _and_others(names: list[str]) -> str:
    others = len(set(names)) - 1
    return f"{names[0]} and {others} more" if others else names[0]


def _mean_and_deviation(values: list[float]) -> tuple[float, float]:
    mean = float(np.mean(values)) if values else math.nan
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
    return mean, deviation
