"""The settings that every run has. Each algorithm adds its own beside its code."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ptmc_envs import InputError, schema

field = schema.field
Overrides = Mapping[str, Mapping[str, Any]]

# The edition of the defaults. A release that changes a default raises it, and lists the old value in that
# group's `former` table, so that stored runs and studies keep the settings that they were made with.
EDITION = 2
EVERY_TASK = "all"
ENGINE_ENVS = 8  # side by side, where each environment is a copy of an outside program
NETWORKS = ("mlp", "gru")  # those that read one flat vector
UNIT_NETWORKS = ("units", "units-gru")
RECURRENT_NETWORKS = ("gru", "units-gru")
_AS_GIVEN = dict(input_scale="none", convolve=False)  # observations reach a linear first layer unchanged


@dataclass(frozen=True)
class Settings:
    """A group of settings. Each field is a flag and a keyword, and its default suits Predator-Prey.

    The tables below are class attributes. A subclass's entries are laid over those of its bases.

    Attributes:
        by_family: Defaults for a family of tasks, such as "combat", or for a kind of task: a user's own
            ("outside"), one of those with "pictures", one with an "engine", one whose steps are "large" or
            "huge", a battle with "drawn" teams, a task whose structure is "undeclared", or an "asymmetric"
            one. Under "trained" are those of a run that starts from a trained actor. Any of these followed
            by " units" holds the defaults that come on top with a network of `UNIT_NETWORKS`.
        presets: What `--preset NAME` lays over the defaults.
        implies: For a setting, the defaults of other settings that change when the user gives it.
        former: For an edition, the defaults that it had and the next does not, under "all" or a family.
        former_presets: For an edition, the presets that it had and the next has changed, each whole.
    """

    by_family: ClassVar[Overrides] = {}
    presets: ClassVar[Overrides] = {}
    implies: ClassVar[Overrides] = {}
    former: ClassVar[Mapping[int, Overrides]] = {}
    former_presets: ClassVar[Mapping[int, Overrides]] = {}

    @classmethod
    def inherited(cls, table: Literal["by_family", "implies"]) -> dict[str, dict[str, Any]]:
        """Return one of the tables, with each class's entries laid over those of its bases.

        Args:
            table: The name of the class attribute.
        """
        merged: dict[str, dict[str, Any]] = {}
        for base in reversed(cls.__mro__):
            for name, values in vars(base).get(table, {}).items():
                merged.setdefault(name, {}).update(values)
        return merged

    @classmethod
    def presets_of_edition(cls, edition: int) -> dict[str, dict[str, Any]]:
        """Return every preset as it was in an edition, with each class's entries laid over its bases'.

        Args:
            edition: The edition, from 1 to `EDITION`.
        """
        merged: dict[str, dict[str, Any]] = {}
        for base in reversed(cls.__mro__):
            presets = dict(vars(base).get("presets", {}))
            for earlier in range(EDITION - 1, edition - 1, -1):
                presets |= vars(base).get("former_presets", {}).get(earlier, {})
            for name, values in presets.items():
                merged.setdefault(name, {}).update(values)
        return merged

    @classmethod
    def defaults_of_edition(cls, edition: int, families: list[str]) -> dict[str, Any]:
        """Return the defaults in which an earlier edition differs from today's.

        Args:
            edition: The edition, from 1 to `EDITION`.
            families: The entries of `by_family` that apply to the task.
        """
        defaults: dict[str, Any] = {}
        for earlier in range(EDITION - 1, edition - 1, -1):
            for base in reversed(cls.__mro__):
                changed = vars(base).get("former", {}).get(earlier, {})
                for family in (EVERY_TASK, *families):
                    defaults |= changed.get(family, {})
        return defaults


@dataclass(frozen=True)
class RunSettings(Settings):
    """How a run is evaluated and saved, and where it computes."""

    evals: int = field(20, "evaluations after that of step 0, evenly spaced, the last at the end", 1, 10_000)
    eval_episodes: int = field(32, "episodes in each evaluation", 1, 100_000)
    eval_share: float = field(
        0.0, "play fewer episodes if evaluation would take over this multiple of the budget; 0 never does"
    )
    checkpoint_seconds: float = field(30.0, "seconds between checkpoints")
    device: str = field("cpu", "where the networks run: cpu, cuda, cuda:1...")
    threads: int = field(1, "CPU threads for PyTorch; another count rounds differently", 1, 1024)
    fast_matmul: bool = field(True, "allow faster matrix kernels, which some hardware runs in 16 or 19 bits")
    callback: str = field("", "module:name of a function(row, policy) that adds metrics to each evaluation")
    logger: str = field("", "also send the metrics to wandb, or to module:name of your own logger")
    logger_group: str = field("", "the logger's name for runs that differ only in seed; none is ALGO on ENV")

    by_family: ClassVar[Overrides] = {"outside": dict(eval_share=1.0), "engine": dict(eval_share=1.0)}
    implies: ClassVar[Overrides] = {"eval_episodes": dict(eval_share=0.0)}
    former: ClassVar[Mapping[int, Overrides]] = {1: {EVERY_TASK: dict(eval_share=0.0)}}


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """What an agent's network is. Two runs that agree on these settings can share weights."""

    network: str = field(
        "mlp", "mlp or gru (flat), units or units-gru (structured), or module:name of your own Network"
    )
    encoder: str = field("", "module:name of your own torch Module(obs_dim, width), as the first layer")
    convolve: bool = field(False, "read the observation's pictures and grids with convolutions")
    width: int = field(64, "units in each hidden layer", 1, 4096)
    sharing: bool = field(True, "all agents use one network; without it, each has its own")
    unit_width: int = field(32, "units in the layers that read one unit or score one action", 1, 4096)
    compass: bool = field(False, "let the units network tell north from east, where a map is not symmetric")
    layer_norm: bool = field(False, "standardise the layers that read rows of units, so that few neurons die")
    agent_id: bool = field(False, "give each agent its index, so that shared weights can take on roles")
    last_action: bool = field(False, "give each agent its previous action")
    input_scale: Literal["none", "bounds", "running"] = field(
        "none", "scale observations and states by their declared bounds, or their running mean and deviation"
    )

    by_family: ClassVar[Overrides] = {
        "combat": dict(width=128, agent_id=True, last_action=True),
        "pacmen": dict(agent_id=True, last_action=True),
        "football": dict(width=128, agent_id=True, last_action=True),
        "outside": dict(input_scale="bounds"),
        "gymnasium": dict(agent_id=True),
        "pictures": dict(convolve=True),
        "outside units": dict(input_scale="none", agent_id=False),
        "pictures units": dict(input_scale="bounds", convolve=False, width=192),
        "predator_prey units": dict(width=192),
        "pacmen units": dict(width=192),
        "combat units": dict(width=48, unit_width=24, agent_id=False),
        "football units": dict(width=64, agent_id=False),
        "asymmetric units": dict(compass=True),
    }
    # A user's first layer is written for the observations as the task gives them.
    implies: ClassVar[Overrides] = {"encoder": _AS_GIVEN}
    former: ClassVar[Mapping[int, Overrides]] = {1: {EVERY_TASK: _AS_GIVEN}}

    def __post_init__(self) -> None:
        if self.network not in NETWORKS + UNIT_NETWORKS and ":" not in self.network:
            raise schema.unknown("network", self.network, NETWORKS + UNIT_NETWORKS)
        if self.network in UNIT_NETWORKS and (self.encoder or self.convolve):
            raise InputError(f"'encoder' and 'convolve' are first layers for mlp and gru, not {self.network}")
        if self.encoder and self.convolve:
            raise InputError("'encoder' and 'convolve' both replace the first layer; choose one")


@dataclass(frozen=True)
class LearnerSettings(NetworkSettings):
    """What both training loops share."""

    num_envs: int = field(32, "environments played side by side", 1, 4096)
    rollout_steps: int = field(64, "steps of each environment between updates", 1, 10_000)
    gamma: float = field(0.99, "discount", 0, 1)
    lr: float = field(2e-3, "learning rate")
    lr_decay: float = field(
        0.95, "share of the learning rate that fades, evenly, by the end of the run", 0, 1
    )
    warm_up_steps: int = field(0, "first steps, at most a tenth of the run, in which all but the actor learn")
    max_grad_norm: float = field(10.0, "gradient norm limit")
    own_rewards: bool = field(False, "each agent learns from its own reward, where the task pays one")

    by_family: ClassVar[Overrides] = {
        "engine": dict(num_envs=ENGINE_ENVS),
        "gymnasium": dict(lr_decay=0.0),  # its rewards tend to be sparse, so learning often begins late
    }
