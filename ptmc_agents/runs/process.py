"""Process-wide state that a run borrows and gives back."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

import torch
from numba.core.codegen import get_host_cpu_features


@contextlib.contextmanager
def torch_options(threads: int, fast_matmul: bool) -> Iterator[None]:
    before = torch.get_num_threads(), torch.get_float32_matmul_precision()
    torch.set_num_threads(threads)
    # "medium" hands a CPU's products to oneDNN. With bf16 units it is twice as fast as MKL at full
    # precision, and on an AVX-512 CPU without them slower.
    cpu = get_host_cpu_features()
    pays = "+avx512bf16" in cpu or "+avx512f" not in cpu or torch.cuda.is_available()
    torch.set_float32_matmul_precision("medium" if fast_matmul and pays else "highest")
    # Once a block of almost 32 MiB has been freed, glibc keeps smaller ones for reuse. Otherwise every
    # update gives its arrays back to the system, and pays page faults for them again.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        torch.set_float32_matmul_precision(before[1])


class HeldSignals:
    """Holds back the first Ctrl-C or SIGTERM, so that the run can save first. A second acts at once."""

    def __enter__(self) -> "HeldSignals":
        self.caught: int | None = None
        self._handlers: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def _hold(self, number: int, frame: Any) -> None:
        self.caught = number
        self._restore()

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def release(self) -> None:
        """Deliver the signal that was held, if any."""
        number, self.caught = self.caught, None
        if number is not None:
            signal.raise_signal(number)

    def __exit__(self, *error: object) -> None:
        self._restore()
        self.release()
