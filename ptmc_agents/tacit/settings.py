"""The settings of PTMC."""

from dataclasses import dataclass
from typing import Any, Literal

from ptmc_agents.settings import Settings
from ptmc_envs.schema import field


@dataclass(frozen=True)
class TacitSettings(Settings):
    pretrain_share: float = field(0.25, "share of the budget after which pre-training is cut off", 0, 0.9)
    pretrain_checks: int = field(1, "tests in a row that must meet the thresholds to end pre-training", 1)
    pretrain_gamma: float = field(0.5, "discount in pre-training", 0, 1)
    pretrain_lr: float = field(2e-3, "learning rate in pre-training")
    warm_start: float = field(
        1.0, "share of the tacit model in the first actor, the rest fresh; 0 is 'w/o Pretr.'", 0, 1
    )
    mirror: bool = field(False, "let the tacit model's weights for allies also read opponents")
    alpha_tac: float = field(0.01, "base weight of the constraint (Eq. 37); 0 is 'w/o Constr.'")
    gate: Literal["advantage", "reward", "always"] = field(
        "advantage", "what must be negative to open the gate; reward is Eq. 10, always is 'w/o BinGate'"
    )
    gate_epsilon: float = field(0.2, "how far student over teacher may leave 1 with the gate shut")

    def for_pretrainer(self) -> dict[str, Any]:
        """The settings in which the pre-training learner differs from its defaults."""
        return {"gamma": self.pretrain_gamma, "lr": self.pretrain_lr}


@dataclass(frozen=True)
class TacitPPOSettings(TacitSettings):
    alpha_tac: float = field(0.001, "base weight of the constraint (Eq. 37); 0 is 'w/o Constr.'")
    pretrain_entropy: float = field(0.3, "entropy bonus in pre-training; a sharp teacher ruins the student")

    def for_pretrainer(self) -> dict[str, Any]:
        return super().for_pretrainer() | {"entropy": self.pretrain_entropy, "rollout_steps": 32, "epochs": 4}


@dataclass(frozen=True)
class TacitQSettings(TacitSettings):
    pretrain_checks: int = field(3, "tests in a row that must meet the thresholds to end pre-training", 1)
    pretrain_epsilon: float = field(0.5, "chance of an exploratory action in pre-training", 0, 1)
    guided: bool = field(False, "draw exploratory moves from the tacit model, not uniformly")

    def for_pretrainer(self) -> dict[str, Any]:
        epsilon = dict.fromkeys(("epsilon_start", "epsilon_end"), self.pretrain_epsilon)
        return super().for_pretrainer() | epsilon | {"updates": 8}


BY_PRETRAINER: dict[str, TacitSettings] = {"ippo": TacitPPOSettings(), "iql": TacitQSettings()}
