"""Draws from one environment's random stream. They use only arithmetic, so every machine makes the same."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ptmc_envs.task import rng

Option = TypeVar("Option")


class Dice:
    """Draws from a stream.

    Args:
        stream: The stream's state, [4], which advances.
    """

    def __init__(self, stream: np.ndarray) -> None:
        self._stream = stream

    def between(self, low: float, high: float) -> float:
        """Return a number from a uniform distribution.

        Args:
            low: The least.
            high: The bound above.
        """
        return low + (high - low) * rng.uniform(self._stream)

    def whole(self, low: int, high: int) -> int:
        """Return a whole number, each as likely as another.

        Args:
            low: The least.
            high: The most.
        """
        return low + int(rng.below(self._stream, high - low + 1))

    def one_of(self, options: Sequence[Option] | np.ndarray) -> Option:
        """Return an entry, each as likely as another.

        Args:
            options: At least one.
        """
        return options[self.whole(0, len(options) - 1)]

    def weighted(self, weights: dict[str, float]) -> str:
        """Return a name, with a chance in proportion to its weight.

        Args:
            weights: At least one, all above 0.
        """
        left = self.between(0, sum(weights.values()))
        *others, last = weights
        for name in others:
            left -= weights[name]
            if left < 0:
                return name
        return last
