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
STAY = 4
CATCH = 5
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # of the four moves; y points down

# What a cell holds. PREDATOR to HARE are in the order of the observation's planes.
EMPTY, PREDATOR, WALL, STAG, HARE = range(5)

# In place of an animal's cell.
GONE = -1
TO_DRAW = -2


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
    """Start episodes.

    Args:
        grid: What each cell holds, [B, cells].
        cells: Each animal's cell, [B, M].
        streams: The random streams, [B, 4].
        where: True for each environment that starts one, [B].
        kinds: What each animal is, [M].
        field: The cells inside the border.
        wanted: Each animal's first cell, [M]. TO_DRAW stands for a uniformly drawn free cell.
    """
    for env in np.flatnonzero(where):
        for animal in range(len(kinds)):
            if cells[env, animal] != GONE:
                grid[env, cells[env, animal]] = EMPTY
        for animal in range(len(kinds)):
            cells[env, animal] = wanted[animal]
            if wanted[animal] >= 0:
                grid[env, wanted[animal]] = kinds[animal]
        for animal in range(len(kinds)):
            while cells[env, animal] == TO_DRAW:
                cell = field[below(streams[env], len(field))]
                if grid[env, cell] == EMPTY:
                    cells[env, animal] = cell
                    grid[env, cell] = kinds[animal]


@njit(cache=True, inline="always")
def _move(grid: np.ndarray, cells: np.ndarray, animal: int, to: int) -> None:
    kind = grid[cells[animal]]
    grid[cells[animal]] = EMPTY
    grid[to] = kind
    cells[animal] = to


@njit(cache=True, inline="always")
def move_predators(
    grid: np.ndarray, cells: np.ndarray, actions: np.ndarray, moves: np.ndarray, order: np.ndarray
) -> None:
    """Move the predators of one environment, one at a time. A move into a taken cell fails.

    Args:
        grid: What each cell holds.
        cells: Each animal's cell, [M].
        actions: Each predator's action, [N].
        moves: The change of cell for each direction, [4].
        order: The predators in the order in which they move, [N].
    """
    for predator in order:
        if actions[predator] < STAY and grid[cells[predator] + moves[actions[predator]]] == EMPTY:
            _move(grid, cells, predator, cells[predator] + moves[actions[predator]])


@njit(cache=True, inline="always")
def _catchers_beside(cell: int, catchers: np.ndarray, row: int) -> tuple[int, int]:
    """The first two of `catchers` that are beside `cell`; -1 for each that is missing."""
    first = -1
    for predator in range(len(catchers)):
        if catchers[predator] != GONE and abs(catchers[predator] - cell) in (1, row):
            if first >= 0:
                return first, predator
            first = predator
    return first, -1


@kernel
def resolve_captures(
    grid: np.ndarray, cells: np.ndarray, kinds: np.ndarray, catchers: np.ndarray, row: int, pay: np.ndarray
) -> float:
    """Remove the prey that is caught in one environment, and return the team's reward.

    Args:
        grid: What each cell holds.
        cells: The cell of each prey.
        kinds: What each prey is.
        catchers: The cells of the predators that chose to catch, in their order. One that serves a prey
            becomes GONE.
        row: The number of cells in a row of the grid.
        pay: The rewards for a stag, a hare and a miscapture.
    """
    reward = 0.0
    for animal in range(len(cells)):
        if cells[animal] == GONE:
            continue
        first, second = _catchers_beside(cells[animal], catchers, row)
        if kinds[animal] == STAG and second >= 0:
            catchers[first] = catchers[second] = GONE
            reward += pay[0]
        elif kinds[animal] == HARE and first >= 0:
            catchers[first] = GONE
            reward += pay[1]
        else:
            continue
        grid[cells[animal]] = EMPTY
        cells[animal] = GONE
    for animal in range(len(cells)):
        if (
            kinds[animal] == STAG
            and cells[animal] != GONE
            and _catchers_beside(cells[animal], catchers, row)[0] >= 0
        ):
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
    """Move each prey of one environment, uniformly among staying and its free neighbours.

    Args:
        grid: What each cell holds.
        cells: Each animal's cell, [M].
        first: The number of the first prey.
        moves: The change of cell for each direction, [4].
        stream: The environment's random stream, [4].
        choices: Room to work in, [5].

    Returns:
        How many prey are left.
    """
    left = 0
    for animal in range(first, len(cells)):
        if cells[animal] == GONE:
            continue
        left += 1
        count = 0
        for direction in range(4):
            choices[count] = cells[animal] + moves[direction]
            count += grid[choices[count]] == EMPTY
        choices[count] = cells[animal]
        _move(grid, cells, animal, choices[below(stream, count + 1)])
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
    """Play one step of each active environment.

    Args:
        grid: What each cell holds, [B, cells].
        cells: Each animal's cell, [B, M].
        streams: The random streams, [B, 4].
        actions: Each predator's action, [B, N].
        active: True for each environment that steps, [B].
        kinds: What each animal is, [M].
        moves: The change of cell for each direction, [4].
        pay: The rewards for a stag, a hare and a miscapture.
        reward: Zeros that receive the team's reward, [B].
        cleared: Receives whether the last prey was just caught, [B].
    """
    predators = actions.shape[1]
    order = np.empty(predators, np.int64)
    catchers = np.empty(predators, np.int64)
    choices = np.empty(5, np.int64)
    for env in range(len(active)):
        if not active[env]:
            continue
        catching = 0
        for predator in range(predators):
            order[predator] = predator
            catchers[catching] = cells[env, predator]
            catching += actions[env, predator] == CATCH
        shuffle(streams[env], order)
        move_predators(grid[env], cells[env], actions[env], moves, order)
        if catching:
            prey_cells = cells[env, predators:]
            prey_kinds = kinds[predators:]
            reward[env] = resolve_captures(
                grid[env], prey_cells, prey_kinds, catchers[:catching], moves[1], pay
            )
        left = move_prey(grid[env], cells[env], predators, moves, streams[env], choices)
        cleared[env] = catching > 0 and left == 0
