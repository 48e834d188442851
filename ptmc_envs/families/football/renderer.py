"""Pictures and text of one match from above. The attackers play to the right, and y points down."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ptmc_envs.families.football.scenario import HALF_LENGTH, HALF_WIDTH

# In pixels.
WIDTH = 704
HEIGHT = 464
MARGIN = 24
CIRCLE_RADIUS = 55
PLAYER_RADIUS = 9
BALL_RADIUS = 4
FINE = 2  # drawn this many times larger and then reduced, for smooth edges

GRASS = (206, 229, 196)
CHALK = (255, 255, 255)
INK = (30, 30, 30)
ATTACKER = (0, 94, 170)
DEFENDER = (204, 85, 0)

# Each half's rectangles, as the depth from the goal line and half the width, in pitch coordinates.
HALF = (HALF_LENGTH, HALF_WIDTH)
PENALTY_BOX = (0.303, 0.241)
GOAL = (-0.025, 0.044)


def describe(attackers: np.ndarray, opponents: np.ndarray, ball: np.ndarray) -> str:
    """A line for each player and one for the ball.

    Args:
        attackers: The agents' positions, [N, 2].
        opponents: The opponents' positions, keeper first, [1 + defenders, 2].
        ball: Its position, [2].
    """
    agents = [f"agent {i}" for i in range(len(attackers))]
    defenders = ["defender"] * (len(opponents) - 1)
    rows = zip([*agents, "keeper", *defenders, "ball"], [*attackers, *opponents, ball], strict=True)
    return "".join(f"{name:<9}at ({x:7.4f}, {y:7.4f})\n" for name, (x, y) in rows)


def draw(attackers: np.ndarray, opponents: np.ndarray, ball: np.ndarray) -> np.ndarray:
    """The pitch as a picture: [HEIGHT, WIDTH, 3] uint8.

    Args:
        attackers: The agents' positions, [N, 2].
        opponents: The opponents' positions, keeper first, [1 + defenders, 2].
        ball: Its position, [2].
    """
    image = Image.new("RGB", (WIDTH * FINE, HEIGHT * FINE), GRASS)
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(11 * FINE)
    for side in (-1, 1):
        for depth, half_width in (HALF, PENALTY_BOX, GOAL):
            left, right = sorted((side * HALF_LENGTH, side * (HALF_LENGTH - depth)))
            corners = [_pixel(left, -half_width), _pixel(right, half_width)]
            pen.rectangle(corners, outline=CHALK, width=2 * FINE)
    pen.circle(_pixel(0, 0), CIRCLE_RADIUS * FINE, outline=CHALK, width=2 * FINE)
    players = [(point, DEFENDER, "D" if j else "K") for j, point in enumerate(opponents)]
    players += [(point, ATTACKER, str(i)) for i, point in enumerate(attackers)]
    for point, colour, label in players:
        pen.circle(_pixel(*point), PLAYER_RADIUS * FINE, fill=colour)
        pen.text(_pixel(*point), label, CHALK, font, anchor="mm")
    pen.circle(_pixel(*ball), BALL_RADIUS * FINE, fill=CHALK, outline=INK, width=FINE)
    return np.array(image.reduce(FINE))


def _pixel(x: float, y: float) -> tuple[float, float]:
    across = x / HALF_LENGTH * (WIDTH / 2 - MARGIN)
    down = y / HALF_WIDTH * (HEIGHT / 2 - MARGIN)
    return (WIDTH / 2 + across) * FINE, (HEIGHT / 2 + down) * FINE
