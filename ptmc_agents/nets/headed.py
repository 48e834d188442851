"""A network with further heads on its features."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.interface import Inputs, Network, Outputs
from ptmc_agents.nets.layers import ParallelLinear, linear


class HeadedNetwork(Network):
    """Any network, plus terms that an algorithm computes from its features and adds to its scores.

    Args:
        base: The network that the run's settings name.

    Attributes:
        extra: The linear layers of those terms. A start from a plain network shrinks them, so that the
            scores begin as that network's.
    """

    def __init__(self, base: Network) -> None:
        super().__init__(base.shape, base.settings, base.role)
        self.base = base
        self.extra = nn.ModuleDict()
        self.memory_size = base.memory_size
        self.per_agent = base.per_agent

    def head_layer(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        """Make a linear layer for `extra`: one for all agents, or one for each if they share no network.

        Args:
            inputs: The size of its input, which is [..., N, inputs].
            outputs: The size of its output.
            bias: Whether a layer for all agents has a bias. One for each agent always does.
        """
        if self.settings.sharing:
            return linear(inputs, outputs, self.role.gain, bias)
        return ParallelLinear(self.shape.n_agents, inputs, outputs, self.role.gain)

    @abstractmethod
    def add_heads(self, scores: Tensor, features: Tensor, latent: Tensor | None) -> Tensor:
        """Return the final scores, [T, B, N, A].

        Args:
            scores: The base network's, [T, B, N, A].
            features: The base network's, [T, B, N, width].
            latent: What the team drew for the episode, [T, B, latent_size]. Evaluation gives none.
        """

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        outputs = self.base(inputs)
        return outputs._replace(scores=self.add_heads(outputs.scores, outputs.features, inputs.latent))

    @torch.no_grad()
    @override
    def move_towards(self, source: Network, share: float) -> None:
        if isinstance(source, HeadedNetwork):
            super().move_towards(source, share)
            return
        self.base.move_towards(source, share)
        for weights in self.extra.parameters():
            weights.mul_(1 - share)

    @override
    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Files of format 1 name the base's weights without "base."."""
        for name in self.base.state_dict():
            if prefix + name in state_dict:
                state_dict[f"{prefix}base.{name}"] = state_dict.pop(prefix + name)
        super()._load_from_state_dict(state_dict, prefix, *rest)
