"""Our own use of a tacit model: it is fitted quickly, and joins other priors in advising a fresh base."""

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

_RECIPE: dict[str, Any] = dict(
    pretrain_share=0.05,
    pretrain_fit_steps=1024,
    lesson_steps=1024,
    gather=6.0,
    approach=3.0,
    engage=4.0,
    retreat=3.0,
    imitation=1.0,
    warm_start=0.0,
    alpha_tac=0.0,
)
# A greedy actor takes the best advice every time, so backing away must rank below acting. Left alone early,
# it learns to put off a battle, since the value of waiting is slow to fall.
_FOR_A_Q_LEARNER: dict[str, Any] = dict(guided=True, retreat=1.5, tutor_steps=100_000)
# These apply only to a tacit model that is trained by RL, so a user who gives one gets such a model.
_QUICK_RL: dict[str, Any] = dict(
    pretrain_gamma=0.0, pretrain_lr=4e-3, pretrain_rollout=8, pretrain_test_steps=1000
)
_ASKING_FOR_RL = (*_QUICK_RL, "pretrain_checks", "pretrain_metric", "pretrain_epsilon")
_IMPLIED: Overrides = {
    **{name: dict(pretrain_fit_steps=0) for name in _ASKING_FOR_RL},
    "mirror": dict(approach=0.0),
    "warm_start": dict(lesson_steps=0),
}
_EDITION_1: dict[str, Any] = dict(
    pretrain_fit_steps=0,
    lesson_steps=0,
    gather=0.0,
    approach=0.0,
    engage=3.0,
    retreat=0.0,
    mirror=True,
    alpha_tac=0.0,
)


@dataclass(frozen=True)
class _PlusPPOSettings(PtmcPPOSettings):
    implies: ClassVar[Overrides] = _IMPLIED
    former: ClassVar[Mapping[int, Overrides]] = {1: {EVERY_TASK: _EDITION_1}}


@dataclass(frozen=True)
class _PlusQSettings(PtmcQSettings):
    implies: ClassVar[Overrides] = _IMPLIED
    former: ClassVar[Mapping[int, Overrides]] = {1: {EVERY_TASK: _EDITION_1 | dict(tutor_steps=20_000)}}


class PtmcPlus(Ptmc):
    """PTMC's settings, with defaults under which only the lesson and the tutor act."""

    @classmethod
    @override
    def default_settings(cls, learner_type: type[Learner]) -> Settings:
        if learner_type.score_kind == "values":
            return _PlusQSettings(**_RECIPE | _FOR_A_Q_LEARNER, **_QUICK_RL)
        return _PlusPPOSettings(**_RECIPE, **_QUICK_RL, pretrain_entropy=0.1, tutor_steps=10_000)


class PtmcMappoPlus(Mappo):
    """MAPPO with a tutor."""

    methods = (PtmcPlus,)


class PtmcQmixPlus(Qmix):
    """QMIX with a tutor."""

    methods = (PtmcPlus,)
