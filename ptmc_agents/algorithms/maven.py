"""MAVEN (Mahajan et al. 2019): QMIX whose team draws a latent for each episode and commits to it. A
discriminator, which must tell the latent from the behaviour, keeps the modes apart.

Departures: the discriminator reads the part of an episode that lies in one chunk. The mixer is QMIX's.
The latent policy is trained on standardised returns, with importance weights and an entropy bonus: the
authors' loss has no minimum where returns are negative. Evaluation plays that policy's likeliest latent.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.nets.distributions import Categorical
from ptmc_agents.nets.headed import HeadedNetwork
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.layers import ParallelLinear, linear, mlp, unroll
from ptmc_agents.nets.shape import Shape
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_envs import TaskSpec
from ptmc_envs.schema import field

GRU_WIDTH, WIDTH, POLICY_WIDTH = 32, 64, 128
EPISODES = 512  # that the latent policy learns from


@dataclass(frozen=True)
class MavenSettings(QmixSettings):
    latents: int = field(4, "values of the latent", 2, 256)
    mi_weight: float = field(0.01, "weight of the discriminator's loss, which also reaches the agents")
    latent_entropy: float = field(0.5, "weight of the latent policy's entropy, against standardised returns")


class LatentHeadNet(HeadedNetwork):
    """Q_i = W(z, i) h_i with W linear in both one-hots; `head` is its constant term."""

    best: Tensor

    def __init__(self, base: Network, settings: MavenSettings) -> None:
        super().__init__(base)
        shape = base.shape
        gain = base.role.gain
        self.per_agent, self.latent_size = True, settings.latents
        self.extra["agent"] = ParallelLinear(shape.n_agents, settings.width, len(shape.actions), gain)
        self.extra["latent"] = linear(settings.width, settings.latents * len(shape.actions), gain)
        self.register_buffer("best", torch.eye(settings.latents)[0].clone())

    def add_heads(self, scores: Tensor, hidden: Tensor, latent: Tensor | None) -> Tensor:
        latent = self.best if latent is None else latent
        by_latent = self.extra["latent"](hidden).unflatten(-1, (self.latent_size, -1))
        chosen = (by_latent * latent[..., None, :, None]).sum(-2)
        return scores + self.extra["agent"](hidden) + chosen


class Discriminator(nn.Module):
    def __init__(self, task: TaskSpec, latents: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(task.n_agents * task.n_actions + task.state.size, GRU_WIDTH)
        self.head = mlp(GRU_WIDTH, WIDTH, WIDTH, WIDTH, latents)

    def forward(self, choice: Choice) -> Tensor:
        """The cross-entropy of the latent, at the last step of each episode or chunk."""
        batch = choice.batch
        seen = torch.cat([choice.available_q.softmax(-1).flatten(-2), choice.state], -1).unsqueeze(-2)
        memory = unroll(self.cell, seen, batch.first, seen.new_zeros(seen.shape[1], 1, GRU_WIDTH))
        last = batch.valid & ~batch.valid.roll(-1, 0)
        return -losses.row_mean((self.head(memory[last][:, 0]).log_softmax(-1) * batch.latent[last]).sum(-1))


class LatentPolicy(nn.Module):
    """pi(z | s_0), and the episodes that it learns from: each a row of s_0, z, log pi(z) and the return."""

    running: Tensor
    finished: Tensor
    count: Tensor

    def __init__(self, state_dim: int, settings: MavenSettings) -> None:
        super().__init__()
        self.net = mlp(state_dim, POLICY_WIDTH, settings.latents)
        self.register_buffer("running", torch.zeros(settings.num_envs, state_dim + 2))
        self.register_buffer("finished", torch.zeros(EPISODES, state_dim + 3))
        self.register_buffer("count", torch.zeros(1, dtype=torch.int64))

    @torch.no_grad()
    def begin(self, envs: np.ndarray, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        log_odds = acting.finite(self.net(self.running.new_tensor(state)).log_softmax(-1))
        z = Categorical.sample(log_odds, np.ones(log_odds.shape, bool), rng)
        rows = np.column_stack([state, z, log_odds[np.arange(len(z)), z]])
        self.running[envs.tolist()] = self.running.new_tensor(rows)
        return z

    def end(self, envs: np.ndarray, returns: np.ndarray) -> None:
        for env, total in zip(envs, returns, strict=True):
            row = self.finished[int(self.count) % EPISODES]
            row[:-1], row[-1] = self.running[env], total
            self.count += 1

    def loss(self, entropy_weight: float) -> tuple[Tensor, Tensor]:
        """The policy-gradient loss, and the mean probability of each latent."""
        rows = self.finished[: int(self.count)]
        z, log_old, returns = rows[:, -3:].unbind(1)
        log_odds = self.net(rows[:, :-3]).log_softmax(-1)
        advantage = losses.standardise(returns, torch.ones_like(returns))
        ratio = (losses.pick(log_odds, z.long()) - log_old).exp()
        entropy = -(log_odds.exp() * log_odds).sum(-1)
        return -(ratio * advantage + entropy_weight * entropy).mean(), log_odds.detach().exp().mean(0)


class Maven(Qmix):
    actor: LatentHeadNet
    settings: MavenSettings
    settings_type = MavenSettings

    @classmethod
    def make_actor(cls, shape: Shape, settings: MavenSettings) -> Network:
        return LatentHeadNet(super().make_actor(shape, settings), settings)

    def build(self) -> None:
        super().build()
        self.side["discriminator"] = Discriminator(self.task, self.settings.latents)
        self.side["policy"] = LatentPolicy(self.task.state.size, self.settings)

    @property
    def latent_policy(self) -> LatentPolicy:
        return self.side["policy"]  # type: ignore[return-value]

    def notice(self, now: dict[str, np.ndarray]) -> None:
        ended, first = np.flatnonzero(now["ended"]), np.flatnonzero(now["first"])
        self.latent_policy.end(ended, now["return"][ended])
        if len(first):
            z = self.latent_policy.begin(first, now["state"][first], self.side_rng)
            now["latent"][first] = np.eye(self.settings.latents)[z]

    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        s, cross_entropy = self.settings, self.side["discriminator"](choice)
        log.add("maven/cross_entropy", cross_entropy)
        loss = s.mi_weight * cross_entropy
        if self.latent_policy.count:
            policy_loss, odds = self.latent_policy.loss(s.latent_entropy)
            self.actor.best.copy_(nn.functional.one_hot(odds.argmax(), s.latents))
            log.add("maven/best_latent_odds", odds.max())
            loss = loss + policy_loss
        return loss
