"""Observations, states and masks of Predator-Prey, and their layouts."""

import numpy as np

from ptmc_envs.families.predator_prey.rules import CATCH, EMPTY, GONE, STAG, STAY
from ptmc_envs.families.predator_prey.scenario import Scenario
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.spec import Block, Layout

ANIMAL_SIZE = 3  # entries of the state for each animal: x, y and whether it is present


def obs_layout(scenario: Scenario) -> Layout:
    """Four planes of the square in sight, and the agent's own position.

    Args:
        scenario: The scenario.
    """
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
    """A block for each animal.

    Args:
        scenario: The scenario.
    """
    return Layout(
        [
            *(Block(f"predator_{i}", ANIMAL_SIZE, owner=i) for i in range(scenario.predators)),
            *(Block(f"stag_{i}", ANIMAL_SIZE) for i in range(scenario.stags)),
            *(Block(f"hare_{i}", ANIMAL_SIZE) for i in range(scenario.hares)),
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
    """Write the observations, masks and states of a batch.

    Args:
        grid: What each cell holds, [B, cells].
        cells: Each animal's cell, [B, M].
        window: The change of cell from an agent to each cell in its sight.
        moves: The change of cell for each direction, [4].
        scaled: Each cell's x and y in [0, 1], [cells, 2].
        obs: Receives the observations, [B, N, obs_dim].
        mask: Receives the available actions, [B, N, A].
        state: Receives the states, [B, state_dim].
    """
    plane = len(window)
    write_state(cells, scaled, state)
    for env in range(obs.shape[0]):
        field = grid[env]
        team = obs[env]
        for agent in range(len(team)):
            own = cells[env, agent]
            out = team[agent]
            for k in range(len(out)):
                out[k] = 0
            # Unsigned indices need no wrap-around test. To spare a branch, an empty cell marks the
            # feature of the agent's own place, which is cleared afterwards: it is not its own ally.
            for k in range(plane):
                seen = np.int64(field[np.uint64(own + window[k])])
                out[np.uint64(plane // 2 if seen == EMPTY else (seen - 1) * plane + k)] = 1
            out[plane // 2] = 0
            out[4 * plane] = scaled[own, 0]
            out[4 * plane + 1] = scaled[own, 1]
            beside_prey = False
            for direction in range(4):
                neighbour = field[np.uint64(own + moves[direction])]
                mask[env, agent, direction] = neighbour == EMPTY
                beside_prey |= neighbour >= STAG
            mask[env, agent, STAY] = 1
            mask[env, agent, CATCH] = beside_prey


@kernel
def write_state(cells: np.ndarray, scaled: np.ndarray, state: np.ndarray) -> None:
    """Write the states of a batch.

    Args:
        cells: Each animal's cell, [B, M].
        scaled: Each cell's x and y in [0, 1], [cells, 2].
        state: Receives the states, [B, state_dim].
    """
    for env in range(cells.shape[0]):
        for animal in range(cells.shape[1]):
            present = cells[env, animal] != GONE
            state[env, ANIMAL_SIZE * animal] = scaled[cells[env, animal], 0] if present else 0
            state[env, ANIMAL_SIZE * animal + 1] = scaled[cells[env, animal], 1] if present else 0
            state[env, ANIMAL_SIZE * animal + 2] = present
