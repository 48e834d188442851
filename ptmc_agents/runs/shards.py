"""Replay on disk. A checkpoint writes only the chunks added since the one before."""

from pathlib import Path

from ptmc_agents import store
from ptmc_agents.trainers.buffer import ReplayBuffer

SHARD_CHUNKS = 256  # saving a shard holds it in memory three times over


class ReplayShards:
    def __init__(self, folder: Path, phase: str, spans: list[list[int]]) -> None:
        self.folder, self.phase = folder, phase
        self.spans = spans  # the first chunk number of each shard, and one past its last

    def _path(self, start: int, stop: int) -> Path:
        return self.folder / f"{self.phase}-{start:012d}-{stop:012d}.safetensors"

    def save(self, replay: ReplayBuffer) -> None:
        self.folder.mkdir(exist_ok=True)
        oldest = replay.added - len(replay)
        self.spans = [span for span in self.spans if span[1] > oldest]
        for start in range(self.spans[-1][1] if self.spans else oldest, replay.added, SHARD_CHUNKS):
            stop = min(start + SHARD_CHUNKS, replay.added)
            store.save(self._path(start, stop), "replay shard", replay.read(start, stop))
            self.spans.append([start, stop])

    def load(self, replay: ReplayBuffer) -> None:
        for start, stop in self.spans:
            replay.write(start, store.load(self._path(start, stop), "replay shard"))

    def prune(self) -> None:
        """Delete what `spans` does not list. Safe only once a checkpoint with these spans is in place."""
        if self.folder.exists():
            for path in set(self.folder.iterdir()) - {self._path(*span) for span in self.spans}:
                path.unlink()
            if not self.spans:
                self.folder.rmdir()
