"""The first layer on a kind of row. Shapes: R rows, V vectors of a row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.units.named import NamedLinear
from ptmc_agents.nets.units.reading import Reading, Terms

TINY = 1e-8  # added to a squared length, so that a vector of zero has a direction and a gradient of zero


class Vectors(NamedTuple):
    """V vectors of each of R rows.

    Attributes:
        x: [R, V].
        y: [R, V].
        length: [R, V], never quite 0.
    """

    x: Tensor
    y: Tensor
    length: Tensor

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> "Vectors":
        """Return vectors with their lengths.

        Args:
            x: [R, V].
            y: [R, V].
        """
        return cls(x, y, torch.addcmul(x * x + TINY, y, y).sqrt_())

    def inputs(self, compass: bool) -> Sequence[Tensor]:
        """Return what a layer may read of them, in the order of `vector_inputs`.

        Args:
            compass: Whether it may read their x and y, which turns do change.
        """
        return (self.length, self.x, self.y) if compass else (self.length,)


def vector_inputs(vectors: Sequence[str], compass: bool) -> tuple[list[str], list[str]]:
    """Return the names of the lengths of some vectors, and of the components that a layer may read.

    Args:
        vectors: The vectors' names.
        compass: Whether it may read any component.
    """
    components = [f"{axis} of {name}" for axis in "xy" for name in vectors] if compass else []
    return [f"length of {name}" for name in vectors], components


class Reader(nn.Module):
    """A linear layer on a row's scalars, the lengths of its vectors, and further inputs.

    Every scalar is a fixed sum of columns. Those sums are folded into the layer's weights, so that a type's
    forty data cost no more than its one-hot does.

    Args:
        reading: What a row holds.
        columns: How many columns a row has.
        further: The names of the inputs that the caller adds.
        outputs: The size of the layer's output.
        compass: Whether it also reads the x and y of each vector. Their weights start at zero.

    Attributes:
        entries: Where each row's columns are in the observation or state, [rows, columns].
        vector_names: The name of each vector.
        length: The unit in which places are measured: half the side of the map that it was first made for.
            It is stored with the weights, so that distances mean the same on any other map.
    """

    entries: Tensor
    to_scalars: Tensor
    to_vectors: Tensor
    vector_shift: Tensor
    length: Tensor

    def __init__(
        self, reading: Reading, columns: int, further: Sequence[str], outputs: int, compass: bool
    ) -> None:
        super().__init__()
        self.vector_names = list(reading.vectors)
        self._compass = compass
        entries = torch.tensor(np.array(reading.entries, np.int64).T).contiguous()
        self.register_buffer("entries", entries, persistent=False)
        self.register_buffer("to_scalars", _matrix(list(reading.scalars.values()), columns), persistent=False)
        axes = [vector[axis] for axis in (0, 1) for vector in reading.vectors.values()]
        self._to_task_vectors = _matrix(axes, columns)
        self._places = [axis for axis, name in enumerate(2 * self.vector_names) if name in reading.positions]
        sides = self._to_task_vectors[:-1, self._places].flatten().tolist()
        self.register_buffer("length", torch.tensor(max(sides, default=2.0) / 2))
        self._measure_places()

        lengths, components = vector_inputs(self.vector_names, compass)
        names = [*reading.scalars, *lengths, *components, *further]
        self.layer = NamedLinear(names, outputs, columns + len(lengths) + len(further), silent=components)

    def vectors(self, rows: Tensor) -> Vectors:
        """Return the vectors of some rows.

        Args:
            rows: [R, columns].
        """
        x, y = torch.addmm(self.vector_shift, self.to_vectors, rows.T).T.tensor_split(2, 1)
        return Vectors.of(x, y)

    def forward(self, rows: Tensor, vectors: Vectors, *further: Tensor) -> Tensor:
        """Return the layer's outputs, [R, outputs].

        Args:
            rows: [R, columns].
            vectors: What `vectors` gives for them.
            *further: The caller's inputs, each [R, any number].
        """
        to_scalars = self.to_scalars
        of_scalars, of_others = self.layer.weight.tensor_split([to_scalars.shape[1]])
        of_columns, constant = (to_scalars @ of_scalars).tensor_split([-1])
        inputs = torch.cat([rows, *vectors.inputs(self._compass), *further], 1)
        return torch.addmm(self.layer.bias + constant, inputs, torch.cat([of_columns, of_others]))

    def _measure_places(self) -> None:
        matrix = self._to_task_vectors.clone()
        matrix[:, self._places] /= self.length.cpu()
        matrix = matrix.T.to(self.length.device)
        self.register_buffer("to_vectors", matrix[:, :-1].contiguous(), persistent=False)
        self.register_buffer("vector_shift", matrix[:, -1:].contiguous(), persistent=False)

    @override
    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self._measure_places()


def _matrix(sums: Sequence[Terms], columns: int) -> Tensor:
    """Return [columns + 1, sums], whose last row holds the constant terms."""
    matrix = np.zeros((columns + 1, len(sums)), np.float32)
    for index, terms in enumerate(sums):
        matrix[list(terms), index] = list(terms.values())
    return torch.from_numpy(matrix)
