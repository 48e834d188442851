"""Keeping a copy of a job's folder on another machine, in a state from which the job can always go on."""

from pathlib import Path
from typing import NamedTuple

from ptmc_agents import store
from ptmc_agents.runs.folder import LOCK, RunFolder


class Changes(NamedTuple):
    """What has happened to a folder's files, which are named by their relative paths.

    Attributes:
        written: The contents of each file that is new or has changed.
        removed: The files that the job has deleted. No other is ever deleted from a copy.
    """

    written: dict[str, bytes]
    removed: list[str]


class Source:
    """A folder whose changes are followed.

    Args:
        folder: The folder, which need not exist yet.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: dict[str, tuple[int, ...]] = {}

    def has_new_checkpoint(self) -> bool:
        """Return whether a checkpoint has been written since `changes` was last called."""
        path = RunFolder(self._folder).checkpoint
        return path.exists() and self._stamps.get(path.name) != _stamp(path)

    def changes(self) -> Changes:
        """Return what has changed since the last call."""
        files = {
            path.relative_to(self._folder).as_posix(): path
            for path in self._folder.rglob("*")
            if path.is_file() and path.name != LOCK and path.suffix != store.PARTIAL
        }
        before = self._stamps
        self._stamps = {name: _stamp(path) for name, path in files.items()}
        changed = [name for name in files if before.get(name) != self._stamps[name]]
        removed = [name for name in before if name not in files]
        return Changes({name: files[name].read_bytes() for name in changed}, removed)


def apply(changes: Changes, folder: Path) -> None:
    """Bring a copy up to date.

    What a checkpoint or a tacit model vouches for is written before it, and deleted only after it.

    Args:
        changes: What `Source.changes` returned.
        folder: The copy.
    """
    run = RunFolder(folder)
    order = {run.config.name: -1, run.tacit_model.name: 1, run.checkpoint.name: 2}
    for name in sorted(changes.written, key=lambda name: order.get(name, 0)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        store.write_atomically(folder / name, changes.written[name])
    for name in changes.removed:
        (folder / name).unlink(missing_ok=True)
    if run.replay.is_dir() and not any(run.replay.iterdir()):
        run.replay.rmdir()


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
