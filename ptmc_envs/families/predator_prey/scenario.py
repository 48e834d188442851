"""The fields of a Predator-Prey scenario file."""

from dataclasses import dataclass

from ptmc_envs.schema import InputError, field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT

MAX_SIDE = 1000
MAX_OF_A_KIND = 1000


@dataclass(frozen=True)
class Scenario:
    """A grid, its animals and their rewards."""

    width: int = field(help="cells along x", low=2, high=MAX_SIDE)
    height: int = field(help="cells along y", low=2, high=MAX_SIDE)
    predators: int = field(help="the agents", low=1, high=MAX_OF_A_KIND)
    stags: int = field(help="prey that takes two catchers", high=MAX_OF_A_KIND)
    hares: int = field(0, "prey that takes one catcher", high=MAX_OF_A_KIND)
    sight: int = field(3, "cells that a predator sees each way", low=1, high=15)
    episode_limit: int = field(200, "the most steps in an episode", low=1, high=MAX_EPISODE_LIMIT)
    stag_reward: float = field(10.0, "paid for a stag", high=1_000_000)
    hare_reward: float = field(2.0, "paid for a hare", high=1_000_000)
    miscapture_reward: float = field(0.0, "paid for a stag with a lone catcher", low=-1_000_000, high=0)

    def __post_init__(self) -> None:
        if self.animals > self.width * self.height:
            raise InputError(
                f"'predators', 'stags' and 'hares' make {self.animals} animals, more than the "
                f"{self.width * self.height} cells of 'width' {self.width} by 'height' {self.height}"
            )
        if self.stags + self.hares == 0:
            raise InputError("'stags' and 'hares' are both 0, so there is nothing to catch")

    @property
    def animals(self) -> int:
        """The number of predators, stags and hares together, M."""
        return self.predators + self.stags + self.hares
