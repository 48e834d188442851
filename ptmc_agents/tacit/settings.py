"""The settings of PTMC."""

from dataclasses import dataclass
from math import gcd
from typing import Any, Literal

from ptmc_agents.settings import Settings
from ptmc_envs import InputError
from ptmc_envs.schema import field

ROLLOUT = "steps of each environment between updates in pre-training"


@dataclass(frozen=True)
class TacitSettings(Settings):
    pretrain_share: float = field(0.25, "share of the budget after which pre-training is cut off", 0, 0.9)
    pretrain_checks: int = field(1, "tests in a row that must meet the thresholds to end pre-training", 1)
    pretrain_test_steps: int = field(1, "steps between those tests, each of which waits for an update", 1)
    pretrain_rollout: int = field(20, ROLLOUT, 1, 10_000)
    pretrain_gamma: float = field(0.5, "discount in pre-training", 0, 1)
    pretrain_lr: float = field(2e-3, "learning rate in pre-training")
    warm_start: float = field(
        1.0, "share of the tacit model in the first actor, the rest fresh; 0 is 'w/o Pretr.'", 0, 1
    )
    alpha_tac: float = field(0.01, "base weight of the constraint (Eq. 37); 0 is 'w/o Constr.'")
    gate: Literal["advantage", "reward", "always"] = field(
        "advantage", "what must be negative to open the gate; reward is Eq. 10, always is 'w/o BinGate'"
    )
    gate_epsilon: float = field(0.2, "how far student over teacher may leave 1 with the gate shut")
    imitation: float = field(0.0, "first weight of a loss that copies the tutor where an opponent is seen")
    tutor_steps: int = field(20_000, "steps after the hand-over at which imitation and guidance end", 1)
    mirror: bool = field(False, "show the tutor its opponents in place of its allies, whenever it sees any")
    engage: float = field(0.0, "log of the tutor's odds of an opponent action against an average move", 0, 20)

    def __post_init__(self) -> None:
        if self.imitation and self.alpha_tac:
            raise InputError("'imitation' replaces the constraint, so it needs 'alpha_tac' to be 0")

    def for_pretrainer(self) -> dict[str, Any]:
        """The settings in which the pre-training learner differs from its defaults."""
        return {"gamma": self.pretrain_gamma, "lr": self.pretrain_lr, "rollout_steps": self.pretrain_rollout}


@dataclass(frozen=True)
class TacitPPOSettings(TacitSettings):
    alpha_tac: float = field(0.001, "base weight of the constraint (Eq. 37); 0 is 'w/o Constr.'")
    pretrain_rollout: int = field(32, ROLLOUT, 1, 10_000)
    pretrain_entropy: float = field(0.3, "entropy bonus in pre-training; a sharp teacher ruins the student")

    def for_pretrainer(self) -> dict[str, Any]:
        own = {"entropy": self.pretrain_entropy, "epochs": 4, "chunk_steps": gcd(8, self.pretrain_rollout)}
        return super().for_pretrainer() | own


@dataclass(frozen=True)
class TacitQSettings(TacitSettings):
    pretrain_checks: int = field(3, "tests in a row that must meet the thresholds to end pre-training", 1)
    pretrain_epsilon: float = field(0.5, "chance of an exploratory action in pre-training", 0, 1)
    guided: bool = field(False, "draw exploratory actions from the tutor, not uniformly")
    imitation_temperature: float = field(0.1, "what Q-values are divided by to imitate as logits", 1e-6)

    def for_pretrainer(self) -> dict[str, Any]:
        epsilon = dict.fromkeys(("epsilon_start", "epsilon_end"), self.pretrain_epsilon)
        return super().for_pretrainer() | epsilon | {"updates": 8}


BY_PRETRAINER: dict[str, TacitSettings] = {"ippo": TacitPPOSettings(), "iql": TacitQSettings()}
