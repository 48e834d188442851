"""The four variants. Each wraps any core, and uses only what the task's spec and prior declare."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.schema import InputError
from ptmc_envs.tacit.layer import Variant, WithPrior
from ptmc_envs.task import threads
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.prior import Fields, Prior, checked_distance


class MaskedCore(Variant):
    """Eq. 4-5: opponent features are zero and opponent actions unavailable.

    Args:
        inner: The core beneath.
    """

    def __init__(self, inner: Core) -> None:
        super().__init__(inner)
        edges = np.flatnonzero(np.diff(self.task.opponent_features, prepend=False, append=False))
        self._hidden = edges.reshape(-1, 2)  # where each run of opponent features starts and stops

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        _hide(obs, self._hidden)
        info["action_mask"] &= (~info["opponent_actions"]).view(np.int8)
        return obs, info


@threads.split("obs")
@kernel
def _hide(obs: np.ndarray, spans: np.ndarray) -> None:
    for env in range(len(obs) - 1, -1, -1):  # the rows written last are still in the cache
        for agent in range(obs.shape[1]):
            for span in range(len(spans)):
                features = obs[env, agent, spans[span, 0] : spans[span, 1]]
                for k in range(len(features)):
                    features[k] = 0


class CounterfactualCore(Variant):
    """Row i of `counterfactual_states` is the state before the step with agent i's entries from after it.

    Args:
        inner: The core beneath.
    """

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

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.inner.reset(where, placements)
        self.kept["before"][where] = self.inner.state()[where]

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        self.kept["before"][...] = self.inner.state()
        return self.inner.step(actions, active)

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        states = np.repeat(self.kept["before"][:, None], self.task.n_agents, axis=1)  # [B, N, state_dim]
        states[:, self._owners, self._entries] = info["state"][:, self._entries]
        info["counterfactual_states"] = states
        return obs, info


class Rewarded(Variant):
    """A variant that pays according to a prior and keeps the true reward as `task_reward`.

    Args:
        inner: The core beneath.
    """

    prior: Prior

    def __init__(self, inner: Core) -> None:
        super().__init__(inner)
        if inner.prior is None:
            raise InputError(f"{self.task.family} has no prior of its own; pass prior= (or --prior)")
        self.kept["task_reward"] = np.zeros(self.num_envs)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.inner.reset(where, placements)
        self.kept["task_reward"][where] = 0

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        before = self.inner.fields()
        outcome = self.inner.step(actions, active)
        self.kept["task_reward"][...] = outcome.reward
        reward = self.pay(before, self.inner.fields(), outcome)
        return outcome._replace(reward=np.where(active, reward, 0.0))

    @abstractmethod
    def pay(self, before: Fields, after: Fields, outcome: Outcome) -> np.ndarray:
        """The team's reward for one step: [B].

        Args:
            before: The fields before the step.
            after: The fields after it.
            outcome: What the core beneath made of the step.
        """

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.inner.observe()
        return obs, {name: array.copy() for name, array in self.kept.items()} | info


class TacitCore(Rewarded):
    """The pre-training task: masked, with no opponents, short, and paid by the prior alone.

    Args:
        inner: The core beneath.
        prior: A prior, or its `module:name`, in place of the task's own.
    """

    def __init__(self, inner: Core, prior: Prior | str | None = None) -> None:
        super().__init__(MaskedCore(inner if prior is None else WithPrior(inner, prior)))
        self.drop_opponents()
        self.episode_limit = self.prior.episode_limit
        self.kept["tacit_reward"] = np.zeros((self.num_envs, self.task.n_agents))
        self.kept["tacit_case"] = np.full((self.num_envs, self.task.n_agents), -1)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        super().reset(where, placements)
        self.kept["tacit_reward"][where] = 0
        self.kept["tacit_case"][where] = -1

    @override
    def pay(self, before: Fields, after: Fields, outcome: Outcome) -> np.ndarray:
        reward, case = self.prior.checked(before, after)
        self.kept["tacit_reward"][...] = reward
        self.kept["tacit_case"][...] = case
        return self.kept["tacit_reward"].sum(axis=1) / self.task.n_agents


class ShapedCore(Rewarded):
    """The prior as a bonus on top of the task's reward.

    Args:
        inner: The core beneath.
        prior: A prior, or its `module:name`, in place of the task's own.
        shaping: "potential" adds the discounted rise of a potential, and "intrinsic" the mean tacit reward.
        scale: The weight of the bonus.
        gamma: The discount in potential shaping, which should be the learner's.
    """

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

    @override
    def pay(self, before: Fields, after: Fields, outcome: Outcome) -> np.ndarray:
        if self.shaping == "intrinsic":
            tacit_reward, _ = self.prior.checked(before, after)
            bonus = tacit_reward.mean(axis=1)
        else:
            bonus = self.gamma * self._potential(after) * ~outcome.terminated - self._potential(before)
        return outcome.reward + self.scale * bonus

    def _potential(self, fields: Fields) -> np.ndarray:
        n_alive = np.maximum(fields["alive"].sum(axis=1), 1)
        return -checked_distance(self.prior, fields).sum(axis=1) / n_alive


VARIANTS: dict[str, type[Variant]] = {
    "Masked": MaskedCore,
    "Counterfactual": CounterfactualCore,
    "Tacit": TacitCore,
    "Shaped": ShapedCore,
}
