"""When pre-training stops: the metric of Eq. 7, and the checks that read it."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv
from typing_extensions import override

from ptmc_agents.algorithms.ptmc.settings import PretrainingSettings
from ptmc_agents.evaluation import play
from ptmc_agents.nets.distributions import Categorical, greedy
from ptmc_agents.policy import Policy, live_policy
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.component import Component
from ptmc_agents.trainers.learner import Learner
from ptmc_envs import Prior

WINDOW_STEPS = 1600  # the least that a check reads of the training rollouts
MAX_WINDOW_ROWS = 200  # of each environment, however long its episodes are
TEST_EPISODES = 64


class Sample(NamedTuple):
    """Single agents' steps.

    Attributes:
        reward: Each step's tacit reward.
        case: Each step's case, or -1 where none applies.
    """

    reward: np.ndarray
    case: np.ndarray


def tacit_metric(reward: np.ndarray, case: np.ndarray, n_cases: int) -> list[float | None]:
    """Return Eq. 7 for each case, counting a zero reward as success, and None for one that never occurred.

    Args:
        reward: The tacit reward of each agent's step.
        case: The case of each of those steps.
        n_cases: The number of cases that the prior has.
    """
    rewards_by_case = (reward[case == number] for number in range(n_cases))
    return [float((rewards >= 0).mean()) if rewards.size else None for rewards in rewards_by_case]


def has_learned(
    metric: list[float | None], thresholds: tuple[float, ...], reward: float, uniform: float
) -> bool:
    """Return whether a check is passed. Standing still scores 1 on every case, so the reward counts too.

    Args:
        metric: From `tacit_metric`.
        thresholds: What each case must reach.
        reward: The policy's mean tacit reward, which must be above 0 and above `uniform`.
        uniform: The mean tacit reward of uniformly random play.
    """
    pairs = zip(metric, thresholds, strict=True)
    met = all(value is None or value >= wanted for value, wanted in pairs)
    return met and reward > max(uniform, 0)


class StoppingRule(Component, ABC):
    """Checks the policy after updates, and counts the checks in a row that it passes.

    Args:
        learner: The pre-training learner.
        prior: What pays it.
        settings: How often it is checked, and how many checks it must pass.
        cap: The steps after which pre-training is cut off. There is always a check then.

    Attributes:
        metrics: The result of the last check.
    """

    def __init__(self, learner: Learner, prior: Prior, settings: PretrainingSettings, cap: int) -> None:
        self.metrics: dict[str, float] = {}
        self._learner = learner
        self._prior = prior
        self._settings = settings
        self._cap = cap
        self._passes = 0
        self._steps_at_last_update: int | None = None

    @property
    def learned(self) -> bool:
        """Whether enough checks in a row have been passed."""
        return self._passes >= self._settings.pretrain_checks

    @abstractmethod
    def measure(self) -> tuple[Sample, float, bool]:
        """Return the policy's steps, uniform play's mean reward, and whether they are enough to judge by."""

    @override
    def act(self, decision: Decision) -> None:
        if self._steps_at_last_update is None:
            self._steps_at_last_update = self._learner.steps

    @override
    def after_update(self) -> dict[str, float]:
        interval = self._settings.pretrain_test_steps
        steps = self._learner.steps
        is_due = steps // interval > (self._steps_at_last_update or 0) // interval or steps >= self._cap
        self._steps_at_last_update = steps
        if not is_due:
            return {}

        sample, uniform, is_enough = self.measure()
        metric = tacit_metric(sample.reward, sample.case, len(self._prior.cases))
        reward = float(sample.reward.mean()) if sample.reward.size else 0.0
        passed = is_enough and has_learned(metric, self._prior.thresholds, reward, uniform)
        self._passes = self._passes + 1 if passed else 0
        by_case = zip(self._prior.cases, metric, strict=True)
        self.metrics = {f"tacit/metric_{case}": value for case, value in by_case if value is not None}
        self.metrics |= {"tacit/reward": reward, "tacit/uniform_reward": uniform}
        return self.metrics

    @override
    def save_state(self) -> dict[str, Any]:
        return {"passes": self._passes, "metrics": self.metrics}

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        self._passes = state["passes"]
        self.metrics = state.get("metrics", {})


class FromRollouts(StoppingRule):
    """Reads the latest training steps, so that deciding when to stop costs no steps of its own.

    They span at least an episode of each environment, since early and late steps differ. A Q-learner is
    judged on the steps in which it took its greedy action. The first rollout stands for uniform play: a
    fresh PPO policy is uniform, and a Q-learner is made to be.

    Args:
        learner: The pre-training learner.
        prior: What pays it.
        settings: How often it is checked, and how many checks it must pass.
        cap: The steps after which pre-training is cut off.
    """

    def __init__(self, learner: Learner, prior: Prior, settings: PretrainingSettings, cap: int) -> None:
        super().__init__(learner, prior, settings, cap)
        num_envs = learner.settings.num_envs
        episode_rows = min(prior.episode_limit + 1, MAX_WINDOW_ROWS)
        shape = (max(episode_rows, math.ceil(WINDOW_STEPS / num_envs)), num_envs, learner.task.n_agents)
        # A ring of the latest rows. `judged` is true for the steps that the policy itself chose.
        self._window = {
            "reward": np.zeros(shape),
            "case": np.zeros(shape, np.int64),
            "judged": np.zeros(shape, bool),
        }
        self._rows_seen = 0
        self._first_rollout = np.zeros(2)  # the sum of its rewards, and their number

    @property
    def _in_first_rollout(self) -> bool:
        return self._rows_seen < self._learner.settings.rollout_steps

    @override
    def act(self, decision: Decision) -> None:
        super().act(decision)
        if self._in_first_rollout and self._learner.score_kind == "values":
            uniform = Categorical.sample(
                np.zeros_like(decision.scores), decision.available, self._learner.rng
            )
            decision.overrule(True, uniform)

    @override
    def after_step(self, decision: Decision, actions: np.ndarray, valid: np.ndarray, info: dict) -> None:
        judged = np.broadcast_to(valid[:, None], actions.shape)
        if self._in_first_rollout:
            self._first_rollout += (info["tacit_reward"][judged].sum(), judged.sum())
        if self._learner.score_kind == "values":
            judged = judged & (actions == greedy(decision.scores, decision.available))
        row = self._rows_seen % len(self._window["judged"])
        self._window["reward"][row] = info["tacit_reward"]
        self._window["case"][row] = info["tacit_case"]
        self._window["judged"][row] = judged
        self._rows_seen += 1

    @override
    def measure(self) -> tuple[Sample, float, bool]:
        judged = self._window["judged"]
        sample = Sample(self._window["reward"][judged], self._window["case"][judged])
        total, count = self._first_rollout
        return sample, float(total / max(count, 1)), self._rows_seen >= len(judged)

    @override
    def save_state(self) -> dict[str, Any]:
        own = {"window": self._window, "rows_seen": self._rows_seen, "first_rollout": self._first_rollout}
        return super().save_state() | own

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self._window = {name: rows.copy() for name, rows in state["window"].items()}
        self._rows_seen = state["rows_seen"]
        self._first_rollout = state["first_rollout"].copy()


class FromTestEpisodes(StoppingRule):
    """Plays test episodes that are not counted as steps. Runs of the first edition stopped by this rule.

    Args:
        learner: The pre-training learner.
        prior: What pays it.
        settings: How often it is checked, and how many checks it must pass.
        cap: The steps after which pre-training is cut off.
        config: The run's config.
        make_envs: Makes a given number of environments of the pre-training task.
    """

    def __init__(
        self,
        learner: Learner,
        prior: Prior,
        settings: PretrainingSettings,
        cap: int,
        config: RunConfig,
        make_envs: Callable[[int], VectorEnv],
    ) -> None:
        super().__init__(learner, prior, settings, cap)
        self._config = config
        self._make_envs = make_envs
        self._uniform: float | None = None

    @override
    def measure(self) -> tuple[Sample, float, bool]:
        steps = self._learner.steps
        side_by_side = self._learner.settings.num_envs if self._config.task.engine else TEST_EPISODES
        with contextlib.closing(self._make_envs(side_by_side)) as envs:
            if self._uniform is None:
                self._uniform = float(self._play(None, envs, 0).reward.mean())
            seed = self._config.stream("tacit actions", steps)
            sample = self._play(live_policy(self._settings.pretrainer, self._learner, seed), envs, steps)
        return sample, self._uniform, True

    def _play(self, policy: Policy | None, envs: VectorEnv, steps: int) -> Sample:
        """Play the test episodes of a check, uniformly at random if there is no policy."""
        rng = np.random.default_rng(self._config.stream("uniform"))

        def act_uniformly(obs: np.ndarray, mask: np.ndarray) -> np.ndarray:
            return Categorical.sample(np.zeros(mask.shape), mask, rng)

        rewards = []
        cases = []
        for start in range(0, TEST_EPISODES, envs.num_envs):
            seed = None if start else self._config.stream("tacit test", steps)
            if policy:
                policy.reset()
            for running, _, info in play(policy.act if policy else act_uniformly, envs, seed):
                rewards.append(info["tacit_reward"][running])
                cases.append(info["tacit_case"][running])
        return Sample(np.concatenate(rewards), np.concatenate(cases))
