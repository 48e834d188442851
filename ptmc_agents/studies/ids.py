"""The parts of an environment's id. Nothing heavy is imported, so that `ptmc list` can use it."""

import re
from typing import NamedTuple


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
    """Return the parts of one of our ids, or None for a scenario file or an outside environment.

    Args:
        env: What a config calls its environment.
    """
    match = re.fullmatch(r"ptmc/(.+?)(?:-(Masked|Counterfactual|Tacit|Shaped))?-(v\d+)", env)
    return EnvId(*match.groups()) if match else None
