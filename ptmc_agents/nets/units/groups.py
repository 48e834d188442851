"""One small network for every row of a group of units, and what each owner gathers from its rows."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ptmc_agents.nets.layers import linear
from ptmc_agents.nets.units import packing
from ptmc_agents.nets.units.named import numbered
from ptmc_agents.nets.units.reader import Reader, Vectors
from ptmc_agents.nets.units.reading import Reading
from ptmc_agents.settings import NetworkSettings
from ptmc_envs.structure import Arrangement, Units


class Rows(NamedTuple):
    """The P rows of a group that are present.

    Attributes:
        owner: Which of the L observers or states each belongs to, [P].
        slot: Its place in its group, [P].
        columns: What it holds, [P, columns].
        vectors: Its vectors.
    """

    owner: Tensor
    slot: Tensor
    columns: Tensor
    vectors: Vectors


class GroupEncoder(nn.Module):
    """Two layers on each present row of a group.

    Args:
        units: The group.
        reading: What each of its rows holds.
        further: The names of the inputs that the caller adds to each row.
        settings: `unit_width`, `layer_norm` and `compass` choose the layers.
    """

    flags: Tensor

    def __init__(
        self, units: Units, reading: Reading, further: Sequence[str], settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.units = units
        self._layer_norm = settings.layer_norm
        width = settings.unit_width
        self.reader = Reader(reading, len(reading.entries), further, width, settings.compass)
        self.middle = linear(width, width)
        flags = units.entries(units.present)[:, 0].tolist() if units.present else []
        self.register_buffer("flags", torch.tensor(flags, dtype=torch.int64), persistent=False)

    def find(self, values: Tensor, owners: Tensor) -> Rows:
        """Return the rows that are present.

        Args:
            values: Observations or states, [R, size].
            owners: Which of them to look in, [L].
        """
        if self.units.present:
            owner, slot = packing.present_rows(values, owners, self.flags)
        else:
            every = torch.arange(owners.shape[0] * self.units.count, device=values.device)
            owner = every // self.units.count
            slot = every % self.units.count
        columns = packing.gather_rows(values, owners.index_select(0, owner), slot, self.reader.entries)
        return Rows(owner, slot, columns, self.reader.vectors(columns))

    def forward(self, rows: Rows, *further: Tensor) -> Tensor:
        """Return each row's features, [P, unit_width].

        Args:
            rows: The rows.
            *further: The caller's inputs, each [P, any number].
        """
        hidden = rectified(self.reader(rows.columns, rows.vectors, *further), self._layer_norm)
        return self.middle(hidden).relu_()


def rectified(hidden: Tensor, layer_norm: bool) -> Tensor:
    """Return the ReLU of a layer's outputs, which it may overwrite.

    Args:
        hidden: [R, size].
        layer_norm: Whether each row is first given a mean of 0 and a deviation of 1.
    """
    if layer_norm:
        hidden = nn.functional.layer_norm(hidden, hidden.shape[-1:])
    return hidden.relu_()


def summarise(features: Tensor, owner: Tensor, owners: int) -> tuple[Tensor, Tensor]:
    """Pool each owner's rows.

    Args:
        features: Each row's, [P, unit_width].
        owner: Each row's owner, [P].
        owners: The number of owners, L.

    Returns:
        The sum beside the maximum, [L, 2 unit_width], and the factor [L] on the sum. That is one over the
        root of the number of rows, so the sum still shows how many there are, but a crowd does not swamp it.
    """
    weight = features.new_ones(owners).scatter_add_(0, owner, features.new_ones(owner.shape[0])).rsqrt_()
    return packing.pooled(features, owner, weight), weight


def summary_names(group: str, width: int) -> list[str]:
    """Return the name of each number that `summarise` gives.

    Args:
        group: The group's name.
        width: The number of features of a row.
    """
    return numbered(f"{group} sum", width) + numbered(f"{group} maximum", width)


def named_groups(arrangement: Arrangement) -> dict[str, Units]:
    """Return the groups of allies and of opponents, each under a name that is the same on every map.

    Args:
        arrangement: What an observation or a state holds.
    """
    return {
        f"{side}_{number}": units
        for side in ("ally", "opponent")
        for number, units in enumerate(arrangement.side(side))
    }
