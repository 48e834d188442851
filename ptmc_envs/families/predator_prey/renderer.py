"""Pictures and text of a Predator-Prey field: [height, width] cell contents, with y pointing down."""

import numpy as np
from PIL import Image, ImageDraw

from ptmc_envs.families.predator_prey.rules import EMPTY, HARE, PREDATOR, STAG

SYMBOLS = {EMPTY: ".", PREDATOR: "P", STAG: "S", HARE: "h"}
GROUND = (246, 244, 238)
IN_SIGHT = (223, 232, 242)
LINES = (208, 208, 204)
COLOURS = {PREDATOR: (0, 94, 170), STAG: (204, 85, 0), HARE: (0, 148, 105)}
SIDE_PIXELS = 400


def describe(field: np.ndarray) -> str:
    """A line of symbols for each row.

    Args:
        field: What each cell holds, [height, width].
    """
    return "\n".join(" ".join(SYMBOLS[kind] for kind in row) for row in field.tolist()) + "\n"


def draw(field: np.ndarray, sight: int) -> np.ndarray:
    """Predators are blue discs whose sight is shaded, stags orange triangles, hares green diamonds.

    Args:
        field: What each cell holds, [height, width].
        sight: How many cells a predator sees each way.
    """
    height, width = field.shape
    cell = max(4, SIDE_PIXELS // max(width, height) // 2 * 2)
    image = Image.new("RGB", (width * cell, height * cell), GROUND)
    pen = ImageDraw.Draw(image)
    for y, x in np.argwhere(field == PREDATOR).tolist():
        corners = (x - sight, y - sight, x + sight + 1, y + sight + 1)
        pen.rectangle([edge * cell for edge in corners], IN_SIGHT)
    for x in range(cell, image.width, cell):
        pen.line([x, 0, x, image.height], LINES)
    for y in range(cell, image.height, cell):
        pen.line([0, y, image.width, y], LINES)
    for y, x in np.argwhere(field != EMPTY).tolist():
        _draw_animal(pen, int(field[y, x]), (x + 0.5) * cell, (y + 0.5) * cell, 0.4 * cell)
    return np.array(image)


def _draw_animal(pen: ImageDraw.ImageDraw, kind: int, x: float, y: float, radius: float) -> None:
    left = x - radius
    right = x + radius
    top = y - radius
    bottom = y + radius
    if kind == PREDATOR:
        pen.ellipse([left, top, right, bottom], COLOURS[kind])
    elif kind == STAG:
        pen.polygon([(x, top), (right, bottom), (left, bottom)], COLOURS[kind])
    else:
        pen.polygon([(x, top), (right, y), (x, bottom), (left, y)], COLOURS[kind])
