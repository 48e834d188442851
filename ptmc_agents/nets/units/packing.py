"""Work on only the rows that are present, packed one after another, so that absent units cost nothing.

Each packed row has an owner: the agent that sees it, or the state that holds it. The owners never fall from
one row to the next. On a CPU, compiled loops stand in for PyTorch's scatters, which are several times slower.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from typing_extensions import override

_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": True, "_nrt": False}


def present_rows(values: Tensor, owners: Tensor, flags: Tensor) -> tuple[Tensor, Tensor]:
    """Find the rows that are present.

    Args:
        values: Observations or states, [R, size].
        owners: Which of them to look in, [L].
        flags: For each row, the entry that is not 0 when it is present, [K].

    Returns:
        For each present row, its owner's place in `owners`, and which of the K rows it is.
    """
    owner, slot = values[owners[:, None], flags].nonzero().T.contiguous()
    return owner, slot


def gather_rows(values: Tensor, source: Tensor, slot: Tensor, entries: Tensor) -> Tensor:
    """Return the columns [P, columns] of some rows.

    Args:
        values: Observations or states, [R, size].
        source: Which of them holds each row, [P].
        slot: Which of its K rows that is, [P].
        entries: Where each row's columns are, [K, columns].
    """
    if not _is_compiled(values) or values.requires_grad:
        return values[source[:, None], entries[slot]]
    rows = values.new_empty(len(source), entries.shape[1])
    _gather(values.contiguous().numpy(), source.numpy(), slot.numpy(), entries.numpy(), rows.numpy())
    return rows


def spread(by_owner: Tensor, owner: Tensor) -> Tensor:
    """Return for each row its owner's numbers, [P, size].

    Args:
        by_owner: [L, size].
        owner: [P].
    """
    if _is_compiled(by_owner) and by_owner.requires_grad:
        return _Spread.apply(by_owner, owner)
    return by_owner.index_select(0, owner)


def summed(rows: Tensor, owner: Tensor, owners: int) -> Tensor:
    """Return the sum [L, size] of each owner's rows.

    Args:
        rows: [P, size].
        owner: [P].
        owners: L.
    """
    if _is_compiled(rows):
        return _Sum.apply(rows, owner, owners)
    return rows.new_zeros(owners, rows.shape[1]).scatter_add(0, owner[:, None].expand_as(rows), rows)


def pooled(rows: Tensor, owner: Tensor, weight: Tensor) -> Tensor:
    """Return each owner's weighted sum and, beside it, its maximum: [L, 2 size]. Both are 0 without rows.

    Args:
        rows: [P, size], none of them negative.
        owner: [P].
        weight: The factor on each owner's sum, [L].
    """
    if _is_compiled(rows):
        return _Pool.apply(rows, owner, weight)
    total = summed(rows, owner, weight.shape[0])
    greatest = torch.zeros_like(total).scatter_reduce(0, owner[:, None].expand_as(rows), rows, "amax")
    return torch.cat([total * weight[:, None], greatest], 1)


def _is_compiled(values: Tensor) -> bool:
    return values.is_cpu and not torch.compiler.is_compiling()


def _sum_by_owner(rows: Tensor, owner: Tensor, owners: int) -> Tensor:
    total = rows.new_zeros(owners, rows.shape[1])
    _add_up(rows.detach().contiguous().numpy(), owner.numpy(), total.numpy())
    return total


class _Sum(torch.autograd.Function):
    @staticmethod
    @override
    def forward(ctx: Any, rows: Tensor, owner: Tensor, owners: int) -> Tensor:
        ctx.owner = owner
        return _sum_by_owner(rows, owner, owners)

    @staticmethod
    @override
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.contiguous().index_select(0, ctx.owner), None, None


class _Spread(torch.autograd.Function):
    @staticmethod
    @override
    def forward(ctx: Any, by_owner: Tensor, owner: Tensor) -> Tensor:
        ctx.owner = owner
        ctx.owners = len(by_owner)
        return by_owner.index_select(0, owner)

    @staticmethod
    @override
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _sum_by_owner(gradient, ctx.owner, ctx.owners), None


class _Pool(torch.autograd.Function):
    @staticmethod
    @override
    def forward(ctx: Any, rows: Tensor, owner: Tensor, weight: Tensor) -> Tensor:
        result = rows.new_zeros(len(weight), 2 * rows.shape[1])
        ctx.save_for_backward(rows, owner, weight, result)
        _pool(rows.detach().contiguous().numpy(), owner.numpy(), weight.numpy(), result.numpy())
        return result

    @staticmethod
    @override
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        arrays = [tensor.detach().contiguous().numpy() for tensor in (*ctx.saved_tensors, gradient)]
        by_row = gradient.new_empty(arrays[0].shape)
        _unpool(*arrays, by_row.numpy())
        return by_row, None, None


@njit(**_OPTIONS)
def _gather(
    values: np.ndarray, source: np.ndarray, slot: np.ndarray, entries: np.ndarray, rows: np.ndarray
) -> None:
    for row in range(len(rows)):
        whole = values[source[row]]
        wanted = entries[slot[row]]
        for column in range(len(wanted)):
            rows[row, column] = whole[np.uint64(wanted[column])]


@njit(**_OPTIONS)
def _add_up(rows: np.ndarray, owner: np.ndarray, total: np.ndarray) -> None:
    for row in range(len(rows)):
        sums = total[owner[row]]
        for k in range(len(sums)):
            sums[k] += rows[row, k]


@njit(**_OPTIONS)
def _pool(rows: np.ndarray, owner: np.ndarray, weight: np.ndarray, result: np.ndarray) -> None:
    size = rows.shape[1]
    for row in range(len(rows)):
        factor = weight[owner[row]]
        sums = result[owner[row], :size]
        greatest = result[owner[row], size:]
        for k in range(size):
            sums[k] += factor * rows[row, k]
        for k in range(size):
            greatest[k] = max(greatest[k], rows[row, k])


@njit(**_OPTIONS)
def _unpool(
    rows: np.ndarray,
    owner: np.ndarray,
    weight: np.ndarray,
    result: np.ndarray,
    gradient: np.ndarray,
    by_row: np.ndarray,
) -> None:
    """Fill `by_row`. Where rows tie for a maximum, each gets all of its gradient."""
    size = rows.shape[1]
    for row in range(len(rows)):
        factor = weight[owner[row]]
        greatest = result[owner[row], size:]
        of_sum = gradient[owner[row], :size]
        of_greatest = gradient[owner[row], size:]
        for k in range(size):
            by_row[row, k] = factor * of_sum[k] + np.float32(rows[row, k] == greatest[k]) * of_greatest[k]
