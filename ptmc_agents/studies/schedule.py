"""Doing what a study is missing: tacit models before their runs, and going on after a failure."""

import os
import warnings
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.runs.rows import read_rows
from ptmc_agents.studies import record
from ptmc_agents.studies.jobs import REMEDY, Ended, Event, Job, Pool, Watcher, failure
from ptmc_agents.studies.plan import Element
from ptmc_agents.studies.record import Record
from ptmc_envs import InputError, schema


def missing(elements: list[Element]) -> list[Job]:
    """Return the jobs that are not done, in the order in which to start them.

    Args:
        elements: The study's runs.
    """
    jobs = []
    for element in elements:
        job = element.job
        if not job.done:
            jobs += [job.needs, job] if job.needs and not job.needs.done else [job]
    return list(dict.fromkeys(jobs))


def require_writable(jobs: list[Job]) -> None:
    """Refuse a study's folder in which jobs could not be written. It creates that folder.

    Args:
        jobs: The jobs that are about to start.
    """
    for parent in dict.fromkeys(job.path.parent for job in jobs):
        store.require_writable(parent / f".{os.getpid()}")  # the elements of an array must not share a name


def check_finished(elements: list[Element]) -> dict[Element, str]:
    """Check the runs that are done, and update their records, since the study may have renamed its arms.

    Args:
        elements: The study's runs.

    Returns:
        What is wrong with each of those that a report could not use.
    """
    faults = {}
    for element in elements:
        job = element.job
        if not job.done:
            continue
        try:
            if not job.is_tacit:
                job.folder.read_config()
            _record(element)
        except InputError as error:
            faults[element] = f"{error}; {REMEDY}"
        except OSError as error:
            faults[element] = str(error)
    return faults


def run_missing(elements: list[Element], pool: Pool, watch: Watcher) -> dict[Element, str]:
    """Do every job that is missing.

    Args:
        elements: The study's runs.
        pool: Where the jobs run.
        watch: Called with each job and event.

    Returns:
        For each run that failed, where to read why.
    """
    element_of = {element.job: element for element in elements}
    waiting = dict.fromkeys(missing(elements))
    unfinished = set(waiting)
    failed: dict[Job, str] = {}
    diverged: set[Job] = set()

    def tell(job: Job, event: Event) -> None:
        if isinstance(event, Ended):
            if not event.error and job in element_of:
                try:
                    _record(element_of[job])
                except (InputError, OSError) as error:
                    event = failure(error)
            unfinished.remove(job)
            if event.diverged:
                diverged.add(job)
            if event.error:
                failed[job] = _keep_error(job, event)
            elif _error_file(job).is_file():
                _error_file(job).unlink(missing_ok=True)
        watch(job, event)

    while unfinished:
        for job in list(waiting):
            if job.needs in unfinished:
                continue
            if job.needs in failed:
                reason = f"its tacit model failed ({failed[job.needs]})"
                tell(job, Ended(reason, diverged=job.needs in diverged))
            elif pool.has_room(job):
                pool.start(job)
            else:
                break
            del waiting[job]
        if unfinished:
            pool.wait(tell)
    return {element: failed[element.job] for element in elements if element.job in failed}


def _record(element: Element) -> None:
    """Mark a job as complete, unless its result cannot be read."""
    job = element.job
    job.outcome()
    if (job.path / record.NAME).exists():
        seconds = Record.load(job.path).tacit_wall_s
    else:
        seconds = _seconds_of(job.needs) if job.needs else 0.0
    Record(element.label, element.order, seconds, element.tuned).save(job.path)


def _seconds_of(model: Job) -> float:
    metrics = model.folder.metrics
    try:
        return schema.check("wall_s", read_rows(metrics)[-1]["wall_s"], float)
    except (InputError, OSError, LookupError):
        warnings.warn(f"{metrics}: missing or damaged, so wall times leave out this model's", stacklevel=2)
        return 0.0


def _error_file(job: Job) -> Path:
    return job.path.parents[1] / "errors" / f"{job.path.name}.txt"


def _keep_error(job: Job, ended: Ended) -> str:
    """Write down why a job failed, and return where to read it. If that fails too, return the reason."""
    path = _error_file(job)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        store.write_atomically(path, f"{ended.error}\n\n{ended.details}".encode(errors="replace"))
    except OSError as error:
        return f"{ended.error} (and {path} cannot be written: {error.strerror})"
    return f"see {path}"
