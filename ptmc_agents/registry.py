"""The algorithms by name."""

import pkgutil
from typing import TYPE_CHECKING

from ptmc_envs.schema import unknown

if TYPE_CHECKING:
    from ptmc_agents.trainers.learner import Learner

ALGORITHMS = {
    "ippo": "ptmc_agents.algorithms.ippo:Ippo",
    "mappo": "ptmc_agents.algorithms.mappo:Mappo",
    "iql": "ptmc_agents.algorithms.iql:Iql",
    "vdn": "ptmc_agents.algorithms.vdn:Vdn",
    "qmix": "ptmc_agents.algorithms.qmix:Qmix",
    "ptmc-mappo": "ptmc_agents.algorithms.ptmc:PtmcMappo",
    "ptmc-qmix": "ptmc_agents.algorithms.ptmc:PtmcQmix",
    "ptmc-mappo-plus": "ptmc_agents.algorithms.ptmc_plus:PtmcMappoPlus",
    "ptmc-qmix-plus": "ptmc_agents.algorithms.ptmc_plus:PtmcQmixPlus",
}


def algorithm(name: str) -> "type[Learner]":
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return pkgutil.resolve_name(ALGORITHMS[name])
