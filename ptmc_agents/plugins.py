"""The user's own code, which a run knows by `module:name`."""

import inspect
import pkgutil
from typing import Any

from ptmc_envs import InputError


def load(kind: str, name: str, base: type | None = None) -> Any:
    """Import what a name points to.

    Args:
        kind: What it is, for messages: "algorithm", "encoder" and so on.
        name: `module:name`.
        base: The class that it must extend. Without one it may be any callable.
    """
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {kind} {name!r} (expected module:name): {error}") from None
    if base is None:
        if not callable(found):
            raise InputError(f"{kind} {name!r} is not a function")
        return found
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{kind} {name!r} is not a subclass of {base.__name__}")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{kind} {name!r} must define {', '.join(missing)}")
    return found


def is_nameable(given: Any) -> bool:
    """Return whether `load` could find an object again by its name.

    Args:
        given: Any object. Only a class or function at the top of a module has such a name.
    """
    return "<" not in getattr(given, "__qualname__", "<") and not inspect.ismethod(given)


def name_of(kind: str, given: Any) -> Any:
    """Return `module:name` for a class or function, and anything else as it is.

    Args:
        kind: What it is, for the message if it has no such name.
        given: The value that the user passed.
    """
    if not hasattr(given, "__qualname__"):
        return given
    if not is_nameable(given):
        raise InputError(
            f"a run stores its {kind} by name, so define {given.__name__} at the top of a module"
        )
    return f"{given.__module__}:{given.__qualname__}"
