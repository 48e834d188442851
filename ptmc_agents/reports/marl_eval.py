"""The JSON that marl-eval reads: environment, task, algorithm, run, evaluation, metric.

Within an environment it needs the same algorithms, run names and evaluations everywhere. It lowers the case
of every name, and refuses a comma in an algorithm's.
"""

from typing import Any

from ptmc_agents.reports.groups import Suite
from ptmc_agents.reports.names import unused
from ptmc_agents.reports.results import METRICS, Result


def export(suites: list[Suite], notes: list[str]) -> dict[str, Any]:
    """Return the contents of `marl-eval.json`.

    Args:
        suites: The suites, each of which is an environment to marl-eval.
        notes: Gains a line for each suite of which some runs do not fit in.
    """
    environments = {suite.title: _environment(suite, notes) for suite in suites}
    return {title: tasks for title, tasks in environments.items() if tasks}


def _environment(suite: Suite, notes: list[str]) -> dict[str, Any]:
    tasks = [task for task in suite.tasks if task.methods]
    names: dict[str, str] = {}  # of the methods that are on every task, by label
    for label in tasks[0].methods if tasks else ():
        if all(label in task.methods for task in tasks):
            names[label] = unused(label.replace(",", ";"), names.values())
    cells = [task.methods[label] for task in tasks for label in names]
    seeds = min(map(len, cells), default=0)
    chosen = [result for cell in cells for result in cell[:seeds]]
    total = sum(len(results) for task in tasks for results in task.methods.values())
    if len(chosen) < total:
        notes.append(
            f"{suite.title}: marl-eval.json lacks {total - len(chosen)} run(s), since marl-eval needs every "
            "method on every task with equally many seeds."
        )
    if not chosen:
        return {}
    steps = sorted(set.intersection(*(set(result.curve["steps"]) for result in chosen)))
    metrics = [metric for metric in METRICS if all(metric in result.curve for result in chosen)]
    environment: dict[str, Any] = {task.name: {} for task in tasks}
    for task in tasks:
        for label, name in names.items():
            runs = enumerate(task.methods[label][:seeds], 1)
            environment[task.name][name] = {f"run_{i}": _run(result, steps, metrics) for i, result in runs}
    return environment


def _run(result: Result, steps: list[int], metrics: list[str]) -> dict[str, Any]:
    def scores(step: int) -> dict[str, list[float]]:
        index = result.curve["steps"].index(step)
        return {metric: [result.curve[metric][index]] for metric in metrics}

    evaluations = {f"step_{i}": {"step_count": step, **scores(step)} for i, step in enumerate(steps, 1)}
    return evaluations | {"absolute_metrics": scores(steps[-1])}
