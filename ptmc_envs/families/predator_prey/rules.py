"""The rules of Predator-Prey.

Animals are numbered predators first, then stags, then hares. For one environment, `cells` [M] holds
each one's index into the flat `grid`, or GONE. The grid is the field with a border of walls as wide as
the sight, so neither moving nor looking needs a bounds check. `moves` [4] is the change of index for
each direction.
"""

import numpy as np
from numba import njit

from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import below, shuffle

ACTIONS = ("right", "down", "left", "up", "stay", "catch")
STAY, CATCH = 4, 5
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # of the four moves; y points down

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
def catchers_beside(cell: int, catchers: np.ndarray, row: int) -> tuple[int, int]:
    """The first two of `catchers` that are beside `cell`; -1 for each that is missing."""
    first = -1
    for i in range(len(catchers)):
        if catchers[i] != GONE and abs(catchers[i] - cell) in (1, row):
            if first >= 0:
                return first, i
            first = i
    return first, -1


@kernel
def resolve_captures(
    grid: np.ndarray, cells: np.ndarray, kinds: np.ndarray, catchers: np.ndarray, row: int, pay: np.ndarray
) -> float:
    """Remove the prey that is caught; `cells` and `kinds` are the prey's.

    `catchers` holds the cells of the predators that chose to catch, in their order, and GONE for one that
    has served a prey. `pay` holds the rewards for a stag, a hare and a miscapture.
    """
    reward = 0.0
    for m in range(len(cells)):
        if cells[m] == GONE:
            continue
        first, second = catchers_beside(cells[m], catchers, row)
        if kinds[m] == STAG and second >= 0:
            catchers[first] = catchers[second] = GONE
            reward += pay[0]
        elif kinds[m] == HARE and first >= 0:
            catchers[first] = GONE
            reward += pay[1]
        else:
            continue
        grid[cells[m]] = EMPTY
        cells[m] = GONE
    for m in range(len(cells)):
        if kinds[m] == STAG and cells[m] != GONE and catchers_beside(cells[m], catchers, row)[0] >= 0:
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
    catchers = np.empty(predators, np.int64)
    choices = np.empty(5, np.int64)
    for b in range(len(active)):
        if not active[b]:
            continue
        catching = 0
        for i in range(predators):
            order[i], catchers[catching] = i, cells[b, i]
            catching += actions[b, i] == CATCH
        shuffle(streams[b], order)
        move_predators(grid[b], cells[b], actions[b], moves, order)
        if catching:
            prey = cells[b, predators:], kinds[predators:]
            reward[b] = resolve_captures(grid[b], *prey, catchers[:catching], moves[1], pay)
        left = move_prey(grid[b], cells[b], predators, moves, streams[b], choices)
        cleared[b] = catching > 0 and left == 0
