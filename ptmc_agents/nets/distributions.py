"""How an actor's scores become a distribution over actions. The on-policy loop knows only the interface."""

import math
from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class ActionDistribution(ABC):
    """Each agent's distribution over its actions.

    Args:
        scores: The actor's outputs, [..., N, outputs].
        available: [..., N, A], true for the actions that may be taken.
    """

    @abstractmethod
    def __init__(self, scores: Tensor, available: Tensor) -> None: ...

    @staticmethod
    @abstractmethod
    def sample(scores: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw each agent's action. Acting works on NumPy arrays, which are faster at its small sizes.

        Args:
            scores: The actor's outputs, [B, N, outputs].
            available: [B, N, A], true for the actions that may be taken.
            rng: The stream to draw from.
        """

    @classmethod
    def play(cls, scores: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Choose each agent's action in evaluation. Unless it is overridden, this is `sample`.

        Args:
            scores: The actor's outputs, [B, N, outputs].
            available: [B, N, A], true for the actions that may be taken.
            rng: The stream to draw from.
        """
        return cls.sample(scores, available, rng)

    @abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor:
        """Return the log-probability [..., N] of each agent's action.

        Args:
            actions: What `sample` drew.
        """

    @abstractmethod
    def entropy(self) -> Tensor:
        """Return the entropy [..., N] of each agent's distribution."""


class Categorical(ActionDistribution):
    """The softmax of the scores over the available actions.

    Args:
        scores: Logits, [..., N, A].
        available: [..., N, A], true for the actions that may be taken.
    """

    def __init__(self, scores: Tensor, available: Tensor) -> None:
        self._log_probs = losses.log_policy(scores, available)

    @staticmethod
    @override
    def sample(scores: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # The Gumbel-max trick: minus the log of an exponential draw is a Gumbel draw.
        waits = rng.standard_exponential(scores.shape, np.float32)
        return greedy(scores - np.log(waits + 1e-30), available)

    @override
    def log_prob(self, actions: Tensor) -> Tensor:
        return losses.pick(self._log_probs, actions)

    @override
    def entropy(self) -> Tensor:
        return losses.entropy(self._log_probs)


class Gaussian(ActionDistribution):
    """Independent normal distributions over the entries of a continuous action. Evaluation plays the means.

    Draws are not clipped here, so that their probabilities are exact. The task gets clipped copies.

    Args:
        scores: The means and then the logarithms of the deviations, [..., N, 2 * A].
        available: [..., N, A], true for the entries that an agent has. The others are 0, and do not count.
    """

    def __init__(self, scores: Tensor, available: Tensor) -> None:
        self._mean, self._log_deviation = scores.chunk(2, -1)
        self._available = available

    @staticmethod
    @override
    def sample(scores: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, log_deviation = np.split(scores, 2, -1)
        noise = rng.standard_normal(mean.shape, np.float32)
        return (mean + np.exp(log_deviation) * noise) * available

    @classmethod
    @override
    def play(cls, scores: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, _ = np.split(scores, 2, -1)
        return mean * available

    @override
    def log_prob(self, actions: Tensor) -> Tensor:
        distance = (actions - self._mean) / self._log_deviation.exp()
        by_entry = -distance.square() / 2 - self._log_deviation - LOG_ROOT_TWO_PI
        return (by_entry * self._available).sum(-1)

    @override
    def entropy(self) -> Tensor:
        by_entry = self._log_deviation + LOG_ROOT_TWO_PI + 1 / 2
        return (by_entry * self._available).sum(-1)


def greedy(scores: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Return each agent's best available action, [...].

    Args:
        scores: [..., A].
        available: [..., A], true for the actions that may be taken.
    """
    return np.where(available, scores, -np.inf).argmax(-1)
