"""Times `ptmc report` on 100 run folders, without t-SNE.

The folders are not trained. Each has a real config, as many rows as a default run of 500k steps writes, and
invented scores, which cost a report the same time as real ones.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ptmc_agents import store
from ptmc_agents.studies.plan import plan
from ptmc_agents.studies.record import Record

STUDIES = Path(__file__).parent / "studies"
RUNS = 100
ROWS = 800
EVALS = 20


def _invent(study: Path, out: Path) -> None:
    """Fills `out` with the study's first 100 runs."""
    for element in plan(study, out)[:RUNS]:
        job = element.job
        config = job.config
        rng = np.random.default_rng([element.order, config.seed])
        model_rng = np.random.default_rng(config.seed)  # a seed's methods share their tacit model
        job.path.mkdir(parents=True)
        dataclasses.replace(config, tacit="invented" if job.needs else "").save(job.folder.config)
        Record(element.label, element.order).save(job.path)
        middle = rng.uniform(0.15, 0.3) + 0.05 * (element.order % 12)
        rows = []
        for i in range(1, ROWS + 1):
            row = {"phase": "train", "steps": config.steps * i // ROWS, "wall_s": i / 4}
            row |= {f"train/number_{k}": value for k, value in enumerate(rng.random(8))}
            if i % (ROWS // EVALS) == 0:
                share = float(np.clip(1 / (1 + np.exp(12 * (middle - i / ROWS))) + rng.normal(0, 0.04), 0, 1))
                row |= {"eval/return": 50 * share, "eval/win_rate": round(32 * share**2) / 32}
            rows.append(f"{json.dumps(row)}\n")
        job.folder.metrics.write_text("".join(rows))
        if job.needs:
            metrics = {f"tacit/metric_{case}": model_rng.uniform(0.8, 1) for case in "abc"}
            model = {"steps": int(model_rng.integers(10_000, 24_000)), "learned": True, "metrics": metrics}
            store.save(job.folder.tacit_model, "tacit model", model)


def main() -> None:
    """Print the time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", type=Path, default=STUDIES / "figure-05.toml")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the runs and the report")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or Path(scratch)
        _invent(args.study, out)
        began = time.monotonic()
        before = os.times()
        subprocess.run([sys.executable, "-m", "ptmc_agents", "report", str(out)], check=True)
        wall = time.monotonic() - began
        after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{cpu:.1f} s of CPU and {wall:.1f} s of wall time, imports included")


if __name__ == "__main__":
    main()
