"""Failures other than bad input, which is `ptmc_envs.InputError`."""

import importlib.util

_EXTRA_MODULES = (
    "torch",
    "safetensors",
    "tensorboard",
    "rich",
    "matplotlib",
    "filelock",
    "joblib",
    "psutil",
    "sklearn",
)


class Diverged(ArithmeticError):
    """A loss or a network's output is NaN or infinite."""


class MissingExtra(ImportError):
    """An optional part of ptmc is not installed."""


def require_extra() -> None:
    """Raise `MissingExtra`, with the command that installs it, unless the `agents` extra is there."""
    for module in _EXTRA_MODULES:
        if importlib.util.find_spec(module) is None:
            raise MissingExtra(
                f"this needs the extra ptmc[agents] ({module} is missing): run pip install '.[agents]' in "
                "a checkout, or pip install 'ptmc[agents] @ URL' with the URL of the wheel or repository"
            )
