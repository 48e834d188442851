"""Two-agent tasks small enough that their values can be worked out on paper."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ptmc_envs.task import rng
from ptmc_envs.task.core import Core, Outcome
from ptmc_envs.task.scenario import as_table
from ptmc_envs.task.spec import Block, Layout, TaskSpec

CLIMB = np.array([[8, -12, -12], [-12, 0, 0], [-12, 0, 0]])


@dataclass(frozen=True)
class Scenario:
    """constant  pays 1 a step and never ends.
    alike     the same, and both agents see the same.
    fuse      pays 1 a step and ends after 3. Agent 1 dies in the first.
    match     one step; pays 1 if both agents repeat the bit they see.
    memory    the bit shows only in the first of 3 steps; pays 0.5 for each agent that repeats it in the last.
    recall    the same, but the state shows the bit throughout.
    hidden    one step; pays +1 or -1 by a bit that only the state holds.
    two_step  agent 0 picks a second state: one pays 7, the other [[0, 1], [1, 8]].
    climb     one step, three actions; pays CLIMB.
    differ    one step; both agents see the same, and it pays 1 if their actions differ.
    drift     pays nothing and never ends. After the first step, agent 0's bit is -1 and agent 1's is +1,
              which is all that tells them apart.
    """

    game: Literal[
        "constant",
        "fuse",
        "match",
        "memory",
        "recall",
        "hidden",
        "two_step",
        "climb",
        "differ",
        "drift",
        "alike",
    ]
    episode_limit: int = 5


def toy(game, **fields):
    return {"family": "toy", "game": game, **fields}


class Toy(Core):
    """Observation: the step (one-hot of 3), the bit as +-1, and which agent this is."""

    scenario_type = Scenario

    def __init__(self, scenario, num_envs):
        self.game, self.num_envs = scenario.game, num_envs
        blocks = [Block("step", 3, binary=True), Block("bit", 1, low=-1)]
        self.task = TaskSpec(
            family="toy",
            scenario=as_table("toy", scenario),
            n_agents=2,
            obs=Layout([*blocks, Block("agent", 2, binary=True)]),
            state=Layout(blocks),
            actions=("zero", "one", "two")[: 3 if self.game == "climb" else 2],
            idle_action=1,
            episode_limit=scenario.episode_limit,
            max_return=8,
        )
        self.t, self.bit = np.zeros((2, num_envs), np.int64)
        self.streams = np.zeros((num_envs, 4), np.int64)

    def seed(self, index, seed):
        self.streams[index] = rng.new_stream(seed)

    def reset(self, where, placements):
        for b in np.flatnonzero(where):
            self.t[b] = 0
            is_random = self.game in ("match", "memory", "recall", "hidden")
            self.bit[b] = rng.below(self.streams[b], 2) if is_random else 0

    def step(self, actions, active):
        right = actions == self.bit[:, None]
        risky = np.array([[0, 1], [1, 8]])[actions[:, 0] % 2, actions[:, 1] % 2]
        reward, length = {
            "constant": (1, np.inf),
            "alike": (1, np.inf),
            "fuse": (1, 3),
            "match": (right.all(1), 1),
            "memory": (right.mean(1) * (self.t == 2), 3),
            "recall": (right.mean(1) * (self.t == 2), 3),
            "hidden": (2 * self.bit - 1, 1),
            "two_step": (np.where(self.bit, risky, 7) * (self.t == 1), 2),
            "climb": (CLIMB[actions[:, 0], actions[:, 1]], 1),
            "differ": (actions[:, 0] != actions[:, 1], 1),
            "drift": (0, np.inf),
        }[self.game]
        if self.game == "two_step":
            self.bit[...] = np.where(active & (self.t == 0), actions[:, 0], self.bit)
        self.t += active
        ended, reward = active & (self.t >= length), active * np.float64(reward)
        return Outcome(reward, ended, ended & (reward >= 1))

    def state(self):
        step = np.eye(3)[np.minimum(self.t, 2) * (self.game not in ("constant", "alike"))]
        # A mixer that saw the bit in the memory game could ignore the agents for one of its values.
        shown = (self.game != "memory") | (self.t == 0)
        return np.column_stack([step, (2 * self.bit - 1) * shown]).astype(np.float32)

    def observe(self):
        state, alive = self.state(), self.fields()["alive"]
        obs = np.concatenate([np.stack([state, state], 1), np.tile(np.eye(2), (self.num_envs, 1, 1))], -1)
        if self.game == "hidden":
            obs[..., 3] = 0
        if self.game == "recall":
            obs[self.t > 0, :, 3] = 0
        if self.game in ("differ", "drift", "alike"):
            obs[..., 4:] = 0
        if self.game == "drift":
            obs[self.t > 0, 1, 3] = 1
        mask = np.stack([np.ones_like(alive), *[alive] * (self.task.n_actions - 1)], -1).astype(np.int8)
        info = {"action_mask": mask, "state": state, "alive": alive, "opponent_actions": mask > 1}
        return (obs * alive[..., None]).astype(np.float32), info

    def fields(self):
        alive = np.ones((self.num_envs, 2), bool)
        alive[:, 1] = (self.game != "fuse") | (self.t == 0)
        return {"positions": np.zeros((self.num_envs, 2, 2)), "alive": alive}

    def arrays(self):
        return {"t": self.t, "bit": self.bit, "streams": self.streams}

    def draw(self, index):
        return np.full((8, 8, 3), self.t[index], np.uint8)

    def describe(self, index):
        return f"step {self.t[index]}"
