"""Layers whose inputs have names, so that their weights carry over to a task with other inputs."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn

from ptmc_agents.nets.layers import RELU_GAIN


class NamedLinear(nn.Module):
    """A linear layer with a name for each input.

    Args:
        names: The name of each input.
        outputs: The size of its output.
        fan_in: How many inputs the first weights are scaled for. With 0 that is all of them.
        silent: The inputs whose weights start at zero.

    Attributes:
        weight: [inputs, outputs].
    """

    def __init__(
        self, names: Sequence[str], outputs: int, fan_in: int = 0, silent: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.names = list(names)
        heard = torch.tensor([name not in silent for name in names], dtype=torch.float32)
        deviation = RELU_GAIN / max(fan_in or len(names) - len(silent), 1) ** 0.5
        self.weight = nn.Parameter(deviation * torch.randn(len(names), outputs) * heard[:, None])
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Tensor) -> Tensor:
        """Return the outputs, [R, outputs].

        Args:
            rows: [R, inputs].
        """
        return torch.addmm(self.bias, rows, self.weight)

    def weight_for(self, names: Sequence[str]) -> Tensor:
        """Return the weights [len(names), outputs] of some inputs. One that it does not have gets zeros.

        Args:
            names: The inputs.
        """
        by_name = dict(zip(self.names, self.weight.detach(), strict=True))
        nothing = self.weight.new_zeros(self.weight.shape[1])
        return torch.stack([by_name.get(name, nothing) for name in names])


def numbered(name: str, count: int) -> list[str]:
    """Return a name for each of several inputs of one kind.

    Args:
        name: What they are.
        count: How many there are.
    """
    return [f"{name} {number}" for number in range(count)]


def carry_over(source: nn.Module, target: nn.Module) -> bool:
    """Copy a network's weights into one for another task, and return whether they all found their place.

    Inputs that only the target has get weights of zero, and layers that only it has stay as they are.

    Args:
        source: A trained network.
        target: A network made with the same settings. It is unchanged if the weights do not fit.
    """
    given = source.state_dict()
    layers = dict(source.named_modules())
    for path, layer in target.named_modules():
        known = layers.get(path)
        if isinstance(layer, NamedLinear) and isinstance(known, NamedLinear):
            given[f"{path}.weight"] = known.weight_for(layer.names)
    wanted = target.state_dict()
    shared = {name: weights for name, weights in given.items() if name in wanted}
    if any(weights.shape != wanted[name].shape for name, weights in shared.items()):
        return False
    target.load_state_dict(shared, strict=False)
    return True
