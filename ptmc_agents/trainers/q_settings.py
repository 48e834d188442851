"""The settings of the replay loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from ptmc_agents.settings import ENGINE_ENVS, LearnerSettings, Overrides, field

_PYMARL = dict(
    network="gru",
    width=64,
    agent_id=True,
    last_action=True,
    gamma=0.99,
    lr_decay=0.0,
    rollout_steps=60,
    updates=1,
    replay_steps=300_000,
    epsilon_end=0.05,
)


@dataclass(frozen=True)
class QSettings(LearnerSettings):
    """The settings of every algorithm on the replay loop."""

    rollout_steps: int = field(
        20, "steps of each environment between updates: one chunk of replay", 1, 10_000
    )
    gamma: float = field(0.95, "discount", 0, 1)
    lr: float = field(1e-3, "learning rate")
    updates: int = field(3, "gradient steps after each rollout", 1, 10_000)
    batch_chunks: int = field(32, "chunks in each gradient step", 1, 10_000)
    replay_steps: int = field(100_000, "steps that replay holds", 1, 100_000_000)
    priority: float = field(0.0, "draw chunks by their squared TD error to this power; 0 is uniform", 0, 4)
    td_lambda: float = field(0.6, "lambda of the target; 0 is one-step Q-learning", 0, 1)
    target_interval: int = field(25, "gradient steps between copies to the target networks", 1)
    epsilon_start: float = field(1.0, "chance of an exploratory action at first", 0, 1)
    epsilon_end: float = field(0.05, "chance of an exploratory action in the end", 0, 1)
    epsilon_steps: int = field(50_000, "steps over which that chance falls", 1)
    reward_scale: float = field(1.0, "factor on the rewards that are learned from", 1e-6)
    anchor: float = field(0.0, "first weight of a fading loss that keeps the first actor's preferences")
    optimiser: Literal["adam", "rmsprop"] = field("adam", "gradient method")

    by_family: ClassVar[Overrides] = {
        "combat": dict(
            num_envs=64,
            gamma=0.99,
            lr=2e-3,
            updates=4,
            replay_steps=200_000,
            td_lambda=0.8,
            target_interval=16,
            epsilon_end=0.02,
            epsilon_steps=100_000,
        ),
        "football": dict(gamma=0.99, lr=5e-4, updates=4, replay_steps=200_000, td_lambda=0.8),
        "gymnasium": dict(priority=0.5),  # so that its few rewarded chunks are drawn more often
        "large": dict(replay_steps=80_000),
        "huge": dict(replay_steps=10_000),
        "predator_prey units": dict(
            num_envs=16, updates=2, batch_chunks=16, lr=3e-3, target_interval=8, epsilon_steps=10_000
        ),
        "combat units": dict(num_envs=32, batch_chunks=24, td_lambda=0.6, epsilon_steps=30_000),
        "trained units": dict(warm_up_steps=10_000, lr=1e-3, epsilon_start=0.05, anchor=1.0),
        "engine units": dict(num_envs=ENGINE_ENVS, updates=1),
    }
    former: ClassVar[Mapping[int, Overrides]] = {1: {"huge": dict(replay_steps=80_000)}}
    presets: ClassVar[Overrides] = {
        "pymarl": _PYMARL
        | dict(
            optimiser="rmsprop",
            lr=5e-4,
            num_envs=1,
            batch_chunks=32,
            td_lambda=0.0,
            epsilon_steps=50_000,
            target_interval=200,
        ),
        "pymarl2": _PYMARL
        | dict(
            lr=1e-3, num_envs=8, batch_chunks=128, td_lambda=0.6, epsilon_steps=100_000, target_interval=25
        ),
    }
