"""The network that all agents share, as actor, critic or Q-function."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ptmc_agents.settings import NetworkSettings
from ptmc_envs import TaskSpec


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

    def mismatch(self, task: "Shape", agent_id: bool) -> str | None:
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
        if agent_id and self.n_agents != task.n_agents:
            return f"it has ids for {self.n_agents} agents and the task has {task.n_agents}"
        return None


def linear(inputs: int, outputs: int, gain: float = 2**0.5, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class AgentNet(nn.Module):
    """Inputs -> linear, ReLU -> (linear, ReLU) or GRU -> linear.

    The id, the last action and the state each add a term to the first layer. That equals joining them
    to the observation, without the copy.
    """

    def __init__(
        self, shape: Shape, settings: NetworkSettings, outputs: int, gain: float, state_dim: int = 0
    ) -> None:
        super().__init__()
        width = settings.width
        self.memory_size = width if settings.network == "gru" else 0
        self.from_obs = linear(shape.obs_dim, width)
        self.from_state = linear(state_dim, width, 1.0, bias=False) if state_dim else None
        self.from_id = nn.Parameter(0.1 * torch.randn(shape.n_agents, width)) if settings.agent_id else None
        # Zero at first, so that an action never taken in pre-training tells the teacher nothing.
        self.from_action = (
            nn.Parameter(torch.zeros(len(shape.actions), width)) if settings.last_action else None
        )
        self.middle = nn.GRUCell(width, width) if self.memory_size else linear(width, width)
        self.head = linear(width, outputs, gain)

    def forward(
        self, obs: Tensor, previous: Tensor, first: Tensor, memory: Tensor, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Outputs [T, B, N, outputs] and the memory after each step [T, B, N, memory_size].

        `obs` is [T, B, N, obs_dim], `previous` the last actions [T, B, N], `state` [T, B, state_dim] and
        `memory` [B, N, memory_size]. Where `first` [T, B] is true an episode begins, with neither a
        memory nor a last action.
        """
        x = self.from_obs(obs)
        if self.from_state is not None:
            x += self.from_state(state).unsqueeze(-2)
        if self.from_id is not None:
            x += self.from_id
        if self.from_action is not None:
            x += nn.functional.embedding(previous, self.from_action) * ~first[..., None, None]
        x = x.relu_()
        if not self.memory_size:
            return self.head(self.middle(x).relu_()), x.new_empty(*x.shape[:-1], 0)
        memories = []
        for step, goes_on in zip(x, ~first[..., None, None], strict=True):
            memory = self.middle(step.flatten(0, 1), (memory * goes_on).flatten(0, 1)).view_as(step)
            memories.append(memory)
        x = torch.stack(memories)
        return self.head(x), x
