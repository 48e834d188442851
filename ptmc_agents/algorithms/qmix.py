"""QMIX (Rashid et al. 2018): the team's value is a monotone, state-dependent mix of the agents' utilities.

Departures: TD(lambda) targets on chunks of episodes, in place of one-step targets on whole episodes.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.algorithms.footprint import batch_rows, part_need
from ptmc_agents.nets.layers import mlp
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units import packing
from ptmc_agents.nets.units.team import StateEncoder, has_agent_rows
from ptmc_agents.settings import UNIT_NETWORKS, field
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.memory import Need
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import TaskSpec


@dataclass(frozen=True)
class QmixSettings(QSettings):
    """The settings of QMIX, and of the algorithms that build on it."""

    mixer_width: int = field(32, "units in the mixer's hidden layer", 1, 4096)
    hypernet_width: int = field(64, "units in the networks that generate the mixer's weights", 1, 4096)


class MonotoneMixer(nn.Module):
    """QMIX's mixer: ELU(Q |W1(s)| + b1(s)) |w2(s)| + V(s), for utilities Q and the state s.

    Args:
        task: What the task declares.
        width: The size of the mixer's hidden layer.
        hypernet_width: The size of the hidden layer in the networks that generate W1 and w2.
        latent_size: The size of the actor's latent, if it has one. The latent counts as state.
    """

    def __init__(
        self,
        task: TaskSpec,
        width: int = QmixSettings.mixer_width,
        hypernet_width: int = QmixSettings.hypernet_width,
        latent_size: int = 0,
    ) -> None:
        super().__init__()
        state_dim = task.state.size + latent_size
        self.w1 = mlp(state_dim, hypernet_width, task.n_agents * width)
        self.b1 = nn.Linear(state_dim, width)
        self.w2 = mlp(state_dim, hypernet_width, width)
        self.v = mlp(state_dim, width, 1)

    def forward(self, choice: Choice) -> Tensor:
        """Return the team's value, [T+1, B, 1].

        Args:
            choice: A batch, its Q-values and a joint action for each row.
        """
        utilities = choice.utilities
        n_agents = utilities.shape[-1]
        state = torch.cat([choice.state, choice.batch.latent], -1)
        w1 = self.w1(state).abs().unflatten(-1, (n_agents, -1))  # [T+1, B, N, width]
        weighted = (utilities.unsqueeze(-1) * w1).sum(-2)
        hidden = nn.functional.elu(weighted + self.b1(state))
        return (hidden * self.w2(state).abs()).sum(-1, keepdim=True) + self.v(state)


class UnitMixer(nn.Module):
    """QMIX's mixer on the state's units. Each agent's weights come from its own row, and the dead have none.

    Args:
        task: What the task declares. Its state must have a row for each agent.
        settings: The run's settings.
        latent_size: The size of the actor's latent, if it has one. The latent counts as state.
    """

    def __init__(self, task: TaskSpec, settings: QmixSettings, latent_size: int = 0) -> None:
        super().__init__()
        self.encoder = StateEncoder(Shape.of(task), settings, task.state.size + latent_size)
        self.w1 = nn.Linear(settings.unit_width, settings.mixer_width)
        self.b1 = nn.Linear(settings.width, settings.mixer_width)
        self.w2 = nn.Linear(settings.width, settings.mixer_width)
        self.v = nn.Linear(settings.width, 1)

    def forward(self, choice: Choice) -> Tensor:
        """Return the team's value, [T+1, B, 1].

        Args:
            choice: A batch, its Q-values and a joint action for each row.
        """
        states = torch.cat([choice.state, choice.batch.latent], -1).flatten(0, -2)
        context, owner, place, features = self.encoder(states)
        utilities = choice.utilities.flatten().index_select(0, place)
        weighted = packing.summed(utilities[:, None] * self.w1(features).abs(), owner, len(states))
        hidden = nn.functional.elu(weighted + self.b1(context))
        value = (hidden * self.w2(context).abs()).sum(-1, keepdim=True) + self.v(context)
        return value.unflatten(0, choice.state.shape[:-1])


class Qmix(ReplayLearner):
    """The replay loop with a `MonotoneMixer`, or with a `UnitMixer` beside the units network."""

    settings: QmixSettings
    settings_type = QmixSettings

    @override
    def make_mixer(self) -> nn.Module:
        settings = self.settings
        if settings.network in UNIT_NETWORKS and has_agent_rows(self.shape):
            return UnitMixer(self.task, settings, self.actor.latent_size)
        return MonotoneMixer(self.task, settings.mixer_width, settings.hypernet_width, self.actor.latent_size)

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        return [*super().memory_needs(task, settings, steps), cls._mixer_need(task, settings)]

    @classmethod
    def _mixer_need(cls, task: TaskSpec, settings: Any) -> Need:
        from_state = 2 * (settings.hypernet_width + settings.mixer_width)
        generated = (task.n_agents + 1) * settings.mixer_width
        weights = task.state.size * from_state + settings.hypernet_width * generated
        activations = batch_rows(settings) * (from_state + generated)
        return part_need("the mixer", weights, activations, ("mixer_width", "hypernet_width", "batch_chunks"))
