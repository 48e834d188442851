"""AIR (Zhou et al. 2025): QMIX whose agents, in training, favour actions that are untypical of them.

Reward, TD target and evaluation are QMIX's. Departure: the mean that adapts alpha leaves out padding and
dead agents.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.footprint import batch_rows, part_need
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.nets.layers import mlp
from ptmc_agents.settings import Overrides, field
from ptmc_agents.trainers.acting import Decision, finite
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.memory import Need
from ptmc_envs import TaskSpec

WIDTH = 64


@dataclass(frozen=True)
class AirSettings(QmixSettings):
    """The settings of AIR. As in its authors' code, the classifier may read the id from the features."""

    agent_id: bool = field(True, "give each agent its index, so that shared weights can take on roles")
    air_alpha: float = field(-4.0, "first alpha; exp(alpha) weights the bonus for untypical actions", -20, 20)

    by_family: ClassVar[Overrides] = {"combat units": dict(agent_id=True)}
    presets: ClassVar[Overrides] = {
        "pymarl": {"optimiser": "adam", "air_alpha": 0.1},
        "pymarl2": {"air_alpha": 0.1},
    }


def untypical_first(q: Tensor, log_own: Tensor, alpha: Tensor) -> Tensor:
    """Return the scores that training acts on, Q_i(a) - exp(alpha) log q(i | tau_i, a).

    Args:
        q: The Q-values, [..., A].
        log_own: The log-probability that each action would reveal the agent that takes it, [..., A].
        alpha: The logarithm of the bonus's weight.
    """
    return q - alpha.exp() * log_own


class IdentityClassifier(nn.Module):
    """Tells from a history and an action which agent took it, and adapts the weight of the bonus.

    Args:
        task: What the task declares.
        width: The size of the Q-network's features.
        alpha: The first value of `alpha`.

    Attributes:
        alpha: The logarithm of the bonus's weight.
        history: The sum and the count of earlier batches' mean log q.
    """

    history: Tensor

    def __init__(self, task: TaskSpec, width: int, alpha: float) -> None:
        super().__init__()
        self.net = mlp(width, WIDTH, task.n_agents * task.n_actions)
        self.alpha = nn.Parameter(torch.tensor([alpha]))
        self.register_buffer("history", torch.zeros(2))

    def forward(self, features: Tensor) -> Tensor:
        """Return log q(i | tau_i, a) for each agent i and every action, [..., N, A].

        Args:
            features: The Q-network's, [..., N, width].
        """
        log_odds = self._logits(features).log_softmax(-2)
        return log_odds.diagonal(0, -3, -2).mT

    def taken(self, features: Tensor, actions: Tensor) -> Tensor:
        """Return log q(i | tau_i, a) for one action of each agent, [..., N].

        Args:
            features: The Q-network's, [..., N, width].
            actions: [..., N].
        """
        n_agents = actions.shape[-1]
        per_identity = actions.unsqueeze(-1).expand(*actions.shape, n_agents)
        logits = losses.pick(self._logits(features), per_identity)  # [..., N, identities]
        return logits.diagonal(0, -2, -1) - logits.logsumexp(-1)

    def alpha_loss(self, log_own: Tensor) -> Tensor:
        """Return a loss that raises alpha when the agents are easier to tell apart than they have been.

        Args:
            log_own: This batch's mean of `taken`. It joins the history.
        """
        with torch.no_grad():
            total, count = self.history
            easier = log_own - total / count.clamp(min=1)
            self.history += torch.stack([log_own, torch.ones_like(log_own)])
        return -self.alpha[0] * easier

    def _logits(self, features: Tensor) -> Tensor:
        """Return [..., N, identities, A]."""
        n_agents = features.shape[-2]
        return self.net(features.detach()).unflatten(-1, (n_agents, -1))


class Air(Qmix):
    """QMIX that explores with the help of an `IdentityClassifier`."""

    settings: AirSettings
    settings_type = AirSettings

    @override
    def build(self) -> None:
        super().build()
        self.side["classifier"] = IdentityClassifier(self.task, self.settings.width, self.settings.air_alpha)

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        logits = task.n_agents * task.n_actions
        weights = WIDTH * (settings.width + logits)
        activations = batch_rows(settings) * task.n_agents * (WIDTH + logits)
        classifier = part_need("the classifier", weights, activations, ("batch_chunks", "rollout_steps"))
        return [*super().memory_needs(task, settings, steps), classifier]

    @property
    def _classifier(self) -> IdentityClassifier:
        return self.side["classifier"]  # type: ignore[return-value]

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        q = torch.from_numpy(decision.scores).to(self.device)
        scores = untypical_first(q, self._classifier(decision.features), self._classifier.alpha)
        return self.epsilon_greedy(decision, finite(scores))

    @override
    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        classifier = self._classifier
        log_own = losses.masked_mean(classifier.taken(choice.hidden, choice.actions), choice.batch.acting)
        log.add("air/log_identity", log_own)
        log.add("air/alpha", classifier.alpha)
        return -log_own + classifier.alpha_loss(log_own)
