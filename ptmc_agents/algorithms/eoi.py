"""EOI (Jiang and Lu 2021), in its authors' revision for SMAC: QMIX in which, now and then, one agent acts
to reach observations that are recognisably its own. The QMIX update is untouched.

Departure: the intrinsic Q-network's target is copied along with QMIX's, not averaged.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ptmc_agents import losses
from ptmc_agents.algorithms.qmix import Qmix, QmixSettings
from ptmc_agents.nets.distributions import greedy
from ptmc_agents.nets.layers import IdentityMlp, mlp
from ptmc_agents.trainers import acting
from ptmc_agents.trainers.acting import Decision
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from ptmc_envs.schema import field

WIDTH = 64
REWARD_SCALE, GAMMA = 10.0, 0.92
STEPS = 256  # drawn from each batch to learn from


@dataclass(frozen=True)
class EoiSettings(QmixSettings):
    eoi_episodes: float = field(0.4, "share of episodes in which agents may follow their individuality", 0, 1)
    eoi_chance: float = field(0.05, "chance, at each step of those, that one random agent does", 0, 1)
    eoi_entropy: float = field(0.1, "weight of the classifier's entropy, which it minimises")


class Eoi(Qmix):
    settings: EoiSettings
    settings_type = EoiSettings

    def build(self) -> None:
        super().build()
        task = self.task
        self.side["classifier"] = mlp(task.obs.size, WIDTH, WIDTH, task.n_agents)
        self.side["q"] = IdentityMlp(task.obs.size, WIDTH, task.n_actions, task.n_agents)
        self.target_q = self.lagged(self.side["q"])
        self.individual = np.zeros(
            self.settings.num_envs, bool
        )  # whether the running episode is one of those

    def notice(self, now: dict[str, np.ndarray]) -> None:
        self.individual[now["first"]] = self.side_rng.random(now["first"].sum()) < self.settings.eoi_episodes

    def explore(self, decision: Decision) -> np.ndarray:
        actions, rng = super().explore(decision), self.side_rng
        envs = np.flatnonzero(self.individual & (rng.random(len(actions)) < self.settings.eoi_chance))
        if len(envs):
            agents = rng.integers(self.task.n_agents, size=len(envs))
            env, agent = (torch.from_numpy(index).to(self.device) for index in (envs, agents))
            q = acting.finite(self.side["q"](decision.obs[env, agent], agent))
            actions[envs, agents] = greedy(q, decision.available[envs, agents])
        return actions

    def side_loss(self, choice: Choice, log: Averages) -> Tensor:
        batch = choice.batch
        row, chunk, agent = self.draw_steps(batch, STEPS)
        obs, after = batch.obs[row, chunk, agent], (row + 1, chunk, agent)
        log_odds = self.side["classifier"](obs).log_softmax(-1)
        log_own, entropy = losses.pick(log_odds, agent), -(log_odds.exp() * log_odds).sum(-1)
        with torch.no_grad():
            ahead = self.target_q(batch.obs[after], agent)
            ahead = ahead.masked_fill(~batch.available[after], losses.UNAVAILABLE).amax(-1)
            goes_on = ~batch.terminated[row, chunk] & batch.alive[after]
            target = REWARD_SCALE * log_own.exp() + GAMMA * goes_on * ahead
        value = losses.pick(self.side["q"](obs, agent), batch.actions[row, chunk, agent])
        log.add("eoi/reward", losses.row_mean(log_own.exp()))
        log.add("eoi/value", losses.row_mean(value))
        return losses.row_mean(self.settings.eoi_entropy * entropy - log_own + (value - target).square())

    def save_state(self) -> dict[str, Any]:
        return super().save_state() | {"individual": self.individual}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.individual = state["individual"].copy()
