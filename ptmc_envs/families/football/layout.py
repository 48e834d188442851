"""CDS's state and observations. An observation is the state reordered, with positions made relative."""

import numpy as np

from ptmc_envs.task.spec import Block, Layout

ACTIONS = (
    *("idle", "left", "top_left", "top", "top_right", "right", "bottom_right", "bottom", "bottom_left"),
    *("long_pass", "high_pass", "short_pass", "shot", "sprint", "release_direction", "release_sprint"),
    *("sliding", "dribble", "release_dribble"),
)
# Loose bounds: players and the ball can leave the pitch, and heights are in metres.
FAR, FAST, HIGH = 2.0, 1.0, 100.0


class Observer:
    """`opponents` counts their keeper, who comes first."""

    def __init__(self, agents: int, opponents: int) -> None:
        ball = Block("ball_height", 1, -HIGH, HIGH), Block("ball_direction", 3, -HIGH, HIGH)
        self.state_layout = state = Layout(
            [
                *(Block(f"agent_{i}_position", 2, -FAR, FAR, owner=i) for i in range(agents)),
                *(Block(f"agent_{i}_direction", 2, -FAST, FAST, owner=i) for i in range(agents)),
                Block("opponent_positions", 2 * opponents, -FAR, FAR),
                Block("opponent_directions", 2 * opponents, -FAST, FAST),
                Block("ball_position", 2, -FAR, FAR),
                *ball,
            ]
        )
        blocks = [
            Block("own_position", 2, -FAR, FAR),
            Block("teammate_offsets", 2 * (agents - 1), -2 * FAR, 2 * FAR),
            Block("own_direction", 2, -FAST, FAST),
            Block("teammate_directions", 2 * (agents - 1), -FAST, FAST),
            Block("opponent_offsets", 2 * opponents, -2 * FAR, 2 * FAR, opponent=True),
            Block("opponent_directions", 2 * opponents, -FAST, FAST, opponent=True),
            Block("ball_offset", 2, -2 * FAR, 2 * FAR),
            *ball,
        ]
        self.obs_layout = Layout(block for block in blocks if block.size)
        self._relative = np.repeat(["offset" in block.name for block in blocks], [b.size for b in blocks])
        # For each agent and feature, the state entry that it shows, and the one that an offset is from.
        self._shown = np.tile(np.arange(state.size), (agents, 1))
        for i in range(agents):
            own_first = np.array([i, *range(i), *range(i + 1, agents)])
            pairs = np.concatenate([own_first, agents + own_first])
            self._shown[i, : 4 * agents] = (2 * pairs[:, None] + (0, 1)).ravel()
        self._origin = 2 * np.arange(agents)[:, None] + np.arange(state.size) % 2

    def observe(self, states: np.ndarray) -> np.ndarray:
        """[B, N, obs_dim] float32 from [B, state_dim] float64."""
        obs = states.take(self._shown, 1) - states.take(self._origin, 1) * self._relative
        return obs.astype(np.float32)
