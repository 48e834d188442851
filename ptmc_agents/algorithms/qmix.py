"""QMIX (Rashid et al. 2018): the team's value is a monotone, state-dependent mix of the agents' utilities.

Departures: TD(lambda) targets on chunks of episodes, in place of one-step targets on whole episodes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ptmc_agents.nets.layers import mlp
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs.schema import field


@dataclass(frozen=True)
class QmixSettings(QSettings):
    mixer_width: int = field(32, "units in the mixer's hidden layer", 1, 4096)
    hypernet_width: int = field(64, "units in the networks that generate the mixer's weights", 1, 4096)


class MonotoneMixer(nn.Module):
    """ELU(Q |W1(s)| + b1(s)) |w2(s)| + V(s). An episode's latent, if any, counts as state."""

    def __init__(self, n_agents: int, state_dim: int, width: int, hypernet_width: int) -> None:
        super().__init__()
        self.w1 = mlp(state_dim, hypernet_width, n_agents * width)
        self.b1 = nn.Linear(state_dim, width)
        self.w2 = mlp(state_dim, hypernet_width, width)
        self.v = mlp(state_dim, width, 1)

    def forward(self, choice: Choice) -> Tensor:
        utilities, state = choice.utilities, torch.cat([choice.state, choice.batch.latent], -1)
        w1 = self.w1(state).abs().unflatten(-1, (utilities.shape[-1], -1))  # [T, B, N, width]
        hidden = nn.functional.elu((utilities.unsqueeze(-1) * w1).sum(-2) + self.b1(state))
        return (hidden * self.w2(state).abs()).sum(-1, keepdim=True) + self.v(state)


class Qmix(ReplayLearner):
    settings: QmixSettings
    settings_type = QmixSettings

    def make_mixer(self) -> nn.Module:
        s, state_dim = self.settings, self.task.state.size + self.actor.latent_size
        return MonotoneMixer(self.task.n_agents, state_dim, s.mixer_width, s.hypernet_width)
