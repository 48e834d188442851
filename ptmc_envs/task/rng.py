"""One random stream per environment, so that an episode is the same in a batch of any size.

The generator is xoshiro128** (Blackman and Vigna). Its four 32-bit words sit in int64, where no
product overflows, so it gives the same numbers compiled and with the JIT off.
"""

import numpy as np
from numba import njit

from ptmc_envs.task.kernels import kernel

WORD = 0xFFFFFFFF


def new_stream(seed: int | None) -> np.ndarray:
    """A stream's state, [4] int64.

    Args:
        seed: The seed, or None for entropy from the operating system.
    """
    return np.random.SeedSequence(seed).generate_state(4).astype(np.int64)


@njit(cache=True, inline="always")
def _rotate(word: int, bits: int) -> int:
    return ((word << bits) | (word >> (32 - bits))) & WORD


@njit(cache=True, inline="always")
def next_word(stream: np.ndarray) -> int:
    """The next 32 random bits.

    Args:
        stream: The stream's state, [4], which advances.
    """
    result = (_rotate((stream[1] * 5) & WORD, 7) * 9) & WORD
    shifted = (stream[1] << 9) & WORD
    stream[2] ^= stream[0]
    stream[3] ^= stream[1]
    stream[1] ^= stream[2]
    stream[0] ^= stream[3]
    stream[2] ^= shifted
    stream[3] = _rotate(stream[3], 11)
    return result


@njit(cache=True, inline="always")
def below(stream: np.ndarray, n: int) -> int:
    """A whole number in [0, n).

    Args:
        stream: The stream's state, [4], which advances.
        n: The number of outcomes, below 2**31.
    """
    return (next_word(stream) * n) >> 32


@njit(cache=True, inline="always")
def uniform(stream: np.ndarray) -> float:
    """A number in [0, 1).

    Args:
        stream: The stream's state, [4], which advances.
    """
    return next_word(stream) / (WORD + 1)


@kernel
def shuffle(stream: np.ndarray, values: np.ndarray) -> None:
    """Put values in a uniformly random order.

    Args:
        stream: The stream's state, [4], which advances.
        values: A flat array, which is changed in place.
    """
    for i in range(len(values) - 1, 0, -1):
        j = below(stream, i + 1)
        values[i], values[j] = values[j], values[i]
