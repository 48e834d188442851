"""Writing `metrics.jsonl`, and the TensorBoard events and the logger that mirror it."""

import contextlib
import json
import os
import time
from collections.abc import Iterator

from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.loggers import open_logger
from ptmc_agents.runs.rows import Row, read_rows

# It marks the event files that a resume may delete, to write them again. Any other may be the user's.
EVENT_SUFFIX = ".ptmc"


class MetricsLog:
    """The open log of a run.

    Args:
        config: The run's config.
        folder: The run's folder.
        keep_bytes: The size of the file at the checkpoint. Later rows are dropped, and will be written again.
    """

    def __init__(self, config: RunConfig, folder: RunFolder, keep_bytes: int) -> None:
        # Imported late, because it loads protobuf, whose implementation smacv2 must be the first to choose.
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        kept = read_rows(folder.metrics, keep_bytes)
        self._logger = open_logger(config, folder, kept)
        self._path = folder.metrics
        folder.events.mkdir(exist_ok=True)
        self._file = folder.metrics.open("ab")
        self._file.truncate(keep_bytes)
        for path in folder.events.glob(f"events.out.tfevents.*{EVENT_SUFFIX}"):
            path.unlink()
        self._events = EventFileWriter(
            str(folder.events.resolve()), flush_secs=10, filename_suffix=EVENT_SUFFIX
        )
        for row in kept:
            self._mirror(row)

    def write(self, row: Row) -> None:
        """Add a row.

        Args:
            row: Its `phase`, `steps`, `wall_s` and metrics.
        """
        with self._naming_the_file():
            self._file.write(f"{json.dumps(row)}\n".encode())
            self._file.flush()
        self._mirror(row)
        if self._logger is not None:
            self._logger.log(dict(row))

    def sync(self) -> int:
        """Put every row on the disk, and return the file's size."""
        with self._naming_the_file():
            os.fsync(self._file.fileno())
        self._events.flush()
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        """Close the file, the events and the logger."""
        try:
            self._events.close()
            with self._naming_the_file():
                self._file.close()
        finally:
            if self._logger is not None:
                self._logger.close()

    def _mirror(self, row: Row) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if "/" in name]
        self._events.add_event(Event(wall_time=time.time(), step=row["steps"], summary=Summary(value=values)))

    @contextlib.contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, f"cannot write {self._path} ({error.strerror})") from None
