"""Reading the state's units, for the critic and the mixer.

Shapes: R states, N agents, P rows of units that are present.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.layers import linear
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
from ptmc_agents.nets.units.reader import Reader
from ptmc_agents.nets.units.reading import Reading
from ptmc_agents.settings import NetworkSettings
from ptmc_envs.structure import Structure

ALLIES = "ally_0"
# How far a unit adds to another's crowding, in halves of the map's side: about a melee and a shot in combat.
CROWD_RADII = (0.16, 0.5)
RELATIONS = ("nearest", *(f"crowd within {radius}" for radius in CROWD_RADII))
FAR = 1e3  # where absent units are put


class Team(NamedTuple):
    """What a `StateEncoder` makes of R states.

    Attributes:
        context: [R, width].
        owner: The state of each living agent, [P].
        place: Its place among the R N agents, [P].
        features: Its features, which know the context, [P, unit_width].
    """

    context: Tensor
    owner: Tensor
    place: Tensor
    features: Tensor


def has_agent_rows(shape: Shape) -> bool:
    """Return whether a task's state has a row for each agent, which a `StateEncoder` needs.

    Args:
        shape: The task's sizes and structure.
    """
    return bool(shape.structure and shape.structure.state.side("ally"))


class StateEncoder(nn.Module):
    """Pools the state's units, each with how near and how crowded every group is around it.

    Args:
        shape: The task's sizes and structure.
        settings: `width`, `unit_width` and `compass` choose the layers.
        state_dim: The length of the state.
    """

    def __init__(self, shape: Shape, settings: NetworkSettings, state_dim: int) -> None:
        super().__init__()
        arrangement = (shape.structure or Structure()).state
        self._n_agents = shape.n_agents
        self._layer_norm = settings.layer_norm
        groups = named_groups(arrangement)
        readings = {name: Reading(shape, units.count) for name, units in groups.items()}
        for name, reading in readings.items():
            reading.add_units(groups[name])
        # For each group whose rows have a position, which of their vectors it is.
        self._placed = {
            name: list(reading.vectors).index(reading.positions[0])
            for name, reading in readings.items()
            if reading.positions
        }
        relations = [f"{name} {relation}" for name in self._placed for relation in RELATIONS]
        self._groups: dict[str, GroupEncoder] = {}
        for name, units in groups.items():
            further = relations if name in self._placed else []
            self._groups[name] = GroupEncoder(units, readings[name], further, settings)
        self.groups = nn.ModuleDict(self._groups)

        rest = Reading(shape)
        rest.add_rest(arrangement, state_dim)
        summaries = [number for name in groups for number in summary_names(name, settings.unit_width)]
        self.first = Reader(rest, len(rest.entries), summaries, settings.width, settings.compass)
        self.middle = linear(settings.width, settings.width)
        self.from_row = linear(settings.unit_width, settings.unit_width, 1.0, bias=False)
        self.from_context = linear(settings.width, settings.unit_width, 1.0)

    def forward(self, states: Tensor) -> Team:
        """Run the network.

        Args:
            states: [R, state_dim].
        """
        count = len(states)
        every = torch.arange(count, device=states.device)
        rows = {name: group.find(states, every) for name, group in self._groups.items()}
        relations = self._relations(rows, count)
        features = {name: group(rows[name], *relations.get(name, ())) for name, group in self._groups.items()}
        summaries = [summarise(features[name], rows[name].owner, count)[0] for name in self._groups]
        rest = states[:, self.first.entries.flatten()]
        first = rectified(self.first(rest, self.first.vectors(rest), *summaries), self._layer_norm)
        context = rectified(self.middle(first), self._layer_norm)

        allies = rows[ALLIES]
        hidden = self.from_row(features[ALLIES]) + packing.spread(self.from_context(context), allies.owner)
        return Team(context, allies.owner, allies.owner * self._n_agents + allies.slot, hidden.relu_())

    @torch.no_grad()
    def _relations(self, rows: dict[str, Rows], count: int) -> dict[str, list[Tensor]]:
        """Return, for each group with positions, its rows' relations [P, 3] to each such group."""
        places = {
            name: torch.stack([rows[name].vectors.x[:, vector], rows[name].vectors.y[:, vector]])
            for name, vector in self._placed.items()
        }
        relations: dict[str, list[Tensor]] = {name: [] for name in places}
        for other, others_places in places.items():
            others = rows[other]
            by_slot = others_places.new_full((2, self._groups[other].units.count, count), FAR)
            by_slot[:, others.slot, others.owner] = others_places
            for name, own_places in places.items():
                x, y = by_slot.index_select(2, rows[name].owner) - own_places[:, None]
                distances = (x * x).addcmul_(y, y).sqrt_()  # [the other group's rows, P]
                if name == other:
                    distances.scatter_(0, others.slot[None], FAR)
                crowds = [
                    torch.rsub(distances, 1, alpha=1 / radius).relu_().sum(0).log1p_()
                    for radius in CROWD_RADII
                ]
                relations[name].append(torch.stack([2 * distances.amin(0).clamp_(max=1), *crowds], 1))
        return relations


class TeamCritic(Network):
    """A critic that reads the state alone: a value for the team, plus a term for each living agent.

    Args:
        shape: The task's sizes and structure.
        settings: `width`, `unit_width` and `compass` choose the layers.
        role: What the network is for.
    """

    def __init__(self, shape: Shape, settings: NetworkSettings, role: Role) -> None:
        super().__init__(shape, settings, role)
        self.encoder = StateEncoder(shape, settings, role.state_dim)
        self.head = linear(settings.width, role.outputs, role.gain)
        self.own_head = linear(settings.unit_width, role.outputs, 0.1 * role.gain)

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        agents = inputs.obs.shape[:-1]
        assert inputs.state is not None
        team = self.encoder(inputs.state.flatten(0, -2))
        shared = self.head(team.context).repeat_interleave(agents[-1], 0)
        scores = shared.index_put((team.place,), self.own_head(team.features), accumulate=True)
        features = team.context.view(*agents[:-1], 1, -1).expand(*agents, -1)
        return Outputs(scores.unflatten(0, agents), features, scores.new_empty(*agents, 0))
