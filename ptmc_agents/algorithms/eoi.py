"""EOI (Jiang and Lu 2021), in its authors' revision for SMAC.

It is QMIX in which, now and then, one agent acts to reach observations that are recognisably its own.
The QMIX update is untouched.

Departure: the intrinsic Q-network's target is copied along with QMIX's, not averaged.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from ptmc_agents import losses
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.nets.distributions import greedy
from ptmc_agents.nets.layers import IdentityMlp, mlp
from ptmc_agents.settings import field
from ptmc_agents.trainers.acting import Decision, finite
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_agents.trainers.rollout import Rollout

WIDTH = 64
INTRINSIC_SCALE = 10.0
INTRINSIC_GAMMA = 0.92
SAMPLED_STEPS = 256  # drawn from each batch for the helpers to learn from


@dataclass(frozen=True)
class EoiSettings(QmixSettings):
    """The settings of EOI."""

    eoi_episodes: float = field(0.4, "share of episodes in which agents may follow their individuality", 0, 1)
    eoi_chance: float = field(0.05, "chance, at each step of those, that one random agent does", 0, 1)
    eoi_entropy: float = field(0.1, "weight of the classifier's entropy, which it minimises")


class Eoi(Qmix):
    """QMIX with two helpers: a classifier p(i | o), and a Q-network for which p(i | o_i) is the reward."""

    settings: EoiSettings
    settings_type = EoiSettings

    @override
    def build(self) -> None:
        super().build()
        task = self.task
        self.side["classifier"] = mlp(task.obs.size, WIDTH, WIDTH, task.n_agents)
        self.side["q"] = IdentityMlp(task.obs.size, WIDTH, task.n_actions, task.n_agents)
        self.target_q = self.lagged(self.side["q"])
        # Whether agents may follow their individuality in each environment's running episode.
        self._individual = np.zeros(self.settings.num_envs, bool)

    @override
    def notice(self, now: dict[str, np.ndarray]) -> None:
        draws = self.side_rng.random(now["first"].sum())
        self._individual[now["first"]] = draws < self.settings.eoi_episodes

    @override
    def explore(self, decision: Decision) -> np.ndarray:
        actions = super().explore(decision)
        strays = self.side_rng.random(len(actions)) < self.settings.eoi_chance
        envs = np.flatnonzero(self._individual & strays)
        if len(envs):
            agents = self.side_rng.integers(self.task.n_agents, size=len(envs))
            env_index = torch.from_numpy(envs).to(self.device)
            agent_index = torch.from_numpy(agents).to(self.device)
            q = finite(self.side["q"](decision.obs[env_index, agent_index], agent_index))
            actions[envs, agents] = greedy(q, decision.available[envs, agents])
        return actions

    @override
    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        batch = choice.batch
        row, chunk, agent = self.draw_steps(batch, SAMPLED_STEPS)
        obs = batch.obs[row, chunk, agent]

        log_odds = self.side["classifier"](obs).log_softmax(-1)
        log_own = losses.pick(log_odds, agent)
        entropy = -(log_odds.exp() * log_odds).sum(-1)
        classifier_loss = self.settings.eoi_entropy * entropy - log_own

        reward = log_own.detach().exp()
        target = INTRINSIC_SCALE * reward + self._discounted_future(batch, row, chunk, agent)
        value = losses.pick(self.side["q"](obs, agent), batch.actions[row, chunk, agent])

        log.add("eoi/reward", losses.row_mean(reward))
        log.add("eoi/value", losses.row_mean(value))
        return losses.row_mean(classifier_loss + (value - target).square())

    @torch.no_grad()
    def _discounted_future(self, batch: Rollout, row: Tensor, chunk: Tensor, agent: Tensor) -> Tensor:
        """Return the discounted intrinsic value [R] of what followed each step."""
        after = (row + 1, chunk, agent)
        q = self.target_q(batch.obs[after], agent)
        best = q.masked_fill(~batch.available[after], losses.UNAVAILABLE).amax(-1)
        goes_on = ~batch.terminated[row, chunk] & batch.alive[after]
        return INTRINSIC_GAMMA * goes_on * best

    @override
    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {"individual": self._individual}

    @override
    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self._individual = state["individual"].copy()
