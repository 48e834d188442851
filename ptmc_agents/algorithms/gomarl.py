"""GoMARL (Zang et al. 2023): agents sort themselves into groups, values are mixed within groups and then
across them, and each agent's Q head is generated from an embedding that its group shapes.

Departures: every possible group's networks exist from the start, so a new group is trained at once.
Regrouping reads 16 of our batches, in place of 4 of 256 episodes.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.nets.headed import HeadedNetwork
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.layers import ParallelLinear, linear, mlp
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import Overrides
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import TaskSpec
from ptmc_envs.schema import field

WIDTH = 32
REGROUP_BATCHES = 16
LASSO_DECAY, LASSO_DECAY_STEPS = 0.96, 100_000
_AUTHORS = dict(lasso=0.005, utility_scale=1.0)


@dataclass(frozen=True)
class GomarlSettings(QSettings):
    regroup_steps: int = field(100_000, "steps between regroupings", 1)
    regroup_share: float = field(
        0.7, "an agent whose weight is below this share of its group's moves on", 0, 1
    )
    lasso: float = field(2e-4, "first weight of the penalty on the active group's mixing weights")
    similarity: float = field(0.005, "weight of the loss that likens embeddings within groups only")
    utility_scale: float = field(10.0, "factor on the utilities as they enter the mixer", 1e-6)

    by_family: ClassVar[Overrides] = {"predator_prey": dict(lr=2e-3), "combat": _AUTHORS}
    presets: ClassVar[Overrides] = {"pymarl": _AUTHORS, "pymarl2": _AUTHORS}


def regrouped(group: np.ndarray, weight: np.ndarray, share: float) -> np.ndarray:
    """In each group of three or more, agents below `share` of its mean weight move to the next group.

    The heaviest agent always stays, so no group is left empty.
    """
    size = np.bincount(group)[group]
    return group + ((size >= 3) & (weight < share * np.bincount(group, weight)[group] / size))


def similarity_loss(embedding: Tensor, group: Tensor) -> Tensor:
    """(cosines across groups - cosines within groups) / n^2, for embeddings [..., N, size]."""
    unit = nn.functional.normalize(embedding, dim=-1)
    sign = torch.where(group == group.unsqueeze(-1), -1.0, 1.0)
    return (unit @ unit.mT * sign).mean((-2, -1))


class GeneratedHeadNet(HeadedNetwork):
    """`head` is the constant term of the linear maps that generate the weights and the bias."""

    def __init__(self, base: Network, settings: GomarlSettings) -> None:
        super().__init__(base)
        shape = base.shape
        gain = base.role.gain
        self.to_embedding = mlp(settings.width, WIDTH, WIDTH)
        self.extra["weights"] = linear(settings.width, len(shape.actions) * WIDTH, gain, bias=False)
        self.extra["bias"] = linear(WIDTH, len(shape.actions), gain, bias=False)

    def embed(self, hidden: Tensor) -> Tensor:
        return self.to_embedding(hidden.detach()).tanh()

    def add_heads(self, scores: Tensor, hidden: Tensor, latent: Tensor | None) -> Tensor:
        with torch.no_grad():
            embedding = self.embed(hidden)
        # (G e) h as (G h) e, which is the same sum with a smaller array in the middle
        per_entry = self.extra["weights"](hidden).unflatten(-1, (-1, WIDTH))
        generated = (per_entry * embedding.unsqueeze(-2)).sum(-1)
        return scores + generated + self.extra["bias"](embedding)


def _agent_generators(n_agents: int, width: int) -> nn.Module:
    return nn.Sequential(
        ParallelLinear(n_agents, width, WIDTH), nn.ReLU(), ParallelLinear(n_agents, WIDTH, WIDTH)
    )


class GroupMixer(nn.Module):
    group: Tensor  # [N]: each agent's
    active: Tensor  # the group whose weights are penalised

    def __init__(self, task: TaskSpec, settings: GomarlSettings) -> None:
        super().__init__()
        self.settings, self.lasso, agents = settings, settings.lasso, range(task.n_agents)
        self.register_buffer("group", torch.zeros(task.n_agents, dtype=torch.int64))
        self.register_buffer("active", torch.zeros(1, dtype=torch.int64))
        self.w1 = _agent_generators(task.n_agents, settings.width)
        self.b1 = nn.ModuleList(nn.Linear(settings.width, WIDTH) for _ in agents)
        self.w2 = nn.ModuleList(mlp(WIDTH, WIDTH, WIDTH) for _ in agents)
        self.b2 = nn.ModuleList(mlp(WIDTH, WIDTH, 1) for _ in agents)
        self.w3, self.b3 = mlp(WIDTH, WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.w4, self.b4 = mlp(task.state.size, WIDTH, WIDTH), mlp(task.state.size, WIDTH, 1)

    def forward(self, choice: Choice) -> Tensor:
        assert isinstance(choice.net, GeneratedHeadNet)
        hidden, embedding = choice.hidden.detach(), choice.net.embed(choice.hidden)
        w1 = self.w1(hidden).abs()  # [T+1, B, N, WIDTH]
        weighted = (self.settings.utility_scale * choice.utilities).unsqueeze(-1) * w1
        team = hidden.new_zeros(())
        for g in range(int(self.group.max()) + 1):
            members = (self.group == g).nonzero().squeeze(1)
            summary = embedding.index_select(-2, members).amax(-2)
            b1 = len(members) * self.b1[g](hidden.index_select(-2, members).mean(-2))
            inner = nn.functional.elu(weighted.index_select(-2, members).sum(-2) + b1)
            value = (inner * self.w2[g](summary).abs()).sum(-1, keepdim=True) + self.b2[g](summary)
            team = team + value * self.w3(summary).abs() + self.b3(summary)
        if torch.is_grad_enabled():
            # The paper halves the TD loss. Doubling the rest keeps its proportions.
            penalised = (w1.mean(-1) * (self.group == self.active)).sum(-1)
            choice.penalties["gomarl/lasso"] = 2 * self.lasso * penalised
            likeness = similarity_loss(embedding, self.group)
            choice.penalties["gomarl/similarity"] = 2 * self.settings.similarity * likeness
        outer = nn.functional.elu(team) * self.w4(choice.state).abs()
        return outer.sum(-1, keepdim=True) + self.b4(choice.state)


class Gomarl(ReplayLearner):
    settings: GomarlSettings
    settings_type = GomarlSettings
    mixer: GroupMixer
    regroupings: Tensor

    @classmethod
    def make_actor(cls, shape: Shape, settings: GomarlSettings) -> Network:
        return GeneratedHeadNet(super().make_actor(shape, settings), settings)

    def make_mixer(self) -> nn.Module:
        self.register_buffer("regroupings", torch.zeros(1, dtype=torch.int64))
        return GroupMixer(self.task, self.settings)

    def side_loss(self, choice: Choice, log: Averages) -> float:
        log.add("gomarl/groups", int(self.mixer.group.max()) + 1)
        return 0.0

    def update(self, rollout: Rollout) -> dict[str, float]:
        s = self.settings
        self.mixer.lasso = s.lasso * LASSO_DECAY ** (self.steps // LASSO_DECAY_STEPS)
        metrics = super().update(rollout)
        if self.steps // s.regroup_steps > self.regroupings:
            self.regroupings.fill_(self.steps // s.regroup_steps)
            self.regroup(self.mean_weights())
        return metrics

    @torch.no_grad()
    def mean_weights(self) -> np.ndarray:
        """Each agent's w1, averaged over replay: [N]."""
        means = []
        for _ in range(REGROUP_BATCHES):
            batch = self.prepared(self.replay.gather(self.draw_slots()))
            means.append(self.mixer.w1(self.actor(batch.inputs).features).abs().mean(-1)[batch.valid])
        return torch.cat(means).mean(0).cpu().numpy()

    @torch.no_grad()
    def regroup(self, weights: np.ndarray) -> None:
        mixer, before = self.mixer, self.mixer.group.cpu().numpy().copy()
        after = regrouped(before, weights, self.settings.regroup_share)
        if (after == before).all():
            return
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.side_rng.integers(2**62)))
            fresh = _agent_generators(len(before), self.settings.width).to(self.device)
        moved = np.flatnonzero(after != before).tolist()
        for own, new in zip(mixer.w1.parameters(), fresh.parameters(), strict=True):
            own[moved] = new[moved]
        mixer.group.copy_(torch.from_numpy(after))
        mixer.active.add_(1).remainder_(int(after.max()) + 1)
        self.copy_targets()
