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
    if not _is_compiled(values) or values.requires_grad:
        owner, slot = values[owners[:, None], flags].nonzero(as_tuple=True)
        return owner, slot
    found = np.empty((2, len(owners) * len(flags)), np.int64)
    count = _find(values.contiguous().numpy(), owners.numpy(), flags.numpy(), found)
    return torch.from_numpy(found[0, :count]), torch.from_numpy(found[1, :count])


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


def pulled(gates: Tensor, bearings: Tensor, owner: Tensor, weight: Tensor) -> Tensor:
    """Return sums of each owner's bearings, one for each gate, as their x and y: [2, L, V G].

    Args:
        gates: The G factors on each of a row's V bearings, [P, V G].
        bearings: [P, 2, V]. They get no gradient.
        owner: [P].
        weight: The factor on each owner's sums, [L].
    """
    if _is_compiled(gates):
        return _Pull.apply(gates, bearings, owner, weight)
    repeats = gates.shape[1] // bearings.shape[2]
    # Not `repeat_interleave`, whose ONNX form fails when there are no rows.
    by_gate = bearings.detach()[..., None].expand(-1, -1, -1, repeats).flatten(2)
    sums = [summed(gates * axis, owner, weight.shape[0]) for axis in by_gate.unbind(1)]
    return torch.stack(sums) * weight[:, None]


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


class _Pull(torch.autograd.Function):
    @staticmethod
    @override
    def forward(ctx: Any, gates: Tensor, bearings: Tensor, owner: Tensor, weight: Tensor) -> Tensor:
        ctx.arrays = (bearings.detach().contiguous().numpy(), owner.numpy(), weight.numpy())
        sums = gates.new_zeros(2, len(weight), gates.shape[1])
        _pull(*ctx.arrays, gates.detach().contiguous().numpy(), sums.numpy(), False)
        return sums

    @staticmethod
    @override
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        by_gate = gradient.new_empty(len(ctx.arrays[0]), gradient.shape[2])
        _pull(*ctx.arrays, by_gate.numpy(), gradient.contiguous().numpy(), True)
        return by_gate, None, None, None


@njit(**_OPTIONS)
def _pull(
    bearings: np.ndarray,
    owner: np.ndarray,
    weight: np.ndarray,
    gates: np.ndarray,
    sums: np.ndarray,
    backwards: bool,
) -> None:
    """Add to `sums` from `gates`. Backwards both hold gradients, and `gates` is filled from `sums`."""
    each = gates.shape[1] // bearings.shape[2]
    for row in range(len(gates)):
        of_x = sums[0, owner[row]]
        of_y = sums[1, owner[row]]
        for vector in range(bearings.shape[2]):
            x = weight[owner[row]] * bearings[row, 0, vector]
            y = weight[owner[row]] * bearings[row, 1, vector]
            for gate in range(np.uint64(vector * each), np.uint64((vector + 1) * each)):
                if backwards:
                    gates[row, gate] = x * of_x[gate] + y * of_y[gate]
                else:
                    of_x[gate] += x * gates[row, gate]
                    of_y[gate] += y * gates[row, gate]


@njit(cache=True)
def _find(values: np.ndarray, owners: np.ndarray, flags: np.ndarray, found: np.ndarray) -> int:
    count = 0
    for owner in range(len(owners)):
        for slot in range(len(flags)):
            found[0, count] = owner
            found[1, count] = slot
            count += values[owners[owner], flags[slot]] != 0
    return count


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
