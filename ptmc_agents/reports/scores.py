"""The sections on each task's own scores: learning curves, final scores and ablations."""

import math
from functools import partial

import numpy as np

from ptmc_agents.reports import lines, stats
from ptmc_agents.reports.analysis import Analysis
from ptmc_agents.reports.booktabs import PAGE_WIDTH, ScoreTable
from ptmc_agents.reports.figures import Picture
from ptmc_agents.reports.groups import Task
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.results import (
    METRICS,
    Result,
    finals,
    pretraining_steps,
    scores_at_common_steps,
)
from ptmc_agents.reports.tables import Best, Cell, Table, Typeset


def learning_curves(analysis: Analysis) -> list[Section]:
    """Return the section with the main methods' learning curves.

    Args:
        analysis: The suite.
    """
    panels = {}
    for task in analysis.tasks:
        panels[task.title] = {label: _curve(analysis, task, label) for label in analysis.main_methods(task)}
    text = f"The mean {analysis.metric_name} over seeds at each evaluation, with its 95% bootstrap interval."
    if any(curve.pretraining for curves in panels.values() for curve in curves.values()):
        text += " A tick on the axis marks the mean end of a method's pre-training."
    return [Section("Learning curves", text, [*_plot(analysis, "curves", panels)])]


def final_scores(analysis: Analysis) -> list[Section]:
    """Return the section with every method's last evaluation.

    Args:
        analysis: The suite.
    """
    runs = [result for task in analysis.tasks for results in task.methods.values() for result in results]
    named = METRICS | {analysis.metric: analysis.metric_name}
    metrics = {key: name for key, name in named.items() if any(key in result.curve for result in runs)}
    rows: list[list[Cell]] = []
    for task in analysis.tasks:
        for label, results in task.methods.items():
            setup = results[0].setup
            gate = str(setup.settings.get("gate", "")) if setup.settings.get("alpha_tac") else ""
            means = [_final_mean(results, metric) for metric in metrics]
            rows.append([task.name, label, setup.algo, gate, len(results), *means])
    text = (
        "The last evaluation: the mean over seeds and its 95% bootstrap interval. One seed gives no "
        "interval, and two or three give one that is too narrow. "
        f"The first table has the {analysis.metric_name}, with the best mean in bold, however small its lead."
    )
    header = ["task", "method", "algorithm", "gate", "seeds", *metrics.values()]
    return [Section("Final scores", text, [_best_table(analysis), Table("final", header, rows)])]


def ablations(analysis: Analysis) -> list[Section]:
    """Return the section on PTMC's ablations, if there are any.

    Args:
        analysis: The suite.
    """
    text = "Each changes one setting of the whole method. At a gate rate of 0 the constraint is idle."
    items = _compared(analysis, "ablations", "ablation", analysis.ablated)
    return [Section("Ablations", text, items)] if items else []


def alpha_sweep(analysis: Analysis) -> list[Section]:
    """Return the section on the weight of PTMC's constraint, if methods differ only in that.

    Args:
        analysis: The suite.
    """
    chosen = {}
    for task, swept in analysis.swept.items():
        chosen[task] = {label: f"alpha_tac={alpha}" for label, alpha in swept.items()}
    items = _compared(analysis, "alpha", "base weight", chosen)
    return [Section("The weight of the constraint", "These differ only in alpha.", items)] if items else []


def _final_mean(results: list[Result], metric: str) -> stats.Estimate:
    if any(metric not in result.curve for result in results):
        return stats.Estimate(math.nan)
    return stats.mean(finals(results, metric))


def _best_table(analysis: Analysis) -> Table:
    """Return a row for each task and a column for each method, with each row's best in bold."""
    rows: list[list[Cell]] = []
    for task in analysis.tasks:
        means = {label: _final_mean(results, analysis.metric) for label, results in task.methods.items()}
        best = max((mean.value for mean in means.values()), key=lambda value: analysis.sign * value)
        row: list[Cell] = [task.title]
        for label in analysis.drawn:
            mean = means.get(label, stats.Estimate(math.nan))
            row.append(Best(*mean) if math.isclose(mean.value, best) else mean)
        rows.append(row)
    return ScoreTable("scores", ["task", *analysis.drawn], rows, width=analysis.size.width or PAGE_WIDTH)


def _curve(analysis: Analysis, task: Task, label: str) -> lines.Curve:
    results = task.methods[label]
    steps, scores = scores_at_common_steps(results, analysis.metric)
    return lines.Curve(steps, stats.mean_curve(scores), analysis.looks[label], pretraining_steps(results))


def _plot(analysis: Analysis, name: str, panels: dict[str, dict[str, lines.Curve]]) -> list[Picture]:
    """Return the figure of some curves on each task, unless there are none."""
    filled = {title: curves for title, curves in panels.items() if curves}
    draw = partial(lines.over_steps, filled, analysis.metric_name, analysis.suite.budget, analysis.size)
    return [Picture(name, draw)] if filled else []


def _compared(
    analysis: Analysis, name: str, column: str, chosen: dict[str, dict[str, str]]
) -> list[Picture | Table]:
    """Return the curves and final scores of some methods on each task, each with what sets it apart."""
    rows: list[list[Cell]] = []
    drawn: dict[str, dict[str, lines.Curve]] = {}
    for task in analysis.tasks:
        for label, what in chosen[task.name].items():
            results = task.methods[label]
            rates = [result.gate_rate for result in results if result.gate_rate is not None]
            gate_rate = float(np.mean(rates)) if rates else math.nan
            rows.append(
                [task.name, label, what, len(results), _final_mean(results, analysis.metric), gate_rate]
            )
            if label in analysis.drawn:
                legend = label if what in label or isinstance(label, Typeset) else f"{label} ({what})"
                drawn.setdefault(task.title, {})[legend] = _curve(analysis, task, label)
    header = ["task", "method", column, "seeds", f"final {analysis.metric_name}", "gate rate"]
    return [*_plot(analysis, name, drawn), Table(name, header, rows)] if rows else []
