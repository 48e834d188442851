"""The replay loop: double Q-learning with TD(lambda) targets, one Q-network shared by all agents."""

import copy
import dataclasses
import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.nets.agent import AgentNet
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.acting import Turn
from ptmc_agents.trainers.buffer import ReplayBuffer, bytes_per_step
from ptmc_agents.trainers.learner import Averages, Learner
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec

MAX_REPLAY_BYTES = 32 * 2**30
M = TypeVar("M", bound=nn.Module)


@dataclass
class Choice:
    """A Q-network's view of a batch, and a joint action for each row. It is what a mixer takes."""

    net: AgentNet
    batch: Rollout
    hidden: Tensor  # [T+1, B, N, width]
    q: Tensor  # [T+1, B, N, A]
    actions: Tensor  # [T+1, B, N]
    # A mixer may add terms [T+1, B] here. Their means over the valid rows join the loss and the log.
    penalties: dict[str, Tensor] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, net: AgentNet, batch: Rollout, actions: Tensor) -> "Choice":
        hidden, _ = net.encode(*batch.inputs)
        return cls(net, batch, hidden, net.score(hidden, batch.latent), actions)

    @property
    def utilities(self) -> Tensor:
        """Each agent's Q-value of its action: [T+1, B, N]."""
        return losses.pick(self.q, self.actions)

    @property
    def state(self) -> Tensor:
        """[T+1, B, state_dim]."""
        return self.batch.state

    @property
    def available_q(self) -> Tensor:
        return self.q.masked_fill(~self.batch.available, losses.UNAVAILABLE)


class ReplayLearner(Learner):
    settings: QSettings
    settings_type = QSettings
    pretrainer = "iql"
    head_gain = 0.1

    @abstractmethod
    def make_mixer(self) -> nn.Module | None:
        """A module from a `Choice` to the team's value [T+1, B, 1]; None for no mixing."""

    def bonus(self, choice: Choice, log: Averages) -> Tensor | float:
        """An intrinsic reward [T+1, B, 1], computed without gradient whenever a batch is drawn."""
        return 0.0

    def side_loss(self, choice: Choice, log: Averages) -> Tensor | float:
        """What is minimised beside the TD error, such as the losses of the networks in `self.side`."""
        return 0.0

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
        self._lagged: list[tuple[nn.Module, nn.Module]] = []
        self.mixer = self.make_mixer()
        self.target_actor = self.lagged(self.actor)
        self.target_mixer = None if self.mixer is None else self.lagged(self.mixer)
        # Helper networks have their own gradient clipping and random stream, so they disturb nothing else.
        self.side, self.side_rng = nn.ModuleDict(), self.rng.spawn(1)[0]
        capacity = max(math.ceil(s.replay_steps / s.rollout_steps), s.num_envs)
        self.replay = ReplayBuffer(capacity, self.task.obs.per_feature("binary"))
        self.priorities = np.ones(capacity, np.float32)
        self.gradient_steps = 0

    def clipped_apart(self) -> list[nn.Module]:
        return list(self.side.values())

    def lagged(self, module: M) -> M:
        """A frozen copy that `copy_targets` refreshes. Keep it in an attribute, so that it is saved."""
        target = copy.deepcopy(module).requires_grad_(False)
        self._lagged.append((target, module))
        return target

    def copy_targets(self) -> None:
        for target, module in self._lagged:
            target.load_state_dict(module.state_dict())

    def actor_replaced(self) -> None:
        self.target_actor.load_state_dict(self.actor.state_dict())

    @property
    def epsilon(self) -> float:
        s = self.settings
        return float(np.interp(self.steps, (0, s.epsilon_steps), (s.epsilon_start, s.epsilon_end)))

    @staticmethod
    def exploit(turn: Turn, rng: np.random.Generator) -> np.ndarray:
        return acting.greedy(turn.scores, turn.available)

    def explore(self, turn: Turn) -> np.ndarray:
        return self.epsilon_greedy(turn, turn.scores)

    def epsilon_greedy(self, turn: Turn, scores: np.ndarray) -> np.ndarray:
        logits = np.zeros_like(scores) if turn.guide is None else turn.guide
        exploratory = acting.sample(logits, turn.available, self.rng)
        explores = self.rng.random(exploratory.shape) < self.epsilon
        return np.where(explores, exploratory, acting.greedy(scores, turn.available))

    @staticmethod
    def logits(scores: Tensor, support: Tensor) -> Tensor:
        return losses.standardise(scores, support, dim=-1)

    def update(self, rollout: Rollout) -> dict[str, float]:
        s, log = self.settings, Averages()
        self.priorities[self.replay.add(rollout)] = 1
        for _ in range(s.updates if len(self.replay) >= min(s.batch_chunks, self.replay.capacity) else 0):
            slots = self.draw_slots()
            loss, errors = self.loss(self.replay.gather(slots).to(self.device), log)
            self.descend(loss, log)
            self.priorities[slots] = errors.cpu().numpy()
            self.gradient_steps += 1
            if self.gradient_steps % s.target_interval == 0:
                self.copy_targets()
        return log.means() | {"train/epsilon": self.epsilon}

    def draw_slots(self) -> np.ndarray:
        """Chunks without replacement. As in CDS, prioritised ones get no importance weights."""
        s, stored, odds = self.settings, len(self.replay), None
        if s.priority:
            odds = (self.priorities[:stored].astype(np.float64) + 1e-8) ** s.priority
            odds /= odds.sum()
        return self.rng.choice(stored, min(s.batch_chunks, stored), replace=False, p=odds)

    def draw_steps(self, batch: Rollout, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The row, chunk and agent of up to `count` steps of living agents, for a helper to learn from."""
        steps = batch.acting.nonzero()
        drawn = self.side_rng.choice(len(steps), min(count, len(steps)), replace=False)
        row, chunk, agent = steps[torch.from_numpy(drawn).to(self.device)].unbind(1)
        return row, chunk, agent

    def loss(self, batch: Rollout, log: Averages) -> tuple[Tensor, Tensor]:
        """The loss, and each chunk's mean squared TD error [B]."""
        s, taken = self.settings, Choice.of(self.actor, batch, batch.actions)
        value = _mix(self.mixer, taken)
        with torch.no_grad():
            ahead = _mix(self.target_mixer, Choice.of(self.target_actor, batch, taken.available_q.argmax(-1)))
            reward = s.reward_scale * (batch.reward + self.bonus(taken, log))
            target = losses.lambda_returns(reward, ahead, batch.terminated, batch.valid, s.gamma, s.td_lambda)
        error, valid = target - value, batch.valid.unsqueeze(-1)
        loss = losses.masked_mean(error.square(), valid)
        log.add("train/td_loss", loss)
        log.add("train/value", losses.masked_mean(value.detach(), valid) / s.reward_scale)
        if self.teacher is not None:
            loss = loss + self.teacher.constraint(batch, taken.q, error.detach(), loss.detach(), log)
            loss = loss + self.teacher.imitation(batch, taken.q, self.steps, log)
        loss = loss + self.side_loss(taken, log)
        for name, rows in taken.penalties.items():
            penalty = losses.masked_mean(rows, batch.valid)
            log.add(name, penalty)
            loss = loss + penalty
        return loss, (error.detach().square() * valid).mean(-1).sum(0) / batch.valid.sum(0).clamp(min=1)

    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {
            "gradient_steps": self.gradient_steps,
            "priorities": self.priorities,
            "side_rng": self.side_rng.bit_generator.state,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.gradient_steps, self.priorities = state["gradient_steps"], state["priorities"].copy()
        self.side_rng.bit_generator.state = state["side_rng"]


def _mix(mixer: nn.Module | None, choice: Choice) -> Tensor:
    return choice.utilities if mixer is None else mixer(choice)
