"""Scoring every direction with one network, and every target with another.

Shapes: L living agents, P rows of units that they see, C vectors of an agent, A actions.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ptmc_agents.nets.layers import linear
from ptmc_agents.nets.units import packing
from ptmc_agents.nets.units.named import NamedLinear, numbered
from ptmc_agents.nets.units.reading import unit_headings
from ptmc_agents.settings import NetworkSettings
from ptmc_envs.structure import Structure


class DirectionHead(nn.Module):
    """Scores a direction from the agent's context and each of its vectors' parts along and across that way.

    Args:
        structure: What the task declares.
        vectors: The name of each of the agent's vectors.
        settings: The run's settings.
        gain: The scale at which the last layer's weights start.
    """

    frames: Tensor

    def __init__(
        self, structure: Structure, vectors: Sequence[str], settings: NetworkSettings, gain: float
    ) -> None:
        super().__init__()
        along = torch.tensor(unit_headings(structure), dtype=torch.float32)
        across = along.flip(1) * torch.tensor([-1.0, 1.0])
        self.register_buffer("frames", torch.stack([along, across]), persistent=False)  # [2, directions, 2]
        width = settings.unit_width
        self.along = NamedLinear(vectors, width, fan_in=2 * len(vectors))
        self.across = NamedLinear(vectors, width, fan_in=2 * len(vectors))
        self.from_context = linear(settings.width, width, 1.0, bias=False)
        self.from_compass = nn.Parameter(torch.zeros(len(along), 1, width)) if settings.compass else None
        self.output = linear(width, 1, gain, bias=False)

    def forward(self, context: Tensor, vectors: Tensor) -> Tensor:
        """Return the scores, [L, directions].

        Args:
            context: [L, width].
            vectors: Their x and y, [2, L, C].
        """
        _, directions, _ = self.frames.shape
        along, across = (self.frames @ vectors.flatten(1)).view(2, -1, vectors.shape[2])  # [directions L, C]
        # The part across is unsigned, so that a flip changes nothing.
        hidden = self.along(along).addmm_(across.abs(), self.across.weight)
        hidden = hidden.unflatten(0, (directions, -1)) + (self.from_context(context) + self.across.bias)
        if self.from_compass is not None:
            hidden += self.from_compass
        return self.output(hidden.relu_()).squeeze(2).T


class TargetHead(nn.Module):
    """Scores a target from its row, the agent's context, and how far each of its vectors points that way.

    Args:
        vectors: The name of each of the agent's vectors. It is empty if rows have no direction.
        settings: The run's settings.
        gain: The scale at which the last layer's weights start.
    """

    def __init__(self, vectors: Sequence[str], settings: NetworkSettings, gain: float) -> None:
        super().__init__()
        width = settings.unit_width
        self.from_row = NamedLinear([*numbered("row", width), *vectors], width)
        self.from_context = linear(settings.width, width, 1.0, bias=False)
        self.output = linear(width, 1, gain, bias=False)

    def forward(
        self, context: Tensor, vectors: Tensor, owner: Tensor, features: Tensor, bearings: Tensor
    ) -> Tensor:
        """Return the scores, [P].

        Args:
            context: [L, width].
            vectors: Their x and y, [2, L, C].
            owner: The agent that sees each target, [P].
            features: Each target's, [P, unit_width].
            bearings: Each target's vectors at length 1, [P, 2, any number]. The first is the way to it.
        """
        from_features, from_vectors = self.from_row.weight.tensor_split([features.shape[1]])
        hidden = packing.spread(self.from_context(context) + self.from_row.bias, owner)
        hidden = hidden.addmm_(features, from_features)
        if from_vectors.shape[0]:
            x, y = (packing.spread(axis, owner) for axis in vectors.unbind())
            towards = torch.addcmul(x * bearings[:, 0, :1], y, bearings[:, 1, :1])
            hidden = hidden.addmm_(towards, from_vectors)
        return self.output(hidden.relu_()).squeeze(1)
