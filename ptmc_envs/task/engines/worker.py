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
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError), contextlib.closing(Rack(connection.recv())) as rack:
        while True:
            connection.send(rack.run(*connection.recv()))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
