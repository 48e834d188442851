"""Two priors for mpe2's simple_spread_v4, in which N agents must cover N landmarks.

Its state is the agents' observations end to end. Each begins with the agent's velocity and position, and the
landmarks' offsets from it.
"""

from itertools import permutations

import numpy as np

import ptmc_envs


def read(fields):
    """Where each agent would come to rest [B, N, 2], and where the landmarks are [B, N, 2]."""
    batch, n = fields["alive"].shape
    rows = fields["state"].reshape(batch, n, -1, 2)
    velocity, position, offsets = rows[:, :, 0], rows[:, :, 1], rows[:, 0, 2 : 2 + n]
    return position + 0.4 * velocity, position[:, :1] + offsets


class Cover(ptmc_envs.Prior):
    """Each of us takes a landmark of its own, in the way that is shortest for the team."""

    def own_state(self, task, agent):
        return slice(agent * task.obs.size, (agent + 1) * task.obs.size)

    def distance(self, fields):
        agents, landmarks = read(fields)
        n = agents.shape[1]
        ways = landmarks[:, list(permutations(range(n)))]  # [B, N!, N, 2]
        shortest = np.linalg.norm(ways - agents[:, None], axis=-1).sum(axis=-1).min(axis=-1)
        return np.repeat(shortest[:, None], n, axis=1)


class Apart(Cover):
    """Each of us keeps a distance of 1 from the nearest other. As in the paper, the goal is hidden."""

    def opponent_features(self, task):
        return slice(4, 4 + 2 * task.n_agents)  # the landmarks

    def distance(self, fields):
        agents, _ = read(fields)
        between = np.linalg.norm(agents[:, :, None] - agents[:, None], axis=-1)  # [B, N, N]
        return abs(np.sort(between, axis=-1)[..., 1] - 1)
