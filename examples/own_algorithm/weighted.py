"""An algorithm, a network, a first layer and a callback of your own. docs/your-algorithm.md explains them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

import ptmc_envs
from ptmc_agents import Policy
from ptmc_agents.extend import Choice, Inputs, Network, Outputs, QSettings, ReplayLearner, Role, Shape, field


@dataclass(frozen=True)
class Settings(QSettings):
    """The settings of Q-learning, and one more."""

    temperature: float = field(1.0, "how evenly the agents are weighted", 0.01, 100)


class Mixer(nn.Module):
    """A sum of the agents' utilities, weighted by the state.

    Args:
        state_dim: The size of the state.
        n_agents: The size of the team.
        temperature: A higher one weights the agents more evenly.
    """

    def __init__(self, state_dim: int, n_agents: int, temperature: float) -> None:
        super().__init__()
        self.logits = nn.Linear(state_dim, n_agents)
        self.temperature = temperature

    def forward(self, choice: Choice) -> Tensor:
        """Return the team's value, [T+1, B, 1].

        Args:
            choice: A batch, with each agent's utility.
        """
        shares = (self.logits(choice.state) / self.temperature).softmax(-1)
        n_agents = shares.shape[-1]
        return (shares * choice.utilities).sum(-1, keepdim=True) * n_agents


class Weighted(ReplayLearner):
    """VDN in which the state weights the agents."""

    settings_type = Settings

    def make_mixer(self) -> nn.Module:
        """Make the mixer."""
        return Mixer(self.task.state.size, self.task.n_agents, self.settings.temperature)


class Fading(Network):
    """A whole network, whose memory is a fading average of what the agent has seen.

    Args:
        shape: The task's sizes.
        settings: The run's settings.
        role: Whether it is an actor or a critic, and how many outputs it needs.
    """

    def __init__(self, shape: Shape, settings: Settings, role: Role) -> None:
        super().__init__(shape, settings, role)
        self.memory_size = settings.width
        self.read_obs = nn.Linear(shape.obs_dim, settings.width)
        self.read_state = nn.Linear(role.state_dim, settings.width) if role.state_dim else None
        self.head = nn.Linear(settings.width, role.outputs)

    def forward(self, inputs: Inputs) -> Outputs:
        """Return the scores, the features and the memory after each step.

        Args:
            inputs: T steps of B teams.
        """
        seen = self.read_obs(inputs.obs)  # [T, B, N, width]
        if self.read_state is not None:
            seen = seen + self.read_state(inputs.state).unsqueeze(-2)
        memory = inputs.memory
        memories = []
        for now, first in zip(seen.relu(), inputs.first, strict=True):
            kept = memory * ~first[:, None, None]
            memory = 0.5 * kept + 0.5 * now
            memories.append(memory)
        features = torch.stack(memories)
        return Outputs(self.head(features), features, features)


class Normalised(nn.Sequential):
    """A first layer: [..., obs_dim] -> [..., width].

    Args:
        obs_dim: The size of an observation.
        width: The size of the layer.
    """

    def __init__(self, obs_dim: int, width: int) -> None:
        super().__init__(nn.Linear(obs_dim, width), nn.LayerNorm(width))


def variety(row: dict, policy: Policy) -> dict[str, float]:
    """Count how many different actions the team takes in one fixed first step.

    Args:
        row: The evaluation's metrics.
        policy: The policy that was evaluated.
    """
    obs, info = ptmc_envs.make("ptmc/PredatorPrey-10v5-v0").reset(seed=0)
    return {"variety": len(np.unique(policy.act(obs, info["action_mask"])))}
