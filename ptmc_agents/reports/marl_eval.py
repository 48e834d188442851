"""The JSON that marl-eval reads: environment, task, algorithm, run, evaluation, metric.

Within an environment it needs the same algorithms, run names and evaluations everywhere. It lowers the case
of every name, and refuses a comma in an algorithm's.
"""

from typing import Any

from ptmc_agents.reports.groups import Suite, unused
from ptmc_agents.reports.results import METRICS, Result


def export(suites: list[Suite], notes: list[str]) -> dict[str, Any]:
    exported = {}
    for suite in suites:
        tasks = {task.name: task.methods for task in suite.tasks if task.methods}
        names: dict[str, str] = {}
        for label in next(iter(tasks.values()), {}):
            if all(label in methods for methods in tasks.values()):
                names[label] = unused(label.replace(",", ";"), names.values())
        cells = [methods[label] for methods in tasks.values() for label in names]
        seeds = min(map(len, cells), default=0)
        if left_out := sum(len(r) for methods in tasks.values() for r in methods.values()) - seeds * len(
            cells
        ):
            notes.append(
                f"{suite.title}: marl-eval.json lacks {left_out} run(s), since marl-eval needs every method "
                "on every task with equally many seeds."
            )
        if cells:
            steps = sorted(set.intersection(*(set(r.curve["steps"]) for cell in cells for r in cell[:seeds])))
            exported[suite.title] = {
                task: {
                    name: {f"run_{i}": _run(r, steps) for i, r in enumerate(methods[label][:seeds], 1)}
                    for label, name in names.items()
                }
                for task, methods in tasks.items()
            }
    return exported


def _run(result: Result, steps: list[int]) -> dict[str, Any]:
    def scores(step: int) -> dict[str, list[float]]:
        return {metric: [result.curve[metric][result.curve["steps"].index(step)]] for metric in METRICS}

    evaluations = {f"step_{i}": {"step_count": step, **scores(step)} for i, step in enumerate(steps, 1)}
    return evaluations | {"absolute_metrics": scores(steps[-1])}
