"""`--no-sharing`: a network of its own for each agent."""

import dataclasses
from collections.abc import Callable
from typing import cast

import torch
from torch import nn
from typing_extensions import override

from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import NetworkSettings

MakeNetwork = Callable[[Shape, NetworkSettings, Role], Network]


class SeparateNetworks(Network):
    """N networks of one kind that have no weight in common. Agent i's outputs are those of network i.

    Args:
        shape: The task's sizes and structure.
        settings: The run's settings.
        role: What the networks are for.
        make: Makes one of them.
    """

    per_agent = True

    def __init__(self, shape: Shape, settings: NetworkSettings, role: Role, make: MakeNetwork) -> None:
        super().__init__(shape, settings, role)
        without_id = dataclasses.replace(settings, agent_id=False)  # to one agent's network it is a constant
        members = [make(shape, without_id, role) for _ in range(shape.n_agents)]
        self.members = nn.ModuleList(members)
        self.memory_size = members[0].memory_size

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        by_agent = [self._outputs_of(agent, inputs) for agent in range(len(self.members))]
        return Outputs(*(torch.cat(parts, -2) for parts in zip(*by_agent, strict=True)))

    @override
    def act_as(self, agent: int, inputs: Inputs) -> Outputs:
        return self._member(agent).act_as(agent, inputs)

    def _outputs_of(self, agent: int, inputs: Inputs) -> Outputs:
        member = self._member(agent)
        if member.rows_apart:
            return member(inputs.of_agent(agent))
        return member(inputs).of_agent(agent)

    def _member(self, agent: int) -> Network:
        return cast(Network, self.members[agent])
