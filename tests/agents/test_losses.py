from math import log

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from ptmc_agents import losses
from ptmc_agents.algorithms.ptmc.constraint import adaptive_scale, tacit_gate


def returns(reward, value, terminated, valid, lam):
    columns = [tensor(x, dtype=torch.float32).view(-1, 1, 1) for x in (reward, value)]
    flags = [tensor(x, dtype=torch.bool).view(-1, 1) for x in (terminated, valid)]
    return losses.lambda_returns(*columns, *flags, gamma=0.5, lam=lam).flatten().tolist()


@pytest.mark.parametrize(("lam", "first"), [(0, 1 + 0.5 * 20), (1, 1 + 0.5 * 22), (0.5, 1 + 0.5 * 21)])
def test_lambda_returns_blend_values_and_returns(lam, first):
    assert returns([1, 2, 9], [10, 20, 40], [0, 0, 0], [1, 1, 0], lam) == [first, 2 + 0.5 * 40, 40]


def test_a_time_limit_bootstraps_and_a_true_end_does_not():
    reward, value, valid = [1, 0, 100, 0], [0, 8, 0, 4], [1, 0, 1, 0]
    assert returns(reward, value, [0, 0, 0, 0], valid, 0.9)[0::2] == pytest.approx([1 + 0.5 * 8, 102])
    assert returns(reward, value, [1, 0, 0, 0], valid, 0.9)[0::2] == pytest.approx([1, 102])


def test_clipped_surrogate():
    loss = losses.clipped_surrogate(tensor([1.5, 1.5, 0.5, 0.5]), tensor([2.0, -2, 2, -2]), 0.2)
    assert_close(loss, tensor([-2.4, 3.0, -1.0, 1.6]))


def test_masked_kl_ignores_actions_outside_the_support():
    support = tensor([True, True, False])
    teacher = losses.log_policy(tensor([log(3), 0, 50]), support)  # 3/4, 1/4
    student = losses.log_policy(tensor([7.0, 7, -3]), support)  # 1/2, 1/2
    assert losses.masked_kl(teacher, student).item() == pytest.approx(0.75 * log(1.5) + 0.25 * log(0.5), 1e-5)


def test_gate_follows_eq_10():
    ratio, signal = tensor([1.5, 1.5, 1.1, 0.7, 1.5]), tensor([1.0, 0, -1, -1, -1])
    assert tacit_gate(ratio, signal, 0.2).tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("main", "tacit", "scale"),
    [(5.4, 1, 1), (5.6, 1, 10), (4, 0.01, 100), (0.06, 1, 0.1), (1, 0, 0), (0, 1, 0)],
)
def test_adaptive_scale_is_nearest_by_plain_difference(main, tacit, scale):
    assert adaptive_scale(tensor(float(main)), tensor(float(tacit))).item() == pytest.approx(scale)


@pytest.mark.parametrize(("floor", "size"), [(0.01, 1.0), (0.5, 0.2)])
def test_standardise_divides_by_no_less_than_its_floor(floor, size):
    values = tensor([0.9, 1.1])  # their deviation is 0.1
    result = losses.standardise(values, tensor([True, True]), floor=floor)
    assert_close(result, tensor([-size, size]))


def test_standardise_uses_only_the_mask():
    values, mask = tensor([[1.0, 3, 100], [5, 5, 5]], requires_grad=True), tensor([[True, True, False]] * 2)
    result = losses.standardise(values, mask, dim=-1)
    assert_close(result[:, :2], tensor([[-1.0, 1], [0, 0]]))
    result[:, :2].sum().backward()
    assert values.grad.isfinite().all()
