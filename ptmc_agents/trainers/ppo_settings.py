"""The settings of the on-policy loop."""

from dataclasses import dataclass
from typing import ClassVar

from ptmc_agents.settings import RECURRENT_NETWORKS, LearnerSettings, Overrides, field
from ptmc_envs import InputError


@dataclass(frozen=True)
class PPOSettings(LearnerSettings):
    """The settings of every algorithm on the on-policy loop."""

    epochs: int = field(3, "passes over each rollout", 1, 1000)
    minibatches: int = field(4, "gradient steps in each pass", 1, 10_000)
    clip: float = field(0.2, "how far the probability ratio may leave 1")
    gae_lambda: float = field(0.9, "lambda of the advantage estimate", 0, 1)
    advantage_floor: float = field(0.0, "least deviation that advantages are divided by, in units of reward")
    entropy: float = field(0.02, "weight of the entropy bonus")
    least_entropy: float = field(
        0.0, "entropy under which that weight rises; it fades, evenly, to 0 by the end of the run", 0, 100
    )
    chunk_steps: int = field(8, "steps that a GRU is unrolled for; must divide rollout_steps", 1, 10_000)

    by_family: ClassVar[Overrides] = {
        "combat": dict(num_envs=64, rollout_steps=32, epochs=2, entropy=0.03, gamma=0.995, gae_lambda=0.8),
        "football": dict(epochs=8, lr=1e-3, entropy=0.01, gae_lambda=0.95),
        "engine": dict(rollout_steps=256),
        "predator_prey units": dict(
            num_envs=16,
            rollout_steps=32,
            epochs=2,
            minibatches=2,
            lr=4e-3,
            gamma=0.95,
            gae_lambda=0.8,
            advantage_floor=0.5,  # until the first catch, the advantages are only the critic's errors
        ),
        "combat units": dict(
            epochs=4,
            minibatches=6,
            lr=4e-3,
            max_grad_norm=1.0,
            gamma=0.99,
            gae_lambda=0.9,
            entropy=0.001,
            least_entropy=0.4,
        ),
        "drawn units": dict(epochs=3, minibatches=4, max_grad_norm=10.0, gae_lambda=0.8, entropy=0.003),
        "trained units": dict(warm_up_steps=10_000, lr=2e-3, least_entropy=0.0),
    }
    presets: ClassVar[Overrides] = {
        "mappo-paper": dict(
            network="gru",
            width=64,
            agent_id=True,
            num_envs=8,
            rollout_steps=400,
            chunk_steps=10,
            epochs=5,
            minibatches=1,
            lr=5e-4,
            lr_decay=0.0,
            gamma=0.99,
            gae_lambda=0.95,
            clip=0.2,
            entropy=0.01,
        )
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network in RECURRENT_NETWORKS:
            self.require_whole_chunks()

    def require_whole_chunks(self) -> None:
        """Refuse a rollout that a recurrent network could not learn from in equal chunks."""
        if self.rollout_steps % self.chunk_steps:
            raise InputError(
                f"'chunk_steps' ({self.chunk_steps}) must divide 'rollout_steps' ({self.rollout_steps})"
            )
