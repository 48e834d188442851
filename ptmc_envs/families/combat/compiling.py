"""How the simulator's inner functions are compiled, and the notice that a user gets meanwhile."""

import functools
import sys
from typing import Any

from numba import njit
from numba.core import event
from typing_extensions import override

# An inner function has no entry from Python, which saves much of the time that compiling takes. Only
# compiled code may call one: a call from Python crashes, unless NUMBA_DISABLE_JIT is set. It has no cache
# of its own either, because it is stored as part of the `kernel` that calls it.
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
inner = njit(**_INNER)
inner_inlined = njit(**_INNER, forceinline=True)


@functools.cache
def _announce() -> None:
    print(
        "ptmc: compiling the combat simulator; this takes up to a minute, once", file=sys.stderr, flush=True
    )


class _Notice(event.Listener):
    """Numba raises its compile event only for a function that it did not find in its cache."""

    @override
    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith(f"{__package__}."):
            _announce()

    @override
    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
