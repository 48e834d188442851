"""Process-wide state that a run borrows and gives back."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

import torch


@contextlib.contextmanager
def torch_options(threads: int, fast_matmul: bool) -> Iterator[None]:
    """Set PyTorch's threads and the precision of its matrix products, and give the caller's back afterwards.

    Args:
        threads: The number of CPU threads.
        fast_matmul: Whether products may be rounded to bfloat16 on a CPU, and to TF32 on a GPU.
    """
    # Each back end's own switch: the process-wide one raises once a caller has used these.
    cpu: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    gpu: Any = torch.backends.cuda.matmul
    threads_before = torch.get_num_threads()
    cpu_before = cpu.fp32_precision
    gpu_before = gpu.fp32_precision
    torch.set_num_threads(threads)
    cpu.fp32_precision = "bf16" if fast_matmul else "ieee"
    gpu.fp32_precision = "tf32" if fast_matmul else "ieee"
    try:
        yield
    finally:
        torch.set_num_threads(threads_before)
        cpu.fp32_precision = cpu_before
        gpu.fp32_precision = gpu_before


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
        number = self.caught
        self.caught = None
        if number is not None:
            signal.raise_signal(number)

    def __exit__(self, *error: object) -> None:
        self._restore()
        self.release()
