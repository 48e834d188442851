"""The parts of an environment's id. Nothing heavy is imported, so that `ptmc list` can use it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class EnvId(NamedTuple):
    """The parts of one of our ids.

    Attributes:
        name: Such as "SMACSim-3m".
        variant: Such as "Shaped", or None.
        version: Such as "v1".
    """

    name: str
    variant: str | None
    version: str


def split_id(env: str) -> EnvId | None:
    """Return the parts of one of our ids, or None for a scenario file, a mixture or an outside environment.

    Args:
        env: What a config calls its environment.
    """
    match = re.fullmatch(r"ptmc/([^+]+?)(?:-(Masked|Counterfactual|Tacit|Shaped))?-(v\d+)", env)
    return EnvId(*match.groups()) if match else None


def without_folders(env: str, env_args: Mapping[str, Any]) -> str:
    """Return the name of a scenario file, or those of a mixture's members, joined by "+".

    Args:
        env: What a config calls its environment.
        env_args: Its keywords.
    """
    scenario = env_args.get("scenario")
    names = env.split("+") if isinstance(scenario, dict) and "mixture" in scenario else [env]
    return "+".join(Path(name.strip()).name for name in names)
