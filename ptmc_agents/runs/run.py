"""A run: pre-train if the algorithm asks for it, then collect, evaluate, update and checkpoint."""

import contextlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ptmc_agents import plugins, store
from ptmc_agents.errors import Diverged
from ptmc_agents.policy import live_policy, mismatch, network_of, score
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.metrics import MetricsLog, Row
from ptmc_agents.runs.process import HeldSignals
from ptmc_agents.runs.shards import ReplayShards
from ptmc_agents.settings import RunSettings
from ptmc_agents.tacit.model import TacitModel
from ptmc_agents.tacit.pretraining import Pretraining
from ptmc_agents.tacit.teacher import Teacher
from ptmc_agents.trainers.collector import Collector
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import InputError


class Run:
    """Making one checks and loads everything it needs, and writes nothing."""

    def __init__(
        self, config: RunConfig, folder: RunFolder, checkpoint: dict[str, Any] | None = None
    ) -> None:
        self.config, self.folder = config, folder
        self.settings = config.group(RunSettings)
        evals = min(self.settings.evals, config.steps)
        self.eval_steps = [config.steps * k // evals for k in range(1, evals + 1)]
        self.callback = self.settings.callback and plugins.load("callback", self.settings.callback)
        self.pretraining: Pretraining | None = None
        self.model: TacitModel | None = None
        saved = checkpoint or {"phase": None, "wall_s": 0.0, "metrics_bytes": 0, "replay": []}
        self.began, self.metrics_bytes = time.monotonic() - saved["wall_s"], saved["metrics_bytes"]

        if not config.uses_tacit:
            self._begin_training()
        elif saved["phase"] == "train" or config.tacit:
            self.model = TacitModel.load(folder.tacit_model if checkpoint else Path(config.tacit), config)
            self._begin_training()
        else:
            cap = max(1, int(config.steps * config.tacit_settings.pretrain_share))
            self.pretraining = Pretraining(config, cap)
            self.pretraining.passes = saved.get("passes", 0)
            self.collector = self.pretraining.collector

        self.shards = ReplayShards(folder.replay, self.phase, saved["replay"])
        self.remarks: dict[str, float] = {}  # for the next row of metrics
        if checkpoint:
            if not config.task.snapshots:
                self.remarks = {"resume/fresh_episodes_at": checkpoint["steps"]}
            self.collector.load_state(checkpoint["trainer"])
            if isinstance(self.collector.learner, ReplayLearner):
                self.shards.load(self.collector.learner.replay)
        elif config.init:
            self._copy_actor(RunFolder(config.init))

    @property
    def phase(self) -> str:
        return "pretrain" if self.pretraining else "train"

    @property
    def steps(self) -> int:
        """Counted from the start of pre-training."""
        return self.collector.learner.steps + (self.model.steps if self.model else 0)

    def _begin_training(self) -> None:
        config, kind = self.config, self.config.learner_type
        learner = kind(config.task, config.group(kind.settings_type), config.stream("train"), config.device)
        learner.budget = config.steps - (self.model.steps if self.model else 0)
        if self.model:
            learner.teacher = Teacher(network_of(self.model.policy), learner, config.tacit_settings)
            learner.teacher.hand_over(learner)
        envs = config.make_envs(learner.settings.num_envs)
        self.collector = Collector(learner, envs, config.stream("train envs"))

    def _copy_actor(self, source: RunFolder) -> None:
        config, policy = self.config, source.latest_actor()
        actor, weights = self.collector.learner.actor, network_of(policy).state_dict()
        reason = mismatch(policy, config.task, config.settings)
        if algorithm(policy.algo).pretrainer != config.learner_type.pretrainer:
            reason = f"{policy.algo} and {config.algo} give their outputs different meanings"
        elif not reason and _sizes(weights) != _sizes(actor.state_dict()):
            reason = f"its network, trained by {policy.algo}, has other layers"
        if reason:
            raise InputError(f"{source.path}: its actor does not fit {config.algo} on {config.env}: {reason}")
        actor.load_state_dict(weights)
        self.collector.learner.actor_replaced()

    def execute(self, on_row: Callable[[Row], None] | None) -> None:
        self.on_row = on_row
        with (
            contextlib.closing(MetricsLog(self.folder, self.metrics_bytes)) as self.log,
            HeldSignals() as signals,
            contextlib.closing(self),
        ):
            if self.model:
                self.model.save(self.folder.tacit_model)
            self._checkpoint()
            while self.steps < self.config.steps:
                try:
                    self._iterate()
                except Diverged as error:
                    raise Diverged(
                        f"{error} at step {self.steps:,}; the run stopped, and {self.folder.checkpoint} is "
                        f"the last good checkpoint, from step {self.saved_steps:,}"
                    ) from None
                due = time.monotonic() - self.saved_at >= self.settings.checkpoint_seconds
                if due or signals.caught or self.steps == self.config.steps:
                    self._checkpoint()
                    signals.release()

    def close(self) -> None:
        (self.pretraining or self.collector.envs).close()

    def _iterate(self) -> None:
        start, pretraining = self.steps, self.pretraining
        rollout, metrics = self.collector.collect(
            (pretraining.cap if pretraining else self.config.steps) - start
        )
        if self.steps == start:  # every environment spent the rollout resetting
            return
        # The policy is constant through a rollout, so it can be evaluated at exact steps inside one.
        for steps in self.eval_steps:
            if start < steps < self.steps:
                self._record(steps, self._evaluate(steps))
        metrics |= self.collector.learner.update(rollout)
        if pretraining and pretraining.due(start):
            metrics |= pretraining.check()
        if self.steps in self.eval_steps:
            metrics |= self._evaluate(self.steps)
        self._record(self.steps, metrics)
        if pretraining and pretraining.done:
            pretraining.close()
            self.model, self.pretraining = pretraining.finish(), None
            self.model.save(self.folder.tacit_model)
            self.shards = ReplayShards(self.folder.replay, self.phase, [])
            self._begin_training()

    def _evaluate(self, steps: int) -> dict[str, float]:
        config = self.config
        policy = live_policy(
            self.pretraining.base if self.pretraining else config.algo, self.collector.learner, 0
        )
        result = score(policy, config.make_envs, self.settings.eval_episodes, config.stream("eval", steps))
        self.folder.save_actor(steps, policy)
        metrics = {f"eval/{name}": value for name, value in result.items()}
        if self.callback:
            policy.reset(config.stream("callback", steps))
            added = self.callback({"phase": self.phase, "steps": steps, **metrics}, policy)
            metrics |= _own_metrics(self.settings.callback, added)
        return metrics

    def _record(self, steps: int, metrics: dict[str, float]) -> None:
        row = {
            "phase": self.phase,
            "steps": steps,
            "wall_s": round(time.monotonic() - self.began, 3),
            **metrics,
            **self.remarks,
        }
        self.remarks = {}
        self.log.write(row)
        if self.on_row:
            self.on_row(row)

    def _checkpoint(self) -> None:
        learner = self.collector.learner
        if not all(weights.isfinite().all() for weights in learner.parameters()):
            raise Diverged(
                f"the weights are NaN or infinite; {self.folder.checkpoint} is the last good checkpoint"
            )
        if self.steps == self.config.steps:
            self.shards.spans = []
        elif isinstance(learner, ReplayLearner):
            self.shards.save(learner.replay)
        state = {
            "phase": self.phase,
            "steps": self.steps,
            "wall_s": time.monotonic() - self.began,
            "metrics_bytes": self.log.sync(),
            "replay": self.shards.spans,
            "passes": self.pretraining.passes if self.pretraining else 0,
            "trainer": self.collector.save_state(),
        }
        store.save(self.folder.checkpoint, "checkpoint", state)
        self.shards.prune()
        self.saved_at, self.saved_steps = time.monotonic(), self.steps


def _sizes(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in weights.items()}


def _own_metrics(callback: str, added: Any) -> dict[str, float]:
    try:
        return {f"user/{name}": float(value) for name, value in ({} if added is None else added).items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"callback {callback!r} must return a dict of numbers, not {added!r}") from None
