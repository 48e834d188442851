"""How a task describes its observation, its state and its actions, as data.

A `Structure` tells a network which entries are rows of units, vectors or grids, which actions are
directions or point at a unit, and which turns and flips leave the rules unchanged. Everything spatial in
one task shares one pair of axes, x and y. Shapes: N agents, A actions.
"""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError

__all__ = ["TURNS", "Arrangement", "Direction", "Feature", "Pointer", "Structure", "Units"]

FORMAT = 1

# Each turn and flip of the plane, as the matrix that multiplies a column (x, y).
TURNS = {
    "turn_90": ((0, -1), (1, 0)),
    "turn_180": ((-1, 0), (0, -1)),
    "turn_270": ((0, 1), (-1, 0)),
    "flip_x": ((-1, 0), (0, 1)),
    "flip_y": ((1, 0), (0, -1)),
    "flip_diagonal": ((0, 1), (1, 0)),
    "flip_antidiagonal": ((0, -1), (-1, 0)),
}


class _Checked:
    """Checks a frozen dataclass's fields against their types, and turns lists and tables into those types."""

    def __post_init__(self) -> None:
        try:
            for declared in dataclasses.fields(self):  # type: ignore[arg-type]
                value = _as_type(declared.name, getattr(self, declared.name), declared.type)
                object.__setattr__(self, declared.name, value)
            self._validate()
        except InputError as error:
            name = f" {self.name!r}" if hasattr(self, "name") else ""
            raise InputError(f"{type(self).__name__}{name}: {error}") from None

    def _validate(self) -> None:
        """Refuse fields that contradict each other."""


def _as_type(name: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`, which may be one of this module's classes or a tuple or dict of other kinds."""
    if isinstance(kind, type) and issubclass(kind, _Checked):
        if isinstance(value, kind):
            return value
        if not isinstance(value, Mapping):
            raise InputError(f"'{name}' takes {kind.__name__}(...) or a table of its fields, not {value!r}")
        schema.require_fields(kind, value, f"{kind.__name__} field")
        return kind(**value)
    if get_origin(kind) is dict:
        table = schema.check(name, value, dict)
        item_kind = get_args(kind)[1]
        return {schema.check(name, key, str): _as_type(key, item, item_kind) for key, item in table.items()}
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple | range | np.ndarray):
            raise InputError(f"'{name}' must be a list, not {value!r}")
        item_kinds = get_args(kind)
        if item_kinds[-1] is not ... and len(value) != len(item_kinds):
            raise InputError(f"'{name}' must hold {len(item_kinds)} values, not {value!r}")
        return tuple(_as_type(name, item, item_kinds[0]) for item in value)
    return schema.check(name, value, kind, low=0 if kind is int else -math.inf)


def _require_distinct(what: str, names: Iterable[object]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{what} {name!r} is declared {count} times")


@dataclass(frozen=True)
class Feature(_Checked):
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
            _require_distinct("cell", self.cells)

    def entries(self, rows: int = 1) -> np.ndarray:
        """The indices of its entries: [rows, size].

        Args:
            rows: The number of units, for a feature of `Units`.
        """
        return self.start + self.stride * np.arange(rows)[:, None] + np.arange(self.size)


@dataclass(frozen=True)
class Units(_Checked):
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
        _require_distinct("feature", (feature.name for feature in self.features))
        _require_distinct("type", self.types)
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
class Arrangement(_Checked):
    """What an observation or a state holds. Nothing is promised of entries that it leaves out.

    Attributes:
        units: Its groups of rows. The opponents may have several, such as stags and hares.
        features: Whatever is not in a row.
    """

    units: tuple[Units, ...] = ()
    features: tuple[Feature, ...] = ()

    def _validate(self) -> None:
        _require_distinct("feature", (feature.name for feature in self.features))
        _require_distinct("side", (units.side for units in self.units if units.side != "opponent"))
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

    def _require_fit(self, size: int, n_allies: int, sizes_by_kind: Mapping[str, int]) -> None:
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


@dataclass(frozen=True)
class Direction(_Checked):
    """An action that moves or faces one way.

    Attributes:
        action: The action's index.
        vector: Which way, as x and y.
    """

    action: int
    vector: tuple[float, float]

    def _validate(self) -> None:
        if not any(self.vector):
            raise InputError(f"action {self.action} has the vector (0, 0), which is no direction")


@dataclass(frozen=True)
class Pointer(_Checked):
    """A run of actions of which action `first_action + k` points at unit k of a side.

    Attributes:
        first_action: The action that points at unit 0.
        side: Whom they point at. Ally k is agent k, which `rows` translates into an observation's row.
        count: The number of units on that side. For allies it is N.
        types: The types of the agents for which the actions have this meaning. Empty means every agent.
        flag: The feature of the observed rows, if any, that shows whether the action is available. For
            agents of other types it says nothing about the row's unit.
    """

    first_action: int
    side: Literal["ally", "opponent"]
    count: int
    types: tuple[str, ...] = ()
    flag: str = ""

    @property
    def actions(self) -> range:
        """The indices of its actions."""
        return range(self.first_action, self.first_action + self.count)

    def rows(self, agent: int) -> np.ndarray:
        """For each of its actions, the row of the target in an observation, or -1 for the observer: [count].

        Args:
            agent: The observer.
        """
        targets = np.arange(self.count)
        if self.side == "opponent":
            return targets
        return np.where(targets == agent, -1, targets - (targets > agent))


@dataclass(frozen=True)
class Structure(_Checked):
    """A task's description of itself, which is `env.unwrapped.task.structure`.

    Attributes:
        obs: What one agent's observation holds.
        state: What the global state holds.
        directions: The actions that are directions.
        pointers: The actions that point at units.
        symmetries: The names in `TURNS` that leave the rules and the map unchanged, apart from the
            breaking of ties. Where episodes start need not be symmetric.
        unit_types: For each type's name, numbers that describe it. A number that is left out is 0. Where
            the two sides' units of one name differ, these are the allies' numbers.
    """

    obs: Arrangement = dataclasses.field(default_factory=Arrangement)
    state: Arrangement = dataclasses.field(default_factory=Arrangement)
    directions: tuple[Direction, ...] = ()
    pointers: tuple[Pointer, ...] = ()
    symmetries: tuple[str, ...] = ()
    unit_types: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict, hash=False)

    def _validate(self) -> None:
        if self.state.side("own"):
            raise InputError("a state has no observer, so it has no 'own' row; the agents are 'ally' rows")
        _require_distinct("direction", (direction.vector for direction in self.directions))
        _require_distinct("symmetry", self.symmetries)
        vectors = {direction.vector for direction in self.directions}
        for name in self.symmetries:
            if name not in TURNS:
                raise schema.unknown("symmetry", name, TURNS)
            if {tuple(np.dot(TURNS[name], vector)) for vector in vectors} != vectors:
                raise InputError(f"{name!r} is no symmetry: it turns a direction into one with no action")
        for pointer in self.pointers:
            self._validate_pointer(pointer)
        for agent_type in self._agent_types() or ("",):
            used = [direction.action for direction in self.directions]
            for pointer in self.pointers:
                if not pointer.types or agent_type in pointer.types:
                    used += pointer.actions
            _require_distinct("action", used)

    def _agent_types(self) -> tuple[str, ...]:
        return tuple(name for units in self.obs.side("own") for name in units.types)

    def _validate_pointer(self, pointer: Pointer) -> None:
        groups = self.obs.side(pointer.side)
        observed = sum(units.count for units in groups) + (pointer.side == "ally")
        if pointer.count != observed:
            raise InputError(f"a pointer has {pointer.count} targets, but the observation shows {observed}")
        for name in pointer.types:
            if name not in self._agent_types():
                raise InputError(f"a pointer is for type {name!r}, which is not among the 'own' row's types")
        for units in groups:
            if pointer.flag and units[pointer.flag].size != 1:
                raise InputError(f"a pointer's flag must have size 1, which {pointer.flag!r} has not")

    def require_fit(self, n_agents: int, n_actions: int, obs_size: int, state_size: int) -> None:
        """Raise an `InputError` if this cannot describe a task of these sizes.

        Args:
            n_agents: The number of agents.
            n_actions: The number of actions of each.
            obs_size: The length of one agent's observation.
            state_size: The length of the state.
        """
        sizes_by_kind = {"action": n_actions, "directions": len(self.directions)}
        parts = (
            ("observation", self.obs, obs_size, n_agents - 1),
            ("state", self.state, state_size, n_agents),
        )
        for name, arrangement, size, n_allies in parts:
            try:
                arrangement._require_fit(size, n_allies, sizes_by_kind)
            except InputError as error:
                raise InputError(f"the structure does not fit the {name}: {error}") from None
        actions = [direction.action for direction in self.directions]
        actions += [action for pointer in self.pointers for action in pointer.actions]
        if max(actions, default=0) >= n_actions:
            raise InputError(f"the structure names action {max(actions)}, but the last is {n_actions - 1}")

    def opponent_actions(self, obs: np.ndarray, n_actions: int) -> np.ndarray:
        """Whether each action points at an opponent: [..., A] bool.

        Args:
            obs: Observations, [..., obs_dim], which show each agent's own type.
            n_actions: The number of actions, A.
        """
        pointing = np.zeros((*obs.shape[:-1], n_actions), bool)
        for pointer in self.pointers:
            if pointer.side == "opponent":
                applies = self.obs.side("own")[0].is_of_type(obs, pointer.types) if pointer.types else True
                pointing[..., pointer.actions] |= applies
        return pointing

    def to_table(self) -> dict[str, Any]:
        """Plain dicts, lists, strings and numbers, which JSON can store and `from_table` reads."""
        return {"format": FORMAT} | json.loads(json.dumps(dataclasses.asdict(self)))

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "Structure":
        """The structure that a table describes. Fields that have a default may be left out.

        Args:
            table: As `to_table` gives it.
        """
        fields = dict(schema.check("structure", table, Mapping))
        version = schema.check("format", fields.pop("format", FORMAT), int, low=1)
        if version > FORMAT:
            raise InputError(
                f"the structure has format {version} and this release reads {FORMAT}; upgrade ptmc"
            )
        return _as_type("structure", fields, cls)
