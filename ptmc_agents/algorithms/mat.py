"""MAT (Wen et al. 2022): one transformer, with the agents as its sequence, trained by PPO.

Each agent attends to every observation and to the actions of the agents before it, so execution is
centralised. Departure: observations are embedded by the two layers that every algorithm here uses.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.nets.attention import attend
from ptmc_agents.nets.distributions import Categorical
from ptmc_agents.nets.flat import FlatNetwork
from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.layers import linear
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import NETWORKS, Overrides
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.on_policy import OnPolicyLearner
from ptmc_agents.trainers.ppo_settings import PPOSettings
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError
from ptmc_envs.schema import field

Past = dict[nn.Module, Tensor]  # each attention's keys and values of the agents decoded so far


@dataclass(frozen=True)
class MatSettings(PPOSettings):
    blocks: int = field(1, "blocks in the encoder and in the decoder", 1, 16)
    heads: int = field(1, "attention heads; must divide width", 1, 64)
    value_share: float = field(1.0, "share of the value loss's gradient that reaches the encoder", 0, 1)

    by_family: ClassVar[Overrides] = {
        "predator_prey": dict(
            num_envs=128,
            rollout_steps=16,
            epochs=2,
            minibatches=8,
            gamma=0.95,
            gae_lambda=0.8,
            entropy=0.01,
            value_share=0.03,
        ),
        "combat": dict(
            width=64,
            epochs=3,
            minibatches=8,
            lr=7e-4,
            gamma=0.99,
            gae_lambda=0.9,
            entropy=0.01,
            value_share=0.3,
        ),
    }
    presets: ClassVar[Overrides] = {
        "mat-paper": dict(
            PPOSettings.presets["mappo-paper"],
            network="mlp",
            num_envs=32,
            rollout_steps=100,
            epochs=15,
            clip=0.05,
            value_share=1.0,
        )
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network not in NETWORKS:
            raise InputError(f"mat is a network of its own, so it cannot use the network {self.network!r}")
        if self.width % self.heads:
            raise InputError(f"'heads' ({self.heads}) must divide 'width' ({self.width})")


class Attention(nn.Module):
    """LayerNorm(x + what x reads from `source`), both [teams, N, width]. Causal: only up to its own place."""

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.query, self.key_value = linear(width, width, 0.5), linear(width, 2 * width, 0.5)
        self.out, self.norm = linear(width, width, 0.1), nn.LayerNorm(width)

    def forward(self, x: Tensor, source: Tensor, past: Past | None) -> Tensor:
        query = self.query(x).unflatten(-1, (self.heads, -1))
        key_value = self.key_value(source).unflatten(-1, (2, self.heads, -1))
        if past is not None:
            key_value = past[self] = torch.cat([past[self], key_value], 1) if self in past else key_value
        first = key_value.shape[1] - (query.shape[1] - 1) * self.causal
        return self.norm(x + self.out(attend(query, key_value, first).flatten(2)))


class Block(nn.Module):
    """Self-attention; in the decoder, attention from the encoder's output to that; then an MLP."""

    def __init__(self, width: int, heads: int, decodes: bool) -> None:
        super().__init__()
        self.own = Attention(width, heads, decodes)
        self.cross = Attention(width, heads, True) if decodes else None
        self.mlp = nn.Sequential(linear(width, width), nn.GELU(), linear(width, width, 0.1))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, encoded: Tensor | None = None, past: Past | None = None) -> Tensor:
        x = self.own(x, x, past)
        if self.cross is not None:
            x = self.cross(encoded, x, past)
        return self.norm(x + self.mlp(x))


def _neck(width: int) -> list[nn.Module]:
    return [linear(width, width), nn.GELU(), nn.LayerNorm(width)]


class Transformer(FlatNetwork):
    def __init__(self, shape: Shape, settings: MatSettings, gain: float) -> None:
        super().__init__(shape, settings, Role("actor", shape.n_actions, gain))
        width, sizes = settings.width, (settings.width, settings.heads)
        blocks = range(settings.blocks)
        self.encoder = nn.Sequential(nn.LayerNorm(width), *(Block(*sizes, False) for _ in blocks))
        self.tokens = nn.Parameter(torch.randn(1 + len(shape.actions), width))  # the start, then each action
        self.embed = nn.Sequential(nn.GELU(), nn.LayerNorm(width))
        self.decoder = nn.ModuleList(Block(*sizes, True) for _ in blocks)
        self.neck = nn.Sequential(*_neck(width))

    def forward(self, inputs: Inputs) -> Outputs:
        """The scores are blank: `decode` gives them, agent by agent."""
        encoded, memories = self.encode(inputs)
        return Outputs(encoded.new_zeros(*encoded.shape[:-1], self.role.outputs), encoded, memories)

    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        hidden, memories = super().encode(inputs)
        return self.encoder(hidden.flatten(0, 1)).view_as(hidden), memories

    def decode(self, encoded: Tensor, tokens: Tensor, past: Past | None = None) -> Tensor:
        """Logits [teams, N, A] from `tokens` [teams, N]: 0 for the first agent, else 1 + the action before.

        With `past`, which it extends, the N agents follow those decoded already.
        """
        x = self.embed(self.tokens).index_select(0, tokens.flatten()).view_as(encoded)
        for block in self.decoder:
            x = block(x, encoded, past)
        return self.head(self.neck(x))


class Mat(OnPolicyLearner):
    actor: Transformer
    settings: MatSettings
    settings_type = MatSettings
    centralised = True

    @classmethod
    def make_actor(cls, shape: Shape, settings: MatSettings) -> Network:
        return Transformer(shape, settings, cls.head_gain)

    def make_critic(self) -> nn.Module:
        """Only a head: it reads the actor's encoder."""
        return nn.Sequential(*_neck(self.settings.width), linear(self.settings.width, 1, 0.1))

    def clipped_apart(self) -> list[nn.Module]:
        return []

    @classmethod
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        assert isinstance(decision.net, Transformer)
        decision.scores = np.empty(decision.available.shape, np.float32)
        actions = np.zeros(decision.available.shape[:2], np.int64)
        tokens, past = np.zeros_like(actions[:, :1]), Past()
        for i, encoded in enumerate(decision.features.transpose(0, 1).contiguous().unsqueeze(2)):
            logits = decision.net.decode(encoded, torch.from_numpy(tokens).to(encoded.device), past)
            decision.scores[:, i] = acting.finite(logits)[:, 0]
            actions[:, i] = Categorical.sample(decision.scores[:, i], decision.available[:, i], rng)
            tokens = actions[:, i, None] + 1
        return actions

    def predict(self, rows: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded, memories = self.actor.encode(rows.inputs)
        return self.value(encoded), memories

    def evaluate(self, batch: Rollout, critic_memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded, _ = self.actor.encode(batch.inputs)
        tokens = nn.functional.pad(batch.actions[..., :-1] + 1, (1, 0))
        logits = self.actor.decode(encoded.flatten(0, 1), tokens.flatten(0, 1))
        return logits.unflatten(0, batch.valid.shape), self.value(encoded)

    def value(self, encoded: Tensor) -> Tensor:
        return self.critic(encoded.detach().lerp(encoded, self.settings.value_share)).squeeze(-1)
