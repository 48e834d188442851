"""The settings that every run has. Each algorithm adds its own beside its code."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ptmc_envs.schema import field

Overrides = Mapping[str, Mapping[str, Any]]
ENGINE_ENVS = 8  # side by side, where each environment is a copy of an outside program


@dataclass(frozen=True)
class Settings:
    """A group of settings. Each field is a flag and a keyword, and its default suits Predator-Prey."""

    by_family: ClassVar[Overrides] = {}  # defaults for a task family, then for any "engine" or "large" task
    presets: ClassVar[Overrides] = {}  # what `--preset NAME` lays over the defaults

    @classmethod
    def inherited(cls, table: Literal["by_family", "presets"]) -> dict[str, dict[str, Any]]:
        """One of those tables, each class's entries laid over those of its bases."""
        merged: dict[str, dict[str, Any]] = {}
        for base in reversed(cls.__mro__):
            for name, values in vars(base).get(table, {}).items():
                merged.setdefault(name, {}).update(values)
        return merged


@dataclass(frozen=True)
class RunSettings(Settings):
    evals: int = field(20, "evaluations in a run, evenly spaced, the last at its end", 1, 10_000)
    eval_episodes: int = field(32, "episodes in each evaluation", 1, 100_000)
    checkpoint_seconds: float = field(30.0, "seconds between checkpoints")
    device: str = field("cpu", "where the networks run: cpu, cuda, cuda:1...")
    threads: int = field(1, "CPU threads for PyTorch; another count rounds differently", 1, 1024)
    fast_matmul: bool = field(True, "allow faster matrix kernels, which some hardware runs in 16 or 19 bits")
    callback: str = field("", "module:name of a function(row, policy) that adds metrics to each evaluation")


@dataclass(frozen=True)
class PtmcSwitch(Settings):
    ptmc: bool = field(False, "add tacit pre-training, hand-over and the constraint, and their settings")


@dataclass(frozen=True)
class NetworkSettings(Settings):
    network: Literal["mlp", "gru"] = field("mlp", "second layer of each agent: feed-forward or recurrent")
    encoder: str = field("", "module:name of your own torch Module(obs_dim, width), as the first layer")
    width: int = field(64, "units in each hidden layer", 1, 4096)
    agent_id: bool = field(False, "give each agent its index, so that shared weights can take on roles")
    last_action: bool = field(False, "give each agent its previous action")

    by_family: ClassVar[Overrides] = {
        "combat": dict(width=128, agent_id=True, last_action=True),
        "pacmen": dict(agent_id=True, last_action=True),
        "football": dict(width=128, agent_id=True, last_action=True),
    }


@dataclass(frozen=True)
class LearnerSettings(NetworkSettings):
    num_envs: int = field(32, "environments played side by side", 1, 4096)
    rollout_steps: int = field(64, "steps of each environment between updates", 1, 10_000)
    gamma: float = field(0.99, "discount", 0, 1)
    lr: float = field(2e-3, "learning rate")
    lr_decay: float = field(
        0.95, "share of the learning rate that fades, evenly, by the end of the run", 0, 1
    )
    max_grad_norm: float = field(10.0, "gradient norm limit")

    by_family: ClassVar[Overrides] = {"engine": dict(num_envs=ENGINE_ENVS)}
