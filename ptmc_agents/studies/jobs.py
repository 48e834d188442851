"""A job, which is one run or one tacit model, and doing it in this process."""

import dataclasses
import json
import shutil
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import filelock

from ptmc_agents import api
from ptmc_agents.algorithms.ptmc.pretraining import pretrain_alone, pretraining_cap
from ptmc_agents.errors import Diverged
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import LOCK, RunFolder
from ptmc_agents.runs.launch import begin_run, continue_run
from ptmc_agents.runs.rows import Row, read_rows
from ptmc_agents.studies import record
from ptmc_envs import InputError


@dataclass(frozen=True, eq=False)
class Job:
    config: RunConfig
    path: Path
    is_tacit: bool = False
    needs: "Job | None" = None  # the tacit model that the run starts from

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path)

    @property
    def budget(self) -> int:
        return pretraining_cap(self.config) if self.is_tacit else self.config.steps

    @property
    def cpus(self) -> int:
        return self.config.settings["threads"]

    @property
    def done(self) -> bool:
        return (self.folder.tacit_model if self.is_tacit else self.path / record.NAME).exists()

    def last_row(self) -> Row:
        return read_rows(self.folder.metrics)[-1]


class Ended(NamedTuple):
    error: str = ""  # one line; empty if the job succeeded
    details: str = ""


Event = int | str | Ended  # the steps so far, a warning, or the end
Watcher = Callable[[Job, Event], None]


class Pool(Protocol):
    """Where jobs run."""

    def has_room(self, job: Job) -> bool: ...

    def start(self, job: Job) -> None: ...

    def wait(self, tell: Watcher) -> None:
        """Pass on what has happened to the jobs that were started, waiting a little if nothing has."""

    def close(self) -> None: ...


def execute(job: Job, tell: Callable[[Event], None]) -> Ended:
    """Begin the job or continue it. A failure is returned, and only a signal is raised."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell(str(message))
            (_pretrain if job.is_tacit else _train)(job, lambda row: tell(row["steps"]))
    except Exception as error:
        return failure(error)
    return Ended()


def failure(error: BaseException) -> Ended:
    kind = "" if isinstance(error, InputError | Diverged) else f"{type(error).__name__}: "
    return Ended(" ".join(f"{kind}{error}".split()), "".join(traceback.format_exception(error)))


def _train(job: Job, on_row: api.OnRow) -> None:
    config, folder = job.config, job.folder
    with folder.locked():
        begun = folder.checkpoint.exists()
        if not begun:  # there is nothing to go on from, and its tacit model may be on another machine
            for path in set(job.path.iterdir()) - {job.path / LOCK}:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    if begun:
        continue_run(folder, on_row)
        return
    tacit = str(job.needs.folder.tacit_model.resolve()) if job.needs else ""
    begin_run(dataclasses.replace(config, tacit=tacit), folder, on_row)


def _pretrain(job: Job, on_row: api.OnRow) -> None:
    """Of several processes that need one model, the first trains it and the others wait."""
    config, folder = job.config, job.folder
    job.path.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(job.path / LOCK):
        if job.done:
            return
        config.save(job.path / record.RECIPE)
        with folder.metrics.open("wb", buffering=0) as log:

            def write_row(row: Row) -> None:
                log.write(f"{json.dumps(row)}\n".encode())
                on_row(row)

            model = pretrain_alone(config, job.budget, write_row)
        model.save(folder.tacit_model)
