"""A linear layer that skips zeros. In a grid observation about one feature in twenty is not zero."""

from typing import Any

import numpy as np
import torch
from numba import njit
from numba.cpython.unsafe import numbers
from torch import Tensor, nn

MIN_FEATURES = 96
MAX_DENSITY = 1 / 8  # above this the dense product is as fast
SAMPLED_ROWS = 16

trailing_zeros: Any = numbers.trailing_zeros
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"contract"}, "_nrt": False}


def skipping_zeros(layer: nn.Linear, rows: Tensor) -> Tensor:
    """`layer(rows)` for `rows` [R, features], up to rounding."""
    if rows.shape[1] < MIN_FEATURES or not rows.is_cpu or rows.requires_grad:
        return layer(rows)
    values = np.ascontiguousarray(rows.numpy())
    sample = values[:: len(values) // SAMPLED_ROWS + 1]
    if np.count_nonzero(sample != 0) >= MAX_DENSITY * sample.size:
        return layer(rows)
    if torch.is_grad_enabled():
        return _Product.apply(values, layer.weight, layer.bias)
    return _multiply(values, layer.weight, layer.bias)[0]


def _multiply(rows: np.ndarray, weight: Tensor, bias: Tensor) -> tuple[Tensor, np.ndarray]:
    """The product, and a bit for each feature that is not zero: [R, features / 32]."""
    table = np.ascontiguousarray(weight.numpy(force=True).T)
    found = np.empty((len(rows), -(-len(table) // 32)), np.uint32)
    result = torch.empty(len(rows), table.shape[1])
    _forward(rows, table, bias.numpy(force=True), found, result.numpy())
    return result, found


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: np.ndarray, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.rows = rows
        result, ctx.found = _multiply(rows, weight, bias)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        table = gradient.new_zeros(ctx.rows.shape[1], gradient.shape[1])
        _backward(ctx.rows, ctx.found, gradient.contiguous().numpy(), table.numpy())
        return None, table.T, gradient.sum(0)


@njit(**_OPTIONS, forceinline=True)
def _nonzero_bits(values: np.ndarray) -> np.uint32:
    bits = np.uint32(0)
    for k in range(len(values)):
        bits = np.uint32(bits | np.uint32(values[k] != 0) << np.uint32(k))
    return bits


@njit(**_OPTIONS)
def _forward(
    rows: np.ndarray, table: np.ndarray, bias: np.ndarray, found: np.ndarray, result: np.ndarray
) -> None:
    for r in range(len(rows)):
        out = result[r]
        for j in range(len(out)):
            out[j] = bias[j]
        for word in range(found.shape[1]):
            bits = found[r, word] = _nonzero_bits(rows[r, 32 * word : 32 * word + 32])
            while bits:
                k = np.uint32(32 * word + trailing_zeros(bits))
                value, weights, bits = rows[r, k], table[k], np.uint32(bits & (bits - 1))
                for j in range(len(out)):
                    out[j] += value * weights[j]


@njit(**_OPTIONS)
def _backward(rows: np.ndarray, found: np.ndarray, gradient: np.ndarray, table: np.ndarray) -> None:
    for r in range(len(rows)):
        given = gradient[r]
        for word in range(found.shape[1]):
            bits = found[r, word]
            while bits:
                k = np.uint32(32 * word + trailing_zeros(bits))
                value, sums, bits = rows[r, k], table[k], np.uint32(bits & (bits - 1))
                for j in range(len(given)):
                    sums[j] += value * given[j]
