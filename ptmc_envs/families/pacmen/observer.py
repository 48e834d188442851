"""Observations and states of Pac-Men, and their layouts."""

import numpy as np
from numba import njit

from ptmc_envs.families.pacmen.rules import AGENTS
from ptmc_envs.task import threads
from ptmc_envs.task.spec import Block, Layout

# What a cell shows. An agent hides a dot beneath it.
WALL, FLOOR, AGENT, DOT = -1.0, 0.0, 0.1, 1.0


def obs_layout(sight: int) -> Layout:
    return Layout([Block("view", (2 * sight + 1) ** 2, low=WALL)])


def state_layout(floor_cells: int) -> Layout:
    return Layout([Block("maze", floor_cells), *(Block(f"agent_{i}", 2, owner=i) for i in range(AGENTS))])


@njit(cache=True, inline="always")
def _mark(view: np.ndarray, viewer: np.ndarray, point: np.ndarray, value: float) -> None:
    sight = len(view) // 2
    dx, dy = point[0] - viewer[0], point[1] - viewer[1]
    if abs(dx) <= sight and abs(dy) <= sight:
        view[sight + dy, sight + dx] = value


@threads.split("agents dots uneaten views")
@njit(cache=True, nogil=True)
def observe(
    agents: np.ndarray, dots: np.ndarray, uneaten: np.ndarray, floor: np.ndarray, views: np.ndarray
) -> None:
    """Fill `views` [B, N, side, side] with the square around each agent."""
    side = views.shape[2]
    for b in range(views.shape[0]):
        for i in range(views.shape[1]):
            view, viewer = views[b, i], agents[b, i]
            left, top = viewer[0] - side // 2, viewer[1] - side // 2
            for row in range(side):
                for column in range(side):
                    view[row, column] = FLOOR if floor[top + row, left + column] else WALL
            for d in range(dots.shape[1]):
                if uneaten[b, d]:
                    _mark(view, viewer, dots[b, d], DOT)
            for j in range(views.shape[1]):
                if j != i:
                    _mark(view, viewer, agents[b, j], AGENT)


@threads.split("agents dots uneaten state")
@njit(cache=True, nogil=True)
def write_state(
    agents: np.ndarray, dots: np.ndarray, uneaten: np.ndarray, entries: np.ndarray, state: np.ndarray
) -> None:
    """Fill a zeroed `state`. `entries` [height, width] holds each floor cell's place in it."""
    height, width = entries.shape
    positions = state.shape[1] - 2 * agents.shape[1]
    for b in range(len(state)):
        for d in range(dots.shape[1]):
            if uneaten[b, d]:
                state[b, entries[dots[b, d, 1], dots[b, d, 0]]] = DOT
        for i in range(agents.shape[1]):
            x, y = agents[b, i, 0], agents[b, i, 1]
            state[b, entries[y, x]] = AGENT
            state[b, positions + 2 * i] = x / (width - 1)
            state[b, positions + 2 * i + 1] = y / (height - 1)
