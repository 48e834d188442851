"""The on-policy loop: PPO (Schulman et al. 2017) with one actor and one critic shared by all agents."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.nets.agent import AgentNet
from ptmc_agents.nets.normaliser import ReturnScale
from ptmc_agents.settings import LearnerSettings, Overrides
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.acting import Turn
from ptmc_agents.trainers.learner import Averages, Learner
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError
from ptmc_envs.schema import field


@dataclass(frozen=True)
class PPOSettings(LearnerSettings):
    epochs: int = field(3, "passes over each rollout", 1, 1000)
    minibatches: int = field(4, "gradient steps in each pass", 1, 10_000)
    clip: float = field(0.2, "how far the probability ratio may leave 1")
    gae_lambda: float = field(0.9, "lambda of the advantage estimate", 0, 1)
    entropy: float = field(0.02, "weight of the entropy bonus")
    chunk_steps: int = field(8, "steps that a GRU is unrolled for; must divide rollout_steps", 1, 10_000)

    by_family: ClassVar[Overrides] = {
        "combat": dict(num_envs=64, rollout_steps=32, epochs=2, entropy=0.03, gamma=0.995, gae_lambda=0.8),
        "football": dict(epochs=8, lr=1e-3, entropy=0.01, gae_lambda=0.95),
        "engine": dict(rollout_steps=256),
    }
    presets: ClassVar[Overrides] = {
        "mappo-paper": dict(
            network="gru",
            width=64,
            agent_id=True,
            num_envs=8,
            rollout_steps=400,
            chunk_steps=10,
            epochs=5,
            minibatches=1,
            lr=5e-4,
            lr_decay=0.0,
            gamma=0.99,
            gae_lambda=0.95,
            clip=0.2,
            entropy=0.01,
        )
    }

    def __post_init__(self) -> None:
        if self.network == "gru" and self.rollout_steps % self.chunk_steps:
            raise InputError(
                f"'chunk_steps' ({self.chunk_steps}) must divide 'rollout_steps' ({self.rollout_steps})"
            )


class OnPolicyLearner(Learner):
    settings: PPOSettings
    settings_type = PPOSettings
    pretrainer = "ippo"
    head_gain = 0.01
    critic_sees_state: ClassVar[bool] = True
    critic_memory: Tensor

    def make_critic(self) -> nn.Module:
        return AgentNet(self.shape, self.settings, 1, 1.0, self.task.state.size * self.critic_sees_state)

    def clipped_apart(self) -> list[nn.Module]:
        return [self.critic]

    def build(self) -> None:
        self.critic = self.make_critic()
        self.scale = ReturnScale()
        memory = torch.zeros(self.settings.num_envs, self.task.n_agents, self.actor.memory_size)
        self.register_buffer("critic_memory", memory)

    @staticmethod
    def exploit(turn: Turn, rng: np.random.Generator) -> np.ndarray:
        return acting.sample(turn.scores, turn.available, rng)

    def explore(self, turn: Turn) -> np.ndarray:
        return self.exploit(turn, self.rng)

    @staticmethod
    def logits(scores: Tensor, support: Tensor) -> Tensor:
        return scores

    def predict(self, rows: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each agent's standardised value [T, B, N], and the critic's memory after each row."""
        value, memories = self.critic(rows.obs, rows.previous, rows.first, memory, rows.state)
        return value.squeeze(-1), memories

    def evaluate(self, batch: Rollout, critic_memory: Tensor) -> tuple[Tensor, Tensor]:
        """The logits [T, B, N, A] from which the actions would now be drawn, and the values [T, B, N]."""
        return self.actor(*batch.inputs)[0], self.predict(batch, critic_memory)[0]

    def update(self, rollout: Rollout) -> dict[str, float]:
        s, log = self.settings, Averages()
        rollout = rollout.to(self.device)
        extras = self._targets(rollout, log)
        # Chunks of consecutive steps become the batch axis. A team always stays together.
        length = s.chunk_steps if self.actor.memory_size else 1
        chunks = rollout.map(lambda rows: _chunk(rows, length))
        extras = {name: _chunk(rows, length) for name, rows in extras.items()}
        used = chunks.valid.any(1).nonzero().squeeze(1)
        for _ in range(s.epochs):
            order = used[torch.from_numpy(self.rng.permutation(len(used))).to(self.device)]
            for picked in order.tensor_split(min(s.minibatches, len(used))):
                take = functools.partial(_take, picked)
                known = {name: take(rows) for name, rows in extras.items()}
                self.descend(self.loss(chunks.map(take), log, **known), log)
        return log.means()

    @torch.no_grad()
    def _targets(self, rollout: Rollout, log: Averages) -> dict[str, Tensor]:
        s = self.settings
        prediction, after = self.predict(rollout, self.critic_memory)
        before = torch.cat([self.critic_memory.unsqueeze(0), after[:-1]])
        self.critic_memory.copy_(before[-1])
        value = self.scale.expand(prediction)
        returns = losses.lambda_returns(
            rollout.reward, value, rollout.terminated, rollout.valid, s.gamma, s.gae_lambda
        )
        advantage, seen = returns - value, returns[rollout.valid]
        self.scale.observe(seen)
        unexplained = advantage[rollout.valid].var(correction=0) / seen.var(correction=0).clamp(min=1e-8)
        log.add("train/explained_variance", 1 - unexplained)
        log.add("train/value", value[rollout.valid].mean())
        return {
            "old_log_prob": losses.pick(
                losses.log_policy(rollout.scores, rollout.available), rollout.actions
            ),
            "raw_advantage": advantage,
            "advantage": losses.standardise(advantage, rollout.acting),
            "target": self.scale.shrink(returns),
            "critic_memory": before,
        }

    def loss(self, batch: Rollout, log: Averages, **known: Any) -> Tensor:
        s, acting_agents = self.settings, batch.acting
        scores, value = self.evaluate(batch, known["critic_memory"][0])
        log_probs = losses.log_policy(scores, batch.available)
        log_ratio = (losses.pick(log_probs, batch.actions) - known["old_log_prob"]) * acting_agents
        ratio = log_ratio.exp()
        surrogate = losses.clipped_surrogate(ratio, known["advantage"], s.clip)
        policy_loss = losses.masked_mean(surrogate, acting_agents)
        entropy = losses.masked_mean(losses.entropy(log_probs), acting_agents)
        # The dead stay in the value loss: the living bootstrap from their values when they die.
        value_loss = losses.masked_mean((value - known["target"]).square(), batch.valid.unsqueeze(-1))
        loss = policy_loss - s.entropy * entropy + 0.5 * value_loss
        if self.teacher is not None:
            # The surrogate averages to about zero, so its size is its mean absolute value.
            size = losses.masked_mean(surrogate.detach().abs(), acting_agents)
            loss = loss + self.teacher.constraint(batch, scores, known["raw_advantage"], size, log)
            loss = loss + self.teacher.imitation(batch, scores, self.steps, log)

        with torch.no_grad():
            log.add("train/policy_loss", policy_loss)
            log.add("train/value_loss", value_loss)
            log.add("train/entropy", entropy)
            log.add("train/kl", losses.masked_mean(ratio - 1 - log_ratio, acting_agents))
            log.add("train/clip_fraction", losses.masked_mean((ratio - 1).abs() > s.clip, acting_agents))
        return loss


def _chunk(rows: Tensor, length: int) -> Tensor:
    """[T+1, B, ...] -> [T / length * B, length, ...], without the last row."""
    return rows[:-1].unflatten(0, ((len(rows) - 1) // length, length)).transpose(1, 2).flatten(0, 1)


def _take(picked: Tensor, chunks: Tensor) -> Tensor:
    """Some chunks as a batch: [length, len(picked), ...]."""
    return chunks.index_select(0, picked).transpose(0, 1).contiguous()
