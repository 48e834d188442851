"""QMIX (Rashid et al. 2018): the team's value is a monotone, state-dependent mix of the agents' utilities.

Departures: TD(lambda) targets on chunks of episodes, in place of one-step targets on whole episodes.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from ptmc_agents.trainers.replay import QSettings, ReplayLearner
from ptmc_envs.schema import field


@dataclass(frozen=True)
class QmixSettings(QSettings):
    mixer_width: int = field(32, "units in the mixer's hidden layer", 1, 4096)
    hypernet_width: int = field(64, "units in the networks that generate the mixer's weights", 1, 4096)


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class MonotoneMixer(nn.Module):
    """ELU(Q |W1(s)| + b1(s)) |w2(s)| + V(s)."""

    def __init__(self, n_agents: int, state_dim: int, width: int, hypernet_width: int) -> None:
        super().__init__()
        self.w1 = mlp(state_dim, hypernet_width, n_agents * width)
        self.b1 = nn.Linear(state_dim, width)
        self.w2 = mlp(state_dim, hypernet_width, width)
        self.v = mlp(state_dim, width, 1)

    def forward(self, utilities: Tensor, state: Tensor) -> Tensor:
        w1 = self.w1(state).abs().unflatten(-1, (utilities.shape[-1], -1))  # [T, B, N, width]
        hidden = nn.functional.elu((utilities.unsqueeze(-1) * w1).sum(-2) + self.b1(state))
        return (hidden * self.w2(state).abs()).sum(-1, keepdim=True) + self.v(state)


class Qmix(ReplayLearner):
    settings: QmixSettings
    settings_type = QmixSettings

    def make_mixer(self) -> nn.Module:
        s = self.settings
        return MonotoneMixer(self.task.n_agents, self.task.state.size, s.mixer_width, s.hypernet_width)
