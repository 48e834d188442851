"""The four variants. Each wraps any core, and uses only what the task's spec and prior declare."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from ptmc_envs import schema
from ptmc_envs.schema import InputError
from ptmc_envs.tacit.declared import declared_actions, declared_task
from ptmc_envs.task import threads
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.prior import Fields, Prior, checked_distance, resolve_prior


class Variant(Core):
    """A core that passes everything on to another."""

    keywords: tuple[str, ...] = ()  # settings that its ids accept
    episode_limit: int | None = None  # replaces the task's

    def __init__(self, inner: Core) -> None:
        self.inner = inner
        self.task, self.num_envs = inner.task, inner.num_envs
        self.prior, self.placeable = inner.prior, inner.placeable
        self.kept: dict[str, np.ndarray] = {}  # what the variant remembers between calls

    def seed(self, index: int, seed: int | None) -> None:
        self.inner.seed(index, seed)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.inner.reset(where, placements)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        return self.inner.step(actions, active)

    def observe(self) -> tuple[np.ndarray, Info]:
        return self.inner.observe()

    def state(self) -> np.ndarray:
        return self.inner.state()

    def fields(self) -> Fields:
        return self.inner.fields()

    def arrays(self) -> dict[str, np.ndarray]:
        inner = self.inner.arrays()
        # The count keeps the names of stacked variants apart.
        return inner | {f"variant{len(inner)}_{name}": array for name, array in self.kept.items()}

    def draw(self, index: int) -> np.ndarray:
        return self.inner.draw(index)

    def describe(self, index: int) -> str:
        return self.inner.describe(index)

    def truncated(self) -> np.ndarray | None:
        return self.inner.truncated()

    def drop_opponents(self) -> None:
        self.inner.drop_opponents()

    def close(self) -> None:
        self.inner.close()


class WithPrior(Variant):
    """The same game under a user's prior: its declarations replace the task's, and it can read the state."""

    prior: Prior

    def __init__(self, inner: Core, prior: Prior | str) -> None:
        super().__init__(inner)
        self.prior = resolve_prior(prior)
        self.task = declared_task(self.prior, inner.task)
        self._opponent_actions = declared_actions(self.prior, inner.task)
        self._owner = self.task.state.per_feature("owner")

    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        if self._opponent_actions is not None:
            # An agent with nothing else to do keeps them, or masking would leave it no action.
            has_another = info["action_mask"][..., ~self._opponent_actions].any(axis=-1, keepdims=True)
            info["opponent_actions"] = self._opponent_actions & has_another
        return obs, info

    def fields(self) -> Fields:
        return {**self.inner.fields(), "state": self.inner.state(), "state_owner": self._owner.copy()}


class MaskedCore(Variant):
    """Eq. 4-5: opponent features are zero and opponent actions unavailable."""

    def __init__(self, inner: Core) -> None:
        super().__init__(inner)
        edges = np.flatnonzero(np.diff(self.task.opponent_features, prepend=False, append=False))
        self._hidden = edges.reshape(-1, 2)

    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        _hide(obs, self._hidden)
        info["action_mask"] &= (~info["opponent_actions"]).view(np.int8)
        return obs, info


@threads.split("obs")
@kernel
def _hide(obs: np.ndarray, spans: np.ndarray) -> None:
    for b in range(len(obs) - 1, -1, -1):  # the rows written last are still in the cache
        for i in range(obs.shape[1]):
            for span in range(len(spans)):
                features = obs[b, i, spans[span, 0] : spans[span, 1]]
                for k in range(len(features)):
                    features[k] = 0


class CounterfactualCore(Variant):
    """Row i of `counterfactual_states` is the state before the step with agent i's entries from after it."""

    def __init__(self, inner: Core) -> None:
        super().__init__(inner)
        owner = self.task.state.per_feature("owner")
        self._entries = np.flatnonzero(owner >= 0)
        self._owners = owner[self._entries]
        if not self._entries.size:
            raise InputError(
                f"{self.task.family} does not say which state entries are each agent's; "
                "pass prior= (or --prior) with own_state()"
            )
        self.kept["before"] = np.zeros((self.num_envs, self.task.state.size), np.float32)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.inner.reset(where, placements)
        self.kept["before"][where] = self.inner.state()[where]

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        self.kept["before"][...] = self.inner.state()
        return self.inner.step(actions, active)

    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        states = np.repeat(self.kept["before"][:, None], self.task.n_agents, axis=1)  # [B, N, state_dim]
        states[:, self._owners, self._entries] = info["state"][:, self._entries]
        info["counterfactual_states"] = states
        return obs, info


class Rewarded(Variant):
    """A variant that pays according to a prior and keeps the true reward as `task_reward`."""

    prior: Prior

    def __init__(self, inner: Core) -> None:
        super().__init__(inner)
        if inner.prior is None:
            raise InputError(f"{self.task.family} has no prior of its own; pass prior= (or --prior)")
        self.kept["task_reward"] = np.zeros(self.num_envs)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.inner.reset(where, placements)
        self.kept["task_reward"][where] = 0

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        before = self.inner.fields()
        outcome = self.inner.step(actions, active)
        self.kept["task_reward"][...] = outcome.reward
        reward = self.pay(before, self.inner.fields(), outcome)
        return outcome._replace(reward=np.where(active, reward, 0.0))

    def pay(self, before: Fields, after: Fields, outcome: Outcome) -> np.ndarray:
        """The team's reward for one step: [B]."""
        raise NotImplementedError

    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        return obs, {name: array.copy() for name, array in self.kept.items()} | info


class TacitCore(Rewarded):
    """The pre-training task: masked, with no opponents, short, and paid by the prior alone."""

    def __init__(self, inner: Core, prior: Prior | str | None = None) -> None:
        super().__init__(MaskedCore(inner if prior is None else WithPrior(inner, prior)))
        self.drop_opponents()
        self.episode_limit = self.prior.episode_limit
        self.kept["tacit_reward"] = np.zeros((self.num_envs, self.task.n_agents))
        self.kept["tacit_case"] = np.full((self.num_envs, self.task.n_agents), -1)

    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        super().reset(where, placements)
        self.kept["tacit_reward"][where] = 0
        self.kept["tacit_case"][where] = -1

    def pay(self, before: Fields, after: Fields, outcome: Outcome) -> np.ndarray:
        self.kept["tacit_reward"][...], self.kept["tacit_case"][...] = self.prior.checked(before, after)
        return self.kept["tacit_reward"].sum(axis=1) / self.task.n_agents


class ShapedCore(Rewarded):
    """The prior as a bonus on top of the task's reward."""

    keywords = ("shaping", "scale", "gamma")

    def __init__(
        self,
        inner: Core,
        prior: Prior | str | None = None,
        shaping: str = "potential",
        scale: float = 1.0,
        gamma: float = 0.99,
    ) -> None:
        super().__init__(inner if prior is None else WithPrior(inner, prior))
        self.shaping = schema.check("shaping", shaping, Literal["potential", "intrinsic"])
        self.scale = schema.check("scale", scale, float)
        self.gamma = schema.check("gamma", gamma, float, 0, 1)

    def pay(self, before: Fields, after: Fields, outcome: Outcome) -> np.ndarray:
        if self.shaping == "intrinsic":
            bonus = self.prior.checked(before, after)[0].mean(axis=1)
        else:
            bonus = self.gamma * self._potential(after) * ~outcome.terminated - self._potential(before)
        return outcome.reward + self.scale * bonus

    def _potential(self, fields: Fields) -> np.ndarray:
        return -checked_distance(self.prior, fields).sum(axis=1) / np.maximum(fields["alive"].sum(axis=1), 1)


VARIANTS: dict[str, type[Variant]] = {
    "Masked": MaskedCore,
    "Counterfactual": CounterfactualCore,
    "Tacit": TacitCore,
    "Shaped": ShapedCore,
}
