"""A stretch of experience from a batch of environments."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ptmc_agents.nets.interface import Inputs

PER_AGENT = ("obs", "available", "alive", "previous", "memory", "scores", "actions", "overruled")


@dataclass
class Rollout:
    """T + 1 rows of B environments. Row t holds what the agents saw, what they did and what it paid.

    Attributes:
        obs: [T+1, B, N, obs_dim].
        state: [T+1, B, state_dim].
        available: [T+1, B, N, A], true for the actions that could be taken.
        alive: [T+1, B, N].
        first: [T+1, B], true where an episode begins.
        previous: The actions of the row before, [T+1, B, N].
        latent: What the team drew for this episode, [T+1, B, latent_size].
        memory: The actor's, before this row, [T+1, B, N, memory_size]. Replay keeps only row 0.
        scores: The logits or Q-values that were acted on, [T+1, B, N, A]. Replay drops them.
        actions: [T+1, B, N]. Continuous ones are [T+1, B, N, A], as drawn, and their scores have 2 * A.
        reward: The team's, [T+1, B, 1], or each agent's own, [T+1, B, N].
        terminated: [T+1, B], true where the step truly ended the episode.
        valid: [T+1, B], true if a step was taken from the row. The others hold a final observation, of an
            episode or of the rollout, and serve only to bootstrap from; the last row is always one of them.
        overruled: [T+1, B, N], true where a component chose the action. Replay drops it.
        columns: What components stored, each [T+1, B, N, ...], by name.
    """

    obs: Tensor
    state: Tensor
    available: Tensor
    alive: Tensor
    first: Tensor
    previous: Tensor
    latent: Tensor
    memory: Tensor
    scores: Tensor
    actions: Tensor
    reward: Tensor
    terminated: Tensor
    valid: Tensor
    overruled: Tensor = dataclasses.field(default_factory=lambda: torch.zeros(0, dtype=torch.bool))
    columns: dict[str, Tensor] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Rollout":
        """Make a rollout that shares the arrays' memory.

        Args:
            arrays: The attributes and the components' columns, side by side.
        """
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        columns = {name: tensors.pop(name) for name in arrays if name not in ATTRIBUTES}
        return cls(**tensors, columns=columns)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Undo `from_arrays`."""
        tensors = {name: getattr(self, name) for name in ATTRIBUTES} | self.columns
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def map(self, function: Callable[[Tensor], Tensor]) -> "Rollout":
        """Return a rollout in which every tensor has been replaced.

        Args:
            function: Gives each tensor's replacement.
        """
        attributes = {name: function(getattr(self, name)) for name in ATTRIBUTES}
        columns = {name: function(rows) for name, rows in self.columns.items()}
        return Rollout(**attributes, columns=columns)

    def to(self, device: torch.device) -> "Rollout":
        """Return the rollout on a device.

        Args:
            device: The device.
        """
        return self.map(lambda rows: rows.to(device))

    def at(self, times: Tensor) -> "Rollout":
        """Return some of the rows.

        Args:
            times: Their indices, [T].
        """
        return self.map(lambda rows: rows.index_select(0, times))

    def of_agent(self, agent: int) -> "Rollout":
        """Return one agent's rows, as those of a team of one. The state and a team's reward stay whole.

        Args:
            agent: Its index.
        """
        names = [*PER_AGENT, "reward"] if self.reward.shape[-1] > 1 else PER_AGENT
        own: dict[str, Any] = {name: getattr(self, name).narrow(2, agent, 1) for name in names}
        columns = {name: rows.narrow(2, agent, 1) for name, rows in self.columns.items()}
        return dataclasses.replace(self, **own, columns=columns)

    @property
    def acting(self) -> Tensor:
        """True for each living agent in a valid row: [T+1, B, N]."""
        return self.alive & self.valid.unsqueeze(-1)

    @property
    def inputs(self) -> Inputs:
        """What the actor takes to replay these rows."""
        return Inputs(self.obs, self.previous, self.first, self.memory[0], latent=self.latent)


ATTRIBUTES = tuple(field.name for field in dataclasses.fields(Rollout) if field.name != "columns")
