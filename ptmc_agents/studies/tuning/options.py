"""The `[tune]` table of a study file, and the score that it asks for."""

import statistics
from dataclasses import dataclass, field
from typing import Literal

from ptmc_agents.runs.rows import read_rows
from ptmc_agents.studies.jobs import Job
from ptmc_envs import InputError, schema

FRESH_SEEDS = 5
FIRST_FRESH_SEED = 5  # the built-in defaults were tuned on those below it


@dataclass(frozen=True)
class Options:
    """How a study is tuned."""

    metric: str = schema.field("return", "return, win_rate, or any key that evaluations log")
    minimise: bool = schema.field(False, "whether a lower value is the better")
    score: Literal["final", "mean"] = schema.field(
        "final", "a run's last evaluation, or the mean of them all"
    )
    per_task: bool = schema.field(False, "tune each method on each task apart")
    sampler: Literal["tpe", "random"] = schema.field("tpe", "how settings are drawn")
    batch: int = schema.field(4, "trials of each method that are drawn together", 1, 1000)
    seed: int = schema.field(0, "decides the draws")
    fresh_seeds: list = field(default_factory=list)

    def winners_seeds(self, tuning_seeds: list[int]) -> list[int]:
        """Return the seeds on which the winners are to be compared.

        Args:
            tuning_seeds: Those of the trials, none of which may be among them.
        """
        given = [schema.check("fresh_seeds", seed, int) for seed in self.fresh_seeds]
        for seed in given:
            if seed in tuning_seeds:
                raise InputError(f"'fresh_seeds' has {seed}, which 'seeds' gives to the trials")
        first = max(FIRST_FRESH_SEED, max(tuning_seeds) + 1)
        return list(dict.fromkeys(given)) or list(range(first, first + FRESH_SEEDS))

    def score_of(self, job: Job) -> float:
        """Return the score of a complete run.

        Args:
            job: The run.
        """
        key = self.metric if "/" in self.metric else f"eval/{self.metric}"
        path = job.folder.metrics
        evaluations = [row for row in read_rows(path) if "eval/return" in row]
        if key not in evaluations[-1]:
            logged = [name.removeprefix("eval/") for name in evaluations[-1] if "/" in name]
            raise InputError(f"{path}: {schema.unknown('metric', self.metric, logged)}")
        counted = evaluations[-1:] if self.score == "final" else evaluations
        return statistics.fmean(row[key] for row in counted if key in row)
