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

AGENTS = 4
DOTS_PER_ROOM = 3
DOT_REWARD = 1.0
STEP_REWARD = -0.025


@njit(cache=True, inline="always")
def _same_cell(one: np.ndarray, other: np.ndarray) -> bool:
    return one[0] == other[0] and one[1] == other[1]


@njit(cache=True)
def _scatter(points: np.ndarray, area: np.ndarray, stream: np.ndarray) -> None:
    """Put `points` on distinct, uniformly drawn cells of `area`."""
    placed = 0
    while placed < len(points):
        cell = area[below(stream, len(area))]
        points[placed, 0] = cell[0]
        points[placed, 1] = cell[1]
        taken = False
        for earlier in range(placed):
            taken |= _same_cell(points[earlier], cell)
        if not taken:
            placed += 1


@njit(cache=True)
def spawn_dots(dots: np.ndarray, uneaten: np.ndarray, dot_areas: np.ndarray, stream: np.ndarray) -> None:
    """Draw all the dots of one environment anew.

    Args:
        dots: Each dot's x and y, [D, 2].
        uneaten: True for each dot that is still there, [D].
        dot_areas: The cells of each room that may get a dot, [4, 12, 2].
        stream: The environment's random stream, [4].
    """
    for room in range(len(dot_areas)):
        _scatter(dots[room * DOTS_PER_ROOM : (room + 1) * DOTS_PER_ROOM], dot_areas[room], stream)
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
    """Start episodes.

    Args:
        agents: Each agent's x and y, [B, N, 2].
        dots: Each dot's x and y, [B, D, 2].
        uneaten: True for each dot that is still there, [B, D].
        streams: The random streams, [B, 4].
        where: True for each environment that starts one, [B].
        centre: The cells where agents may start, [9, 2].
        dot_areas: The cells of each room that may get a dot, [4, 12, 2].
    """
    for env in np.flatnonzero(where):
        _scatter(agents[env], centre, streams[env])
        spawn_dots(dots[env], uneaten[env], dot_areas, streams[env])


@njit(cache=True, inline="always")
def move_agents(agents: np.ndarray, actions: np.ndarray, floor: np.ndarray, directions: np.ndarray) -> None:
    """Move the agents of one environment. A move into a wall does nothing.

    Args:
        agents: Each agent's x and y, [N, 2].
        actions: Each agent's action, [N].
        floor: True where an agent can stand, [height, width].
        directions: The x and y of each move, [4, 2].
    """
    for agent in range(len(agents)):
        if actions[agent] != EAT:
            x = agents[agent, 0] + directions[actions[agent], 0]
            y = agents[agent, 1] + directions[actions[agent], 1]
            if floor[y, x]:
                agents[agent, 0] = x
                agents[agent, 1] = y


@njit(cache=True, inline="always")
def eat_dots(agents: np.ndarray, actions: np.ndarray, dots: np.ndarray, uneaten: np.ndarray) -> float:
    """Remove the dots that are eaten, and return the team's reward. Those who share a dot split its pay.

    Args:
        agents: Each agent's x and y, [N, 2].
        actions: Each agent's action, [N].
        dots: Each dot's x and y, [D, 2].
        uneaten: True for each dot that is still there, [D].
    """
    eaten = 0
    hungry = len(agents)
    for dot in range(len(dots)):
        if not uneaten[dot]:
            continue
        for agent in range(len(agents)):
            if actions[agent] == EAT and _same_cell(agents[agent], dots[dot]):
                uneaten[dot] = False
                hungry -= 1
        if not uneaten[dot]:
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
    """Play one step of each active environment.

    Args:
        agents: Each agent's x and y, [B, N, 2].
        dots: Each dot's x and y, [B, D, 2].
        uneaten: True for each dot that is still there, [B, D].
        streams: The random streams, [B, 4].
        actions: Each agent's action, [B, N].
        active: True for each environment that steps, [B].
        floor: True where an agent can stand, [height, width].
        directions: The x and y of each move, [4, 2].
        dot_areas: The cells of each room that may get a dot, [4, 12, 2].
        reward: Zeros that receive the team's reward, [B].
    """
    for env in range(len(active)):
        if not active[env]:
            continue
        move_agents(agents[env], actions[env], floor, directions)
        reward[env] = eat_dots(agents[env], actions[env], dots[env], uneaten[env])
        if not uneaten[env].any():
            spawn_dots(dots[env], uneaten[env], dot_areas, streams[env])
