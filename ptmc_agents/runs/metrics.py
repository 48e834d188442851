"""`metrics.jsonl`, and the TensorBoard events that mirror it."""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import InputError

Row = dict[str, Any]


def read_rows(path: Path, size: int | None = None) -> list[Row]:
    """The rows in the file's first `size` bytes, or all of them."""
    content = path.read_bytes() if path.exists() else b""
    if len(content) < (size or 0):
        raise InputError(f"{path}: damaged (rows from before the checkpoint are missing)")
    try:
        return [json.loads(line) for line in content[:size].splitlines()]
    except ValueError as error:
        raise InputError(f"{path}: damaged ({error})") from None


class MetricsLog:
    def __init__(self, folder: RunFolder, keep_bytes: int) -> None:
        """Rows past `keep_bytes` came after the checkpoint. They are dropped, and will be written again."""
        # Imported late, because it loads protobuf, whose implementation smacv2 must be the first to choose.
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        kept = read_rows(folder.metrics, keep_bytes)
        self._file = folder.metrics.open("ab", buffering=0)
        self._file.truncate(keep_bytes)
        shutil.rmtree(folder.events, ignore_errors=True)
        self._events = EventFileWriter(str(folder.events.resolve()), flush_secs=10)
        for row in kept:
            self._mirror(row)

    def write(self, row: Row) -> None:
        self._file.write(f"{json.dumps(row)}\n".encode())
        self._mirror(row)

    def _mirror(self, row: Row) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if "/" in name]
        self._events.add_event(Event(wall_time=time.time(), step=row["steps"], summary=Summary(value=values)))

    def sync(self) -> int:
        """Put every row on the disk. Returns the file's size."""
        os.fsync(self._file.fileno())
        self._events.flush()
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._file.close()
        self._events.close()
