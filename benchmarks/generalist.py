"""Measures zoo:generalist on the simulator, and prints Markdown tables.

    python -m benchmarks.generalist play
    python -m benchmarks.generalist learn --out runs/generalist [--maps MMM2 ...] [--starts init ...]

`play` sets it, with no further training, beside SMAC's scripted heuristic on every stock task.

`learn` trains on hard maps from it and from scratch. Each run stops at its first evaluation that reaches
the goal, but not within its first 50k steps, which show whether the hand-over keeps what it knows. Its
curve joins `curves.json` in --out. A run that is already there is not done again.
"""

import argparse
import contextlib
import json
import math
import shutil
from pathlib import Path
from typing import Any

import filelock
import numpy as np

import ptmc_agents
from benchmarks import combat_players, combat_scripted
from ptmc_agents.policy import NETWORK_SETTINGS, settings_of
from ptmc_agents.reports import stats
from ptmc_agents.runs.rows import Row

GENERALIST = "zoo:generalist"
FIRST_EPISODE = 10_000
GOAL = 0.8
SEEDS = (5, 6)
# The budget over which the learning rate fades from scratch, as in the studies of the unit networks.
BUDGETS = {
    "5m_vs_6m": 2_000_000,
    "8m_vs_9m": 800_000,
    "MMM2": 800_000,
    "3s5z_vs_3s6z": 800_000,
    "corridor": 800_000,
    "6h_vs_8z": 2_000_000,
    "so_many_baneling": 800_000,
}
LEAST_STEPS = 50_000
HEAD_START = 0.2  # the share of that budget that a run from the generalist has
STARTS: dict[str, dict[str, Any]] = {
    "scratch": {"algo": "mappo"},
    "init": {"algo": "mappo", "init": GENERALIST},
    "tacit": {"algo": "ptmc-mappo", "tacit": GENERALIST},
    "qmix": {"algo": "qmix", "init": GENERALIST},
}
Curves = dict[str, dict[str, list[float]]]


class _ReachedGoalError(Exception):
    pass


def _play(args: argparse.Namespace) -> None:
    print("| Task | Generalist | Heuristic |\n|---|---|---|")
    rates = []
    for name, env in combat_scripted.STOCK.items():
        scores = ptmc_agents.evaluate(args.policy, env=env, episodes=args.episodes, seed=FIRST_EPISODE)
        heuristic, _ = combat_scripted.play(env, combat_players.heuristic, args.episodes, FIRST_EPISODE)
        rates.append((scores["win_rate"], heuristic))
        print(f"| `{name}` | {100 * scores['win_rate']:.0f} | {100 * heuristic:.0f} |", flush=True)
    ours, theirs = np.transpose(rates)
    print(f"| mean | {100 * ours.mean():.1f} | {100 * theirs.mean():.1f} |\n")
    print(f"Of {len(rates)} tasks, it wins at least as often on {(ours >= theirs).sum()}", end=", ")
    print(f"and more often on {(ours > theirs).sum()}.")


def _train(name: str, start: str, seed: int, out: Path) -> dict[str, list[float]]:
    """Return the evaluations of one run, until it has taken LEAST_STEPS and is at the goal."""
    curve: dict[str, list[float]] = {"steps": [], "wall_s": [], "eval/win_rate": []}

    def on_row(row: Row) -> None:
        if "eval/win_rate" in row:
            for key, values in curve.items():
                values.append(row[key])
            if row["eval/win_rate"] >= GOAL and row["steps"] >= LEAST_STEPS:
                raise _ReachedGoalError

    its_settings = settings_of(ptmc_agents.load(GENERALIST))
    settings = {key: its_settings[key] for key in NETWORK_SETTINGS} | STARTS[start]
    steps = BUDGETS[name] if start == "scratch" else int(HEAD_START * BUDGETS[name])
    env = combat_scripted.STOCK[name]
    shutil.rmtree(out, ignore_errors=True)  # what a stopped benchmark left
    with contextlib.suppress(_ReachedGoalError):
        ptmc_agents.train(
            env=env, steps=steps, seed=seed, out=out, on_row=on_row, evals=25, eval_episodes=100, **settings
        )
    return curve


def _steps_to_goal(curve: dict[str, list[float]]) -> str:
    steps = stats.first_crossing(curve["eval/win_rate"], curve["steps"], GOAL)
    return f"{steps / 1000:,.0f}k" if math.isfinite(steps) else f"over {curve['steps'][-1] / 1000:,.0f}k"


def _learn(args: argparse.Namespace) -> None:
    path = args.out / "curves.json"
    args.out.mkdir(parents=True, exist_ok=True)

    def stored() -> Curves:
        return json.loads(path.read_bytes()) if path.exists() else {}

    print(f"| Map | {' | '.join(args.starts)} |\n" + "|---" * (1 + len(args.starts)) + "|")
    for name in args.maps:
        cells = []
        for start in args.starts:
            runs = {f"{name}-{start}-{seed}": seed for seed in args.seeds}
            for run, seed in runs.items():
                if run not in stored():
                    curve = _train(name, start, seed, args.out / run)
                    with filelock.FileLock(args.out / ".lock"):  # several processes may share the work
                        path.write_text(json.dumps(stored() | {run: curve}, sort_keys=True) + "\n")
            cells.append(", ".join(_steps_to_goal(stored()[run]) for run in runs))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print one table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    play = commands.add_parser("play")
    play.add_argument("policy", nargs="?", default=GENERALIST, help="a run of your own in its place")
    play.add_argument("--episodes", type=int, default=300)
    play.set_defaults(command=_play)
    learn = commands.add_parser("learn")
    learn.add_argument("--out", type=Path, required=True)
    learn.add_argument("--maps", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    learn.add_argument("--starts", nargs="+", choices=STARTS, default=list(STARTS))
    learn.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    learn.set_defaults(command=_learn)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
