"""The arms of one method, which are the points of its grid or its trials, and choosing the best of them."""

import dataclasses
import re
from collections import defaultdict

from ptmc_agents.reports.groups import SHAPED, Suite, Task, Trials
from ptmc_agents.reports.results import Methods, Result, finals

_FIRST_SETTING = re.compile(r" (?=[\w.]+=)")


def method_of(label: str) -> str:
    """Return a label without the `name=value` words that tell one arm from another.

    Args:
        label: An arm's label.
    """
    method = _FIRST_SETTING.split(label.removesuffix(SHAPED))[0]
    return method + SHAPED if label.endswith(SHAPED) else method


def with_trials(suite: Suite) -> Suite:
    """Return a suite whose tasks know how many settings each method has tried. Call it before any is hidden.

    Args:
        suite: The suite.
    """
    tasks = []
    for task in suite.tasks:
        trials: dict[str, Trials] = {}
        for method, arms in _by_method(task).items():
            trials |= dict.fromkeys(arms, _count(method, arms))
        tasks.append(dataclasses.replace(task, trials=trials))
    return dataclasses.replace(suite, tasks=tasks)


def best_alone(suite: Suite, metric: str | None, minimise: bool, notes: list[str]) -> Suite:
    """Return a suite with only the best arm of each method on each task, under the method's name.

    Args:
        suite: What `with_trials` returned.
        metric: The metric whose mean final value decides, or None for the suite's usual one.
        minimise: Whether a lower value is the better.
        notes: Gains a line that names each task's choices.
    """
    choose = min if minimise else max
    tasks = []
    for task in suite.tasks:
        names = {}  # by the label of each arm that stays
        for method, arms in _by_method(task).items():
            means = {label: finals(runs, metric or suite.metric).mean() for label, runs in arms.items()}
            names[choose(means, key=means.__getitem__)] = method
        if len(names) < len(task.methods):
            chosen = ", ".join(label for label, method in names.items() if label != method)
            notes.append(
                f"{task.name} has only each method's best arm{f' ({chosen})' if chosen else ''}. They were "
                "chosen on the seeds that are shown, which flatters a method the more arms it has."
            )
        only_pretrained = {label: runs for label, runs in task.tacit.items() if label not in task.methods}
        tacit = {name: task.tacit[label] for label, name in names.items() if label in task.tacit}
        task = dataclasses.replace(
            task,
            methods={name: task.methods[label] for label, name in names.items()},
            tacit=only_pretrained | tacit,
            trials={name: task.trials[label] for label, name in names.items()},
        )
        tasks.append(task)
    return dataclasses.replace(suite, tasks=tasks)


def _by_method(task: Task) -> dict[str, Methods]:
    methods: dict[str, Methods] = defaultdict(dict)
    for label, results in task.methods.items():
        methods[method_of(label)][label] = results
    return methods


def _count(method: str, arms: Methods) -> Trials:
    """Each arm is a trial, unless a tuning has counted it already: as one of its own, or as its winner."""
    tunings = [result.setup.tuned for results in arms.values() for result in results if result.setup.tuned]
    if not tunings:
        return Trials(method, len(arms), None)
    tuned = max(tunings, key=lambda each: each.trials)
    others = sum(not any(map(_is_trial, results)) for results in arms.values())
    return Trials(method, tuned.trials + max(others - 1, 0), tuned)


def _is_trial(result: Result) -> bool:
    tuned = result.setup.tuned
    return tuned is not None and tuned.on_this_task and result.seed in tuned.seeds
