"""The manual's figures for Level-Based Foraging are those of the stored curves."""

import json
from pathlib import Path

from benchmarks import foraging

PAGE = Path(__file__).parents[2] / "docs" / "your-task.md"


def test_a_late_evaluation_counts_for_its_own_column():
    run = {"library": "epymarl", "algo": "qmix", "flags": "", "steps": 400_000, "seed": 5, "cpu_seconds": 9}
    curve = [[50, 0.0], [201_000, 0.25], [242_000, 0.3], [403_000, 0.5]]
    last_line = foraging.table([run | {"curve": curve}]).splitlines()[-1]
    assert last_line == "| QMIX | epymarl | defaults | 5 | 0.25 | 0.50 | 9 |"


def test_the_manual_shows_the_stored_curves():
    assert foraging.table(json.loads(foraging.CURVES.read_text())) in PAGE.read_text()
