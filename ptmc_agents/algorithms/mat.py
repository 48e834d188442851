"""MAT (Wen et al. 2022): one transformer, with the agents as its sequence, trained by PPO.

Each agent attends to every observation and to the actions of the agents before it, so execution is
centralised. Departure: observations are embedded by the two layers that every algorithm here uses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.algorithms.footprint import part_need
from ptmc_agents.nets.attention import attend
from ptmc_agents.nets.continuous import GaussianHead
from ptmc_agents.nets.flat import FlatNetwork
from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.layers import linear
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import NETWORKS, Overrides, field
from ptmc_agents.trainers.acting import Decision, finite
from ptmc_agents.trainers.memory import Need
from ptmc_agents.trainers.on_policy import OnPolicyLearner
from ptmc_agents.trainers.ppo_settings import PPOSettings
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec

Past = dict[nn.Module, Tensor]  # each attention's keys and values of the agents decoded so far
Draw = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]

# For an encoder block and a decoder block together, in multiples of the width and of its square.
BLOCK_ACTIVATIONS = 16
BLOCK_WEIGHTS = 16
BLOCK_ATTENTIONS = 3


@dataclass(frozen=True)
class MatSettings(PPOSettings):
    """The settings of MAT."""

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


class _Attention(nn.Module):
    """LayerNorm(rows + what they read from a source). If causal, each reads only up to its own place."""

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads = heads
        self.causal = causal
        self.query = linear(width, width, 0.5)
        self.key_value = linear(width, 2 * width, 0.5)
        self.out = linear(width, width, 0.1)
        self.norm = nn.LayerNorm(width)

    def forward(self, rows: Tensor, source: Tensor, past: Past | None) -> Tensor:
        """`rows`, `source` and the result are all [teams, N, width]."""
        query = self.query(rows).unflatten(-1, (self.heads, -1))
        key_value = self.key_value(source).unflatten(-1, (2, self.heads, -1))
        if past is not None:
            if self in past:
                key_value = torch.cat([past[self], key_value], 1)
            past[self] = key_value
        hidden_from_first = query.shape[1] - 1 if self.causal else 0
        read = attend(query, key_value, key_value.shape[1] - hidden_from_first)
        return self.norm(rows + self.out(read.flatten(2)))


class _Block(nn.Module):
    """Self-attention; in the decoder, attention from the encoder's output to that; then an MLP."""

    def __init__(self, width: int, heads: int, decodes: bool) -> None:
        super().__init__()
        self.own = _Attention(width, heads, causal=decodes)
        self.cross = _Attention(width, heads, causal=True) if decodes else None
        self.mlp = nn.Sequential(linear(width, width), nn.GELU(), linear(width, width, 0.1))
        self.norm = nn.LayerNorm(width)

    def forward(self, rows: Tensor, encoded: Tensor | None = None, past: Past | None = None) -> Tensor:
        rows = self.own(rows, rows, past)
        if self.cross is not None:
            rows = self.cross(encoded, rows, past)
        return self.norm(rows + self.mlp(rows))


def _neck(width: int) -> list[nn.Module]:
    """Return the layers that come before a head."""
    return [linear(width, width), nn.GELU(), nn.LayerNorm(width)]


class Transformer(FlatNetwork):
    """MAT's actor. A call runs only the encoder and gives blank scores; `decode` gives the real ones.

    Args:
        shape: The task's sizes.
        settings: `width`, `blocks` and `heads` size the transformer.
        gain: The scale at which the last layer's weights start.
    """

    def __init__(self, shape: Shape, settings: MatSettings, gain: float) -> None:
        super().__init__(shape, settings, Role("actor", shape.n_actions, gain))
        width = settings.width
        encoder_blocks = [_Block(width, settings.heads, decodes=False) for _ in range(settings.blocks)]
        self.encoder = nn.Sequential(nn.LayerNorm(width), *encoder_blocks)
        self.tokens = nn.Parameter(torch.randn(1 + shape.n_actions, width))  # the start, then each action
        self.embed = nn.Sequential(nn.GELU(), nn.LayerNorm(width))
        decoder_blocks = [_Block(width, settings.heads, decodes=True) for _ in range(settings.blocks)]
        self.decoder = nn.ModuleList(decoder_blocks)
        self.neck = nn.Sequential(*_neck(width))
        self.gaussian = GaussianHead(shape, sharing=True) if shape.continuous else None
        self.per_agent |= self.gaussian is not None and self.gaussian.per_agent
        self.rows_apart = False

    @override
    def forward(self, inputs: Inputs) -> Outputs:
        encoded, memory = self.encode(inputs)
        blank_scores = encoded.new_zeros(*encoded.shape[:-1], self.role.outputs)
        return Outputs(blank_scores, encoded, memory)

    @override
    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        embedded, memory = super().encode(inputs)
        return self.encoder(embedded.flatten(0, 1)).view_as(embedded), memory

    def decode(self, encoded: Tensor, tokens: Tensor, past: Past | None = None, first: int = 0) -> Tensor:
        """Return the scores [teams, N, ...] of N consecutive agents.

        Args:
            encoded: Their features, [teams, N, width].
            tokens: What `tokens_after` gives for the agent before each, or zeros for the team's first agent.
            past: What was kept of the agents decoded before these, if any were. It is extended.
            first: The index of the first of them.
        """
        if self.gaussian is None:
            rows = self.embed(self.tokens).index_select(0, tokens.flatten()).view_as(encoded)
        else:
            rows = self.embed(self.tokens[0] + tokens @ self.tokens[1:])
        for block in self.decoder:
            rows = block(rows, encoded, past)
        outputs = self.head(self.neck(rows))
        if self.gaussian is None:
            return outputs
        return self.gaussian(outputs, slice(first, first + encoded.shape[1]))

    def tokens_after(self, actions: Tensor, available: Tensor, first: int = 0) -> Tensor:
        """Return what the next agent is told of each one's action, in the shape of the actions.

        Args:
            actions: Those of N consecutive agents: [teams, N], or [teams, N, A] if they are continuous.
            available: Their masks, [teams, N, A].
            first: The index of the first of them.
        """
        if self.gaussian is None:
            return actions + 1
        return self.gaussian.as_outputs(actions, slice(first, first + actions.shape[1])) * available

    def choose(self, decision: Decision, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        """Return the agents' actions, chosen one after another, and put their scores in the decision.

        Args:
            decision: The teams that are about to act.
            draw: Chooses actions from scores and masks.
            rng: The stream to draw from.
        """
        by_agent = decision.features.transpose(0, 1).contiguous().unsqueeze(2)  # [N, B, 1, width]
        device = by_agent.device
        available = torch.from_numpy(decision.available).to(device)
        if self.gaussian is None:
            tokens = torch.zeros_like(available[:, :1, 0], dtype=torch.int64)
        else:
            tokens = torch.zeros_like(available[:, :1], dtype=torch.float32)
        past = Past()
        scores = []
        actions = []
        for agent, encoded in enumerate(by_agent):
            own = slice(agent, agent + 1)
            scores.append(finite(self.decode(encoded, tokens, past, agent)))
            actions.append(draw(scores[-1], decision.available[:, own], rng))
            tokens = self.tokens_after(torch.from_numpy(actions[-1]).to(device), available[:, own], agent)
        decision.scores = np.concatenate(scores, 1)
        return np.concatenate(actions, 1)


class Mat(OnPolicyLearner):
    """PPO with a `Transformer` as actor. The critic is only a head on that one's encoder."""

    actor: Transformer
    settings: MatSettings
    settings_type = MatSettings
    centralised = True
    needs_team_reward = True

    @classmethod
    @override
    def objection(cls, task: TaskSpec, settings: Any) -> str | None:
        if not settings.sharing:
            return "needs 'sharing': it is one transformer that reads the whole team"
        return super().objection(task, settings)

    @classmethod
    @override
    def make_actor(cls, shape: Shape, settings: MatSettings) -> Network:
        return Transformer(shape, settings, cls.head_gain)

    @override
    def make_critic(self) -> nn.Module:
        width = self.settings.width
        return nn.Sequential(*_neck(width), linear(width, 1, 0.1))

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        weights = settings.blocks * BLOCK_WEIGHTS * settings.width**2
        agent_steps = settings.num_envs * settings.rollout_steps * task.n_agents / settings.minibatches
        per_block = BLOCK_ACTIVATIONS * settings.width + BLOCK_ATTENTIONS * settings.heads * task.n_agents
        activations = agent_steps * settings.blocks * per_block
        transformer = part_need("the transformer", weights, activations, ("blocks", "width", "num_envs"))
        return [*super().memory_needs(task, settings, steps), transformer]

    @override
    def clipped_apart(self) -> list[nn.Module]:
        return []

    @classmethod
    @override
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        assert isinstance(decision.net, Transformer)
        return decision.net.choose(decision, cls.distribution_for(decision.net.shape).play, rng)

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        if self.shape.continuous:
            return self.actor.choose(decision, self.continuous_distribution.sample, self.rng)
        return super().explore(decision)

    @override
    def predict(self, rows: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.actor(rows.inputs)
        return self.value(outputs.features), outputs.memory

    @override
    def evaluate(self, batch: Rollout, critic_memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.actor(batch.inputs).features
        after = self.actor.tokens_after(batch.actions.flatten(0, 1), batch.available.flatten(0, 1))
        tokens = torch.cat([torch.zeros_like(after[:, :1]), after[:, :-1]], 1)
        scores = self.actor.decode(encoded.flatten(0, 1), tokens)
        return scores.unflatten(0, batch.valid.shape), self.value(encoded)

    def value(self, encoded: Tensor) -> Tensor:
        """Return each agent's standardised value [...]. Only `value_share` of its gradient goes further back.

        Args:
            encoded: The actor's features, [..., width].
        """
        damped = encoded.detach().lerp(encoded, self.settings.value_share)
        return self.critic(damped).squeeze(-1)
