"""Predator-Prey's declaration of its grids, animals and directions."""

import numpy as np

from ptmc_envs.families.predator_prey.observer import ANIMAL_SIZE
from ptmc_envs.families.predator_prey.rules import HEADINGS
from ptmc_envs.families.predator_prey.scenario import Scenario
from ptmc_envs.structure import Arrangement, Direction, Feature, Structure, Units
from ptmc_envs.task.spec import Layout
from ptmc_envs.task.symmetry import symmetries_of


def predator_prey_structure(scenario: Scenario, obs: Layout) -> Structure:
    """The structure of a hunt: grids in the observation, and a row for each animal in the state.

    Args:
        scenario: The hunt.
        obs: The layout of its observations.
    """
    side = 2 * scenario.sight + 1
    *planes, own_position = obs.blocks
    grids = tuple(
        Feature(
            plane.name, obs[plane.name].start, plane.size, "grid", shape=(side, side), opponent=plane.opponent
        )
        for plane in planes
    )
    own = Units("own", 1, (_position(scenario, obs[own_position.name].start),), types=("predator",))
    return Structure(
        obs=Arrangement((own,), grids),
        state=Arrangement(_animals(scenario)),
        directions=tuple(Direction(action, heading) for action, heading in enumerate(HEADINGS)),
        symmetries=symmetries_of(np.ones((scenario.height, scenario.width), bool)),
        unit_types={
            "predator": {"sight": scenario.sight},
            "stag": {"reward": scenario.stag_reward, "catchers": 2},
            "hare": {"reward": scenario.hare_reward, "catchers": 1},
        },
    )


def _position(scenario: Scenario, start: int, stride: int = 0) -> Feature:
    scale = (scenario.width - 1, scenario.height - 1)
    return Feature("position", start, 2, "position", stride, centre=(0.5, 0.5), scale=scale)


def _animals(scenario: Scenario) -> tuple[Units, ...]:
    groups = []
    start = 0
    for name, count in (("predator", scenario.predators), ("stag", scenario.stags), ("hare", scenario.hares)):
        if count:
            features = (
                _position(scenario, start, ANIMAL_SIZE),
                Feature("present", start + 2, stride=ANIMAL_SIZE),
            )
            groups.append(
                Units("ally" if name == "predator" else "opponent", count, features, "present", (name,))
            )
        start += count * ANIMAL_SIZE
    return tuple(groups)
