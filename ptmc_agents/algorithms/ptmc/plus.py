"""Our own use of PTMC's tacit model: trained quickly, it tutors a fresh base algorithm for a while."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from typing_extensions import override

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.ptmc.method import Ptmc
from ptmc_agents.algorithms.ptmc.settings import PtmcPPOSettings, PtmcQSettings
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.settings import EVERY_TASK, Overrides, Settings
from ptmc_agents.trainers.learner import Learner

_QUICK_PRETRAINING: dict[str, Any] = dict(
    pretrain_share=0.05, pretrain_gamma=0.0, pretrain_lr=4e-3, pretrain_rollout=8, pretrain_test_steps=1000
)
_TUTOR_ALONE: dict[str, Any] = dict(warm_start=0.0, alpha_tac=0.0, imitation=1.0, mirror=True, engage=3.0)


@dataclass(frozen=True)
class _PlusQSettings(PtmcQSettings):
    former: ClassVar[Mapping[int, Overrides]] = {1: {EVERY_TASK: dict(alpha_tac=0.0)}}  # as in every edition


class PtmcPlus(Ptmc):
    """PTMC's settings, with defaults under which only the tutor acts."""

    @classmethod
    @override
    def default_settings(cls, learner_type: type[Learner]) -> Settings:
        if learner_type.score_kind == "values":
            return _PlusQSettings(**_QUICK_PRETRAINING, **_TUTOR_ALONE, guided=True)
        return PtmcPPOSettings(**_QUICK_PRETRAINING, **_TUTOR_ALONE, pretrain_entropy=0.1, tutor_steps=10_000)


class PtmcMappoPlus(Mappo):
    """MAPPO with a tutor."""

    methods = (PtmcPlus,)


class PtmcQmixPlus(Qmix):
    """QMIX with a tutor."""

    methods = (PtmcPlus,)
