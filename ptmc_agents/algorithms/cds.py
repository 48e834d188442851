"""CDS (Li et al. 2021): each agent has a Q head of its own beside the shared one, and is paid for behaving
in a way that reveals its identity. An L1 term keeps the own heads small. Equations are its appendix's.

Departures: Eq. 11 and 13 apply every head to the same history, as printed. The models read h_t for the
history, so feed-forward networks work too, and learn from a sample of each batch. The dead earn nothing.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.algorithms.qplex import DuplexMixer, QplexSettings
from ptmc_agents.nets.headed import HeadedNetwork
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.layers import IdentityMlp, ParallelLinear, mlp
from ptmc_agents.nets.shape import Shape
from ptmc_agents.settings import Overrides
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_envs import TaskSpec
from ptmc_envs.schema import field

MODEL_STEPS = 512  # drawn from each batch for the models to learn from
ROW_MULTIPLE = 128

_TABLE_1 = {  # beta, beta1, beta2, lambda
    "pacmen": (0.15, 2.0, 1.0, 0.01),
    "6h_vs_8z": (0.1, 2.0, 1.0, 0.1),
    "MMM2": (0.07, 2.0, 1.0, 0.1),
    "3s5z_vs_3s6z": (0.03, 2.0, 1.0, 0.1),
    "corridor": (0.1, 0.5, 0.5, 0.1),
    "3s_vs_5z": (0.04, 0.5, 0.5, 0.1),
    "5m_vs_6m": (0.01, 2.0, 1.0, 0.1),
    "football": (0.1, 0.5, 1.0, 0.1),
}
_NETWORKS: dict[str, Any] = dict(agent_id=False, transformation="attention")
_AUTHORS = {
    task: dict(zip(("beta", "beta1", "beta2", "l1"), row, strict=True)) | _NETWORKS
    for task, row in _TABLE_1.items()
}
_AUTHORS["pacmen"]["transformation"] = "none"
_AUTHORS["football"]["priority"] = 0.6


@dataclass(frozen=True)
class CdsSettings(QplexSettings, QmixSettings):
    mixer: Literal["qplex", "qmix"] = field("qplex", "how the utilities are mixed")
    beta: float = field(0.001, "weight of the intrinsic reward")
    beta1: float = field(1.0, "weight, within it, of the terms that know the agent's identity")
    beta2: float = field(1.0, "weight, within it, of action diversity")
    l1: float = field(0.1, "weight of the mean absolute output of the agents' own heads")
    action_estimator: Literal["uniform", "variational"] = field("uniform", "of p(a | history): Eq. 13 or 11")
    obs_estimator: Literal["forward", "backward"] = field("forward", "of observation diversity: Eq. 15 or 21")
    model_width: int = field(64, "units in each hidden layer of the estimators", 1, 4096)

    by_family: ClassVar[Overrides] = {
        "combat": _NETWORKS | dict(beta=0.01),
        "pacmen": dict(beta=0.05, beta2=2.0, l1=0.01),
        "football": _AUTHORS["football"],
    }
    presets: ClassVar[Overrides] = {
        **{f"cds-{task}": values for task, values in _AUTHORS.items()},
        **{name: _NETWORKS | dict(model_width=128) for name in ("pymarl", "pymarl2")},
    }


def action_diversity(q: Tensor, every_head: Tensor, log_identity: Tensor | None, beta1: float) -> Tensor:
    """KL(softmax(beta1 Q) || p(. | tau)) for each of R histories.

    `q` [A, R] is the agent's own and `every_head` [N, A, R] each agent's on that history. p mixes their
    softmaxes by `log_identity` [N, R] (Eq. 11), or without it evenly (Eq. 13).
    """
    policies = every_head.softmax(1)
    mixture = (
        policies.mean(0) if log_identity is None else (log_identity.exp().unsqueeze(1) * policies).sum(0)
    )
    return losses.masked_kl((beta1 * q).log_softmax(0).T, mixture.clamp(min=1e-12).log().T)


class OwnHeadsNet(HeadedNetwork):
    def __init__(self, base: Network, settings: CdsSettings) -> None:
        super().__init__(base)
        shape = base.shape
        gain = base.role.gain
        self.per_agent = True
        self.extra["own"] = ParallelLinear(shape.n_agents, settings.width, len(shape.actions), gain)

    def add_heads(self, scores: Tensor, hidden: Tensor, latent: Tensor | None) -> Tensor:
        return scores + self.extra["own"](hidden)

    def every_head(self, hidden: Tensor, q: Tensor, agent: Tensor) -> Tensor:
        """Each agent's Q-values for each of the histories [R, width]: [N, A, R]."""
        weight = self.get_parameter("extra.own.weight").mT
        bias = self.get_parameter("extra.own.bias").mT
        own = torch.addmm(bias.flatten(0, 1), weight.flatten(0, 1), hidden.T).unflatten(0, weight.shape[:2])
        shared = q - own.gather(0, agent.expand(1, *q.shape))[0]
        return own + shared


class Estimators(nn.Module):
    """The variational models. Arguments are rows of single agents' steps; results are log-likelihoods [R]."""

    def __init__(self, task: TaskSpec, s: CdsSettings) -> None:
        super().__init__()
        n, obs_dim, width = task.n_agents, task.obs.size, s.model_width
        self.n_actions, self.predicts = task.n_actions, s.obs_estimator == "forward"
        known = s.width + obs_dim + task.n_actions
        if self.predicts:  # q_phi(o' | tau, a, id) and q_phi2(o' | tau, a)
            self.informed = IdentityMlp(known, width, obs_dim, n)
            self.plain = IdentityMlp(known, width, obs_dim)
        else:  # q_eta1(id | o', tau, a) and q_eta2(id | tau, a)
            self.informed = IdentityMlp(known + obs_dim, width, n)
            self.plain = IdentityMlp(known, width, n)
        self.identity = mlp(s.width, width, width, n) if s.action_estimator == "variational" else None

    def forward(
        self, hidden: Tensor, obs: Tensor, actions: Tensor, next_obs: Tensor, agent: Tensor
    ) -> tuple[Tensor, Tensor]:
        known = torch.cat([hidden, obs, nn.functional.one_hot(actions, self.n_actions).float()], -1)
        if self.predicts:
            errors = (model(known, agent).sub_(next_obs) for model in (self.informed, self.plain))
            informed, plain = (torch.linalg.vector_norm(error, dim=-1).square() for error in errors)
            return -informed, -plain
        informed, plain = self.informed(torch.cat([known, next_obs], -1), agent), self.plain(known, agent)
        return losses.pick(informed.log_softmax(-1), agent), losses.pick(plain.log_softmax(-1), agent)

    def log_identity(self, hidden: Tensor) -> Tensor | None:
        """log q_xi(id | tau) as [N, R], or None for the uniform estimator."""
        return None if self.identity is None else self.identity(hidden).T.log_softmax(0)


def _steps(choice: Choice, row: Tensor, chunk: Tensor, agent: Tensor) -> tuple[Tensor, ...]:
    """The arguments of `Estimators`."""
    _, chunks, agents = choice.actions.shape
    index = (row * chunks + chunk) * agents + agent
    hidden, obs, actions = (
        x.flatten(0, 2) for x in (choice.hidden.detach(), choice.batch.obs, choice.actions)
    )
    now = (rows.index_select(0, index) for rows in (hidden, obs, actions))
    return *now, obs.index_select(0, index + chunks * agents), agent


class Cds(Qmix):
    actor: OwnHeadsNet
    settings: CdsSettings
    settings_type = CdsSettings

    @classmethod
    def make_actor(cls, shape: Shape, settings: CdsSettings) -> Network:
        return OwnHeadsNet(super().make_actor(shape, settings), settings)

    def make_mixer(self) -> nn.Module:
        return (
            super().make_mixer() if self.settings.mixer == "qmix" else DuplexMixer(self.task, self.settings)
        )

    def build(self) -> None:
        super().build()
        self.side["estimators"] = estimators = Estimators(self.task, self.settings)
        self.target_estimators = self.lagged(estimators)

    def bonus(self, choice: Choice, log: Averages) -> Tensor:
        s, acting, estimators = self.settings, choice.batch.acting, self.target_estimators
        found = acting.nonzero()
        # Some are repeated to round their number up: oneDNN compiles and keeps a kernel for each new size.
        where = torch.cat([found, found[: -len(found) % ROW_MULTIPLE]]).unbind(1)
        hidden, *rest = _steps(choice, *where)
        every_head = self.actor.every_head(hidden, choice.q[where].T, where[2])
        log_identity = estimators.log_identity(hidden)
        by_action = action_diversity(choice.q[where].T, every_head, log_identity, s.beta1)
        informed, plain = estimators(hidden, *rest)
        reward = torch.zeros_like(choice.hidden[..., 0])
        reward[where] = s.beta2 * by_action + s.beta1 * informed - plain  # Eq. 15 or 21
        log.add("cds/action_diversity", losses.row_mean(by_action[: len(found)]))
        log.add("cds/obs_diversity", losses.row_mean((s.beta1 * informed - plain)[: len(found)]))
        return s.beta * reward.mean(-1, keepdim=True)

    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        own = self.actor.extra["own"](choice.hidden)
        choice.penalties["cds/l1"] = self.settings.l1 * own.abs().mean((-2, -1))
        estimators: Estimators = self.side["estimators"]  # type: ignore[assignment]
        hidden, *rest, agent = _steps(choice, *self.draw_steps(choice.batch, MODEL_STEPS))
        informed, plain = estimators(hidden, *rest, agent)
        loss = -losses.row_mean(informed + plain)
        if (log_identity := estimators.log_identity(hidden)) is not None:
            loss = loss - losses.row_mean(losses.pick(log_identity.T, agent))
        log.add("cds/model_loss", loss)
        return loss
