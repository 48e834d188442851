"""What a sweep shows while it runs."""

import contextlib
import datetime
import time
from collections.abc import Iterator

from rich import progress

from ptmc_agents.cli.progress import progress_bar
from ptmc_agents.studies.jobs import Ended, Event, Job, Watcher
from ptmc_agents.studies.plan import Element
from ptmc_envs import InputError

_QUIET_SECONDS = 60  # the longest that a log goes without a line of progress


class Estimate:
    """The time left, if the steps that remain go as fast as those so far.

    Args:
        budgets: The steps of each job that counts.

    Attributes:
        total: The steps of all those jobs.
        left: The steps that remain.
    """

    def __init__(self, budgets: dict[Job, int]) -> None:
        self.total = sum(budgets.values())
        self.left = self.total
        self._budgets = budgets
        self._steps: dict[Job, int] = {}
        self._taken = 0
        self._began_at = 0.0

    def advance(self, job: Job, steps: int, now: float) -> None:
        """Take note of a job's progress.

        Args:
            job: The job.
            steps: Its steps so far.
            now: The time, in seconds.
        """
        if not self._steps:
            self._began_at = now  # which leaves out the start of the workers
        # A job's first row may follow steps from before: those of its checkpoint, or of its tacit model.
        self._taken += max(0, steps - self._steps.get(job, steps))
        if job in self._budgets:
            self.left -= steps - self._steps.get(job, 0)
        self._steps[job] = steps

    def end(self, job: Job) -> None:
        """Take note that a job will take no more steps.

        Args:
            job: The job.
        """
        if job in self._budgets:
            self.left -= self._budgets[job] - self._steps.get(job, 0)

    def text(self, now: float) -> str:
        """Return the time left, in words.

        Args:
            now: The time, in seconds.
        """
        if not self._taken:
            return "time left not yet known"
        seconds = round((now - self._began_at) * self.left / self._taken)
        return f"about {datetime.timedelta(seconds=seconds)} left"


def title_of(label: str, job: Job) -> str:
    """Return what messages call a job.

    Args:
        label: Its arm's label.
        job: The job.
    """
    return f"{label} on {job.config.env}, seed {job.config.seed}"


@contextlib.contextmanager
def watching(elements: list[Element], jobs: list[Job]) -> Iterator[Watcher]:
    """Show a line for each job that ends, and a bar on a terminal or else a line each minute.

    Args:
        elements: The study's runs.
        jobs: The jobs that are about to start.
    """
    labels = {element.job: element.label for element in elements}
    estimate = Estimate({job: job.budget for job in jobs if job in labels})
    printed_at = time.monotonic()
    ended = 0

    def watch(job: Job, event: Event) -> None:
        nonlocal ended, printed_at
        title = title_of(labels.get(job, "tacit model"), job)
        now = time.monotonic()
        line = ""
        if isinstance(event, str):
            bar.console.print(f"warning: {title}: {event}")
        elif isinstance(event, Ended):
            ended += 1
            estimate.end(job)
            line = f"{title}: {_outcome(job, event)}"
        else:
            estimate.advance(job, event, now)
            if not bar.console.is_terminal and now - printed_at > _QUIET_SECONDS:
                line = f"{1 - estimate.left / estimate.total:.0%} of the steps"
        count = f"[{ended}/{len(jobs)}]"
        time_left = estimate.text(now)
        bar.update(task, completed=estimate.total - estimate.left, description=f"{count} {time_left}")
        if line:
            bar.console.print(f"{count} {line} ({time_left})")
            printed_at = now

    description = progress.TextColumn("{task.description}")
    with progress_bar(progress.BarColumn(), progress.TaskProgressColumn(), description) as bar:
        task = bar.add_task("starting", total=estimate.total)
        yield watch


def _outcome(job: Job, ended: Ended) -> str:
    if ended.error:
        return f"FAILED: {ended.error}"
    try:
        return job.outcome()
    except InputError as error:
        return str(error)
