"""Run folders whose curves are written out, and reading a report's tables."""

import csv
import json
import re
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.cli.main import main
from ptmc_agents.studies.record import Record

PREY, MORE_PREY = "ptmc/PredatorPrey-10v5-v0", "ptmc/PredatorPrey-10v7s3h-v0"


def run(algo, seed, returns, label=None, env=PREY, steps=400, env_args=None, tacit=None, more=(), **settings):
    """`returns` are the last of four evaluations, 10 seconds apart. A win rate is a hundredth of each."""
    folder = Path("runs", f"{len(list(Path().glob('runs/*'))):02}")
    folder.mkdir(parents=True)
    config = {"format": 1, "algo": algo, "env": env, "env_args": env_args or {}, "steps": steps, "seed": seed}
    (folder / "config.json").write_text(json.dumps(config | {"settings": settings} | dict(more)))
    rows = [
        {"steps": steps * k // 4, "wall_s": 10 * k, "eval/return": value, "eval/win_rate": value / 100}
        | ({"tacit/gate_rate": k / 10} if tacit else {})
        for k, value in enumerate(returns, 5 - len(returns))
    ]
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    if label:
        Record(label, 0, tacit_wall_s=5.0 * bool(tacit)).save(folder)
    if tacit:
        model = {"steps": tacit, "learned": tacit < 100, "metrics": {"tacit/metric_a": tacit / 200}}
        store.save(folder / "tacit.safetensors", "tacit model", model)
    return folder


def report(*words):
    assert main(["report", *(words or ["runs"]), "--out", "out"]) == 0


def table(name, *columns, suite=""):
    (path,) = Path("out/report_files").glob(f"{suite}*__{name}.csv")
    with path.open(newline="") as file:
        rows = [[row[column] for column in columns] for row in csv.DictReader(file)]
    return [[round(float(c), 3) if re.fullmatch(r"-?[\d.]+", c) else c for c in row] for row in rows]


def comparison():
    run("mappo", 0, [0, 10, 20, 30])
    run("mappo", 1, [0, 41, 30, 40])
    run("mappo", 2, [0, 0, 0, 20])
    run("ptmc-mappo", 0, [10, 40, 50, 50], "ours", tacit=60)
    run("ptmc-mappo", 1, [20, 45, 50], "ours", tacit=140)
