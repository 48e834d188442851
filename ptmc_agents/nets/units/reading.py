"""Turning declared features into named numbers and vectors, which mean the same on every map."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ptmc_agents.nets.shape import Shape
from ptmc_envs.structure import Arrangement, Feature, Structure, Units

# A type's data run from flags to hundreds of points of health. Each enters as this share of its logarithm.
TYPE_DATA_SHARE = 0.15
CONSTANT = -1  # stands for a column that is always 1
Terms = dict[int, float]  # the weight of each column in a sum


class Reading:
    """Collects the columns of a row, and the named sums of them that a network takes as its inputs.

    Args:
        shape: The task's sizes and structure.
        rows: How many rows are read alike.

    Attributes:
        entries: For each column, its entry in each row of the observation or state, [rows].
        scalars: The numbers that no turn changes, by name.
        vectors: The x and the y of each vector, by name.
        positions: The names of the vectors that are places. They are in the task's own unit of length.
        types: The column that shows each type.
    """

    def __init__(self, shape: Shape, rows: int = 1) -> None:
        self._shape = shape
        self._structure = shape.structure or Structure()
        self._rows = rows
        self.entries: list[np.ndarray] = []
        self.scalars: dict[str, Terms] = defaultdict(dict)
        self.vectors: dict[str, tuple[Terms, Terms]] = {}
        self.positions: list[str] = []
        self.types: dict[str, int] = {}

    def add_units(self, units: Units, prefix: str = "") -> None:
        """Read every feature of a group of rows.

        Args:
            units: The group. One with a single row is read beside each of this reading's rows.
            prefix: Begins each name.
        """
        for feature in units.features:
            columns = self._add_columns(feature.entries(units.count))
            if feature.kind == "type":
                self._add_types(prefix, dict(zip(units.types, columns, strict=True)))
            else:
                self.add_feature(prefix + feature.name, feature, columns)
        if len(units.types) == 1 and all(feature.kind != "type" for feature in units.features):
            self._add_types(prefix, {units.types[0]: CONSTANT})

    def add_rest(self, arrangement: Arrangement, size: int) -> None:
        """Read whatever is not in a row. An entry that the task does not declare is a scalar.

        Args:
            arrangement: What the observation or state holds.
            size: Its length.
        """
        undeclared = np.ones(size, bool)
        for units in arrangement.units:
            for feature in units.features:
                undeclared[feature.entries(units.count)] = False
        for feature in arrangement.features:
            undeclared[feature.entries()] = False
            self.add_feature(feature.name, feature, self._add_columns(feature.entries()))
        for entry in np.flatnonzero(undeclared):
            (column,) = self._add_columns(np.array([[entry]]))
            self.scalars[f"entry {entry}"][column] = 1.0

    def add_feature(self, name: str, feature: Feature, columns: Sequence[int]) -> None:
        """Name what some columns hold.

        Args:
            name: The name, or the beginning of the names.
            feature: Says what kind of thing they hold.
            columns: The columns.
        """
        if feature.kind == "vector":
            self.vectors[name] = ({columns[0]: 1.0}, {columns[1]: 1.0})
        elif feature.kind == "position":
            axes = zip(columns, feature.centre, feature.scale, strict=True)
            x, y = ({column: scale, CONSTANT: -centre * scale} for column, centre, scale in axes)
            self.vectors[name] = (x, y)
            self.positions.append(name)
        elif feature.kind == "directions":
            self._add_directions(name, columns)
        elif feature.kind == "action":
            self._add_actions(name, columns)
        else:
            for number, column in enumerate(columns):
                self.scalars[f"{name} {number}"][column] = 1.0

    def _add_columns(self, entries: np.ndarray) -> range:
        first = len(self.entries)
        self.entries += list(np.broadcast_to(entries, (self._rows, entries.shape[1])).T)
        return range(first, len(self.entries))

    def _add_types(self, prefix: str, columns: dict[str, int]) -> None:
        for name, column in columns.items():
            self.types[prefix + name] = column
            plain_name = name.partition(" (")[0]  # "marine (veteran)" is a marine with other data
            self.scalars[f"{prefix}is {plain_name}"][column] = 1.0
            for datum, value in self._structure.unit_types.get(name, {}).items():
                if value:
                    size = TYPE_DATA_SHARE * math.log1p(abs(value))
                    self.scalars[f"{prefix}type's {datum}"][column] = math.copysign(size, value)

    def _add_directions(self, name: str, columns: Sequence[int]) -> None:
        headings = unit_headings(self._structure).T.tolist()
        x, y = (dict(zip(columns, axis, strict=True)) for axis in headings)
        self.vectors[name] = (x, y)
        self.scalars[f"{name} in all"] = dict.fromkeys(columns, 1 / len(columns))

    def _add_actions(self, name: str, columns: Sequence[int]) -> None:
        for column, kind in zip(columns, action_kinds(self._shape), strict=True):
            self.scalars[f"{name} is {kind}"][column] = 1.0
        if directions := self._structure.directions:
            self._add_directions(name, [columns[direction.action] for direction in directions])


def unit_headings(structure: Structure) -> np.ndarray:
    """Return each of a task's directions at length 1, [directions, 2].

    Args:
        structure: What the task declares.
    """
    headings = np.reshape([direction.vector for direction in structure.directions], (-1, 2))
    return headings / np.linalg.norm(headings, axis=1, keepdims=True)


def action_kinds(shape: Shape) -> list[str]:
    """Return for each action "a direction", "a target", or else its own name.

    Args:
        shape: The task's sizes and structure.
    """
    structure = shape.structure or Structure()
    kinds = list(shape.actions)
    for direction in structure.directions:
        kinds[direction.action] = "a direction"
    for pointer in structure.pointers:
        for action in pointer.actions:
            kinds[action] = "a target"
    return kinds
