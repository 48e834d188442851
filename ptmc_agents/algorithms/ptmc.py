"""PTMC ("Leveraging Pre-trained Tacit Model for Efficient Multi-Agent Coordination").

Pre-train on the tacit reward, copy the actor, and train with the gated constraint of Eq. 9.
docs/algorithms.md lists what the paper leaves open and what we chose.
"""

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.tacit.settings import TacitPPOSettings, TacitQSettings


class PtmcMappo(Mappo):
    tacit = TacitPPOSettings()


class PtmcQmix(Qmix):
    tacit = TacitQSettings()
