"""The far end of a `hosts.Process`: `python -m ptmc_envs.task.engines.worker DESCRIPTOR`."""

import contextlib
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection

from ptmc_envs.task.engines.hosts import GRACE_SECONDS, Rack


def _die_with_parent() -> None:
    """The parent holds the other end of stdin. Once it is gone, not even a hung engine may stay."""
    os.read(sys.stdin.fileno(), 1)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def serve(connection: Connection) -> None:
    """Answer the parent's calls until it hangs up, and then close the engines.

    Args:
        connection: Delivers first what makes an engine, and then a method's name and its calls at a time.
    """
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        make = connection.recv()
        with contextlib.closing(Rack(make)) as rack:
            while True:
                method, calls = connection.recv()
                connection.send(rack.run(method, calls))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
