"""Decorators for compiled functions that allocate nothing.

They do without reference counts, which would cost more than their work.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy", "nogil": True, "_nrt": False}
kernel = njit(**_OPTIONS)
inlined = njit(**_OPTIONS, forceinline=True)
