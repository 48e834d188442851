"""Tacit pre-training (section 4.1): independent learners on the Tacit variant, each paid its own reward."""

import dataclasses
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor
from typing_extensions import override

import ptmc_envs
from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.fitting import Fitter, FittingPhase
from ptmc_agents.algorithms.ptmc.model import TacitModel, reward_per_score
from ptmc_agents.algorithms.ptmc.settings import PretrainingForPPO, PretrainingForQ, PretrainingSettings
from ptmc_agents.algorithms.ptmc.stopping import FromRollouts, FromTestEpisodes, StoppingRule
from ptmc_agents.policy import NETWORK_SETTINGS, Policy, fitted
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.launch import options_of
from ptmc_agents.runs.method import Method
from ptmc_agents.runs.phase import Phase, run_phases
from ptmc_agents.runs.run import OnRow
from ptmc_agents.settings import Settings
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError

PHASE = "pretrain"


class Pretraining(Phase):
    """The phase that trains a tacit model, until it meets the prior's thresholds or its cap.

    Args:
        config: The run's config. Only its task, seed and network are shared with pre-training, so that a
            tacit model does not depend on the run's other settings.
        settings: How the model is trained.
        cap: The steps after which it is cut off.
    """

    name = PHASE

    def __init__(self, config: RunConfig, settings: PretrainingSettings, cap: int) -> None:
        _require_discrete(config)
        self._config = config
        learner = _make_learner(config, settings)
        envs = self._make_envs(learner.settings.num_envs)
        self._prior = envs.unwrapped.prior
        self._rule: StoppingRule
        if settings.pretrain_metric == "rollouts":
            self._rule = FromRollouts(learner, self._prior, settings, cap)
        else:
            self._rule = FromTestEpisodes(learner, self._prior, settings, cap, config, self._make_envs)
        seed = config.stream("pretrain envs")
        super().__init__(settings.pretrainer, learner, envs, cap, seed, [self._rule], "tacit_reward")

    @property
    @override
    def done(self) -> bool:
        return self._rule.learned or super().done

    def model(self) -> TacitModel:
        """Return the finished model, with a warning if it was cut off."""
        if not self._rule.learned:
            warnings.warn(
                f"pre-training reached its cap of {self.budget:,} steps before the thresholds "
                f"{list(self._prior.thresholds)} ({describe_metrics(self._rule.metrics)})",
                stacklevel=2,
            )
        return TacitModel(
            policy=self.policy(),
            prior=self._prior.name,
            env=self._config.env,
            seed=self._config.seed,
            steps=self.learner.steps,
            learned=self._rule.learned,
            metrics=self._rule.metrics,
        )

    def _make_envs(self, num_envs: int) -> Any:
        return ptmc_envs.Tacit(self._config.make_envs(num_envs))


class FittedPretraining(FittingPhase):
    """The phase that fits a tacit model to the immediate rewards of uniformly random play.

    A tacit reward depends on the agent's own move alone, so each score can be regressed on it. With no
    discount this is what IQL would converge to, and, as logits, what IPPO with its entropy bonus would.

    Args:
        config: The run's config.
        settings: How the model is trained.
        cap: The most steps that it may take.
    """

    name = PHASE

    def __init__(self, config: RunConfig, settings: PretrainingSettings, cap: int) -> None:
        _require_discrete(config)
        self._config = config
        steps = min(settings.pretrain_fit_steps, cap)
        learner = Fitter(config, settings.pretrainer, PHASE, steps, self._error, **settings.for_fitter())
        envs: Any = ptmc_envs.Tacit(config.make_envs(learner.settings.num_envs))
        self._prior = envs.unwrapped.prior
        seed = config.stream("pretrain envs")
        super().__init__(settings.pretrainer, learner, envs, steps, seed, own_rewards="tacit_reward")
        self._reward_per_score = reward_per_score(self.policy())

    def model(self) -> TacitModel:
        """Return the finished model. It has no thresholds to meet."""
        config = self._config
        return TacitModel(
            self.policy(), self._prior.name, config.env, config.seed, self.learner.steps, True, {}
        )

    def _error(self, batch: Rollout, scores: Tensor) -> Tensor:
        expected = self._reward_per_score * losses.pick(scores, batch.actions)
        return losses.masked_mean((expected - batch.reward).square(), batch.acting)


def _pretraining(
    config: RunConfig, settings: PretrainingSettings, cap: int
) -> Pretraining | FittedPretraining:
    kind = FittedPretraining if settings.pretrain_fit_steps else Pretraining
    return kind(config, settings, cap)


def _require_discrete(config: RunConfig) -> None:
    if config.task.action_box is not None:
        raise InputError(
            "a tacit model is defined on discrete actions, and this task's are continuous; choose its "
            "discrete mode (often continuous_actions=False)"
        )


class TacitMethod(Method):
    """A method that has a tacit model: it pre-trains one, or takes the one that `--tacit` names.

    Extend it and define `components` to use that model in a way of your own. Its `settings_type` is added
    to the settings of pre-training.

    Args:
        config: The run's resolved config.
        folder: The run's folder.
    """

    settings: Any

    def __init__(self, config: RunConfig, folder: RunFolder) -> None:
        super().__init__(config, folder)
        self._model: TacitModel | None = None
        if config.tacit:
            # Once the run has begun it has a copy, and outlives the file that it was given.
            has_begun = folder.checkpoint.exists() or folder.tacit_model.exists()
            self._model = self._load(folder.tacit_model if has_begun else Path(config.tacit))
            self.borrowed_steps = self._model.steps

    @classmethod
    @override
    def default_settings(cls, learner_type: type[Learner]) -> Settings:
        pretraining = PretrainingForQ if learner_type.score_kind == "values" else PretrainingForPPO
        bases = (pretraining,) if cls.settings_type is Settings else (cls.settings_type, pretraining)
        return dataclasses.make_dataclass("TacitSettings", [], bases=bases, frozen=True)()

    @classmethod
    @override
    def objection(cls, learner_type: type[Learner]) -> str | None:
        if learner_type.centralised:
            return (
                "cannot use a tacit model: each agent's policy depends on the others' observations and "
                "actions, and a tacit one does not"
            )
        return None

    @property
    def tacit_policy(self) -> Policy:
        """The tacit model's policy. It is there once the main phase is prepared, also after a resume."""
        return self._tacit_model.policy

    @property
    def _tacit_model(self) -> TacitModel:
        if self._model is None:
            self._model = self._load(self.folder.tacit_model)
        return self._model

    @override
    def earlier_phases(self) -> Mapping[str, Callable[[], Phase]]:
        if self.config.tacit:
            return {}
        return {PHASE: lambda: _pretraining(self.config, self.settings, pretraining_cap(self.config))}

    @override
    def end_phase(self, name: str, phase: Phase) -> None:
        if isinstance(phase, Pretraining | FittedPretraining):
            phase.model().save(self.folder.tacit_model)
        else:
            super().end_phase(name, phase)

    @override
    def save_files(self) -> None:
        if self.config.tacit and self._model is not None:
            self._model.save(self.folder.tacit_model)

    def _load(self, path: Path) -> TacitModel:
        config = self.config
        model = TacitModel.load(path)
        model = dataclasses.replace(model, policy=fitted(model.policy, config.task))
        if reason := model.mismatch(config, self.settings.pretrainer):
            raise InputError(f"{path}: this tacit model does not fit {config.algo} on {config.env}: {reason}")
        return model


def pretraining_settings(config: RunConfig) -> PretrainingSettings | None:
    """Return how a run's tacit model is trained, or None if the run has none.

    Args:
        config: The run's config.
    """
    for method in config.method_types:
        if issubclass(method, TacitMethod):
            return config.group(type(method.default_settings(config.learner_type)))
    return None


def pretraining_cap(config: RunConfig) -> int:
    """Return the steps after which a run's pre-training is cut off.

    Args:
        config: The config of a run that has a tacit model.
    """
    return max(1, int(config.steps * config.settings["pretrain_share"]))


def pretrain_alone(config: RunConfig, cap: int, on_row: OnRow | None = None) -> TacitModel:
    """Train and return the tacit model that a run would, without the rest of the run.

    Args:
        config: The config of a run that has a tacit model.
        cap: The steps after which pre-training is cut off.
        on_row: Called with each row of metrics.
    """
    settings = pretraining_settings(config)
    if settings is None:
        raise InputError(f"{config.algo} has no tacit model")
    with options_of(config):
        phase = _pretraining(config, settings, cap)
        run_phases([phase], _RowReporter(on_row))
    return phase.model()


def describe_metrics(metrics: Mapping[str, float]) -> str:
    """Return the result of a check as text.

    Args:
        metrics: A tacit model's metrics.
    """
    return ", ".join(f"{name.removeprefix('tacit/')} {value:.2f}" for name, value in metrics.items())


class _RowReporter:
    """Observes a phase that is run alone: it neither evaluates nor checkpoints."""

    def __init__(self, on_row: OnRow | None) -> None:
        self._on_row = on_row
        self._began_at = time.monotonic()

    def began(self, phase: Phase) -> None:
        pass

    def collected(self, phase: Phase, start: int) -> None:
        pass

    def updated(self, phase: Phase, metrics: dict[str, float]) -> None:
        if self._on_row:
            seconds = round(time.monotonic() - self._began_at, 3)
            self._on_row({"phase": phase.name, "steps": phase.steps, "wall_s": seconds, **metrics})


def _make_learner(config: RunConfig, settings: PretrainingSettings) -> Learner:
    learner_type = algorithm(settings.pretrainer)
    network = {name: config.settings[name] for name in NETWORK_SETTINGS}
    own = learner_type.settings_type(**network, **settings.for_pretrainer())
    if config.task.engine:  # as few games as the run has, and as many steps in each rollout as ever
        num_envs = min(config.settings["num_envs"], own.num_envs)
        rollout_steps = own.rollout_steps * (own.num_envs // num_envs)
        own = dataclasses.replace(own, num_envs=num_envs, rollout_steps=rollout_steps)
    return learner_type(config.task, own, config.stream("pretrain"), config.device)
