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

FORMAT = 2  # format 1 has no `tuned`, and a record without it is still written so
NAME = "study.json"
RECIPE = "recipe.json"  # beside a shared tacit model: the config of the first run that needed it


@dataclass(frozen=True)
class Tuned:
    """The tuning that a run's settings come from.

    Attributes:
        trials: How many settings were tried for its method.
        seeds: The seeds that they were tried on.
        on_this_task: Whether the run's task is among those that they were tried on.
    """

    trials: int = schema.field(low=1)
    seeds: list = dataclasses.field(default_factory=list)
    on_this_task: bool = False

    def __post_init__(self) -> None:
        for seed in self.seeds:
            schema.check("seeds", seed, int)

    @classmethod
    def read(cls, table: Any) -> "Tuned | None":
        """Return what a file says of a run's tuning.

        Args:
            table: Its fields, or None if the run was not tuned.
        """
        return None if table is None else schema.build(cls, schema.check("tuned", table, dict))


@dataclass(frozen=True)
class Record:
    """The contents of `study.json`.

    Attributes:
        label: What reports call the run's method.
        order: The place of that label in the study.
        tacit_wall_s: The seconds that the shared tacit model took, which the run's own `wall_s` leaves out.
        tuned: The tuning that its settings come from, if any.
    """

    label: str
    order: int
    tacit_wall_s: float = 0.0
    tuned: Tuned | None = None

    def save(self, folder: Path) -> None:
        """Write the record, atomically, unless the file already says the same.

        Args:
            folder: The run's folder.
        """
        fields = {name: value for name, value in dataclasses.asdict(self).items() if value is not None}
        text = json.dumps({"format": FORMAT if self.tuned else 1, **fields}, indent=2) + "\n"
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
            return schema.build(cls, table | {"tuned": Tuned.read(table.get("tuned"))})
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
