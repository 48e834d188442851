"""An algorithm, a network and a callback of your own. docs/your-algorithm.md explains them."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

import ptmc_envs
from ptmc_agents import Policy
from ptmc_agents.extend import Choice, QSettings, ReplayLearner, field


@dataclass(frozen=True)
class Settings(QSettings):
    temperature: float = field(1.0, "how evenly the agents are weighted", 0.01, 100)


class Mixer(nn.Module):
    def __init__(self, state_dim: int, n_agents: int, temperature: float) -> None:
        super().__init__()
        self.logits, self.temperature = nn.Linear(state_dim, n_agents), temperature

    def forward(self, choice: Choice) -> Tensor:
        weights = (self.logits(choice.state) / self.temperature).softmax(-1)
        return (weights * choice.utilities).sum(-1, keepdim=True) * weights.shape[-1]


class Weighted(ReplayLearner):
    """VDN in which the state weights the agents."""

    settings_type = Settings

    def make_mixer(self) -> nn.Module:
        return Mixer(self.task.state.size, self.task.n_agents, self.settings.temperature)


class Normalised(nn.Sequential):
    """A first layer: [..., obs_dim] -> [..., width]."""

    def __init__(self, obs_dim: int, width: int) -> None:
        super().__init__(nn.Linear(obs_dim, width), nn.LayerNorm(width))


def variety(row: dict, policy: Policy) -> dict[str, float]:
    """How many different actions the team takes in one fixed first step."""
    obs, info = ptmc_envs.make("ptmc/PredatorPrey-10v5-v0").reset(seed=0)
    return {"variety": len(np.unique(policy.act(obs, info["action_mask"])))}
