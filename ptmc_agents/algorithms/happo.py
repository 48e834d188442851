"""HAPPO (Kuba et al. 2022): the agents take their PPO steps one after another, in a random order.

Each agent's advantage is the team's, times the probability ratios of those that were updated before it.
Every agent has an actor of its own, and one critic, which learns after them all, values the team.

Departures: MAPPO's, and the team's value is the mean over the agents of MAPPO's critic, which reads an
agent's observation beside the state, so that it can be any network.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from typing_extensions import override

from ptmc_agents.nets.factory import make_network
from ptmc_agents.nets.interface import Role
from ptmc_agents.settings import Overrides, field
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.on_policy import OnPolicyLearner
from ptmc_agents.trainers.ppo_settings import PPOSettings
from ptmc_agents.trainers.rollout import Rollout

PER_AGENT_TARGETS = ("old_log_prob", "advantage", "raw_advantage")


@dataclass(frozen=True)
class HappoSettings(PPOSettings):
    """The settings of HAPPO."""

    sharing: bool = field(False, "all agents use one network; without it, each has its own")
    fixed_order: bool = field(False, "update the agents in the order of their indices, not in a random one")

    by_family: ClassVar[Overrides] = {
        "predator_prey": dict(
            num_envs=64,
            rollout_steps=32,
            epochs=2,
            minibatches=2,
            lr=6e-3,
            gamma=0.9,
            gae_lambda=0.8,
            entropy=0.01,
        )
    }
    presets: ClassVar[Overrides] = {
        "happo-paper": dict(PPOSettings.presets["mappo-paper"], num_envs=20, rollout_steps=160)
    }


class Happo(OnPolicyLearner):
    """PPO with sequential updates. `loss`, and the loss of a component, get one agent's rows at a time."""

    settings: HappoSettings
    settings_type = HappoSettings
    needs_team_reward = True

    @override
    def make_critic(self) -> nn.Module:
        shared = dataclasses.replace(self.settings, sharing=True)
        return make_network(self.shape, shared, Role("critic", 1, 1.0, self.task.state.size))

    @override
    def predict(self, rows: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        values, memory_after = super().predict(rows, memory)
        return values.mean(-1, keepdim=True).expand_as(values), memory_after

    @override
    def update(self, rollout: Rollout) -> dict[str, float]:
        log = Averages()
        rollout = self.prepared(rollout)
        targets = self._targets(rollout, log)

        n_agents = self.task.n_agents
        order = range(n_agents) if self.settings.fixed_order else self.rng.permutation(n_agents).tolist()
        factor = torch.ones_like(rollout.reward)  # [T+1, B, 1]
        for agent in order:
            own = {name: targets[name].narrow(-1, agent, 1) for name in PER_AGENT_TARGETS}
            own["advantage"] = factor * own["advantage"]
            factor = factor * self._take_turn(agent, rollout.of_agent(agent), own, log)
        log.add("happo/factor_deviation", factor[rollout.valid].std(correction=0))

        for batch, known in self.draw_minibatches(rollout, targets):
            value, _ = self.predict(batch, known["critic_memory"][0])
            self.descend(self.critic_term(batch, value, known["target"], log), log)
        return log.means()

    @override
    def loss(self, batch: Rollout, log: Averages, **known: Any) -> Tensor:
        """Return the loss of one agent's actor on one minibatch.

        Args:
            batch: T rows of that agent, as a team of one.
            log: Takes numbers for the metrics.
            **known: The `agent`'s index; and, each [T, B, 1], its `old_log_prob`, the `raw_advantage`, and
                the `advantage`, which is standardised and weighted by the earlier agents' ratios.
        """
        scores = self.actor.act_as(known["agent"], batch.inputs).scores
        return self.actor_term(batch, scores, known, log)

    def _take_turn(self, agent: int, rows: Rollout, targets: dict[str, Tensor], log: Averages) -> Tensor:
        """Update one agent. Return the probability of its actions, after over before: [T+1, B, 1]."""
        choosing = rows.acting & ~rows.overruled
        if not choosing.any():
            return torch.ones_like(rows.reward)
        before = self._log_prob(agent, rows)
        for batch, known in self.draw_minibatches(rows, targets):
            self.descend(self.checked_loss(batch, log, agent=agent, **known), log)
        return torch.where(choosing, self._log_prob(agent, rows) - before, 0.0).exp()

    @torch.no_grad()
    def _log_prob(self, agent: int, rows: Rollout) -> Tensor:
        scores = self.actor.act_as(agent, rows.inputs).scores
        return self.distribution_for(self.shape)(scores, rows.available).log_prob(rows.actions)
