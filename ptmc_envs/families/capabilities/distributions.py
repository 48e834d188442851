"""smacv2's distributions of a few numbers for each unit.

Shapes: K episodes that begin, N units, C numbers of a unit.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError

# The keys that each `dist_type` needs.
_NEEDED = {
    "per_agent_uniform": ("lower_bound", "upper_bound"),
    "mask": ("mask_probability",),
    "fixed": ("items",),
}


class Dice(NamedTuple):
    """The source of chance for the episodes that begin.

    Attributes:
        roll: Gives so many numbers in [0, 1) from each episode's own stream, [K, count].
        turn: How many episodes each environment has begun since it was seeded, [K].
    """

    roll: Callable[[int], np.ndarray]
    turn: np.ndarray

    def pick(self, items: np.ndarray, in_turn: bool) -> np.ndarray:
        """One item for each episode, with its units shuffled: [K, N, ...].

        Args:
            items: [count, N, ...].
            in_turn: Whether they come in order. Otherwise each is as likely.
        """
        chosen = self.turn % len(items) if in_turn else (self.roll(1)[:, 0] * len(items)).astype(np.int64)
        order = self.roll(items.shape[1]).argsort(axis=1, kind="stable")
        return items[chosen[:, None], order]


class Distribution:
    """One section of a `capability_config`, checked.

    Args:
        name: The section's name.
        given: What the user gave.
        n_units: The number of units that it is drawn for, N.
        limits: The greatest value of each of a unit's numbers, [C]. The least is 0.

    Attributes:
        table: The section in plain values, which JSON can store.
        observe: Whether an agent sees the values of its allies.
        low: The least value that can be drawn, or less.
        high: The greatest, or more.
    """

    def __init__(self, name: str, given: Mapping[str, Any], n_units: int, limits: Sequence[float]) -> None:
        self._shape = (n_units, len(limits))
        self._limits = limits
        try:
            self.table = self._checked(given, "mask" if name == "enemy_mask" else "per_agent_uniform")
        except InputError as error:
            raise InputError(f"in '{name}': {error}") from None
        self.observe = self.table["observe"]
        self._items = np.array(self.table.get("items", ()))
        bounds = self.table.get("items") or [
            self.table.get("lower_bound", 0),
            self.table.get("upper_bound", 1),
        ]
        self.low = float(np.min(bounds))
        self.high = float(np.max(bounds))

    def _checked(self, given: Mapping[str, Any], usual: str) -> dict[str, Any]:
        kind = given.get("dist_type", usual)
        if kind not in (usual, "fixed"):
            raise InputError(f"'dist_type' must be {usual!r} or 'fixed', not {kind!r}")
        allowed = ["dist_type", "observe", "test_mode", *_NEEDED[kind]]
        for key in given:
            if key not in allowed:
                raise schema.unknown("key", key, allowed)
        for key in _NEEDED[kind]:
            if key not in given:
                raise InputError(f"'{key}' is missing")
        table = {"dist_type": kind, "observe": schema.check("observe", given.get("observe", True), bool)}
        if kind == "mask":
            table["mask_probability"] = schema.check(
                "mask_probability", given["mask_probability"], float, high=1
            )
        elif kind == "fixed":
            table["test_mode"] = schema.check("test_mode", given.get("test_mode", False), bool)
            table["items"] = self._checked_items(given["items"])
            if usual == "mask" and not np.isin(table["items"], (0, 1)).all():
                raise InputError("'items' may hold only 0, to show an enemy, and 1, to hide it")
        else:
            table |= {key: self._numbers(key, given[key]) for key in _NEEDED[kind]}
            if np.greater(table["lower_bound"], table["upper_bound"]).any():
                raise InputError("'lower_bound' is above 'upper_bound'")
        return table

    def _checked_items(self, given: Any) -> list[list[list[float]]]:
        items = [_as_list(item) for item in _as_list(given)]
        if not items or any(len(item) != self._shape[0] for item in items):
            raise InputError(
                f"'items' must be a list of lists, each with an entry for all {self._shape[0]} units"
            )
        return [[self._numbers("items", entry) for entry in item] for item in items]

    def _numbers(self, key: str, given: Any) -> list[float]:
        values = _as_list(given)
        if len(values) != len(self._limits):
            raise InputError(f"'{key}' must give a unit {len(self._limits)} of its numbers, not {given!r}")
        return [
            schema.check(key, value, float, high=high)
            for value, high in zip(values, self._limits, strict=True)
        ]

    def draw(self, dice: Dice) -> np.ndarray:
        """The values for the episodes that begin, [K, N, C].

        Args:
            dice: Their source of chance.
        """
        table = self.table
        if table["dist_type"] == "fixed":
            return dice.pick(self._items, table["test_mode"])
        rolls = dice.roll(self._shape[0] * self._shape[1]).reshape(-1, *self._shape)
        if table["dist_type"] == "mask":
            return rolls >= table["mask_probability"]  # in smacv2 it is the chance that an enemy is shown
        return table["lower_bound"] + rolls * np.subtract(table["upper_bound"], table["lower_bound"])


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0 else [given]
