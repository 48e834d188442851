"""Beginning a run from the study's own shorter version of it, which stays as it is."""

import dataclasses
import shutil
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.runs.folder import LOCK, RunFolder
from ptmc_agents.studies import record, stale
from ptmc_agents.studies.jobs import Job


def begin_from(shorter: Path, job: Job) -> Path | None:
    """Give a run's folder a copy of a shorter run, with the budget raised. It appears whole or not at all.

    Args:
        shorter: The folder of the shorter run.
        job: The run.

    Returns:
        Where what the run's folder held has gone, if it held anything.
    """
    source = RunFolder(shorter)
    staged = RunFolder(job.path.with_name(job.path.name + store.PARTIAL))
    shutil.rmtree(staged.path, ignore_errors=True)  # a copy that was cut short
    with source.locked():
        config = source.read_config()
        # To wandb the copy is a new run, which is sent every row.
        left_out = shutil.ignore_patterns(LOCK, record.NAME, "wandb", source.wandb_id.name)
        shutil.copytree(shorter, staged.path, ignore=left_out, ignore_dangling_symlinks=True)
    budgets = [*config.earlier_budgets, config.steps]
    dataclasses.replace(config, steps=job.config.steps, earlier_budgets=budgets).save(staged.config)
    earlier = stale.move_away(job) if job.path.exists() else None
    staged.path.rename(job.path)
    return earlier
