"""The sections that pool a suite's tasks."""

import itertools
import math
from functools import partial

import numpy as np

from ptmc_agents.reports import figures, lines, stats
from ptmc_agents.reports.analysis import Analysis
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.results import pretraining_steps, scores_at_common_steps
from ptmc_agents.reports.tables import Cell, Table

_PROFILE_LEVELS = 201


def interquartile_means(analysis: Analysis) -> list[Section]:
    """Return the section on the interquartile mean of the methods that ran on every task.

    Args:
        analysis: The suite.
    """
    tasks = analysis.normalised_finals()
    title = analysis.suite.figure_title
    everywhere = _on_every_task(analysis)
    if absent := [label for label in analysis.labels if label not in everywhere]:
        analysis.notes.append(
            f"{analysis.suite.title}: no interquartile mean for {', '.join(absent)}, which lack some tasks."
        )
    if not everywhere:
        return []
    score = f"final {_score_name(analysis)}"
    means = {label: stats.interquartile_mean([task[label] for task in tasks]) for label in everywhere}
    rows: list[list[Cell]] = []
    for label, mean in means.items():
        rows.append([label, sum(len(task[label]) for task in tasks), mean])

    items: list[Picture | Table] = []
    if drawn := {label: mean for label, mean in means.items() if label in analysis.drawn}:
        colours = [analysis.looks[label].colour for label in drawn]
        items.append(
            Picture(
                "iqm", partial(figures.intervals, drawn, colours, title, f"interquartile mean of {score}")
            )
        )
    items.append(Table("iqm", ["method", "runs", "interquartile mean"], rows))
    if curves := {label: _interquartile_curve(analysis, label) for label in _in_line_figures(analysis)}:
        axis = f"IQM of {_score_name(analysis)}"
        draw = partial(lines.over_steps, {title: curves}, axis, analysis.suite.budget, analysis.size)
        items.append(Picture("iqm-curves", draw))
    text = (
        f"Of the {_score_name(analysis)} of all runs on {len(tasks)} task(s), with its stratified 95% "
        "interval: at the end, and then at each evaluation."
    )
    return [Section("Interquartile mean", text, items)]


def performance_profiles(analysis: Analysis) -> list[Section]:
    """Return the section on the distribution of final scores, for the methods that ran on every task.

    Args:
        analysis: The suite.
    """
    labels = _in_line_figures(analysis)
    if not labels:
        return []
    tasks = analysis.normalised_finals()
    scores = np.concatenate([task[label] for task in tasks for label in labels])
    margin = 0.03 * (np.ptp(scores) or 1)
    levels = np.linspace(scores.min() - margin, scores.max() + margin, _PROFILE_LEVELS)
    curves = {}
    for label in labels:
        shares = stats.profile([task[label] for task in tasks], levels)
        curves[label] = lines.Curve(levels.tolist(), shares, analysis.looks[label])
    score = f"final {_score_name(analysis)}"
    title = analysis.suite.figure_title
    picture = Picture("profiles", partial(lines.profiles, curves, title, score, analysis.size))
    text = f"The share of runs above each {score}, averaged over tasks, with its stratified 95% interval."
    return [Section("Performance profiles", text, [picture])]


def improvements(analysis: Analysis) -> list[Section]:
    """Return the section on the probability of improvement, if two methods share a task.

    Args:
        analysis: The suite.
    """
    tasks = analysis.normalised_finals()
    labels = analysis.drawn
    sign = analysis.sign
    chances = np.full((len(labels), len(labels)), math.nan)
    rows: list[list[Cell]] = []
    for (column, earlier), (row, later) in itertools.combinations(enumerate(labels), 2):
        shared = [(task[later], task[earlier]) for task in tasks if later in task and earlier in task]
        if shared:
            chance = stats.improvement([(sign * ours, sign * theirs) for ours, theirs in shared])
            chances[row, column] = chance.value
            chances[column, row] = 1 - chance.value
            rows.append([later, earlier, len(shared), chance])
    if not rows:
        return []
    text = (
        f"The chance that a run of one method ends with a better {analysis.metric_name} than a run of "
        "another, averaged over the tasks that both have. A tie counts half."
    )
    picture = Picture("improvement", partial(figures.matrix, labels, chances, "P(row beats column)"))
    table = Table("improvement", ["method", "against", "tasks", "probability"], rows)
    return [Section("Probability of improvement", text, [picture, table])]


def _on_every_task(analysis: Analysis) -> list[str]:
    return [label for label in analysis.labels if all(label in task.methods for task in analysis.tasks)]


def _in_line_figures(analysis: Analysis) -> list[str]:
    """Return the methods that ran on every task and are among the main learning curves."""
    main = {label for task in analysis.tasks for label in analysis.main_methods(task)}
    return [label for label in _on_every_task(analysis) if label in main]


def _score_name(analysis: Analysis) -> str:
    return f"normalised {analysis.metric_name}" if analysis.is_rescaled else analysis.metric_name


def _interquartile_curve(analysis: Analysis, label: str) -> lines.Curve:
    """Return a method's interquartile mean at each step at which all of its runs were evaluated."""
    tasks = []  # for each, the seeds' scores by step
    for task in analysis.tasks:
        steps, scores = scores_at_common_steps(task.methods[label], analysis.metric)
        tasks.append(dict(zip(steps, analysis.normaliser(task)(scores).T, strict=True)))
    common = sorted(set.intersection(*map(set, tasks)))
    estimates = [stats.interquartile_mean([task[step] for task in tasks]) for step in common]
    results = [result for task in analysis.tasks for result in task.methods[label]]
    return lines.Curve(common, np.array(estimates).T, analysis.looks[label], pretraining_steps(results))
