"""Each fast path against the plain PyTorch that it stands for."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from ptmc_agents import losses
from ptmc_agents.nets.attention import attend, attend_in_torch
from ptmc_agents.nets.flat import FlatNetwork
from ptmc_agents.nets.interface import Inputs, Role
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.sparse import skipping_zeros
from ptmc_agents.settings import NetworkSettings


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def gradients(output, module):
    weights = torch.arange(output.numel()).view(output.shape).cos()
    return torch.autograd.grad((output * weights).sum(), list(module.parameters()))


@pytest.mark.parametrize(
    ("features", "density", "skips"),
    [(198, 0.05, True), (128, 0.05, True), (198, 0.5, False), (30, 0, False)],
)
def test_skipping_zeros_is_the_linear_layer(features, density, skips):
    layer, rows = nn.Linear(features, 21), torch.randn(70, features) * (torch.rand(70, features) < density)
    rows[1], rows[2] = 0, torch.randn(features)
    result = skipping_zeros(rows, layer.weight, layer.bias)
    assert ("Product" in result.grad_fn.name()) == skips
    assert_close(result, layer(rows))
    assert_close(gradients(result, layer), gradients(layer(rows), layer))
    with torch.no_grad():
        assert torch.equal(skipping_zeros(rows, layer.weight, layer.bias), result)


def test_a_nan_among_zeros_reaches_the_output():
    rows = torch.zeros(4, 198)
    rows[3, 197] = torch.nan
    assert skipping_zeros(rows, *nn.Linear(198, 8).parameters()).isnan().all(1).tolist() == [
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(("agent_id", "last_action"), [(True, True), (True, False), (False, True)])
def test_the_first_layer_adds_the_id_the_last_action_and_the_state(agent_id, last_action):
    settings = NetworkSettings(width=8, agent_id=agent_id, last_action=last_action)
    net = FlatNetwork(Shape([["all", 7]], list("abcd"), 3), settings, Role("critic", 4, 1.0, state_dim=5))
    for weights in net.parameters():
        nn.init.normal_(weights)
    obs, state, previous = torch.randn(6, 2, 3, 7), torch.randn(6, 2, 5), torch.randint(4, (6, 2, 3))
    first = torch.rand(6, 2) < 0.4
    x = net.from_obs(obs) + net.from_state(state)[:, :, None]
    if agent_id:
        x = x + net.from_id
    if last_action:
        x = x + net.from_action[previous] * ~first[..., None, None]
    expected = net.head(net.middle(x.relu()).relu())
    result = net(Inputs(obs, previous, first, torch.zeros(2, 3, 0), state)).scores
    assert_close(result, expected, atol=1e-4, rtol=1e-5)
    assert_close(gradients(result, net), gradients(expected, net), atol=1e-4, rtol=1e-5)


def test_entropy_counts_the_available_actions():
    logits = torch.tensor([[5.0, 5, 90, 5], [0, 1, 2, 3]])
    available = torch.tensor([[True, True, False, True], [False, True, False, False]])
    assert_close(losses.entropy(losses.log_policy(logits, available)), torch.tensor([3.0, 1]).log())


@pytest.mark.parametrize("path", [attend, attend_in_torch])
@pytest.mark.parametrize(("queries", "first"), [(5, 5), (5, 1), (1, 5), (2, 4)])
def test_attention_reads_the_keys_that_it_may(path, queries, first):
    given = torch.randn(3, queries, 2, 9, requires_grad=True), torch.randn(3, 5, 2, 2, 9, requires_grad=True)
    query, (key, value) = given[0], given[1].unbind(2)
    hidden = torch.tensor([[k >= first + q for k in range(5)] for q in range(queries)])
    logits = (torch.einsum("tqhs,tkhs->thqk", query, key) / 3).masked_fill(hidden, -torch.inf)
    expected = torch.einsum("thqk,tkhs->tqhs", logits.softmax(-1), value)
    result, weights = path(*given, first), torch.randn(expected.shape)
    assert_close(result, expected)
    assert_close(torch.autograd.grad(result, given, weights), torch.autograd.grad(expected, given, weights))
