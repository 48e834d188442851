"""Football's declaration of its players, vectors and directions."""

import math
from typing import Any

from ptmc_envs.families.football.layout import ACTIONS, Observer
from ptmc_envs.structure import Arrangement, Direction, Feature, Structure, Units
from ptmc_envs.task.spec import Layout

_SLANT = math.sqrt(0.5)
# The pitch's y points down.
_HEADINGS = {
    "left": (-1.0, 0.0),
    "top_left": (-_SLANT, -_SLANT),
    "top": (0.0, -1.0),
    "top_right": (_SLANT, -_SLANT),
    "right": (1.0, 0.0),
    "bottom_right": (_SLANT, _SLANT),
    "bottom": (0.0, 1.0),
    "bottom_left": (-_SLANT, _SLANT),
}


def football_structure(observer: Observer, n_agents: int, n_defenders: int) -> Structure:
    """The structure of a match. It declares no symmetry, since the engine promises none.

    Args:
        observer: What lays out its observations and states.
        n_agents: The number of agents.
        n_defenders: The number of opponents, not counting their keeper.
    """
    obs = observer.obs_layout
    seen = [_players("own", 1, "position", obs["own_position"].start, obs["own_direction"].start)]
    if n_agents > 1:
        starts = (obs["teammate_offsets"].start, obs["teammate_directions"].start)
        seen.append(_players("ally", n_agents - 1, "offset", *starts))
    seen += _opponents(obs, "offset", n_defenders)

    state = observer.state_layout
    starts = (state["agent_0_position"].start, state["agent_0_direction"].start)
    everyone = [_players("ally", n_agents, "position", *starts), *_opponents(state, "position", n_defenders)]
    return Structure(
        obs=Arrangement(tuple(seen), _ball(obs, "offset")),
        state=Arrangement(tuple(everyone), _ball(state, "position")),
        directions=tuple(Direction(ACTIONS.index(name), vector) for name, vector in _HEADINGS.items()),
    )


def _place(name: str, place: str, start: int, stride: int = 0) -> Feature:
    """Where something is. `place` is "position" on the pitch, or "offset" from the observer."""
    return Feature(name, start, 2, "position" if place == "position" else "vector", stride)


def _players(
    side: Any, count: int, place: str, place_start: int, direction_start: int, types: tuple[str, ...] = ()
) -> Units:
    where = _place(place, place, place_start, stride=2)
    direction = Feature("direction", direction_start, 2, "vector", stride=2)
    return Units(side, count, (where, direction), types=types)


def _opponents(layout: Layout, place: str, n_defenders: int) -> list[Units]:
    places = layout[f"opponent_{place}s"].start
    directions = layout["opponent_directions"].start
    groups = [_players("opponent", 1, place, places, directions, ("keeper",))]
    if n_defenders:
        groups.append(_players("opponent", n_defenders, place, places + 2, directions + 2, ("defender",)))
    return groups


def _ball(layout: Layout, place: str) -> tuple[Feature, ...]:
    flight = layout["ball_direction"].start
    return (
        _place(f"ball_{place}", place, layout[f"ball_{place}"].start),
        Feature("ball_height", layout["ball_height"].start),
        Feature("ball_direction", flight, 2, "vector"),
        Feature("ball_rise", flight + 2),
    )
