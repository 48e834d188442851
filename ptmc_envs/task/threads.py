"""Running a kernel on several threads, each on its own environments, so that no result depends on them."""

import functools
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any

MAX_THREADS = 256
MIN_ENVS_A_THREAD = 32  # fewer take less time than waking a thread

Kernel = Callable[..., None]
thread_count: ContextVar[int] = ContextVar("threads", default=1)  # the vector view sets it during a step


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(MAX_THREADS, "ptmc")


def split(batched: str) -> Callable[[Kernel], Kernel]:
    """Decorate a `nogil` kernel. `batched` names its arguments that have a row for each environment."""

    def decorate(kernel: Kernel) -> Kernel:
        names = list(inspect.signature(kernel).parameters)
        places = [names.index(name) for name in batched.split()]

        def run(*args: Any) -> None:
            size = len(args[places[0]])
            if size < 2 * MIN_ENVS_A_THREAD or thread_count.get() == 1:
                return kernel(*args)
            n = min(thread_count.get(), size // MIN_ENVS_A_THREAD)
            rows = [slice(size * k // n, size * (k + 1) // n) for k in range(n)]
            own, *others = ([a[part] if k in places else a for k, a in enumerate(args)] for part in rows)
            running = [_pool(os.getpid()).submit(kernel, *part) for part in others]
            try:
                kernel(*own)
            finally:
                wait(running)
            for part in running:
                part.result()

        return run

    return decorate
