"""Small building blocks of networks."""

import itertools

import torch
from torch import Tensor, nn

RELU_GAIN = 2**0.5


def linear(inputs: int, outputs: int, gain: float = RELU_GAIN, bias: bool = True) -> nn.Linear:
    """Make a linear layer with orthogonal weights and a bias of zero.

    Args:
        inputs: The size of its input.
        outputs: The size of its output.
        gain: The scale of its first weights.
        bias: Whether it has a bias.
    """
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def mlp(*sizes: int) -> nn.Sequential:
    """Make linear layers from each size to the next, with ReLUs between them.

    Args:
        *sizes: The size of the input, of each hidden layer, and of the output.
    """
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class ParallelLinear(nn.Module):
    """K separate linear layers, such as one for each agent.

    Args:
        count: K.
        inputs: The size of each one's input.
        outputs: The size of each one's output.
        gain: The scale of their first weights, relative to PyTorch's default.
    """

    def __init__(self, count: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain * inputs**-0.5
        self.weight = nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, 1, outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply each layer to its own input, and return [..., K, outputs].

        Args:
            inputs: [..., K, inputs].
        """
        by_layer = inputs.flatten(0, -3).transpose(0, 1)
        outputs = torch.baddbmm(self.bias, by_layer, self.weight)
        return outputs.transpose(0, 1).unflatten(0, inputs.shape[:-2])

    def apply_all(self, rows: Tensor) -> Tensor:
        """Apply every layer to every row, and return [K, outputs, R].

        Args:
            rows: [R, inputs].
        """
        weight = self.weight.mT
        bias = self.bias.mT
        stacked = torch.addmm(bias.flatten(0, 1), weight.flatten(0, 1), rows.T)
        return stacked.unflatten(0, weight.shape[:2])


def parallel_mlp(count: int, *sizes: int) -> nn.Sequential:
    """Make K separate MLPs on one input, from [..., sizes[0]] to [..., K, sizes[-1]].

    Args:
        count: K.
        *sizes: The size of the input, of each hidden layer, and of the output.
    """
    layers: list[nn.Module] = [nn.Linear(sizes[0], count * sizes[1]), nn.Unflatten(-1, (count, sizes[1]))]
    for inputs, outputs in itertools.pairwise(sizes[1:]):
        layers += [nn.ReLU(), ParallelLinear(count, inputs, outputs)]
    return nn.Sequential(*layers)


class IdentityMlp(nn.Module):
    """An MLP with two hidden layers, each of which may also be told the agent's index.

    Args:
        inputs: The size of its input.
        width: The size of each hidden layer.
        outputs: The size of its output.
        n_agents: The size of the team, or 0 for a network that is blind to the index.
    """

    def __init__(self, inputs: int, width: int, outputs: int, n_agents: int = 0) -> None:
        super().__init__()
        self.hidden = nn.ModuleList([nn.Linear(inputs, width), nn.Linear(width, width)])
        self.from_id = nn.Parameter(0.1 * torch.randn(2, n_agents, width)) if n_agents else None
        self.head = nn.Linear(width, outputs)

    def forward(self, rows: Tensor, agent: Tensor) -> Tensor:
        """Return the outputs, [R, outputs].

        Args:
            rows: [R, inputs].
            agent: The index of each row's agent, [R].
        """
        for depth, layer in enumerate(self.hidden):
            rows = layer(rows)
            if self.from_id is not None:
                rows += nn.functional.embedding(agent, self.from_id[depth])
            rows = rows.relu_()
        return self.head(rows)


def unroll(cell: nn.GRUCell, inputs: Tensor, first: Tensor, memory: Tensor) -> Tensor:
    """Run a GRU along T steps, and return its memory after each, [T, B, N, memory_size].

    Args:
        cell: The GRU.
        inputs: [T, B, N, size].
        first: [T, B], true where an episode begins. The memory is cleared there.
        memory: The memory before the first step, [B, N, memory_size].
    """
    memories = []
    for step, goes_on in zip(inputs, ~first[..., None, None], strict=True):
        kept = memory * goes_on
        memory = cell(step.flatten(0, 1), kept.flatten(0, 1)).view_as(memory)
        memories.append(memory)
    return torch.stack(memories)
