"""Failures other than bad input, which is `ptmc_envs.InputError`."""

import importlib.util


class Diverged(ArithmeticError):
    """A loss or a network's output is NaN or infinite."""


class MissingExtra(ImportError):
    """An optional part of ptmc is not installed."""


def require_extra() -> None:
    for module in (
        "torch",
        "safetensors",
        "tensorboard",
        "rich",
        "matplotlib",
        "filelock",
        "joblib",
        "sklearn",
    ):
        if importlib.util.find_spec(module) is None:
            raise MissingExtra(
                f"this needs the extra ptmc[agents] ({module} is missing): run pip install '.[agents]' in "
                "a checkout, or pip install 'ptmc[agents] @ URL' with the URL of the wheel or repository"
            )
