"""Two priors for mpe2's simple_spread_v4, in which N agents must cover N landmarks.

Its state is the agents' observations end to end. Each begins with the agent's velocity and position, and the
landmarks' offsets from it. Shapes: B environments, N agents.
"""

from itertools import permutations

import numpy as np
from typing_extensions import override

import ptmc_envs

COASTING = 0.4  # how far an agent still drifts, for each unit of its velocity


def read(fields):
    """Find the agents and the landmarks in the state.

    Args:
        fields: What a prior is given, of which this reads `state` [B, state_dim] and `alive` [B, N].

    Returns:
        Where each agent would come to rest [B, N, 2], and where the landmarks are [B, N, 2].
    """
    n_envs, n_agents = fields["alive"].shape
    pairs = fields["state"].reshape(n_envs, n_agents, -1, 2)  # each agent's entries, as x and y
    velocity = pairs[:, :, 0]
    position = pairs[:, :, 1]
    offsets_from_first_agent = pairs[:, 0, 2 : 2 + n_agents]
    return position + COASTING * velocity, position[:, :1] + offsets_from_first_agent


class Cover(ptmc_envs.Prior):
    """Each of us takes a landmark of its own, in the way that is shortest for the team."""

    @override
    def own_state(self, task, agent):
        return slice(agent * task.obs.size, (agent + 1) * task.obs.size)

    @override
    def distance(self, fields):
        agents, landmarks = read(fields)
        n_agents = agents.shape[1]
        assignments = landmarks[:, list(permutations(range(n_agents)))]  # [B, N!, N, 2]
        walks = np.linalg.norm(assignments - agents[:, None], axis=-1)  # [B, N!, N]
        shortest = walks.sum(axis=-1).min(axis=-1)  # [B]
        return np.repeat(shortest[:, None], n_agents, axis=1)


class Apart(Cover):
    """Each of us keeps a distance of 1 from the nearest other. As in the paper, the goal is hidden."""

    @override
    def opponent_features(self, task):
        return slice(4, 4 + 2 * task.n_agents)  # the landmarks

    @override
    def distance(self, fields):
        agents, _ = read(fields)
        between = np.linalg.norm(agents[:, :, None] - agents[:, None], axis=-1)  # [B, N, N]
        nearest = np.sort(between, axis=-1)[..., 1]  # entry 0 is the agent itself
        return abs(nearest - 1)
