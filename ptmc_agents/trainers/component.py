"""The seam through which a method joins in a learner's acting and learning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from ptmc_agents.nets.interface import Network
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.rollout import Rollout


class Column(NamedTuple):
    """Something that a component stores for each agent at each step. It is zero where it is not written.

    Attributes:
        shape: The shape of one agent's entry: () for a number, or (A,) for one for each action.
        dtype: Its NumPy type.
    """

    shape: tuple[int, ...] = ()
    dtype: type = np.float32


@dataclass
class GradientStep:
    """What a learner has worked out for one gradient step.

    Attributes:
        batch: The rows that it learns from. A component's columns are in `batch.columns`.
        scores: The actor's logits or Q-values on them, with gradient, [T, B, N, A].
        advantage: How much better each step went than predicted, [T, B, N] or [T, B, 1].
        main_loss: The size of the learner's own loss, without gradient.
        policy_loss: PPO's mean surrogate, without gradient. It is near 0, and a Q-learner has none.
    """

    batch: Rollout
    scores: Tensor
    advantage: Tensor
    main_loss: Tensor
    policy_loss: Tensor | None = None


class Component:
    """Takes part in a learner's acting and learning, on either loop. Override what you need."""

    @property
    def active(self) -> bool:
        """Whether it still takes part. While it does not, its networks, `act` and `loss` are not run."""
        return True

    def networks(self) -> Mapping[str, Network]:
        """Return the networks to run beside the actor, by name. Each gets a memory of its own."""
        return {}

    def columns(self) -> Mapping[str, Column]:
        """Return the columns that it stores in rollouts and in replay, by name."""
        return {}

    def act(self, decision: Decision) -> None:
        """Take part in a step, before the learner draws its actions.

        It may read `decision.beside`, write `decision.columns`, set `decision.guide` and call
        `decision.overrule`.

        Args:
            decision: The teams that are about to act.
        """

    def after_step(self, decision: Decision, actions: np.ndarray, valid: np.ndarray, info: dict) -> None:
        """Take note of what a step brought.

        Args:
            decision: What `act` was given.
            actions: The actions that were taken, [B, N].
            valid: [B], true where the step counts. It does not where an environment was only reset.
            info: The vector environment's info after the step.
        """

    def loss(self, step: GradientStep, log: Averages) -> Tensor | float:
        """Return a number to add to the learner's loss.

        Args:
            step: The batch, and what the learner made of it.
            log: Takes numbers for the metrics.
        """
        return 0.0

    def after_update(self) -> dict[str, float]:
        """Take note that the learner has learned from a rollout. Returns metrics to log."""
        return {}

    def save_state(self) -> dict[str, Any]:
        """Return what must survive a resume: nested dicts of numbers, strings, arrays and tensors."""
        return {}

    def load_state(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint.

        Args:
            state: What `save_state` returned.
        """
