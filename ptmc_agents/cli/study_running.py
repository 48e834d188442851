"""What `ptmc sweep` and `ptmc tune` share: where their jobs run, and what they say of stale runs."""

import contextlib
import warnings
from collections.abc import Iterator

from ptmc_agents.cli.parser import Arguments, Parser, Stopped
from ptmc_agents.cli.sweep_progress import title_of, watching
from ptmc_agents.studies import cluster, computer, local, schedule, stale
from ptmc_agents.studies.jobs import Event, Job, Pool, Watcher
from ptmc_agents.studies.plan import Element
from ptmc_envs import schema


def add_flags(parser: Parser) -> None:
    """Add the flags that both commands have.

    Args:
        parser: The command's parser.
    """
    add = parser.add_argument
    add("--jobs", type=int, metavar="N", help="the most runs at a time (default: every CPU)")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts one")
    add("--logger", metavar="NAME", help="also send each run's metrics to wandb, or to your own module:name")
    add("--redo-stale", action="store_true", help="set aside and redo the runs whose plug-ins have changed")


class Runner:
    """Does jobs where the command line says. Nothing is started until there is a job.

    Args:
        given: The command's arguments.
        stack: What closes the pool.
    """

    def __init__(self, given: Arguments, stack: contextlib.ExitStack) -> None:
        self._given = given
        self._stack = stack
        self._pool: Pool | None = None

    def complete(self, elements: list[Element], also_tell: Watcher | None = None) -> dict[Element, str]:
        """Do what is missing, and return why each run that is still not usable is not.

        Args:
            elements: The runs.
            also_tell: Called with each job and event.
        """
        jobs = schedule.missing(elements)
        if "ray" in self._given:
            _warn_of_numbered_gpus(jobs)
        if self._given.get("ray", cluster.LOCAL) == cluster.LOCAL:
            computer.require_hardware(jobs)
        schedule.require_writable(jobs)
        damaged = schedule.check_finished(elements)
        if not jobs:
            return damaged

        def tell(job: Job, event: Event) -> None:
            watch(job, event)
            if also_tell:
                also_tell(job, event)

        if self._pool is None:
            self._pool = self._stack.enter_context(contextlib.closing(self._new_pool()))
        with watching(elements, jobs) as watch:
            return damaged | schedule.run_missing(elements, self._pool, tell)

    def _new_pool(self) -> Pool:
        if "index" in self._given:
            return local.ThisProcess()
        if "ray" in self._given:
            return cluster.Cluster(self._given["ray"], self._given.get("jobs"))
        return local.Workers(self._given.get("jobs"))


@contextlib.contextmanager
def running(given: Arguments) -> Iterator[Runner]:
    """Yield a runner. Read the study inside, since its modules may import Ray.

    Args:
        given: The command's arguments.
    """
    if "jobs" in given:
        schema.check("--jobs", given["jobs"], int, 1)
    try:
        with contextlib.ExitStack() as stack:
            if "ray" in given:
                stack.enter_context(cluster.before_import(given["ray"]))
            yield Runner(given, stack)
    except (KeyboardInterrupt, Stopped) as stop:
        stop.add_note("the same command continues the study")
        raise


def set_aside_stale(elements: list[Element]) -> list[Job]:
    """Move stale runs and tacit models away, say where to, and return the runs that were stale.

    Args:
        elements: The study's runs.
    """
    jobs = [element.job for element in elements]
    were_stale = [job for job in jobs if stale.changes_of(job)]
    for job, path in stale.set_aside(jobs).items():
        print(f"set aside: {job.path.name} is now {path}")
    return were_stale


def print_faults(elements: list[Element], failed: dict[Element, str]) -> str:
    """Name each run that is stale or has failed, and return what a summary should add of the stale ones.

    Args:
        elements: The study's runs.
        failed: Why each of some is not usable.
    """
    count = 0
    for element in elements:
        if kinds := stale.changes_of(element.job):
            count += 1
            title = title_of(element.label, element.job)
            print(f"stale: {title}; the source of its {' and '.join(kinds)} has changed since it began")
    for element, reason in failed.items():
        print(f"failed: {title_of(element.label, element.job)}; {reason}")
    return f"; {count} stale, which --redo-stale sets aside and trains again" if count else ""


def _warn_of_numbered_gpus(jobs: list[Job]) -> None:
    for device in sorted({job.config.settings["device"] for job in jobs}):
        if device.startswith("cuda:"):
            warnings.warn(f"Ray gives each run any free GPU, so {device!r} is read as 'cuda'", stacklevel=2)
