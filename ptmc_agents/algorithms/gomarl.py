"""GoMARL (Zang et al. 2023): agents sort themselves into groups.

Values are mixed within groups and then across them. Each agent's Q head is generated from an embedding
that its group shapes.

Departures: every possible group's networks exist from the start, so a new group is trained at once.
Regrouping reads 16 of our batches, in place of 4 of 256 episodes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.algorithms.footprint import batch_rows, part_need
from ptmc_agents.nets.headed import HeadedNetwork
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.layers import ParallelLinear, mlp
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import Overrides, field
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.memory import Need
from ptmc_agents.trainers.q_settings import QSettings
from ptmc_agents.trainers.replay import ReplayLearner
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import InputError, TaskSpec

WIDTH = 32
REGROUP_BATCHES = 16
SMALLEST_GROUP_THAT_SPLITS = 3
LASSO_DECAY = 0.96
LASSO_DECAY_STEPS = 100_000
_AUTHORS = dict(lasso=0.005, utility_scale=1.0)


@dataclass(frozen=True)
class GomarlSettings(QSettings):
    """The settings of GoMARL."""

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
    """Return each agent's new group [N]. The heaviest agent always stays, so no group is left empty.

    Args:
        group: Each agent's group, [N].
        weight: Each agent's mean mixing weight, [N].
        share: In a group of three or more, agents below this share of its mean weight move to the next.
    """
    size = np.bincount(group)[group]
    total_weight = np.bincount(group, weight)[group]
    is_light = weight < share * total_weight / size
    return group + (is_light & (size >= SMALLEST_GROUP_THAT_SPLITS))


def similarity_loss(embedding: Tensor, group: Tensor) -> Tensor:
    """Return (the cosines across groups - the cosines within groups) / N^2, as [...].

    Args:
        embedding: [..., N, size].
        group: Each agent's group, [N].
    """
    unit = nn.functional.normalize(embedding, dim=-1)
    sign = torch.where(group == group.unsqueeze(-1), -1.0, 1.0)
    return (unit @ unit.mT * sign).mean((-2, -1))


class GeneratedHeadNet(HeadedNetwork):
    """A Q-network whose last layer's weights and bias are linear in each agent's embedding.

    Args:
        base: The shared network. Its scores are the constant term of those linear maps.
    """

    def __init__(self, base: Network) -> None:
        super().__init__(base)
        width = base.settings.width
        n_actions = base.shape.n_actions
        if base.settings.sharing:
            self.to_embedding = mlp(width, WIDTH, WIDTH)
        else:
            n_agents = base.shape.n_agents
            self.to_embedding = nn.Sequential(
                ParallelLinear(n_agents, width, WIDTH), nn.ReLU(), ParallelLinear(n_agents, WIDTH, WIDTH)
            )
        self.extra["weights"] = self.head_layer(width, n_actions * WIDTH, bias=False)
        self.extra["bias"] = self.head_layer(WIDTH, n_actions, bias=False)

    def embed(self, features: Tensor) -> Tensor:
        """Return each agent's embedding, [..., N, 32]. No gradient reaches the features.

        Args:
            features: [..., N, width].
        """
        return self.to_embedding(features.detach()).tanh()

    @override
    def add_heads(self, scores: Tensor, features: Tensor, latent: Tensor | None) -> Tensor:
        with torch.no_grad():
            embedding = self.embed(features)
        # (G e) h as (G h) e, which is the same sum with a smaller array in the middle
        per_entry = self.extra["weights"](features).unflatten(-1, (-1, WIDTH))
        generated = (per_entry * embedding.unsqueeze(-2)).sum(-1)
        return scores + generated + self.extra["bias"](embedding)


class GroupMixer(nn.Module):
    """GoMARL's mixer: a monotone mix within each group, and another across the groups.

    It reads the embeddings of GoMARL's actor, so it belongs in a subclass of `Gomarl`.

    Args:
        task: What the task declares.
        settings: `width`, `utility_scale`, `lasso` and `similarity` are read.

    Attributes:
        group: Each agent's group, [N].
        active: The group whose mixing weights are penalised.
        lasso: The present weight of that penalty.
    """

    group: Tensor
    active: Tensor

    def __init__(self, task: TaskSpec, settings: GomarlSettings) -> None:
        super().__init__()
        self._settings = settings
        self.lasso = settings.lasso
        self.register_buffer("group", torch.zeros(task.n_agents, dtype=torch.int64))
        self.n_groups = 1
        self.register_buffer("active", torch.zeros(1, dtype=torch.int64))
        possible_groups = range(task.n_agents)
        self.w1 = _agent_generators(task.n_agents, settings.width)
        self.b1 = nn.ModuleList(nn.Linear(settings.width, WIDTH) for _ in possible_groups)
        self.w2 = nn.ModuleList(mlp(WIDTH, WIDTH, WIDTH) for _ in possible_groups)
        self.b2 = nn.ModuleList(mlp(WIDTH, WIDTH, 1) for _ in possible_groups)
        self.w3 = mlp(WIDTH, WIDTH, WIDTH)
        self.b3 = nn.Linear(WIDTH, WIDTH)
        self.w4 = mlp(task.state.size, WIDTH, WIDTH)
        self.b4 = mlp(task.state.size, WIDTH, 1)

    @override
    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self.assign(self.group.tolist())

    def assign(self, group: list[int]) -> None:
        """Put the agents into groups. Their number stays on the CPU, so `forward` never waits for it.

        Args:
            group: Each agent's group, [N].
        """
        self.group.copy_(torch.tensor(group))
        self.n_groups = max(group) + 1

    def agent_weights(self, features: Tensor) -> Tensor:
        """Return the weights with which each agent's utility enters its group, [..., N, 32].

        Args:
            features: The Q-network's, [..., N, width].
        """
        return self.w1(features).abs()

    def forward(self, choice: Choice) -> Tensor:
        """Return the team's value, [T+1, B, 1]. In training, add the two penalties to `choice`.

        Args:
            choice: A batch, its Q-values and a joint action for each row.
        """
        if not isinstance(choice.net, GeneratedHeadNet):
            raise InputError(
                "GroupMixer reads the embeddings of GoMARL's actor; use it in a subclass of Gomarl"
            )
        features = choice.hidden.detach()
        embedding = choice.net.embed(features)
        weights = self.agent_weights(features)
        weighted = (self._settings.utility_scale * choice.utilities).unsqueeze(-1) * weights

        team = features.new_zeros(())
        for group in range(self.n_groups):
            members = (self.group == group).nonzero().squeeze(1)
            summary = embedding.index_select(-2, members).amax(-2)
            bias = len(members) * self.b1[group](features.index_select(-2, members).mean(-2))
            inner = nn.functional.elu(weighted.index_select(-2, members).sum(-2) + bias)
            value = (inner * self.w2[group](summary).abs()).sum(-1, keepdim=True) + self.b2[group](summary)
            team = team + value * self.w3(summary).abs() + self.b3(summary)

        if torch.is_grad_enabled():
            # The paper halves the TD loss. Doubling the rest keeps its proportions.
            penalised = (weights.mean(-1) * (self.group == self.active)).sum(-1)
            choice.penalties["gomarl/lasso"] = 2 * self.lasso * penalised
            likeness = similarity_loss(embedding, self.group)
            choice.penalties["gomarl/similarity"] = 2 * self._settings.similarity * likeness
        outer = nn.functional.elu(team) * self.w4(choice.state).abs()
        return outer.sum(-1, keepdim=True) + self.b4(choice.state)

    @torch.no_grad()
    def regroup(self, weight: np.ndarray, rng: np.random.Generator) -> bool:
        """Move light agents to the next group, with fresh generators. Return whether any moved.

        Args:
            weight: Each agent's mean mixing weight, [N].
            rng: Seeds the fresh generators.
        """
        before = self.group.cpu().numpy()
        after = regrouped(before, weight, self._settings.regroup_share)
        moved = np.flatnonzero(after != before).tolist()
        if not moved:
            return False
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**62)))
            fresh = _agent_generators(len(after), self._settings.width).to(self.group.device)
        for own, new in zip(self.w1.parameters(), fresh.parameters(), strict=True):
            own[moved] = new[moved]
        self.assign(after.tolist())
        self.active.add_(1).remainder_(self.n_groups)
        return True


def _agent_generators(n_agents: int, width: int) -> nn.Module:
    return nn.Sequential(
        ParallelLinear(n_agents, width, WIDTH), nn.ReLU(), ParallelLinear(n_agents, WIDTH, WIDTH)
    )


class Gomarl(ReplayLearner):
    """The replay loop with a `GeneratedHeadNet` as actor, and a `GroupMixer` that it regroups."""

    settings: GomarlSettings
    settings_type = GomarlSettings
    mixer: GroupMixer
    regroupings: Tensor

    @classmethod
    @override
    def make_actor(cls, shape: Shape, settings: GomarlSettings) -> Network:
        return GeneratedHeadNet(super().make_actor(shape, settings))

    @override
    def make_mixer(self) -> nn.Module:
        return GroupMixer(self.task, self.settings)

    @override
    def build(self) -> None:
        super().build()
        self.register_buffer("regroupings", torch.zeros(1, dtype=torch.int64))

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        of_head = settings.width * task.n_actions * (1 if settings.sharing else task.n_agents)
        of_mixer = task.n_agents * (2 * settings.width + 4 * WIDTH) + 2 * task.state.size
        per_agent = WIDTH * (task.n_actions + 6) + task.n_agents  # the head, six layers and the cosines
        activations = batch_rows(settings) * task.n_agents * per_agent
        names = ("batch_chunks", "rollout_steps", "width")
        own = part_need("the mixer with the generated head", WIDTH * (of_head + of_mixer), activations, names)
        return [*super().memory_needs(task, settings, steps), own]

    @override
    def side_loss(self, choice: Choice, log: Averages) -> float:
        log.add("gomarl/groups", self.mixer.n_groups)
        return 0.0

    @override
    def update(self, rollout: Rollout) -> dict[str, float]:
        settings = self.settings
        self.mixer.lasso = settings.lasso * LASSO_DECAY ** (self.steps // LASSO_DECAY_STEPS)
        metrics = super().update(rollout)
        due = self.steps // settings.regroup_steps
        if due > self.regroupings:
            self.regroupings.fill_(due)
            if self.mixer.regroup(self._mean_weights(), self.side_rng):
                self.copy_targets()
        return metrics

    @torch.no_grad()
    def _mean_weights(self) -> np.ndarray:
        """Return each agent's mixing weight, averaged over batches from replay: [N]."""
        rows = []
        for _ in range(REGROUP_BATCHES):
            batch = self.prepared(self.replay.gather(self.draw_slots()))
            features = self.actor(batch.inputs).features
            rows.append(self.mixer.agent_weights(features).mean(-1)[batch.valid])
        return torch.cat(rows).mean(0).cpu().numpy()
