"""MAT (Wen et al. 2022): one transformer, with the agents as its sequence, trained by PPO.

Each agent attends to every observation and to the actions of the agents before it, so execution is
centralised. Departure: observations are embedded by the two layers that every algorithm here uses.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.nets.agent import AgentNet, Shape
from ptmc_agents.nets.layers import linear
from ptmc_agents.settings import Overrides
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.acting import Turn
from ptmc_agents.trainers.on_policy import OnPolicyLearner, PPOSettings
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError
from ptmc_envs.schema import field


@dataclass(frozen=True)
class MatSettings(PPOSettings):
    blocks: int = field(1, "blocks in the encoder and in the decoder", 1, 16)
    heads: int = field(1, "attention heads; must divide width", 1, 64)

    by_family: ClassVar[Overrides] = {"combat": dict(width=64)}
    presets: ClassVar[Overrides] = {
        "mat-paper": dict(
            PPOSettings.presets["mappo-paper"],
            network="mlp",
            num_envs=32,
            rollout_steps=100,
            epochs=15,
            clip=0.05,
        )
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise InputError(f"'heads' ({self.heads}) must divide 'width' ({self.width})")


class Attention(nn.Module):
    """LayerNorm(x + what x reads from `source`), both [teams, N, width]. Causal: only up to its own place."""

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.query, self.key_value = linear(width, width, 0.5), linear(width, 2 * width, 0.5)
        self.out, self.norm = linear(width, width, 0.1), nn.LayerNorm(width)

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        parts = self.query(x), *self.key_value(source).chunk(2, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        # Written out, because on a CPU the fused attention is several times slower for so short a sequence.
        logits = query @ key.mT * query.shape[-1] ** -0.5
        if self.causal:
            logits = logits + logits.new_full(logits.shape[-2:], -torch.inf).triu(1)
        read = logits.softmax(-1) @ value
        return self.norm(x + self.out(read.transpose(1, 2).flatten(2)))


class Block(nn.Module):
    """Self-attention; in the decoder, attention from the encoder's output to that; then an MLP."""

    def __init__(self, width: int, heads: int, decodes: bool) -> None:
        super().__init__()
        self.own = Attention(width, heads, decodes)
        self.cross = Attention(width, heads, True) if decodes else None
        self.mlp = nn.Sequential(linear(width, width), nn.GELU(), linear(width, width, 0.1))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, encoded: Tensor | None = None) -> Tensor:
        x = self.own(x, x)
        if self.cross is not None:
            x = self.cross(encoded, x)
        return self.norm(x + self.mlp(x))


def _neck(width: int) -> list[nn.Module]:
    return [linear(width, width), nn.GELU(), nn.LayerNorm(width)]


class Transformer(AgentNet):
    def __init__(self, shape: Shape, settings: MatSettings, gain: float) -> None:
        super().__init__(shape, settings, len(shape.actions), gain)
        width, sizes = settings.width, (settings.width, settings.heads)
        blocks = range(settings.blocks)
        self.encoder = nn.Sequential(nn.LayerNorm(width), *(Block(*sizes, False) for _ in blocks))
        self.tokens = nn.Parameter(torch.randn(1 + len(shape.actions), width))  # the start, then each action
        self.embed = nn.Sequential(nn.GELU(), nn.LayerNorm(width))
        self.decoder = nn.ModuleList(Block(*sizes, True) for _ in blocks)
        self.neck = nn.Sequential(*_neck(width))

    def encode(self, *inputs: Any) -> tuple[Tensor, Tensor]:
        hidden, memories = super().encode(*inputs)
        return self.encoder(hidden.flatten(0, 1)).view_as(hidden), memories

    def decode(self, encoded: Tensor, actions: Tensor) -> Tensor:
        """Logits [teams, N, A]. Agent i's depend on the `actions` [teams, N] before i only."""
        preceding = nn.functional.pad(actions[:, :-1] + 1, (1, 0))
        x = nn.functional.embedding(preceding, self.embed(self.tokens))
        for block in self.decoder:
            x = block(x, encoded)
        return self.head(self.neck(x))


class Mat(OnPolicyLearner):
    actor: Transformer
    settings_type = MatSettings
    no_tacit = "each agent's policy depends on the others' observations and actions, and a tacit one does not"

    @classmethod
    def make_actor(cls, shape: Shape, settings: MatSettings) -> AgentNet:
        return Transformer(shape, settings, cls.head_gain)

    def make_critic(self) -> nn.Module:
        """Only a head: it reads the actor's encoder."""
        return nn.Sequential(*_neck(self.settings.width), linear(self.settings.width, 1, 0.1))

    def clipped_apart(self) -> list[nn.Module]:
        return []

    @staticmethod
    def exploit(turn: Turn, rng: np.random.Generator) -> np.ndarray:
        assert isinstance(turn.net, Transformer)
        actions = np.zeros_like(turn.available[..., 0], np.int64)
        for i in range(actions.shape[1]):
            so_far = torch.from_numpy(actions[:, : i + 1]).to(turn.hidden.device)
            turn.scores = acting.finite(turn.net.decode(turn.hidden[:, : i + 1], so_far))
            actions[:, i] = acting.sample(turn.scores[:, i], turn.available[:, i], rng)
        return actions

    def predict(self, rows: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded, memories = self.actor.encode(*rows.inputs)
        return self.critic(encoded).squeeze(-1), memories

    def evaluate(self, batch: Rollout, critic_memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded, _ = self.actor.encode(*batch.inputs)
        logits = self.actor.decode(encoded.flatten(0, 1), batch.actions.flatten(0, 1))
        return logits.unflatten(0, batch.valid.shape), self.critic(encoded).squeeze(-1)
