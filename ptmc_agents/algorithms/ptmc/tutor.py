"""The tutor: a tacit model that advises a student for its first steps. It is ours, and not in the paper."""

from collections.abc import Mapping

import torch
from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.advice import Adviser
from ptmc_agents.algorithms.ptmc.settings import PtmcQSettings, PtmcSettings
from ptmc_agents.nets.interface import Network
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import Column, GradientStep
from ptmc_agents.trainers.learner import Learner


class Tutor(Adviser):
    """Guides a Q-learner's exploration, and adds a fading imitation loss where an opponent is seen.

    Args:
        tacit_network: The frozen tacit model.
        student: The learner that it advises.
        settings: PTMC's settings.
        reward_per_score: The tacit reward that one unit of the model's scores stands for.
    """

    def __init__(
        self, tacit_network: Network, student: Learner, settings: PtmcSettings, reward_per_score: float = 1.0
    ) -> None:
        super().__init__(tacit_network, student.task, settings, reward_per_score)
        self._student = student
        self._opponent_features = torch.from_numpy(student.task.opponent_features).to(student.device)
        self._guides = isinstance(settings, PtmcQSettings) and settings.guided

    @property
    @override
    def active(self) -> bool:
        return self._student.steps < self._settings.tutor_steps

    @override
    def columns(self) -> Mapping[str, Column]:
        return super().columns() if self._settings.imitation else {}

    @override
    def act(self, decision: Decision) -> None:
        logits = self.logits(decision)
        if self._guides:
            decision.guide = logits
        if self._settings.imitation:
            decision.columns["advice"][:] = logits

    @override
    def loss(self, step: GradientStep, log: Averages) -> Tensor | float:
        weight = self._settings.imitation * (1 - self._student.steps / self._settings.tutor_steps)
        if weight <= 0:
            return 0.0
        batch = step.batch
        logits = step.scores / self._settings.temperature
        divergence = losses.kl_of_logits(batch.columns["advice"], logits, batch.available)
        loss = losses.masked_mean(divergence, batch.acting & self._sees_opponent(batch.obs))
        log.add("tacit/imitation", loss)
        return weight * loss

    def _sees_opponent(self, scaled_obs: Tensor) -> Tensor:
        nothing = self._student.obs_scale(scaled_obs.new_zeros(scaled_obs.shape[-1]))
        return ((scaled_obs != nothing) & self._opponent_features).any(-1)
