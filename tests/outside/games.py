"""One-step PettingZoo games whose best play is known."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

COMMONS = "tests.outside.games:Commons"
ARCHERY = "tests.outside.games:Archery"


class OneStep(ParallelEnv):
    metadata = {"name": "one_step"}  # noqa: RUF012

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.sign = self.rng.choice([-1, 1])
        return self.sights(), {agent: {} for agent in self.agents}

    def sights(self):
        return {agent: np.float32([self.sign]) for agent in self.possible_agents}

    def step(self, actions):
        self.agents = []
        ended = dict.fromkeys(self.possible_agents, True)
        cut_off = dict.fromkeys(self.possible_agents, False)
        return self.sights(), self.pay(actions), ended, cut_off, {agent: {} for agent in ended}


class Commons(OneStep):
    """An agent that gives (action 1) loses 1, and each of the two others gains 1.

    The team's mean reward is 1 if all give, but each agent does better for itself by keeping.
    """

    possible_agents = ("a", "b", "c")

    def action_space(self, agent):
        return spaces.Discrete(2)

    def pay(self, actions):
        return {agent: sum(actions.values()) - 2 * given for agent, given in actions.items()}


class Archery(OneStep):
    """The team loses each entry's distance from a target, as a share of the distance between its bounds.

    The archers' actions differ in size, type and bounds, and one that is outside its space raises. A team
    that always aims at the centres returns -0.75.
    """

    possible_agents = ("far", "near")

    def __init__(self, reach=10.0, near=None):
        self.action_spaces = {
            "far": spaces.Box(0, reach, (2, 1), np.float64),
            "near": near or spaces.Box(-0.1, 0.1, (1,), np.float32),
        }
        self.received = None

    def action_space(self, agent):
        return self.action_spaces[agent]

    def pay(self, actions):
        assert all(self.action_space(agent).contains(action) for agent, action in actions.items())
        self.received = actions
        far = np.abs(actions["far"].ravel() - [5 + 2.5 * self.sign, 7.5]).sum() / 10
        near = abs(actions["near"].item() + 0.05 * self.sign) / 0.2
        return dict.fromkeys(actions, -far - near)
