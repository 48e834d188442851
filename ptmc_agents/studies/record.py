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
    label: str
    order: int  # of its label in the study
    tacit_wall_s: float = 0.0  # what the shared tacit model took, which the run's own `wall_s` leaves out

    def save(self, folder: Path) -> None:
        text = json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=2) + "\n"
        path = folder / NAME
        if not path.exists() or path.read_bytes() != text.encode():
            store.write_atomically(path, text.encode())

    @classmethod
    def load(cls, folder: Path) -> "Record":
        table = read_versioned(folder / NAME, FORMAT)
        try:
            return schema.build(cls, table)
        except InputError as error:
            raise InputError(f"{folder / NAME}: damaged ({error})") from None


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """A JSON object without its `format`, which must be one that this release reads."""
    try:
        table = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not a file of ptmc's ({error})") from None
    if "format" not in table:
        raise InputError(f"{path}: not a file of ptmc's (it has no 'format')")
    store.require_known_format(path, table.pop("format"), newest)
    return table


def final_scores(folder: RunFolder) -> str:
    """Return the last evaluation of a complete run, in words.

    Args:
        folder: The run's folder.
    """
    try:
        last = read_rows(folder.metrics)[-1]
        return f"return {last['eval/return']:.2f}, win rate {last['eval/win_rate']:.0%}"
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{folder.metrics}: damaged (it does not end with an evaluation)") from None
