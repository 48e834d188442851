"""The user's own code, which a run knows by `module:name`."""

import inspect
import pkgutil
from typing import Any

from ptmc_envs import InputError


def load(kind: str, name: str, base: type | None = None) -> Any:
    """What `name` points to: a subclass of `base`, or without one any callable."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {kind} {name!r} (expected module:name): {error}") from None
    if base is None and not callable(found):
        raise InputError(f"{kind} {name!r} is not a function")
    if base is not None and not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{kind} {name!r} is not a subclass of {base.__name__}")
    return found


def is_nameable(given: Any) -> bool:
    """Whether `given` is a class or function at the top of a module."""
    return "<" not in getattr(given, "__qualname__", "<") and not inspect.ismethod(given)


def name_of(kind: str, given: Any) -> Any:
    """`module:name` for a class or function. Anything else is returned as it is."""
    if not hasattr(given, "__qualname__"):
        return given
    if not is_nameable(given):
        raise InputError(
            f"a run stores its {kind} by name, so define {given.__name__} at the top of a module"
        )
    return f"{given.__module__}:{given.__qualname__}"
