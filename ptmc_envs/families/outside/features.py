"""What a Gymnasium space says of the row of numbers that it flattens to: their bounds, and its pictures."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from ptmc_envs.structure import Feature
from ptmc_envs.task.spec import Block, Layout

_SMALLEST_SIDE = 3  # of a picture
_NO_BOUND = 2**31 - 1  # a bound this far out is a type's largest number, written for want of infinity


@dataclass(frozen=True, eq=False)
class Row:
    """The description of a flat row of numbers.

    Attributes:
        low: The least value of each entry, or minus infinity, [size].
        high: The greatest value of each entry, or infinity, [size].
        pictures: The runs of entries that are pictures.
    """

    low: np.ndarray
    high: np.ndarray
    pictures: tuple[Feature, ...] = ()

    @property
    def size(self) -> int:
        """The number of entries."""
        return len(self.low)

    def layout(self, name: str, may_be_blank: bool) -> Layout:
        """One block that holds the whole row, with each entry's own bounds.

        Args:
            name: The block's name.
            may_be_blank: Whether any entry may be 0, as an absent agent's are. "low" and "high" then hold 0,
                and "declared_low" and "declared_high" keep the space's own bounds.
        """
        low = np.minimum(self.low, 0) if may_be_blank else self.low
        high = np.maximum(self.high, 0) if may_be_blank else self.high
        layout = Layout([Block(name, self.size, float(low.min()), float(high.max()))])
        bounds = {"low": low, "high": high, "declared_low": self.low, "declared_high": self.high}
        for attribute, values in bounds.items():
            layout = layout.overriding(attribute, values)
        return layout


def unbounded(size: int) -> Row:
    """A row of which nothing is known.

    Args:
        size: Its number of entries.
    """
    return Row(np.full(size, -math.inf), np.full(size, math.inf))


def describe(space: spaces.Space, name: str) -> Row:
    """The row that `gymnasium.spaces.flatten` makes of a value of this space.

    Args:
        space: Any space of a fixed size, however deeply its Dicts and Tuples are nested.
        name: What to call a picture, before the keys that lead to it.
    """
    return end_to_end([_describe_leaf(leaf, path) for path, leaf in _leaves(space, name)])


def end_to_end(rows: Sequence[Row], prefixes: Sequence[str] = ()) -> Row:
    """Rows laid one after another.

    Args:
        rows: The rows, in order.
        prefixes: For each row, what to put before its pictures' names to keep them apart.
    """
    pictures = []
    start = 0
    for index, row in enumerate(rows):
        prefix = prefixes[index] if prefixes else ""
        for picture in row.pictures:
            pictures.append(
                dataclasses.replace(picture, name=prefix + picture.name, start=start + picture.start)
            )
        start += row.size
    low = np.concatenate([row.low for row in rows])
    high = np.concatenate([row.high for row in rows])
    return Row(low, high, tuple(pictures))


def overlaid(rows: Sequence[Row]) -> Row:
    """A row that can hold any one of these from its start.

    Args:
        rows: The rows. A picture is kept only if all of them have it.
    """
    size = max(row.size for row in rows)
    low = np.full(size, math.inf)
    high = np.full(size, -math.inf)
    for row in rows:
        low[: row.size] = np.minimum(low[: row.size], row.low)
        high[: row.size] = np.maximum(high[: row.size], row.high)
    pictures = tuple(picture for picture in rows[0].pictures if all(picture in row.pictures for row in rows))
    return Row(low, high, pictures)


def _leaves(space: spaces.Space, path: str) -> Iterator[tuple[str, spaces.Space]]:
    """The spaces inside Dicts and Tuples, in the order in which they are flattened."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    for key, part in parts:
        yield from _leaves(part, f"{path}/{key}")


def _describe_leaf(space: spaces.Space, name: str) -> Row:
    box: Any = spaces.flatten_space(space)
    low = np.where(box.low.astype(float) <= -_NO_BOUND, -math.inf, box.low.astype(float))
    high = np.where(box.high.astype(float) >= _NO_BOUND, math.inf, box.high.astype(float))
    shape = space.shape if isinstance(space, spaces.Box | spaces.MultiBinary) else ()
    if len(shape) == 2:
        # A table of floats with a row for each unit has two axes too, but it is seldom square and uniform.
        is_uniform = (low == low[:1]).all() and (high == high[:1]).all()
        is_picture = is_uniform and (box.dtype.kind != "f" or shape[0] == shape[1])
        shape = (1, *shape) if is_picture else ()
    return Row(low, high, _pictures(name, shape))


def _pictures(name: str, shape: tuple[int, ...]) -> tuple[Feature, ...]:
    """The pictures in an array of this shape: its last three axes, once for each frame of a stack."""
    if len(shape) < 3:
        return ()
    first, middle, last = shape[-3:]
    if first != last and middle in (first, last) and min(first, last) >= _SMALLEST_SIDE:
        channels_last = middle == first  # the two equal axes are the sides
    else:
        channels_last = last <= first
    channels, height, width = (last, first, middle) if channels_last else (first, middle, last)
    if min(height, width) < _SMALLEST_SIDE or channels == 0:
        return ()
    size = channels * height * width
    frames = math.prod(shape[:-3])
    return tuple(
        Feature(
            name if frames == 1 else f"{name}/{frame}",
            start=frame * size,
            size=size,
            kind="grid",
            shape=(height, width),
            channels=channels,
            channels_last=channels_last,
        )
        for frame in range(frames)
    )
