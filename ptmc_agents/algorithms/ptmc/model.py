"""The tacit model file."""

from dataclasses import dataclass
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.policy import Policy, from_tree, mismatch, to_tree
from ptmc_agents.runs.config import RunConfig


@dataclass(frozen=True)
class TacitModel:
    """A pre-trained policy, and how it came about.

    Attributes:
        policy: The policy.
        prior: The name of the prior that paid it.
        env: The task that it was trained on.
        seed: The seed of its run.
        steps: The steps that it took, which are charged to every run that uses it.
        learned: Whether it met its thresholds, as opposed to its cap.
        metrics: The result of its last check.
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
            path: Its file.
        """
        tree = store.load(path, "tacit model")
        return cls(policy=from_tree(tree.pop("policy")), **tree)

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
        if self.policy.algo != pretrainer:
            return f"it was trained by {self.policy.algo}, not {pretrainer}"
        prior = config.prior and config.prior.name
        if self.prior != prior:
            return f"its prior is {self.prior}, not {prior}"
        if self.steps >= config.steps:
            return f"its {self.steps:,} steps are charged to the run and leave none of {config.steps:,}"
        return None
