"""A phase of a run, and the one loop that executes phases."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Protocol

from gymnasium.vector import VectorEnv

from ptmc_agents.policy import Policy, live_policy
from ptmc_agents.trainers.collector import Collector
from ptmc_agents.trainers.component import Component
from ptmc_agents.trainers.learner import Learner


class Phase:
    """A stretch of a run in which one learner learns from one set of environments.

    Args:
        algo: The name of the learner's algorithm, which the policies kept during the phase carry.
        learner: What learns.
        envs: Where it plays. The phase closes them.
        budget: The most steps that it may take.
        seed: The seed of the environments.
        components: What takes part in the learner's acting and learning.
        own_rewards: The key in `info` of each agent's own reward [B, N], to use in place of the team's.

    Attributes:
        name: Its name in the metrics, which the run gives it.
        steps_before: The steps that the run had spent when the phase began.
    """

    name = ""
    steps_before = 0

    def __init__(
        self,
        algo: str,
        learner: Learner,
        envs: VectorEnv,
        budget: int,
        seed: int,
        components: Sequence[Component] = (),
        own_rewards: str | None = None,
    ) -> None:
        self.algo = algo
        self.learner = learner
        self.budget = budget
        learner.components = list(components)
        self.collector = Collector(learner, envs, seed, own_rewards)

    @property
    def steps(self) -> int:
        """The steps that the run has spent, those of earlier phases included."""
        return self.steps_before + self.learner.steps

    @property
    def done(self) -> bool:
        """Whether the phase is over. Extend it to stop before the budget is spent."""
        return self.learner.steps >= self.budget

    def policy(self) -> Policy:
        """Return the learner's present policy."""
        return live_policy(self.algo, self.learner)

    def close(self) -> None:
        """Release the environments."""
        self.collector.envs.close()


class Observer(Protocol):
    """What `run_phases` reports to."""

    def began(self, phase: Phase) -> None:
        """Take note that a phase is about to take its first step, or to go on from a checkpoint.

        Args:
            phase: The phase.
        """

    def collected(self, phase: Phase, start: int) -> None:
        """Take note of a rollout, before the learner has learned from it.

        Args:
            phase: The phase, whose policy is still the one that played the rollout.
            start: The run's steps before the rollout.
        """

    def updated(self, phase: Phase, metrics: dict[str, float]) -> None:
        """Take note that the learner has learned from a rollout.

        Args:
            phase: The phase.
            metrics: What the rollout and the update logged.
        """


def run_phases(phases: Iterable[Phase], observer: Observer) -> None:
    """Execute phases in order. `train`, `pretrain` and `sweep` all learn through this loop.

    Args:
        phases: The phases. Each is asked for only when the one before it is done and closed.
        observer: What evaluates, logs and checkpoints.
    """
    for phase in phases:
        with contextlib.closing(phase):
            observer.began(phase)
            while not phase.done:
                start = phase.steps
                rollout, metrics = phase.collector.collect(phase.budget - phase.learner.steps)
                if phase.steps == start:  # every environment spent the rollout resetting
                    continue
                observer.collected(phase, start)
                metrics |= phase.learner.learn_from(rollout)
                observer.updated(phase, metrics)
