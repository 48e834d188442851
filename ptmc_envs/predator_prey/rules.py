"""The rules of Predator-Prey.

Animals are numbered predators first, then stags, then hares. For one environment, `cells` [M] holds
each one's index into the flat `grid`, or GONE. The grid is the field with a border of walls as wide as
the sight, so neither moving nor looking needs a bounds check. `moves` [4] is the change of index for
each direction.
"""

import numpy as np
from numba import njit

from ptmc_envs import threads
from ptmc_envs.kernels import kernel
from ptmc_envs.rng import below, shuffle

ACTIONS = ("right", "down", "left", "up", "stay", "catch")
STAY, CATCH = 4, 5

# What a cell holds. PREDATOR to HARE are in the order of the observation's planes.
EMPTY, PREDATOR, WALL, STAG, HARE = 0, 1, 2, 3, 4
GONE, TO_DRAW = -1, -2


@njit(cache=True)
def reset(
    grid: np.ndarray,
    cells: np.ndarray,
    streams: np.ndarray,
    where: np.ndarray,
    kinds: np.ndarray,
    field: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Put each animal on its `wanted` cell, or for TO_DRAW on a uniformly drawn free cell of `field`."""
    for b in np.flatnonzero(where):
        for m in range(len(kinds)):
            if cells[b, m] != GONE:
                grid[b, cells[b, m]] = EMPTY
        for m in range(len(kinds)):
            cells[b, m] = wanted[m]
            if wanted[m] >= 0:
                grid[b, wanted[m]] = kinds[m]
        for m in range(len(kinds)):
            while cells[b, m] == TO_DRAW:
                cell = field[below(streams[b], len(field))]
                if grid[b, cell] == EMPTY:
                    cells[b, m] = cell
                    grid[b, cell] = kinds[m]


@njit(cache=True, inline="always")
def move(grid: np.ndarray, cells: np.ndarray, animal: int, to: int) -> None:
    kind = grid[cells[animal]]
    grid[cells[animal]] = EMPTY
    grid[to] = kind
    cells[animal] = to


@njit(cache=True, inline="always")
def move_predators(
    grid: np.ndarray, cells: np.ndarray, actions: np.ndarray, moves: np.ndarray, order: np.ndarray
) -> None:
    for i in order:
        if actions[i] < STAY and grid[cells[i] + moves[actions[i]]] == EMPTY:
            move(grid, cells, i, cells[i] + moves[actions[i]])


@njit(cache=True, inline="always")
def catchers_beside(cell: int, cells: np.ndarray, catching: np.ndarray, row: int) -> tuple[int, int]:
    """The two lowest-numbered free catchers beside `cell`; -1 for each that is missing."""
    first = -1
    for i in range(len(catching)):
        if catching[i]:
            gap = abs(cells[i] - cell)
            if gap in (1, row):
                if first >= 0:
                    return first, i
                first = i
    return first, -1


@kernel
def resolve_captures(
    grid: np.ndarray, cells: np.ndarray, kinds: np.ndarray, catching: np.ndarray, row: int, pay: np.ndarray
) -> float:
    """Remove the prey that is caught. `pay` holds the rewards for a stag, a hare and a miscapture."""
    reward = 0.0
    for m in range(len(catching), len(cells)):
        if cells[m] == GONE:
            continue
        first, second = catchers_beside(cells[m], cells, catching, row)
        if kinds[m] == STAG and second >= 0:
            catching[first] = catching[second] = False
            reward += pay[0]
        elif kinds[m] == HARE and first >= 0:
            catching[first] = False
            reward += pay[1]
        else:
            continue
        grid[cells[m]] = EMPTY
        cells[m] = GONE
    for m in range(len(catching), len(cells)):
        if kinds[m] == STAG and cells[m] != GONE and catchers_beside(cells[m], cells, catching, row)[0] >= 0:
            reward += pay[2]
    return reward


@njit(cache=True, inline="always")
def move_prey(
    grid: np.ndarray,
    cells: np.ndarray,
    first: int,
    moves: np.ndarray,
    stream: np.ndarray,
    choices: np.ndarray,
) -> int:
    """Each prey picks uniformly among staying and its free neighbours. Returns how many are left."""
    left = 0
    for m in range(first, len(cells)):
        if cells[m] == GONE:
            continue
        left += 1
        count = 0
        for direction in range(4):
            choices[count] = cells[m] + moves[direction]
            count += grid[choices[count]] == EMPTY
        choices[count] = cells[m]
        move(grid, cells, m, choices[below(stream, count + 1)])
    return left


@threads.split("grid cells streams actions active reward cleared")
@njit(cache=True, nogil=True)
def step(
    grid: np.ndarray,
    cells: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    moves: np.ndarray,
    pay: np.ndarray,
    reward: np.ndarray,
    cleared: np.ndarray,
) -> None:
    """One step of each active environment. `cleared` is set where the last prey was just caught."""
    predators = actions.shape[1]
    order = np.empty(predators, np.int64)
    catching = np.empty(predators, np.bool_)
    choices = np.empty(5, np.int64)
    for b in range(len(active)):
        if not active[b]:
            continue
        anyone_catching = False
        for i in range(predators):
            order[i] = i
            catching[i] = actions[b, i] == CATCH
            anyone_catching |= catching[i]
        shuffle(streams[b], order)
        move_predators(grid[b], cells[b], actions[b], moves, order)
        if anyone_catching:
            reward[b] = resolve_captures(grid[b], cells[b], kinds, catching, moves[1], pay)
        left = move_prey(grid[b], cells[b], predators, moves, streams[b], choices)
        cleared[b] = anyone_catching and left == 0
