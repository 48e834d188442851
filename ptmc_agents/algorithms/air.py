"""AIR (Zhou et al. 2025): QMIX whose agents, in training, favour actions that are untypical of them.

Reward, TD target and evaluation are QMIX's. Departure: the mean m leaves out padding and dead agents.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.nets.layers import mlp
from ptmc_agents.settings import Overrides
from ptmc_agents.trainers.acting import Decision, finite
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_envs.schema import field

WIDTH = 64


@dataclass(frozen=True)
class AirSettings(QmixSettings):
    agent_id: bool = field(True, "give each agent its index, so that shared weights can take on roles")
    air_alpha: float = field(-4.0, "first alpha; exp(alpha) weights the bonus for untypical actions", -20, 20)

    presets: ClassVar[Overrides] = {
        "pymarl": {"optimiser": "adam", "air_alpha": 0.1},
        "pymarl2": {"air_alpha": 0.1},
    }


def untypical_first(q: Tensor, log_own: Tensor, alpha: Tensor) -> Tensor:
    """Q_i(a) - exp(alpha) log q(i | tau_i, a)."""
    return q - alpha.exp() * log_own


class IdentityClassifier(nn.Module):
    history: Tensor

    def __init__(self, width: int, n_agents: int, n_actions: int, alpha: float) -> None:
        super().__init__()
        self.net = mlp(width, WIDTH, n_agents * n_actions)
        self.alpha = nn.Parameter(torch.tensor([alpha]))
        self.register_buffer("history", torch.zeros(2))  # the sum and count of earlier batches' mean log q

    def logits(self, hidden: Tensor) -> Tensor:
        """[..., N, identities, A]."""
        return self.net(hidden.detach()).unflatten(-1, (hidden.shape[-2], -1))

    def forward(self, hidden: Tensor) -> Tensor:
        """log q(i | tau_i, a) for every action: [..., N, A]."""
        return self.logits(hidden).log_softmax(-2).diagonal(0, -3, -2).mT

    def taken(self, hidden: Tensor, actions: Tensor) -> Tensor:
        """The same for `actions` alone: [..., N]."""
        logits = losses.pick(
            self.logits(hidden), actions.unsqueeze(-1).expand(*actions.shape, hidden.shape[-2])
        )
        return logits.diagonal(0, -2, -1) - logits.logsumexp(-1)


class Air(Qmix):
    settings: AirSettings
    settings_type = AirSettings

    def build(self) -> None:
        super().build()
        s, task = self.settings, self.task
        self.side["classifier"] = IdentityClassifier(s.width, task.n_agents, task.n_actions, s.air_alpha)

    @property
    def classifier(self) -> IdentityClassifier:
        return self.side["classifier"]  # type: ignore[return-value]

    def explore(self, decision: Decision) -> np.ndarray:
        q = torch.from_numpy(decision.scores).to(self.device)
        scores = untypical_first(q, self.classifier(decision.features), self.classifier.alpha)
        return self.epsilon_greedy(decision, finite(scores))

    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        classifier = self.classifier
        log_own = losses.masked_mean(classifier.taken(choice.hidden, choice.actions), choice.batch.acting)
        with torch.no_grad():
            # Alpha rises when the agents are easier to tell apart than they have been.
            easier = log_own - classifier.history[0] / classifier.history[1].clamp(min=1)
            classifier.history += torch.stack([log_own, torch.ones_like(log_own)])
        log.add("air/log_identity", log_own)
        log.add("air/alpha", classifier.alpha)
        return -log_own - classifier.alpha[0] * easier
