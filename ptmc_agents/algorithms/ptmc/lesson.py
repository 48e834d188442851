"""The lesson: the team follows the advice on the real task for one rollout, and an actor copies it."""

from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.advice import Adviser
from ptmc_agents.algorithms.ptmc.fitting import Fitter
from ptmc_agents.algorithms.ptmc.settings import PtmcSettings
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.phase import Phase
from ptmc_agents.trainers.rollout import Rollout

LESSON = "lesson"


def divergence_from_advice(batch: Rollout, scores: Tensor, temperature: float) -> Tensor:
    """Return the KL from the advice to a student, [T, B, N].

    Args:
        batch: Rows with the column "advice".
        scores: The student's on them, [T, B, N, A].
        temperature: What its scores are divided by to be logits.
    """
    log_advice = losses.log_policy(batch.columns["advice"], batch.available)
    log_student = losses.log_policy(scores / temperature, batch.available)
    return losses.masked_kl(log_advice, log_student)


class Lesson(Phase):
    """The phase that makes the first actor of a plus method.

    Args:
        config: The run's config.
        settings: PTMC's settings.
        adviser: What the team follows.
        steps: The most steps that it takes.
    """

    def __init__(self, config: RunConfig, settings: PtmcSettings, adviser: Adviser, steps: int) -> None:
        def error(batch: Rollout, scores: Tensor) -> Tensor:
            divergence = divergence_from_advice(batch, scores, settings.temperature)
            return losses.masked_mean(divergence, batch.acting)

        learner = Fitter(config, settings.pretrainer, LESSON, steps, error, **settings.for_fitter())
        envs = config.make_envs(learner.settings.num_envs)
        super().__init__(settings.pretrainer, learner, envs, steps, config.stream("lesson envs"), [adviser])

    @property
    @override
    def done(self) -> bool:
        return self.learner.steps > 0
