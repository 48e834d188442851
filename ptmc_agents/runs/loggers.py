"""`--logger`: a copy of a run's metrics for Weights & Biases, or for a logger of the user's own."""

import dataclasses
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ptmc_agents import plugins, store
from ptmc_agents.errors import require_modules
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.rows import Row
from ptmc_envs import InputError, schema

WANDB_PROJECT = "ptmc"
_WANDB_GROUP_LENGTH = 128


class LoggedRun(NamedTuple):
    """What a logger is told when a run begins or goes on.

    Attributes:
        folder: The run's folder.
        config: What its `config.json` holds.
        group: A name that it shares with the runs that differ from it only in their seed.
        rows: The rows of metrics from before its checkpoint. A new run has none.
    """

    folder: Path
    config: dict[str, Any]
    group: str
    rows: list[Row]


@runtime_checkable
class Logger(Protocol):
    """What `--logger module:name` must make from a `LoggedRun`."""

    def log(self, row: Row) -> None:
        """Take a new row of metrics.

        Args:
            row: Its `phase`, `steps`, `wall_s` and metrics.
        """

    def close(self) -> None:
        """Take note that the run has finished, stopped or failed."""


class WandbLogger:
    """Mirrors a run as one run of Weights & Biases, through every resume. Its step is the run's.

    Args:
        run: The run.
    """

    def __init__(self, run: LoggedRun) -> None:
        import wandb

        try:
            self._run = wandb.init(
                project=os.environ.get("WANDB_PROJECT") or WANDB_PROJECT,
                id=_wandb_id(RunFolder(run.folder)),
                name=run.folder.resolve().name,
                group=run.group[:_WANDB_GROUP_LENGTH],
                dir=run.folder,
                resume="allow",
                reinit="create_new",  # a run that the caller has open is left alone
                settings=wandb.Settings(console="off"),
            )
        except wandb.Error as error:
            raise InputError(
                f"wandb did not start ({error}); log in or set WANDB_MODE=offline, and --resume {run.folder}"
            ) from None
        self._run.config.update(run.config, allow_val_change=True)  # an extension changes the budget
        self._budget = run.config["steps"]
        self._first_unsent = self._run.step
        self._steps = 0
        for row in run.rows:
            self.log(row)

    def log(self, row: Row) -> None:
        """Send a row, unless the server has it from before a resume.

        Args:
            row: Its `phase`, `steps`, `wall_s` and metrics.
        """
        self._steps = row["steps"]
        if self._steps >= self._first_unsent:
            self._run.log(row, step=self._steps, commit=True)

    def close(self) -> None:
        """End the run there. One that is short of its budget is marked as failed until it is resumed."""
        self._run.finish(exit_code=int(self._steps < self._budget))


def logger_type(config: RunConfig) -> Callable[[LoggedRun], Any] | None:
    """Return what makes a run's logger, or None if it has none. A logger that cannot be had is refused.

    Args:
        config: The run's config.
    """
    name = config.settings["logger"]
    if name == "wandb":
        require_modules("wandb", "wandb")
        return WandbLogger
    if name and ":" not in name:
        raise schema.unknown("logger", name, ["wandb", "module:name"])
    return plugins.load("logger", name) if name else None


def open_logger(config: RunConfig, folder: RunFolder, rows: list[Row]) -> Logger | None:
    """Make a run's logger, or return None if it has none.

    Args:
        config: The run's config.
        folder: Its folder.
        rows: Its metrics from before the checkpoint.
    """
    make = logger_type(config)
    if make is None:
        return None
    table = dataclasses.asdict(dataclasses.replace(config, unnamed=None))
    del table["unnamed"]
    group = config.settings["logger_group"] or f"{config.algo} on {config.env}"
    logger = make(LoggedRun(folder.path, table, group, rows))
    if not isinstance(logger, Logger):
        raise InputError(f"logger {config.settings['logger']!r} must have the methods log(row) and close()")
    return logger


def _wandb_id(folder: RunFolder) -> str:
    if not folder.wandb_id.exists():
        store.write_atomically(folder.wandb_id, f"{secrets.token_hex(8)}\n".encode())
    return folder.wandb_id.read_text().strip()
