"""Observations and states of Pac-Men, and their layouts."""

import numpy as np
from numba import njit

from ptmc_envs.families.pacmen.rules import AGENTS
from ptmc_envs.task import threads
from ptmc_envs.task.spec import Block, Layout

# What a cell shows. An agent hides a dot beneath it.
WALL = -1.0
FLOOR = 0.0
AGENT = 0.1
DOT = 1.0


def obs_layout(sight: int) -> Layout:
    """One block, the square in sight.

    Args:
        sight: How many cells an agent sees each way.
    """
    return Layout([Block("view", (2 * sight + 1) ** 2, low=WALL)])


def state_layout(floor_cells: int) -> Layout:
    """The floor, and then each agent's position.

    Args:
        floor_cells: The number of floor cells.
    """
    positions = [Block(f"agent_{agent}", 2, owner=agent) for agent in range(AGENTS)]
    return Layout([Block("maze", floor_cells), *positions])


@njit(cache=True, inline="always")
def _mark(view: np.ndarray, viewer: np.ndarray, point: np.ndarray, value: float) -> None:
    sight = len(view) // 2
    dx = point[0] - viewer[0]
    dy = point[1] - viewer[1]
    if abs(dx) <= sight and abs(dy) <= sight:
        view[sight + dy, sight + dx] = value


@threads.split("agents dots uneaten views")
@njit(cache=True, nogil=True)
def observe(
    agents: np.ndarray, dots: np.ndarray, uneaten: np.ndarray, floor: np.ndarray, views: np.ndarray
) -> None:
    """Write the square around each agent.

    Args:
        agents: Each agent's x and y, [B, N, 2].
        dots: Each dot's x and y, [B, D, 2].
        uneaten: True for each dot that is still there, [B, D].
        floor: True where an agent can stand, [height, width].
        views: Receives the squares, [B, N, side, side].
    """
    side = views.shape[2]
    for env in range(views.shape[0]):
        for agent in range(views.shape[1]):
            view = views[env, agent]
            viewer = agents[env, agent]
            left = viewer[0] - side // 2
            top = viewer[1] - side // 2
            for row in range(side):
                for column in range(side):
                    view[row, column] = FLOOR if floor[top + row, left + column] else WALL
            for dot in range(dots.shape[1]):
                if uneaten[env, dot]:
                    _mark(view, viewer, dots[env, dot], DOT)
            for other in range(views.shape[1]):
                if other != agent:
                    _mark(view, viewer, agents[env, other], AGENT)


@threads.split("agents dots uneaten state")
@njit(cache=True, nogil=True)
def write_state(
    agents: np.ndarray, dots: np.ndarray, uneaten: np.ndarray, entries: np.ndarray, state: np.ndarray
) -> None:
    """Write the states of a batch.

    Args:
        agents: Each agent's x and y, [B, N, 2].
        dots: Each dot's x and y, [B, D, 2].
        uneaten: True for each dot that is still there, [B, D].
        entries: Each floor cell's entry in the state, [height, width].
        state: Zeros that receive the states, [B, state_dim].
    """
    height, width = entries.shape
    positions = state.shape[1] - 2 * agents.shape[1]
    for env in range(len(state)):
        for dot in range(dots.shape[1]):
            if uneaten[env, dot]:
                state[env, entries[dots[env, dot, 1], dots[env, dot, 0]]] = DOT
        for agent in range(agents.shape[1]):
            x = agents[env, agent, 0]
            y = agents[env, agent, 1]
            state[env, entries[y, x]] = AGENT
            state[env, positions + 2 * agent] = x / (width - 1)
            state[env, positions + 2 * agent + 1] = y / (height - 1)
