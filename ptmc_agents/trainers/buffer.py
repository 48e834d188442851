"""Replay storage: a ring of chunks, each one environment's rows of one rollout."""

import math

import numpy as np
import torch
from numba import njit

from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import TaskSpec

Chunks = dict[str, np.ndarray]  # each [chunks, T+1, ...]


def bytes_per_step(task: TaskSpec) -> float:
    """About what a step takes in replay: observations, masks, actions and the state."""
    obs = np.where(task.obs.per_feature("binary"), 1 / 8, 4).sum()
    return float(task.n_agents * (obs + task.n_actions + 5) + 4 * task.state.size)


@njit(cache=True)
def _pack(obs: np.ndarray, binary: np.ndarray, bits: np.ndarray) -> None:
    for row in range(len(obs)):
        for k in range(len(binary)):
            if obs[row, binary[k]] != 0:
                bits[row, k >> 3] |= 1 << (k & 7)


@njit(cache=True)
def _unpack(
    bits: np.ndarray, floats: np.ndarray, binary: np.ndarray, other: np.ndarray, obs: np.ndarray
) -> None:
    for row in range(len(obs)):
        for byte in range(bits.shape[1]):
            if bits[row, byte]:
                for k in range(8 * byte, min(8 * byte + 8, len(binary))):
                    obs[row, binary[k]] = (bits[row, byte] >> (k & 7)) & 1
        for k in range(len(other)):
            obs[row, other[k]] = floats[row, k]


class ReplayBuffer:
    """Binary observation features take one bit each. Chunk number i lives in slot i % capacity."""

    def __init__(self, capacity: int, is_binary: np.ndarray) -> None:
        self.capacity = capacity
        self.added = 0
        self._binary, self._other = np.flatnonzero(is_binary), np.flatnonzero(~is_binary)
        self._slots: Chunks = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rollout: Rollout) -> np.ndarray:
        """Store each environment's rows as a chunk. Returns their slots."""
        rows = {name: tensor.numpy() for name, tensor in vars(rollout).items()}
        obs = rows.pop("obs")
        bits = np.zeros((*obs.shape[:-1], math.ceil(len(self._binary) / 8)), np.uint8)
        _pack(_flat(obs), self._binary, _flat(bits))
        rows |= {"bits": bits, "floats": obs[..., self._other]}
        rows |= {"memory": rows["memory"][:1], "scores": rows["scores"][..., :0]}
        rows |= {name: rows[name].astype(np.int16) for name in ("actions", "previous")}
        return self.write(self.added, {name: array.swapaxes(0, 1) for name, array in rows.items()})

    def write(self, start: int, chunks: Chunks) -> np.ndarray:
        """Store `chunks` as numbers `start` onwards."""
        if not self._slots:
            self._slots = {k: np.empty((self.capacity, *v.shape[1:]), v.dtype) for k, v in chunks.items()}
        self.added = start + len(chunks["valid"])
        slots = np.arange(start, self.added) % self.capacity
        for name, array in chunks.items():
            self._slots[name][slots] = array
        return slots

    def read(self, start: int, stop: int) -> Chunks:
        """Chunks number `start` to `stop` - 1, which must still be in the ring."""
        slots = np.arange(start, stop) % self.capacity
        return {name: array[slots] for name, array in self._slots.items()}

    def gather(self, slots: np.ndarray) -> Rollout:
        rows = {
            name: np.ascontiguousarray(array[slots].swapaxes(0, 1)) for name, array in self._slots.items()
        }
        bits, floats = rows.pop("bits"), rows.pop("floats")
        rows["obs"] = np.zeros((*bits.shape[:-1], len(self._binary) + len(self._other)), np.float32)
        _unpack(_flat(bits), _flat(floats), self._binary, self._other, _flat(rows["obs"]))
        rows |= {name: rows[name].astype(np.int64) for name in ("actions", "previous")}
        return Rollout(**{name: torch.from_numpy(array) for name, array in rows.items()})


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
