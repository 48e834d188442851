"""What the sections on one suite share: its metric, its methods, and which of them belong together."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ptmc_agents.reports.figures import MAX_METHODS
from ptmc_agents.reports.groups import Suite, Task, parts_of
from ptmc_agents.reports.lines import Size
from ptmc_agents.reports.looks import Look
from ptmc_agents.reports.results import METRICS, Methods, finals
from ptmc_agents.studies.identity import canonical

WHOLE = "whole"
_REMOVALS = {
    ("alpha_tac", 0): "w/o Constr.",
    ("warm_start", 0): "w/o Pretr.",
    ("gate", "always"): "w/o BinGate",
}
_ABLATIONS = _REMOVALS | {("gate", "reward"): "the gate of Eq. 10"}


class Analysis:
    """A suite, as its sections need it.

    Args:
        suite: The suite.
        metric: The metric that the user asked for, or None for the suite's usual one.
        minimise: Whether a lower score is the better.
        looks: The look of each method, in the order in which they are shown.
        size: The size of figures.
        notes: Gains a line for what a reader should know of the sections.

    Attributes:
        metric: The key of the curves that is shown.
        metric_name: What the report calls it.
        sign: 1, or -1 if a lower score is the better.
        tasks: The tasks that have learning curves.
        labels: Every method.
        drawn: The methods that the figures have room for.
        ablated: For each task's name, what each method of an ablation lacks.
        swept: For each task's name, the alpha of each method that differs from another only in that.
    """

    def __init__(
        self,
        suite: Suite,
        metric: str | None,
        minimise: bool,
        looks: dict[str, Look],
        size: Size,
        notes: list[str],
    ) -> None:
        self.looks = looks
        self.size = size
        self.sign = -1 if minimise else 1
        self.suite = suite
        self.notes = notes
        self.metric = metric or suite.metric
        self.metric_name = METRICS.get(self.metric, self.metric)
        self.tasks = [task for task in suite.tasks if task.methods]
        self.labels = [label for label in looks if any(label in task.methods for task in self.tasks)]
        self.ablated = {task.name: _ablations(task) for task in self.tasks}
        self.swept = {task.name: _alpha_sweep(task) for task in self.tasks}
        self.drawn = self._best_labels()

    @property
    def is_rescaled(self) -> bool:
        """Whether the tasks' scores must be brought to one scale before they are pooled."""
        return self.metric != "win_rate" and len(self.tasks) > 1

    def score_range(self, task: Task) -> tuple[float, float]:
        """Return the lowest and the highest score of any evaluation on a task.

        Args:
            task: The task.
        """
        curves = [result.curve[self.metric] for results in task.methods.values() for result in results]
        return min(map(min, curves)), max(map(max, curves))

    def normaliser(self, task: Task) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function that brings a task's scores to the scale that the tasks share.

        Args:
            task: The task.
        """
        low, high = self.score_range(task) if self.is_rescaled else (0, 1)
        return lambda scores: (scores - low) / (high - low or 1)

    def normalised_finals(self) -> list[dict[str, np.ndarray]]:
        """Return for each task its methods' final scores, [seeds], on a scale that the tasks share."""
        tasks = []
        for task in self.tasks:
            normalised = self.normaliser(task)
            tasks.append(
                {label: normalised(finals(runs, self.metric)) for label, runs in task.methods.items()}
            )
        return tasks

    def main_methods(self, task: Task) -> Methods:
        """Return the methods of the first figure: all but those that have a figure of their own.

        Args:
            task: The task.
        """
        ablated = self.ablated[task.name]
        swept = self.swept[task.name]
        whole = [label for label, what in ablated.items() if what == WHOLE]
        whole = whole or [label for label in task.methods if label in swept][:1]
        main = [label for label in task.methods if label in whole or label not in ablated | swept]
        return {label: task.methods[label] for label in main if label in self.drawn}

    def _best_labels(self) -> list[str]:
        if len(self.labels) <= MAX_METHODS:
            return self.labels
        tasks = self.normalised_finals()
        means = {
            label: np.mean([task[label].mean() for task in tasks if label in task]) for label in self.labels
        }
        best = sorted(self.labels, key=lambda label: -self.sign * means[label])[:MAX_METHODS]
        self.notes.append(
            f"{self.suite.title}: the figures and the probability of improvement have only the "
            f"{MAX_METHODS} best of its {len(self.labels)} methods."
        )
        return [label for label in self.labels if label in best]


def _settings(task: Task) -> dict[str, dict[str, Any]]:
    return {label: parts_of(results[0].setup).method for label, results in task.methods.items()}


def _ablations(task: Task) -> dict[str, str]:
    """Return for each PTMC algorithm the method with the most ablations, and what each of those is."""
    methods = _settings(task)
    best: dict[str, dict[str, str]] = {}  # by algorithm
    for label, whole in methods.items():
        if "gate" not in whole or any(whole.get(name) == value for name, value in _REMOVALS):
            continue
        found = {label: WHOLE}
        for (name, value), what in _ABLATIONS.items():
            ablated = whole | {name: value}
            if ablated != whole:
                found |= {other: what for other, method in methods.items() if method == ablated}
        if len(found) > max(1, len(best.get(whole["algo"], ()))):
            best[whole["algo"]] = found
    return {label: what for found in best.values() for label, what in found.items()}


def _alpha_sweep(task: Task) -> dict[str, float]:
    """Return the methods that differ from another only in a positive alpha, in its order."""
    families: dict[str, dict[str, float]] = defaultdict(dict)
    for label, method in _settings(task).items():
        alpha = method.get("alpha_tac")
        if isinstance(alpha, int | float) and alpha > 0:
            families[canonical(method | {"alpha_tac": None})][label] = alpha
    swept: dict[str, float] = {}
    for family in families.values():
        if len(family) > 1:
            swept |= sorted(family.items(), key=lambda pair: pair[1])
    return swept
