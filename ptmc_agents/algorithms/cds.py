"""CDS (Li et al. 2021): each agent has a Q head of its own, and is paid for revealing its identity.

An L1 term keeps the own heads small beside the shared one. Equations are those of the paper's appendix.

Departures: the estimators read h_t for the history, so feed-forward networks work too. The dead earn nothing.

Shapes: R steps of single agents, N agents, A actions.
"""

from typing import Any

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.cds_estimators import AgentSteps, Estimators
from ptmc_agents.algorithms.cds_settings import CdsSettings
from ptmc_agents.algorithms.footprint import ACTIVATION_COPIES, batch_rows, part_need
from ptmc_agents.algorithms.qmix import Qmix
from ptmc_agents.algorithms.qplex import DuplexMixer, duplex_need
from ptmc_agents.nets.headed import HeadedNetwork
from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.layers import ParallelLinear
from ptmc_agents.nets.shape import Shape
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.memory import Need
from ptmc_envs import TaskSpec

# How the authors train their estimators.
MODEL_LR = 3e-4
MODEL_MINIBATCH = 256
MODEL_GRAD_NORM = 1.0

SAMPLED_STEPS = 512  # that the estimators learn from when `model_passes` is 0
ROW_MULTIPLE = 128
LEAST_CHANCE = 1e-12


def action_diversity(q: Tensor, policies: Tensor, weights: Tensor | None, beta1: float) -> Tensor:
    """Return KL(softmax(beta1 Q) || p) [R], where p is a mixture of policies.

    Args:
        q: The acting agent's Q-values, [A, R].
        policies: The Q-values whose softmaxes are mixed, [N, A, R].
        weights: The share of each in the mixture, [N, R], or None for equal shares.
        beta1: The inverse temperature of the acting agent's policy.
    """
    chances = policies.softmax(1)
    mixture = chances.mean(0) if weights is None else (weights.unsqueeze(1) * chances).sum(0)
    log_own = (beta1 * q).log_softmax(0)
    log_mixture = mixture.clamp(min=LEAST_CHANCE).log()
    return losses.masked_kl(log_own.T, log_mixture.T)


class OwnHeadsNet(HeadedNetwork):
    """A Q-network plus a linear head for each agent.

    Args:
        base: The shared network.
    """

    def __init__(self, base: Network) -> None:
        super().__init__(base)
        shape = base.shape
        self.per_agent = True
        self.extra["own"] = ParallelLinear(
            shape.n_agents, base.settings.width, shape.n_actions, base.role.gain
        )

    @override
    def add_heads(self, scores: Tensor, features: Tensor, latent: Tensor | None) -> Tensor:
        return scores + self.own_q(features)

    def own_q(self, features: Tensor) -> Tensor:
        """Return what each agent's own head adds to its Q-values, [..., N, A].

        Args:
            features: [..., N, width].
        """
        return self.extra["own"](features)

    def every_head(self, history: Tensor, q: Tensor, agent: Tensor) -> Tensor:
        """Return the Q-values [N, A, R] that each agent would have after each history.

        Args:
            history: The features of R histories, [R, width].
            q: The Q-values of the agents whose histories they are, [A, R].
            agent: Those agents, [R].
        """
        heads = self.extra["own"]
        assert isinstance(heads, ParallelLinear)
        own = heads.apply_all(history)
        shared = q - own.gather(0, agent.expand(1, *q.shape))[0]
        return own + shared


class Cds(Qmix):
    """CDS, with QPLEX's mixer or QMIX's.

    Args:
        task: What the task declares.
        settings: Its settings.
        seed: Decides the first weights and every later draw.
        device: Where the networks run.
    """

    actor: OwnHeadsNet
    settings: CdsSettings
    settings_type = CdsSettings

    def __init__(self, task: TaskSpec, settings: CdsSettings, seed: int, device: torch.device) -> None:
        super().__init__(task, settings, seed, device)
        self._model_optimiser = torch.optim.Adam(self._estimators.parameters(), MODEL_LR, fused=True)

    @classmethod
    @override
    def objection(cls, task: TaskSpec, settings: Any) -> str | None:
        if not settings.sharing:
            return (
                "needs 'sharing': it is a way to make agents differ that share a network, and its estimators "
                "could read an agent's identity from the features of its own"
            )
        return super().objection(task, settings)

    @classmethod
    @override
    def make_actor(cls, shape: Shape, settings: CdsSettings) -> Network:
        return OwnHeadsNet(super().make_actor(shape, settings))

    @override
    def make_mixer(self) -> nn.Module:
        settings = self.settings
        if settings.mixer == "qmix":
            return super().make_mixer()
        return DuplexMixer(
            self.task, settings.transformation, settings.advantage_heads, settings.advantage_layers
        )

    @override
    def build(self) -> None:
        super().build()
        self.side["estimators"] = Estimators(self.task, self.settings)
        self.target_estimators = self.lagged(self._estimators)

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        agent_steps = batch_rows(settings) * task.n_agents
        inputs = settings.width + 2 * task.obs.size + task.n_actions
        weights = 2 * settings.model_width * (inputs + settings.model_width)
        # The reward is computed without gradient, so it holds one layer at a time.
        activations = agent_steps * (inputs + 2 * settings.model_width) / ACTIVATION_COPIES
        estimators = part_need(
            "the pair of estimators", weights, activations, ("model_width", "batch_chunks")
        )

        every_head = task.n_agents * task.n_actions
        names = ("batch_chunks", "rollout_steps", "width")
        heads = part_need(
            "the set of own heads", settings.width * every_head, agent_steps * every_head, names
        )
        return [*super().memory_needs(task, settings, steps), estimators, heads]

    @classmethod
    @override
    def _mixer_need(cls, task: TaskSpec, settings: Any) -> Need:
        return (
            super()._mixer_need(task, settings) if settings.mixer == "qmix" else duplex_need(task, settings)
        )

    @property
    def _estimators(self) -> Estimators:
        return self.side["estimators"]  # type: ignore[return-value]

    @override
    def bonus(self, choice: Choice, log: Averages) -> Tensor:
        settings = self.settings
        acting = choice.batch.acting.nonzero()
        count = len(acting)
        # Some are repeated to round their number up: oneDNN compiles and keeps a kernel for each new size.
        repeated = acting[: -count % ROW_MULTIPLE]
        where = torch.cat([acting, repeated]).unbind(1)
        steps = AgentSteps.of(choice, *where)

        by_action = self._action_diversity(choice, where, steps)
        informed, plain = self.target_estimators(steps)
        reward = torch.zeros_like(choice.hidden[..., 0])  # [T+1, B, N]
        reward[where] = settings.beta2 * by_action + settings.beta1 * informed - plain  # Eq. 15 or 21

        by_obs = settings.beta1 * informed - plain
        log.add("cds/action_diversity", losses.row_mean(by_action[:count]))
        log.add("cds/obs_diversity", losses.row_mean(by_obs[:count]))
        return settings.beta * reward.mean(-1, keepdim=True)

    def _action_diversity(self, choice: Choice, where: tuple[Tensor, ...], steps: AgentSteps) -> Tensor:
        """Return the action-aware term [R] of the steps at the given rows, chunks and agents."""
        q = choice.q[where].T
        if self.settings.action_estimator == "team":
            team = where[:2]
            policies = choice.q[team].permute(1, 2, 0).contiguous()
            alive = choice.batch.alive[team].T
            return action_diversity(q, policies, alive / alive.sum(0), self.settings.beta1)
        policies = self.actor.every_head(steps.history, q, steps.agent)
        log_identity = self.target_estimators.log_identity(steps.history)
        weights = None if log_identity is None else log_identity.exp()  # Eq. 13 or 11
        return action_diversity(q, policies, weights, self.settings.beta1)

    @override
    def side_loss(self, choice: Choice, log: Averages) -> Tensor | float:
        own_q = self.actor.own_q(choice.hidden)
        choice.penalties["cds/l1"] = self.settings.l1 * own_q.abs().mean((-2, -1))
        if self.settings.model_passes:
            self._fit_estimators(choice, log)
            return 0.0
        sample = AgentSteps.of(choice, *self.draw_steps(choice.batch, SAMPLED_STEPS))
        loss = self._estimators.loss(sample)
        log.add("cds/model_loss", loss)
        return loss

    def _fit_estimators(self, choice: Choice, log: Averages) -> None:
        """Train the estimators on a batch, in shuffled minibatches and with an optimiser of their own."""
        every_step = choice.batch.acting.numel()
        for _ in range(self.settings.model_passes):
            shuffled = AgentSteps.of(choice, *self.draw_steps(choice.batch, every_step))
            for start in range(0, len(shuffled.agent), MODEL_MINIBATCH):
                minibatch = AgentSteps(*(rows[start : start + MODEL_MINIBATCH] for rows in shuffled))
                loss = self._estimators.loss(minibatch)
                loss.backward()
                for model in self._estimators.children():
                    nn.utils.clip_grad_norm_(model.parameters(), MODEL_GRAD_NORM, foreach=True)
                self._model_optimiser.step()
                self._model_optimiser.zero_grad()
                log.add("cds/model_loss", loss)

    @override
    def save_state(self) -> dict[str, Any]:
        moments = self._model_optimiser.state_dict()["state"]
        by_name = {str(index): entry for index, entry in moments.items()}
        return super().save_state() | {"model_optimiser": by_name}

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        by_name = state.get("model_optimiser", {})  # checkpoints of format 1 have none
        moments = {int(index): entry for index, entry in by_name.items()}
        self._model_optimiser.load_state_dict(self._model_optimiser.state_dict() | {"state": moments})
