"""The fields of a football scenario file. docs/football.md explains each."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError, field
from ptmc_envs.task.engines.pool import MAX_ENGINES, Patience
from ptmc_envs.task.scenario import MAX_EPISODE_LIMIT, read_points

HALF_LENGTH = 1.0
HALF_WIDTH = 0.42
MAX_OUTFIELD = 10
Role = Literal["CB", "LB", "RB", "DM", "CM", "LM", "RM", "AM", "CF"]


@dataclass(frozen=True)
class Scenario(Patience):
    """A football task. Places are [x, y] on the pitch, and the agents attack the goal at x = 1.

    Attributes:
        attackers: Where each agent starts.
        roles: Each agent's role in the engine.
        defenders: Where each opponent but the keeper starts.
        ball: Where the ball starts.
        full_field: Whether play may enter the agents' own half, and ends when the opponents hold the ball.
        episode_limit: The time limit, in steps.
    """

    attackers: list[list[float]]
    roles: list[str]
    defenders: list[list[float]]
    ball: list[float]
    full_field: bool = False
    switching: bool = field(False, "as in CDS, let a pass to the keeper shuffle who controls whom")
    episode_limit: int = field(150, low=1, high=MAX_EPISODE_LIMIT)
    workers: int = field(0, "processes that share the matches; 0 is one for each core", high=MAX_ENGINES)

    def __post_init__(self) -> None:
        for name, fewest in (("attackers", 1), ("defenders", 0)):
            team = getattr(self, name)
            if not fewest <= len(team) <= MAX_OUTFIELD:
                raise InputError(f"'{name}' must hold {fewest} to {MAX_OUTFIELD} players, not {len(team)}")
            object.__setattr__(self, name, on_pitch(name, team, len(team)))
        object.__setattr__(self, "ball", on_pitch("ball", [self.ball], 1)[0])
        if len(self.roles) != len(self.attackers):
            raise InputError(f"'roles' must name one role for each of the {len(self.attackers)} attackers")
        for role in self.roles:
            schema.check("role", role, Role)
        if not self.full_field and min(x for x, _ in (*self.attackers, self.ball)) < 0:
            raise InputError("a start at x < 0 ends the episode at once; set 'full_field' to allow it")
        if self.ball == [0, 0]:
            raise InputError("'ball' on the centre spot makes the engine line up for a kick-off; move it")


def on_pitch(name: str, given: Any, count: int) -> list[list[float]]:
    """Check places, and return them as plain lists.

    Args:
        name: What the user calls them.
        given: What the user gave.
        count: How many [x, y] pairs there must be.
    """
    points = read_points(name, given, count)
    is_off = (np.abs(points) > (HALF_LENGTH, HALF_WIDTH)).any(axis=1)
    if is_off.any():
        x, y = points[is_off][0]
        raise InputError(f"'{name}': [{x:g}, {y:g}] is off the pitch, which is ±1 by ±0.42")
    return points.tolist()
