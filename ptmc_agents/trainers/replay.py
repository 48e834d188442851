"""The replay loop: double Q-learning with TD(lambda) targets, one Q-network shared by all agents."""

import copy
import dataclasses
import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.settings import LearnerSettings, Overrides
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.buffer import ReplayBuffer, bytes_per_step
from ptmc_agents.trainers.learner import Averages, Learner
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec
from ptmc_envs.schema import field

MAX_REPLAY_BYTES = 32 * 2**30

_PYMARL = dict(
    network="gru",
    agent_id=True,
    last_action=True,
    gamma=0.99,
    lr_decay=0.0,
    rollout_steps=60,
    updates=1,
    replay_steps=300_000,
    epsilon_end=0.05,
)


@dataclass(frozen=True)
class QSettings(LearnerSettings):
    rollout_steps: int = field(
        20, "steps of each environment between updates: one chunk of replay", 1, 10_000
    )
    gamma: float = field(0.95, "discount", 0, 1)
    lr: float = field(1e-3, "learning rate")
    updates: int = field(3, "gradient steps after each rollout", 1, 10_000)
    batch_chunks: int = field(32, "chunks in each gradient step", 1, 10_000)
    replay_steps: int = field(100_000, "steps that replay holds", 1, 100_000_000)
    td_lambda: float = field(0.6, "lambda of the target; 0 is one-step Q-learning", 0, 1)
    target_interval: int = field(25, "gradient steps between copies to the target networks", 1)
    epsilon_start: float = field(1.0, "chance of an exploratory action at first", 0, 1)
    epsilon_end: float = field(0.05, "chance of an exploratory action in the end", 0, 1)
    epsilon_steps: int = field(50_000, "steps over which that chance falls", 1)
    reward_scale: float = field(1.0, "factor on the rewards that are learned from", 1e-6)
    optimiser: Literal["adam", "rmsprop"] = field("adam", "gradient method")

    presets: ClassVar[Overrides] = {
        "pymarl": _PYMARL
        | dict(
            optimiser="rmsprop",
            lr=5e-4,
            num_envs=1,
            batch_chunks=32,
            td_lambda=0.0,
            epsilon_steps=50_000,
            target_interval=200,
        ),
        "pymarl2": _PYMARL
        | dict(
            lr=1e-3, num_envs=8, batch_chunks=128, td_lambda=0.6, epsilon_steps=100_000, target_interval=25
        ),
    }


class ReplayLearner(Learner):
    settings: QSettings
    settings_type = QSettings
    pretrainer = "iql"
    head_gain = 0.1

    @abstractmethod
    def make_mixer(self) -> nn.Module | None:
        """A module from utilities [T, B, N] and states to the team's value [T, B, 1]; None for no mixing."""

    @classmethod
    def check_size(cls, task: TaskSpec, settings: Any) -> None:
        super().check_size(task, dataclasses.replace(settings, num_envs=settings.batch_chunks))
        super().check_size(task, settings)
        size = settings.replay_steps * bytes_per_step(task)
        if size > MAX_REPLAY_BYTES:
            raise InputError(
                f"replay would take about {size / 2**30:,.0f} GiB, over the limit of "
                f"{MAX_REPLAY_BYTES // 2**30}; lower 'replay_steps'"
            )

    def build(self) -> None:
        s = self.settings
        self.mixer = self.make_mixer()
        self.target_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.target_mixer = self.mixer and copy.deepcopy(self.mixer).requires_grad_(False)
        capacity = max(math.ceil(s.replay_steps / s.rollout_steps), s.num_envs)
        self.replay = ReplayBuffer(capacity, self.task.obs.per_feature("binary"))
        self.gradient_steps = 0

    def make_optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        if self.settings.optimiser == "rmsprop":
            return torch.optim.RMSprop(parameters, self.settings.lr, alpha=0.99, eps=1e-5)
        return super().make_optimiser(parameters)

    def actor_replaced(self) -> None:
        self.target_actor.load_state_dict(self.actor.state_dict())

    @property
    def epsilon(self) -> float:
        s = self.settings
        return float(np.interp(self.steps, (0, s.epsilon_steps), (s.epsilon_start, s.epsilon_end)))

    @staticmethod
    def exploit(scores: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return acting.greedy(scores, available)

    def explore(self, scores: np.ndarray, available: np.ndarray, guide: np.ndarray | None) -> np.ndarray:
        exploratory = acting.sample(np.zeros_like(scores) if guide is None else guide, available, self.rng)
        explores = self.rng.random(exploratory.shape) < self.epsilon
        return np.where(explores, exploratory, acting.greedy(scores, available))

    @staticmethod
    def logits(scores: Tensor, support: Tensor) -> Tensor:
        return losses.standardise(scores, support, dim=-1)

    def update(self, rollout: Rollout) -> dict[str, float]:
        s, log = self.settings, Averages()
        self.replay.add(rollout)
        for _ in range(s.updates if len(self.replay) >= min(s.batch_chunks, self.replay.capacity) else 0):
            slots = self.rng.choice(len(self.replay), min(s.batch_chunks, len(self.replay)), replace=False)
            self.descend(self.loss(self.replay.gather(slots).to(self.device), log), (self,), log)
            self.gradient_steps += 1
            if self.gradient_steps % s.target_interval == 0:
                self.actor_replaced()
                if self.mixer and self.target_mixer:
                    self.target_mixer.load_state_dict(self.mixer.state_dict())
        return log.means() | {"train/epsilon": self.epsilon}

    def loss(self, batch: Rollout, log: Averages) -> Tensor:
        s = self.settings
        q, _ = self.actor(*batch.inputs)  # [T+1, B, N, A]
        value = losses.pick(q, batch.actions)
        value = self.mixer(value, batch.state) if self.mixer else value
        with torch.no_grad():
            best = q.masked_fill(~batch.available, losses.UNAVAILABLE).argmax(-1)
            ahead = losses.pick(self.target_actor(*batch.inputs)[0], best)
            ahead = self.target_mixer(ahead, batch.state) if self.target_mixer else ahead
            reward = s.reward_scale * batch.reward
            target = losses.lambda_returns(reward, ahead, batch.terminated, batch.valid, s.gamma, s.td_lambda)
        error, valid = target - value, batch.valid.unsqueeze(-1)
        loss = losses.masked_mean(error.square(), valid)
        log.add("train/td_loss", loss)
        log.add("train/value", losses.masked_mean(value.detach(), valid) / s.reward_scale)
        if self.teacher is not None:
            loss = loss + self.teacher.constraint(batch, q, error.detach(), loss.detach(), log)
        return loss

    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {"gradient_steps": self.gradient_steps}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.gradient_steps = state["gradient_steps"]
