"""Train algorithms on one id, over several seeds, and print a table of medians.

    python benchmarks/learning.py --check        # PredatorPrey-10v5 against its targets
    python benchmarks/learning.py --env ptmc/PredatorPrey-10v7s3h-v0 --algos mappo "qmix --network gru"

An algorithm has the network mlp and its defaults for that, unless flags follow its name.
Each run is `ptmc train` in a process of its own. Finished runs in --out are reused.
Steps a second are over the CPU time of that process, start-up and evaluations included.
Defaults are tuned on seeds 0-4, so report others.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from ptmc_agents import store

ENV, STEPS = "ptmc/PredatorPrey-10v5-v0", 500_000
TARGETS = {
    "mappo": 45,
    "ptmc-mappo": 40,
    "ptmc-mappo-plus": 40,
    "qmix": 45,
    "ptmc-qmix": 40,
    "ptmc-qmix-plus": 40,
}
MAX_PRETRAINING, MAX_MEGABYTES = 60_000, 2000


def measure(args: argparse.Namespace, algo: str, seed: int) -> dict:
    name = re.sub(r"[^\w.]+", "-", algo)
    run = args.out / f"{args.env.split('/')[-1]}-{args.steps}" / f"{name}-{seed}"
    usage = run / "usage.json"
    if not usage.exists():
        shutil.rmtree(run, ignore_errors=True)  # a resumed run would not show its time or peak memory
        network = "" if "--preset" in algo else "--network mlp"
        flags = f"{network} --algo {algo} --env {args.env} --steps {args.steps} --seed {seed}".split()
        command = [sys.executable, "-m", "ptmc_agents", "train", *flags, "--out", str(run)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {' '.join(command)}")
        megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        usage.write_text(json.dumps({"megabytes": megabytes, "cpu_s": used.ru_utime + used.ru_stime}))
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    path = run / "tacit.safetensors"
    model = store.load(path, "tacit model") if path.exists() else {"steps": 0, "learned": True}
    reached = [row["steps"] for row in rows if row.get(f"eval/{args.metric}", -1e9) >= args.threshold]
    result = json.loads(usage.read_text()) | {
        "final": rows[-1][f"eval/{args.metric}"],
        "reached": min(reached, default=float("inf")),
        "pretraining": model["steps"],
        "learned": model["learned"],
    }
    print(algo, seed, result, file=sys.stderr, flush=True)
    return result


def spread(runs: list[dict], key: str, show) -> str:
    values = [run[key] for run in runs]
    return f"{show(median(values))} ({show(min(values))} to {show(max(values))})"


def thousands(steps: float) -> str:
    return f"{steps / 1000:,.0f}k" if steps < float("inf") else "never"


def misses(algo: str, runs: list[dict]) -> list[str]:
    met = {
        f"median final return of {TARGETS[algo]}": median(r["final"] for r in runs) >= TARGETS[algo],
        "pre-training within its steps": all(
            r["learned"] and r["pretraining"] <= MAX_PRETRAINING for r in runs
        ),
        "memory": all(r["megabytes"] < MAX_MEGABYTES for r in runs),
    }
    return [f"{algo}: {target}" for target, ok in met.items() if not ok]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--env", default=ENV)
    parser.add_argument("--algos", nargs="+", default=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[5, 6, 7, 8, 9])
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--metric", choices=["return", "win_rate"], default="return")
    parser.add_argument(
        "--threshold", type=float, default=40, help="report the steps until the metric is this"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    parser.add_argument("--check", action="store_true", help="fail if a target of the default task is missed")
    args = parser.parse_args(argv)
    if args.check and (
        (args.env, args.steps, args.metric) != (ENV, STEPS, "return") or set(args.algos) - set(TARGETS)
    ):
        parser.error("--check has targets only for the default task, steps, metric and algorithms")

    with ThreadPoolExecutor(args.jobs) as pool:
        futures = {
            algo: [pool.submit(measure, args, algo, seed) for seed in args.seeds] for algo in args.algos
        }
    results = {algo: [future.result() for future in runs] for algo, runs in futures.items()}

    print(f"{args.env}, {args.steps:,} steps, seeds {args.seeds}: median (range)\n")
    measures = f"Final {args.metric.replace('_', ' ')} | Steps to {args.threshold:g}"
    print(f"| Algorithm | {measures} | Pre-training | Steps a second | Peak memory |")
    print("|---|---|---|---|---|---|")
    for algo, runs in results.items():
        cut = sum(not run["learned"] for run in runs)
        cells = [
            f"`{algo}`",
            spread(runs, "final", ("{:.1f}" if args.metric == "return" else "{:.0%}").format),
            spread(runs, "reached", thousands),
            spread(runs, "pretraining", thousands) + f", {cut} cut off" * bool(cut) if "ptmc" in algo else "",
            f"{round(args.steps / median(run['cpu_s'] for run in runs), -2):,.0f}",
            f"{max(run['megabytes'] for run in runs):.0f} MB",
        ]
        print(f"| {' | '.join(cells)} |")
    if args.check:
        missed = [miss for algo, runs in results.items() for miss in misses(algo, runs)]
        print(f"\nMissed: {'; '.join(missed)}" if missed else "\nEvery target is met.")
        sys.exit(bool(missed))


if __name__ == "__main__":
    main()
