"""The tacit model file."""

from dataclasses import dataclass
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.policy import Policy, from_tree, mismatch, settings_of, to_tree, unlike_scores
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import InputError


@dataclass(frozen=True)
class TacitModel:
    """A pre-trained policy, and how it came about.

    Attributes:
        policy: The policy.
        prior: The name of the prior that paid it. It is empty for an actor that a task's own reward paid.
        env: The task that it was trained on.
        seed: The seed of its run.
        steps: The steps that it took, which are charged to every run that uses it. An actor's are not.
        learned: Whether it met its thresholds, as opposed to its cap. It is true of a fitted one.
        metrics: The result of its last check, if it had any. A fitted one has none.
    """

    policy: Policy
    prior: str
    env: str
    seed: int
    steps: int
    learned: bool
    metrics: dict[str, float]

    @classmethod
    def load(cls, path: Path) -> "TacitModel":
        """Read a model.

        Args:
            path: Its file, or a run whose latest actor stands in for one.
        """
        if path.is_dir():
            return cls._of_run(RunFolder(path))
        tree = store.load(path, "tacit model")
        return cls(policy=from_tree(tree.pop("policy")), **tree)

    @classmethod
    def _of_run(cls, folder: RunFolder) -> "TacitModel":
        config = folder.read_config()
        if folder.tacit_model.exists():
            raise InputError(
                f"{folder.path} is a run with a tacit model of its own; name that file, {folder.tacit_model}"
            )
        return cls(folder.latest_actor(), "", config.env, config.seed, steps=0, learned=True, metrics={})

    @property
    def is_trained_actor(self) -> bool:
        """Whether it learned a task itself, opponents included, and not a prior."""
        return not self.prior

    def save(self, path: Path) -> None:
        """Write the model, atomically.

        Args:
            path: Its file.
        """
        store.save(path, "tacit model", vars(self) | {"policy": to_tree(self.policy)})

    def mismatch(self, config: RunConfig, pretrainer: str) -> str | None:
        """Return why a run cannot use the model, or None if it can.

        Args:
            config: The run's config.
            pretrainer: The algorithm that the run would pre-train with.
        """
        if reason := mismatch(self.policy, config.task, config.settings):
            return reason
        if self.is_trained_actor:
            return unlike_scores(self.policy, config.algo)
        if self.policy.algo != pretrainer:
            return f"it was trained by {self.policy.algo}, not {pretrainer}"
        prior = config.prior and config.prior.name
        if self.prior != prior:
            return f"its prior is {self.prior}, not {prior}"
        if self.steps >= config.steps:
            return f"its {self.steps:,} steps are charged to the run and leave none of {config.steps:,}"
        return None


def reward_per_score(policy: Policy) -> float:
    """Return the tacit reward that one unit of a tacit policy's scores stands for.

    IQL's scores are values. IPPO's logits settle at the values divided by the weight of its entropy bonus.

    Args:
        policy: A tacit model's policy.
    """
    return settings_of(policy).get("entropy", 1.0)
