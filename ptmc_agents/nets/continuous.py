"""An actor for continuous actions: any network gives the means, and the deviations are weights."""

import math

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.interface import Inputs, Network, Outputs
from ptmc_agents.nets.shape import Shape

FIRST_DEVIATION = 0.6  # as a share of half the distance between an entry's bounds
UNBOUNDED = 2**31  # a bound of this size counts as infinite


class GaussianHead(nn.Module):
    """Turns a network's A outputs into the scores that `Gaussian` reads, in the task's own unit.

    The outputs -1 and 1 stand for an entry's bounds. An entry that lacks a bound is not rescaled.

    Args:
        shape: The task's sizes and the bounds of its actions.
        sharing: Whether all agents have the same deviations.

    Attributes:
        per_agent: Whether its weights or the bounds differ between agents.
    """

    centre: Tensor
    radius: Tensor

    def __init__(self, shape: Shape, sharing: bool) -> None:
        super().__init__()
        low, high = torch.tensor(shape.bounds, dtype=torch.float64)
        is_bounded = (low > -UNBOUNDED) & (high < UNBOUNDED) & (low < high)
        nearest_zero = torch.zeros_like(low).clamp(low, high)
        centre = torch.where(is_bounded, (low + high) / 2, nearest_zero)
        radius = torch.where(is_bounded, (high - low) / 2, 1.0)
        self.register_buffer("centre", centre.float(), persistent=False)
        self.register_buffer("radius", radius.float(), persistent=False)
        # Apart, so that the optimiser leaves one agent's alone while another agent learns.
        first = torch.full((1, shape.n_actions), math.log(FIRST_DEVIATION))
        count = 1 if sharing else shape.n_agents
        self.log_deviations = nn.ParameterList(first.clone() for _ in range(count))
        self.per_agent = count > 1 or len(centre) > 1

    def forward(self, outputs: Tensor, agents: slice = slice(None)) -> Tensor:
        """Return the means and then the logarithms of the deviations, [..., N, 2 * A].

        Args:
            outputs: A network's, [..., N, A].
            agents: The agents whose rows they are.
        """
        centre, radius = self._units(agents)
        learned = list(self.log_deviations)
        log_deviation = torch.cat(learned[agents] if len(learned) > 1 else learned) + radius.log()
        return torch.cat([centre + radius * outputs, log_deviation.expand_as(outputs)], -1)

    def as_outputs(self, actions: Tensor, agents: slice = slice(None)) -> Tensor:
        """Return actions [..., N, A] on the scale of a network's outputs.

        Args:
            actions: In the task's unit, [..., N, A].
            agents: The agents whose rows they are.
        """
        centre, radius = self._units(agents)
        return (actions - centre) / radius

    def _units(self, agents: slice) -> tuple[Tensor, Tensor]:
        rows = agents if len(self.centre) > 1 else slice(None)
        return self.centre[rows], self.radius[rows]


class ContinuousActor(Network):
    """Any network, followed by a `GaussianHead`.

    Args:
        base: The network that the run's settings name.
    """

    def __init__(self, base: Network) -> None:
        super().__init__(base.shape, base.settings, base.role)
        self.base = base
        self.gaussian = GaussianHead(base.shape, base.settings.sharing)
        self.memory_size = base.memory_size
        self.per_agent = base.per_agent or self.gaussian.per_agent

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        outputs = self.base(inputs)
        return outputs._replace(scores=self.gaussian(outputs.scores))

    @override
    def act_as(self, agent: int, inputs: Inputs) -> Outputs:
        outputs = self.base.act_as(agent, inputs)
        return outputs._replace(scores=self.gaussian(outputs.scores, slice(agent, agent + 1)))
