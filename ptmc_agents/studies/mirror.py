"""Keeping a copy of a job's folder on another machine, in a state from which the job can always go on."""

from pathlib import Path
from typing import NamedTuple

from ptmc_agents import store
from ptmc_agents.runs.folder import LOCK, RunFolder


class Changes(NamedTuple):
    written: dict[str, bytes]  # by relative path
    kept: list[str]  # every file that the folder now has


def _files(folder: Path) -> dict[str, Path]:
    paths = [p for p in folder.rglob("*") if p.is_file() and p.name != LOCK and p.suffix != store.PARTIAL]
    return {path.relative_to(folder).as_posix(): path for path in paths}


class Source:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sent: dict[str, tuple[int, ...]] = {}

    def has_new_checkpoint(self) -> bool:
        path = RunFolder(self.folder).checkpoint
        return path.exists() and self._sent.get(path.name) != _stamp(path)

    def changes(self) -> Changes:
        """Since the last call."""
        files, before = _files(self.folder), self._sent
        self._sent = {name: _stamp(path) for name, path in files.items()}
        changed = [name for name in files if before.get(name) != self._sent[name]]
        return Changes({name: files[name].read_bytes() for name in changed}, list(files))


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def apply(changes: Changes, folder: Path) -> None:
    """What a checkpoint or a tacit model vouches for is written before it, and deleted only after it."""
    run = RunFolder(folder)
    order = {run.config.name: -1, run.tacit_model.name: 1, run.checkpoint.name: 2}
    for name in sorted(changes.written, key=lambda name: order.get(name, 0)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        store.write_atomically(folder / name, changes.written[name])
    for name, path in _files(folder).items():
        if name not in changes.kept:
            path.unlink()
    if run.replay.exists() and not any(run.replay.iterdir()):
        run.replay.rmdir()
