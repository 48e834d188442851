import gymnasium
import numpy as np

ID = "ptmc/PacMen-v0"
UP, DOWN, RIGHT, LEFT, EAT = range(5)

# First and last row, then first and last column.
AREAS = {
    "large": {
        "centre": (19, 21, 15, 17),
        "rooms": [(2, 6, 15, 17), (26, 30, 15, 17), (19, 21, 26, 30), (19, 21, 2, 6)],
        "dots": [(2, 5, 15, 17), (27, 30, 15, 17), (19, 21, 27, 30), (19, 21, 2, 5)],
        "corridors": [(7, 18, 16, 16), (22, 25, 16, 16), (20, 20, 18, 25), (20, 20, 7, 14)],
    },
    "medium": {
        "centre": (13, 15, 11, 13),
        "rooms": [(2, 6, 11, 13), (18, 22, 11, 13), (13, 15, 18, 22), (13, 15, 2, 6)],
        "dots": [(2, 5, 11, 13), (19, 22, 11, 13), (13, 15, 19, 22), (13, 15, 2, 5)],
        "corridors": [(7, 12, 12, 12), (16, 17, 12, 12), (14, 14, 14, 17), (14, 14, 7, 10)],
    },
    "small": {
        "centre": (10, 12, 9, 11),
        "rooms": [(2, 6, 9, 11), (14, 18, 9, 11), (10, 12, 14, 18), (10, 12, 2, 6)],
        "dots": [(2, 5, 9, 11), (15, 18, 9, 11), (10, 12, 15, 18), (10, 12, 2, 5)],
        "corridors": [(7, 9, 10, 10), (13, 13, 10, 10), (11, 11, 12, 13), (11, 11, 7, 8)],
    },
}
SIDES = {"large": 33, "medium": 25, "small": 21}


def cells(*areas):
    """The (x, y) of every cell in the areas, row by row."""
    found = [(y, x) for a in areas for y in range(a[0], a[1] + 1) for x in range(a[2], a[3] + 1)]
    return [(x, y) for y, x in sorted(found)]


def floor(layout="large"):
    areas = AREAS[layout]
    return cells(areas["centre"], *areas["rooms"], *areas["corridors"])


def dots_in(state, layout="large"):
    """The dots that a state shows."""
    return {cell for cell, value in zip(floor(layout), state, strict=False) if value == 1}


def points(array):
    return [(x, y) for x, y in np.asarray(array, int).tolist()]


def placed(agents, dots=(), **kwargs):
    """A started large maze, its observation and its info. The dots not given fill the upper room."""
    env = gymnasium.make(ID, **kwargs)
    spare = cells(AREAS["large"]["dots"][0])[len(dots) :]
    return env, *env.reset(seed=0, options={"agents": agents, "dots": [*dots, *spare]})
