"""The variational models behind CDS's intrinsic reward. Equations are those of its appendix.

Shapes: R steps of single agents, N agents.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ptmc_agents import losses
from ptmc_agents.algorithms.cds_settings import CdsSettings
from ptmc_agents.nets.layers import IdentityMlp, mlp
from ptmc_agents.trainers.choice import Choice
from ptmc_envs import TaskSpec


class AgentSteps(NamedTuple):
    """Steps of single agents, without gradient.

    Attributes:
        history: The Q-network's features, which stand for the agent's history tau, [R, width].
        obs: What the agent saw, [R, obs_dim].
        actions: What it did, [R].
        next_obs: What it saw next, [R, obs_dim].
        agent: Its index, [R].
    """

    history: Tensor
    obs: Tensor
    actions: Tensor
    next_obs: Tensor
    agent: Tensor

    @classmethod
    def of(cls, choice: Choice, row: Tensor, chunk: Tensor, agent: Tensor) -> "AgentSteps":
        """Pick steps from a batch.

        Args:
            choice: The batch, with the actions that were taken.
            row: The row of each step, [R]. It must be valid, so that another follows it.
            chunk: The chunk of each step, [R].
            agent: The agent of each step, [R].
        """
        _, n_chunks, n_agents = choice.actions.shape
        now = (row * n_chunks + chunk) * n_agents + agent
        following = now + n_chunks * n_agents
        obs = choice.batch.obs.flatten(0, 2)
        return cls(
            history=choice.hidden.detach().flatten(0, 2).index_select(0, now),
            obs=obs.index_select(0, now),
            actions=choice.actions.flatten().index_select(0, now),
            next_obs=obs.index_select(0, following),
            agent=agent,
        )


class Estimators(nn.Module):
    """Two models that differ in what they know, and for Eq. 11 a classifier of histories.

    Args:
        task: What the task declares.
        settings: `obs_estimator` and `action_estimator` choose the models.

    Attributes:
        informed: q(o' | tau, a, id) in the forward estimator, and q(id | o', tau, a) in the backward one.
        plain: q(o' | tau, a) in the forward estimator, and q(id | tau, a) in the backward one.
        identity: q(id | tau), or None unless the action estimator is variational.
    """

    def __init__(self, task: TaskSpec, settings: CdsSettings) -> None:
        super().__init__()
        width = settings.model_width
        obs_dim = task.obs.size
        known_dim = settings.width + obs_dim + task.n_actions
        self._n_actions = task.n_actions
        self._predicts_obs = settings.obs_estimator == "forward"
        if self._predicts_obs:
            self.informed = IdentityMlp(known_dim, width, obs_dim, task.n_agents)
            self.plain = IdentityMlp(known_dim, width, obs_dim)
        else:
            self.informed = IdentityMlp(known_dim + obs_dim, width, task.n_agents)
            self.plain = IdentityMlp(known_dim, width, task.n_agents)
        is_variational = settings.action_estimator == "variational"
        self.identity = mlp(settings.width, width, width, task.n_agents) if is_variational else None

    def forward(self, steps: AgentSteps) -> tuple[Tensor, Tensor]:
        """Return the log-likelihood [R] of what happened under the informed model, and under the plain one.

        Args:
            steps: R steps.
        """
        actions = nn.functional.one_hot(steps.actions, self._n_actions).float()
        known = torch.cat([steps.history, steps.obs, actions], -1)
        if self._predicts_obs:
            informed = _log_gaussian(self.informed(known, steps.agent), steps.next_obs)
            plain = _log_gaussian(self.plain(known, steps.agent), steps.next_obs)
            return informed, plain
        with_outcome = torch.cat([known, steps.next_obs], -1)
        informed = self.informed(with_outcome, steps.agent).log_softmax(-1)
        plain = self.plain(known, steps.agent).log_softmax(-1)
        return losses.pick(informed, steps.agent), losses.pick(plain, steps.agent)

    def log_identity(self, history: Tensor) -> Tensor | None:
        """Return log q(id | tau) as [N, R], or None unless the action estimator is variational.

        Args:
            history: [R, width].
        """
        return None if self.identity is None else self.identity(history).T.log_softmax(0)

    def loss(self, steps: AgentSteps) -> Tensor:
        """Return the sum of the models' mean negative log-likelihoods.

        Args:
            steps: R steps.
        """
        informed, plain = self(steps)
        loss = -losses.row_mean(informed + plain)
        log_identity = self.log_identity(steps.history)
        if log_identity is None:
            return loss
        return loss - losses.row_mean(losses.pick(log_identity.T, steps.agent))


def _log_gaussian(prediction: Tensor, actual: Tensor) -> Tensor:
    """Return minus the squared error [R], which is the authors' log-likelihood. `prediction` is used up."""
    return -torch.linalg.vector_norm(prediction.sub_(actual), dim=-1).square()
