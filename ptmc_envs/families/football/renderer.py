"""Pictures and text of one match from above. The attackers play to the right, and y points down."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ptmc_envs.families.football.scenario import HALF_LENGTH, HALF_WIDTH

WIDTH, HEIGHT, MARGIN = 704, 464, 24
FINE = 2  # drawn this many times larger and then reduced, for smooth edges
GRASS, CHALK, INK = (206, 229, 196), (255, 255, 255), (30, 30, 30)
ATTACKER, DEFENDER = (0, 94, 170), (204, 85, 0)
GOAL, BOX = (0.025, 0.044), (0.303, 0.241)  # depth and half width, in pitch coordinates
CIRCLE, PLAYER, BALL = 55, 9, 4  # radii in pixels


def describe(attackers: np.ndarray, opponents: np.ndarray, ball: np.ndarray) -> str:
    names = [f"agent {i}" for i in range(len(attackers))] + ["keeper"] + ["defender"] * (len(opponents) - 1)
    rows = zip([*names, "ball"], [*attackers, *opponents, ball], strict=True)
    return "".join(f"{name:<9}at ({x:7.4f}, {y:7.4f})\n" for name, (x, y) in rows)


def draw(attackers: np.ndarray, opponents: np.ndarray, ball: np.ndarray) -> np.ndarray:
    image = Image.new("RGB", (WIDTH * FINE, HEIGHT * FINE), GRASS)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(11 * FINE)

    def pixel(x: float, y: float) -> tuple[float, float]:
        across, down = x / HALF_LENGTH * (WIDTH / 2 - MARGIN), y / HALF_WIDTH * (HEIGHT / 2 - MARGIN)
        return (WIDTH / 2 + across) * FINE, (HEIGHT / 2 + down) * FINE

    for side in (-1, 1):
        for depth, half in ((HALF_LENGTH, HALF_WIDTH), BOX, (-GOAL[0], GOAL[1])):
            left, right = sorted((side * HALF_LENGTH, side * (HALF_LENGTH - depth)))
            pen.rectangle([pixel(left, -half), pixel(right, half)], None, CHALK, 2 * FINE)
    pen.circle(pixel(0, 0), CIRCLE * FINE, None, CHALK, 2 * FINE)
    players = [(point, DEFENDER, "D" if j else "K") for j, point in enumerate(opponents)]
    for point, colour, label in players + [(point, ATTACKER, str(i)) for i, point in enumerate(attackers)]:
        pen.circle(pixel(*point), PLAYER * FINE, colour)
        pen.text(pixel(*point), label, CHALK, font, anchor="mm")
    pen.circle(pixel(*ball), BALL * FINE, CHALK, INK, FINE)
    return np.array(image.reduce(FINE))
