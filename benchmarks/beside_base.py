"""Sets each method of a study beside its base, as a Markdown table.

    python -m benchmarks.beside_base runs/prior-1

A method's base is MAPPO or QMIX, whichever its algorithm's name holds. The goal of a task and a base is 80%
of the best median final score among those methods. Each run's last actor plays 500 fresh episodes for its
final score, so this reads run folders, not curves.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import ptmc_agents
from ptmc_agents.reports import groups, stats
from ptmc_agents.reports.reading import read_sources
from ptmc_agents.reports.results import Result

EPISODES = 500
BASES = ("mappo", "qmix")
HEADER = ["Task", "Goal", "Method", "Steps to it", "Against the base", "Final score"]


def spread(values: list[float], write: Callable[[float], str]) -> str:
    """Return the median of the seeds' values, with their range.

    Args:
        values: One for each seed. It is infinite for a goal that was never reached.
        write: Turns a finite value into text.
    """
    figures = (np.median(values), min(values), max(values))
    median, low, high = (write(figure) if math.isfinite(figure) else "never" for figure in figures)
    return median if low == high else f"{median} ({low} to {high})"


def _ratio(steps: float, base_steps: float, budget: int) -> str:
    """A method that never gets there needs more than the budget."""
    if math.isinf(steps):
        return "" if math.isinf(base_steps) else f"over {budget / base_steps:.2f}"
    return f"under {steps / budget:.2f}" if math.isinf(base_steps) else f"{steps / base_steps:.2f}"


def _rows(methods: dict[str, list[Result]], base: str, metric: str) -> Iterator[list[str]]:
    """Yield a row for each method of one base on one task, without the task's name."""
    finals = {
        label: [ptmc_agents.evaluate(run.folder, episodes=EPISODES)[metric] for run in runs]
        for label, runs in methods.items()
    }
    goal = stats.THRESHOLD_SHARE * max(map(np.median, finals.values()))
    steps = {
        label: [stats.first_crossing(run.curve[metric], run.curve["steps"], goal) for run in runs]
        for label, runs in methods.items()
    }
    write_score = ("{:.0%}" if metric == "win_rate" else "{:.1f}").format
    for label, runs in methods.items():
        is_compared = label != base and base in steps
        budget = runs[0].setup.budget
        yield [
            write_score(goal),
            label,
            spread(steps[label], lambda count: f"{count / 1000:,.0f}k"),
            _ratio(np.median(steps[label]), np.median(steps[base]), budget) if is_compared else "",
            spread(finals[label], write_score),
        ]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path, help="the --out folder of a sweep")
    rows = [HEADER, ["---"] * len(HEADER)]
    notes: list[str] = []
    suites, _ = groups.group(read_sources([parser.parse_args().study], notes), notes)
    for suite in suites:
        for task in suite.tasks:
            for base in BASES:
                if methods := {
                    label: runs for label, runs in task.methods.items() if base in runs[0].setup.algo
                }:
                    rows += [[task.name, *row] for row in _rows(methods, base, suite.metric)]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


if __name__ == "__main__":
    main()
