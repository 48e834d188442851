"""The algorithms by name."""

import pkgutil
from typing import TYPE_CHECKING

from ptmc_agents import plugins
from ptmc_envs.schema import InputError, unknown

if TYPE_CHECKING:
    from ptmc_agents.trainers.learner import Learner

ALGORITHMS = {
    "ippo": "ptmc_agents.algorithms.ippo:Ippo",
    "mappo": "ptmc_agents.algorithms.mappo:Mappo",
    "mat": "ptmc_agents.algorithms.mat:Mat",
    "iql": "ptmc_agents.algorithms.iql:Iql",
    "vdn": "ptmc_agents.algorithms.vdn:Vdn",
    "qmix": "ptmc_agents.algorithms.qmix:Qmix",
    "qplex": "ptmc_agents.algorithms.qplex:Qplex",
    "gomarl": "ptmc_agents.algorithms.gomarl:Gomarl",
    "air": "ptmc_agents.algorithms.air:Air",
    "cds": "ptmc_agents.algorithms.cds:Cds",
    "maven": "ptmc_agents.algorithms.maven:Maven",
    "eoi": "ptmc_agents.algorithms.eoi:Eoi",
    "ptmc-mappo": "ptmc_agents.algorithms.ptmc:PtmcMappo",
    "ptmc-qmix": "ptmc_agents.algorithms.ptmc:PtmcQmix",
    "ptmc-mappo-plus": "ptmc_agents.algorithms.ptmc_plus:PtmcMappoPlus",
    "ptmc-qmix-plus": "ptmc_agents.algorithms.ptmc_plus:PtmcQmixPlus",
}


def algorithm(name: str) -> "type[Learner]":
    """One of ours by name, or the user's by `module:name`."""
    if name not in ALGORITHMS and ":" not in name:
        raise unknown("algorithm", name, ALGORITHMS)
    base = pkgutil.resolve_name("ptmc_agents.trainers.learner:Learner")  # imports torch
    found = plugins.load("algorithm", ALGORITHMS.get(name, name), base)
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"algorithm {name!r} must define {', '.join(missing)}")
    return found
