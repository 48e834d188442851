"""Running a network one step at a time, and turning its scores into actions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ptmc_agents.errors import Diverged
from ptmc_agents.nets.agent import AgentNet


@dataclass
class Turn:
    """B teams that are about to act."""

    net: AgentNet
    obs: Tensor  # [B, N, obs_dim]
    hidden: Tensor  # [B, N, width]
    latent: Tensor | None  # [B, latent_size]
    available: np.ndarray  # [B, N, A] bool
    guide: np.ndarray | None = None  # [B, N, A]: a tutor's logits for exploratory actions

    @cached_property
    def scores(self) -> np.ndarray:
        """Logits or Q-values, [B, N, A]."""
        with torch.no_grad():
            return finite(self.net.score(self.hidden, self.latent))


class Stepper:
    """A network and its memory of B running episodes."""

    def __init__(self, net: AgentNet, num_envs: int, n_agents: int) -> None:
        self.net = net
        self.memory = net.head.weight.new_zeros(num_envs, n_agents, net.memory_size)

    @torch.no_grad()
    def __call__(self, now: dict[str, np.ndarray]) -> Turn:
        """`now` holds one row of `obs`, `previous`, `first`, `available` and, in training, `latent`."""
        device = self.memory.device
        obs, previous, first = (
            torch.from_numpy(now[k][None]).to(device) for k in ("obs", "previous", "first")
        )
        hidden, memories = self.net.encode(obs, previous, first, self.memory)
        self.memory = memories[0]
        latent = torch.from_numpy(now["latent"]).to(device) if "latent" in now else None
        return Turn(self.net, obs[0], hidden[0], latent, now["available"])


def finite(outputs: Tensor) -> np.ndarray:
    result = outputs.cpu().numpy()
    if not np.isfinite(result).all():
        raise Diverged("the network's output is NaN or infinite")
    return result


def greedy(scores: np.ndarray, available: np.ndarray) -> np.ndarray:
    return np.where(available, scores, -np.inf).argmax(-1)


def sample(logits: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from the softmax over the available actions, by the Gumbel-max trick."""
    waits = rng.standard_exponential(logits.shape, np.float32)
    return greedy(logits - np.log(waits + 1e-30), available)
