"""The shipped policies, which `zoo:NAME` names. benchmarks/add_to_zoo.py adds one.

Each name is a folder in the package. An actor is stored as a run folder with one actor and no training, and
a tacit model as `tacit.safetensors`. Beside each lies its card, `actor.json` or `tacit.json`.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ptmc_envs import InputError, schema

PREFIX = "zoo:"
ROOT = Path(__file__).parents[1] / "zoo"
MAX_BYTES = 5_000_000
TACIT_FILE = "tacit.safetensors"
Kind = Literal["actor", "tacit"]
_KIND_NAMES = {"actor": "actor", "tacit": "tacit model"}


@dataclass(frozen=True)
class Card:
    """How a shipped actor or tacit model was made, and what it scores.

    Attributes:
        name: What follows `zoo:`.
        kind: "actor" or "tacit".
        algo: The algorithm that trained it.
        env: The task that it was trained and scored on.
        steps: The steps that it took, those of pre-training and of any run that it started from included.
        seed: The seed of its run.
        command: The command that makes it.
        scores: What `evaluate` returned for it.
    """

    name: str
    kind: Kind
    algo: str
    env: str
    steps: int
    seed: int
    command: str
    scores: dict[str, float]

    def cells(self) -> dict[str, str]:
        """Return its row in a table, by heading."""
        scores = self.scores
        wins = f"{scores['win_rate']:.1%} ± {scores['win_rate_se']:.1%}" if "win_rate" in scores else "-"
        return {
            "name": PREFIX + self.name,
            "kind": _KIND_NAMES[self.kind],
            "task": self.env,
            "algorithm": self.algo,
            "steps": f"{self.steps:,}",
            "seed": str(self.seed),
            "return": f"{scores['return']:.2f} ± {scores['return_se']:.2f}",
            "win rate": wins,
        }


def is_name(source: object) -> bool:
    """Return whether something names a shipped policy. Only text does, so a `Path` is always a path.

    Args:
        source: What the user gave for a run or a tacit model.
    """
    return isinstance(source, str) and source.startswith(PREFIX)


def cards() -> list[Card]:
    """Return every card, in the order of the names."""
    paths = sorted(path for kind in _KIND_NAMES for path in ROOT.glob(f"*/{kind}.json"))
    return [Card(**json.loads(path.read_bytes())) for path in paths]


def card(source: str | os.PathLike[str], kind: Kind) -> Card:
    """Return a card, or refuse a name that has none of that kind.

    Args:
        source: `zoo:NAME`.
        kind: "actor" or "tacit".
    """
    name = os.fspath(source).removeprefix(PREFIX)
    every_card = cards()
    of_kind = {each.name: each for each in every_card if each.kind == kind}
    if name in of_kind:
        return of_kind[name]
    if any(each.name == name for each in every_card):
        use = "is a tacit model, which only --tacit takes" if kind == "actor" else "has no tacit model"
        raise InputError(f"{source} {use}; ptmc zoo lists what is shipped")
    if not of_kind:
        raise InputError(f"unknown {source}; this build ships no {_KIND_NAMES[kind]}")
    unknown = schema.unknown(f"shipped {_KIND_NAMES[kind]}", name, of_kind)
    raise InputError(f"{unknown} (see ptmc zoo)")


def find(source: str | os.PathLike[str], kind: Kind) -> Path:
    """Return the folder that holds a shipped actor or tacit model.

    Args:
        source: `zoo:NAME`.
        kind: "actor" or "tacit".
    """
    return ROOT / card(source, kind).name


def find_teacher(source: str | os.PathLike[str]) -> Path:
    """Return what `--tacit` takes for a name: its tacit model's file or, if it has none, its actor's folder.

    Args:
        source: `zoo:NAME`.
    """
    name = os.fspath(source).removeprefix(PREFIX)
    kinds = [each.kind for each in cards() if each.name == name]
    return find(source, "actor") if kinds == ["actor"] else find(source, "tacit") / TACIT_FILE
