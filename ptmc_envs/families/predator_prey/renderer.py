"""Pictures and text of a Predator-Prey field: [height, width] cell contents, with y pointing down."""

import numpy as np
from PIL import Image, ImageDraw

from ptmc_envs.families.predator_prey.rules import EMPTY, HARE, PREDATOR, STAG

SYMBOLS = {EMPTY: ".", PREDATOR: "P", STAG: "S", HARE: "h"}
GROUND, IN_SIGHT, LINES = (246, 244, 238), (223, 232, 242), (208, 208, 204)
COLOURS = {PREDATOR: (0, 94, 170), STAG: (204, 85, 0), HARE: (0, 148, 105)}
SIDE_PIXELS = 400


def describe(field: np.ndarray) -> str:
    return "\n".join(" ".join(SYMBOLS[kind] for kind in row) for row in field.tolist()) + "\n"


def draw(field: np.ndarray, sight: int) -> np.ndarray:
    """Predators are blue discs whose sight is shaded, stags orange triangles, hares green diamonds."""
    height, width = field.shape
    cell = max(4, SIDE_PIXELS // max(width, height) // 2 * 2)
    image = Image.new("RGB", (width * cell, height * cell), GROUND)
    pen = ImageDraw.Draw(image)
    for y, x in np.argwhere(field == PREDATOR).tolist():
        pen.rectangle([v * cell for v in (x - sight, y - sight, x + sight + 1, y + sight + 1)], IN_SIGHT)
    for x in range(cell, image.width, cell):
        pen.line([x, 0, x, image.height], LINES)
    for y in range(cell, image.height, cell):
        pen.line([0, y, image.width, y], LINES)
    for y, x in np.argwhere(field != EMPTY).tolist():
        kind = int(field[y, x])
        cx, cy, r = (x + 0.5) * cell, (y + 0.5) * cell, 0.4 * cell
        if kind == PREDATOR:
            pen.ellipse([cx - r, cy - r, cx + r, cy + r], COLOURS[kind])
        elif kind == STAG:
            pen.polygon([(cx, cy - r), (cx + r, cy + r), (cx - r, cy + r)], COLOURS[kind])
        else:
            pen.polygon([(cx, cy - r), (cx + r, cy), (cx, cy + r), (cx - r, cy)], COLOURS[kind])
    return np.array(image)
