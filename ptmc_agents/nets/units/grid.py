"""An agent's network on a task whose observation is a grid around it.

Shapes: R agents in all, V views (the turns and flips of the observation), H hidden units of a view.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.layers import linear, unroll
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.sparse import skipping_zeros
from ptmc_agents.nets.units.turning import turns_of
from ptmc_agents.settings import RECURRENT_NETWORKS, NetworkSettings


class GridNetwork(Network):
    """One small network looks at each turn and flip of the observation, and their scores are added up.

    The views are never made. Each gets its own arrangement of the first and last layers' weights instead.

    Args:
        shape: The task's sizes and structure.
        settings: `network`, `width`, `compass`, `agent_id` and `last_action` choose the layers. The views
            share out `width`, each rounding its part up.
        role: What the network is for.
    """

    entries: Tensor
    signs: Tensor
    centre: Tensor
    actions: Tensor

    def __init__(self, shape: Shape, settings: NetworkSettings, role: Role) -> None:
        super().__init__(shape, settings, role)
        turns = turns_of(shape)
        self._views = len(turns.entries)
        size = math.ceil(settings.width / self._views)
        all_views = size * self._views
        self.memory_size = all_views if settings.network in RECURRENT_NETWORKS else 0
        self.per_agent = settings.agent_id
        self.rows_apart = not settings.agent_id
        for name, constant in turns._asdict().items():
            self.register_buffer(name, torch.from_numpy(np.ascontiguousarray(constant)), persistent=False)

        self.from_obs = linear(shape.obs_dim, size)
        self.from_action = nn.Parameter(torch.zeros(shape.n_actions, size)) if settings.last_action else None
        self.from_id = nn.Parameter(0.1 * torch.randn(shape.n_agents, size)) if settings.agent_id else None
        self.from_compass = nn.Parameter(torch.zeros(all_views)) if settings.compass else None
        self.from_state = linear(role.state_dim, size, 1.0, bias=False) if role.state_dim else None
        self.from_all_views = linear(size, size, 1.0, bias=False)
        self.middle = nn.GRUCell(size, size) if self.memory_size else linear(size, size, 1.0)
        self.head = linear(size, role.outputs, role.gain)

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        agents = inputs.obs.shape[:-1]
        views = self._first_hidden_layer(inputs)
        shared = self.from_all_views(views.mean(1, keepdim=True))
        if isinstance(self.middle, nn.GRUCell):
            by_view = (views + shared).view(*agents[:2], -1, views.shape[-1])
            memory = unroll(self.middle, by_view, inputs.first, inputs.memory.reshape(by_view.shape[1:]))
            features = memory = memory.view(*agents, -1)
        else:
            features = (self.middle(views) + shared).relu_().view(*agents, -1)
            memory = features.new_empty(*agents, 0)
        return Outputs(self._scores(features), features[..., : self.settings.width], memory)

    def _first_hidden_layer(self, inputs: Inputs) -> Tensor:
        """Return [R, V, H]."""
        # [V H, obs_dim]: view v finds at `entries[v]` what the observation holds at each entry.
        weight = (self.from_obs.weight[:, self.entries] * self.signs).transpose(0, 1).flatten(0, 1)
        bias = self.from_obs.bias.repeat(self._views) - weight @ self.centre
        if self.from_compass is not None:
            bias = bias + self.from_compass
        rows = skipping_zeros(inputs.obs.flatten(0, -2), weight, bias)
        if self.from_action is not None:
            taken = (
                nn.functional.one_hot(inputs.previous, self.shape.n_actions) * ~inputs.first[..., None, None]
            )
            rows.addmm_(taken.flatten(0, -2).float(), self.from_action[self.actions.T].flatten(1))
        if self.from_id is not None:
            rows = (rows.unflatten(0, (-1, len(self.from_id))) + self.from_id.repeat(1, self._views)).flatten(
                0, 1
            )
        if self.from_state is not None:
            from_state = self.from_state(inputs.state).flatten(0, -2).repeat(1, self._views)
            rows = rows + from_state.repeat_interleave(inputs.obs.shape[-2], 0)
        return rows.relu_().unflatten(1, (self._views, -1))

    def _scores(self, features: Tensor) -> Tensor:
        """Each view scores every action as it looks from there."""
        if self.role.kind == "actor":
            weight = self.head.weight[self.actions.T].flatten(1)  # [A, V H]
            bias = self.head.bias[self.actions].mean(0)
        else:
            weight = self.head.weight.repeat(1, self._views)
            bias = self.head.bias
        return nn.functional.linear(features, weight * self._views**-0.5, bias)
