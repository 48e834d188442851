"""`study.json`: what a study adds to a run's folder. It is written once the run is complete."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptmc_agents import store
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.rows import read_rows
from ptmc_envs import InputError, schema

FORMAT = 1
NAME = "study.json"
RECIPE = "recipe.json"  # beside a shared tacit model: the config of the first run that needed it


@dataclass(frozen=True)
class Record:
    """The contents of `study.json`.

    Attributes:
        label: What reports call the run's method.
        order: The place of that label in the study.
        tacit_wall_s: The seconds that the shared tacit model took, which the run's own `wall_s` leaves out.
    """

    label: str
    order: int
    tacit_wall_s: float = 0.0

    def save(self, folder: Path) -> None:
        """Write the record, atomically, unless the file already says the same.

        Args:
            folder: The run's folder.
        """
        text = json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=2) + "\n"
        path = folder / NAME
        if not path.is_file() or path.read_bytes() != text.encode():
            store.write_atomically(path, text.encode())

    @classmethod
    def load(cls, folder: Path) -> "Record":
        """Read a record.

        Args:
            folder: The run's folder.
        """
        table = read_versioned(folder / NAME, FORMAT)
        try:
            return schema.build(cls, table)
        except InputError as error:
            raise InputError(f"{folder / NAME}: damaged ({error})") from None


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Return a file's JSON object, without its `format`.

    Args:
        path: The file. It is refused by name if it is missing, damaged or from a later release.
        newest: The last format that this release reads.
    """
    try:
        table = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read the file ({error.strerror})") from None
    except ValueError as error:
        raise InputError(f"{path}: damaged, or not a file of ptmc's ({error})") from None
    if not isinstance(table, dict) or "format" not in table:
        raise InputError(f"{path}: not a file of ptmc's (it has no 'format')")
    store.require_known_format(path, table.pop("format"), newest)
    return table


def final_scores(folder: RunFolder, budget: int) -> str:
    """Return the last evaluation of a complete run, in words.

    Args:
        folder: The run's folder. Its metrics are refused by name if they lack that evaluation.
        budget: The run's steps.
    """
    last = (read_rows(folder.metrics) or [{}])[-1]
    score = last.get("eval/return")
    if last.get("steps") != budget or not isinstance(score, int | float):
        state = "damaged" if folder.metrics.exists() else "no such file"
        raise InputError(f"{folder.metrics}: {state} (the run's last evaluation is missing)")
    win_rate = last.get("eval/win_rate")
    return f"return {score:.2f}" + (f", win rate {win_rate:.0%}" if isinstance(win_rate, int | float) else "")
