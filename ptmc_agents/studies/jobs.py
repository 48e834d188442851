"""A job, which is one run or one tacit model, and doing it in this process."""

import contextlib
import dataclasses
import json
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import filelock

from ptmc_agents import store
from ptmc_agents.algorithms.ptmc.pretraining import pretrain_alone, pretraining_cap
from ptmc_agents.errors import Diverged
from ptmc_agents.runs import plugin_code
from ptmc_agents.runs.config import WITHOUT_EFFECT, RunConfig
from ptmc_agents.runs.folder import LOCK, RunFolder
from ptmc_agents.runs.launch import begin_run, continue_run
from ptmc_agents.runs.rows import Row, read_rows
from ptmc_agents.studies import record
from ptmc_agents.studies.identity import task_for
from ptmc_agents.trainers.memory import Need
from ptmc_envs import InputError

REMEDY = "restore it, or move the folder away to have it done again"


@dataclass(frozen=True, eq=False)
class Job:
    """One run, or one tacit model.

    Attributes:
        config: The run's config. For a tacit model, that of the first run that needs it.
        path: Its folder.
        is_tacit: Whether it is a tacit model.
        needs: The tacit model that the run starts from.
    """

    config: RunConfig
    path: Path
    is_tacit: bool = False
    needs: "Job | None" = None

    @property
    def folder(self) -> RunFolder:
        """The paths of its files."""
        return RunFolder(self.path)

    @property
    def config_file(self) -> Path:
        """The file in which it keeps its config, once it has begun."""
        return self.path / record.RECIPE if self.is_tacit else self.folder.config

    @property
    def budget(self) -> int:
        """The most steps that it takes."""
        return pretraining_cap(self.config) if self.is_tacit else self.config.steps

    @property
    def cpus(self) -> int:
        """The CPUs that it keeps busy."""
        return self.config.settings["threads"]

    @property
    def memory_needs(self) -> list[Need]:
        """About how much memory a run takes. Pre-training has batches of a fixed, small size."""
        config = self.config
        if self.is_tacit:
            return []
        # Not `config.memory_needs`, which would make the task anew for each seed, and keep it.
        task = task_for(config.env, config.env_args)
        return config.learner_type.memory_needs(task, config.learner_settings, config.steps)

    @property
    def done(self) -> bool:
        """Whether the file that it writes last is there."""
        last_file = self.folder.tacit_model if self.is_tacit else self.path / record.NAME
        return last_file.exists()

    def recorded_code(self) -> plugin_code.Code:
        """Return the digests of the plug-ins that have shaped it, if it has begun and is not damaged."""
        try:
            code = RunConfig.load(self.config_file).code
        except (InputError, OSError):
            return {}
        return {
            kind: code[kind] for kind in code if not self.is_tacit or kind in plugin_code.PRETRAINING_KINDS
        }

    def outcome(self) -> str:
        """Return the result of a complete job in words. A damaged file is refused by name."""
        if self.is_tacit:
            return f"{store.load(self.folder.tacit_model, 'tacit model')['steps']:,} steps"
        return record.final_scores(self.folder, self.budget)


class Ended(NamedTuple):
    """The end of a job.

    Attributes:
        error: Why it failed, in one line. It is empty if the job succeeded.
        details: The traceback, if there is one.
        diverged: Whether the error is that a loss or the weights became NaN or infinite.
    """

    error: str = ""
    details: str = ""
    diverged: bool = False


Event = int | str | Ended  # the steps so far, a warning, or the end
Tell = Callable[[Event], None]
Watcher = Callable[[Job, Event], None]


class Pool(Protocol):
    """Where jobs run."""

    def has_room(self, job: Job) -> bool:
        """Return whether a job can start now.

        Args:
            job: The job.
        """

    def start(self, job: Job) -> None:
        """Start a job, for which there is room.

        Args:
            job: The job.
        """

    def wait(self, tell: Watcher) -> None:
        """Pass on what has happened to the jobs that were started, waiting a little if nothing has.

        Args:
            tell: Called with each job and event. A job's last event is an `Ended`.
        """

    def close(self) -> None:
        """Stop the jobs that are under way, and release everything."""


def execute(job: Job, tell: Tell) -> Ended:
    """Begin a job or continue it. A failure is returned, and only a signal is raised.

    Args:
        job: The job.
        tell: Called with its steps after each update, and with each warning.
    """
    work = _pretrain if job.is_tacit else _train
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell(str(message))
            work(job, tell)
    except Exception as error:
        return failure(error)
    return Ended()


def failure(error: BaseException) -> Ended:
    """Return the end of a job that an exception stopped.

    Args:
        error: The exception.
    """
    kind = "" if isinstance(error, InputError | Diverged) else f"{type(error).__name__}: "
    one_line = " ".join(f"{kind}{error}".split())
    return Ended(one_line, "".join(traceback.format_exception(error)), isinstance(error, Diverged))


def _train(job: Job, tell: Tell) -> None:
    def on_row(row: Row) -> None:
        tell(row["steps"])

    folder = job.folder
    tacit = str(job.needs.folder.tacit_model.resolve()) if job.needs else ""
    if not folder.config.exists():
        if contents := _contents(job.path, folder.config):
            raise InputError(f"{folder.config}: no such file, beside {', '.join(contents)}; {REMEDY}")
        begin_run(dataclasses.replace(job.config, tacit=tacit, code=_first_code(job)), folder, on_row)
        return
    if not folder.checkpoint.exists():
        with folder.locked():
            _prepare_first_step(folder, tacit, _first_code(job))
        tell(f"{folder.checkpoint} was never written, so the run begins from its first step")
    present = {name: job.config.settings[name] for name in WITHOUT_EFFECT}
    continue_run(folder, on_row, settings=present)


def _first_code(job: Job) -> plugin_code.Code:
    """Return the code that a job begins with: this process's, and whatever shaped its tacit model."""
    present = job.config.present_code
    inherited = job.needs.recorded_code() if job.needs else {}
    return present | plugin_code.joined(inherited, present)


def _contents(path: Path, config: Path) -> list[str]:
    """Return the names in a folder, other than what a run leaves if it is killed before it begins."""
    leftovers = (LOCK, config.name + store.PARTIAL)
    return sorted(entry.name for entry in path.glob("*") if entry.name not in leftovers)


def _prepare_first_step(folder: RunFolder, tacit: str, code: plugin_code.Code) -> None:
    """Ready a run that was killed before its first checkpoint, and refuse one that has lost a later one."""
    if read_rows(folder.metrics) or folder.actors.exists():
        raise InputError(f"{folder.checkpoint}: no such file, although the run had begun; {REMEDY}")
    # The study may have moved since, or be on another computer now.
    dataclasses.replace(folder.read_config(), tacit=tacit, code=code).save(folder.config)


def _pretrain(job: Job, tell: Tell) -> None:
    """Of several processes that need one model, the first trains it and the others wait."""
    folder = job.folder
    job.path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(job.path / LOCK)
    while not lock.is_locked:
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(timeout=1)
        tell(0)  # which lets a sweep stop a worker that is waiting
    try:
        if job.done:
            return
        if job.config_file.exists():
            tell(f"{folder.tacit_model} is not there, so its pre-training begins again")
        dataclasses.replace(job.config, code=_first_code(job)).save(job.config_file)
        rows: list[Row] = []

        def on_row(row: Row) -> None:
            rows.append(row)
            tell(row["steps"])

        model = pretrain_alone(job.config, job.budget, on_row)
        store.write_atomically(folder.metrics, "".join(f"{json.dumps(row)}\n" for row in rows).encode())
        model.save(folder.tacit_model)
    finally:
        lock.release()
