"""What the tutorial's priors change on mpe2's simple_spread_v4, with default settings.

    python benchmarks/own_prior.py

Runs go one after another, and finished ones in --out are reused. Every final team, and random play, is
scored on the same episodes.
"""

import argparse
import sys
from pathlib import Path
from statistics import mean, median

import numpy as np

import ptmc_agents
import ptmc_envs
from ptmc_agents import store
from ptmc_agents.evaluation import play
from ptmc_agents.runs.rows import read_rows

ENV = "mpe2.simple_spread_v4:parallel_env"
PRIORS = Path(__file__).parents[1] / "examples" / "own_prior"
ARMS = ["mappo", "ptmc-mappo+Cover", "ptmc-mappo+Apart", "qmix", "ptmc-qmix+Cover"]
EVALS = 10
TEST_SEED = 1000


def _random_return(episodes: int) -> float:
    envs = ptmc_envs.make_vec(ENV, episodes)
    envs.action_space.seed(TEST_SEED)
    steps = play(lambda obs, mask: envs.action_space.sample(), envs, TEST_SEED)
    return sum(reward[running].sum() for running, reward, _ in steps) / episodes


def _measure(args: argparse.Namespace, arm: str, seed: int) -> dict:
    """Train one arm, unless its run is there, and score it."""
    algo, _, prior = arm.partition("+")
    run = args.out / f"{arm}-{args.steps}-{seed}"
    metrics = run / "metrics.jsonl"
    if not run.exists():
        prior_name = f"spread:{prior}" if prior else None
        ptmc_agents.train(algo, ENV, steps=args.steps, seed=seed, out=run, evals=EVALS, prior=prior_name)
    rows = read_rows(metrics) if metrics.exists() else []
    if args.steps not in [row["steps"] for row in rows]:
        sys.exit(f"{run} is unfinished, and a resumed outside run is not the uninterrupted one; remove it")
    result = {
        "final": ptmc_agents.evaluate(run, episodes=args.episodes, seed=TEST_SEED)["return"],
        "curve": mean(row["eval/return"] for row in rows if "eval/return" in row),
    }
    if prior:
        model = store.load(run / "tacit.safetensors", "tacit model")
        result |= {"pretraining": model["steps"], "learned": model["learned"]}
    print(arm, seed, result, file=sys.stderr, flush=True)
    return result


def _table_row(arm: str, runs: list[dict]) -> str:
    algo, _, prior = arm.partition("+")
    cells = [f"`{algo}`", f"`{prior}`" if prior else ""]
    for key in ("final", "curve"):
        values = np.array([run[key] for run in runs])
        cells.append(f"{values.mean():.1f} ({values.min():.1f} to {values.max():.1f})")
    cells.append(_pretraining_cell(runs) if prior else "")
    return f"| {' | '.join(cells)} |"


def _pretraining_cell(runs: list[dict]) -> str:
    steps = median(run["pretraining"] for run in runs)
    cut_off = sum(not run["learned"] for run in runs)
    return f"{steps:,.0f}, {cut_off} cut off" if cut_off else f"{steps:,.0f}"


def main() -> None:
    """Run the arms that the command line names, and print their table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--arms", nargs="+", default=ARMS, metavar="ALGO[+PRIOR]")
    parser.add_argument("--seeds", nargs="+", type=int, default=[5, 6, 7])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--episodes", type=int, default=200, help="that score each final team")
    parser.add_argument("--out", type=Path, default=Path("runs/own_prior"))
    args = parser.parse_args()
    sys.path.append(str(PRIORS))
    rows = []
    for arm in args.arms:
        runs = [_measure(args, arm, seed) for seed in args.seeds]
        rows.append(_table_row(arm, runs))
    print(f"{ENV}, {args.steps:,} steps, seeds {args.seeds}: mean (range)\n")
    print("| Algorithm | Prior | Final return | Mean over the run | Pre-training steps, median |")
    print("|---|---|---|---|---|")
    print(f"| random play | | {_random_return(args.episodes):.1f} | | |", *rows, sep="\n")


if __name__ == "__main__":
    main()
