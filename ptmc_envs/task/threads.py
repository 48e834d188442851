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
    """A decorator that shares a `nogil` kernel's environments among `thread_count` threads.

    Args:
        batched: The names, separated by spaces, of the arguments that have a row for each environment.
    """

    def decorate(kernel: Kernel) -> Kernel:
        names = list(inspect.signature(kernel).parameters)
        places = [names.index(name) for name in batched.split()]

        def run(*args: Any) -> None:
            if len(args[places[0]]) < 2 * MIN_ENVS_A_THREAD or thread_count.get() == 1:
                kernel(*args)
            else:
                _run_in_shares(kernel, args, places)

        return run

    return decorate


def _run_in_shares(kernel: Kernel, args: tuple[Any, ...], places: list[int]) -> None:
    """The calling thread takes the first share. `places` are those of the arguments that are divided."""
    num_envs = len(args[places[0]])
    n_threads = min(thread_count.get(), num_envs // MIN_ENVS_A_THREAD)
    shares = []
    for number in range(n_threads):
        rows = slice(num_envs * number // n_threads, num_envs * (number + 1) // n_threads)
        shares.append([arg[rows] if place in places else arg for place, arg in enumerate(args)])
    running = [_pool(os.getpid()).submit(kernel, *share) for share in shares[1:]]
    try:
        kernel(*shares[0])
    finally:
        wait(running)
    for future in running:
        future.result()
