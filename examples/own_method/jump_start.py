"""A rival to PTMC that uses the same tacit model in another way. docs/your-method.md explains it.

It follows jump-start RL (Uchendu et al. 2023): the teacher plays the opening of each episode, and the
student takes over from there. The opening shrinks as training goes on, and meanwhile the student imitates
the teacher on the steps that the teacher played. From this folder:

    ptmc train --algo jump_start:JumpStartMappo --env ptmc/PredatorPrey-10v5-v0 --opening 10
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptmc_agents import extend


@dataclass(frozen=True)
class JumpStartSettings(extend.Settings):
    """Each field is a flag."""

    opening: int = extend.field(10, "steps of each episode that the teacher plays at first", 0, 10_000)
    fade_steps: int = extend.field(50_000, "steps over which the opening shrinks to nothing", 1)
    copy_weight: float = extend.field(0.1, "weight of the loss that imitates the teacher in the opening")


class Opening(extend.Component):
    """Lets the teacher play the first steps of each episode.

    Args:
        teacher: The frozen teacher.
        student: The learner.
        settings: The method's settings.
    """

    def __init__(self, teacher: extend.Network, student: extend.Learner, settings: JumpStartSettings) -> None:
        self.teacher = teacher
        self.student = student
        self.settings = settings
        self.episode_steps = np.zeros(student.settings.num_envs, np.int64)

    @property
    def active(self) -> bool:
        """Once the opening has shrunk to nothing, the run is the base algorithm's."""
        return self.student.steps < self.settings.fade_steps

    def networks(self) -> Mapping[str, extend.Network]:
        """The teacher runs beside the actor, with a memory of its own."""
        return {"teacher": self.teacher}

    def columns(self) -> Mapping[str, extend.Column]:
        """Each step records whether the teacher played it."""
        return {"taught": extend.Column(dtype=bool)}

    def act(self, decision: extend.Decision) -> None:
        """Take over the teams that are still in their opening.

        Args:
            decision: The teams that are about to act.
        """
        self.episode_steps = np.where(decision.first, 0, self.episode_steps + 1)
        share_left = 1 - self.student.steps / self.settings.fade_steps
        in_opening = self.episode_steps[:, None] < share_left * self.settings.opening
        moves = decision.available & ~decision.opponent_actions  # the teacher never met an opponent
        decision.overrule(in_opening, extend.greedy(decision.beside["teacher"], moves))
        decision.columns["taught"][:] = in_opening

    def loss(self, step: extend.GradientStep, log: extend.Averages) -> Any:
        """Return the cross-entropy of the teacher's actions under the student's scores.

        Args:
            step: The batch, and the student's scores on it.
            log: Takes numbers for the metrics.
        """
        batch = step.batch
        taught = batch.acting & batch.columns["taught"]
        log_policy = extend.log_policy(step.scores, batch.available)
        log_taken = log_policy.gather(-1, batch.actions.unsqueeze(-1)).squeeze(-1)
        log.add("jump_start/taught", extend.masked_mean(taught, batch.acting))
        return -self.settings.copy_weight * extend.masked_mean(log_taken, taught)

    def save_state(self) -> dict[str, Any]:
        """Return how far each episode has come, so that a run resumes exactly."""
        return {"episode_steps": self.episode_steps}

    def load_state(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint.

        Args:
            state: What `save_state` returned.
        """
        self.episode_steps = state["episode_steps"]


class JumpStart(extend.TacitMethod):
    """Its base class pre-trains the teacher, or takes the one that `--tacit` names."""

    settings_type = JumpStartSettings

    def components(self, learner: extend.Learner) -> list[extend.Component]:
        """Return what takes part in the main phase.

        Args:
            learner: The student, with fresh weights.
        """
        network = extend.frozen_network(self.tacit_policy)
        teacher = extend.Viewed(network, extend.HideOpponents(learner.task))
        return [Opening(teacher, learner, self.settings)]


class JumpStartMappo(extend.Mappo):
    """MAPPO with a jump start."""

    methods = (JumpStart,)


class JumpStartQmix(extend.Qmix):
    """QMIX with a jump start."""

    methods = (JumpStart,)
