"""The network that all agents share, as actor, critic or Q-function."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ptmc_agents import plugins
from ptmc_agents.nets.layers import linear, unroll
from ptmc_agents.nets.sparse import skipping_zeros
from ptmc_agents.settings import NetworkSettings
from ptmc_envs import InputError, TaskSpec


class Shape(NamedTuple):
    """What a trained network needs of a task. Two tasks that agree on it can share weights."""

    features: list[list]  # the name and size of each observation block
    actions: list[str]
    n_agents: int

    @classmethod
    def of(cls, task: TaskSpec) -> "Shape":
        return cls([[b.name, b.size] for b in task.obs.blocks], list(task.actions), task.n_agents)

    @property
    def obs_dim(self) -> int:
        return sum(size for _, size in self.features)

    def mismatch(self, task: "Shape", per_agent: bool) -> str | None:
        """Why weights for this shape do not fit `task`, if they do not."""
        if self.features != task.features:
            pairs = zip([*self.features, None], [*task.features, None], strict=False)
            own, other = next(pair for pair in pairs if pair[0] != pair[1])
            return (
                f"its observation layout has {self.obs_dim} features and the task's {task.obs_dim}; "
                f"they first differ at block {own} against {other}"
            )
        if self.actions != task.actions:
            return f"its actions are {self.actions} and the task's {task.actions}"
        if per_agent and self.n_agents != task.n_agents:
            return f"it has weights for {self.n_agents} agents and the task has {task.n_agents}"
        return None


class AgentNet(nn.Module):
    """Inputs -> linear, ReLU -> (linear, ReLU) or GRU -> linear.

    The id, the last action and the state each add a term to the first layer. That equals joining them
    to the observation, without the copy.
    """

    latent_size = 0

    def __init__(
        self, shape: Shape, settings: NetworkSettings, outputs: int, gain: float, state_dim: int = 0
    ) -> None:
        super().__init__()
        width = settings.width
        self.memory_size = width if settings.network == "gru" else 0
        self.per_agent = settings.agent_id  # some weights belong to one agent, so the team's size is fixed
        self.from_obs = _encoder(settings.encoder, shape.obs_dim, width)
        self.from_state = linear(state_dim, width, 1.0, bias=False) if state_dim else None
        self.from_id = nn.Parameter(0.1 * torch.randn(shape.n_agents, width)) if settings.agent_id else None
        # Zero at first, so that an action never taken in pre-training tells the teacher nothing.
        self.from_action = (
            nn.Parameter(torch.zeros(len(shape.actions), width)) if settings.last_action else None
        )
        self.middle = nn.GRUCell(width, width) if self.memory_size else linear(width, width)
        self.head = linear(width, outputs, gain)
        self.extra = nn.ModuleDict()  # a subclass's linear terms beside `head`, which a hand-over shrinks

    def encode(
        self, obs: Tensor, previous: Tensor, first: Tensor, memory: Tensor, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The last hidden layer [T, B, N, width] and the memory after each step [T, B, N, memory_size].

        `obs` is [T, B, N, obs_dim], `previous` the last actions [T, B, N], `state` [T, B, state_dim] and
        `memory` [B, N, memory_size]. Where `first` [T, B] is true an episode begins, with neither a
        memory nor a last action.
        """
        # The layers work on flat rows: changing a view in place would cost autograd two more copies.
        agents = obs.shape[:-1]
        if type(self.from_obs) is nn.Linear:
            x = skipping_zeros(self.from_obs, obs.flatten(0, -2))
        else:  # a user's encoder may need its output for its gradient
            x = self.from_obs(obs).flatten(0, -2).clone()
        if self.from_id is not None or self.from_action is not None:
            x.addmm_(*self._one_hots(previous, first))
        if self.from_state is not None:
            x = (x.unflatten(0, agents) + self.from_state(state).unsqueeze(-2)).relu_().flatten(0, -2)
        else:
            x = x.relu_()
        if isinstance(self.middle, nn.GRUCell):
            x = unroll(self.middle, x.unflatten(0, agents), first, memory)
            return x, x
        return self.middle(x).relu_().unflatten(0, agents), x.new_empty(*agents, 0)

    def _one_hots(self, previous: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's last action and id [R, K], and their weights [K, width]. An embedding is far slower."""
        weights = torch.cat([table for table in (self.from_action, self.from_id) if table is not None])
        codes = weights.new_zeros(*previous.shape, len(weights))
        if self.from_action is not None:
            codes.scatter_(-1, previous.unsqueeze(-1), 1).mul_(~first[..., None, None])
        if self.from_id is not None:
            codes[..., -len(self.from_id) :].diagonal(dim1=-2, dim2=-1).fill_(1)
        return codes.flatten(0, -2), weights

    def score(self, hidden: Tensor, latent: Tensor | None = None) -> Tensor:
        """The outputs [..., N, outputs]. Evaluation gives no `latent` [..., latent_size]."""
        return self.head(hidden)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs and the memories, for the arguments of `encode`."""
        hidden, memories = self.encode(*inputs)
        return self.score(hidden), memories


def _encoder(name: str, obs_dim: int, width: int) -> nn.Module:
    if not name:
        return linear(obs_dim, width)
    encoder = plugins.load("encoder", name, nn.Module)(obs_dim, width)
    given = list(encoder(torch.zeros(2, 3, 5, obs_dim)).shape)
    if given != [2, 3, 5, width]:
        raise InputError(
            f"encoder {name!r} must map [..., {obs_dim}] to [..., {width}]; "
            f"for [2, 3, 5, {obs_dim}] it gave {given}"
        )
    return encoder
