"""A small Gymnasium task with a tuple of agents, which uses Gymnasium alone."""

import gymnasium
import numpy as np
from gymnasium import spaces

ORCHARD = "tests.outside.orchard:Orchard-v1"


class Orchard(gymnasium.Env):
    """Two pickers see the step count and their last action. Action a pays the first a, and the second 2a."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space = spaces.Tuple([spaces.Box(0, 99, (2,))] * 2)
    action_space = spaces.Tuple([spaces.Discrete(3)] * 2)

    def __init__(self, length=99, render_mode=None):
        self.length = length
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.seen((0, 0)), self.info()

    def step(self, actions):
        assert self.action_space.contains(actions)
        self.steps += 1
        return self.seen(actions), self.paid(actions), self.done(), False, self.info()

    def seen(self, actions):
        return tuple(np.array([self.steps, action], np.float32) for action in actions)

    def paid(self, actions):
        return [actions[0], 2 * actions[1]]

    def done(self):
        return self.steps >= self.length

    def info(self):
        return {}

    def render(self):
        return np.full((8, 8, 3), 10 * self.steps, np.uint8) if self.render_mode == "rgb_array" else None


def orchard(**members):
    return type("Changed", (Orchard,), members)


gymnasium.register("Orchard-v0", Orchard, max_episode_steps=2)
gymnasium.register("Orchard-v1", Orchard, max_episode_steps=4)
gymnasium.register("farm/Orchard-2.5ha-v0", f"{__name__}:Orchard", kwargs={"length": 3})
