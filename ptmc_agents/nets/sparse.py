"""A linear layer that skips zeros. In a grid observation, about one feature in twenty is not zero."""

import math
from typing import Any

import numpy as np
import torch
from numba import njit
from numba.cpython.unsafe import numbers
from torch import Tensor, nn
from typing_extensions import override

MIN_FEATURES = 96
MAX_DENSITY = 1 / 8  # above this the dense product is as fast
SAMPLED_ROWS = 16
WORD_BITS = 32

_trailing_zeros: Any = numbers.trailing_zeros
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"contract"}, "_nrt": False}


def skipping_zeros(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return a linear layer's outputs. It is faster where long rows on the CPU are mostly zero.

    Args:
        rows: [R, features].
        weight: [outputs, features].
        bias: [outputs].
    """
    is_exporting = torch.compiler.is_exporting()  # an exported graph cannot hold our kernels
    if is_exporting or rows.shape[1] < MIN_FEATURES or not rows.is_cpu or rows.requires_grad:
        return nn.functional.linear(rows, weight, bias)
    values = np.ascontiguousarray(rows.numpy())
    sample = values[:: len(values) // SAMPLED_ROWS + 1]
    if np.count_nonzero(sample != 0) >= MAX_DENSITY * sample.size:
        return nn.functional.linear(rows, weight, bias)
    if torch.is_grad_enabled():
        return _Product.apply(values, weight, bias)
    product, _ = _multiply(values, weight, bias)
    return product


def _multiply(rows: np.ndarray, weight: Tensor, bias: Tensor) -> tuple[Tensor, np.ndarray]:
    """Return the product, and words [R, features / 32] with a bit for each feature that is not zero."""
    by_feature = np.ascontiguousarray(weight.numpy(force=True).T)
    n_features, n_outputs = by_feature.shape
    nonzero = np.empty((len(rows), math.ceil(n_features / WORD_BITS)), np.uint32)
    product = torch.empty(len(rows), n_outputs)
    _forward(rows, by_feature, bias.numpy(force=True), nonzero, product.numpy())
    return product, nonzero


class _Product(torch.autograd.Function):
    @staticmethod
    @override
    def forward(ctx: Any, rows: np.ndarray, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.rows = rows
        product, ctx.nonzero = _multiply(rows, weight, bias)
        return product

    @staticmethod
    @override
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        by_feature = gradient.new_zeros(ctx.rows.shape[1], gradient.shape[1])
        _backward(ctx.rows, ctx.nonzero, gradient.contiguous().numpy(), by_feature.numpy())
        return None, by_feature.T, gradient.sum(0)


@njit(**_OPTIONS, forceinline=True)
def _nonzero_bits(values: np.ndarray) -> np.uint32:
    bits = np.uint32(0)
    for k in range(len(values)):
        bits = np.uint32(bits | np.uint32(values[k] != 0) << np.uint32(k))
    return bits


@njit(**_OPTIONS)
def _forward(
    rows: np.ndarray, by_feature: np.ndarray, bias: np.ndarray, nonzero: np.ndarray, product: np.ndarray
) -> None:
    """Fill `nonzero` and `product`. `by_feature` holds the weights, [features, outputs]."""
    for row in range(len(rows)):
        sums = product[row]
        for output in range(len(sums)):
            sums[output] = bias[output]
        for word in range(nonzero.shape[1]):
            start = WORD_BITS * word
            bits = _nonzero_bits(rows[row, start : start + WORD_BITS])
            nonzero[row, word] = bits
            while bits:
                feature = np.uint32(start + _trailing_zeros(bits))
                bits = np.uint32(bits & (bits - 1))  # clears the lowest
                value = rows[row, feature]
                weights = by_feature[feature]
                for output in range(len(sums)):
                    sums[output] += value * weights[output]


@njit(**_OPTIONS)
def _backward(rows: np.ndarray, nonzero: np.ndarray, gradient: np.ndarray, by_feature: np.ndarray) -> None:
    """Add the gradient by the weights to `by_feature`, [features, outputs]."""
    for row in range(len(rows)):
        by_output = gradient[row]
        for word in range(nonzero.shape[1]):
            bits = nonzero[row, word]
            while bits:
                feature = np.uint32(WORD_BITS * word + _trailing_zeros(bits))
                bits = np.uint32(bits & (bits - 1))
                value = rows[row, feature]
                sums = by_feature[feature]
                for output in range(len(by_output)):
                    sums[output] += value * by_output[output]
