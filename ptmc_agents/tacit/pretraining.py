"""Tacit pre-training (section 4.1): independent learners on the Tacit variant, each paid its own reward."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import ptmc_envs
from ptmc_agents.policy import Policy, live_policy, play
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.settings import NetworkSettings
from ptmc_agents.tacit.model import TacitModel
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.collector import Collector

TEST_EPISODES = 64


def is_pretraining_setting(name: str) -> bool:
    """Whether a setting bears on a tacit model that is trained on its own."""
    shared = [f.name for f in dataclasses.fields(NetworkSettings)] + ["device", "threads", "fast_matmul"]
    return name in shared or (name.startswith("pretrain_") and name != "pretrain_share")


def tacit_metric(reward: np.ndarray, case: np.ndarray, n_cases: int) -> list[float | None]:
    """Eq. 7 for each case, counting a zero reward as success. None for a case that never occurred."""
    return [float((reward[case == c] >= 0).mean()) if (case == c).any() else None for c in range(n_cases)]


def has_learned(
    metric: list[float | None], thresholds: tuple[float, ...], reward: float, uniform: float
) -> bool:
    """Standing still scores 1 on every case, so the mean reward must also beat zero and uniform play."""
    met = all(value is None or value >= wanted for value, wanted in zip(metric, thresholds, strict=True))
    return met and reward > max(uniform, 0)


class Pretraining:
    def __init__(self, config: RunConfig, cap: int) -> None:
        self.config, self.cap = config, cap
        self.base = config.learner_type.pretrainer
        learner_type = algorithm(self.base)
        # Only the network is shared with the run, so a tacit model does not depend on its other settings.
        network = {f.name: config.settings[f.name] for f in dataclasses.fields(NetworkSettings)}
        settings = learner_type.settings_type(**network, **config.tacit_settings.for_pretrainer())
        tested = TEST_EPISODES
        if config.task.engine:  # as few games as the run has, and as many steps in each rollout as ever
            tested = min(config.settings["num_envs"], settings.num_envs)
            rollout_steps = settings.rollout_steps * (settings.num_envs // tested)
            settings = dataclasses.replace(settings, num_envs=tested, rollout_steps=rollout_steps)
        envs: Any = ptmc_envs.Tacit(config.make_envs(settings.num_envs))
        self.test_envs: Any = ptmc_envs.Tacit(config.make_envs(tested))
        self.prior = envs.unwrapped.prior
        self.learner = learner_type(config.task, settings, config.stream("pretrain"), config.device)
        self.collector = Collector(self.learner, envs, config.stream("pretrain envs"), own_rewards=True)
        rng = np.random.default_rng(config.stream("uniform"))
        _, self.uniform = self._test(lambda obs, mask: acting.sample(np.zeros(mask.shape), mask, rng))
        self.metrics: dict[str, float] = {}
        self.passes = 0  # tests in a row that met the thresholds

    @property
    def learned(self) -> bool:
        return self.passes >= self.config.settings["pretrain_checks"]

    @property
    def done(self) -> bool:
        return self.learned or self.learner.steps >= self.cap

    def due(self, before: int) -> bool:
        """Whether to test after the update on the steps since `before`."""
        every, steps = self.config.settings["pretrain_test_steps"], self.learner.steps
        return steps // every > before // every or steps >= self.cap

    def check(self) -> dict[str, float]:
        """Test the policy on episodes of its own, which like an evaluation's are not learned from."""
        policy = live_policy(self.base, self.learner, self.config.stream("tacit actions", self.learner.steps))
        metric, reward = self._test(policy.act, policy)
        self.passes = (
            self.passes + 1 if has_learned(metric, self.prior.thresholds, reward, self.uniform) else 0
        )
        named = zip(self.prior.cases, metric, strict=True)
        self.metrics = {f"tacit/metric_{case}": value for case, value in named if value is not None}
        self.metrics |= {"tacit/reward": reward, "tacit/uniform_reward": self.uniform}
        return self.metrics

    def _test(
        self, act: Callable[[np.ndarray, np.ndarray], np.ndarray], policy: Policy | None = None
    ) -> tuple[list[float | None], float]:
        seed = self.config.stream("tacit test", self.learner.steps)
        steps: list[tuple[np.ndarray, np.ndarray, dict[str, Any]]] = []
        for start in range(0, TEST_EPISODES, self.test_envs.num_envs):
            if policy:
                policy.reset()
            steps += play(act, self.test_envs, None if start else seed)
        reward, case = (
            np.concatenate([info[key][running] for running, _, info in steps])
            for key in ("tacit_reward", "tacit_case")
        )
        return tacit_metric(reward, case, len(self.prior.cases)), float(reward.mean())

    def close(self) -> None:
        self.collector.envs.close()
        self.test_envs.close()

    def finish(self) -> TacitModel:
        if not self.learned:
            shown = ", ".join(f"{name.removeprefix('tacit/')} {v:.2f}" for name, v in self.metrics.items())
            warnings.warn(
                f"pre-training reached its cap of {self.cap:,} steps before the thresholds "
                f"{list(self.prior.thresholds)} ({shown})",
                stacklevel=2,
            )
        return TacitModel(
            policy=live_policy(self.base, self.learner, 0),
            prior=self.prior.name,
            env=self.config.env,
            seed=self.config.seed,
            steps=self.learner.steps,
            learned=self.learned,
            metrics=self.metrics,
        )
