"""The on-policy loop: PPO (Schulman et al. 2017), for discrete or continuous actions."""

import functools
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.nets.continuous import ContinuousActor
from ptmc_agents.nets.distributions import ActionDistribution, Categorical, Gaussian
from ptmc_agents.nets.factory import make_network
from ptmc_agents.nets.interface import Inputs, Network, Role
from ptmc_agents.nets.normaliser import ReturnScale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import GradientStep
from ptmc_agents.trainers.learner import Learner, require_shape
from ptmc_agents.trainers.ppo_settings import PPOSettings
from ptmc_agents.trainers.rollout import Rollout

VALUE_WEIGHT = 0.5
# What a gradient step adds to the weight of the entropy bonus, for each nat that the policy lacks.
ENTROPY_RATE = 1e-3
MOST_FURTHER_WEIGHT = 0.1
Targets = dict[str, Tensor]


class OnPolicyLearner(Learner):
    """PPO. Extend `loss` to add a term.

    Attributes:
        critic_sees_state: True gives MAPPO, and false IPPO.
        distribution: Turns the actor's scores into a distribution over discrete actions.
        continuous_distribution: The same for continuous ones.
    """

    settings: PPOSettings
    settings_type = PPOSettings
    score_kind = "logits"
    head_gain = 0.01
    needs_team_reward = False
    needs_discrete_actions = False
    critic_sees_state: ClassVar[bool] = True
    distribution: ClassVar[type[ActionDistribution]] = Categorical
    continuous_distribution: ClassVar[type[ActionDistribution]] = Gaussian
    critic_memory: Tensor
    further_entropy_weight: Tensor

    @classmethod
    def distribution_for(cls, shape: Shape) -> type[ActionDistribution]:
        """Return the distribution that suits a task's actions.

        Args:
            shape: The task's sizes and structure.
        """
        return cls.continuous_distribution if shape.continuous else cls.distribution

    @classmethod
    @override
    def make_actor(cls, shape: Shape, settings: Any) -> Network:
        network = super().make_actor(shape, settings)
        return ContinuousActor(network) if shape.continuous else network

    def make_critic(self) -> nn.Module:
        """Make the network that predicts each agent's standardised return."""
        state_dim = self.task.state.size if self.critic_sees_state else 0
        return make_network(self.shape, self.settings, Role("critic", 1, 1.0, state_dim))

    @override
    def build(self) -> None:
        self.critic = self.make_critic()
        self.scale = ReturnScale()
        # A critic that is only a head on the actor's features shares the actor's memory.
        memory_size = getattr(self.critic, "memory_size", self.actor.memory_size)
        memory = torch.zeros(self.settings.num_envs, self.task.n_agents, memory_size)
        self.register_buffer("critic_memory", memory)
        if self.settings.least_entropy:
            self.register_buffer("further_entropy_weight", torch.zeros(()))
        self._recurrent = bool(self.actor.memory_size or memory_size)
        if self._recurrent:
            self.settings.require_whole_chunks()

    @override
    def clipped_apart(self) -> list[nn.Module]:
        return [self.critic]

    @classmethod
    @override
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        return cls.distribution_for(decision.net.shape).play(decision.scores, decision.available, rng)

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        if self.shape.continuous:
            return self.continuous_distribution.sample(decision.scores, decision.available, self.rng)
        return self.exploit(decision, self.rng)

    def predict(self, rows: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Run the critic.

        Args:
            rows: T rows of B teams.
            memory: The critic's memory before the first of them.

        Returns:
            Each agent's standardised value [T, B, N], and the critic's memory after each row.
        """
        state = rows.state if self.critic_sees_state else None
        outputs = self.critic(Inputs(rows.obs, rows.previous, rows.first, memory, state))
        return outputs.scores.squeeze(-1), outputs.memory

    def evaluate(self, batch: Rollout, critic_memory: Tensor) -> tuple[Tensor, Tensor]:
        """Run the actor and the critic on a minibatch.

        Args:
            batch: T rows of B teams.
            critic_memory: The critic's memory before the first of them.

        Returns:
            The scores [T, B, N, A] from which the actions would now be drawn, and the values [T, B, N].
        """
        scores = self.actor(batch.inputs).scores
        value, _ = self.predict(batch, critic_memory)
        return scores, value

    @override
    def update(self, rollout: Rollout) -> dict[str, float]:
        log = Averages()
        rollout = self.prepared(rollout)
        for batch, known in self.draw_minibatches(rollout, self._targets(rollout, log)):
            self.descend(self.checked_loss(batch, log, **known), log)
        return log.means()

    def draw_minibatches(self, rollout: Rollout, targets: Targets) -> Iterator[tuple[Rollout, Targets]]:
        """Yield the minibatches of every epoch, each with its part of the targets.

        Args:
            rollout: T + 1 rows of B teams.
            targets: Tensors [T+1, B, ...] that go with them, by name.
        """
        # Chunks of consecutive steps become the batch axis. A team always stays together.
        length = self.settings.chunk_steps if self._recurrent else 1
        chunks = rollout.map(lambda rows: _chunk(rows, length))
        targets = {name: _chunk(rows, length) for name, rows in targets.items()}
        used = chunks.valid.any(1).nonzero().squeeze(1)
        count = min(self.settings.minibatches, len(used))

        for _ in range(self.settings.epochs):
            shuffled = torch.from_numpy(self.rng.permutation(len(used))).to(self.device)
            for picked in used[shuffled].tensor_split(count):
                take = functools.partial(_take, picked)
                yield chunks.map(take), {name: take(rows) for name, rows in targets.items()}

    def checked_loss(self, batch: Rollout, log: Averages, **known: Any) -> Tensor:
        """Return the result of `loss`, unless a subclass has made it more than one number.

        Args:
            batch: As `loss` takes it.
            log: As `loss` takes it.
            **known: As `loss` takes them.
        """
        loss = self.loss(batch, log, **known)
        require_shape(f"{type(self).__name__}.loss", loss, [()])
        return loss

    def loss(self, batch: Rollout, log: Averages, **known: Any) -> Tensor:
        """Return the loss of one minibatch.

        Args:
            batch: T rows of B teams, where T is `chunk_steps` for a recurrent network and otherwise 1.
            log: Takes numbers for the metrics.
            **known: What was worked out before the first epoch, each [T, B, N]: `old_log_prob`, `advantage`
                (standardised), `raw_advantage` and the critic's `target`; also `critic_memory`.
        """
        scores, value = self.evaluate(batch, known["critic_memory"][0])
        return self.actor_term(batch, scores, known, log) + self.critic_term(
            batch, value, known["target"], log
        )

    def critic_term(self, batch: Rollout, value: Tensor, target: Tensor, log: Averages) -> Tensor:
        """Return the critic's part of `loss`.

        Args:
            batch: T rows of B teams.
            value: The critic's standardised values, [T, B, N].
            target: What they should be, [T, B, N].
            log: Takes numbers for the metrics.
        """
        # The dead stay in the value loss: the living bootstrap from their values when they die.
        value_loss = losses.masked_mean((value - target).square(), batch.valid.unsqueeze(-1))
        log.add("train/value_loss", value_loss)
        return VALUE_WEIGHT * value_loss

    def actor_term(self, batch: Rollout, scores: Tensor, known: Targets, log: Averages) -> Tensor:
        """Return the actor's part of `loss`, with the losses of the components.

        Args:
            batch: T rows of B teams.
            scores: The actor's scores on them, with gradient.
            known: As `loss` takes them.
            log: Takes numbers for the metrics.
        """
        clip = self.settings.clip
        choosing = batch.acting & ~batch.overruled
        policy = self.distribution_for(self.shape)(scores, batch.available)

        log_ratio = (policy.log_prob(batch.actions) - known["old_log_prob"]) * choosing
        ratio = log_ratio.exp()
        surrogate = losses.clipped_surrogate(ratio, known["advantage"], clip)
        policy_loss = losses.masked_mean(surrogate, choosing)
        entropy = losses.masked_mean(policy.entropy(), choosing)
        loss = policy_loss - self._entropy_weight(entropy, log) * entropy

        if self.components:
            # The surrogate averages to about zero, so its size is its mean absolute value.
            size = losses.masked_mean(surrogate.detach().abs(), choosing)
            step = GradientStep(batch, scores, known["raw_advantage"], size, policy_loss.detach())
            loss = self.with_component_losses(loss, step, log)

        with torch.no_grad():
            log.add("train/policy_loss", policy_loss)
            log.add("train/entropy", entropy)
            log.add("train/kl", losses.masked_mean(ratio - 1 - log_ratio, choosing))
            log.add("train/clip_fraction", losses.masked_mean((ratio - 1).abs() > clip, choosing))
        return loss

    @torch.no_grad()
    def _entropy_weight(self, entropy: Tensor, log: Averages) -> Tensor | float:
        """Return the weight of the entropy bonus, having moved it to keep the entropy above its least."""
        settings = self.settings
        if not settings.least_entropy:
            return settings.entropy
        least = settings.least_entropy * (1 - self.steps / self.budget)
        self.further_entropy_weight.add_(least - entropy, alpha=ENTROPY_RATE).clamp_(0, MOST_FURTHER_WEIGHT)
        weight = settings.entropy + self.further_entropy_weight
        log.add("train/entropy_weight", weight)
        return weight

    @torch.no_grad()
    def _targets(self, rollout: Rollout, log: Averages) -> Targets:
        """Return what `loss` takes as `known`, for the whole rollout."""
        settings = self.settings
        prediction, memory_after = self.predict(rollout, self.critic_memory)
        memory_before = torch.cat([self.critic_memory.unsqueeze(0), memory_after[:-1]])
        self.critic_memory.copy_(memory_before[-1])

        value = self.scale.expand(prediction)
        returns = losses.lambda_returns(
            rollout.reward, value, rollout.terminated, rollout.valid, settings.gamma, settings.gae_lambda
        )
        advantage = returns - value
        valid_returns = returns[rollout.valid]
        self.scale.observe(valid_returns)

        variance = valid_returns.var(correction=0).clamp(min=1e-8)
        log.add("train/explained_variance", 1 - advantage[rollout.valid].var(correction=0) / variance)
        log.add("train/value", value[rollout.valid].mean())
        old_policy = self.distribution_for(self.shape)(rollout.scores, rollout.available)
        return {
            "old_log_prob": old_policy.log_prob(rollout.actions),
            "raw_advantage": advantage,
            "advantage": losses.standardise(advantage, rollout.acting, floor=settings.advantage_floor),
            "target": self.scale.shrink(returns),
            "critic_memory": memory_before,
        }


def _chunk(rows: Tensor, length: int) -> Tensor:
    """[T+1, B, ...] -> [T / length * B, length, ...], without the last row."""
    chunks_per_env = (len(rows) - 1) // length
    return rows[:-1].unflatten(0, (chunks_per_env, length)).transpose(1, 2).flatten(0, 1)


def _take(picked: Tensor, chunks: Tensor) -> Tensor:
    """Return some chunks as a batch: [length, len(picked), ...]."""
    return chunks.index_select(0, picked).transpose(0, 1).contiguous()
