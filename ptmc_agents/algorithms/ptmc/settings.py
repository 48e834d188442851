"""The settings of PTMC."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd
from typing import Any, ClassVar, Literal

from ptmc_agents.policy import NETWORK_SETTINGS
from ptmc_agents.settings import EVERY_TASK, Overrides, Settings, field
from ptmc_envs import InputError

MAX_FIT = 50_000  # steps, which are held in memory as one rollout
_ROLLOUT_HELP = "steps of each environment between updates in pre-training"
_CHECKS_HELP = "checks in a row that must meet the thresholds to end pre-training"


@dataclass(frozen=True)
class PretrainingSettings(Settings):
    """How a tacit model is trained.

    Attributes:
        pretrainer: The independent learner that trains it.
    """

    pretrainer: ClassVar[str]

    pretrain_share: float = field(0.25, "share of the budget after which pre-training is cut off", 0, 0.9)
    pretrain_fit_steps: int = field(
        0,
        "fit the model to the rewards of this many random steps, with no RL; 0 is the paper's way",
        0,
        MAX_FIT,
    )
    pretrain_checks: int = field(1, _CHECKS_HELP, 1)
    pretrain_test_steps: int = field(1, "steps between those checks, each of which waits for an update", 1)
    pretrain_metric: Literal["rollouts", "uncounted"] = field(
        "rollouts", "what the checks read: the latest training steps, or test episodes that are not counted"
    )
    pretrain_rollout: int = field(20, _ROLLOUT_HELP, 1, 10_000)
    pretrain_gamma: float = field(0.5, "discount in pre-training", 0, 1)
    pretrain_lr: float = field(2e-3, "learning rate in pre-training")

    former: ClassVar[Mapping[int, Overrides]] = {1: {EVERY_TASK: dict(pretrain_metric="uncounted")}}

    def for_pretrainer(self) -> dict[str, Any]:
        """Return the settings in which the pre-training learner differs from its defaults."""
        return {"gamma": self.pretrain_gamma, "lr": self.pretrain_lr, "rollout_steps": self.pretrain_rollout}

    def for_fitter(self) -> dict[str, Any]:
        """Return the settings of the pre-training learner that an actor fitted without RL is stored with."""
        return {}


@dataclass(frozen=True)
class PretrainingForPPO(PretrainingSettings):
    """How IPPO trains a tacit model, for a base on the on-policy loop."""

    pretrainer: ClassVar[str] = "ippo"

    pretrain_rollout: int = field(32, _ROLLOUT_HELP, 1, 10_000)
    pretrain_entropy: float = field(0.3, "entropy bonus in pre-training; a sharp model ruins the student")

    def for_pretrainer(self) -> dict[str, Any]:
        """Return the settings in which IPPO differs from its defaults."""
        own = {"entropy": self.pretrain_entropy, "epochs": 4, "chunk_steps": gcd(8, self.pretrain_rollout)}
        return super().for_pretrainer() | own

    def for_fitter(self) -> dict[str, Any]:
        """Return the entropy bonus, which says what a logit is worth, and a chunk that fits any rollout."""
        return {"entropy": self.pretrain_entropy, "chunk_steps": 1}


@dataclass(frozen=True)
class PretrainingForQ(PretrainingSettings):
    """How IQL trains a tacit model, for a base on the replay loop."""

    pretrainer: ClassVar[str] = "iql"

    pretrain_checks: int = field(3, _CHECKS_HELP, 1)
    pretrain_epsilon: float = field(0.5, "chance of an exploratory action in pre-training", 0, 1)

    def for_pretrainer(self) -> dict[str, Any]:
        """Return the settings in which IQL differs from its defaults."""
        own = {"epsilon_start": self.pretrain_epsilon, "epsilon_end": self.pretrain_epsilon, "updates": 8}
        return super().for_pretrainer() | own


@dataclass(frozen=True)
class PtmcSettings(PretrainingSettings):
    """What PTMC does with its tacit model: the hand-over, the constraint and the tutor."""

    warm_start: float = field(
        1.0, "share of the tacit model in the first actor, the rest fresh; 0 is 'w/o Pretr.'", 0, 1
    )
    alpha_tac: float = field(0.001, "base weight of the constraint (Eq. 37); 0 is 'w/o Constr.'")
    gate: Literal["advantage", "reward", "always"] = field(
        "advantage", "what must be negative to open the gate; reward is Eq. 10, always is 'w/o BinGate'"
    )
    gate_epsilon: float = field(0.2, "how far student over tacit model may leave 1 with the gate shut")
    imitation: float = field(0.0, "first weight of a loss that copies the tutor where an opponent is seen")
    tutor_steps: int = field(20_000, "steps after the hand-over at which imitation and guidance end", 1)
    mirror: bool = field(False, "show the tutor its opponents in place of its allies, whenever it sees any")
    engage: float = field(0.0, "log of the tutor's odds of an opponent action against an average move", 0, 20)
    approach: float = field(
        0.0, "the tutor's logit of a move straight at the nearest opponent in sight", 0, 20
    )
    gather: float = field(
        0.0, "with 'approach', its logit for each unit of tacit reward while it sees none", 0, 100
    )
    retreat: float = field(
        0.0, "with 'approach', its logit of a move away unless its side has more in sight", 0, 20
    )
    lesson_steps: int = field(0, "steps on which the first actor learns to copy the tutor", 0, MAX_FIT)

    @property
    def temperature(self) -> float:
        """What a student's scores are divided by to be logits."""
        return 1.0

    def __post_init__(self) -> None:
        if self.imitation and self.alpha_tac:
            raise InputError("'imitation' replaces the constraint, so it needs 'alpha_tac' to be 0")
        if self.approach and self.mirror:
            raise InputError(
                "'approach' and 'mirror' are two ways to lead the tutor to opponents; choose one"
            )
        if self.lesson_steps and self.warm_start:
            raise InputError("the lesson makes the first actor, so 'lesson_steps' needs 'warm_start' to be 0")


@dataclass(frozen=True)
class PtmcPPOSettings(PretrainingForPPO, PtmcSettings):
    """PTMC's settings with a base on the on-policy loop."""

    alpha_unit: Literal["terms", "mean"] = field(
        "terms",
        "the main loss that alpha_tac is a share of: the size of the surrogate's terms, or of its mean",
    )


@dataclass(frozen=True)
class PtmcQSettings(PretrainingForQ, PtmcSettings):
    """PTMC's settings with a base on the replay loop."""

    handover_epsilon: float = field(
        0.3, "most that epsilon may be after a warm start; at 1 it discards the tacit policy", 0, 1
    )
    constraint_scale: Literal["constant", "differentiated"] = field(
        "constant", "how the constraint's gradient treats the deviation that standardises the Q-values"
    )
    guided: bool = field(False, "draw exploratory actions from the tutor, not uniformly")
    imitation_temperature: float = field(0.1, "what Q-values are divided by to imitate as logits", 1e-6)

    former: ClassVar[Mapping[int, Overrides]] = {
        1: {EVERY_TASK: dict(alpha_tac=0.01, handover_epsilon=1.0, constraint_scale="differentiated")}
    }

    @property
    def temperature(self) -> float:
        """What a student's Q-values are divided by to be logits."""
        return self.imitation_temperature


def is_pretraining_setting(name: str) -> bool:
    """Return whether a setting bears on a tacit model that is trained on its own.

    Args:
        name: The setting.
    """
    shared = (*NETWORK_SETTINGS, "device", "threads", "fast_matmul")
    return name in shared or (name.startswith("pretrain_") and name != "pretrain_share")
