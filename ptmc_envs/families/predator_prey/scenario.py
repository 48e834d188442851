"""The fields of a Predator-Prey scenario file."""

from dataclasses import dataclass

from ptmc_envs.schema import InputError, field
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT

MAX_SIDE = 1000
MAX_OF_A_KIND = 1000


@dataclass(frozen=True)
class Scenario:
    width: int = field(low=2, high=MAX_SIDE)
    height: int = field(low=2, high=MAX_SIDE)
    predators: int = field(low=1, high=MAX_OF_A_KIND)
    stags: int = field(high=MAX_OF_A_KIND)
    hares: int = field(0, high=MAX_OF_A_KIND)
    sight: int = field(3, low=1, high=15)
    episode_limit: int = field(200, low=1, high=MAX_EPISODE_LIMIT)
    stag_reward: float = field(10.0, high=1_000_000)
    hare_reward: float = field(2.0, high=1_000_000)
    miscapture_reward: float = field(0.0, low=-1_000_000, high=0)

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
        return self.predators + self.stags + self.hares
