"""Attention within a team. For so short a sequence PyTorch's CPU kernels are several times slower."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"contract", "reassoc"}, "_nrt": False}


def attend(query: Tensor, key_value: Tensor, first: int) -> Tensor:
    """softmax(query . key / sqrt(size)) value, for each team and head: [teams, Q, heads, size].

    `query` has that shape and `key_value` is [teams, K, 2, heads, size]. Query i reads `first` + i keys.
    """
    if query.is_cpu:
        return _Attention.apply(query.contiguous(), key_value.contiguous(), first)
    return attend_in_torch(query, key_value, first)


def attend_in_torch(query: Tensor, key_value: Tensor, first: int) -> Tensor:
    reads = query.new_ones(query.shape[1], key_value.shape[1], dtype=torch.bool).tril(first - 1)
    query, key, value = (part.transpose(1, 2) for part in (query, *key_value.unbind(2)))
    return nn.functional.scaled_dot_product_attention(query, key, value, reads).transpose(1, 2)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key_value: Tensor, first: int) -> Tensor:
        shares, read = np.empty((*query.shape[:3], key_value.shape[1]), np.float32), torch.empty_like(query)
        ctx.given = query.numpy(force=True), key_value.numpy(force=True), first, shares
        _forward(*ctx.given, read.numpy())
        return read

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        by_query, by_key_value = (torch.zeros(given.shape) for given in ctx.given[:2])
        work = np.empty(by_key_value.shape[1], np.float32)
        _backward(*ctx.given, gradient.contiguous().numpy(), work, by_query.numpy(), by_key_value.numpy())
        return by_query, by_key_value, None


@njit(**_OPTIONS, forceinline=True)
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@njit(**_OPTIONS, forceinline=True)
def _add(total: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for k in range(len(total)):
        total[k] += factor * values[k]


@njit(**_OPTIONS)
def _forward(
    query: np.ndarray, key_value: np.ndarray, first: int, shares: np.ndarray, read: np.ndarray
) -> None:
    scale = np.float32(query.shape[3] ** -0.5)
    for team in range(len(query)):
        for i in range(query.shape[1]):
            count = min(first + i, key_value.shape[1])
            for head in range(query.shape[2]):
                share, top, total = shares[team, i, head], np.float32(-np.inf), np.float32(0)
                for j in range(count):
                    share[j] = scale * _dot(query[team, i, head], key_value[team, j, 0, head])
                    top = max(top, share[j])
                for j in range(count):
                    share[j] = np.exp(share[j] - top)
                    total += share[j]
                read[team, i, head] = 0
                for j in range(count):
                    share[j] /= total
                    _add(read[team, i, head], share[j], key_value[team, j, 1, head])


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
    scale = np.float32(query.shape[3] ** -0.5)
    for team in range(len(query)):
        for i in range(query.shape[1]):
            count = min(first + i, key_value.shape[1])
            for head in range(query.shape[2]):
                share, given, mean = shares[team, i, head], gradient[team, i, head], np.float32(0)
                for j in range(count):
                    by_share[j] = _dot(given, key_value[team, j, 1, head])
                    mean += share[j] * by_share[j]
                for j in range(count):
                    by_logit = scale * share[j] * (by_share[j] - mean)
                    _add(by_query[team, i, head], by_logit, key_value[team, j, 0, head])
                    _add(by_key_value[team, j, 0, head], by_logit, query[team, i, head])
                    _add(by_key_value[team, j, 1, head], share[j], given)
