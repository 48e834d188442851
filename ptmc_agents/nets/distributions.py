"""How an actor's scores become a distribution over actions. The on-policy loop knows only the interface."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses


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


def greedy(scores: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Return each agent's best available action, [...].

    Args:
        scores: [..., A].
        available: [..., A], true for the actions that may be taken.
    """
    return np.where(available, scores, -np.inf).argmax(-1)
