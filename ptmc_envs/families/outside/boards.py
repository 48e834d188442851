"""Pictures of Level-Based Foraging and the robot warehouse, whose own renderers need a window and OpenGL."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

_CELL = 40  # pixels
_FLOOR = (246, 244, 238)
_LINE = (214, 212, 204)
_GOAL = (52, 56, 70)
_SHELF = (176, 182, 196)
_WANTED = (0, 158, 115)  # food, and shelves that are asked for
_AGENT = (0, 114, 178)
_LOADED = (213, 94, 0)
_HEADINGS = {"UP": (0, -1), "DOWN": (0, 1), "LEFT": (-1, 0), "RIGHT": (1, 0)}


def drawer_for(game: object) -> Callable[[Any], np.ndarray] | None:
    """The function that draws this environment as [height, width, 3], or None if it draws itself.

    Args:
        game: A Gymnasium environment, without its wrappers.
    """
    drawers = {"lbforaging": _draw_foraging, "rware": _draw_warehouse}
    package = type(game).render.__module__.partition(".")[0]  # type: ignore[attr-defined]
    return drawers.get(package)


def _draw_foraging(game: Any) -> np.ndarray:
    """Food is a green square and an agent a blue disc, each with its level."""
    image, pen = _board(*game.field.shape)
    for row, column in np.argwhere(game.field).tolist():
        pen.rectangle(_inside(column, row, margin=6), _WANTED)
        _label(pen, column, row, game.field[row, column])
    for player in game.players:
        row, column = player.position
        pen.ellipse(_inside(column, row, margin=4), _AGENT)
        _label(pen, column, row, player.level)
    return np.array(image)


def _draw_warehouse(game: Any) -> np.ndarray:
    """Goals are dark, and shelves grey, or green if asked for. A robot is blue, or orange under a shelf."""
    image, pen = _board(*game.grid_size)
    for x, y in game.goals:
        pen.rectangle(_inside(x, y, margin=0), _GOAL)
    for shelf in game.shelfs:
        pen.rectangle(_inside(shelf.x, shelf.y, margin=3), _WANTED if shelf in game.request_queue else _SHELF)
    for robot in game.agents:
        pen.ellipse(_inside(robot.x, robot.y, margin=7), _LOADED if robot.carrying_shelf else _AGENT)
        middle = np.array(_middle(robot.x, robot.y))
        nose = middle + np.multiply(_HEADINGS[robot.dir.name], _CELL / 3)
        pen.line([*middle.tolist(), *nose.tolist()], _FLOOR, width=3)
    return np.array(image)


def _board(rows: int, columns: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (columns * _CELL, rows * _CELL), _FLOOR)
    pen = ImageDraw.Draw(image)
    for y, x in np.ndindex(rows, columns):
        pen.rectangle(_inside(x, y, margin=0), outline=_LINE)
    return image, pen


def _inside(x: int, y: int, margin: int) -> list[int]:
    """The bounding box of a cell, less `margin` pixels on each side."""
    return [
        x * _CELL + margin,
        y * _CELL + margin,
        (x + 1) * _CELL - 1 - margin,
        (y + 1) * _CELL - 1 - margin,
    ]


def _middle(x: int, y: int) -> tuple[float, float]:
    return (x + 0.5) * _CELL, (y + 0.5) * _CELL


def _label(pen: ImageDraw.ImageDraw, x: int, y: int, level: int) -> None:
    pen.text(_middle(x, y), str(level), _FLOOR, anchor="mm", font_size=_CELL // 2)
