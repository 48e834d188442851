"""PTMC and its baselines. Needs the `agents` extra; nothing heavy is imported before it is used."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ptmc_agents.api import Diverged, Policy, evaluate, load, pretrain, resume, train

__all__ = ["Diverged", "Policy", "evaluate", "load", "pretrain", "resume", "train"]


class MissingExtra(ImportError):
    """An optional part of ptmc is not installed."""


def _require_extra() -> None:
    for module in ("torch", "safetensors", "tensorboard", "rich", "matplotlib", "filelock"):
        if importlib.util.find_spec(module) is None:
            raise MissingExtra(
                f"this needs ptmc's 'agents' extra ({module} is missing): run pip install \".[agents]\" "
                'in a checkout, or pip install "ptmc[agents] @ <the wheel or git URL>"'
            )


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _require_extra()
    return getattr(importlib.import_module("ptmc_agents.api"), name)
