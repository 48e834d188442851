"""The replay loop: double Q-learning with TD(lambda) targets, one Q-network shared by all agents."""

import copy
import math
from abc import abstractmethod
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.nets.distributions import greedy
from ptmc_agents.trainers.acting import Decision, exploratory_actions
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.buffer import ReplayBuffer, bytes_per_step
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.component import GradientStep
from ptmc_agents.trainers.learner import OPTIMISER_EPSILON, Learner, require_shape
from ptmc_agents.trainers.memory import GIB, Need, rollout_need
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec

MAX_REPLAY_GIB = 32
Module = TypeVar("Module", bound=nn.Module)


class ReplayLearner(Learner):
    """Q-learning from replay. Define `make_mixer`, and extend `bonus` or `side_loss` to add a term.

    Attributes:
        side: Helper networks, by name. They have their own gradient clipping.
        side_rng: The helpers' random stream, so that they disturb nothing else.
        epsilon_cap: The most that the chance of an exploratory action may be, whatever its schedule says.
    """

    settings: QSettings
    settings_type = QSettings
    score_kind = "values"
    head_gain = 0.1
    epsilon_cap = 1.0

    @abstractmethod
    def make_mixer(self) -> nn.Module | None:
        """Make a module from a `Choice` to the team's value [T+1, B, 1], or return None for no mixing."""

    def bonus(self, choice: Choice, log: Averages) -> Tensor | float:
        """Return an intrinsic reward [T+1, B, 1]. It is computed without gradient for each batch.

        Args:
            choice: The batch, with the actions that were taken.
            log: Takes numbers for the metrics.
        """
        return 0.0

    def side_loss(self, choice: Choice, log: Averages) -> Tensor | float:
        """Return a number to minimise beside the TD error, such as the losses of the networks in `side`.

        Args:
            choice: The batch, with the actions that were taken.
            log: Takes numbers for the metrics.
        """
        return 0.0

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        batch = max(
            (rollout_need(task, settings, count) for count in ("batch_chunks", "num_envs")),
            key=lambda need: need.size,
        )
        full_size = settings.replay_steps * bytes_per_step(task)
        if full_size > MAX_REPLAY_GIB * GIB:
            raise InputError(
                f"replay would take about {full_size / GIB:,.0f} GiB, over the limit of {MAX_REPLAY_GIB}; "
                "lower 'replay_steps'"
            )
        # Only the part that the run fills takes memory. Each chunk has a last row to bootstrap from.
        rows = min(settings.replay_steps, steps) * (1 + 1 / settings.rollout_steps)
        return [batch, Need("replay", rows * bytes_per_step(task), ("replay_steps",))]

    @override
    def build(self) -> None:
        self._lagged: list[tuple[nn.Module, nn.Module]] = []
        self.mixer = self.make_mixer()
        self.target_actor = self.lagged(self.actor)
        self.target_mixer = None if self.mixer is None else self.lagged(self.mixer)
        self.side = nn.ModuleDict()
        self.side_rng = self.rng.spawn(1)[0]
        chunks = math.ceil(self.settings.replay_steps / self.settings.rollout_steps)
        capacity = max(chunks, self.settings.num_envs)
        self.replay = ReplayBuffer(capacity, self.task.obs.per_feature("binary"))
        self.priorities = np.ones(capacity, np.float32)
        self.gradient_steps = 0

    @override
    def make_optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        if self.settings.optimiser == "rmsprop":
            return torch.optim.RMSprop(parameters, eps=OPTIMISER_EPSILON)
        return super().make_optimiser(parameters)

    @override
    def clipped_apart(self) -> list[nn.Module]:
        return list(self.side.values())

    def lagged(self, module: Module) -> Module:
        """Return a frozen copy that `copy_targets` refreshes. Keep it in an attribute, so that it is saved.

        Args:
            module: The network to follow.
        """
        target = copy.deepcopy(module).requires_grad_(False)
        self._lagged.append((target, module))
        return target

    def copy_targets(self) -> None:
        """Bring every lagged copy up to date."""
        for target, module in self._lagged:
            target.load_state_dict(module.state_dict())

    @override
    def actor_replaced(self) -> None:
        self.target_actor.load_state_dict(self.actor.state_dict())

    @property
    def epsilon(self) -> float:
        """The present chance of an exploratory action."""
        settings = self.settings
        ends = (settings.epsilon_start, settings.epsilon_end)
        scheduled = float(np.interp(self.steps, (0, settings.epsilon_steps), ends))
        return min(scheduled, self.epsilon_cap)

    @classmethod
    @override
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        return greedy(decision.scores, decision.available)

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        return self.epsilon_greedy(decision, decision.scores)

    def epsilon_greedy(self, decision: Decision, scores: np.ndarray) -> np.ndarray:
        """Return actions [B, N], each exploratory with chance `epsilon` and otherwise the best.

        Args:
            decision: The teams that are about to act.
            scores: What "best" goes by, [B, N, A].
        """
        exploratory = exploratory_actions(decision, self.rng)
        explores = self.rng.random(exploratory.shape) < self.epsilon
        return np.where(explores, exploratory, greedy(scores, decision.available))

    @override
    def update(self, rollout: Rollout) -> dict[str, float]:
        settings = self.settings
        log = Averages()
        new_slots = self.replay.add(rollout)
        self.priorities[new_slots] = 1
        has_a_batch = len(self.replay) >= min(settings.batch_chunks, self.replay.capacity)
        for _ in range(settings.updates if has_a_batch else 0):
            slots = self.draw_slots()
            loss, chunk_errors = self.loss(self.prepared(self.replay.gather(slots)), log)
            self.descend(loss, log)
            if settings.priority:
                self.priorities[slots] = chunk_errors.nan_to_num().cpu().numpy()
            self.gradient_steps += 1
            if self.gradient_steps % settings.target_interval == 0:
                self.copy_targets()
        return log.means() | {"train/epsilon": self.epsilon}

    def draw_slots(self) -> np.ndarray:
        """Draw a batch's chunks without replacement. As in CDS, priorities get no importance weights."""
        stored = len(self.replay)
        odds = None
        if self.settings.priority:
            odds = (self.priorities[:stored].astype(np.float64) + 1e-8) ** self.settings.priority
            odds /= odds.sum()
        return self.rng.choice(stored, min(self.settings.batch_chunks, stored), replace=False, p=odds)

    def draw_steps(self, batch: Rollout, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Draw single steps of living agents, for a helper network to learn from.

        Args:
            batch: The batch to draw from.
            count: The most steps to draw.

        Returns:
            The row, the chunk and the agent of each step.
        """
        steps = batch.acting.nonzero()
        drawn = self.side_rng.choice(len(steps), min(count, len(steps)), replace=False)
        row, chunk, agent = steps[torch.from_numpy(drawn).to(self.device)].unbind(1)
        return row, chunk, agent

    def loss(self, batch: Rollout, log: Averages) -> tuple[Tensor, Tensor]:
        """Return the loss of one batch, and each chunk's mean squared TD error [B].

        Args:
            batch: B chunks of T + 1 rows.
            log: Takes numbers for the metrics.
        """
        taken = Choice.of(self.actor, batch, batch.actions)
        value = _mix(self.mixer, taken)
        error = self._target(taken, log) - value
        valid = batch.valid.unsqueeze(-1)
        loss = losses.masked_mean(error.square(), valid)
        log.add("train/td_loss", loss)
        log.add("train/value", losses.masked_mean(value.detach(), valid) / self.settings.reward_scale)

        step = GradientStep(batch, taken.q, error.detach(), loss.detach())
        loss = self.with_component_losses(loss, step, log)
        loss = loss + require_shape(f"{type(self).__name__}.side_loss", self.side_loss(taken, log), [()])
        for name, rows in taken.penalties.items():
            require_shape(f"the penalty {name!r}", rows, [batch.valid.shape])
            penalty = losses.masked_mean(rows, batch.valid)
            log.add(name, penalty)
            loss = loss + penalty

        row_errors = (error.detach().square() * valid).mean(-1)
        return loss, row_errors.sum(0) / batch.valid.sum(0).clamp(min=1)

    @torch.no_grad()
    def _target(self, taken: Choice, log: Averages) -> Tensor:
        """Return the TD(lambda) target. The actor picks each next action, and its target copy values it."""
        settings = self.settings
        batch = taken.batch
        best = taken.available_q.argmax(-1)
        ahead = _mix(self.target_mixer, Choice.of(self.target_actor, batch, best))
        # Without a mixer each agent has a target of its own, so it may have a bonus of its own too.
        bonus_shapes: list[tuple[int, ...]] = list(
            dict.fromkeys([(*batch.valid.shape, 1), tuple(ahead.shape)])
        )
        bonus = require_shape(f"{type(self).__name__}.bonus", self.bonus(taken, log), bonus_shapes)
        reward = settings.reward_scale * (batch.reward + bonus)
        return losses.lambda_returns(
            reward, ahead, batch.terminated, batch.valid, settings.gamma, settings.td_lambda
        )

    @override
    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {
            "gradient_steps": self.gradient_steps,
            "priorities": self.priorities,
            "side_rng": self.side_rng.bit_generator.state,
        }

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.gradient_steps = state["gradient_steps"]
        self.priorities = state["priorities"].copy()
        self.side_rng.bit_generator.state = state["side_rng"]


def _mix(mixer: nn.Module | None, choice: Choice) -> Tensor:
    if mixer is None:
        return choice.utilities
    value = mixer(choice)
    shapes = [(*choice.batch.valid.shape, 1), tuple(choice.actions.shape)]
    require_shape(f"the mixer {type(mixer).__name__}", value, shapes)
    return value
