"""Reading `metrics.jsonl`."""

import json
from pathlib import Path
from typing import Any

from ptmc_envs import InputError

Row = dict[str, Any]


def read_rows(path: Path, size: int | None = None) -> list[Row]:
    """Return the rows of a file of metrics. A missing file has none.

    A last line that has no end yet is left out: a run may be writing it, or was killed while it did.

    Args:
        path: The file. It is refused by name if it is damaged.
        size: If given, only that many bytes are read, and the file must have them.
    """
    content = path.read_bytes() if path.exists() else b""
    if len(content) < (size or 0):
        state = "damaged" if path.exists() else "no such file"
        raise InputError(f"{path}: {state} (rows from before the checkpoint are missing)")
    *lines, last_line = content[:size].split(b"\n")
    if last_line.rstrip().endswith(b"}"):
        lines.append(last_line)
    return [_parsed(path, number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _parsed(path: Path, number: int, line: bytes) -> Row:
    try:
        row = json.loads(line)
    except ValueError as error:
        raise InputError(f"{path}: damaged at line {number} ({error})") from None
    if not isinstance(row, dict) or not isinstance(row.get("steps"), int):
        raise InputError(f"{path}: damaged at line {number} (it is not a row with 'steps')")
    return row
