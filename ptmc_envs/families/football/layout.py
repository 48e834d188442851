"""CDS's state and observations. An observation is the state reordered, with positions made relative."""

import numpy as np

from ptmc_envs.task.spec import Block, Layout

ACTIONS = (
    *("idle", "left", "top_left", "top", "top_right", "right", "bottom_right", "bottom", "bottom_left"),
    *("long_pass", "high_pass", "short_pass", "shot", "sprint", "release_direction", "release_sprint"),
    *("sliding", "dribble", "release_dribble"),
)
# Loose bounds: players and the ball can leave the pitch, and heights are in metres.
FAR = 2.0
FAST = 1.0
HIGH = 100.0
_BALL_FLIGHT = (Block("ball_height", 1, -HIGH, HIGH), Block("ball_direction", 3, -HIGH, HIGH))


class Observer:
    """Lays out the state and the observations, and computes the second from the first.

    Args:
        agents: The number of agents, N.
        opponents: The number of opponents. It counts their keeper, who comes first.

    Attributes:
        state_layout: The blocks of the state.
        obs_layout: The blocks of one agent's observation. It is as long as the state.
    """

    def __init__(self, agents: int, opponents: int) -> None:
        self.state_layout = _state_layout(agents, opponents)
        self.obs_layout = _obs_layout(agents, opponents)
        entries = np.arange(self.state_layout.size)
        self._is_offset = np.array(["offset" in name for name in self.obs_layout.per_feature("name")])
        # For each agent and feature, the state entry that it shows: [N, obs_dim].
        self._shown = np.tile(entries, (agents, 1))
        for agent in range(agents):
            own_first = np.array([agent, *range(agent), *range(agent + 1, agents)])
            pairs = np.concatenate([own_first, agents + own_first])  # positions, and then directions
            self._shown[agent, : 4 * agents] = (2 * pairs[:, None] + (0, 1)).ravel()
        # And the entry that an offset is measured from, which is the agent's own x or y.
        self._origin = 2 * np.arange(agents)[:, None] + entries % 2

    def observe(self, states: np.ndarray) -> np.ndarray:
        """Every agent's observation: [B, N, obs_dim] float32.

        Args:
            states: [B, state_dim] float64.
        """
        shown = states.take(self._shown, axis=1)
        origins = states.take(self._origin, axis=1) * self._is_offset
        return (shown - origins).astype(np.float32)


def _state_layout(agents: int, opponents: int) -> Layout:
    return Layout(
        [
            *(Block(f"agent_{i}_position", 2, -FAR, FAR, owner=i) for i in range(agents)),
            *(Block(f"agent_{i}_direction", 2, -FAST, FAST, owner=i) for i in range(agents)),
            Block("opponent_positions", 2 * opponents, -FAR, FAR),
            Block("opponent_directions", 2 * opponents, -FAST, FAST),
            Block("ball_position", 2, -FAR, FAR),
            *_BALL_FLIGHT,
        ]
    )


def _obs_layout(agents: int, opponents: int) -> Layout:
    blocks = [
        Block("own_position", 2, -FAR, FAR),
        Block("teammate_offsets", 2 * (agents - 1), -2 * FAR, 2 * FAR),
        Block("own_direction", 2, -FAST, FAST),
        Block("teammate_directions", 2 * (agents - 1), -FAST, FAST),
        Block("opponent_offsets", 2 * opponents, -2 * FAR, 2 * FAR, opponent=True),
        Block("opponent_directions", 2 * opponents, -FAST, FAST, opponent=True),
        Block("ball_offset", 2, -2 * FAR, 2 * FAR),
        *_BALL_FLIGHT,
    ]
    return Layout(block for block in blocks if block.size)
