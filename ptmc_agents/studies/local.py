"""Running jobs on this computer: in worker processes, or in this one."""

import contextlib
import multiprocessing
import os
import signal
import sys
from multiprocessing import connection
from typing import Any
from unittest import mock

import joblib

from ptmc_agents.studies.file import at
from ptmc_agents.studies.jobs import Ended, Job, Watcher, execute
from ptmc_envs import InputError


def given_cpus() -> int:
    """The CPUs that this process may use, by its affinity, its container's quota and its Slurm task."""
    return min(joblib.cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


def require_hardware(jobs: list[Job]) -> None:
    cpus = given_cpus()
    for job in jobs:
        if job.cpus > cpus:
            raise InputError(f"'threads' is {job.cpus}, but this process was given {cpus} CPU(s)")
    for config in {job.config.settings["device"]: job.config for job in jobs}.values():
        with at("'device'"):
            config.device  # noqa: B018 - raises if it cannot be used


class ThisProcess:
    """One job at a time, for an element of a job array."""

    def __init__(self) -> None:
        self._job: Job | None = None

    def has_room(self, job: Job) -> bool:
        return self._job is None

    def start(self, job: Job) -> None:
        self._job = job

    def wait(self, tell: Watcher) -> None:
        job, self._job = self._job, None
        if job is not None:
            tell(job, execute(job, lambda event: tell(job, event)))

    def close(self) -> None:
        pass


class Workers:
    """Each worker does one job after another. One that dies fails its own job only, and is replaced."""

    def __init__(self, most: int | None) -> None:
        self._cpus = given_cpus()
        self._most = most or self._cpus
        self._processes: dict[Any, Any] = {}  # by our end of the pipe
        self._busy: dict[Any, Job] = {}

    def has_room(self, job: Job) -> bool:
        used = sum(other.cpus for other in self._busy.values())
        return len(self._busy) < self._most and used + job.cpus <= self._cpus

    def start(self, job: Job) -> None:
        idle = [
            pipe for pipe, process in self._processes.items() if pipe not in self._busy and process.is_alive()
        ]
        pipe = idle[0] if idle else self._spawn()
        self._busy[pipe] = job
        with contextlib.suppress(ConnectionError):  # `wait` reports its death
            pipe.send(job)

    def _spawn(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        # A worker inherits this, so that Ctrl-C reaches it once, through `close`.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):  # NumPy's; each run sets PyTorch's
                process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        self._processes[ours] = process
        return ours

    def wait(self, tell: Watcher) -> None:
        ready = connection.wait(list(self._busy), timeout=1)
        for pipe, job in list(self._busy.items()):
            process = self._processes[pipe]
            if pipe not in ready and process.is_alive():
                continue
            event = None
            # An engine that the worker started can hold the pipe open after the worker's death.
            with contextlib.suppress(EOFError, ConnectionError):
                event = pipe.recv() if pipe.poll() else None
            if event is None:
                process.join()
                event = Ended(_cause_of_death(process.exitcode))
            if isinstance(event, Ended):
                del self._busy[pipe]
            tell(job, event)

    def close(self) -> None:
        """A run that is under way saves a checkpoint first."""
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            process.join()


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"its process exited with status {code}"
    hint = "; if memory ran out, lower --jobs" if code == -9 else ""
    return f"its process was killed by signal {-code}{hint}"


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with contextlib.suppress(EOFError, ConnectionError):  # the sweep has gone
        while True:
            pipe.send(execute(pipe.recv(), pipe.send))
