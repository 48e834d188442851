"""The tacit constraint (section 4.2.2): a gated KL that keeps the student near the frozen tacit model."""

from collections.abc import Mapping

import torch
from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.settings import PtmcPPOSettings, PtmcQSettings, PtmcSettings
from ptmc_agents.algorithms.ptmc.views import HideOpponents
from ptmc_agents.nets.interface import Network, Viewed
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import Column, Component, GradientStep
from ptmc_envs import TaskSpec

# Below this the two policies agree up to rounding, which the adaptive weight must not blow up.
ROUNDING_NOISE = 1e-6


def tacit_gate(ratio: Tensor, signal: Tensor, epsilon: float) -> Tensor:
    """Return where the gate of Eq. 10 is open: the signal is negative, and the student has left the model.

    Args:
        ratio: The probability of the action taken, student over tacit model.
        signal: The reward or the advantage of that action.
        epsilon: How far the ratio may leave 1 with the gate shut.
    """
    return (signal < 0) & ((ratio - 1).abs() > epsilon)


def adaptive_scale(main_loss: Tensor, tacit_loss: Tensor) -> Tensor:
    """Return the power of ten nearest, by plain difference, to the ratio of two losses (Eq. 38-39).

    Args:
        main_loss: The learner's own loss, one number.
        tacit_loss: The constraint's, one number. If either is 0, so is the result.
    """
    ratio = main_loss / tacit_loss
    below = 10.0 ** ratio.log10().floor()
    nearest = torch.where(ratio - below <= 10 * below - ratio, below, 10 * below)
    return torch.where((main_loss > 0) & (tacit_loss > ROUNDING_NOISE), nearest, 0.0)


class Constraint(Component):
    """Adds alpha_tac * L_tac (Eq. 9 and 37) to the loss.

    Both policies are taken over the support of Eq. 12: the available actions that do not concern opponents.

    Args:
        tacit_network: The frozen tacit model.
        task: What the task declares.
        settings: PTMC's settings.
        knows_opponents: Whether the model was trained with opponents. It then sees them, and the support is
            every available action.
    """

    def __init__(
        self, tacit_network: Network, task: TaskSpec, settings: PtmcSettings, knows_opponents: bool = False
    ) -> None:
        self._network = tacit_network if knows_opponents else Viewed(tacit_network, HideOpponents(task))
        self._knows_opponents = knows_opponents
        self._n_actions = task.n_actions
        self._settings = settings

    @override
    def networks(self) -> Mapping[str, Network]:
        return {"constraint": self._network}

    @override
    def columns(self) -> Mapping[str, Column]:
        per_action = (self._n_actions,)
        return {"constraint_scores": Column(per_action), "constraint_support": Column(per_action, bool)}

    @override
    def act(self, decision: Decision) -> None:
        decision.columns["constraint_scores"][:] = decision.beside["constraint"]
        is_known = ~decision.opponent_actions | self._knows_opponents
        decision.columns["constraint_support"][:] = decision.available & is_known

    @override
    def loss(self, step: GradientStep, log: Averages) -> Tensor:
        batch = step.batch
        support = batch.columns["constraint_support"]
        log_tacit = self._log_policy(batch.columns["constraint_scores"], support)
        log_student = self._log_policy(step.scores, support)

        gate = batch.acting
        if self._settings.gate != "always":
            ratio = losses.pick(log_student.detach() - log_tacit, batch.actions).exp()
            signal = batch.reward if self._settings.gate == "reward" else step.advantage
            took_a_move = losses.pick(support, batch.actions)
            gate = gate & took_a_move & tacit_gate(ratio, signal, self._settings.gate_epsilon)

        loss = losses.masked_mean(gate * losses.masked_kl(log_tacit, log_student), batch.acting)
        weight = self._settings.alpha_tac * adaptive_scale(self._main_loss(step), loss.detach())
        log.add("tacit/gate_rate", losses.masked_mean(gate, batch.acting))
        log.add("tacit/loss", loss)
        log.add("tacit/weight", weight)
        return weight * loss

    def _main_loss(self, step: GradientStep) -> Tensor:
        """Return the L_main of Eq. 38."""
        reads_mean = isinstance(self._settings, PtmcPPOSettings) and self._settings.alpha_unit == "mean"
        return step.policy_loss.abs() if reads_mean and step.policy_loss is not None else step.main_loss

    def _log_policy(self, scores: Tensor, support: Tensor) -> Tensor:
        """Q-values become a policy as the softmax of their standardised values; logits already are one."""
        if isinstance(self._settings, PtmcQSettings):
            constant_scale = self._settings.constraint_scale == "constant"
            scores = losses.standardise(scores, support, dim=-1, constant_scale=constant_scale)
        return losses.log_policy(scores, support)
