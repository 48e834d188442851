"""`tuning.json`: the points that a tuning has drawn. Their scores are always read from the runs."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from ptmc_agents import store
from ptmc_agents.studies.file import at
from ptmc_agents.studies.identity import canonical
from ptmc_agents.studies.record import read_versioned
from ptmc_agents.studies.tuning.ranges import Point
from ptmc_agents.studies.tuning.search import Search
from ptmc_envs import InputError, schema

FORMAT = 1
NAME = "tuning.json"


@dataclass(frozen=True)
class _Entry:
    definition: dict
    points: list


@dataclass
class Ledger:
    """The contents of `tuning.json`.

    Attributes:
        edition: The edition of the defaults that the trials have.
        searches: For each search's name, its definition and its points.
        diverged: The names of the folders of the runs that diverged, which are not tried again.
        winners: The text of the study of winners, as it was last written.
    """

    edition: int
    searches: dict = field(default_factory=dict)
    diverged: list = field(default_factory=list)
    winners: str = ""

    @classmethod
    def load(cls, out: Path, edition: int) -> "Ledger":
        """Read a folder's ledger, or return an empty one if it has none.

        Args:
            out: The tuning's folder.
            edition: The edition of an empty one.
        """
        path = out / NAME
        if not path.exists():
            return cls(edition)
        table = read_versioned(path, FORMAT)
        with at(f"{path}: damaged"):
            ledger = schema.build(cls, table)
            for name, entry in ledger.searches.items():
                ledger.searches[name] = schema.build(_Entry, schema.check(name, entry, dict))
                for point in ledger.searches[name].points:
                    schema.check("points", point, dict)
        return ledger

    def save(self, out: Path) -> None:
        """Write the ledger, atomically.

        Args:
            out: The tuning's folder.
        """
        text = json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=2)
        store.write_atomically(out / NAME, f"{text}\n".encode())

    def points_of(self, search: Search) -> list[Point]:
        """Return the points that a search has drawn. One whose definition has changed since is refused.

        Args:
            search: The search.
        """
        entry = self.searches.get(search.name)
        if entry is None:
            return []
        for key, value in search.definition.items():
            if canonical(entry.definition.get(key)) != canonical(value):
                raise InputError(
                    f"{search.name} has had {len(entry.points)} trial(s) here with other '{key}'; "
                    "restore that, or choose another --out"
                )
        return entry.points

    def enter(self, search: Search) -> None:
        """Take note of a search's points.

        Args:
            search: The search.
        """
        self.searches[search.name] = _Entry(search.definition, [trial.point for trial in search.trials])
