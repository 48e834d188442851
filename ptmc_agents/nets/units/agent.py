"""An agent's network on a task whose observation has rows of units.

Shapes: R agents in all, L of them living, P rows of units that those see, C vectors of an agent, A actions.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.layers import linear, unroll
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units import packing
from ptmc_agents.nets.units.groups import (
    GroupEncoder,
    Rows,
    named_groups,
    rectified,
    summarise,
    summary_names,
)
from ptmc_agents.nets.units.heads import DirectionHead, TargetHead
from ptmc_agents.nets.units.named import NamedLinear, numbered
from ptmc_agents.nets.units.reader import Reader, Vectors, vector_inputs
from ptmc_agents.nets.units.reading import Reading, action_kinds
from ptmc_agents.settings import RECURRENT_NETWORKS, NetworkSettings
from ptmc_envs.structure import Feature, Pointer, Structure, Units

PULLS = 8  # the vectors that an agent gathers from each vector of a group's rows


class _Living(NamedTuple):
    """The L living agents: their places among all R, their indices in the team, and their last actions."""

    places: Tensor
    agent: Tensor
    previous: Tensor  # A where there is none


class _Seen(NamedTuple):
    """What the living agents make of one group."""

    rows: Rows
    features: Tensor  # [P, unit_width]
    bearings: Tensor  # each row's vectors at length 1, [P, 2, vectors]
    summary: Tensor  # [L, 2 unit_width]
    pulls: Tensor  # [2, L, PULLS * vectors]
    action: Tensor  # the action that points at each row, [P]
    is_target: Tensor  # whether that action means this row to this agent, [P]


class _SeenGroup(nn.Module):
    """Reads a group's rows, each beside the observer's own, and gathers features and vectors from them."""

    of_type: Tensor

    def __init__(self, shape: Shape, structure: Structure, units: Units, settings: NetworkSettings) -> None:
        super().__init__()
        self.pointer = next((pointer for pointer in structure.pointers if pointer.side == units.side), None)
        self.is_for_some_types = bool(self.pointer and self.pointer.types)
        same_side = structure.obs.side(units.side)
        self._rows_before = sum(group.count for group in same_side[: same_side.index(units)])
        self._marks_last_target = settings.last_action
        reading = _reading_beside_observer(shape, structure, units)
        self.encoder = GroupEncoder(units, reading, ["last target"] * settings.last_action, settings)
        self.vector_names = [pull for name in reading.vectors for pull in numbered(name, PULLS)]
        self.gates = linear(settings.unit_width, len(self.vector_names), 1.0) if reading.vectors else None
        self.register_buffer("of_type", _type_selector(reading, self.pointer), persistent=False)

    def forward(self, obs: Tensor, living: _Living) -> _Seen:
        owners = living.places.shape[0]
        rows = self.encoder.find(obs, living.places)
        action, is_target = self._pointing(rows, living)
        further = []
        if self._marks_last_target:
            was_target = is_target & (action == living.previous.index_select(0, rows.owner))
            further.append(was_target.float()[:, None])
        features = self.encoder(rows, *further)
        summary, weight = summarise(features, rows.owner, owners)

        x, y, length = rows.vectors
        bearings = torch.stack([x / length, y / length], 1)
        if self.gates is None:
            pulls = summary.new_zeros(2, owners, 0)
        else:
            pulls = packing.pulled(self.gates(features), bearings, rows.owner, weight)
        return _Seen(rows, features, bearings, summary, pulls, action, is_target)

    def _pointing(self, rows: Rows, living: _Living) -> tuple[Tensor, Tensor]:
        if self.pointer is None:
            return rows.slot, torch.zeros_like(rows.slot, dtype=torch.bool)
        action = rows.slot + (self.pointer.first_action + self._rows_before)
        if self.pointer.side == "ally":  # the rows leave the observer out, and the actions do not
            action += rows.slot >= living.agent.index_select(0, rows.owner)
        if not self.is_for_some_types:
            return action, torch.ones_like(action, dtype=torch.bool)
        return action, rows.columns @ self.of_type[:-1] + self.of_type[-1] > 0


class UnitNetwork(Network):
    """Pools the units that an agent sees into a context, and scores each direction and each target from it.

    Its weights depend on neither the number of units nor their order. Without `compass`, turning or
    flipping the observation turns the scores of the directions with it, and changes no other.

    Args:
        shape: The task's sizes and structure.
        settings: `network`, `width`, `unit_width`, `compass`, `agent_id` and `last_action` choose the layers.
        role: What the network is for.
    """

    to_actions: Tensor
    one_hots: Tensor

    def __init__(self, shape: Shape, settings: NetworkSettings, role: Role) -> None:
        super().__init__(shape, settings, role)
        structure = shape.structure or Structure()
        width = settings.width
        self.memory_size = width if settings.network in RECURRENT_NETWORKS else 0
        self.per_agent = settings.agent_id
        # Which ally an action points at depends on the agent's place in the team.
        self.rows_apart = not settings.agent_id and all(each.side != "ally" for each in structure.pointers)
        groups = named_groups(structure.obs)
        self._groups = {name: _SeenGroup(shape, structure, units, settings) for name, units in groups.items()}
        self.groups = nn.ModuleDict(self._groups)
        self._build_context(structure)
        self.from_id = nn.Parameter(0.1 * torch.randn(shape.n_agents, width)) if settings.agent_id else None
        self.from_state = linear(role.state_dim, width, 1.0, bias=False) if role.state_dim else None
        self.middle = nn.GRUCell(width, width) if self.memory_size else linear(width, width)
        self._build_heads(structure)

    def _build_context(self, structure: Structure) -> None:
        shape = self.shape
        settings = self.settings
        reading = Reading(shape)
        self._own_flag = None
        for own in structure.obs.side("own"):
            reading.add_units(own)
            self._own_flag = own[own.present].start if own.present else None
        reading.add_rest(structure.obs, shape.obs_dim)
        columns = len(reading.entries)
        if settings.last_action:
            previous = Feature("previous", 0, shape.n_actions, "action")
            reading.add_feature("last action", previous, range(columns, columns + shape.n_actions))
            columns += shape.n_actions
        self.register_buffer("one_hots", torch.eye(shape.n_actions + 1, shape.n_actions), persistent=False)
        self.own = Reader(reading, columns, [], settings.width, settings.compass)

        pulls = [f"{name} {pull}" for name, group in self._groups.items() for pull in group.vector_names]
        lengths, components = vector_inputs(pulls, settings.compass)
        names = [number for name in self._groups for number in summary_names(name, settings.unit_width)]
        names += lengths
        self.from_groups = NamedLinear(names + components, settings.width, 2 * len(names), components)
        self._vector_names = self.own.vector_names + pulls

    def _build_heads(self, structure: Structure) -> None:
        settings = self.settings
        gain = self.role.gain
        self.directions = None
        self.targets = nn.ModuleDict()
        if self.role.kind == "actor":
            kinds = action_kinds(self.shape)
            # One output is added to every action, so that the others need only tell the actions apart.
            to_actions = [[True] * len(kinds)]
            to_actions += [[kind == each for each in kinds] for kind in dict.fromkeys(kinds)]
            self.head = linear(settings.width, len(to_actions), gain)
            if structure.directions:
                self.directions = DirectionHead(structure, self._vector_names, settings, gain)
                to_actions += self.one_hots[[direction.action for direction in structure.directions]].tolist()
            for name, group in self._groups.items():
                if group.pointer is not None:
                    vectors = self._vector_names if group.vector_names else []
                    self.targets[name] = TargetHead(vectors, settings, gain)
            self.register_buffer("to_actions", torch.tensor(to_actions).float(), persistent=False)
        else:
            self.head = linear(settings.width, self.role.outputs, gain)
        self.score_when_dead = nn.Parameter(torch.zeros(1))

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        agents = inputs.obs.shape[:-1]
        obs = inputs.obs.flatten(0, -2)
        living = self._living(inputs, obs)
        seen = {name: group(obs, living) for name, group in self._groups.items()}
        hidden, vectors = self._first_layer(inputs, obs, living, list(seen.values()))

        def for_all(rows: Tensor) -> Tensor:
            blank = rows.new_zeros(obs.shape[0], rows.shape[1])
            return blank.index_copy(0, living.places, rows).unflatten(0, agents)

        if isinstance(self.middle, nn.GRUCell):
            features = memory = unroll(self.middle, for_all(hidden), inputs.first, inputs.memory)
            context = packing.spread(memory.flatten(0, -2), living.places)
        else:
            context = rectified(self.middle(hidden), self.settings.layer_norm)
            features = for_all(context)
            memory = obs.new_empty(*agents, 0)
        scores = self._scores(context, vectors, seen)
        return Outputs(for_all(scores - self.score_when_dead) + self.score_when_dead, features, memory)

    @torch.no_grad()
    def scale_scores(self, factor: float) -> None:
        """Multiply every score by a factor, for good.

        Args:
            factor: Any number.
        """
        heads = [head for head in self.modules() if isinstance(head, DirectionHead | TargetHead)]
        for weights in (
            self.score_when_dead,
            *self.head.parameters(),
            *(head.output.weight for head in heads),
        ):
            weights.mul_(factor)

    @override
    def move_towards(self, source: Network, share: float) -> None:
        super().move_towards(source, share)
        # Its weights read places in its own unit of length, which may be that of another map.
        lengths = {name: value for name, value in source.state_dict().items() if name.endswith(".length")}
        self.load_state_dict(lengths, strict=False)

    def _living(self, inputs: Inputs, obs: Tensor) -> _Living:
        if self._own_flag is None:
            places = torch.arange(obs.shape[0], device=obs.device)
        else:
            places = obs[:, self._own_flag].nonzero().squeeze(1)
        previous = inputs.previous.masked_fill(inputs.first[..., None], self.shape.n_actions)
        return _Living(places, places % inputs.obs.shape[-2], previous.flatten().index_select(0, places))

    def _first_layer(
        self, inputs: Inputs, obs: Tensor, living: _Living, seen: list[_Seen]
    ) -> tuple[Tensor, Tensor]:
        """Return each living agent's first hidden layer [L, width], and its vectors [2, L, C]."""
        columns = packing.gather_rows(obs, living.places, torch.zeros_like(living.places), self.own.entries)
        if self.settings.last_action:
            columns = torch.cat([columns, self.one_hots.index_select(0, living.previous)], 1)
        own_vectors = self.own.vectors(columns)
        hidden = self.own(columns, own_vectors)
        vectors = torch.stack([own_vectors.x, own_vectors.y])
        if seen:
            pulls = torch.cat([group.pulls for group in seen], 2)
            of_pulls = Vectors.of(*pulls.unbind()).inputs(self.settings.compass)
            hidden += self.from_groups(torch.cat([*(group.summary for group in seen), *of_pulls], 1))
            vectors = torch.cat([vectors, pulls], 2)
        if self.from_id is not None:
            hidden += nn.functional.embedding(living.agent, self.from_id)
        if self.from_state is not None:
            team = living.places // inputs.obs.shape[-2]
            hidden += packing.spread(self.from_state(inputs.state).flatten(0, -2), team)
        return rectified(hidden, self.settings.layer_norm), vectors

    def _scores(self, context: Tensor, vectors: Tensor, seen: dict[str, _Seen]) -> Tensor:
        """Return the living agents' scores, [L, outputs]."""
        parts = self.head(context)
        if self.role.kind != "actor":
            return parts
        if self.directions is not None:
            parts = torch.cat([parts, self.directions(context, vectors)], 1)
        scores = (parts @ self.to_actions).flatten()
        for name, head in self.targets.items():
            group = seen[name]
            rows = [group.rows.owner, group.features, group.bearings, group.action]
            if self._groups[name].is_for_some_types:
                chosen = group.is_target.nonzero().squeeze(1)
                rows = [packing.spread(part, chosen) for part in rows]
            owner, features, bearings, action = rows
            own_scores = head(context, vectors, owner, features, bearings)
            scores = scores.scatter_add(0, owner * self.shape.n_actions + action, own_scores)
        return scores.unflatten(0, (-1, self.shape.n_actions))


def _reading_beside_observer(shape: Shape, structure: Structure, units: Units) -> Reading:
    """Return a group's reading, with the observer's scalars. A row's position becomes an offset from it."""
    reading = Reading(shape, units.count)
    reading.add_units(units)
    row_vectors = list(reading.vectors)
    row_positions = list(reading.positions)
    for own in structure.obs.side("own"):
        reading.add_units(own, "own ")
    for origin in reading.positions[len(row_positions) :][:1]:
        for name in row_positions:
            for terms, origin_terms in zip(reading.vectors[name], reading.vectors[origin], strict=True):
                for column, weight in origin_terms.items():
                    terms[column] = terms.get(column, 0.0) - weight
    reading.vectors = {name: reading.vectors[name] for name in row_vectors}
    return reading


def _type_selector(reading: Reading, pointer: Pointer | None) -> Tensor:
    """Return weights [columns + 1] whose sum over a row is 1 if its observer has one of a pointer's types."""
    selector = torch.zeros(len(reading.entries) + 1)
    for name in pointer.types if pointer else ():
        selector[reading.types[f"own {name}"]] = 1.0
    return selector
