"""Runs that were trained with another version of a plug-in than the present one, and setting them aside."""

import shutil
from pathlib import Path

import filelock

from ptmc_agents.runs.folder import LOCK, unused_path
from ptmc_agents.runs.plugin_code import changed_kinds
from ptmc_agents.studies.jobs import Job

SUPERSEDED = "superseded"  # in a study's folder; reports pass over it


def changes_of(job: Job) -> list[str]:
    """Return the kinds of plug-in that have changed since a job began, or since the model that it awaits did.

    Args:
        job: The job.
    """
    if job.needs and not job.config_file.exists():
        return changes_of(job.needs)
    return changed_kinds(job.recorded_code(), job.config.code) if job.config.code else []


def set_aside(jobs: list[Job]) -> dict[Job, Path]:
    """Move each stale run and tacit model, whole, out of the study's way. Nothing is deleted.

    Args:
        jobs: The study's runs. Those that are not stale stay.

    Returns:
        Where each folder went.
    """
    moved = {}
    for job in dict.fromkeys(each for run in jobs for each in (run.needs, run) if each):
        if not _holds_stale_work(job):
            continue
        superseded = job.path.parents[1] / SUPERSEDED
        superseded.mkdir(exist_ok=True)
        # The elements of a job array share their tacit models, and another may have got here first.
        with filelock.FileLock(superseded / LOCK):
            if _holds_stale_work(job):
                moved[job] = move_away(job)
    return moved


def move_away(job: Job) -> Path:
    """Move a job's folder to the study's `superseded`, and return its new path.

    Args:
        job: The job. It is refused if a process is training it.
    """
    with job.folder.locked():
        pass  # Windows moves no folder whose lock is open
    parent = job.path.parents[1] / SUPERSEDED / job.path.parent.name
    parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(job.path, unused_path(parent / job.path.name)))


def _holds_stale_work(job: Job) -> bool:
    return job.config_file.exists() and bool(changes_of(job))
