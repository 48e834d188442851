"""Running jobs on this computer: in worker processes, or in this one."""

import contextlib
import multiprocessing
import signal
from concurrent import futures

import psutil
from typing_extensions import override

from ptmc_agents.studies import worker
from ptmc_agents.studies.computer import environment, given_cpus
from ptmc_agents.studies.jobs import Ended, Job, Pool, Watcher, execute, failure

_POLL_SECONDS = 0.1
_SIGKILL = 9


class ThisProcess(Pool):
    """One job at a time, for an element of a job array."""

    def __init__(self) -> None:
        self._job: Job | None = None

    @override
    def has_room(self, job: Job) -> bool:
        return self._job is None

    @override
    def start(self, job: Job) -> None:
        self._job = job

    @override
    def wait(self, tell: Watcher) -> None:
        job = self._job
        self._job = None
        if job is not None:
            tell(job, execute(job, lambda event: tell(job, event)))

    @override
    def close(self) -> None:
        pass


class _Slot:
    """An executor with one process. An executor fails all of its jobs when one of its processes dies."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe(duplex=False)
        self.executor = futures.ProcessPoolExecutor(1, context, worker.prepare, (theirs,))
        others = set(multiprocessing.active_children())
        # On POSIX the worker inherits this, so that Ctrl-C does not interrupt its imports.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with environment(OMP_NUM_THREADS="1"):  # NumPy's; each run sets PyTorch's
                self.executor.submit(int)  # the first call starts the process
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        (self.process,) = set(multiprocessing.active_children()) - others

    def pass_on(self, job: Job, tell: Watcher) -> None:
        """Tell the events that the worker has sent.

        Args:
            job: The job that it is doing.
            tell: Called with each.
        """
        events = []
        with contextlib.suppress(EOFError, OSError):  # it has died
            while self.pipe.poll():
                events.append(self.pipe.recv())
        for event in events:
            tell(job, event)

    def ending(self, future: futures.Future[Ended]) -> Ended:
        """Return how a job ended.

        Args:
            future: The job's, which is done unless the worker is dead.
        """
        if future.done() and not isinstance(future.exception(), futures.BrokenExecutor):
            error = future.exception()
            return failure(error) if error else future.result()
        self.executor.shutdown(wait=future.done())  # which collects the exit status
        code = self.process.exitcode or 0
        if code >= 0:
            return Ended(f"its process exited with status {code}")
        hint = "; if memory ran out, lower --jobs" if code == -_SIGKILL else ""
        return Ended(f"its process was killed by signal {-code}{hint}")


class Workers(Pool):
    """Processes that each do one job after another. One that dies fails its own job only, and is replaced.

    Args:
        most: The most jobs at a time, or None for as many as the CPUs and the memory allow.
    """

    def __init__(self, most: int | None) -> None:
        self._cpus = given_cpus()
        self._most = most or self._cpus
        self._slots: list[_Slot] = []
        self._busy: dict[_Slot, tuple[Job, futures.Future[Ended]]] = {}

    @override
    def has_room(self, job: Job) -> bool:
        jobs = [job, *(other for other, _ in self._busy.values())]
        if len(jobs) > self._most or sum(each.cpus for each in jobs) > self._cpus:
            return False
        memory = sum(need.size for each in jobs for need in each.memory_needs)
        return len(jobs) == 1 or memory <= psutil.virtual_memory().total

    @override
    def start(self, job: Job) -> None:
        idle = [slot for slot in self._slots if slot not in self._busy and slot.process.is_alive()]
        for slot in idle:
            with contextlib.suppress(RuntimeError):  # it has died this moment
                self._busy[slot] = job, slot.executor.submit(worker.do, job)
                return
        slot = _Slot()
        self._slots.append(slot)
        self._busy[slot] = job, slot.executor.submit(worker.do, job)

    @override
    def wait(self, tell: Watcher) -> None:
        futures.wait([future for _, future in self._busy.values()], _POLL_SECONDS, futures.FIRST_COMPLETED)
        for slot, (job, future) in list(self._busy.items()):
            # An engine that the worker started can keep the executor from noticing the worker's death.
            has_ended = future.done() or not slot.process.is_alive()
            slot.pass_on(job, tell)
            if has_ended:
                del self._busy[slot]
                tell(job, slot.ending(future))

    @override
    def close(self) -> None:
        """A run that is under way saves a checkpoint first, unless a second Ctrl-C cuts that short."""
        try:
            for slot in self._slots:
                slot.pipe.close()
                slot.executor.shutdown(wait=False, cancel_futures=True)
            for slot in self._slots:
                slot.process.join()
        except BaseException:
            for slot in self._slots:
                slot.process.kill()
            raise
