"""COMA (Foerster et al. 2018): a policy gradient with a counterfactual baseline.

One centralised critic gives each agent's Q-values with the others' actions held fixed. An agent's advantage
is the Q-value of its action, less the mean of its Q-values under its own policy.

Departures: a batch is a rollout, which may span episodes, and where it or a time limit cuts an episode off,
the target bootstraps from a joint action drawn there. Exploration is spread over the available actions only.
The dead are left out of the actor's loss. The preset "pymarl" undoes our defaults: Adam, an entropy bonus,
and several time steps in each gradient step of the critic.
"""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.footprint import part_need
from ptmc_agents.nets.distributions import Categorical, greedy
from ptmc_agents.nets.layers import mlp
from ptmc_agents.nets.sparse import skipping_zeros
from ptmc_agents.settings import LearnerSettings, Overrides, field
from ptmc_agents.trainers.acting import Decision, finite
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.component import GradientStep
from ptmc_agents.trainers.learner import OPTIMISER_EPSILON, Learner
from ptmc_agents.trainers.memory import Need
from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import TaskSpec

LEAST_CHANCE = 1e-30


@dataclass(frozen=True)
class ComaSettings(LearnerSettings):
    """The settings of COMA."""

    rollout_steps: int = field(16, "steps of each environment between updates", 1, 10_000)
    critic_width: int = field(128, "units in each hidden layer of the critic", 1, 4096)
    critic_rows: int = field(4, "time steps of a rollout in each gradient step of the critic", 1, 10_000)
    td_lambda: float = field(0.8, "lambda of the target; 0 is one-step learning", 0, 1)
    target_interval: int = field(25, "gradient steps between copies to the target networks", 1)
    entropy: float = field(0.007, "weight of the entropy bonus")
    epsilon_start: float = field(0.5, "chance of an exploratory action at first", 0, 1)
    epsilon_end: float = field(0.02, "chance of an exploratory action in the end", 0, 1)
    epsilon_steps: int = field(100_000, "steps over which that chance falls", 1)
    optimiser: Literal["adam", "rmsprop"] = field("adam", "gradient method")

    by_family: ClassVar[Overrides] = {
        "predator_prey": dict(gamma=0.95),
        "combat": dict(
            num_envs=64,
            rollout_steps=8,
            lr=1.5e-3,
            critic_rows=2,
            target_interval=8,
            entropy=0.004,
            epsilon_start=0.2,
        ),
        "engine": dict(rollout_steps=64),
    }
    presets: ClassVar[Overrides] = {
        "pymarl": dict(
            network="gru",
            width=64,
            agent_id=True,
            last_action=True,
            num_envs=8,
            rollout_steps=60,
            gamma=0.99,
            optimiser="rmsprop",
            lr=5e-4,
            lr_decay=0.0,
            critic_rows=1,
            td_lambda=0.8,
            target_interval=200,
            entropy=0.0,
            epsilon_start=0.5,
            epsilon_end=0.01,
            epsilon_steps=100_000,
        )
    }


def bounded_softmax(logits: Tensor, available: Tensor, epsilon: float) -> Tensor:
    """Return the policy (1 - epsilon) softmax + epsilon uniform over the available actions, [..., A].

    Args:
        logits: [..., A].
        available: [..., A], true for the actions that may be taken.
        epsilon: The share of the uniform policy.
    """
    softmax = logits.masked_fill(~available, losses.UNAVAILABLE).softmax(-1)
    uniform = available / available.sum(-1, keepdim=True)
    return (1 - epsilon) * softmax + epsilon * uniform


def counterfactual_advantage(q: Tensor, policy: Tensor, actions: Tensor) -> Tensor:
    """Return Q(s, u) - sum over u' of pi(u') Q(s, (the others' actions, u')), [...] (Eq. 4).

    Args:
        q: An agent's Q-values, with the others' actions held fixed, [..., A].
        policy: The chance of each of its actions, [..., A].
        actions: The one that it took, [...].
    """
    return losses.pick(q, actions) - (policy * q).sum(-1)


class CounterfactualCritic(nn.Module):
    """Reads the state, an agent's observation and index, the others' actions and the last joint action.

    Each of those adds a term to the first layer, which equals joining them, without a copy for each agent.

    Args:
        task: What the task declares.
        width: The size of its two hidden layers.
    """

    def __init__(self, task: TaskSpec, width: int) -> None:
        super().__init__()
        joint_size = task.n_agents * task.n_actions
        bound = (task.state.size + task.obs.size + task.n_agents + 2 * joint_size) ** -0.5
        self.from_obs = nn.Linear(task.obs.size, width)
        self.from_state = nn.Linear(task.state.size, width, bias=False)
        self.from_previous = nn.Linear(joint_size, width, bias=False)
        self.from_action = nn.Parameter(torch.empty(task.n_agents, task.n_actions, width))
        self.from_id = nn.Parameter(torch.empty(task.n_agents, width))
        for weights in self.parameters():
            nn.init.uniform_(weights, -bound, bound)  # as one linear layer over all of them would start
        self.head = mlp(width, width, task.n_actions)

    def forward(self, rows: Rollout, actions: Tensor) -> Tensor:
        """Return each agent's Q-values, which do not depend on its own action: [T, B, N, A].

        Args:
            rows: T rows of B teams.
            actions: The joint action, [T, B, N].
        """
        previous = self._one_hot(rows.previous).flatten(-2) * ~rows.first.unsqueeze(-1)
        by_agent = torch.einsum("tbna,naw->tbnw", self._one_hot(actions), self.from_action)
        of_team = self.from_state(rows.state) + self.from_previous(previous) + by_agent.sum(-2)
        from_obs = skipping_zeros(rows.obs.flatten(0, -2), self.from_obs.weight, self.from_obs.bias)
        of_agent = from_obs.view(by_agent.shape) + self.from_id - by_agent
        return self.head((of_team.unsqueeze(-2) + of_agent).relu())

    def _one_hot(self, actions: Tensor) -> Tensor:
        return nn.functional.one_hot(actions, self.from_action.shape[1]).float()


class Coma(Learner):
    """After each rollout the critic learns, from the last step back to the first, and then the actor once.

    Attributes:
        epsilon: The chance of an exploratory action. It is constant through a rollout, so that the gradient
            is that of the policy that acted.
    """

    settings: ComaSettings
    settings_type = ComaSettings
    score_kind = "logits"
    head_gain = 0.01

    @override
    def build(self) -> None:
        self.critic = CounterfactualCritic(self.task, self.settings.critic_width)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.critic_steps = 0
        self.epsilon = self._scheduled_epsilon()

    @classmethod
    @override
    def memory_needs(cls, task: TaskSpec, settings: Any, steps: int) -> list[Need]:
        width = settings.critic_width
        weights = width * (task.state.size + task.obs.size + 2 * task.n_agents * task.n_actions + width)
        agent_steps = settings.num_envs * (settings.rollout_steps + 1) * task.n_agents
        activations = agent_steps * 2 * (width + task.n_actions)
        critic = part_need("the critic", weights, activations, ("critic_width", "num_envs", "rollout_steps"))
        return [*super().memory_needs(task, settings, steps), critic]

    @override
    def make_optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        if self.settings.optimiser == "rmsprop":
            return torch.optim.RMSprop(parameters, eps=OPTIMISER_EPSILON)
        return super().make_optimiser(parameters)

    @override
    def clipped_apart(self) -> list[nn.Module]:
        return [self.critic]

    @classmethod
    @override
    def exploit(cls, decision: Decision, rng: np.random.Generator) -> np.ndarray:
        return greedy(decision.scores, decision.available)

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        return self._draw(decision.scores, decision.available)

    def _draw(self, logits: np.ndarray, available: np.ndarray) -> np.ndarray:
        """Draw from the bounded softmax."""
        explores = self.rng.random((*logits.shape[:-1], 1)) < self.epsilon
        return Categorical.sample(logits * ~explores, available, self.rng)

    @override
    def update(self, rollout: Rollout) -> dict[str, float]:
        log = Averages()
        rollout = self.prepared(rollout)
        scores = self.actor(rollout.inputs).scores
        self._fit_critic(rollout, self.critic_target(rollout, scores), log)
        self.descend(self.actor_loss(rollout, scores, log), log)
        log.add("train/epsilon", self.epsilon)
        self.epsilon = self._scheduled_epsilon()
        return log.means()

    @torch.no_grad()
    def critic_target(self, rollout: Rollout, scores: Tensor) -> Tensor:
        """Return the TD(lambda) target of each agent's Q-value of its action, [T+1, B, N].

        Args:
            rollout: T + 1 rows of B teams.
            scores: The actor's logits on them. They give the joint action of a row in which none was taken.
        """
        drawn = self._draw(finite(scores.detach()), rollout.available.cpu().numpy())
        taken = rollout.valid.unsqueeze(-1)
        actions = torch.where(taken, rollout.actions, torch.from_numpy(drawn).to(self.device))
        value = losses.pick(self.target_critic(rollout, actions), actions)
        settings = self.settings
        return losses.lambda_returns(
            rollout.reward, value, rollout.terminated, rollout.valid, settings.gamma, settings.td_lambda
        )

    def actor_loss(self, rollout: Rollout, scores: Tensor, log: Averages) -> Tensor:
        """Return the actor's loss on a whole rollout.

        Args:
            rollout: T + 1 rows of B teams.
            scores: The actor's logits on them, with gradient, [T+1, B, N, A].
            log: Takes numbers for the metrics.
        """
        choosing = rollout.acting & ~rollout.overruled
        policy = bounded_softmax(scores, rollout.available, self.epsilon)
        log_policy = policy.clamp(min=LEAST_CHANCE).log()
        with torch.no_grad():
            q = self.critic(rollout, rollout.actions)
            advantage = counterfactual_advantage(q, policy, rollout.actions)

        weighted = -advantage * losses.pick(log_policy, rollout.actions)
        policy_loss = losses.masked_mean(weighted, choosing)
        entropy = losses.masked_mean(-(policy * log_policy).sum(-1), choosing)
        log.add("train/policy_loss", policy_loss)
        log.add("train/entropy", entropy)
        log.add("train/value", losses.pick(q, rollout.actions)[rollout.valid].mean())
        log.add("coma/advantage_size", losses.masked_mean(advantage.abs(), choosing))

        size = losses.masked_mean(weighted.detach().abs(), choosing)
        step = GradientStep(rollout, scores, advantage, size, policy_loss.detach())
        return self.with_component_losses(policy_loss - self.settings.entropy * entropy, step, log)

    def _fit_critic(self, rollout: Rollout, target: Tensor, log: Averages) -> None:
        with_steps = rollout.valid.any(1).nonzero().squeeze(1)
        for times in with_steps.flip(0).split(self.settings.critic_rows):
            batch = rollout.at(times)
            value = losses.pick(self.critic(batch, batch.actions), batch.actions)
            loss = losses.masked_mean((value - target[times]).square(), batch.valid.unsqueeze(-1))
            log.add("train/value_loss", loss)
            self.descend(loss, log)
            self.critic_steps += 1
            if self.critic_steps % self.settings.target_interval == 0:
                self.target_critic.load_state_dict(self.critic.state_dict())

    def _scheduled_epsilon(self) -> float:
        settings = self.settings
        ends = (settings.epsilon_start, settings.epsilon_end)
        return float(np.interp(self.steps, (0, settings.epsilon_steps), ends))

    @override
    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {"critic_steps": self.critic_steps}

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.critic_steps = state["critic_steps"]
        self.epsilon = self._scheduled_epsilon()
