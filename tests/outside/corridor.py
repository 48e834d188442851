"""A small outside environment with a switch for each of its conventions."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import ptmc_envs

CORRIDOR = "tests.outside.corridor:Corridor"
AGENTS = ["ann", "bob", "cy"]
STAY, LEFT, RIGHT = range(3)
EXIT = 4


class Corridor(ParallelEnv):
    """Three walkers on cells 0 to 4. One that reaches cell 4 is paid 1 and leaves.

    An observation is the walker's cell and the steps so far, each divided by 4. The state is the three cells.
    """

    metadata = {"name": "corridor", "render_modes": ["rgb_array", "ansi"]}  # noqa: RUF012

    def __init__(self, masks="info", has_state=True, max_cycles=8, start=None, first=0, render_mode=None):
        self.masks = masks
        self.has_state = has_state
        self.max_cycles = max_cycles
        self.start = start
        self.first = first
        self.render_mode = render_mode
        self.possible_agents = list(AGENTS)
        self.rng = np.random.default_rng(0)

    def observation_space(self, agent):
        box = spaces.Box(0, np.inf, (2,))
        if self.masks == "obs":
            return spaces.Dict(observation=box, action_mask=spaces.MultiBinary(3))
        return box

    def action_space(self, agent):
        return spaces.Discrete(3, start=self.first)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.cells = dict(zip(AGENTS, self.start or self.rng.integers(0, EXIT, 3), strict=True))
        self.agents = list(AGENTS)
        self.steps = 0
        return self.seen(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        for agent, action in actions.items():
            assert not self.masks or self.mask(agent)[action - self.first]
            move = {STAY: 0, LEFT: -1, RIGHT: 1}[action - self.first]
            self.cells[agent] = max(self.cells[agent] + move, 0)
        self.steps += 1
        out = {agent: self.cells[agent] == EXIT for agent in actions}
        late = dict.fromkeys(actions, self.steps >= self.max_cycles)
        self.agents = [agent for agent in actions if not (out[agent] or late[agent])]
        obs, infos = self.seen(actions)
        for info in infos.values():
            info["is_success"] = all(out.values())
        return obs, {agent: float(out[agent]) for agent in actions}, out, late, infos

    def mask(self, agent):
        return np.array([1, self.cells[agent] > 0, 1], np.int8)

    def seen(self, agents):
        obs = {agent: np.array([self.cells[agent], self.steps], np.float32) / 4 for agent in agents}
        if self.masks == "obs":
            obs = {agent: {"observation": obs[agent], "action_mask": self.mask(agent)} for agent in agents}
        return obs, {a: {"action_mask": self.mask(a)} if self.masks == "info" else {} for a in agents}

    def state(self):
        return np.array(list(self.cells.values())) if self.has_state else super().state()

    def render(self):
        if self.render_mode == "ansi":
            return " ".join(map(str, self.cells.values()))
        if self.render_mode == "rgb_array":
            return np.kron(np.eye(5)[list(self.cells.values())][..., None], np.full((16, 16, 3), 255))
        return None


def started(source=CORRIDOR, /, **kwargs):
    env = ptmc_envs.make(source, **kwargs)
    return env, *env.reset(seed=0)
