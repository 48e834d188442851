"""Running a network one step at a time."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ptmc_agents.errors import Diverged
from ptmc_agents.nets.distributions import Categorical
from ptmc_agents.nets.interface import Inputs, Network
from ptmc_envs import InputError


@dataclass
class Decision:
    """B teams that are about to act, and what a network makes of their observations.

    Attributes:
        net: The network.
        obs: The observations as the network read them, [B, N, obs_dim].
        features: Its summary of each agent's history, [B, N, width].
        scores: Its logits or Q-values, [B, N, A]; for continuous actions, what `Gaussian` reads.
        available: [B, N, A], true for the actions that may be taken.
        first: [B], true where an episode begins.
        opponent_actions: [B, N, A], true for the actions that concern opponents. In training only.
        beside: The scores [B, N, A] of each component's networks, by name.
        columns: This step's row [B, N, ...] of each component's columns, to be written in place.
        guide: Logits [B, N, A] from which a Q-learner draws its exploratory actions, in place of uniformly.
        imposed: [B, N], the actions given to `overrule`, and -1 elsewhere. None until it is called.
        unscaled_obs: The observations as the task gave them, [B, N, obs_dim]. In training only.
    """

    net: Network
    obs: Tensor
    features: Tensor
    scores: np.ndarray
    available: np.ndarray
    first: np.ndarray
    opponent_actions: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    beside: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    guide: np.ndarray | None = None
    imposed: np.ndarray | None = None
    unscaled_obs: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.float32))

    def overrule(self, where: np.ndarray | bool, actions: np.ndarray) -> None:
        """Have some agents take other actions than the learner's. PPO leaves them out of its policy loss.

        Args:
            where: True for those agents. It is broadcast to [B, N].
            actions: [B, N], available actions.
        """
        if self.net.shape.continuous:
            raise InputError("a component can overrule only discrete actions, and this task's are continuous")
        self.imposed = np.where(where, actions, -1 if self.imposed is None else self.imposed)


def exploratory_actions(decision: Decision, rng: np.random.Generator) -> np.ndarray:
    """Draw available actions [B, N] from a decision's `guide`, or uniformly if it has none.

    Args:
        decision: The teams that are about to act.
        rng: The stream to draw from.
    """
    logits = np.zeros_like(decision.scores) if decision.guide is None else decision.guide
    return Categorical.sample(logits, decision.available, rng)


class Stepper:
    """A network and its memory of B running episodes.

    Args:
        net: The network.
        teams: B and N.
        device: Where the network is.
        view: A module that the observations pass through first.
    """

    def __init__(
        self, net: Network, teams: tuple[int, ...], device: torch.device, view: nn.Module | None = None
    ) -> None:
        self.net = net
        self.view = view
        self.memory = torch.zeros(*teams, net.memory_size, device=device)

    @torch.no_grad()
    def step(self, now: Mapping[str, np.ndarray]) -> Decision:
        """Run the network on one step, and move its memory on.

        Args:
            now: One row of `obs`, `previous`, `first`, `available` and, in training, `latent`.
        """
        obs = self._as_one_step(now["obs"])
        if self.view is not None:
            obs = self.view(obs)
        inputs = Inputs(
            obs=obs,
            previous=self._as_one_step(now["previous"]),
            first=self._as_one_step(now["first"]),
            memory=self.memory,
            latent=self._as_one_step(now["latent"]) if self.net.latent_size and "latent" in now else None,
        )
        scores, features, memory = self.net(inputs)
        self.memory = memory[0]
        return Decision(self.net, obs[0], features[0], finite(scores)[0], now["available"], now["first"])

    def _as_one_step(self, row: np.ndarray) -> Tensor:
        return torch.from_numpy(row[None]).to(self.memory.device)


def finite(outputs: Tensor) -> np.ndarray:
    """Return a network's outputs as an array, or raise `Diverged` if one is NaN or infinite.

    Args:
        outputs: Any shape, on any device, without gradient.
    """
    result = outputs.cpu().numpy()
    if not np.isfinite(result).all():
        raise Diverged("the network's output is NaN or infinite")
    return result
