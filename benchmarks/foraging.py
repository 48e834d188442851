"""MAPPO and QMIX on Level-Based Foraging, in this package and in EPyMARL, which keeps its own defaults.

    python benchmarks/foraging.py ptmc
    python benchmarks/foraging.py ptmc --algos qmix --flags="--reward-scale 20"
    python benchmarks/foraging.py epymarl --checkout PATH/TO/epymarl
    python benchmarks/foraging.py report

Runs go one after another, each in a process of its own. Each adds its curve to the file `--curves`, and a run
that is already there is not repeated. EPyMARL needs the extra ptmc[epymarl].
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ENV = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
TIME_LIMIT = 50  # the task's own, which EPyMARL must be told
EPISODES = 100  # in each evaluation, as is EPyMARL's default
INTERVAL = 40_000  # steps between evaluations
EPYMARL_ROUND = 10 * TIME_LIMIT  # the most steps that EPyMARL plays between two looks at its schedule
CURVES = Path(__file__).parent / "curves" / "peers" / "foraging.json"

Curve = list[tuple[int, float]]


def run_ptmc(algo: str, seed: int, steps: int, evals: int, folder: Path, flags: str) -> Curve:
    """Train with the `ptmc` command.

    Args:
        algo: `mappo` or `qmix`.
        seed: The run's seed.
        steps: The budget, in joint environment steps.
        evals: The number of evaluations.
        folder: An empty folder to work in.
        flags: Settings in place of the defaults, as on the command line.

    Returns:
        The steps and the mean return of each evaluation.
    """
    command = [sys.executable, "-m", "ptmc_agents", "train", "--out", str(folder / "run")]
    command += f"--algo {algo} --env {ENV} --seed {seed} --steps {steps}".split()
    command += f"--evals {evals} --eval-episodes {EPISODES} {flags}".split()
    subprocess.run(command, check=True)
    lines = (folder / "run" / "metrics.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    return [(row["steps"], row["eval/return"]) for row in rows if "eval/return" in row]


def run_epymarl(algo: str, seed: int, steps: int, evals: int, folder: Path, checkout: Path) -> Curve:
    """Train with an unmodified EPyMARL checkout, by the command in its README.

    Args:
        algo: `mappo` or `qmix`.
        seed: The run's seed.
        steps: The budget, in joint environment steps.
        evals: The number of evaluations, besides the one that EPyMARL makes at the start.
        folder: An empty folder to work in.
        checkout: The folder that holds EPyMARL's `src`.

    Returns:
        The steps and the mean return of each evaluation.
    """
    # EPyMARL imports SMAClite whether or not it is used, so an empty module stands in for it.
    (folder / "smaclite.py").touch()
    search_path = os.pathsep.join([os.environ.get("PYTHONPATH", ""), str(folder)])
    settings = {
        "env_args.key": ENV,
        "env_args.time_limit": TIME_LIMIT,
        "seed": seed,
        "test_interval": steps // evals,
        # Each evaluation comes up to a round late, and there is none at the end unless one is due.
        "t_max": steps + (evals + 1) * EPYMARL_ROUND,
    }
    command = [sys.executable, str(checkout.resolve() / "src" / "main.py")]
    command += [f"--config={algo}", "--env-config=gymma", f"--file_storage={folder / 'run'}", "with"]
    command += [f"{name}={value}" for name, value in settings.items()]
    subprocess.run(command, check=True, cwd=folder, env=os.environ | {"PYTHONPATH": search_path})
    (metrics,) = folder.glob("run/*/metrics.json")
    logged = json.loads(metrics.read_text())["test_return_mean"]
    return list(zip(logged["steps"], logged["values"], strict=True))[: evals + 1]


def _cpu_seconds() -> float:
    """The CPU time of all finished child processes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _read(path: Path) -> list[dict]:
    return json.loads(path.read_text()) if path.exists() else []


def _measure(args: argparse.Namespace, algo: str, seed: int) -> None:
    """Add one run to the file of curves, unless it is there."""
    identity = {"library": args.what, "algo": algo, "flags": args.flags, "steps": args.steps, "seed": seed}
    if any(identity.items() <= run.items() for run in _read(args.curves)):
        return
    evals = args.steps // INTERVAL
    before = _cpu_seconds()
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "ptmc":
            curve = run_ptmc(algo, seed, args.steps, evals, Path(folder), args.flags)
        else:
            curve = run_epymarl(algo, seed, args.steps, evals, Path(folder), args.checkout)
    points = [(steps, round(value, 4)) for steps, value in curve]
    finished = identity | {"cpu_seconds": round(_cpu_seconds() - before), "curve": points}
    lines = [json.dumps(run) for run in [*_read(args.curves), finished]]
    args.curves.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def table(runs: list[dict]) -> str:
    """Each run's return at every 200,000 steps.

    Args:
        runs: The entries of the file of curves.

    Returns:
        A Markdown table with a row for each run.
    """
    longest = max((run["steps"] for run in runs), default=0)
    marks = sorted({*range(200_000, longest, 200_000), *(run["steps"] for run in runs)})
    rows = [
        ["Algorithm", "Library", "Settings", "Seed", *(f"{mark:,} steps" for mark in marks), "CPU seconds"]
    ]
    rows.append(["---"] * len(rows[0]))
    for run in sorted(runs, key=lambda run: (run["algo"], run["library"], run["flags"], run["seed"])):
        # EPyMARL evaluates a little late, so each point counts for the nearest multiple of the interval.
        returns = {round(steps / INTERVAL) * INTERVAL: f"{value:.2f}" for steps, value in run["curve"]}
        settings = f"`{run['flags']}`" if run["flags"] else "defaults"
        cells = [run["algo"].upper(), run["library"], settings, str(run["seed"])]
        rows.append([*cells, *(returns.get(mark, "") for mark in marks), str(run["cpu_seconds"] or "")])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    """Run what the command line asks for, and print the table of every run so far."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["ptmc", "epymarl", "report"])
    parser.add_argument("--checkout", type=Path, help="the folder that holds EPyMARL's src")
    parser.add_argument("--algos", nargs="+", default=["mappo", "qmix"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[5, 6, 7])
    parser.add_argument("--steps", type=int, default=200_000, help=f"a multiple of {INTERVAL:,}")
    parser.add_argument("--flags", default="", help="settings of ptmc train, in place of its defaults")
    parser.add_argument("--curves", type=Path, default=CURVES)
    args = parser.parse_args()
    if args.what == "epymarl" and (args.checkout is None or args.flags):
        parser.error("epymarl needs --checkout, and takes no --flags")
    if args.steps < INTERVAL or args.steps % INTERVAL:
        parser.error(f"--steps must be a multiple of {INTERVAL:,}")
    if args.what != "report":
        for seed in args.seeds:
            for algo in args.algos:
                _measure(args, algo, seed)
    print(table(_read(args.curves)))


if __name__ == "__main__":
    main()
