"""Sets each plus method beside its base, as a Markdown table.

The steps are those to 80% of the better of the two methods' mean final scores, pre-training included.
"""

import argparse
import math
from pathlib import Path

import numpy as np

from ptmc_agents.reports import curves, groups, stats
from ptmc_agents.reports.results import Result, finals

SHIPPED = sorted((Path(__file__).parent / "curves").glob("claims-*.json"))
HEADER = ["Task", "Base", "Goal", "Its steps", "Plus's steps", "Ratio", "Plus's final score, less the base's"]


def _median_steps(results: list[Result], metric: str, goal: float) -> float:
    curves = [result.curve for result in results]
    return float(np.median([stats.first_reaching(curve[metric], curve["steps"], goal) for curve in curves]))


def _ratio(base: float, plus: float, budget: int) -> str:
    """A method that never gets there needs more than the budget."""
    if math.isinf(plus):
        return "unknown" if math.isinf(base) else f"over {budget / base:.2f}"
    return f"under {plus / budget:.2f}" if math.isinf(base) else f"{plus / base:.2f}"


def _compare(base: list[Result], plus: list[Result], metric: str) -> list[str]:
    before = finals(base, metric)
    after = finals(plus, metric)
    goal = stats.THRESHOLD_SHARE * max(before.mean(), after.mean())
    steps = [_median_steps(results, metric, goal) for results in (base, plus)]
    rng = np.random.default_rng(0)
    resampled = [rng.choice(scores, (stats.RESAMPLES, len(scores))).mean(1) for scores in (before, after)]
    low, high = np.percentile(resampled[1] - resampled[0], [2.5, 97.5])
    kind = ".0%" if metric == "win_rate" else ".1f"
    return [
        f"{goal:{kind}}",
        *(f"{count / 1000:,.0f}k" if math.isfinite(count) else "never" for count in steps),
        _ratio(*steps, base[0].setup.budget),
        f"{after.mean() - before.mean():+{kind}} [{low:+{kind}}, {high:+{kind}}]",
    ]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", nargs="*", type=Path, default=SHIPPED, help="files that ptmc report wrote")
    results = [result for path in parser.parse_args().curves for result in curves.load(path)]
    rows = [HEADER, ["---"] * len(HEADER)]
    for suite in groups.group(results, [])[0]:
        for task in suite.tasks:
            for base in ("mappo", "qmix"):
                if base in task.methods and (plus := task.methods.get(f"ptmc-{base}-plus")):
                    rows.append([task.name, base, *_compare(task.methods[base], plus, suite.metric)])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
