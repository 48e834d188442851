"""The tutor: a tacit model that advises a student for its first steps. It is ours, and not in the paper."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.settings import PtmcQSettings, PtmcSettings
from ptmc_agents.algorithms.ptmc.views import HideOpponents, MirrorOpponents
from ptmc_agents.nets.interface import Network, Viewed
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import Column, Component, GradientStep
from ptmc_agents.trainers.learner import Learner


def advice(scores: np.ndarray, moves: np.ndarray, engage: float) -> np.ndarray:
    """Return the tutor's logits [..., A]. Its scores share out the moves, whose odds average 1.

    Args:
        scores: The tacit model's, [..., A].
        moves: [..., A], true for the available actions that do not concern opponents.
        engage: The logit of every other action.
    """
    is_move = torch.from_numpy(moves)
    standardised = losses.standardise(torch.from_numpy(scores), is_move, dim=-1)
    log_odds = losses.log_policy(standardised, is_move) + is_move.sum(-1, keepdim=True).log()
    return torch.where(is_move, log_odds, engage).numpy()


class Tutor(Component):
    """Guides a Q-learner's exploration, and adds a fading imitation loss where an opponent is seen.

    Args:
        tacit_network: The frozen tacit model.
        student: The learner that it advises.
        settings: PTMC's settings.
    """

    def __init__(self, tacit_network: Network, student: Learner, settings: PtmcSettings) -> None:
        view = MirrorOpponents if settings.mirror else HideOpponents
        self._network = Viewed(tacit_network, view(student.task))
        self._student = student
        self._settings = settings
        self._opponent_features = torch.from_numpy(student.task.opponent_features).to(student.device)
        self._guides = isinstance(settings, PtmcQSettings) and settings.guided
        self._temperature = settings.imitation_temperature if isinstance(settings, PtmcQSettings) else 1.0

    @property
    @override
    def active(self) -> bool:
        return self._student.steps < self._settings.tutor_steps

    @override
    def networks(self) -> Mapping[str, Network]:
        return {"tutor": self._network}

    @override
    def columns(self) -> Mapping[str, Column]:
        return {"advice": Column((self._student.task.n_actions,))} if self._settings.imitation else {}

    @override
    def act(self, decision: Decision) -> None:
        moves = decision.available & ~decision.opponent_actions
        logits = advice(decision.beside["tutor"], moves, self._settings.engage)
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
        log_tutor = losses.log_policy(batch.columns["advice"], batch.available)
        log_student = losses.log_policy(step.scores / self._temperature, batch.available)
        facing = batch.acting & self._sees_opponent(batch.obs)
        loss = losses.masked_mean(losses.masked_kl(log_tutor, log_student), facing)
        log.add("tacit/imitation", loss)
        return weight * loss

    def _sees_opponent(self, scaled_obs: Tensor) -> Tensor:
        nothing = self._student.obs_scale(scaled_obs.new_zeros(scaled_obs.shape[-1]))
        return ((scaled_obs != nothing) & self._opponent_features).any(-1)
