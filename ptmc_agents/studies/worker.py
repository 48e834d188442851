"""What a worker process of a local sweep does.

The sweep asks it to stop by closing their pipe, and the worker then sends itself SIGTERM, which a run holds
back until it has saved a checkpoint. No signal passes between the two processes. On Windows none could:
`Process.terminate` and `os.kill` end a process there at once, without running its handlers.
"""

import functools
import multiprocessing
import os
import signal
import sys
import threading
from typing import Any, NoReturn

from ptmc_agents.studies.jobs import Ended, Event, Job, execute

_pipe: Any = None  # to the sweep
_at_work = threading.Lock()


def prepare(pipe: Any) -> None:
    """Make this process a worker.

    Args:
        pipe: Its end of the pipe to the sweep.
    """
    global _pipe
    _pipe = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the sweep's to handle
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_end_with_the_sweep, daemon=True).start()


def do(job: Job) -> Ended:
    """Do a job, and send its progress and warnings to the sweep.

    Args:
        job: The job.
    """
    with _at_work:
        return execute(job, functools.partial(_tell, job))


def _tell(job: Job, event: Event) -> None:
    try:
        _pipe.send(event)
    except OSError:  # the sweep has closed the pipe, or is gone
        # A run has a handler of its own from its first step until it holds a signal, such as one that Slurm
        # sent to every process. A second signal would skip the checkpoint. Pre-training has none to keep.
        if job.is_tacit or signal.getsignal(signal.SIGTERM) is not _leave:
            signal.raise_signal(signal.SIGTERM)


def _leave(number: int, frame: Any) -> NoReturn:
    sys.exit("stopped by SIGTERM")


def _end_with_the_sweep() -> None:
    """An executor's worker would wait for its next job for ever, if the sweep were killed."""
    sweep = multiprocessing.parent_process()
    if sweep is not None:
        sweep.join()
        with _at_work:
            os._exit(1)
