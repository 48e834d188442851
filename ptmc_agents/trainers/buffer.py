"""Replay storage: a ring of chunks, each one environment's rows of one rollout."""

import math

import numpy as np
from numba import njit

from ptmc_agents.trainers.rollout import Rollout
from ptmc_envs import TaskSpec

Chunks = dict[str, np.ndarray]  # each [chunks, T+1, ...]
_ACTION_COLUMNS = ("actions", "previous")
_MOSTLY_ZERO = ("floats", "state")
_OTHER_BYTES_PER_AGENT = 5  # two actions of two bytes, and whether it lives


def bytes_per_step(task: TaskSpec) -> float:
    """Return the most that a step takes in replay: observations, masks, actions and the state.

    Args:
        task: What the task declares.
    """
    obs_bytes = np.where(task.obs.per_feature("binary"), 1 / 8, 4).sum()
    agent_bytes = obs_bytes + task.n_actions + _OTHER_BYTES_PER_AGENT
    return float(task.n_agents * agent_bytes + 4 * task.state.size)


class _WithoutZeros:
    """Slots of float32 arrays in which a zero takes one bit. Dead and unseen units are all zeros."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._slots: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __setitem__(self, slots: np.ndarray, chunks: np.ndarray) -> None:
        for slot, chunk in zip(slots.tolist(), chunks, strict=True):
            values = chunk.ravel()
            is_kept = values != 0
            self._slots[slot] = (np.packbits(is_kept), values[is_kept])

    def __getitem__(self, slots: np.ndarray) -> np.ndarray:
        chunks = np.zeros((len(slots), math.prod(self._shape)), np.float32)
        for slot, chunk in zip(slots.tolist(), chunks, strict=True):
            bits, values = self._slots[slot]
            chunk[np.unpackbits(bits, count=len(chunk)).view(bool)] = values
        return chunks.reshape(len(slots), *self._shape)


class ReplayBuffer:
    """Chunk number i lives in slot i % capacity. Binary observation features, and zeros, take one bit each.

    Args:
        capacity: The number of chunks that it holds.
        is_binary: [obs_dim], true for the features that are always 0 or 1.

    Attributes:
        added: The number of chunks that were ever added.
    """

    def __init__(self, capacity: int, is_binary: np.ndarray) -> None:
        self.capacity = capacity
        self.added = 0
        self._binary = np.flatnonzero(is_binary)
        self._other = np.flatnonzero(~is_binary)
        self._slots: dict[str, np.ndarray | _WithoutZeros] = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rollout: Rollout) -> np.ndarray:
        """Store each environment's rows as a chunk, and return their slots.

        Args:
            rollout: As collected.
        """
        rows = rollout.to_arrays()
        obs = rows.pop("obs")
        rows["bits"] = np.zeros((*obs.shape[:-1], math.ceil(len(self._binary) / 8)), np.uint8)
        _pack(_flat(obs), self._binary, _flat(rows["bits"]))
        rows["floats"] = obs[..., self._other]
        rows["memory"] = rows["memory"][:1]
        rows["scores"] = rows["scores"][..., :0]
        del rows["overruled"]
        for name in _ACTION_COLUMNS:
            rows[name] = rows[name].astype(np.int16)
        return self.write(self.added, {name: array.swapaxes(0, 1) for name, array in rows.items()})

    def write(self, start: int, chunks: Chunks) -> np.ndarray:
        """Store chunks that are already packed, and return their slots.

        Args:
            start: The number of the first of them.
            chunks: As `read` returns them.
        """
        if not self._slots:
            for name, array in chunks.items():
                if name in _MOSTLY_ZERO:
                    self._slots[name] = _WithoutZeros(array.shape[1:])
                else:
                    self._slots[name] = np.empty((self.capacity, *array.shape[1:]), array.dtype)
        self.added = start + len(chunks["valid"])
        slots = np.arange(start, self.added) % self.capacity
        for name, array in chunks.items():
            self._slots[name][slots] = array
        return slots

    def read(self, start: int, stop: int) -> Chunks:
        """Return packed chunks, which must still be in the ring.

        Args:
            start: The number of the first.
            stop: One past the number of the last.
        """
        slots = np.arange(start, stop) % self.capacity
        return {name: array[slots] for name, array in self._slots.items()}

    def gather(self, slots: np.ndarray) -> Rollout:
        """Return some chunks, unpacked, as a batch.

        Args:
            slots: Where they are, [B].
        """
        rows = {
            name: np.ascontiguousarray(array[slots].swapaxes(0, 1)) for name, array in self._slots.items()
        }
        bits = rows.pop("bits")
        floats = rows.pop("floats")
        rows["obs"] = np.zeros((*bits.shape[:-1], len(self._binary) + len(self._other)), np.float32)
        _unpack(_flat(bits), _flat(floats), self._binary, self._other, _flat(rows["obs"]))
        for name in _ACTION_COLUMNS:
            rows[name] = rows[name].astype(np.int64)
        return Rollout.from_arrays(rows)


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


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
