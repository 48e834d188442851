"""Where each entry of an observation, and each action, goes when the view is turned or flipped."""

from typing import NamedTuple

import numpy as np

from ptmc_agents.nets.shape import Shape
from ptmc_envs.structure import TURNS, Feature, Structure

_MATRICES = [np.eye(2, dtype=np.int64), *(np.array(matrix) for matrix in TURNS.values())]


class Turns(NamedTuple):
    """V turns and flips. The first changes nothing.

    Attributes:
        entries: The entry that each one's value moves to, [V, obs_dim].
        signs: The factor on its distance from `centre` as it does, [V, obs_dim].
        centre: The value about which each entry turns, [obs_dim]. It is 0 except in a position.
        actions: The action that each one becomes, [V, A].
    """

    entries: np.ndarray
    signs: np.ndarray
    centre: np.ndarray
    actions: np.ndarray


def turns_of(shape: Shape) -> Turns:
    """Return the turns and flips that map a task's grids and its directions onto themselves.

    The map need not be symmetric: these say only that one way is like another, seen from close by.

    Args:
        shape: The sizes and structure of a task whose observation has no rows of other units.
    """
    structure = shape.structure or Structure()
    features = [*structure.obs.features, *(each for units in structure.obs.units for each in units.features)]
    centre = np.zeros(shape.obs_dim, np.float32)
    for feature in features:
        if feature.kind == "position":
            centre[feature.entries()[0]] = feature.centre
    turned = [_turn(shape, structure, features, matrix) for matrix in _MATRICES]
    possible = [turn for turn in turned if turn is not None]
    entries, signs, actions = (np.stack(part) for part in zip(*possible, strict=True))
    return Turns(entries, signs, centre, actions)


def _turn(
    shape: Shape, structure: Structure, features: list[Feature], matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return one row of `entries`, `signs` and `actions`, or None if something has nowhere to go."""
    directions = _matches([direction.vector for direction in structure.directions], matrix)
    if directions is None:
        return None
    moves = np.array([direction.action for direction in structure.directions], np.int64)
    actions = np.arange(shape.n_actions)
    actions[moves] = moves[directions]
    entries = np.arange(shape.obs_dim)
    signs = np.ones(shape.obs_dim, np.float32)
    for feature in features:
        own = feature.entries()[0]
        order: np.ndarray | None = np.arange(feature.size)
        if feature.kind in ("vector", "position"):
            order = np.abs(matrix).argmax(0)
            signs[own] = matrix.sum(0)
        elif feature.kind == "directions":
            order = directions
        elif feature.kind == "action":
            order = actions
        elif feature.kind == "grid":
            order = _turn_grid(feature, matrix)
        if order is None:
            return None
        entries[own] = own[order]
    return entries, signs, actions


def _turn_grid(grid: Feature, matrix: np.ndarray) -> np.ndarray | None:
    height, width = grid.shape
    y, x = np.divmod(grid.cells or np.arange(height * width), width)
    cells = _matches(np.stack([x - (width - 1) / 2, y - (height - 1) / 2], 1), matrix)
    if cells is None:
        return None
    channels = np.arange(grid.channels)
    if grid.channels_last:
        return (cells[:, None] * grid.channels + channels).flatten()
    return (channels[:, None] * len(cells) + cells).flatten()


def _matches(points: object, matrix: np.ndarray) -> np.ndarray | None:
    """Return the index of the point that each point turns into, or None if one turns into none of them."""
    before = np.reshape(np.asarray(points, float), (-1, 2))
    index_of = {tuple(point): index for index, point in enumerate(before.tolist())}
    indices = [index_of.get(tuple(point), -1) for point in (before @ matrix.T).tolist()]
    return None if -1 in indices else np.array(indices, np.int64)
