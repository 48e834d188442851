"""The section on the steps and the wall time that methods take to reach a score."""

import math
from collections import defaultdict
from functools import partial

import numpy as np

from ptmc_agents.reports import figures, stats
from ptmc_agents.reports.analysis import Analysis
from ptmc_agents.reports.figures import Arrivals, Picture
from ptmc_agents.reports.groups import Task
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.results import finals, pretraining_steps
from ptmc_agents.reports.tables import Cell, Table

_HEADER = [
    "task",
    "threshold",
    "method",
    "seeds",
    "reached",
    "median steps",
    "fewest",
    "most",
    "median seconds",
]


def sections(analysis: Analysis, thresholds: list[float]) -> list[Section]:
    """Return the section.

    Args:
        analysis: The suite.
        thresholds: The scores to reach. With none, each task has its own default.
    """
    rows: list[list[Cell]] = []
    step_panels: dict[str, dict[str, Arrivals]] = defaultdict(dict)
    time_panels: dict[str, dict[str, Arrivals]] = defaultdict(dict)
    for task in analysis.tasks:
        for level in thresholds or [_default_level(analysis, task)]:
            title = f"{task.title}\nto a {analysis.metric_name} of {level:.4g}"
            for label, results in task.methods.items():
                steps = _arrivals(analysis, task, label, "steps", level)
                seconds = _arrivals(analysis, task, label, "wall_s", level)
                if label in analysis.drawn:
                    step_panels[title][label] = steps
                    time_panels[title][label] = seconds
                median_seconds = float(np.median(seconds.times))
                rows.append([task.name, level, label, len(results), *_summary(steps.times), median_seconds])
    sentences = [
        "The first evaluation that reaches the threshold, pre-training included. A seed that never gets "
        "there counts as infinitely late, so the median is 'never' unless more than half do.",
        "Wall times compare only between runs on like machines under like load.",
    ]
    if not thresholds:
        share = "80% of" if analysis.sign > 0 else "80% of the way from the highest score down to"
        sentences.insert(1, f"The threshold is {share} the best method's mean final score.")
    items: list[Picture | Table] = [
        Picture("steps-to-threshold", partial(figures.arrivals, step_panels, "steps", analysis.size.width)),
        Picture("time-to-threshold", partial(figures.arrivals, time_panels, "seconds", analysis.size.width)),
        Table("threshold", _HEADER, rows),
    ]
    return [Section("Steps and wall time to a threshold", " ".join(sentences), items)]


def _default_level(analysis: Analysis, task: Task) -> float:
    means = [finals(results, analysis.metric).mean() for results in task.methods.values()]
    lowest, highest = analysis.score_range(task)
    if analysis.sign < 0:
        return float(highest - stats.THRESHOLD_SHARE * (highest - min(means)))
    return float(stats.default_threshold(max(means), lowest))


def _arrivals(analysis: Analysis, task: Task, label: str, clock: str, level: float) -> Arrivals:
    results = task.methods[label]
    times = []
    for result in results:
        scores = [analysis.sign * score for score in result.curve[analysis.metric]]
        times.append(stats.first_reaching(scores, result.curve[clock], analysis.sign * level))
    pretraining = pretraining_steps(results) if clock == "steps" else 0
    return Arrivals(np.array(times, float), finals(results, clock), pretraining, analysis.looks[label].colour)


def _summary(steps: np.ndarray) -> list[float]:
    """Return how many seeds got there, and the median, the fewest and the most steps."""
    values = [np.median(steps), steps.min(), steps.max()]
    whole = [round(value) if math.isfinite(value) else math.inf for value in values]
    return [int(np.isfinite(steps).sum()), *whole]
