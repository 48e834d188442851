"""The sections that pool a suite's tasks."""

import itertools
import math
from functools import partial

import numpy as np

from ptmc_agents.reports import figures, stats
from ptmc_agents.reports.analysis import Analysis
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.tables import Cell, Table


def interquartile_means(analysis: Analysis) -> list[Section]:
    """Return the section on the interquartile mean of the methods that ran on every task.

    Args:
        analysis: The suite.
    """
    tasks = analysis.normalised_finals()
    title = analysis.suite.title
    everywhere = [label for label in analysis.labels if all(label in task for task in tasks)]
    if absent := [label for label in analysis.labels if label not in everywhere]:
        analysis.notes.append(
            f"{title}: no interquartile mean for {', '.join(absent)}, which lack some tasks."
        )
    if not everywhere:
        return []
    score = f"{'normalised ' if analysis.is_rescaled else ''}final {analysis.metric_name}"
    means = {label: stats.interquartile_mean([task[label] for task in tasks]) for label in everywhere}
    rows: list[list[Cell]] = []
    for label, mean in means.items():
        rows.append([label, sum(len(task[label]) for task in tasks), mean])

    items: list[Picture | Table] = []
    if drawn := {label: mean for label, mean in means.items() if label in analysis.drawn}:
        items.append(
            Picture("iqm", partial(figures.intervals, drawn, title, f"interquartile mean of {score}"))
        )
    items.append(Table("iqm", ["method", "runs", "interquartile mean"], rows))
    text = f"Of the {score} of all runs on {len(tasks)} task(s), with its stratified 95% interval."
    return [Section("Interquartile mean", text, items)]


def improvements(analysis: Analysis) -> list[Section]:
    """Return the section on the probability of improvement, if two methods share a task.

    Args:
        analysis: The suite.
    """
    tasks = analysis.normalised_finals()
    labels = analysis.drawn
    chances = np.full((len(labels), len(labels)), math.nan)
    rows: list[list[Cell]] = []
    for (column, earlier), (row, later) in itertools.combinations(enumerate(labels), 2):
        shared = [(task[later], task[earlier]) for task in tasks if later in task and earlier in task]
        if shared:
            chance = stats.improvement(shared)
            chances[row, column] = chance.value
            chances[column, row] = 1 - chance.value
            rows.append([later, earlier, len(shared), chance])
    if not rows:
        return []
    text = (
        f"The chance that a run of one method ends with a higher {analysis.metric_name} than a run of "
        "another, averaged over the tasks that both have. A tie counts half."
    )
    picture = Picture("improvement", partial(figures.matrix, labels, chances, "P(row beats column)"))
    table = Table("improvement", ["method", "against", "tasks", "probability"], rows)
    return [Section("Probability of improvement", text, [picture, table])]
