"""The settings of CDS, with its authors' set-up for each of their tasks as a preset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ptmc_agents.algorithms.qmix import QmixSettings
from ptmc_agents.algorithms.qplex import QplexSettings
from ptmc_agents.settings import EVERY_TASK, Overrides, field
from ptmc_agents.trainers.q_settings import QSettings

# The estimators read the network's features. An id among its inputs would tell them what they must infer.
_NETWORKS: dict[str, Any] = dict(agent_id=False, transformation="attention")
_ADOPTED: dict[str, Any] = dict(
    action_estimator="uniform", obs_estimator="forward", reward_scale=1.0
)  # by the paper
_PYMARL = _NETWORKS | _ADOPTED | dict(model_width=128)
_APPENDIX = _PYMARL | dict(network="gru", width=64, last_action=True, gamma=0.99)
_PACMEN: dict[str, Any] = dict(beta=0.15, beta1=2.0, beta2=1.0, l1=0.01)
_FOOTBALL = dict(beta=0.1, beta1=0.5, beta2=1.0, l1=0.1, priority=0.6)

# The weights are the appendix's Table 1. The annealing is the code's, or for Pac-Men the appendix's.
# The optimiser and the batches are left to a preset such as "pymarl", except on Pac-Men.
_AUTHORS: dict[str, dict[str, Any]] = {
    "6h_vs_8z": dict(beta=0.1, beta1=2.0, beta2=1.0, l1=0.1, epsilon_steps=500_000),
    "MMM2": dict(beta=0.07, beta1=2.0, beta2=1.0, l1=0.1, epsilon_steps=500_000),
    "3s5z_vs_3s6z": dict(beta=0.03, beta1=2.0, beta2=1.0, l1=0.1, epsilon_steps=500_000),
    "corridor": dict(beta=0.1, beta1=0.5, beta2=0.5, l1=0.1, epsilon_steps=50_000),
    "3s_vs_5z": dict(beta=0.04, beta1=0.5, beta2=0.5, l1=0.1, epsilon_steps=50_000),
    "5m_vs_6m": dict(beta=0.01, beta1=2.0, beta2=1.0, l1=0.1, epsilon_steps=50_000),
    "football": _FOOTBALL | dict(epsilon_steps=50_000),
    "pacmen": dict(
        {**QSettings.presets["pymarl"], **_PYMARL, **_PACMEN},
        epsilon_steps=500_000,
        transformation="none",
        rollout_steps=101,  # an episode and its reset, so that each chunk is one whole episode
        replay_steps=505_000,  # 5,000 of them
    ),
}


def _first_presets() -> dict[str, dict[str, Any]]:
    """Return the presets of edition 1, which set only the appendix's weights and the mixer."""
    presets = dict.fromkeys(("pymarl", "pymarl2"), _NETWORKS | dict(model_width=128))
    for task, own in _AUTHORS.items():
        presets[f"cds-{task}"] = _NETWORKS | {name: own[name] for name in ("beta", "beta1", "beta2", "l1")}
    presets["cds-pacmen"]["transformation"] = "none"
    presets["cds-football"]["priority"] = _FOOTBALL["priority"]
    return presets


@dataclass(frozen=True)
class CdsSettings(QplexSettings, QmixSettings):
    """The settings of CDS."""

    mixer: Literal["qplex", "qmix"] = field("qplex", "how the utilities are mixed")
    beta: float = field(0.001, "weight of the intrinsic reward")
    beta1: float = field(1.0, "weight, within it, of the terms that know the agent's identity")
    beta2: float = field(1.0, "weight, within it, of action diversity")
    l1: float = field(0.1, "weight of the mean absolute output of the agents' own heads")
    action_estimator: Literal["uniform", "variational", "team"] = field(
        "uniform", "of p(a | history): Eq. 13, Eq. 11, or the team's mean policy, as in the authors' code"
    )
    obs_estimator: Literal["forward", "backward"] = field("forward", "of observation diversity: Eq. 15 or 21")
    model_width: int = field(64, "units in each hidden layer of the estimators", 1, 4096)
    model_passes: int = field(
        1, "passes of the estimators over each batch; with 0 they take one step, on a sample of it", 0, 100
    )

    by_family: ClassVar[Overrides] = {
        "combat": _NETWORKS | dict(beta=0.01),
        # Unscaled, Pac-Men's Q-values differ too little for their softmaxes to tell the agents apart.
        "pacmen": _PACMEN
        | dict(agent_id=False, action_estimator="team", obs_estimator="backward", reward_scale=10.0),
        "football": _NETWORKS | _FOOTBALL,
        "gymnasium": dict(agent_id=False),
    }
    presets: ClassVar[Overrides] = {
        "pymarl": _PYMARL,
        "pymarl2": _PYMARL,
        **{f"cds-{task}": _APPENDIX | own for task, own in _AUTHORS.items()},
    }
    former: ClassVar[Mapping[int, Overrides]] = {
        1: {
            EVERY_TASK: dict(model_passes=0),
            "pacmen": _ADOPTED | dict(agent_id=True, beta=0.05, beta1=1.0, beta2=2.0),
        }
    }
    former_presets: ClassVar[Mapping[int, Overrides]] = {1: _first_presets()}
