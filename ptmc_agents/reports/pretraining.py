"""The tacit models of a suite (Figures 11 and 12, and Table 3)."""

import itertools
import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from ptmc_agents.reports import figures
from ptmc_agents.reports.figures import MAX_METHODS, Picture
from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.sections import Section
from ptmc_agents.reports.tables import Cell, Table
from ptmc_agents.studies.identity import canonical

CASE = "tacit/metric_"


def section(suite: Suite) -> list[Section]:
    """Models that several methods or tasks share are shown once."""
    users: dict[str, list[tuple[str, str]]] = defaultdict(list)
    models: dict[str, list[dict[str, Any]]] = {}
    for task in suite.tasks:
        for label, results in task.tacit.items():
            found = [result.tacit for result in results if result.tacit]
            users[canonical(found)].append((task.name, label))
            models[canonical(found)] = found
    names = (name for found in models.values() for model in found for name in model["metrics"])
    cases = list(dict.fromkeys(name.removeprefix(CASE) for name in names if name.startswith(CASE)))
    rows: list[list[Cell]] = []
    panels = {}
    for key, found in models.items():
        task_name, label = (
            _and_others(list(dict.fromkeys(names))) for names in zip(*users[key], strict=True)
        )
        spread = {
            c: _spread([m["metrics"][CASE + c] for m in found if CASE + c in m["metrics"]]) for c in cases
        }
        steps = [
            value if math.isnan(value) else round(value) for value in _spread([m["steps"] for m in found])
        ]
        met = sum(bool(model["learned"]) for model in found)
        rows.append([task_name, label, len(found), met, *steps, *itertools.chain(*spread.values())])
        panels[f"{task_name}\n{label}"] = {f"case {c}": s for c, s in spread.items() if not math.isnan(s[0])}
    header = ["task", "method", "seeds", "met thresholds", "steps", "steps sd"]
    header += [f"{case}{suffix}" for case in cases for suffix in ("", " sd")]
    text = "The metric of Eq. 7 for each case as pre-training ended: mean and standard deviation over seeds."
    if not rows:
        return []
    picture = Picture(
        "tacit", partial(figures.bars, dict(list(panels.items())[:MAX_METHODS]), "tacit metric")
    )
    return [Section("Tacit pre-training", text, [picture, Table("tacit", header, rows)])]


def _and_others(names: list[str]) -> str:
    return names[0] + f" and {len(names) - 1} more" * (len(names) > 1)


def _spread(values: list[float]) -> tuple[float, float]:
    return float(np.mean(values or math.nan)), float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
