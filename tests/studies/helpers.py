"""Small studies, and user's code for them to name."""

import json
import os
import pkgutil
import signal
import sys
from pathlib import Path

import torch

from ptmc_agents.cli.main import main
from tests.agents.helpers import ENV
from tests.outside.corridor import CORRIDOR

HERE = "tests.studies.helpers"
SMALL = {"evals": 2, "eval_episodes": 2, "num_envs": 4, "rollout_steps": 16, "width": 8, "fast_matmul": False}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(v)}" for key, v in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write(settings=(), **keys):
    """study.toml in the current folder. A key given as None is left out."""
    usual = {"algos": ["mappo"], "envs": [ENV], "seeds": [0], "steps": 256, "env_args": {"episode_limit": 10}}
    table = usual | keys | {"settings": SMALL | dict(settings)}
    lines = [f"{key} = {toml(value)}\n" for key, value in table.items() if value is not None]
    Path("study.toml").write_text("".join(lines))


def sweep(*flags, out="out"):
    """The exit status."""
    try:
        return main(["sweep", "study.toml", "--out", out, *flags])
    except SystemExit as stop:
        return stop.code


def finished(out="out"):
    """Each complete run's folder, by its label and seed."""
    runs = {}
    for record in Path(out).glob("runs/*/study.json"):
        seed = json.loads(record.with_name("config.json").read_text())["seed"]
        runs[json.loads(record.read_text())["label"], seed] = record.parent
    return runs


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def fails_while_told(row, policy):
    if Path("fail").exists() and row["steps"] > 128:
        raise RuntimeError("told to")


def dies(row, policy):
    os.kill(os.getpid(), signal.SIGKILL)


def whereabouts(row, policy):
    return {"pid": os.getpid(), "cpus": len(os.sched_getaffinity(0))}


def with_scenario(scenario):
    return pkgutil.resolve_name(CORRIDOR)()


def threads(row, policy):
    return {"threads": torch.get_num_threads()}


def exits(row, policy):
    sys.exit("enough")
