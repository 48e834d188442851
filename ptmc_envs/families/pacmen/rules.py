"""The rules of Pac-Men.

For one environment, `agents` [N, 2] and `dots` [D, 2] hold x and y, and `uneaten` [D] is true for each
dot that is still there. Dots are numbered room by room. `maze.Maze` describes the other arrays.
"""

import numpy as np
from numba import njit

from ptmc_envs.task import threads
from ptmc_envs.task.rng import below

ACTIONS = ("up", "down", "right", "left", "eat")
EAT = 4

AGENTS, DOTS_PER_ROOM = 4, 3
DOT_REWARD, STEP_REWARD = 1.0, -0.025


@njit(cache=True, inline="always")
def same_cell(one: np.ndarray, other: np.ndarray) -> bool:
    return one[0] == other[0] and one[1] == other[1]


@njit(cache=True)
def scatter(points: np.ndarray, area: np.ndarray, stream: np.ndarray) -> None:
    """Put `points` on distinct, uniformly drawn cells of `area`."""
    placed = 0
    while placed < len(points):
        cell = area[below(stream, len(area))]
        points[placed, 0], points[placed, 1] = cell[0], cell[1]
        taken = False
        for earlier in range(placed):
            taken |= same_cell(points[earlier], cell)
        if not taken:
            placed += 1


@njit(cache=True)
def spawn_dots(dots: np.ndarray, uneaten: np.ndarray, dot_areas: np.ndarray, stream: np.ndarray) -> None:
    for room in range(len(dot_areas)):
        scatter(dots[room * DOTS_PER_ROOM : (room + 1) * DOTS_PER_ROOM], dot_areas[room], stream)
    uneaten[:] = True


@njit(cache=True)
def reset(
    agents: np.ndarray,
    dots: np.ndarray,
    uneaten: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    centre: np.ndarray,
    dot_areas: np.ndarray,
) -> None:
    for b in np.flatnonzero(where):
        scatter(agents[b], centre, streams[b])
        spawn_dots(dots[b], uneaten[b], dot_areas, streams[b])


@njit(cache=True, inline="always")
def move_agents(agents: np.ndarray, actions: np.ndarray, floor: np.ndarray, directions: np.ndarray) -> None:
    for i in range(len(agents)):
        if actions[i] != EAT:
            x, y = agents[i, 0] + directions[actions[i], 0], agents[i, 1] + directions[actions[i], 1]
            if floor[y, x]:
                agents[i, 0], agents[i, 1] = x, y


@njit(cache=True, inline="always")
def eat_dots(agents: np.ndarray, actions: np.ndarray, dots: np.ndarray, uneaten: np.ndarray) -> float:
    """Remove the dots that are eaten, and return the team's reward. Those who share a dot split its pay."""
    eaten, hungry = 0, len(agents)
    for d in range(len(dots)):
        if not uneaten[d]:
            continue
        for i in range(len(agents)):
            if actions[i] == EAT and same_cell(agents[i], dots[d]):
                uneaten[d] = False
                hungry -= 1
        if not uneaten[d]:
            eaten += 1
    return eaten * DOT_REWARD + hungry * STEP_REWARD


@threads.split("agents dots uneaten streams actions active reward")
@njit(cache=True, nogil=True)
def step(
    agents: np.ndarray,
    dots: np.ndarray,
    uneaten: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    floor: np.ndarray,
    directions: np.ndarray,
    dot_areas: np.ndarray,
    reward: np.ndarray,
) -> None:
    """One step of each active environment."""
    for b in range(len(active)):
        if not active[b]:
            continue
        move_agents(agents[b], actions[b], floor, directions)
        reward[b] = eat_dots(agents[b], actions[b], dots[b], uneaten[b])
        if not uneaten[b].any():
            spawn_dots(dots[b], uneaten[b], dot_areas, streams[b])
