"""The lesson: the team follows the advice on the real task for one rollout, and an actor copies it."""

from torch import Tensor

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.advice import Adviser
from ptmc_agents.algorithms.ptmc.fitting import Fitter, FittingPhase
from ptmc_agents.algorithms.ptmc.settings import PtmcSettings
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.trainers.rollout import Rollout

LESSON = "lesson"


class Lesson(FittingPhase):
    """The phase that makes the first actor of a plus method.

    Args:
        config: The run's config.
        settings: PTMC's settings.
        adviser: What the team follows.
        steps: The most steps that it takes.
    """

    def __init__(self, config: RunConfig, settings: PtmcSettings, adviser: Adviser, steps: int) -> None:
        def error(batch: Rollout, scores: Tensor) -> Tensor:
            divergence = losses.kl_of_logits(
                batch.columns["advice"], scores / settings.temperature, batch.available
            )
            return losses.masked_mean(divergence, batch.acting)

        learner = Fitter(config, settings.pretrainer, LESSON, steps, error, **settings.for_fitter())
        envs = config.make_envs(learner.settings.num_envs)
        super().__init__(settings.pretrainer, learner, envs, steps, config.stream("lesson envs"), [adviser])
