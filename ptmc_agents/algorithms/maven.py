"""MAVEN (Mahajan et al. 2019): QMIX whose team draws a latent for each episode and commits to it.

A discriminator, which must tell the latent from the behaviour, keeps the modes apart.

Departures: the discriminator reads the part of an episode that lies in one chunk. The mixer is QMIX's.
The latent policy is trained on standardised returns, with importance weights and an entropy bonus: the
authors' loss has no minimum where returns are negative. Evaluation plays that policy's likeliest latent.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.footprint import batch_rows, part_need
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.nets.distributions import Categorical
from ptmc_agents.nets.headed import HeadedNetwork
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.layers import ParallelLinear, mlp, unroll
from ptmc_agents.nets.scaling import FeatureScale
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import field
from ptmc_agents.trainers.acting import finite
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.memory import Need
from ptmc_envs import TaskSpec

GRU_WIDTH = 32
DISCRIMINATOR_WIDTH = 64
POLICY_WIDTH = 128
KEPT_EPISODES = 512  # that the latent policy learns from


@dataclass(frozen=True)
class MavenSettings(QmixSettings):
    """The settings of MAVEN."""

    latents: int = field(4, "values of the latent", 2, 256)
    mi_weight: float = field(0.01, "weight of the discriminator's loss, which also reaches the agents")
    latent_entropy: float = field(0.5, "weight of the latent policy's entropy, against standardised returns")


class LatentHeadNet(HeadedNetwork):
    """Q_i = W(z, i) h_i, with W linear in the one-hots of the latent z and the agent i.

    Args:
        base: The shared network. Its scores are the constant term of W.
        latents: The number of values of the latent.

    Attributes:
        best: The latent that evaluation plays, as a one-hot.
    """

    best: Tensor

    def __init__(self, base: Network, latents: int) -> None:
        super().__init__(base)
        shape = base.shape
        width = base.settings.width
        self.per_agent = True
        self.latent_size = latents
        self.extra["agent"] = ParallelLinear(shape.n_agents, width, shape.n_actions, base.role.gain)
        self.extra["latent"] = self.head_layer(width, latents * shape.n_actions)
        self.register_buffer("best", torch.eye(latents)[0].clone())

    @override
    def add_heads(self, scores: Tensor, features: Tensor, latent: Tensor | None) -> Tensor:
        latent = self.best if latent is None else latent
        by_latent = self.extra["latent"](features).unflatten(-1, (self.latent_size, -1))  # [..., N, Z, A]
        chosen = (by_latent * latent[..., None, :, None]).sum(-2)
        return scores + self.extra["agent"](features) + chosen

    def evaluate_with(self, latent: Tensor) -> None:
        """Choose the latent that evaluation plays.

        Args:
            latent: Its index.
        """
        self.best.copy_(nn.functional.one_hot(latent, self.latent_size))


class Discriminator(nn.Module):
    """Tells the latent from the agents' softmax policies and the states along an episode.

    Args:
        task: What the task declares.
        latents: The number of values of the latent.
    """

    def __init__(self, task: TaskSpec, latents: int) -> None:
        super().__init__()
        hidden = [DISCRIMINATOR_WIDTH] * 3
        self.cell = nn.GRUCell(task.n_agents * task.n_actions + task.state.size, GRU_WIDTH)
        self.head = mlp(GRU_WIDTH, *hidden, latents)

    def forward(self, choice: Choice) -> Tensor:
        """Return the mean cross-entropy of the latent, at the last step of each episode or chunk.

        Args:
            choice: A batch and its Q-values.
        """
        batch = choice.batch
        policies = choice.available_q.softmax(-1).flatten(-2)
        seen = torch.cat([policies, choice.state], -1).unsqueeze(-2)  # the team as a single agent
        blank = seen.new_zeros(seen.shape[1], 1, GRU_WIDTH)
        memory = unroll(self.cell, seen, batch.first, blank)
        is_last = batch.valid & ~batch.valid.roll(-1, 0)
        log_odds = self.head(memory[is_last][:, 0]).log_softmax(-1)
        log_true = (log_odds * batch.latent[is_last]).sum(-1)
        return -losses.row_mean(log_true)


class LatentPolicy(nn.Module):
    """pi(z | s_0), and the episodes that it learns from.

    States are kept as the task gave them and scaled when they are read, since a running scale moves.

    Args:
        state_dim: The size of the state.
        latents: The number of values of the latent.
        num_envs: The number of episodes that run side by side.

    Attributes:
        running: For each environment, its episode's first state, z and log pi(z).
        finished: A ring of such rows, each followed by the episode's return.
        count: The number of episodes that have ever finished.
    """

    running: Tensor
    finished: Tensor
    count: Tensor

    def __init__(self, state_dim: int, latents: int, num_envs: int) -> None:
        super().__init__()
        self.net = mlp(state_dim, POLICY_WIDTH, latents)
        self.register_buffer("running", torch.zeros(num_envs, state_dim + 2))
        self.register_buffer("finished", torch.zeros(KEPT_EPISODES, state_dim + 3))
        self.episodes = 0  # that have ended; `count` is the same number, where checkpoints find it
        self.register_buffer("count", torch.zeros(1, dtype=torch.int64))

    @torch.no_grad()
    def begin(
        self, envs: np.ndarray, states: np.ndarray, scale: FeatureScale, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the latents [E] of episodes that begin.

        Args:
            envs: Their environments, [E].
            states: Their first states, unscaled, [E, state_dim].
            scale: The learner's scale of states.
            rng: The stream to draw from.
        """
        log_odds = finite(self._log_odds(self.running.new_tensor(states), scale))
        latents = Categorical.sample(log_odds, np.ones(log_odds.shape, bool), rng)
        log_drawn = log_odds[np.arange(len(latents)), latents]
        rows = np.column_stack([states, latents, log_drawn])
        self.running[envs.tolist()] = self.running.new_tensor(rows)
        return latents

    def end(self, envs: np.ndarray, returns: np.ndarray) -> None:
        """Keep episodes that have ended.

        Args:
            envs: Their environments, [E].
            returns: Their returns, [E].
        """
        for env, total in zip(envs, returns, strict=True):
            row = self.finished[self.episodes % KEPT_EPISODES]
            row[:-1] = self.running[env]
            row[-1] = total
            self.episodes += 1
        self.count.fill_(self.episodes)

    @override
    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self.episodes = int(self.count)

    def loss(self, scale: FeatureScale, entropy_weight: float) -> tuple[Tensor, Tensor]:
        """Return the policy-gradient loss on the kept episodes, and the mean probability of each latent.

        Args:
            scale: The learner's scale of states.
            entropy_weight: The weight of the entropy bonus.
        """
        rows = self.finished[: self.episodes]
        latents, log_drawn, returns = rows[:, -3:].unbind(1)
        log_odds = self._log_odds(rows[:, :-3], scale)
        advantage = losses.standardise(returns, torch.ones_like(returns))
        ratio = (losses.pick(log_odds, latents.long()) - log_drawn).exp()
        entropy = -(log_odds.exp() * log_odds).sum(-1)
        objective = ratio * advantage + entropy_weight * entropy
        return -objective.mean(), log_odds.detach().exp().mean(0)

    def _log_odds(self, states: Tensor, scale: FeatureScale) -> Tensor:
        return self.net(scale(states)).log_softmax(-1)


class Maven(Qmix):
    """QMIX with a `LatentHeadNet` as actor, a `Discriminator` and a `LatentPolicy`."""

    actor: LatentHeadNet
    settings: MavenSettings
    settings_type = MavenSettings

    @classmethod
    @override
    def make_actor(cls, shape: Shape, settings: MavenSettings) -> Network:
        return LatentHeadNet(super().make_actor(shape, settings), settings.latents)

    @override
    def build(self) -> None:
        super().build()
        settings = self.settings
        self.side["discriminator"] = Discriminator(self.task, settings.latents)
        self.side["policy"] = LatentPolicy(self.task.state.size, settings.latents, settings.num_envs)

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        weights = settings.width * task.n_actions * (settings.latents + task.n_agents)
        activations = batch_rows(settings) * task.n_agents * task.n_actions * settings.latents
        heads = part_need("the head of the latents", weights, activations, ("latents", "batch_chunks"))

        weights = task.state.size * (POLICY_WIDTH + 3 * GRU_WIDTH)
        activations = task.state.size * (KEPT_EPISODES + settings.num_envs + batch_rows(settings))
        helpers = part_need("the discriminator", weights, activations, ("batch_chunks", "num_envs"))
        return [*super().memory_needs(task, settings, steps), heads, helpers]

    @property
    def latent_policy(self) -> LatentPolicy:
        """What draws each episode's latent."""
        return self.side["policy"]  # type: ignore[return-value]

    @override
    def notice(self, now: dict[str, np.ndarray]) -> None:
        ended = np.flatnonzero(now["ended"])
        self.latent_policy.end(ended, now["return"][ended])
        begun = np.flatnonzero(now["first"])
        if len(begun):
            latents = self.latent_policy.begin(begun, now["state"][begun], self.state_scale, self.side_rng)
            now["latent"][begun] = np.eye(self.settings.latents)[latents]

    @override
    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        cross_entropy = self.side["discriminator"](choice)
        log.add("maven/cross_entropy", cross_entropy)
        loss = self.settings.mi_weight * cross_entropy
        if self.latent_policy.episodes:
            policy_loss, odds = self.latent_policy.loss(self.state_scale, self.settings.latent_entropy)
            self.actor.evaluate_with(odds.argmax())
            log.add("maven/best_latent_odds", odds.max())
            loss = loss + policy_loss
        return loss
