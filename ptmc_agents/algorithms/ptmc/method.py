"""PTMC as a method, and on its two bases."""

from typing_extensions import override

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.ptmc.constraint import Constraint
from ptmc_agents.algorithms.ptmc.pretraining import TacitMethod
from ptmc_agents.algorithms.ptmc.settings import PtmcPPOSettings, PtmcQSettings, PtmcSettings
from ptmc_agents.algorithms.ptmc.tutor import Tutor
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.policy import frozen_network, start_from
from ptmc_agents.settings import Settings
from ptmc_agents.trainers.component import Component
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import InputError


class Ptmc(TacitMethod):
    """Pre-trains a tacit model, hands it over to the actor (section 4.2.1), and keeps the actor near it."""

    settings: PtmcSettings

    @classmethod
    @override
    def default_settings(cls, learner_type: type[Learner]) -> Settings:
        return PtmcQSettings() if learner_type.score_kind == "values" else PtmcPPOSettings()

    @override
    def components(self, learner: Learner) -> list[Component]:
        settings = self.settings
        start_from(learner, self.tacit_policy, settings.warm_start)
        guided = False
        if isinstance(settings, PtmcQSettings) and isinstance(learner, ReplayLearner):
            guided = settings.guided
            if settings.warm_start:
                learner.epsilon_cap = settings.handover_epsilon

        tacit_network = frozen_network(self.tacit_policy)
        knows_opponents = self._tacit_model.is_trained_actor
        components: list[Component] = []
        if settings.alpha_tac:
            components.append(Constraint(tacit_network, learner.task, settings, knows_opponents))
        if guided or settings.imitation:
            if knows_opponents:
                raise InputError(
                    f"the tutor advises from a tacit model, and {self.config.tacit} is a trained actor; "
                    "use ptmc-mappo or ptmc-qmix, without 'imitation' and 'guided'"
                )
            components.append(Tutor(tacit_network, learner, settings))
        return components


class PtmcMappo(Mappo):
    """MAPPO with PTMC."""

    methods = (Ptmc,)


class PtmcQmix(Qmix):
    """QMIX with PTMC."""

    methods = (Ptmc,)
