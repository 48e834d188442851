"""The interface of a network: observations and memory in; scores, features and memory out.

Shapes: T steps, B environments, N agents, A actions.
"""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import NetworkSettings


class Role(NamedTuple):
    """What a network is being made for.

    Attributes:
        kind: An "actor" scores each action, and a "critic" gives one value.
        outputs: The number of scores for each agent: A for an actor, 1 for a critic.
        gain: The scale at which the last layer's weights should start.
        state_dim: The size of the state that it may read, or 0 if it may not.
    """

    kind: Literal["actor", "critic"]
    outputs: int
    gain: float
    state_dim: int = 0


class Inputs(NamedTuple):
    """T consecutive steps of B teams.

    Attributes:
        obs: Each agent's observation, [T, B, N, obs_dim].
        previous: Each agent's last action, [T, B, N]. It means nothing where `first` is true, and is 0 if
            actions are continuous.
        first: [T, B], true where an episode begins. The network must clear its memory there.
        memory: The memory before the first of these steps, [B, N, memory_size].
        state: [T, B, state_dim], given to a critic only.
        latent: What the team drew for the episode, [T, B, latent_size], given in training only.
    """

    obs: Tensor
    previous: Tensor
    first: Tensor
    memory: Tensor
    state: Tensor | None = None
    latent: Tensor | None = None

    def of_agent(self, agent: int) -> "Inputs":
        """Return one agent's rows, as those of a team of one.

        Args:
            agent: Its index.
        """
        own = slice(agent, agent + 1)
        return self._replace(
            obs=self.obs[:, :, own], previous=self.previous[:, :, own], memory=self.memory[:, own]
        )


class Outputs(NamedTuple):
    """A network's answer to `Inputs`.

    Attributes:
        scores: Logits, Q-values or a value, [T, B, N, outputs].
        features: A summary of each agent's history, [T, B, N, width], which mixers and helpers read.
        memory: The memory after each step, [T, B, N, memory_size].
    """

    scores: Tensor
    features: Tensor
    memory: Tensor

    def of_agent(self, agent: int) -> "Outputs":
        """Return one agent's rows, as those of a team of one.

        Args:
            agent: Its index.
        """
        return Outputs(*(part.narrow(-2, agent, 1) for part in self))


class Network(nn.Module, ABC):
    """A team's network, as actor, critic or Q-function.

    An actor must treat each agent's row on its own, or execution is no longer decentralised. A network
    must draw no random numbers once it is made, or runs will not resume exactly.

    Args:
        shape: The task's sizes and structure.
        settings: The run's settings, among them `width`.
        role: What the network is for.

    Attributes:
        memory_size: How many numbers each agent carries from one step to the next.
        latent_size: The size of what a team draws for each episode, if it draws anything.
        per_agent: Whether some weights belong to one agent, which fixes the size of the team.
        rows_apart: Whether it can be run on one agent's rows, as a team of one, with the same result. Where
            only one agent's outputs are wanted, any other network is still run on N rows.
    """

    memory_size = 0
    latent_size = 0
    per_agent = False
    rows_apart = False

    def __init__(self, shape: Shape, settings: NetworkSettings, role: Role) -> None:
        super().__init__()
        self.shape = shape
        self.settings = settings
        self.role = role

    @abstractmethod
    def forward(self, inputs: Inputs) -> Outputs:
        """Run the network.

        Args:
            inputs: T steps of B teams. In acting T is 1.
        """

    def act_as(self, agent: int, inputs: Inputs) -> Outputs:
        """Run an actor for one agent alone, and return that agent's rows.

        Args:
            agent: Its index.
            inputs: Its rows, as those of a team of one.
        """
        if self.rows_apart:
            return self(inputs)
        # An actor treats each row on its own, so copies of this agent's can stand in for the others'.
        n_agents = self.shape.n_agents
        team = inputs._replace(
            obs=inputs.obs.repeat(1, 1, n_agents, 1),
            previous=inputs.previous.repeat(1, 1, n_agents),
            memory=inputs.memory.repeat(1, n_agents, 1),
        )
        return self(team).of_agent(agent)

    @torch.no_grad()
    def move_towards(self, source: "Network", share: float) -> None:
        """Blend the weights of another network into this one.

        Args:
            source: A network made with the same settings.
            share: 1 copies its weights, and 0 changes nothing.
        """
        for name, weights in source.named_parameters():
            self.get_parameter(name).lerp_(weights, share)


class Viewed(Network):
    """A network that reads its observations through another module.

    Args:
        network: The network. It is shared, not copied.
        view: A module from observations [..., obs_dim] to others of the same shape.
    """

    def __init__(self, network: Network, view: nn.Module) -> None:
        super().__init__(network.shape, network.settings, network.role)
        self.network = network
        self.view = view
        self.memory_size = network.memory_size
        self.latent_size = network.latent_size
        self.per_agent = network.per_agent

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        return self.network(inputs._replace(obs=self.view(inputs.obs)))
