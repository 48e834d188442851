"""Prints, as a Markdown table, how soon each method of a study reaches a goal, and how well it ends.

    python -m benchmarks.time_to_goal runs/units-2 --goal 0.9
    python -m benchmarks.time_to_goal runs/units-3 --goal 0.72 --task protoss

Each run's last actor plays 500 fresh episodes for its final score, so this reads run folders, not curves.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import ptmc_agents
from benchmarks.beside_base import EPISODES, spread
from ptmc_agents.reports import groups, stats
from ptmc_agents.reports.reading import read_sources
from ptmc_agents.reports.results import Result

HEADER = ["Task", "Method", "Goal", "Steps to it", "Seconds to it", "Final score", "Seconds for the run"]


def _cells(seeds: list[Result], metric: str, goal: float) -> list[str]:
    curves = [result.curve for result in seeds]
    steps = [stats.first_reaching(curve[metric], curve["steps"], goal) for curve in curves]
    seconds = [stats.first_reaching(curve[metric], curve["wall_s"], goal) for curve in curves]
    finals = [ptmc_agents.evaluate(result.folder, episodes=EPISODES)[metric] for result in seeds]
    write_score = ("{:.0%}" if metric == "win_rate" else "{:.1f}").format
    return [
        write_score(goal),
        spread(steps, lambda count: f"{count / 1000:,.0f}k"),
        spread(seconds, "{:.0f}".format),
        spread(finals, write_score),
        f"{np.median([curve['wall_s'][-1] for curve in curves]):.0f}",
    ]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path, help="the --out folder of a sweep")
    parser.add_argument("--goal", type=float, required=True, help="a win rate in combat, and else a return")
    parser.add_argument("--task", default="", help="only the tasks whose names hold this")
    args = parser.parse_args()
    rows = [HEADER, ["---"] * len(HEADER)]
    notes: list[str] = []
    suites, _ = groups.group(read_sources([args.study], notes), notes)
    for suite in suites:
        for task in (task for task in suite.tasks if args.task in task.name):
            for label, seeds in task.methods.items():
                rows.append([task.name, label, *_cells(seeds, suite.metric, args.goal)])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


if __name__ == "__main__":
    main()
