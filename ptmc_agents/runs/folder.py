"""Where a run keeps its files. docs/run-folders.md describes them."""

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from ptmc_agents import store
from ptmc_agents.policy import Policy, from_tree, to_tree
from ptmc_agents.runs import zoo
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.rows import read_rows
from ptmc_envs import InputError, schema

LOCK = ".lock"
_ACTOR_NAME = re.compile(r"\d{13}\.safetensors")
_JUDGED_BY_WINS = ("combat", "football")  # families of tasks


def unused_path(path: Path) -> Path:
    """Return a path at which nothing exists yet.

    Args:
        path: The first choice. The next ones are `path-2`, `path-3` and so on.
    """
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(choice for choice in itertools.chain([path], numbered) if not choice.exists())


class RunFolder:
    """The paths of a run's files, and reading and writing those that need care.

    Args:
        path: The folder, which need not exist yet, or `zoo:NAME` for that of a shipped policy.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.is_shipped = zoo.is_name(path)
        self.path = zoo.find(path, "actor") if self.is_shipped else Path(path).expanduser()
        self.config = self.path / "config.json"
        self.metrics = self.path / "metrics.jsonl"
        self.events = self.path / "tensorboard"
        self.wandb_id = self.path / "wandb-id.txt"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.tacit_model = self.path / "tacit.safetensors"
        self.actors = self.path / "actors"
        self.replay = self.path / "replay"

    def actor(self, steps: int) -> Path:
        """Return the path of the actor that is kept at an evaluation.

        Args:
            steps: The evaluation's step.
        """
        return self.actors / f"{steps:013d}.safetensors"

    def phase_actor(self, name: str) -> Path:
        """Return the path of the actor with which an earlier phase ended.

        Args:
            name: The phase's name.
        """
        return self.path / f"phase-{name}.safetensors"

    def require_unused(self) -> None:
        """Refuse a folder in which a new run would overwrite or mix with anything."""
        if self.config.exists():
            raise InputError(
                f"{self.path} already holds a run; continue it with --resume or choose another --out"
            )
        if not self.path.exists():
            return
        leftovers = {LOCK, self.config.name + store.PARTIAL}  # of a run killed before it began
        if not self.path.is_dir() or {path.name for path in self.path.iterdir()} - leftovers:
            raise InputError(f"{self.path} exists and is not an empty folder; choose another --out")

    def read_config(self) -> RunConfig:
        """Return the run's config."""
        if not self.config.is_file():
            raise InputError(f"{self.path} holds no run (it has no config.json); start one with ptmc train")
        return RunConfig.load(self.config)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder, and keep other trainers out. The system drops the lock when its holder dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = filelock.FileLock(self.path / LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"{self.path} is being trained by another process") from None
        except OSError as error:
            raise InputError(f"cannot write {error.filename or self.path} ({error.strerror})") from None
        with held:
            yield

    def save_actor(self, steps: int, policy: Policy) -> None:
        """Keep the actor of an evaluation.

        Args:
            steps: The evaluation's step.
            policy: The policy that was evaluated.
        """
        self.actors.mkdir(exist_ok=True)
        store.save(self.actor(steps), "actor", to_tree(policy, steps))

    def load_actor(self, steps: int) -> Policy:
        """Return the actor of an evaluation.

        Args:
            steps: The evaluation's step.
        """
        path = self.actor(steps)
        tree = store.load(path, "actor")
        if tree["steps"] not in (None, steps):
            raise InputError(f"{path}: it holds the actor of step {tree['steps']:,}, not of step {steps:,}")
        policy = from_tree(tree)
        policy.run = self.path.absolute()
        policy.steps = steps
        return policy

    def chosen_actor(self, checkpoint: int | str) -> Policy:
        """Return the actor that a user asks for.

        Args:
            checkpoint: "last", "best", or the step of an evaluation.
        """
        if checkpoint == "last":
            return self.latest_actor()
        if checkpoint == "best":
            return self._best_actor()
        if isinstance(checkpoint, str):
            raise InputError(f"'checkpoint' must be best, last or a number of steps, not {checkpoint!r}")
        steps = schema.check("checkpoint", checkpoint, int)
        kept = self._kept_steps(self.read_config())
        if steps not in kept:
            nearest = sorted(sorted(kept, key=lambda other: abs(other - steps))[:3])
            advice = f"; the nearest are of steps {', '.join(map(str, nearest))}" if kept else ""
            raise InputError(f"{self.path} has no actor of step {steps}{advice}")
        return self.load_actor(steps)

    def _best_actor(self) -> Policy:
        """Of equally good evaluations, the latest counts. A folder that has none holds one actor at most."""
        evaluations = [row for row in read_rows(self.metrics) if "eval/return" in row]
        config = self.read_config()
        if not evaluations:
            if not (config.imported or self.is_shipped):
                raise InputError(f"{self.metrics} holds no evaluation, so no actor is known to be the best")
            return self.latest_actor()
        keys = ["eval/return", "steps"]
        if not config.env.startswith("<") and config.task.family in _JUDGED_BY_WINS:
            keys.insert(0, "eval/win_rate")
        best = max(evaluations, key=lambda row: [row.get(key, 0) for key in keys])
        return self.load_actor(best["steps"])

    def latest_actor(self) -> Policy:
        """Return the actor of the run's latest evaluation. No other is ever played in its place."""
        config = self.read_config() if self.config.exists() else None
        kept = self._kept_steps(config)
        evaluated = [row["steps"] for row in read_rows(self.metrics) if "eval/return" in row]
        if not kept and not evaluated:
            self.read_config()
            raise InputError(f"{self.path} has no actor yet; the first is kept at the first evaluation")
        latest = max(kept + evaluated)
        policy = self.load_actor(latest)
        if config is not None and latest < config.steps:
            warnings.warn(
                f"{self.path} has no actor from its end, {self.actor(config.steps).name}; playing that of "
                f"step {latest:,} of {config.steps:,}",
                stacklevel=2,
            )
        return policy

    def _kept_steps(self, config: RunConfig | None) -> list[int]:
        """Return the steps of the run's own files in `actors/`, and warn of any other actor there."""
        scheduled = None if config is None else set(config.eval_steps)
        kept = []
        for path in sorted(self.actors.glob("*.safetensors")):
            if _ACTOR_NAME.fullmatch(path.name) and (scheduled is None or int(path.stem) in scheduled):
                kept.append(int(path.stem))
            else:
                warnings.warn(f"{path} is not one of this run's actors, and is ignored", stacklevel=3)
        return kept
