"""A stretch of experience from a batch of environments."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Rollout:
    """T + 1 rows of B environments. Row t holds what the agents saw, what they did and what it paid.

    A row is `valid` if a step was taken from it. The others hold a final observation, of an episode or
    of the rollout, and serve only to bootstrap from; the last row is always one of them.
    """

    obs: Tensor  # [T+1, B, N, obs_dim]
    state: Tensor  # [T+1, B, state_dim]
    available: Tensor  # [T+1, B, N, A] bool
    alive: Tensor  # [T+1, B, N] bool
    first: Tensor  # [T+1, B] bool: an episode begins here
    previous: Tensor  # [T+1, B, N]: the actions of the row before
    latent: Tensor  # [T+1, B, latent_size]: what the team drew for this episode, if it draws anything
    memory: Tensor  # [T+1, B, N, memory_size]: the actor's, before this row; replay keeps only row 0
    scores: Tensor  # [T+1, B, N, A]: the logits or Q-values that were acted on; replay drops them
    actions: Tensor  # [T+1, B, N]
    reward: Tensor  # [T+1, B, 1], or in pre-training each agent's own, [T+1, B, N]
    terminated: Tensor  # [T+1, B] bool
    valid: Tensor  # [T+1, B] bool
    teacher: Tensor  # [T+1, B, N, A]: the constraint's scores, or the advice to imitate; else A is 0
    support: Tensor  # [T+1, B, N, A] bool: available and not an opponent action, for the constraint

    def map(self, function: Callable[[Tensor], Tensor]) -> "Rollout":
        return Rollout(**{name: function(rows) for name, rows in vars(self).items()})

    def to(self, device: torch.device) -> "Rollout":
        return self.map(lambda rows: rows.to(device))

    @property
    def acting(self) -> Tensor:
        """True for each living agent in a valid row: [T+1, B, N]."""
        return self.alive & self.valid.unsqueeze(-1)

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """What the actor takes to replay these rows."""
        return self.obs, self.previous, self.first, self.memory[0]
