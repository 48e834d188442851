"""What actions mean, and the whole declaration of a task. Shapes: N agents, A actions."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError
from ptmc_envs.structure.arrangement import Arrangement
from ptmc_envs.structure.checking import Checked, as_type, require_distinct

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


@dataclass(frozen=True)
class Direction(Checked):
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
class Pointer(Checked):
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
class Structure(Checked):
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
        require_distinct("direction", (direction.vector for direction in self.directions))
        require_distinct("symmetry", self.symmetries)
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
            require_distinct("action", used)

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
                arrangement.require_fit(size, n_allies, sizes_by_kind)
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
        return as_type("structure", fields, cls)
