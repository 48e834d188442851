"""What a user waits for: a first step, and a team that has learned. Each is timed in a new process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIRST_STEP = (
    "import gymnasium, ptmc_envs; env = gymnasium.make({!r}); "
    "env.step(env.reset(seed=0)[1]['action_mask'].argmax(-1))"
)
POLL_SECONDS = 0.1


def first_step(env: str, rounds: int) -> dict:
    """Seconds from starting Python to the end of a step: with no compiled kernels, then with them.

    Args:
        env: A registered id.
        rounds: How often to measure.
    """
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_STEP.format(env)]
        seconds = []
        for _ in range(1 + rounds):
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
            seconds.append(time.perf_counter() - start)
    return {"cold": seconds[0], "warm": seconds[1:]}


def until(algo: str, env: str, seed: int, metric: str, threshold: float) -> float | None:
    """Seconds from `ptmc train` with default settings to an evaluation at `threshold`, if there is one.

    Args:
        algo: The algorithm.
        env: A registered id.
        seed: Of the run.
        metric: A key of the run's rows.
        threshold: The value that it must reach.
    """
    with tempfile.TemporaryDirectory() as out:
        command = f"-m ptmc_agents train --algo {algo} --env {env} --seed {seed} --out".split()
        metrics = Path(out, "metrics.jsonl")
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, *command, out], **quiet) as process:
            while True:
                status = process.poll()
                lines = metrics.read_text().split("\n")[:-1] if metrics.exists() else []
                if any(json.loads(line)[metric] >= threshold for line in lines if metric in line):
                    process.kill()
                    return time.perf_counter() - start
                if status:
                    raise SystemExit(f"failed: python {' '.join(command)} DIR")
                if status == 0:
                    return None
                time.sleep(POLL_SECONDS)
