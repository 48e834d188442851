"""PTMC and its baselines. Needs the `agents` extra; nothing heavy is imported before it is used."""

import importlib
from typing import TYPE_CHECKING, Any

from ptmc_agents import errors
from ptmc_agents.errors import Diverged

if TYPE_CHECKING:
    from ptmc_agents.api import Policy, evaluate, load, pretrain, resume, train

__all__ = ["Diverged", "Policy", "evaluate", "load", "pretrain", "resume", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    errors.require_extra()
    return getattr(importlib.import_module("ptmc_agents.api"), name)
