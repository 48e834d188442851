"""A core on top of another: the base of the variants, and the layer that carries a user's prior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.tacit.declared import declared_actions, declared_task
from ptmc_envs.tacit.resolving import resolve_prior
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields, Prior


class Variant(Core):
    """A core that passes everything on to another.

    Args:
        inner: The core beneath.

    Attributes:
        keywords: The settings that its ids accept.
        episode_limit: The time limit that replaces the task's, if any.
        kept: What it remembers between calls, which snapshots include.
    """

    keywords: tuple[str, ...] = ()
    episode_limit: int | None = None

    def __init__(self, inner: Core) -> None:
        self.inner = inner
        self.task = inner.task
        self.num_envs = inner.num_envs
        self.prior = inner.prior
        self.placeable = inner.placeable
        self.kept: dict[str, np.ndarray] = {}

    @override
    def seed(self, index: int, seed: int | None) -> None:
        self.inner.seed(index, seed)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.inner.reset(where, placements)

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        return self.inner.step(actions, active)

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        return self.inner.observe()

    @override
    def state(self) -> np.ndarray:
        return self.inner.state()

    @override
    def fields(self) -> Fields:
        return self.inner.fields()

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        inner = self.inner.arrays()
        # The count keeps the names of stacked variants apart.
        return inner | {f"variant{len(inner)}_{name}": array for name, array in self.kept.items()}

    @override
    def draw(self, index: int) -> np.ndarray:
        return self.inner.draw(index)

    @override
    def describe(self, index: int) -> str:
        return self.inner.describe(index)

    @override
    def truncated(self) -> np.ndarray | None:
        return self.inner.truncated()

    @override
    def drop_opponents(self) -> None:
        self.inner.drop_opponents()

    @override
    def close(self) -> None:
        self.inner.close()


class WithPrior(Variant):
    """The same game under a user's prior: its declarations replace the task's, and it can read the state.

    Args:
        inner: The core beneath.
        prior: A prior, or its `module:name`, in place of the task's own.
    """

    prior: Prior

    def __init__(self, inner: Core, prior: Prior | str) -> None:
        super().__init__(inner)
        self.prior = resolve_prior(prior)
        self.task = declared_task(self.prior, inner.task)
        self._opponent_actions = declared_actions(self.prior, inner.task)
        self._owner = self.task.state.per_feature("owner")

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        if self._opponent_actions is not None:
            # An agent with nothing else to do keeps them, or masking would leave it no action.
            has_another = info["action_mask"][..., ~self._opponent_actions].any(axis=-1, keepdims=True)
            info["opponent_actions"] = self._opponent_actions & has_another
        return obs, info

    @override
    def fields(self) -> Fields:
        return {**self.inner.fields(), "state": self.inner.state(), "state_owner": self._owner.copy()}
