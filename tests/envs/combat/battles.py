"""Small battles on open ground, which is walkable from 2 to 30."""

import gymnasium
import numpy as np

NO_OP, STOP, NORTH, SOUTH, EAST, WEST, ATTACK = range(7)


def harmless(base, **fields):
    """A unit type that neither moves nor hurts."""
    return {"base": base, "speed": 0, "damage": 0, "bonus": 0, **fields}


class Battle:
    """Each side is a list of (type, x, y), with the types in alphabetical order, which is slot order."""

    def __init__(self, allies, enemies, variant="", seed=0, version=1, **fields):
        sides = {"allies": allies, "enemies": enemies}
        teams = {
            side: {name: [unit[0] for unit in team].count(name) for name, *_ in team}
            for side, team in sides.items()
        }
        fields = {"terrain": "open", "enemy_goal": [], "episode_limit": 1000} | fields
        self.env = gymnasium.make(f"ptmc/SMACSim-3m{variant}-v{version}", **teams, **fields).unwrapped
        options = {side: [list(unit[1:]) for unit in team] for side, team in sides.items()}
        self.obs, self.info = self.env.reset(seed=seed, options=options)

    def step(self, *actions, times=1):
        """The sum of the rewards."""
        total = 0.0
        for _ in range(times):
            self.obs, reward, self.terminated, self.truncated, self.info = self.env.step(list(actions))
            total += reward
        return total

    def __getitem__(self, name):
        """A value for each unit, allies first."""
        return np.array(self.env._batch.core.arrays()[f"unit_{name}"][0])

    def set(self, name, unit, value):
        self.env._batch.core.arrays()[f"unit_{name}"][0, unit] = value

    @property
    def points(self):
        return np.column_stack([self["x"], self["y"]])

    def first_loss(self, unit, *actions):
        """The health and shield that `unit` loses in the first step in which it loses any."""
        for _ in range(40):
            before = self["health"][unit], self["shield"][unit]
            self.step(*actions)
            lost = before[0] - self["health"][unit], before[1] - self["shield"][unit]
            if any(lost):
                return lost
        raise AssertionError("it was never hit")
