"""Replay on disk. A checkpoint writes only the chunks added since the one before."""

import re
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.trainers.buffer import ReplayBuffer

SHARD_CHUNKS = 256  # saving a shard holds it in memory three times over
_SHARD_NAME = re.compile(rf".+-\d{{12}}-\d{{12}}\.safetensors({re.escape(store.PARTIAL)})?")


class ReplayShards:
    """The files that hold one phase's replay.

    Args:
        folder: Where they are.
        phase: The phase's name.
        spans: For each shard, the number of its first chunk and one past its last.
    """

    def __init__(self, folder: Path, phase: str, spans: list[list[int]]) -> None:
        self.folder = folder
        self.phase = phase
        self.spans = spans

    def save(self, replay: ReplayBuffer) -> None:
        """Write the chunks that no shard holds yet, and forget the shards that the ring has overwritten.

        Args:
            replay: The learner's replay.
        """
        self.folder.mkdir(exist_ok=True)
        oldest = replay.added - len(replay)
        self.spans = [[start, stop] for start, stop in self.spans if stop > oldest]
        first_unsaved = self.spans[-1][1] if self.spans else oldest
        for start in range(first_unsaved, replay.added, SHARD_CHUNKS):
            stop = min(start + SHARD_CHUNKS, replay.added)
            store.save(self._path(start, stop), "replay shard", replay.read(start, stop))
            self.spans.append([start, stop])

    def load(self, replay: ReplayBuffer) -> None:
        """Fill a replay from the shards.

        Args:
            replay: The learner's replay, which is empty.
        """
        for start, stop in self.spans:
            replay.write(start, store.load(self._path(start, stop), "replay shard"))

    def prune(self) -> None:
        """Delete the shards that `spans` does not list. Safe only once a checkpoint with them is in place."""
        if not self.folder.is_dir():
            return
        listed = {self._path(*span) for span in self.spans}
        for path in set(self.folder.iterdir()) - listed:
            if _SHARD_NAME.fullmatch(path.name):  # anything else is the user's
                path.unlink()
        if not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _path(self, start: int, stop: int) -> Path:
        return self.folder / f"{self.phase}-{start:012d}-{stop:012d}.safetensors"
