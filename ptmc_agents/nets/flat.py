"""`--network mlp` and `gru`: the networks of published baselines, which read one flat vector."""

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import plugins
from ptmc_agents.nets.convolution import ConvolutionEncoder
from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.layers import linear, unroll
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.sparse import skipping_zeros
from ptmc_agents.settings import NetworkSettings
from ptmc_envs import InputError


class FlatNetwork(Network):
    """Inputs -> linear, ReLU -> (linear, ReLU) or GRU -> linear.

    The id, the last action and the state each add a term to the first layer. That equals joining them
    to the observation, without the copy.

    Args:
        shape: The task's sizes.
        settings: `network`, `width`, `encoder`, `convolve`, `agent_id` and `last_action` choose the layers.
        role: What the network is for.
    """

    def __init__(self, shape: Shape, settings: NetworkSettings, role: Role) -> None:
        super().__init__(shape, settings, role)
        width = settings.width
        self.memory_size = width if settings.network == "gru" else 0
        self.per_agent = settings.agent_id
        self.rows_apart = not settings.agent_id and not settings.encoder
        self.from_obs = _first_layer(shape, settings)
        self.from_state = linear(role.state_dim, width, 1.0, bias=False) if role.state_dim else None
        self.from_id = nn.Parameter(0.1 * torch.randn(shape.n_agents, width)) if settings.agent_id else None
        # Zero at first, so that an action that was never taken in training has no effect.
        self.from_action = nn.Parameter(torch.zeros(shape.n_actions, width)) if settings.last_action else None
        self.middle = nn.GRUCell(width, width) if self.memory_size else linear(width, width)
        self.head = linear(width, role.outputs, role.gain)

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        features, memory = self.encode(inputs)
        return Outputs(self.head(features), features, memory)

    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Run every layer but the last.

        Args:
            inputs: T steps of B teams.

        Returns:
            The last hidden layer [T, B, N, width], and the memory after each step.
        """
        agents = inputs.obs.shape[:-1]
        rows = self._first_hidden_layer(inputs)
        if isinstance(self.middle, nn.GRUCell):
            memory = unroll(self.middle, rows.unflatten(0, agents), inputs.first, inputs.memory)
            return memory, memory
        features = self.middle(rows).relu_().unflatten(0, agents)
        return features, rows.new_empty(*agents, 0)

    def _first_hidden_layer(self, inputs: Inputs) -> Tensor:
        """Return [T * B * N, width]. The rows are flat, as changing a view in place costs two more copies."""
        if type(self.from_obs) is nn.Linear:
            rows = skipping_zeros(inputs.obs.flatten(0, -2), self.from_obs.weight, self.from_obs.bias)
        else:  # another encoder may need its output, unchanged, for its gradient
            rows = self.from_obs(inputs.obs).flatten(0, -2).clone()
        if self.from_id is not None or self.from_action is not None:
            rows.addmm_(*self._one_hots(inputs.previous, inputs.first))
        if self.from_state is None:
            return rows.relu_()
        from_state = self.from_state(inputs.state).unsqueeze(-2)
        summed = rows.unflatten(0, inputs.obs.shape[:-1]) + from_state
        return summed.relu_().flatten(0, -2)

    def _one_hots(self, previous: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's last action and id [R, K], and their weights [K, width].

        An embedding would be far slower.
        """
        weights = torch.cat([table for table in (self.from_action, self.from_id) if table is not None])
        codes = weights.new_zeros(*previous.shape, len(weights))
        if self.from_action is not None:
            codes.scatter_(-1, previous.unsqueeze(-1), 1)
            codes.mul_(~first[..., None, None])
        if self.from_id is not None:
            codes[..., -len(self.from_id) :] = torch.eye(len(self.from_id), device=codes.device)
        return codes.flatten(0, -2), weights


def _first_layer(shape: Shape, settings: NetworkSettings) -> nn.Module:
    obs_dim = shape.obs_dim
    width = settings.width
    if settings.convolve:
        return ConvolutionEncoder(shape, width)
    if not settings.encoder:
        return linear(obs_dim, width)
    encoder = plugins.load("encoder", settings.encoder, nn.Module)(obs_dim, width)
    given = list(encoder(torch.zeros(2, 3, 5, obs_dim)).shape)
    if given != [2, 3, 5, width]:
        raise InputError(
            f"encoder {settings.encoder!r} must map [..., {obs_dim}] to [..., {width}]; "
            f"for [2, 3, 5, {obs_dim}] it gave {given}"
        )
    return encoder
