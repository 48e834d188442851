"""QPLEX (Wang et al. 2021): each agent's advantage is weighted by the joint action.

So any payoff can be represented, while each agent's greedy action stays the team's.

Departure: on a task that gives agents no state entries of their own, attention keys read observations.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.algorithms.footprint import batch_rows, part_need
from ptmc_agents.nets.layers import mlp, parallel_mlp
from ptmc_agents.settings import field
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.memory import Need
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import TaskSpec, schema

WIDTH = 64
ATTENTION_HEADS = 4
ATTENTION_WIDTH = 32
LOGIT_PENALTY = 0.001
LEAST_WEIGHT = 1e-10  # keeps weights strictly positive


@dataclass(frozen=True)
class QplexSettings(QSettings):
    """The settings of QPLEX."""

    transformation: Literal["plain", "attention", "none"] = field(
        "plain", "how the state scales and shifts each agent's utility"
    )
    advantage_heads: int = field(4, "heads that weight the advantages", 1, 100)
    advantage_layers: int = field(1, "layers in each of those heads", 1, 10)


class _PlainTransformation(nn.Module):
    """Gives each utility's scale |MLP(s)| and shift MLP(s), both [T+1, B, N]."""

    def __init__(self, task: TaskSpec) -> None:
        super().__init__()
        self.w = mlp(task.state.size, WIDTH, task.n_agents)
        self.b = mlp(task.state.size, WIDTH, task.n_agents)

    def forward(self, choice: Choice) -> tuple[Tensor, Tensor]:
        scale = self.w(choice.state).abs() + LEAST_WEIGHT
        return scale, self.b(choice.state)


class _AttentionTransformation(nn.Module):
    """Gives each utility's scale, a softmax over the agents summed over heads, and its shift V(s) / N."""

    own: Tensor  # the state entries of each agent, [N, entries]

    def __init__(self, task: TaskSpec) -> None:
        super().__init__()
        owner = task.state.per_feature("owner")
        entries = [np.flatnonzero(owner == agent) for agent in range(task.n_agents)]
        counts = {len(own) for own in entries}
        self._keys_from_state = len(counts) == 1 and 0 not in counts
        own = np.stack(entries) if self._keys_from_state else np.zeros((1, 1), np.int64)
        self.register_buffer("own", torch.from_numpy(own))
        key_dim = own.shape[1] if self._keys_from_state else task.obs.size
        self.query = parallel_mlp(ATTENTION_HEADS, task.state.size, WIDTH, ATTENTION_WIDTH)
        self.key = nn.Linear(key_dim, ATTENTION_HEADS * ATTENTION_WIDTH, bias=False)
        self.v = mlp(task.state.size, ATTENTION_WIDTH, 1)

    def forward(self, choice: Choice) -> tuple[Tensor, Tensor]:
        features = choice.state[..., self.own] if self._keys_from_state else choice.batch.obs
        # query . (K x) as (query K) . x, which multiplies by K once a team and not once an agent
        key = self.key.weight.unflatten(0, (ATTENTION_HEADS, -1))
        reader = torch.einsum("tbhw,hwf->tbhf", self.query(choice.state), key)
        logits = reader @ features.mT  # [T+1, B, heads, N]
        choice.penalties["qplex/logit_penalty"] = LOGIT_PENALTY * logits.square().mean(-1).sum(-1)
        shares = (logits * ATTENTION_WIDTH**-0.5).softmax(-1)
        scale = shares.sum(-2) + LEAST_WEIGHT
        return scale, self.v(choice.state) / scale.shape[-1]


_TRANSFORMATIONS = {"plain": _PlainTransformation, "attention": _AttentionTransformation, "none": None}


class DuplexMixer(nn.Module):
    """QPLEX's mixer: sum_i (w_i Q_i + b_i) + sum_i (lambda_i(s, a) - 1) A_i.

    The advantage A_i = w_i (Q_i - max Q_i) passes no gradient.

    Args:
        task: What the task declares.
        transformation: How the state gives w and b: "plain", "attention", or "none" for w = 1 and b = 0.
        heads: The number of heads whose sum is lambda.
        layers: The number of layers in each of those heads.
    """

    def __init__(
        self,
        task: TaskSpec,
        transformation: str = QplexSettings.transformation,
        heads: int = QplexSettings.advantage_heads,
        layers: int = QplexSettings.advantage_layers,
    ) -> None:
        super().__init__()
        if transformation not in _TRANSFORMATIONS:
            raise schema.unknown("transformation", transformation, _TRANSFORMATIONS)
        transformation_type = _TRANSFORMATIONS[transformation]
        self.transform = transformation_type(task) if transformation_type else None
        hidden = [WIDTH] * (layers - 1)
        state_dim = task.state.size
        joint_dim = task.n_agents * task.n_actions
        self.key = parallel_mlp(heads, state_dim, *hidden, 1)
        self.by_agent = parallel_mlp(heads, state_dim, *hidden, task.n_agents)
        self.by_action = parallel_mlp(heads, state_dim + joint_dim, *hidden, task.n_agents)

    def forward(self, choice: Choice) -> Tensor:
        """Return the team's value, [T+1, B, 1].

        Args:
            choice: A batch, its Q-values and a joint action for each row.
        """
        utilities = choice.utilities
        scale, shift = self.transform(choice) if self.transform else (1.0, 0.0)
        with torch.no_grad():
            advantage = scale * (utilities - choice.available_q.amax(-1))
        transformed = scale * utilities + shift
        correction = (self._importance(choice) - 1) * advantage
        return (transformed + correction).sum(-1, keepdim=True)

    def _importance(self, choice: Choice) -> Tensor:
        """Return lambda, which is positive: [T+1, B, N]."""
        state = choice.state
        n_actions = choice.q.shape[-1]
        joint_action = nn.functional.one_hot(choice.actions, n_actions).flatten(-2).float()
        agent_gate = self.by_agent(state).sigmoid()  # [T+1, B, heads, N]
        action_gate = self.by_action(torch.cat([state, joint_action], -1)).sigmoid()
        gates = agent_gate * action_gate
        head_weight = self.key(state).abs() + LEAST_WEIGHT
        return (head_weight * gates).sum(-2)


def duplex_need(task: TaskSpec, settings: QplexSettings) -> Need:
    """Return the memory of a `DuplexMixer`'s heads, which are the part that settings can enlarge.

    Args:
        task: What the task declares.
        settings: The learner's settings.
    """
    networks = 3 * settings.advantage_heads
    hidden_layers = settings.advantage_layers - 1
    first_layer = WIDTH if hidden_layers else task.n_agents
    inputs = task.state.size + task.n_agents * task.n_actions
    weights = networks * (inputs * first_layer + hidden_layers * WIDTH**2)
    activations = batch_rows(settings) * networks * (hidden_layers * WIDTH + task.n_agents)
    names = ("advantage_heads", "advantage_layers", "batch_chunks")
    return part_need("the mixer", weights, activations, names)


class Qplex(ReplayLearner):
    """The replay loop with a `DuplexMixer`."""

    settings: QplexSettings
    settings_type = QplexSettings

    @override
    def make_mixer(self) -> nn.Module:
        settings = self.settings
        return DuplexMixer(
            self.task, settings.transformation, settings.advantage_heads, settings.advantage_layers
        )

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        return [*super().memory_needs(task, settings, steps), duplex_need(task, settings)]
