"""Doing what a study is missing: tacit models before their runs, and going on after a failure."""

from pathlib import Path

from ptmc_agents.studies.jobs import Ended, Event, Job, Pool, Watcher, failure
from ptmc_agents.studies.plan import Element
from ptmc_agents.studies.record import Record
from ptmc_envs import InputError


def missing(elements: list[Element]) -> list[Job]:
    """In the order in which to start them."""
    wanted = [element.job for element in elements if not element.job.done]
    return list(dict.fromkeys(j for job in wanted for j in (job.needs, job) if j and not j.done))


def label_finished(elements: list[Element]) -> None:
    """Bring the records of finished runs up to date, since the study may have renamed their arms."""
    for element in elements:
        if element.job.done:
            _record(element)


def _record(element: Element) -> None:
    job = element.job
    if job.done and not job.is_tacit:
        seconds = Record.load(job.path).tacit_wall_s
    else:
        seconds = job.needs.last_row()["wall_s"] if job.needs else 0.0
    Record(element.label, element.order, seconds).save(job.path)


def error_file(job: Job) -> Path:
    return job.path.parents[1] / "errors" / f"{job.path.name}.txt"


def run_missing(elements: list[Element], pool: Pool, watch: Watcher) -> list[Element]:
    """Returns the elements that failed."""
    element_of = {element.job: element for element in elements}
    waiting = dict.fromkeys(missing(elements))
    unfinished, failed = set(waiting), set()

    def tell(job: Job, event: Event) -> None:
        if isinstance(event, Ended):
            if not event.error and job in element_of:
                try:
                    _record(element_of[job])
                except (InputError, OSError) as error:
                    event = failure(error)
            unfinished.remove(job)
            error_file(job).unlink(missing_ok=True)
            if event.error:
                failed.add(job)
                error_file(job).parent.mkdir(parents=True, exist_ok=True)
                error_file(job).write_text(f"{event.error}\n\n{event.details}", encoding="utf-8")
        watch(job, event)

    while unfinished:
        for job in list(waiting):
            if job.needs in unfinished:
                continue
            if job.needs in failed:
                tell(job, Ended("its tacit model failed"))
            elif pool.has_room(job):
                pool.start(job)
            else:
                break
            del waiting[job]
        if unfinished:
            pool.wait(tell)
    return [element for element in elements if element.job in failed]
