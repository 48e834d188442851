"""Observations, states and masks of Predator-Prey, and their layouts."""

import numpy as np

from ptmc_envs.families.predator_prey.rules import CATCH, EMPTY, GONE, STAG, STAY
from ptmc_envs.families.predator_prey.scenario import Scenario
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.spec import Block, Layout

ANIMAL_SIZE = 3  # entries of the state for each animal: x, y and whether it is present


def obs_layout(scenario: Scenario) -> Layout:
    plane = (2 * scenario.sight + 1) ** 2
    return Layout(
        [
            Block("allies", plane, binary=True),
            Block("walls", plane, binary=True),
            Block("stags", plane, binary=True, opponent=True, twin="allies"),
            Block("hares", plane, binary=True, opponent=True, twin="allies"),
            Block("position", 2),
        ]
    )


def state_layout(scenario: Scenario) -> Layout:
    return Layout(
        [
            *(Block(f"predator_{i}", 3, owner=i) for i in range(scenario.predators)),
            *(Block(f"stag_{i}", 3) for i in range(scenario.stags)),
            *(Block(f"hare_{i}", 3) for i in range(scenario.hares)),
        ]
    )


@threads.split("grid cells obs mask state")
@kernel
def observe(
    grid: np.ndarray,
    cells: np.ndarray,
    window: np.ndarray,
    moves: np.ndarray,
    scaled: np.ndarray,
    obs: np.ndarray,
    mask: np.ndarray,
    state: np.ndarray,
) -> None:
    """`window` holds the index offset of each cell in sight; `scaled` each cell's x and y in [0, 1]."""
    plane = len(window)
    write_state(cells, scaled, state)
    for b in range(obs.shape[0]):
        field, team = grid[b], obs[b]
        for i in range(len(team)):
            own, out = cells[b, i], team[i]
            for k in range(len(out)):
                out[k] = 0
            # Unsigned indices need no wrap-around test. To spare a branch, an empty cell marks the
            # feature of the agent's own place, which is cleared afterwards: it is not its own ally.
            for k in range(plane):
                seen = np.int64(field[np.uint64(own + window[k])])
                out[np.uint64(plane // 2 if seen == EMPTY else (seen - 1) * plane + k)] = 1
            out[plane // 2] = 0
            out[4 * plane], out[4 * plane + 1] = scaled[own, 0], scaled[own, 1]
            beside_prey = False
            for direction in range(4):
                neighbour = field[np.uint64(own + moves[direction])]
                mask[b, i, direction] = neighbour == EMPTY
                beside_prey |= neighbour >= STAG
            mask[b, i, STAY] = 1
            mask[b, i, CATCH] = beside_prey


@kernel
def write_state(cells: np.ndarray, scaled: np.ndarray, state: np.ndarray) -> None:
    for b in range(cells.shape[0]):
        for m in range(cells.shape[1]):
            present = cells[b, m] != GONE
            state[b, 3 * m] = scaled[cells[b, m], 0] if present else 0
            state[b, 3 * m + 1] = scaled[cells[b, m], 1] if present else 0
            state[b, 3 * m + 2] = present
