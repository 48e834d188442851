"""Where a run keeps its files. docs/training.md describes them."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from ptmc_agents import store
from ptmc_agents.policy import Policy, from_tree, to_tree
from ptmc_agents.runs.config import RunConfig
from ptmc_envs import InputError

LOCK = ".lock"


def unused_path(path: Path) -> Path:
    """`path`, or if that exists the first of `path-2`, `path-3`... that does not."""
    numbered = (path.with_name(f"{path.name}-{n}") for n in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not p.exists())


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.json"
        self.metrics = self.path / "metrics.jsonl"
        self.events = self.path / "tensorboard"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.tacit_model = self.path / "tacit.safetensors"
        self.actors = self.path / "actors"
        self.replay = self.path / "replay"

    def require_unused(self) -> None:
        if self.config.exists():
            raise InputError(
                f"{self.path} already holds a run; continue it with --resume or choose another --out"
            )
        leftovers = {LOCK, self.config.name + store.PARTIAL}  # of a run killed before it began
        if self.path.exists() and (self.path.is_file() or {p.name for p in self.path.iterdir()} - leftovers):
            raise InputError(f"{self.path} exists and is not an empty folder; choose another --out")

    def read_config(self) -> RunConfig:
        if not self.config.is_file():
            raise InputError(f"{self.path} holds no run (it has no config.json); start one with ptmc train")
        return RunConfig.load(self.config)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """One trainer at a time. The system drops the lock when its holder dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"{self.path} is being trained by another process") from None
        with held:
            yield

    def save_actor(self, steps: int, policy: Policy) -> None:
        self.actors.mkdir(exist_ok=True)
        store.save(self.actors / f"{steps:013d}.safetensors", "actor", to_tree(policy))

    def latest_actor(self) -> Policy:
        kept = sorted(self.actors.glob("*.safetensors"))
        if not kept:
            self.read_config()
            raise InputError(f"{self.path} has no actor yet; the first is kept at the first evaluation")
        return from_tree(store.load(kept[-1], "actor"))
