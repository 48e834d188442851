"""Running a network one step at a time, and turning its scores into actions."""

import numpy as np
import torch

from ptmc_agents.errors import Diverged
from ptmc_agents.nets.agent import AgentNet


class Stepper:
    """A network and its memory of B running episodes. NumPy in, NumPy out."""

    def __init__(self, net: AgentNet, num_envs: int, n_agents: int) -> None:
        self.net = net
        self.memory = net.head.weight.new_zeros(num_envs, n_agents, net.memory_size)

    @torch.no_grad()
    def __call__(self, obs: np.ndarray, previous: np.ndarray, first: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(rows[None]).to(self.memory.device) for rows in (obs, previous, first))
        scores, memories = self.net(*inputs, self.memory)
        self.memory = memories[0]
        result = scores[0].cpu().numpy()
        if not np.isfinite(result).all():
            raise Diverged("the network's output is NaN or infinite")
        return result


def greedy(scores: np.ndarray, available: np.ndarray) -> np.ndarray:
    return np.where(available, scores, -np.inf).argmax(-1)


def sample(logits: np.ndarray, available: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from the softmax over the available actions, by the Gumbel-max trick."""
    waits = rng.standard_exponential(logits.shape, np.float32)
    return greedy(logits - np.log(waits + 1e-30), available)
