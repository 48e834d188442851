"""The section on how much tuning each method has had."""

from collections import defaultdict

from ptmc_agents.reports.analysis import Analysis
from ptmc_agents.reports.groups import Task, Trials
from ptmc_agents.reports.page import Section
from ptmc_agents.reports.tables import Cell, Table

_HEADER = ["task", "method", "trials", "arms shown", "tuning seeds", "tuned on this task"]


def sections(analysis: Analysis) -> list[Section]:
    """Return the section, if any method has tried more than one setting.

    Args:
        analysis: The suite. Its notes gain a line where trials are unequal, or a tuning seed is shown.
    """
    all_trials = [trials for task in analysis.tasks for trials in task.trials.values()]
    if all(trials.total == 1 and not trials.tuned for trials in all_trials):
        return []
    rows: list[list[Cell]] = []
    unequal: dict[str, list[str]] = defaultdict(list)  # the tasks that have each list of counts
    reused = []
    for task in analysis.tasks:
        counts = {}
        for name, (trials, labels) in _by_method(task).items():
            counts[name] = trials.total
            tuned = trials.tuned
            seeds = {result.seed for label in labels for result in task.methods[label]}
            if tuned and seeds & set(tuned.seeds):
                reused.append(name)
            tuning_seeds = " ".join(map(str, tuned.seeds)) if tuned else ""
            on_task = (
                "yes" if len(labels) > 1 or (tuned.on_this_task if tuned else trials.total > 1) else "no"
            )
            rows.append([task.name, name, trials.total, len(labels), tuning_seeds, on_task])
        if len(set(counts.values())) > 1:
            unequal[", ".join(f"{name} {count}" for name, count in counts.items())].append(task.name)
    for listed, tasks in unequal.items():
        analysis.notes.append(
            f"On {', '.join(tasks)} the methods have had unequal numbers of trials: {listed}."
        )
    if reused:
        names = ", ".join(dict.fromkeys(reused))
        analysis.notes.append(f"{analysis.suite.title}: the results of {names} include tuning seeds.")
    text = (
        "How many settings each method has tried: the trials of its tuning, and the points of its grid. "
        "Whatever went into a method's defaults is not counted."
    )
    return [Section("Tuning", text, [Table("trials", _HEADER, rows)])]


def _by_method(task: Task) -> dict[str, tuple[Trials, list[str]]]:
    """Return each method's trials and its arms' labels. One with a single arm goes by that arm's name."""
    arms: dict[str, list[str]] = defaultdict(list)
    for label in task.methods:
        arms[task.trials[label].method].append(label)
    named = {method if len(labels) > 1 else labels[0]: labels for method, labels in arms.items()}
    return {name: (task.trials[labels[0]], labels) for name, labels in named.items()}
