"""Our own uses of PTMC's tacit model. Neither has the constraint."""

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.tacit.settings import TacitPPOSettings, TacitQSettings


class PtmcMappoPlus(Mappo):
    """The actor starts as a blend of the tacit model and fresh weights, and treats opponents as allies."""

    tacit = TacitPPOSettings(warm_start=0.6, mirror=True, alpha_tac=0.0)


class PtmcQmixPlus(Qmix):
    """The Q-network starts fresh, and the tacit model chooses its exploratory moves."""

    tacit = TacitQSettings(warm_start=0.0, guided=True, mirror=True, alpha_tac=0.0)
