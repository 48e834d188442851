"""What an agent sees of its opponents, read through the task's declared structure.

Shapes: A actions, K places at which an opponent may be seen (rows of units, and then cells of grids).
"""

from typing import NamedTuple

import numpy as np

from ptmc_agents.nets.units.reading import unit_headings
from ptmc_envs import TaskSpec
from ptmc_envs.structure import Feature, Structure, Units


class Sighting(NamedTuple):
    """What each agent sees.

    Attributes:
        sees: [..., 1], true where an opponent is in sight.
        pressed: [..., 1], true where the opponents in sight are at least as many as the team in sight, the
            agent included. It is false on a task that has no rows of allies to count.
        towards: [..., A], each direction's cosine with the way to the nearest opponent, and else 0.
        distance: [..., A], the distance to the opponent that each action points at, and else 0.
    """

    sees: np.ndarray
    pressed: np.ndarray
    towards: np.ndarray
    distance: np.ndarray


class Sight:
    """Finds opponents in rows that have a vector, and in grids. A task that declares neither shows none.

    Args:
        task: What the task declares.
    """

    def __init__(self, task: TaskSpec) -> None:
        structure = task.structure or Structure()
        groups = structure.obs.side("opponent")
        groups = groups if all(units.present and _offset_name(units) for units in groups) else ()
        grids = [each for each in structure.obs.features if each.kind == "grid" and each.opponent]
        offsets = [row for units in groups for row in units.entries(_offset_name(units))]
        self._offset_entries = np.array(offsets, np.int64).reshape(-1, 2)
        self._cell_offsets = np.reshape([offset for grid in grids for offset in _cell_offsets(grid)], (-1, 2))
        self._flags = _flags(groups) + [entry for grid in grids for entry in grid.entries().ravel()]
        self._ally_flags = _flags(structure.obs.side("ally"))

        self._headings = np.zeros((task.n_actions, 2))
        self._headings[[direction.action for direction in structure.directions]] = unit_headings(structure)
        self._targets = np.zeros((len(self._flags), task.n_actions))
        for pointer in structure.pointers:
            if groups and pointer.side == "opponent":
                self._targets[range(pointer.count), pointer.actions] = 1

    def read(self, obs: np.ndarray) -> Sighting:
        """Return what some agents see.

        Args:
            obs: Their unscaled observations, [..., obs_dim].
        """
        agents = obs.shape[:-1]
        cell_offsets = np.broadcast_to(self._cell_offsets, (*agents, *self._cell_offsets.shape))
        offsets = np.concatenate([obs[..., self._offset_entries], cell_offsets], -2)  # [..., K, 2]
        distances = np.linalg.norm(offsets, axis=-1)
        in_sight = obs[..., self._flags] != 0
        least = distances.min(-1, keepdims=True, where=in_sight, initial=np.inf)
        is_nearest = in_sight & (distances == least)
        is_nearest &= is_nearest.cumsum(-1) == 1
        bearing = (offsets * is_nearest[..., None]).sum(-2) / np.maximum(least, 1e-8)

        opponents = in_sight.sum(-1, keepdims=True)
        team = 1 + np.count_nonzero(obs[..., self._ally_flags], axis=-1, keepdims=True)
        pressed = (opponents >= team) & bool(self._ally_flags)
        return Sighting(opponents > 0, pressed, bearing @ self._headings.T, distances @ self._targets)


def _offset_name(units: Units) -> str:
    """Return the name of a row's first vector, which is the way to its unit, or nothing if it has none."""
    return next((feature.name for feature in units.features if feature.kind == "vector"), "")


def _flags(groups: tuple[Units, ...]) -> list[int]:
    """Return the entry that shows whether each row's unit is in sight."""
    return [entry for units in groups if units.present for entry in units.entries(units.present).ravel()]


def _cell_offsets(grid: Feature) -> np.ndarray:
    """Return the x and y from the observer to each entry's cell, [entries, 2]."""
    height, width = grid.shape
    y, x = np.divmod(np.array(grid.cells or range(height * width)), width)
    offsets = np.stack([x - (width - 1) / 2, y - (height - 1) / 2], 1)
    if grid.channels_last:
        return offsets.repeat(grid.channels, 0)
    return np.tile(offsets, (grid.channels, 1))
