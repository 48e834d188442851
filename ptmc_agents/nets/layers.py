"""Small building blocks."""

import itertools

import torch
from torch import Tensor, nn


def linear(inputs: int, outputs: int, gain: float = 2**0.5, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers from each size to the next, with ReLUs between them."""
    layers = [layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class ParallelLinear(nn.Module):
    """K separate linear layers: [..., K, inputs] -> [..., K, outputs]. `gain` scales their first weights."""

    def __init__(self, count: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain * inputs**-0.5
        self.weight = nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -3).transpose(0, 1)
        return torch.baddbmm(self.bias, rows, self.weight).transpose(0, 1).unflatten(0, x.shape[:-2])


def parallel_mlp(count: int, *sizes: int) -> nn.Sequential:
    """K separate MLPs on one input: [..., sizes[0]] -> [..., K, sizes[-1]]."""
    layers: list[nn.Module] = [nn.Linear(sizes[0], count * sizes[1]), nn.Unflatten(-1, (count, sizes[1]))]
    for pair in itertools.pairwise(sizes[1:]):
        layers += [nn.ReLU(), ParallelLinear(count, *pair)]
    return nn.Sequential(*layers)


class IdentityMlp(nn.Module):
    """Two hidden layers, each of which is also told the agent's index if `n_agents` is given."""

    def __init__(self, inputs: int, width: int, outputs: int, n_agents: int = 0) -> None:
        super().__init__()
        self.hidden = nn.ModuleList([nn.Linear(inputs, width), nn.Linear(width, width)])
        self.from_id = nn.Parameter(0.1 * torch.randn(2, n_agents, width)) if n_agents else None
        self.head = nn.Linear(width, outputs)

    def forward(self, x: Tensor, agent: Tensor) -> Tensor:
        for k, layer in enumerate(self.hidden):
            x = layer(x)
            if self.from_id is not None:
                x += nn.functional.embedding(agent, self.from_id[k])
            x = x.relu_()
        return self.head(x)


def unroll(cell: nn.GRUCell, inputs: Tensor, first: Tensor, memory: Tensor) -> Tensor:
    """The memory after each of `inputs` [T, B, N, size]. It is cleared where `first` [T, B] is true."""
    memories = []
    for step, goes_on in zip(inputs, ~first[..., None, None], strict=True):
        memory = cell(step.flatten(0, 1), (memory * goes_on).flatten(0, 1)).view_as(memory)
        memories.append(memory)
    return torch.stack(memories)
