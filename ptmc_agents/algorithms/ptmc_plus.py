"""Our own use of PTMC's tacit model: trained quickly, it tutors a fresh base algorithm for a while."""

from typing import Any

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.tacit.settings import TacitPPOSettings, TacitQSettings

QUICK: dict[str, Any] = dict(
    pretrain_share=0.05, pretrain_gamma=0.0, pretrain_lr=4e-3, pretrain_rollout=8, pretrain_test_steps=1000
)
TUTOR: dict[str, Any] = dict(warm_start=0.0, alpha_tac=0.0, imitation=1.0, mirror=True, engage=3.0)


class PtmcMappoPlus(Mappo):
    tacit = TacitPPOSettings(**QUICK, **TUTOR, pretrain_entropy=0.1, tutor_steps=10_000)


class PtmcQmixPlus(Qmix):
    tacit = TacitQSettings(**QUICK, **TUTOR, guided=True)
