"""A run: its phases in order, with evaluations, metrics and checkpoints along the way."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from ptmc_agents import store
from ptmc_agents.errors import Diverged
from ptmc_agents.evaluation import Scores
from ptmc_agents.policy import (
    VALUE_OF_A_LOGIT,
    Policy,
    copy_actor,
    fitted,
    frozen_network,
    live_policy,
    mismatch,
    unlike_scores,
)
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.evaluator import Evaluator
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.loggers import logger_type
from ptmc_agents.runs.method import Method
from ptmc_agents.runs.metrics import MetricsLog
from ptmc_agents.runs.phase import Phase, run_phases
from ptmc_agents.runs.process import HeldSignals
from ptmc_agents.runs.rows import Row
from ptmc_agents.runs.shards import ReplayShards
from ptmc_agents.trainers.anchor import Anchor
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.memory import require_memory
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import InputError

MAIN_PHASE = "train"
OnRow = Callable[[Row], None]
_FRESH = {"wall_s": 0.0, "metrics_bytes": 0, "replay": [], "episode_length": 0.0, "step_0_due": True}


class Run:
    """A run that is ready to begin or go on. Making one checks and loads what it needs, and writes nothing.

    Args:
        config: The run's config.
        folder: The run's folder.
        checkpoint: What to go on from, or None to begin.

    Attributes:
        phase: The phase that it is in.
    """

    def __init__(
        self, config: RunConfig, folder: RunFolder, checkpoint: dict[str, Any] | None = None
    ) -> None:
        require_memory(config.memory_needs)
        logger_type(config)  # refuses one that cannot be had
        saved: dict[str, Any] = checkpoint or _FRESH
        self.config = config
        self.folder = folder
        self._began_at = time.monotonic() - saved["wall_s"]
        self._metrics_bytes = saved["metrics_bytes"]
        self._step_0_due = saved.get("step_0_due", False)  # older runs began without that evaluation
        self._eval_steps = config.eval_steps
        self._evaluator = Evaluator(config, folder, saved["episode_length"])
        self._remarks: dict[str, float] = {}  # for the next row of metrics
        self._methods: list[Method] = [kind(config, folder) for kind in config.method_types]
        self._owners = _owners_of_earlier_phases(self._methods)
        self._order = [*self._owners, MAIN_PHASE]
        if checkpoint:
            self._restore(checkpoint)
        else:
            self._enter(self._order[0], sum(method.borrowed_steps for method in self._methods))

    def execute(self, on_row: OnRow | None = None) -> None:
        """Train until the budget is spent.

        Args:
            on_row: Called with each row of metrics.
        """
        self._on_row = on_row
        with (
            contextlib.closing(self.phase),
            contextlib.closing(MetricsLog(self.config, self.folder, self._metrics_bytes)) as self._log,
            HeldSignals() as self._signals,
        ):
            for method in self._methods:
                method.save_files()
            try:
                run_phases(self._phases(), self)
            except Diverged as error:
                raise Diverged(
                    f"{error} at step {self.phase.steps:,}; the run stopped, and {self.folder.checkpoint} is "
                    f"the last good checkpoint, from step {self._saved_steps:,}"
                ) from None

    def began(self, phase: Phase) -> None:
        """Checkpoint at the start of a phase, and evaluate if the run has yet to take its first step.

        Args:
            phase: The phase.
        """
        self._checkpoint()
        if self._step_0_due:
            self._step_0_due = False
            self._record(0, self._evaluator.evaluate(self._policy_at_step_0(phase), phase.name, 0))

    def _policy_at_step_0(self, phase: Phase) -> Policy:
        """A phase that follows borrowed steps has profited from them, so an untrained network stands in."""
        return live_policy(self.config.algo, self._new_learner()) if phase.steps else phase.policy()

    def collected(self, phase: Phase, start: int) -> None:
        """Evaluate at the steps inside a rollout. They are exact, since the policy is constant through it.

        Args:
            phase: The phase.
            start: The run's steps before the rollout.
        """
        for steps in self._eval_steps:
            if start < steps < phase.steps:
                self._record(steps, self._evaluator.evaluate(phase.policy(), phase.name, steps))

    def updated(self, phase: Phase, metrics: dict[str, float]) -> None:
        """Log an update, and evaluate and checkpoint if that is due.

        Args:
            phase: The phase.
            metrics: What the rollout and the update logged.
        """
        if phase.steps in self._eval_steps:
            metrics = metrics | self._evaluator.evaluate(phase.policy(), phase.name, phase.steps)
        self._record(phase.steps, metrics)
        is_due = time.monotonic() - self._saved_at >= self.config.settings["checkpoint_seconds"]
        if is_due or self._signals.caught or phase.steps == self.config.steps:
            self._checkpoint()
            self._signals.release()

    def _phases(self) -> Iterator[Phase]:
        """Yield the present phase, and each later one once the one before it is done."""
        yield self.phase
        for name in self._order[self._order.index(self.phase.name) + 1 :]:
            ended = self.phase
            self._owners[ended.name].end_phase(ended.name, ended)
            self._enter(name, ended.steps)
            yield self.phase

    def _enter(self, name: str, steps_before: int, resuming: bool = False) -> None:
        remaining = self.config.steps - steps_before
        if name == MAIN_PHASE:
            phase = self._main_phase(remaining, resuming)
        else:
            phase = self._owners[name].earlier_phases()[name]()
            if phase.budget >= remaining:
                phase.close()
                raise InputError(
                    f"the phase {name!r} may take {phase.budget:,} steps, which leaves none of {remaining:,}"
                )
        phase.name = name
        phase.steps_before = steps_before
        self.phase = phase
        self._shards = ReplayShards(self.folder.replay, name, [])
        self._saved_steps = steps_before

    def _new_learner(self) -> Learner:
        config = self.config
        seed = config.stream("train")
        return config.learner_type(config.task, config.learner_settings, seed, config.device)

    def _main_phase(self, budget: int, resuming: bool) -> Phase:
        config = self.config
        learner = self._new_learner()
        learner.budget = budget
        if config.init and not resuming:
            self._copy_actor(RunFolder(config.init), learner)
        components = [component for method in self._methods for component in method.components(learner)]
        if isinstance(learner, ReplayLearner) and learner.settings.anchor:
            first_actor = frozen_network(live_policy(config.algo, learner))
            components.append(Anchor(first_actor, learner, VALUE_OF_A_LOGIT))
        envs = config.make_envs(learner.settings.num_envs)
        return Phase(config.algo, learner, envs, budget, config.stream("train envs"), components)

    def _copy_actor(self, source: RunFolder, learner: Learner) -> None:
        config = self.config
        policy = fitted(source.latest_actor(), config.task)
        reason = (
            unlike_scores(policy, config.algo)
            or mismatch(policy, config.task, config.settings)
            or copy_actor(learner, policy)
        )
        if reason:
            raise InputError(f"{source.path}: its actor does not fit {config.algo} on {config.env}: {reason}")

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        foreign = f"{self.folder.checkpoint}: it does not fit the run in {self.folder.config.name}"
        if checkpoint["run"] not in (None, _label(self.config)) or checkpoint["phase"] not in self._order:
            raise InputError(f"{foreign} (it is of {checkpoint['run'] or 'another algorithm'})")
        trainer = checkpoint["trainer"]
        self._enter(checkpoint["phase"], checkpoint["steps"] - trainer["learner"]["steps"], resuming=True)
        try:
            self.phase.collector.load_state(trainer)
        except (RuntimeError, LookupError, ValueError) as error:
            self.phase.close()
            raise InputError(f"{foreign} ({' '.join(str(error).split())[:200]})") from None
        self._shards.spans = checkpoint["replay"]
        if isinstance(self.phase.learner, ReplayLearner):
            self._shards.load(self.phase.learner.replay)
        if not self.config.task.snapshots:
            self._remarks = {"resume/fresh_episodes_at": checkpoint["steps"]}

    def _record(self, steps: int, metrics: dict[str, float]) -> None:
        seconds = round(time.monotonic() - self._began_at, 3)
        row = {"phase": self.phase.name, "steps": steps, "wall_s": seconds, **metrics, **self._remarks}
        self._remarks = {}
        self._log.write(row)
        if self._on_row:
            self._on_row(Scores(row) if "eval/return" in row else row)

    def _checkpoint(self) -> None:
        phase = self.phase
        if not all(weights.isfinite().all() for weights in phase.learner.parameters()):
            raise Diverged("the weights are NaN or infinite")
        if phase.steps == self.config.steps:
            self._shards.spans = []
        elif isinstance(phase.learner, ReplayLearner):
            self._shards.save(phase.learner.replay)
        state = {
            "run": _label(self.config),
            "phase": phase.name,
            "steps": phase.steps,
            "wall_s": time.monotonic() - self._began_at,
            "metrics_bytes": self._log.sync(),
            "replay": self._shards.spans,
            "episode_length": self._evaluator.episode_length,
            "step_0_due": self._step_0_due,
            "trainer": phase.collector.save_state(),
        }
        store.save(self.folder.checkpoint, "checkpoint", state)
        self._shards.prune()
        self._saved_at = time.monotonic()
        self._saved_steps = phase.steps


def _label(config: RunConfig) -> str:
    """Return what a checkpoint says of its run, so that one copied from another folder is noticed."""
    return f"{config.algo} on {config.env} with seed {config.seed}"


def _owners_of_earlier_phases(methods: list[Method]) -> dict[str, Method]:
    """Return the method that each phase before the main one belongs to, in the order of the phases."""
    owners: dict[str, Method] = {}
    for method in methods:
        for name in method.earlier_phases():
            if name in (MAIN_PHASE, *owners) or not re.fullmatch(r"\w+", name):
                raise InputError(f"a phase needs a one-word name that no other has, not {name!r}")
            owners[name] = method
    return owners
