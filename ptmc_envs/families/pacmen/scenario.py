"""The fields of a Pac-Men scenario file."""

from dataclasses import dataclass
from typing import Literal

from ptmc_envs.schema import field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT


@dataclass(frozen=True)
class Scenario:
    layout: Literal["small", "medium", "large"] = "large"
    episode_limit: int = field(100, low=1, high=MAX_EPISODE_LIMIT)
