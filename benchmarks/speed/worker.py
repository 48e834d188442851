"""Timing jobs in pinned processes, each under the interpreter that has its library.

A job is a function, named `module:function` within this package, that returns a `tick`. A tick does a
little work and returns the steps taken, the episodes ended, and an array that shows what it saw.
"""

import json
import os
import pkgutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

Tick = Callable[[], tuple[int, int, Any]]
Job = tuple  # its name, then its arguments
PATIENCE = 30
CORES = sorted(os.sched_getaffinity(0))


class Worker:
    """A process that serves jobs.

    Args:
        python: Its interpreter.
        cores: Those that it may run on.
    """

    def __init__(self, python: str | os.PathLike, cores: Sequence[int]) -> None:
        self.process = subprocess.Popen(
            [python, "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"JAX_PLATFORMS": "cpu"},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    def send(self, job: Job, seconds: float | None) -> None:
        """Ask for a timed round, or with no `seconds` for what the function returns.

        Args:
            job: Its name, then its arguments.
            seconds: The least length of a round.
        """
        print(json.dumps([job, seconds]), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        """The answer to the last request."""
        if not (reply := self.process.stdout.readline()):
            raise SystemExit(f"a job failed under {self.process.args[0]}; its error is above")
        return json.loads(reply)

    def call(self, *job: Any) -> Any:
        """What a job's function returns.

        Args:
            job: Its name, then its arguments.
        """
        self.send(job, None)
        return self.receive()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.communicate()


class Side(NamedTuple):
    """One job, run at once by each of `workers`. Their rates add up.

    Attributes:
        workers: Those that run it.
        job: Its name, then its arguments.
    """

    workers: Sequence[Worker]
    job: Job

    def round(self, seconds: float) -> list[dict]:
        """Each worker's reply to one timed round.

        Args:
            seconds: The least length of a round.
        """
        for worker in self.workers:
            worker.send(self.job, seconds)
        return [worker.receive() for worker in self.workers]


def spread(values: Sequence[float]) -> dict:
    """The median and the range.

    Args:
        values: One from each round.
    """
    return {"median": median(values), "low": min(values), "high": max(values), "values": list(values)}


def interleave(sides: dict[Any, Side], rounds: int, seconds: float) -> dict[Any, dict]:
    """Each side's steps a second, and apart from them the time that it took to set up and compile.

    Args:
        sides: Those to alternate between, by name.
        rounds: How often to measure.
        seconds: The least length of a round.
    """
    ready = {name: side.round(0)[0]["setup_s"] for name, side in sides.items()}
    timed = [{name: side.round(seconds) for name, side in sides.items()} for _ in range(rounds)]
    results = {}
    for name, side in sides.items():
        replies = [reply for one in timed for reply in one[name]]
        for _ in range(PATIENCE):  # an episode may outlast the timed rounds
            if not any(reply["episodes"] for reply in replies):
                replies += side.round(1)
        if not (any(reply["episodes"] for reply in replies) and any(reply["changed"] for reply in replies)):
            raise SystemExit(f"{side.job} did not advance: no episode ended, or nothing that it saw changed")
        rates = [sum(reply["rate"] for reply in one[name]) for one in timed]
        results[name] = spread(rates) | {"job": side.job, "setup_s": ready[name]}
    return results


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    ticks = {}
    last_seen = {}
    os.dup2(2, 1)  # peers print to the real standard output
    for line in sys.stdin:
        (name, *args), seconds = json.loads(line)
        function = pkgutil.resolve_name(f"{__package__}.{name}")
        key = repr((name, args))
        start = time.perf_counter()
        if seconds is None:
            reply = function(*args)
        elif key not in ticks:
            ticks[key] = function(*args)
            last_seen[key] = np.array(ticks[key]()[2])
            reply = {"setup_s": time.perf_counter() - start}
        elif seconds == 0:
            reply = {"setup_s": 0}
        else:
            tick = ticks[key]
            steps = episodes = 0
            while (elapsed := time.perf_counter() - start) < seconds:
                taken, ended, seen = tick()
                steps += taken
                episodes += ended
            changed = not np.array_equal(seen, last_seen[key])
            last_seen[key] = np.array(seen)
            reply = {"rate": steps / elapsed, "episodes": int(episodes), "changed": changed}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
