"""Pictures and text of a maze, with y pointing down."""

import numpy as np
from PIL import Image, ImageDraw

WALL = (52, 56, 70)
FLOOR = (246, 244, 238)
DOT = (40, 40, 40)
AGENT_COLOURS = ((0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167))
CELL_PIXELS = 16


def describe(floor: np.ndarray, agents: np.ndarray, dots: np.ndarray) -> str:
    """A line of symbols for each row.

    Args:
        floor: True where an agent can stand, [height, width].
        agents: Each agent's x and y, [N, 2].
        dots: The x and y of the uneaten dots, [count, 2].
    """
    symbols = np.where(floor, ".", "#")
    symbols[dots[:, 1], dots[:, 0]] = "o"
    for agent, (x, y) in enumerate(agents.tolist()):
        symbols[y, x] = "+" if symbols[y, x] not in ".o" else str(agent)
    return "\n".join(" ".join(row) for row in symbols) + "\n"


def draw(floor: np.ndarray, agents: np.ndarray, dots: np.ndarray) -> np.ndarray:
    """Each agent is a disc of its own colour, or a sector of one where several share a cell.

    Args:
        floor: True where an agent can stand, [height, width].
        agents: Each agent's x and y, [N, 2].
        dots: The x and y of the uneaten dots, [count, 2].
    """
    cells = Image.fromarray(np.where(floor[..., None], FLOOR, WALL).astype(np.uint8))
    image = cells.resize((cells.width * CELL_PIXELS, cells.height * CELL_PIXELS), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)
    for agent, cell in enumerate(agents):
        sharing = np.flatnonzero((agents == cell).all(-1)).tolist()
        angle = 360 / len(sharing)
        place = sharing.index(agent)
        pen.pieslice(_inside(cell, 1), place * angle, (place + 1) * angle, AGENT_COLOURS[agent])
    for cell in dots:
        pen.ellipse(_inside(cell, 5), DOT)
    return np.array(image)


def _inside(cell: np.ndarray, margin: int) -> list[int]:
    """The bounding box of a cell, less `margin` pixels on each side."""
    top_left = cell * CELL_PIXELS + margin
    bottom_right = (cell + 1) * CELL_PIXELS - 1 - margin
    return [*top_left.tolist(), *bottom_right.tolist()]
