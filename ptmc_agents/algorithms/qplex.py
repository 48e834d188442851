"""QPLEX (Wang et al. 2021): advantages are weighted by the joint action, so any payoff can be represented
while each agent's greedy action stays the team's.

Departure: on a task that gives agents no state entries of their own, attention keys read observations.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.nets.layers import mlp, parallel_mlp
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_envs import TaskSpec
from ptmc_envs.schema import field

WIDTH = 64
ATTENTION_HEADS, ATTENTION_WIDTH, LOGIT_PENALTY = 4, 32, 0.001


@dataclass(frozen=True)
class QplexSettings(QSettings):
    transformation: Literal["plain", "attention", "none"] = field(
        "plain", "how the state scales and shifts each agent's utility"
    )
    advantage_heads: int = field(4, "heads that weight the advantages", 1, 100)
    advantage_layers: int = field(1, "layers in each of those heads", 1, 10)


class Plain(nn.Module):
    """w = |MLP(s)| and b = MLP(s), both [T+1, B, N]."""

    def __init__(self, task: TaskSpec) -> None:
        super().__init__()
        self.w, self.b = (mlp(task.state.size, WIDTH, task.n_agents) for _ in range(2))

    def forward(self, choice: Choice) -> tuple[Tensor, Tensor]:
        return self.w(choice.state).abs() + 1e-10, self.b(choice.state)


class Attention(nn.Module):
    """w sums, over heads, a softmax over the agents; b = V(s) / n."""

    own: Tensor

    def __init__(self, task: TaskSpec) -> None:
        super().__init__()
        owner = task.state.per_feature("owner")
        own = [np.flatnonzero(owner == i) for i in range(task.n_agents)]
        self.keys_from_state = len({len(entries) for entries in own}) == 1 and len(own[0]) > 0
        self.register_buffer("own", torch.from_numpy(np.stack(own if self.keys_from_state else [[0]])))
        features = len(own[0]) if self.keys_from_state else task.obs.size
        self.query = parallel_mlp(ATTENTION_HEADS, task.state.size, WIDTH, ATTENTION_WIDTH)
        self.key = nn.Linear(features, ATTENTION_HEADS * ATTENTION_WIDTH, bias=False)
        self.v = mlp(task.state.size, ATTENTION_WIDTH, 1)

    def forward(self, choice: Choice) -> tuple[Tensor, Tensor]:
        features = choice.state[..., self.own] if self.keys_from_state else choice.batch.obs
        # query . (K x) as (query K) . x, which multiplies by K once a team and not once an agent
        key = self.key.weight.unflatten(0, (ATTENTION_HEADS, -1))
        reader = torch.einsum("tbhw,hwf->tbhf", self.query(choice.state), key)
        logits = reader @ features.mT  # [T+1, B, heads, N]
        choice.penalties["qplex/logit_penalty"] = LOGIT_PENALTY * logits.square().mean(-1).sum(-1)
        w = (logits * ATTENTION_WIDTH**-0.5).softmax(-1).sum(-2) + 1e-10
        return w, self.v(choice.state) / w.shape[-1]


class DuplexMixer(nn.Module):
    """sum_i (w_i Q_i + b_i) + sum_i (lambda_i(s, a) - 1) sg(A_i), where A_i = w_i (Q_i - max Q_i)."""

    def __init__(self, task: TaskSpec, settings: QplexSettings) -> None:
        super().__init__()
        kind = {"plain": Plain, "attention": Attention}.get(settings.transformation)
        self.transform = kind(task) if kind else None
        heads, hidden = settings.advantage_heads, [WIDTH] * (settings.advantage_layers - 1)
        n, state_dim = task.n_agents, task.state.size
        self.key = parallel_mlp(heads, state_dim, *hidden, 1)
        self.by_agent = parallel_mlp(heads, state_dim, *hidden, n)
        self.by_action = parallel_mlp(heads, state_dim + n * task.n_actions, *hidden, n)

    def importance(self, choice: Choice) -> Tensor:
        """lambda, which is positive: [T+1, B, N]."""
        state = choice.state
        joint = nn.functional.one_hot(choice.actions, choice.q.shape[-1]).flatten(-2).float()
        gates = self.by_agent(state).sigmoid() * self.by_action(torch.cat([state, joint], -1)).sigmoid()
        return ((self.key(state).abs() + 1e-10) * gates).sum(-2)

    def forward(self, choice: Choice) -> Tensor:
        utilities = choice.utilities
        w, b = self.transform(choice) if self.transform else (1.0, 0.0)
        with torch.no_grad():
            advantage = w * (utilities - choice.available_q.amax(-1))
        return (w * utilities + b + (self.importance(choice) - 1) * advantage).sum(-1, keepdim=True)


class Qplex(ReplayLearner):
    settings: QplexSettings
    settings_type = QplexSettings

    def make_mixer(self) -> nn.Module:
        return DuplexMixer(self.task, self.settings)
