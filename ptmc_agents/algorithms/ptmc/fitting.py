"""Training an actor without RL: one rollout is played, and the actor's scores are fitted to it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.policy import NETWORK_SETTINGS
from ptmc_agents.registry import algorithm
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.phase import Phase
from ptmc_agents.trainers.acting import Decision, exploratory_actions
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.learner import Learner
from ptmc_agents.trainers.rollout import Rollout

NUM_ENVS = 32
GRADIENT_STEPS = 100
BATCH_ENVS = 8
LEARNING_RATE = 2e-3  # at 0.005 the actor starts better, but then learns more slowly
Error = Callable[[Rollout, Tensor], Tensor]


class Fitter(Learner):
    """Plays what a component's `guide` says, or else uniformly, and then minimises an error on that rollout.

    Args:
        config: The run's config, which gives the task, the network and the device.
        algo: The algorithm whose actor this one passes for.
        purpose: Names its random stream.
        steps: About how many steps the rollout has.
        error: From some rows and the actor's scores [T, B, N, A] on them to one number.
        **settings: Further settings of `algo`, which are stored with the actor.
    """

    head_gain = 0.1

    def __init__(
        self, config: RunConfig, algo: str, purpose: str, steps: int, error: Error, **settings: Any
    ) -> None:
        num_envs = min(config.settings["num_envs"], NUM_ENVS) if config.task.engine else NUM_ENVS
        settings |= {name: config.settings[name] for name in NETWORK_SETTINGS}
        settings |= {"num_envs": num_envs, "rollout_steps": math.ceil(steps / num_envs), "lr": LEARNING_RATE}
        own = algorithm(algo).settings_type(**settings)
        super().__init__(config.task, own, config.stream(purpose), config.device)
        self._error = error

    @override
    def build(self) -> None:
        pass

    @override
    def clipped_apart(self) -> list[nn.Module]:
        return []

    @classmethod
    @override
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        return exploratory_actions(decision, rng)

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        return self.exploit(decision, self.rng)

    @override
    def update(self, rollout: Rollout) -> dict[str, float]:
        log = Averages()
        rollout = self.prepared(rollout)
        played = np.flatnonzero(rollout.valid.any(0).cpu())
        for _ in range(GRADIENT_STEPS):
            picked = torch.from_numpy(self.rng.permutation(played)[:BATCH_ENVS]).to(self.device)
            batch = rollout.map(functools.partial(torch.index_select, dim=1, index=picked))
            error = self._error(batch, self.actor(batch.inputs).scores)
            log.add("train/fit_error", error)
            self.descend(error, log)
        return log.means()

    @override
    def observe_inputs(self, obs: Tensor, state: Tensor, acting: Tensor) -> None:
        if not self.steps:  # the input scales must stay those that the actor was fitted with
            super().observe_inputs(obs, state, acting)


class FittingPhase(Phase):
    """A `Fitter`'s phase. It ends after one rollout, even if resets left that short of the budget."""

    @property
    @override
    def done(self) -> bool:
        return self.learner.steps > 0
