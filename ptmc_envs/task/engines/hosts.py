"""Where engines run: in a worker process, or in a thread of this one.

An engine is any object with `reset`, `step` and `close`. It raises InputError or EngineError for what a
restart cannot mend. Any other exception counts as a crash.
"""

import contextlib
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any, NamedTuple, TypeVar

from typing_extensions import override

from ptmc_envs.schema import EngineError, InputError

GRACE_SECONDS = 5  # for an engine to close before it is killed; pysc2 gives its game 3
ERRAND_SECONDS = 120
# Of a longer output, a message quotes only the beginning and the end.
QUOTED_HEAD_BYTES = 400
QUOTED_TAIL_BYTES = 1200
TOO_SLOW = "it did not answer in time"

T = TypeVar("T")
Calls = Mapping[int, tuple]  # the arguments for each environment, by its index in the batch
Make = Callable[[], Any]


class Crash(NamedTuple):
    """A failure that a restart may mend.

    Attributes:
        reason: What happened, in one line.
    """

    reason: str


Reply = dict[int, Any] | Crash | InputError | EngineError


def build(name: str, *args: Any) -> Any:
    """Make an engine by name, so that only its host imports its module.

    Args:
        name: `module:name` of the engine's class.
        *args: The arguments of its constructor.
    """
    return pkgutil.resolve_name(name)(*args)


class Rack:
    """The engines of one host, each made at its first call.

    Args:
        make: Makes one engine.
    """

    def __init__(self, make: Make) -> None:
        self._make = make
        self._engines: dict[int, Any] = {}

    def run(self, method: str, calls: Calls) -> Reply:
        """Call one method of several engines, one after another.

        Args:
            method: The method's name.
            calls: The arguments for each engine.

        Returns:
            Each engine's answer, or the first failure. Nothing is raised.
        """
        try:
            for index in calls.keys() - self._engines.keys():
                self._engines[index] = self._make()
            return {index: getattr(self._engines[index], method)(*args) for index, args in calls.items()}
        except (InputError, EngineError) as error:
            return error
        except Exception as error:
            return Crash(f"{type(error).__name__}: {error}")

    def close(self) -> None:
        """Close every engine."""
        while self._engines:
            _, engine = self._engines.popitem()
            engine.close()


class Host(ABC):
    """Runs a `Rack` beside the caller, so that several hosts can work at once."""

    @abstractmethod
    def send(self, method: str, calls: Calls) -> None:
        """Start `Rack.run`, without waiting for it.

        Args:
            method: The name of the engines' method.
            calls: The arguments for each engine.
        """

    @abstractmethod
    def receive(self, timeout: float) -> Reply:
        """Wait for the reply to the last `send`.

        Args:
            timeout: The seconds after which silence counts as a crash.
        """

    @abstractmethod
    def hang_up(self) -> None:
        """Ask it to close, without waiting."""

    @abstractmethod
    def close(self, patient: bool) -> None:
        """End it, with everything that its engines have started.

        Args:
            patient: Whether the engines get time to close by themselves before they are killed.
        """


class Process(Host):
    """A worker that leads a process group of its own, which holds whatever its engines start.

    Ctrl-C at the terminal therefore reaches only the trainer, which can save before it closes them. What
    the group prints is kept out of the terminal, and is quoted when an engine fails.

    Args:
        make: Makes one engine. It is pickled.
    """

    def __init__(self, make: Make) -> None:
        if os.name != "posix":
            raise EngineError("outside engines run on Linux and macOS; on Windows use WSL")
        self._connection, far_end = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._scratch = tempfile.mkdtemp(prefix="ptmc-")  # a killed engine cannot remove its own files
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": self._scratch, "OMP_NUM_THREADS": "1"}
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "ptmc_envs.task.engines.worker", str(far_end.fileno())],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[far_end.fileno()],
                env=os.environ | variables,
                process_group=0,
            )
        self._connection.send(make)

    @override
    def send(self, method: str, calls: Calls) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports it
            self._connection.send((method, calls))

    @override
    def receive(self, timeout: float) -> Reply:
        try:
            reply = self._connection.recv() if self._connection.poll(timeout) else Crash(TOO_SLOW)
        except (EOFError, ConnectionError):
            reply = Crash("its process ended")
        if isinstance(reply, Crash):
            return Crash(self._with_output(reply.reason))
        if isinstance(reply, EngineError):
            return EngineError(self._with_output(str(reply)))
        return reply

    def _with_output(self, message: str) -> str:
        """The message, followed on the same line by what the worker and its programs have printed."""
        descriptor = self._output.fileno()  # the writers share its position, which `pread` leaves alone
        size = os.fstat(descriptor).st_size
        if size <= QUOTED_HEAD_BYTES + QUOTED_TAIL_BYTES:
            output = os.pread(descriptor, size, 0)
        else:
            head = os.pread(descriptor, QUOTED_HEAD_BYTES, 0)
            tail = os.pread(descriptor, QUOTED_TAIL_BYTES, size - QUOTED_TAIL_BYTES)
            output = head + b" [...] " + tail
        printable = "".join(char if char.isprintable() else " " for char in output.decode(errors="replace"))
        quoted = " ".join(printable.split())
        return f"{message}; it printed: {quoted}" if quoted else message

    @override
    def hang_up(self) -> None:
        self._connection.close()

    @override
    def close(self, patient: bool) -> None:
        self.hang_up()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_SECONDS if patient else 0)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS, for a zombie
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._output.close()
            shutil.rmtree(self._scratch, ignore_errors=True)


class Thread(Host):
    """A thread of this process, for engines that need one of its objects.

    Args:
        make: Makes one engine.
    """

    def __init__(self, make: Make) -> None:
        self._rack = Rack(make)
        self._executor = ThreadPoolExecutor(1)

    @override
    def send(self, method: str, calls: Calls) -> None:
        self._reply = self._executor.submit(self._rack.run, method, calls)

    @override
    def receive(self, timeout: float) -> Reply:
        try:
            return self._reply.result(timeout)
        except TimeoutError:
            return Crash(TOO_SLOW)

    @override
    def hang_up(self) -> None:
        self._executor.shutdown(wait=False)

    @override
    def close(self, patient: bool) -> None:
        self.hang_up()
        self._rack.close()


class _Errand:
    """An engine that only calls the function that it is given."""

    def run(self, function: Callable[[], T]) -> T:
        return function()

    def close(self) -> None:
        pass


def run_once(name: str, function: Callable[[], T], host_type: Callable[[Make], Host]) -> T:
    """Call a function on a host of its own, so that a worker's imports stay out of this process.

    Args:
        name: The engine's name, for messages.
        function: What to call. For a worker, it and its result are pickled.
        host_type: Starts the host.

    Returns:
        The function's result. Its InputError or EngineError is raised here, and a crash as an EngineError.
    """
    host = host_type(_Errand)
    try:
        host.send("run", {0: (function,)})
        reply = host.receive(ERRAND_SECONDS)
    finally:
        host.close(patient=False)
    if isinstance(reply, Crash):
        raise EngineError(f"{name} failed: {reply.reason}")
    if isinstance(reply, Exception):
        raise reply
    return reply[0]
