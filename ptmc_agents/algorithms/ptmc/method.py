"""PTMC as a method, and on its two bases."""

from collections.abc import Callable, Mapping

from typing_extensions import override

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.ptmc.advice import Adviser
from ptmc_agents.algorithms.ptmc.constraint import Constraint
from ptmc_agents.algorithms.ptmc.lesson import LESSON, Lesson
from ptmc_agents.algorithms.ptmc.model import reward_per_score
from ptmc_agents.algorithms.ptmc.pretraining import TacitMethod
from ptmc_agents.algorithms.ptmc.settings import PtmcPPOSettings, PtmcQSettings, PtmcSettings
from ptmc_agents.algorithms.ptmc.tutor import Tutor
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.nets.interface import Network
from ptmc_agents.policy import frozen_network, start_from
from ptmc_agents.runs.phase import Phase
from ptmc_agents.settings import Settings
from ptmc_agents.trainers.component import Component
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import InputError

LESSON_SHARE = 0.05  # of the steps that pre-training leaves, at most


class Ptmc(TacitMethod):
    """Pre-trains a tacit model, hands it over to the actor (section 4.2.1), and keeps the actor near it."""

    settings: PtmcSettings

    @classmethod
    @override
    def default_settings(cls, learner_type: type[Learner]) -> Settings:
        return PtmcQSettings() if learner_type.score_kind == "values" else PtmcPPOSettings()

    @override
    def earlier_phases(self) -> Mapping[str, Callable[[], Phase]]:
        lesson = {LESSON: self._lesson} if self.settings.lesson_steps else {}
        return {**super().earlier_phases(), **lesson}

    def _lesson(self) -> Phase:
        config = self.config
        adviser = Adviser(
            self._advising_network(), config.task, self.settings, reward_per_score(self.tacit_policy)
        )
        remaining = config.steps - self._tacit_model.steps
        steps = min(self.settings.lesson_steps, max(1, int(LESSON_SHARE * remaining)))
        return Lesson(config, self.settings, adviser, steps)

    def _advising_network(self) -> Network:
        if self._tacit_model.is_trained_actor:
            raise InputError(
                f"the tutor advises from a tacit model, and {self.config.tacit} is a trained actor; "
                "use ptmc-mappo or ptmc-qmix, without 'imitation', 'guided' and 'lesson_steps'"
            )
        return frozen_network(self.tacit_policy)

    @override
    def components(self, learner: Learner) -> list[Component]:
        settings = self.settings
        if settings.lesson_steps:
            start_from(learner, self.policy_after(LESSON))
        start_from(learner, self.tacit_policy, settings.warm_start)
        guided = False
        if isinstance(settings, PtmcQSettings) and isinstance(learner, ReplayLearner):
            guided = settings.guided
            if settings.warm_start:
                learner.epsilon_cap = settings.handover_epsilon

        components: list[Component] = []
        if settings.alpha_tac:
            knows_opponents = self._tacit_model.is_trained_actor
            components.append(
                Constraint(frozen_network(self.tacit_policy), learner.task, settings, knows_opponents)
            )
        if guided or settings.imitation:
            unit = reward_per_score(self.tacit_policy)
            components.append(Tutor(self._advising_network(), learner, settings, unit))
        return components


class PtmcMappo(Mappo):
    """MAPPO with PTMC."""

    methods = (Ptmc,)


class PtmcQmix(Qmix):
    """QMIX with PTMC."""

    methods = (Ptmc,)
