"""What a task declares. Views, variants and trainers read this and know nothing else about a task."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Block:
    """A run of features in an observation or a state."""

    name: str
    size: int
    low: float = 0.0
    high: float = 1.0
    binary: bool = False  # every value is 0 or 1, so replay may store it as one bit
    opponent: bool = False  # observation: it concerns opponents (Eq. 4)
    twin: str | None = None  # observation: the block that shows allies as this one shows opponents
    owner: int = -1  # state: the agent that these entries belong to


class Layout:
    """Blocks laid end to end. `layout["stags"]` is that block's slice."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = tuple(blocks)
        self.size = 0
        self._slices = {}
        self._overrides: dict[str, np.ndarray] = {}
        for block in self.blocks:
            self._slices[block.name] = slice(self.size, self.size + block.size)
            self.size += block.size

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def per_feature(self, attribute: str) -> np.ndarray:
        """One attribute of the blocks, repeated for each of their features: [size]."""
        if attribute in self._overrides:
            return self._overrides[attribute].copy()
        return np.repeat([getattr(b, attribute) for b in self.blocks], [b.size for b in self.blocks])

    def overriding(self, attribute: str, values: np.ndarray) -> "Layout":
        """The same blocks, with `values` [size] as what `per_feature(attribute)` gives."""
        layout = Layout(self.blocks)
        layout._overrides = self._overrides | {attribute: values}
        return layout


@dataclass(frozen=True)
class TaskSpec:
    """A task's sizes and the meaning of its features and actions; `env.unwrapped.task`."""

    family: str
    scenario: dict[str, Any]  # every field resolved, which `scenario=` takes; or an outside task's "env"
    n_agents: int
    obs: Layout
    state: Layout
    actions: tuple[str, ...]
    idle_action: int  # replaces an unavailable action; where it is unavailable too, the first available does
    episode_limit: int
    max_return: float  # infinite where it is not known
    snapshots: bool = True  # false where an outside engine holds the episode, which then cannot be stored
    engine: str = ""  # the program of which each environment runs a copy, such as "StarCraft II"

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def opponent_features(self) -> np.ndarray:
        """True for each observation feature that concerns opponents: [obs_dim]."""
        return self.obs.per_feature("opponent")
