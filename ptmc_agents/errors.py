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
    require_modules("agents", *_EXTRA_MODULES)


def require_modules(extra: str, *modules: str) -> None:
    """Raise `MissingExtra`, with the command that installs it, unless an extra's modules are there.

    Args:
        extra: The name of the extra.
        *modules: The modules that it installs.
    """
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtra(
                f"this needs the extra ptmc[{extra}] ({module} is missing): run pip install '.[{extra}]' in "
                f"a checkout, or pip install 'ptmc[{extra}] @ URL' with the URL of the wheel or repository"
            )
