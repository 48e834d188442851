"""What the batched views that pay each agent share."""

import numpy as np

from ptmc_envs.task.core import Info


def agent_rewards(reward: np.ndarray, info: Info) -> np.ndarray:
    """Each agent's reward, [B, N] float32: the team's, or in the Tacit variant its own.

    Args:
        reward: The team's reward, [B].
        info: The step's info.
    """
    rewards = info.get("tacit_reward", reward[:, None])
    return np.broadcast_to(rewards, info["alive"].shape).astype(np.float32, order="C")


def team_scalars(info: Info) -> Info:
    """The entries that are one number for each team, such as the win flag: [B] each.

    Args:
        info: The step's info.
    """
    return {key: value for key, value in info.items() if value.ndim == 1}
