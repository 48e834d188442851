"""`--convolve`: a first layer that reads an observation's pictures and grids with convolutions."""

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.nets.layers import linear
from ptmc_agents.nets.shape import Shape
from ptmc_envs import InputError
from ptmc_envs.structure import Feature

FIRST_CHANNELS = 16
LATER_CHANNELS = 32
LARGE_SIDE = 48  # from which the first convolution takes strides of 4, as for Atari (Mnih et al. 2015)
FINAL_SIDE = 8  # to which the picture is halved


class ConvolutionEncoder(nn.Module):
    """Maps observations [..., obs_dim] to [..., width]. Each grid has convolutions of its own.

    Their outputs and the observation's other features then pass through one linear layer.

    Args:
        shape: The task's sizes and structure.
        width: The size of the output.
    """

    plain_entries: Tensor

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        grids = shape.grids
        if not grids:
            raise InputError(
                "'convolve' needs a picture or a grid in the observation, and this task has none"
            )
        self.readers = nn.ModuleList(_GridReader(grid) for grid in grids)
        is_plain = np.ones(shape.obs_dim, bool)
        for grid in grids:
            is_plain[grid.entries()] = False
        self.register_buffer("plain_entries", torch.from_numpy(np.flatnonzero(is_plain)), persistent=False)
        blank = torch.zeros(1, shape.obs_dim)
        self.output = linear(self._read(blank).shape[-1], width)

    def forward(self, obs: Tensor) -> Tensor:
        """Return the first hidden layer, before its ReLU.

        Args:
            obs: [..., obs_dim].
        """
        return self.output(self._read(obs.flatten(0, -2))).unflatten(0, obs.shape[:-1])

    def _read(self, rows: Tensor) -> Tensor:
        from_grids = [reader(rows) for reader in self.readers]
        return torch.cat([*from_grids, rows[:, self.plain_entries]], -1)


class _GridReader(nn.Module):
    """Maps rows [R, obs_dim] to the flattened feature maps of one grid."""

    def __init__(self, grid: Feature) -> None:
        super().__init__()
        self.grid = grid
        side = max(grid.shape)
        if min(grid.shape) >= LARGE_SIDE:
            convolutions = [nn.Conv2d(grid.channels, FIRST_CHANNELS, kernel_size=8, stride=4, padding=2)]
            side //= 4
        else:
            convolutions = [nn.Conv2d(grid.channels, FIRST_CHANNELS, kernel_size=3, padding=1)]
        while side > FINAL_SIDE:
            channels = convolutions[-1].out_channels
            convolutions.append(nn.Conv2d(channels, LATER_CHANNELS, kernel_size=3, stride=2, padding=1))
            side = (side + 1) // 2
        self.layers = nn.Sequential()
        for convolution in convolutions:
            self.layers.extend([convolution, nn.ReLU()])

    def forward(self, rows: Tensor) -> Tensor:
        grid = self.grid
        cells = rows[:, grid.start : grid.start + grid.size]
        if grid.channels_last:
            pictures = cells.unflatten(1, (*grid.shape, grid.channels)).movedim(-1, 1)
        else:
            pictures = cells.unflatten(1, (grid.channels, *grid.shape))
        return self.layers(pictures).flatten(1)
