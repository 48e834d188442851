"""`ptmc sweep`."""

import contextlib
import datetime
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from rich import progress
from rich.console import Console

from ptmc_agents.cli.parser import Action, Arguments, Parser, Stopped
from ptmc_agents.studies import cluster, local, schedule
from ptmc_agents.studies.jobs import Ended, Event, Job, Pool, Watcher
from ptmc_agents.studies.plan import Element, plan
from ptmc_envs import InputError, schema

QUIET_SECONDS = 60  # the longest that a log goes without a line of progress


def define(parser: Parser) -> Action:
    parser.add_argument("study", metavar="STUDY.toml", help="the study file")
    parser.add_argument("--out", metavar="DIR", help="the study's folder (default: runs/STUDY)")
    parser.add_argument("--dry-run", action="store_true", help="check the file and list its runs")
    parser.add_argument("--jobs", type=int, metavar="N", help="the most runs at a time (default: every CPU)")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts one")
    parser.add_argument("--index", type=int, metavar="I", help="do only this line of --dry-run, from 0")
    return lambda given: _run(parser, given)


def _run(parser: Parser, given: Arguments) -> None:
    if "index" in given and given.keys() & {"ray", "jobs"}:
        parser.error("--index does one run in this process, so it takes neither --ray nor --jobs")
    most = schema.check("--jobs", given["jobs"], int, 1) if "jobs" in given else None
    study, address = Path(given["study"]).expanduser(), given.get("ray")
    out = Path(given.get("out") or Path("runs", study.stem)).expanduser()

    with contextlib.ExitStack() as stack:
        if address is not None:
            stack.enter_context(cluster.before_import(address))
        listed = dict(enumerate(plan(study, out.resolve())))
        if "index" in given:
            index = schema.check("--index", given["index"], int, 0, len(listed) - 1)
            listed = {index: listed[index]}
        if given["dry_run"]:
            _list(listed)
            return
        elements, failed = list(listed.values()), []
        jobs = schedule.missing(elements)
        if address in (None, cluster.LOCAL):
            local.require_hardware(jobs)
        schedule.label_finished(elements)
        if jobs:
            out.mkdir(parents=True, exist_ok=True)
            pool: Pool = local.ThisProcess() if "index" in given else local.Workers(most)
            if address is not None:
                pool = cluster.Cluster(address, most)
            try:
                with contextlib.closing(pool), _watching(elements, jobs) as watch:
                    failed = schedule.run_missing(elements, pool, watch)
            except (KeyboardInterrupt, Stopped) as stop:
                stop.add_note("the same command continues the study")
                raise
    for element in failed:
        print(f"failed: {_title(element.label, element.job)}; see {schedule.error_file(element.job)}")
    before = len(elements) - len({element.job for element in elements}.intersection(jobs))
    print(f"{out}: {len(elements) - len(failed)} of {len(elements)} runs complete ({before} already were)")
    if failed:
        raise SystemExit(1)
    if "index" not in given:
        print(f"next: ptmc report {shlex.quote(str(out))}")


def _title(label: str, job: Job) -> str:
    return f"{label} on {job.config.env}, seed {job.config.seed}"


def _list(listed: dict[int, Element]) -> None:
    rows = [("index", "status", "label", "task", "seed", "steps", "folder")]
    for index, element in listed.items():
        job = element.job
        status = "done" if job.done else "begun" if job.folder.checkpoint.exists() else "new"
        steps = f"{'at most ' * job.is_tacit}{job.budget:,}"
        folder = f"{job.path.parent.name}/{job.path.name}"
        rows.append((str(index), status, element.label, job.config.env, str(job.config.seed), steps, folder))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    jobs = schedule.missing(list(listed.values()))
    left = [element.job for element in listed.values() if not element.job.done]
    print(
        f"{len(listed)} runs; to do: {len(left)}, with {sum(job.budget for job in left):,} steps "
        f"and {sum(job.is_tacit for job in jobs)} tacit models"
    )


class Estimate:
    """The time left, if the steps that remain go as fast as those so far."""

    def __init__(self, budgets: dict[Job, int]) -> None:
        self.total = self.left = sum(budgets.values())
        self._taken, self._began = 0, 0.0
        self._budgets, self._steps = budgets, dict[Job, int]()

    def advance(self, job: Job, steps: int, now: float) -> None:
        if not self._steps:
            self._began = now  # which leaves out the start of the workers
        # A job's first row may follow steps from before: those of its checkpoint, or of its tacit model.
        self._taken += max(0, steps - self._steps.get(job, steps))
        if job in self._budgets:
            self.left -= steps - self._steps.get(job, 0)
        self._steps[job] = steps

    def end(self, job: Job) -> None:
        if job in self._budgets:
            self.left -= self._budgets[job] - self._steps.get(job, 0)

    def text(self, now: float) -> str:
        if not self._taken:
            return "time left not yet known"
        seconds = round((now - self._began) * self.left / self._taken)
        return f"about {datetime.timedelta(seconds=seconds)} left"


@contextlib.contextmanager
def _watching(elements: list[Element], jobs: list[Job]) -> Iterator[Watcher]:
    """A line for each job that ends, and a bar on a terminal or else a line each minute."""
    labels = {element.job: element.label for element in elements}
    estimate = Estimate({job: job.budget for job in jobs if job in labels})
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TextColumn("{task.description}")
    printed, ended = time.monotonic(), 0

    def watch(job: Job, event: Event) -> None:
        nonlocal ended, printed
        title, line, now = _title(labels.get(job, "tacit model"), job), "", time.monotonic()
        if isinstance(event, str):
            console.print(f"warning: {title}: {event}")
        elif isinstance(event, Ended):
            ended += 1
            estimate.end(job)
            line = f"{title}: {f'FAILED: {event.error}' if event.error else _outcome(job)}"
        else:
            estimate.advance(job, event, now)
            if not console.is_terminal and now - printed > QUIET_SECONDS:
                line = f"{1 - estimate.left / estimate.total:.0%} of the steps"
        count, left = f"[{ended}/{len(jobs)}]", estimate.text(now)
        bar.update(task, completed=estimate.total - estimate.left, description=f"{count} {left}")
        if line:
            console.print(f"{count} {line} ({left})")
            printed = now

    with progress.Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=estimate.total)
        yield watch


def _outcome(job: Job) -> str:
    try:
        row = job.last_row()
        if job.is_tacit:
            return f"{row['steps']:,} steps"
        return f"return {row['eval/return']:.2f}, win rate {row['eval/win_rate']:.0%}"
    except (InputError, LookupError):
        return "complete, but its metrics cannot be read"
