"""What the plus methods advise an agent to do. It is ours, and not in the paper."""

from collections.abc import Mapping

import numpy as np
import torch
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.settings import PtmcSettings
from ptmc_agents.algorithms.ptmc.sight import Sight, Sighting
from ptmc_agents.algorithms.ptmc.views import HideOpponents, MirrorOpponents
from ptmc_agents.nets.interface import Network, Viewed
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.component import Column, Component
from ptmc_envs import TaskSpec


def advice(scores: np.ndarray, moves: np.ndarray, engage: float) -> np.ndarray:
    """Return logits [..., A] in which a tacit model's scores share out the moves, whose odds average 1.

    Args:
        scores: The tacit model's, [..., A].
        moves: [..., A], true for the available actions that do not concern opponents.
        engage: The logit of every other action.
    """
    is_move = torch.from_numpy(moves)
    standardised = losses.standardise(torch.from_numpy(scores), is_move, dim=-1)
    log_odds = losses.log_policy(standardised, is_move) + is_move.sum(-1, keepdim=True).log()
    return torch.where(is_move, log_odds, engage).numpy()


def advice_by_sight(
    tacit_reward: np.ndarray, sighting: Sighting, acts: np.ndarray, settings: PtmcSettings
) -> np.ndarray:
    """Return logits [..., A]: act on the nearest opponent, or else approach it, or else follow the prior.

    An agent that could act but has no edge in numbers is also advised to back away, and is half as keen to
    act. A team that is only taught to stand and fight is slow to find kiting and luring.

    Args:
        tacit_reward: What the tacit model expects of each action, [..., A].
        sighting: What the agents see.
        acts: [..., A], true for the available actions that concern opponents.
        settings: They weigh the parts.
    """
    nearest = sighting.distance.min(-1, keepdims=True, where=acts, initial=np.inf)
    engaging = settings.engage * (acts & (sighting.distance == nearest))
    hesitating = engaging / 2 - settings.retreat * sighting.towards
    can_act = acts.any(-1, keepdims=True)
    logits = np.select(
        [can_act & sighting.pressed, can_act, sighting.sees],
        [hesitating, engaging, settings.approach * sighting.towards],
        default=settings.gather * tacit_reward,
    )
    return logits.astype(np.float32)


class Adviser(Component):
    """Has the learner explore by the advice, and stores that as the column "advice".

    Args:
        tacit_network: The frozen tacit model.
        task: What the task declares.
        settings: PTMC's settings.
        reward_per_score: The tacit reward that one unit of the model's scores stands for.
    """

    def __init__(
        self, tacit_network: Network, task: TaskSpec, settings: PtmcSettings, reward_per_score: float = 1.0
    ) -> None:
        view = MirrorOpponents if settings.mirror else HideOpponents
        self._network = Viewed(tacit_network, view(task))
        self._sight = Sight(task)
        self._n_actions = task.n_actions
        self._settings = settings
        self._reward_per_score = reward_per_score

    @override
    def networks(self) -> Mapping[str, Network]:
        return {"tutor": self._network}

    @override
    def columns(self) -> Mapping[str, Column]:
        return {"advice": Column((self._n_actions,))}

    @override
    def act(self, decision: Decision) -> None:
        decision.guide = decision.columns["advice"][:] = self.logits(decision)

    def logits(self, decision: Decision) -> np.ndarray:
        """Return the advice, [B, N, A].

        Args:
            decision: The teams that are about to act.
        """
        scores = decision.beside["tutor"]
        if not self._settings.approach:
            return advice(scores, decision.available & ~decision.opponent_actions, self._settings.engage)
        sighting = self._sight.read(decision.unscaled_obs)
        acts = decision.available & decision.opponent_actions
        return advice_by_sight(self._reward_per_score * scores, sighting, acts, self._settings)
