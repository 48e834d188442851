"""What an observation or a state holds: features, and rows of units."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError
from ptmc_envs.structure.checking import Checked, require_distinct


@dataclass(frozen=True)
class Feature(Checked):
    """A named run of entries in an observation or a state.

    Attributes:
        name: What it shows. A feature with the same name means the same on every map of a family.
        start: The index of its first entry, in the first row if it belongs to `Units`.
        size: How many entries it has, in one row.
        kind: What the entries are. "scalar": numbers that no turn changes. "vector": the x and y of an
            offset or a velocity. "position": the x and y of a place. "directions": one number for each of
            `Structure.directions`. "type": a one-hot over `Units.types`. "action": a one-hot over the
            actions. "grid": cells in reading order, in which x is the column and y the row.
        stride: In `Units`, how many entries lie from its start in one row to its start in the next.
        centre: Of a position, the value that it has in the middle of the map.
        scale: Of a position, the length of one unit along each axis. `(value - centre) * scale` is the
            vector from the middle of the map.
        shape: Of a grid, its height and width. It turns about its middle, which in an observation is the
            observer.
        cells: Of a grid that leaves cells out, each entry's place in the whole grid, `y * width + x`.
        channels: Of a grid, how many numbers each cell has. They lie as [channels, height, width].
        channels_last: Of a grid, whether they lie as [height, width, channels] instead.
        opponent: Whether it shows opponents, although it is not in a row of them.
    """

    name: str
    start: int
    size: int = 1
    kind: Literal["scalar", "vector", "position", "directions", "type", "action", "grid"] = "scalar"
    stride: int = 0
    centre: tuple[float, float] = (0.0, 0.0)
    scale: tuple[float, float] = (1.0, 1.0)
    shape: tuple[int, int] = (0, 0)
    cells: tuple[int, ...] = ()
    channels: int = 1
    channels_last: bool = False
    opponent: bool = False

    def _validate(self) -> None:
        schema.check("size", self.size, int, low=1)
        if self.kind in ("vector", "position") and self.size != 2:
            raise InputError(f"a {self.kind} has size 2, for x and y, not {self.size}")
        if min(self.scale) <= 0:
            raise InputError(f"'scale' must be above 0, not {self.scale}")
        if self.kind == "grid":
            area = math.prod(self.shape)
            size = self.channels * (len(self.cells) or area)
            if self.size != size:
                raise InputError(f"its 'shape', 'cells' and 'channels' give size {size}, not {self.size}")
            if self.cells and max(self.cells) >= area:
                raise InputError(f"cell {max(self.cells)} is outside a grid of shape {self.shape}")
            require_distinct("cell", self.cells)

    def entries(self, rows: int = 1) -> np.ndarray:
        """The indices of its entries: [rows, size].

        Args:
            rows: The number of units, for a feature of `Units`.
        """
        return self.start + self.stride * np.arange(rows)[:, None] + np.arange(self.size)


@dataclass(frozen=True)
class Units(Checked):
    """Rows that each show one unit with the same features. Their order means nothing to the rules.

    Attributes:
        side: Whose they are. In an observation "own" is the observer's one row, and "ally" has the other
            agents in order, so it leaves the observer out. In a state "ally" has agent i in row i.
        count: The number of rows.
        features: What each row holds.
        present: The feature that is 0 exactly when the unit is dead or unseen. Empty if it never is.
        types: The name of each entry of the rows' "type" feature. Without such a feature, the one type
            that all these units have, or nothing if units have no types.
    """

    side: Literal["own", "ally", "opponent"]
    count: int
    features: tuple[Feature, ...]
    present: str = ""
    types: tuple[str, ...] = ()

    def _validate(self) -> None:
        schema.check("count", self.count, int, low=1, high=1 if self.side == "own" else math.inf)
        require_distinct("feature", (feature.name for feature in self.features))
        require_distinct("type", self.types)
        if self.present and self[self.present].size != 1:
            raise InputError(f"'present' must name a feature of size 1, which {self.present!r} is not")
        one_hots = [feature.size for feature in self.features if feature.kind == "type"]
        if one_hots != [len(self.types)] and (one_hots or len(self.types) > 1):
            raise InputError(f"the types {self.types} need one feature of kind 'type' with an entry for each")
        for feature in self.features:
            if self.count > 1 and feature.stride < feature.size:
                raise InputError(f"{feature.name!r} needs a 'stride', the distance from one row to the next")

    def __getitem__(self, name: str) -> Feature:
        by_name = {feature.name: feature for feature in self.features}
        if name not in by_name:
            raise schema.unknown("feature", name, by_name)
        return by_name[name]

    def entries(self, name: str) -> np.ndarray:
        """The indices of one feature in every row, [count, size], so that `obs[..., entries]` reads it.

        Args:
            name: The feature's name.
        """
        return self[name].entries(self.count)

    def is_of_type(self, values: np.ndarray, names: Iterable[str]) -> np.ndarray:
        """Whether each row shows a unit of one of these types: [..., count] bool.

        Args:
            values: Observations or states, [..., size].
            names: The types to look for.
        """
        wanted = np.isin(self.types, list(names))
        for feature in self.features:
            if feature.kind == "type":
                return values[..., self.entries(feature.name)[:, wanted]].sum(axis=-1) > 0
        return np.full((*values.shape[:-1], self.count), wanted.any())


@dataclass(frozen=True)
class Arrangement(Checked):
    """What an observation or a state holds. Nothing is promised of entries that it leaves out.

    Attributes:
        units: Its groups of rows. The opponents may have several, such as stags and hares.
        features: Whatever is not in a row.
    """

    units: tuple[Units, ...] = ()
    features: tuple[Feature, ...] = ()

    def _validate(self) -> None:
        require_distinct("feature", (feature.name for feature in self.features))
        require_distinct("side", (units.side for units in self.units if units.side != "opponent"))
        for feature in self.features:
            if feature.kind == "type":
                raise InputError(f"{feature.name!r} is a type, so it belongs in Units")

    def side(self, side: str) -> tuple[Units, ...]:
        """The groups of rows of one side, in order.

        Args:
            side: "own", "ally" or "opponent".
        """
        return tuple(units for units in self.units if units.side == side)

    def opponent_entries(self, size: int) -> np.ndarray:
        """Whether each entry shows opponents: [size] bool.

        Args:
            size: The length of the observation or state.
        """
        shown = np.zeros(size, bool)
        for feature, rows, side in self._placed():
            shown[feature.entries(rows)] = feature.opponent or side == "opponent"
        return shown

    def _placed(self) -> list[tuple[Feature, int, str]]:
        """Every feature, with its number of rows and its side."""
        in_rows = [(feature, units.count, units.side) for units in self.units for feature in units.features]
        return in_rows + [(feature, 1, "") for feature in self.features]

    def require_fit(self, size: int, n_allies: int, sizes_by_kind: Mapping[str, int]) -> None:
        """Raise an `InputError` if features overlap, or do not fit the task.

        Args:
            size: The length of the observation or state.
            n_allies: How many ally rows it has, if it has any.
            sizes_by_kind: The size that features of some kinds must have.
        """
        for units in self.side("ally"):
            if units.count != n_allies:
                raise InputError(f"it needs {n_allies} ally rows, not {units.count}")
        taken = np.zeros(size, bool)
        for feature, rows, _ in self._placed():
            last = feature.start + feature.stride * (rows - 1) + feature.size - 1
            if last >= size:
                raise InputError(f"{feature.name!r} reaches entry {last}, but there are only {size}")
            if feature.size != sizes_by_kind.get(feature.kind, feature.size):
                wanted = sizes_by_kind[feature.kind]
                raise InputError(f"{feature.name!r} of kind {feature.kind!r} needs size {wanted}")
            entries = feature.entries(rows)
            if taken[entries].any():
                raise InputError(f"{feature.name!r} shares entry {entries[taken[entries]][0]} with another")
            taken[entries] = True
