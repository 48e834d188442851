"""Copying a member's observations or states into the larger ones of a mixture.

Shapes: B environments, n and N agents of the member and of the mixture.
"""

from typing import NamedTuple

import numpy as np

from ptmc_envs.structure import Arrangement, Feature, Units
from ptmc_envs.task.kernels import kernel


class _Reframed(NamedTuple):
    """The positions of a member's rows, where the mixture has another centre or scale."""

    sources: np.ndarray  # [rows, 2]
    targets: np.ndarray  # [rows, 2]
    present: np.ndarray  # [rows, 1]
    centre: np.ndarray  # the member's, [2]
    factor: np.ndarray  # its scale over the mixture's, [2]


class Padding:
    """Where each entry of a member goes in a mixture.

    Args:
        member: The member's observation or state.
        mixture: The mixture's, which has every side, feature and type of the member.
    """

    def __init__(self, member: Arrangement, mixture: Arrangement) -> None:
        self._reframed: list[_Reframed] = []
        loose = {feature.name: feature for feature in mixture.features}
        copies = [_pairs(feature.entries(), loose[feature.name].entries()) for feature in member.features]
        marks = [np.zeros((0, 2), np.int64)]
        for units in member.units:
            (united,) = mixture.side(units.side)
            for feature in units.features:
                copies.append(_pairs(units.entries(feature.name), _targets(units, feature, united)))
                if feature.kind == "position":
                    self._reframe(units, feature, united[feature.name])
            if _has_one_hot(united) and not _has_one_hot(units):
                marks.append(_pairs(units.entries(units.present), _type_entries(units, united)))
        # Unsigned indices spare the kernel the test for a negative one.
        self._copies = np.concatenate(copies).astype(np.uint32)
        self._marks = np.concatenate(marks).astype(np.uint32)

    def _reframe(self, units: Units, own: Feature, united: Feature) -> None:
        if (own.centre, own.scale) != (united.centre, united.scale):
            entries = own.entries(units.count), united.entries(units.count), units.entries(units.present)
            factor = np.divide(own.scale, united.scale).astype(np.float32)
            self._reframed.append(_Reframed(*entries, np.array(own.centre, np.float32), factor))

    def write(self, source: np.ndarray, envs: np.ndarray, out: np.ndarray) -> None:
        """Copy some environments. The entries that the member lacks are left as they are.

        Args:
            source: The member's values, [B, n, size]. For states n is 1.
            envs: The indices of the environments to copy.
            out: The mixture's values, [B, N, size].
        """
        _spread(source, envs, self._copies, self._marks, out)
        for place in self._reframed:
            agents = envs[:, None, None, None], np.arange(source.shape[1])[:, None, None]
            from_middle = (source[*agents, place.sources] - place.centre) * place.factor
            out[*agents, place.targets] = np.where(source[*agents, place.present] != 0, from_middle, 0)


def _pairs(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.column_stack([sources.ravel(), targets.ravel()])


def _has_one_hot(units: Units) -> bool:
    return any(feature.kind == "type" for feature in units.features)


def _targets(units: Units, feature: Feature, united: Units) -> np.ndarray:
    """The mixture's entry for each of a member's, [rows, size]. A member's actions are the first ones."""
    if feature.kind == "type":
        return _type_entries(units, united)
    return united.entries(feature.name)[: units.count, : feature.size]


def _type_entries(units: Units, united: Units) -> np.ndarray:
    return united.entries("type")[: units.count, [united.types.index(name) for name in units.types]]


@kernel
def _spread(
    source: np.ndarray, envs: np.ndarray, copies: np.ndarray, marks: np.ndarray, out: np.ndarray
) -> None:
    for env in envs:
        for agent in range(source.shape[1]):
            values = source[env, agent]
            padded = out[env, agent]
            for k in range(len(copies)):
                padded[copies[k, 1]] = values[copies[k, 0]]
            for k in range(len(marks)):
                padded[marks[k, 1]] = values[marks[k, 0]] != 0
