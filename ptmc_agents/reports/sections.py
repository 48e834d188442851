"""The parts of a suite's report that need only its curves."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ptmc_agents.reports import figures, stats
from ptmc_agents.reports.figures import MAX_METHODS, Picture
from ptmc_agents.reports.groups import Methods, Suite, Task, parts_of
from ptmc_agents.reports.results import METRICS, Result
from ptmc_agents.reports.tables import Cell, Table
from ptmc_agents.studies.identity import canonical

ABLATIONS = {
    ("alpha_tac", 0): "w/o Constr.",
    ("warm_start", 0): "w/o Pretr.",
    ("gate", "always"): "w/o BinGate",
    ("gate", "reward"): "the gate of Eq. 10",
}


@dataclass
class Section:
    title: str
    text: str
    items: list[Picture | Table]


def scores_at_common_steps(results: list[Result], metric: str) -> tuple[list[int], np.ndarray]:
    """[seeds, T]. A run that shares a tacit model has no evaluation inside that model's steps."""
    steps = sorted(set.intersection(*(set(result.curve["steps"]) for result in results)))
    by_step = [dict(zip(result.curve["steps"], result.curve[metric], strict=True)) for result in results]
    return steps, np.array([[scores[step] for step in steps] for scores in by_step])


def finals(results: list[Result], metric: str) -> np.ndarray:
    return np.array([result.curve[metric][-1] for result in results])


def _pretraining(results: list[Result]) -> float:
    return float(np.mean([result.tacit["steps"] if result.tacit else 0 for result in results]))


def _method(results: list[Result]) -> dict[str, Any]:
    return parts_of(results[0].setup).method


def ablations(task: Task) -> dict[str, str]:
    """For each PTMC algorithm, the method with the most ablations and what each of those is, by label."""
    methods = {label: _method(results) for label, results in task.methods.items()}
    best: dict[str, dict[str, str]] = {}
    for label, whole in methods.items():
        if "gate" not in whole or any(whole[name] == value for name, value in ABLATIONS if value != "reward"):
            continue
        found = {label: "whole"}
        for (name, value), what in ABLATIONS.items():
            found |= {other: what for other, m in methods.items() if m == whole | {name: value} != whole}
        if len(found) > max(1, len(best.get(whole["algo"], ()))):
            best[whole["algo"]] = found
    return {label: what for found in best.values() for label, what in found.items()}


def alpha_sweep(task: Task) -> dict[str, float]:
    """The methods that differ from another only in a positive alpha, in its order."""
    families: dict[str, dict[str, float]] = defaultdict(dict)
    for label, results in task.methods.items():
        method = _method(results)
        if method.get("alpha_tac", 0) > 0:
            families[canonical(method | {"alpha_tac": None})][label] = method["alpha_tac"]
    swept = [
        sorted(family.items(), key=lambda pair: pair[1]) for family in families.values() if len(family) > 1
    ]
    return dict(itertools.chain(*swept))


class Analysis:
    def __init__(self, suite: Suite, metric: str | None, thresholds: list[float], notes: list[str]) -> None:
        self.suite, self.thresholds, self.notes = suite, thresholds, notes
        self.metric = metric or suite.metric
        self.what = METRICS[self.metric]
        self.tasks = [task for task in suite.tasks if task.methods]
        self.labels = list(dict.fromkeys(label for task in self.tasks for label in task.methods))
        self.ablated = {task.name: ablations(task) for task in self.tasks}
        self.swept = {task.name: alpha_sweep(task) for task in self.tasks}
        self.normalised = [self._normalised(task) for task in self.tasks]
        self.drawn = self.labels
        if len(self.labels) > MAX_METHODS:
            means = {x: np.mean([t[x].mean() for t in self.normalised if x in t]) for x in self.labels}
            best = sorted(self.labels, key=lambda label: -means[label])[:MAX_METHODS]
            self.drawn = [label for label in self.labels if label in best]
            notes.append(
                f"{suite.title}: the figures and the probability of improvement have only the "
                f"{MAX_METHODS} best of its {len(self.labels)} methods."
            )

    def sections(self) -> list[Section]:
        if not self.tasks:
            return []
        return [
            self._curves(),
            self._finals(),
            *self._aggregates(),
            self._thresholds(),
            *self._ablations(),
            *self._alphas(),
        ]

    def main_methods(self, task: Task) -> Methods:
        """Those of the first figure: all but the ones that have a figure of their own."""
        ablated, swept = self.ablated[task.name], self.swept[task.name]
        whole = [label for label, what in ablated.items() if what == "whole"]
        whole = whole or [label for label in task.methods if label in swept][:1]
        main = [label for label in task.methods if label in whole or label not in ablated | swept]
        return {label: task.methods[label] for label in main if label in self.drawn}

    def _range(self, task: Task) -> tuple[float, float]:
        scores = [
            score for results in task.methods.values() for r in results for score in r.curve[self.metric]
        ]
        return min(scores), max(scores)

    def _normalised(self, task: Task) -> dict[str, np.ndarray]:
        """Final scores on a scale that tasks share. With one task there is no need for it."""
        low, high = self._range(task) if self.metric == "return" and len(self.tasks) > 1 else (0, 1)
        return {
            x: (finals(results, self.metric) - low) / (high - low or 1) for x, results in task.methods.items()
        }

    def _plot(self, name: str, chosen: dict[str, Methods], ordered: bool = False) -> list[Picture]:
        def curve(results: list[Result]) -> figures.Curve:
            steps, scores = scores_at_common_steps(results, self.metric)
            return figures.Curve(steps, stats.mean_curve(scores), _pretraining(results))

        drawn = {t: {x: curve(results) for x, results in m.items()} for t, m in chosen.items() if m}
        return (
            [Picture(name, partial(figures.curves, drawn, self.what, self.suite.budget, ordered))]
            if drawn
            else []
        )

    def _curves(self) -> Section:
        text = (
            f"Mean evaluation {self.what} over seeds, with its 95% bootstrap interval. "
            "A tick on the axis marks the mean end of a method's pre-training."
        )
        chosen = {task.name: self.main_methods(task) for task in self.tasks}
        return Section("Learning curves", text, [*self._plot("curves", chosen)])

    def _finals(self) -> Section:
        rows: list[list[Cell]] = []
        for task in self.tasks:
            for label, results in task.methods.items():
                setup, means = results[0].setup, [stats.mean(finals(results, metric)) for metric in METRICS]
                gate = setup.settings["gate"] if setup.settings.get("alpha_tac") else ""
                rows.append([task.name, label, setup.algo, gate, len(results), *means])
        text = (
            "The last evaluation: the mean over seeds and its 95% bootstrap interval. One seed gives no "
            "interval, and two or three give one that is too narrow."
        )
        header = ["task", "method", "algorithm", "gate", "seeds", *METRICS.values()]
        return Section("Final scores", text, [Table("final", header, rows)])

    def _aggregates(self) -> list[Section]:
        tasks, title = self.normalised, self.suite.title
        everywhere = [label for label in self.labels if all(label in task for task in tasks)]
        if absent := [label for label in self.labels if label not in everywhere]:
            self.notes.append(
                f"{title}: no interquartile mean for {', '.join(absent)}, which lack some tasks."
            )
        axis = f"{'normalised ' * (self.metric == 'return' and len(tasks) > 1)}final {self.what}"
        means = {label: stats.interquartile_mean([task[label] for task in tasks]) for label in everywhere}
        sections = []
        if means:
            rows: list[list[Cell]] = [[x, sum(len(t[x]) for t in tasks), mean] for x, mean in means.items()]
            items: list[Picture | Table] = [Table("iqm", ["method", "runs", "interquartile mean"], rows)]
            if drawn := {label: mean for label, mean in means.items() if label in self.drawn}:
                items.insert(
                    0,
                    Picture("iqm", partial(figures.intervals, drawn, title, f"interquartile mean of {axis}")),
                )
            text = f"Of the {axis} of all runs on {len(tasks)} task(s), with its stratified 95% interval."
            sections.append(Section("Interquartile mean", text, items))

        chances, rows = np.full((len(self.drawn),) * 2, math.nan), []
        for (j, second), (i, first) in itertools.combinations(enumerate(self.drawn), 2):
            if shared := [(task[first], task[second]) for task in tasks if first in task and second in task]:
                chance = stats.improvement(shared)
                chances[i, j], chances[j, i] = chance.value, 1 - chance.value
                rows.append([first, second, len(shared), chance])
        if rows:
            text = (
                f"The chance that a run of one method ends with a higher {self.what} than a run of another, "
                "averaged over the tasks that both have. A tie counts half."
            )
            picture = Picture(
                "improvement", partial(figures.matrix, self.drawn, chances, "P(row beats column)")
            )
            table = Table("improvement", ["method", "against", "tasks", "probability"], rows)
            sections.append(Section("Probability of improvement", text, [picture, table]))
        return sections

    def _thresholds(self) -> Section:
        rows: list[list[Cell]] = []
        panels: dict[str, dict[str, dict[str, figures.Arrivals]]] = {"steps": {}, "wall_s": {}}
        for task in self.tasks:
            best = max(finals(results, self.metric).mean() for results in task.methods.values())
            for level in self.thresholds or [float(stats.default_threshold(best, self._range(task)[0]))]:
                title = f"{task.name}\nto a {self.what} of {level:.4g}"
                for label, results in task.methods.items():
                    found = {clock: self._arrivals(results, clock, level) for clock in panels}
                    for clock in panels if label in self.drawn else ():
                        panels[clock].setdefault(title, {})[label] = found[clock]
                    steps, seconds = found["steps"].times, found["wall_s"].times
                    summary = [np.median(steps), steps.min(), steps.max()]
                    whole = [round(value) if math.isfinite(value) else math.inf for value in summary]
                    count = int(np.isfinite(steps).sum())
                    rows.append(
                        [task.name, level, label, len(results), count, *whole, float(np.median(seconds))]
                    )
        header = ["task", "threshold", "method", "seeds", "reached", "median steps", "fewest", "most"]
        text = (
            "The first evaluation at or above the threshold, pre-training included. A seed that never gets "
            "there counts as infinitely late, so the median is 'never' unless more than half do. "
            + "The threshold is 80% of the best method's mean final score. " * (not self.thresholds)
            + "Wall times compare only between runs on like machines under like load."
        )
        return Section(
            "Steps and wall time to a threshold",
            text,
            [
                Picture("steps-to-threshold", partial(figures.arrivals, panels["steps"], "steps")),
                Picture("time-to-threshold", partial(figures.arrivals, panels["wall_s"], "seconds")),
                Table("threshold", [*header, "median seconds"], rows),
            ],
        )

    def _arrivals(self, results: list[Result], clock: str, level: float) -> figures.Arrivals:
        times = [stats.first_reaching(r.curve[self.metric], r.curve[clock], level) for r in results]
        pretraining = _pretraining(results) if clock == "steps" else 0
        return figures.Arrivals(np.array(times, float), finals(results, clock), pretraining)

    def _compared(self, name: str, column: str, chosen: dict[str, dict[str, str]]) -> list[Picture | Table]:
        """Curves and final scores of some methods on each task, each with what sets it apart."""
        rows: list[list[Cell]] = []
        drawn: dict[str, Methods] = {}
        for task in self.tasks:
            for label, what in chosen[task.name].items():
                results = task.methods[label]
                rates = [result.gate_rate for result in results if result.gate_rate is not None]
                final, rate = stats.mean(finals(results, self.metric)), float(np.mean(rates or math.nan))
                rows.append([task.name, label, what, len(results), final, rate])
                if label in self.drawn:
                    drawn.setdefault(task.name, {})[label if what in label else f"{label} ({what})"] = results
        header = ["task", "method", column, "seeds", f"final {self.what}", "gate rate"]
        return [*self._plot(name, drawn, ordered=name == "alpha"), Table(name, header, rows)] if rows else []

    def _ablations(self) -> list[Section]:
        text = "Each changes one setting of the whole method. At a gate rate of 0 the constraint is idle."
        items = self._compared("ablations", "ablation", self.ablated)
        return [Section("Ablations", text, items)] if items else []

    def _alphas(self) -> list[Section]:
        chosen = {
            t: {x: f"alpha_tac={alpha}" for x, alpha in swept.items()} for t, swept in self.swept.items()
        }
        items = self._compared("alpha", "base weight", chosen)
        return (
            [Section("The weight of the constraint", "These differ only in alpha.", items)] if items else []
        )
