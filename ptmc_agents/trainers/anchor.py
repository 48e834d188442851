"""Holding a Q-learner to the preferences of the actor that it started from."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.nets.interface import Network
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import Column, Component, GradientStep
from ptmc_agents.trainers.replay import ReplayLearner


class Anchor(Component):
    """Adds the KL from the first actor's policy to the present one's, with a weight that fades over the run.

    The TD error moves the values of the actions that were taken, and drags the others along by chance. On a
    team that is nearly greedy, this alone soon scrambles their order.

    Args:
        first_actor: A frozen copy of the actor as the run began. A resume restores its weights.
        learner: The Q-learner.
        temperature: What values are divided by to be logits.
    """

    def __init__(self, first_actor: Network, learner: ReplayLearner, temperature: float) -> None:
        self._first_actor = first_actor
        self._learner = learner
        self._temperature = temperature

    @override
    def networks(self) -> Mapping[str, Network]:
        return {"first_actor": self._first_actor}

    @override
    def columns(self) -> Mapping[str, Column]:
        return {"first_values": Column((self._learner.task.n_actions,))}

    @override
    def act(self, decision: Decision) -> None:
        decision.columns["first_values"][:] = decision.beside["first_actor"]

    @override
    def loss(self, step: GradientStep, log: Averages) -> Tensor:
        batch = step.batch
        first_logits = batch.columns["first_values"] / self._temperature
        divergence = losses.kl_of_logits(first_logits, step.scores / self._temperature, batch.available)
        loss = losses.masked_mean(divergence, batch.acting)
        log.add("train/anchor_loss", loss)
        learner = self._learner
        return learner.settings.anchor * (1 - learner.steps / learner.budget) * loss

    @override
    def save_state(self) -> dict[str, Any]:
        return {"weights": self._first_actor.state_dict()}

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        self._first_actor.load_state_dict(state["weights"])
