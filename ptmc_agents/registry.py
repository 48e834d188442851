"""The algorithms, and the methods that can be added to any of them, by name."""

import pkgutil
from typing import TYPE_CHECKING, Any

from ptmc_agents import plugins
from ptmc_envs import schema

if TYPE_CHECKING:
    from ptmc_agents.trainers.learner import Learner

ALGORITHMS = {
    "ippo": "ptmc_agents.algorithms.ippo:Ippo",
    "mappo": "ptmc_agents.algorithms.mappo:Mappo",
    "happo": "ptmc_agents.algorithms.happo:Happo",
    "coma": "ptmc_agents.algorithms.coma:Coma",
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
    "ptmc-mappo": "ptmc_agents.algorithms.ptmc.method:PtmcMappo",
    "ptmc-qmix": "ptmc_agents.algorithms.ptmc.method:PtmcQmix",
    "ptmc-mappo-plus": "ptmc_agents.algorithms.ptmc.plus:PtmcMappoPlus",
    "ptmc-qmix-plus": "ptmc_agents.algorithms.ptmc.plus:PtmcQmixPlus",
}

# A flag that adds a method to any algorithm that has none of its own: the method, and the flag's help.
SWITCHES = {
    "ptmc": (
        "ptmc_agents.algorithms.ptmc.method:Ptmc",
        "add tacit pre-training, hand-over and the constraint, and their settings",
    ),
}


def algorithm(name: str) -> "type[Learner]":
    """Return an algorithm's learner class.

    Args:
        name: One of `ALGORITHMS`, or the user's `module:name`.
    """
    if name not in ALGORITHMS and ":" not in name:
        raise schema.unknown("algorithm", name, ALGORITHMS)
    base = pkgutil.resolve_name("ptmc_agents.trainers.learner:Learner")  # late, since it imports torch
    return plugins.load("algorithm", ALGORITHMS.get(name, name), base)


def algorithm_name(given: Any) -> str:
    """Return the name under which a run stores an algorithm.

    Args:
        given: A name, or a learner class. A built-in class gets its short name.
    """
    name = plugins.name_of("algorithm", given)
    short_names = {path: short for short, path in ALGORITHMS.items()}
    return short_names.get(name, name)
