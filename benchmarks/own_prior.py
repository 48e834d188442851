"""What the tutorial's priors change on mpe2's simple_spread_v4, with default settings.

    python benchmarks/own_prior.py

Runs go one after another, and finished ones in --out are reused. Every final team, and random play, is
scored on the same episodes.
"""

import argparse
import shutil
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
EVALS, TEST_SEED = 10, 1000


def random_return(episodes: int) -> float:
    envs = ptmc_envs.make_vec(ENV, episodes)
    envs.action_space.seed(TEST_SEED)
    steps = play(lambda obs, mask: envs.action_space.sample(), envs, TEST_SEED)
    return sum(reward[running].sum() for running, reward, _ in steps) / episodes


def measure(args: argparse.Namespace, arm: str, seed: int) -> dict:
    algo, _, prior = arm.partition("+")
    run = args.out / f"{arm}-{args.steps}-{seed}"
    metrics, tacit = run / "metrics.jsonl", run / "tacit.safetensors"
    if not metrics.exists() or args.steps not in [row["steps"] for row in read_rows(metrics)]:
        shutil.rmtree(run, ignore_errors=True)  # a resumed outside run is not the uninterrupted one
        given = {"prior": f"spread:{prior}"} if prior else {}
        ptmc_agents.train(algo, ENV, steps=args.steps, seed=seed, out=run, evals=EVALS, **given)
    result = {
        "final": ptmc_agents.evaluate(run, episodes=args.episodes, seed=TEST_SEED)["return"],
        "curve": mean(row["eval/return"] for row in read_rows(metrics) if "eval/return" in row),
    }
    if prior:
        model = store.load(tacit, "tacit model")
        result |= {"pretraining": model["steps"], "learned": model["learned"]}
    print(arm, seed, result, file=sys.stderr, flush=True)
    return result


def row(arm: str, runs: list[dict]) -> str:
    algo, _, prior = arm.partition("+")
    cells = [f"`{algo}`", f"`{prior}`" if prior else ""]
    for key in ("final", "curve"):
        values = np.array([run[key] for run in runs])
        cells.append(f"{values.mean():.1f} ({values.min():.1f} to {values.max():.1f})")
    cells.append("")
    if prior:
        cut = sum(not run["learned"] for run in runs)
        cells[-1] = f"{median(run['pretraining'] for run in runs):,.0f}" + f", {cut} cut off" * bool(cut)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--arms", nargs="+", default=ARMS, metavar="ALGO[+PRIOR]")
    parser.add_argument("--seeds", nargs="+", type=int, default=[5, 6, 7])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--episodes", type=int, default=200, help="that score each final team")
    parser.add_argument("--out", type=Path, default=Path("runs/own_prior"))
    args = parser.parse_args()
    sys.path.append(str(PRIORS))
    rows = [row(arm, [measure(args, arm, seed) for seed in args.seeds]) for arm in args.arms]
    print(f"{ENV}, {args.steps:,} steps, seeds {args.seeds}: mean (range)\n")
    print("| Algorithm | Prior | Final return | Mean over the run | Pre-training steps, median |")
    print("|---|---|---|---|---|")
    print(f"| random play | | {random_return(args.episodes):.1f} | | |", *rows, sep="\n")


if __name__ == "__main__":
    main()
