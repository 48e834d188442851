"""Where engines run: in a worker process, or in a thread of this one.

An engine is any object with `reset`, `step` and `close`. It raises InputError or EngineError for what a
restart cannot mend; any other exception counts as a crash.
"""

import contextlib
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any, NamedTuple

from ptmc_envs.schema import EngineError, InputError

GRACE_SECONDS = 5  # for an engine to close before it is killed; pysc2 gives its game 3
LOG_TAIL_BYTES = 200

Calls = Mapping[int, tuple]  # the arguments for each environment
Make = Callable[[], Any]


class Crash(NamedTuple):
    reason: str


Reply = dict[int, Any] | Crash | InputError | EngineError


def build(name: str, *args: Any) -> Any:
    """Call `module:name`, so that only the engine's host imports its module."""
    return pkgutil.resolve_name(name)(*args)


class Rack:
    """The engines of one host, each made at its first call."""

    def __init__(self, make: Make) -> None:
        self._make = make
        self._engines: dict[int, Any] = {}

    def run(self, method: str, calls: Calls) -> Reply:
        try:
            for index in calls.keys() - self._engines.keys():
                self._engines[index] = self._make()
            return {index: getattr(self._engines[index], method)(*args) for index, args in calls.items()}
        except (InputError, EngineError) as error:
            return error
        except Exception as error:
            return Crash(f"{type(error).__name__}: {error}")

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()


class Process:
    """A worker that leads a process group of its own, which holds whatever its engines start.

    Ctrl-C at the terminal therefore reaches only the trainer, which can save before it closes them.
    """

    def __init__(self, make: Make) -> None:
        if os.name != "posix":
            raise EngineError("outside engines run on Linux and macOS; on Windows use WSL")
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._scratch = tempfile.mkdtemp(prefix="ptmc-")  # a killed engine cannot remove its own files
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": self._scratch, "OMP_NUM_THREADS": "1"}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "ptmc_envs.task.engines.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=os.environ | settings,
                process_group=0,
            )
        self._connection.send(make)

    def send(self, method: str, calls: Calls) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports it
            self._connection.send((method, calls))

    def receive(self, timeout: float) -> Reply:
        if not self._connection.poll(timeout):
            return Crash("it did not answer in time")
        try:
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
            said = " ".join(self._log.read().decode(errors="replace").split())
            return Crash("its process ended" + (f" after printing: {said}" if said else ""))

    def hang_up(self) -> None:
        """Ask it to close, without waiting."""
        self._connection.close()

    def close(self, patient: bool) -> None:
        self.hang_up()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_SECONDS if patient else 0)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS, for a zombie
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._log.close()
            shutil.rmtree(self._scratch, ignore_errors=True)


class Thread:
    """For engines that need an object of this process."""

    def __init__(self, make: Make) -> None:
        self._rack, self._executor = Rack(make), ThreadPoolExecutor(1)

    def send(self, method: str, calls: Calls) -> None:
        self._reply = self._executor.submit(self._rack.run, method, calls)

    def receive(self, timeout: float) -> Reply:
        try:
            return self._reply.result(timeout)
        except TimeoutError:
            return Crash("it did not answer in time")

    def hang_up(self) -> None:
        self._executor.shutdown(wait=False)

    def close(self, patient: bool) -> None:
        self.hang_up()
        self._rack.close()
