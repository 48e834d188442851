"""Attention within a team. For so short a sequence, PyTorch's CPU kernels are several times slower.

Shapes: Q queries and K keys for each team and head, each a vector of `size` numbers.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from typing_extensions import override

KEY = 0
VALUE = 1
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"contract", "reassoc"}, "_nrt": False}


def attend(query: Tensor, key_value: Tensor, first: int) -> Tensor:
    """Return softmax(query . key / sqrt(size)) value, as [teams, Q, heads, size].

    Args:
        query: [teams, Q, heads, size].
        key_value: The keys beside their values, [teams, K, 2, heads, size].
        first: How many keys the first query reads. Each further query reads one more.
    """
    if query.is_cpu:
        return _Attention.apply(query.contiguous(), key_value.contiguous(), first)
    return attend_in_torch(query, key_value, first)


def attend_in_torch(query: Tensor, key_value: Tensor, first: int) -> Tensor:
    """Return what `attend` does, with PyTorch's own kernel, which runs on any device.

    Args:
        query: [teams, Q, heads, size].
        key_value: The keys beside their values, [teams, K, 2, heads, size].
        first: How many keys the first query reads. Each further query reads one more.
    """
    may_read = query.new_ones(query.shape[1], key_value.shape[1], dtype=torch.bool).tril(first - 1)
    key, value = key_value.unbind(2)
    read = nn.functional.scaled_dot_product_attention(
        query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), may_read
    )
    return read.transpose(1, 2)


class _Attention(torch.autograd.Function):
    @staticmethod
    @override
    def forward(ctx: Any, query: Tensor, key_value: Tensor, first: int) -> Tensor:
        n_keys = key_value.shape[1]
        shares = np.empty((*query.shape[:3], n_keys), np.float32)
        read = torch.empty_like(query)
        ctx.given = (query.numpy(force=True), key_value.numpy(force=True), first, shares)
        _forward(*ctx.given, read.numpy())
        return read

    @staticmethod
    @override
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        query, key_value, _, _ = ctx.given
        by_query = torch.zeros(query.shape)
        by_key_value = torch.zeros(key_value.shape)
        by_share = np.empty(key_value.shape[1], np.float32)
        _backward(*ctx.given, gradient.contiguous().numpy(), by_share, by_query.numpy(), by_key_value.numpy())
        return by_query, by_key_value, None


@njit(**_OPTIONS, forceinline=True)
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@njit(**_OPTIONS, forceinline=True)
def _add(total: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for k in range(len(total)):
        total[k] += factor * values[k]


@njit(**_OPTIONS)
def _forward(
    query: np.ndarray, key_value: np.ndarray, first: int, shares: np.ndarray, read: np.ndarray
) -> None:
    """Fill `shares` [teams, Q, heads, K] with the softmax, and `read` with the result."""
    scale = np.float32(query.shape[3] ** -0.5)
    for team in range(len(query)):
        for i in range(query.shape[1]):
            count = min(first + i, key_value.shape[1])
            for head in range(query.shape[2]):
                share = shares[team, i, head]
                top = np.float32(-np.inf)
                for j in range(count):
                    share[j] = scale * _dot(query[team, i, head], key_value[team, j, KEY, head])
                    top = max(top, share[j])
                total = np.float32(0)
                for j in range(count):
                    share[j] = np.exp(share[j] - top)
                    total += share[j]
                read[team, i, head] = 0
                for j in range(count):
                    share[j] /= total
                    _add(read[team, i, head], share[j], key_value[team, j, VALUE, head])


@njit(**_OPTIONS)
def _backward(
    query: np.ndarray,
    key_value: np.ndarray,
    first: int,
    shares: np.ndarray,
    gradient: np.ndarray,
    by_share: np.ndarray,
    by_query: np.ndarray,
    by_key_value: np.ndarray,
) -> None:
    """Add the gradients by the queries, keys and values to the last two arrays. `by_share` [K] is scratch."""
    scale = np.float32(query.shape[3] ** -0.5)
    for team in range(len(query)):
        for i in range(query.shape[1]):
            count = min(first + i, key_value.shape[1])
            for head in range(query.shape[2]):
                share = shares[team, i, head]
                by_read = gradient[team, i, head]
                mean = np.float32(0)
                for j in range(count):
                    by_share[j] = _dot(by_read, key_value[team, j, VALUE, head])
                    mean += share[j] * by_share[j]
                for j in range(count):
                    by_logit = scale * share[j] * (by_share[j] - mean)
                    _add(by_query[team, i, head], by_logit, key_value[team, j, KEY, head])
                    _add(by_key_value[team, j, KEY, head], by_logit, query[team, i, head])
                    _add(by_key_value[team, j, VALUE, head], share[j], by_read)
