"""The tacit model file."""

from dataclasses import dataclass
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.policy import Policy, from_tree, mismatch, to_tree
from ptmc_agents.runs.config import RunConfig
from ptmc_envs import InputError


@dataclass(frozen=True)
class TacitModel:
    policy: Policy
    prior: str
    env: str
    seed: int
    steps: int  # charged to every run that uses it
    learned: bool  # whether it met its thresholds, as opposed to its cap
    metrics: dict[str, float]

    def save(self, path: Path) -> None:
        store.save(path, "tacit model", vars(self) | {"policy": to_tree(self.policy)})

    @classmethod
    def load(cls, path: Path, config: RunConfig) -> "TacitModel":
        """The model in `path`, if the run can use it."""
        tree = store.load(path, "tacit model")
        model = cls(policy=from_tree(tree.pop("policy")), **tree)
        if reason := model._mismatch(config):
            raise InputError(f"{path}: this tacit model does not fit {config.algo} on {config.env}: {reason}")
        return model

    def _mismatch(self, config: RunConfig) -> str | None:
        if reason := mismatch(self.policy, config.task, config.settings):
            return reason
        if self.policy.algo != config.learner_type.pretrainer:
            return f"it was trained by {self.policy.algo}, not {config.learner_type.pretrainer}"
        if self.prior != config.prior_name:
            return f"its prior is {self.prior}, not {config.prior_name}"
        if self.steps >= config.steps:
            return f"its {self.steps:,} steps are charged to the run and leave none of {config.steps:,}"
        return None
