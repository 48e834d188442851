"""The fields of a Pac-Men scenario file."""

from dataclasses import dataclass
from typing import Literal

from ptmc_envs.schema import field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT


@dataclass(frozen=True)
class Scenario:
    """Which maze is played, and for how long."""

    layout: Literal["small", "medium", "large"] = field("large", "the size of the maze")
    episode_limit: int = field(100, "the most steps in an episode", low=1, high=MAX_EPISODE_LIMIT)
