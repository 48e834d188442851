"""`--network units`: its symmetries on real observations, and its weights on other teams."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ptmc_agents
from ptmc_agents.nets.distributions import Categorical
from ptmc_agents.nets.interface import Inputs
from ptmc_agents.nets.units import packing
from ptmc_agents.policy import fitted
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.trainers.choice import Choice
from ptmc_envs import InputError
from ptmc_envs.structure import TURNS
from tests.agents.helpers import ENV, collector, is_replay, quick, resumed_often, rows, stopped
from tests.envs.contract import transforming
from tests.envs.contract.transforming import moved

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")

HEALERS = "ptmc/SMACSim-MMM2-v1"
PLACED = "ptmc/SMACv2Sim-terran_5_vs_5-v1"
MARINES = "ptmc/SMACSim-3m-v1"
PLAIN = {"compass": False, "agent_id": False, "last_action": True}
TINY = {"steps": 200, "num_envs": 4, "rollout_steps": 8, "width": 16, "unit_width": 8}


def played(env, algo="qmix", network="units", **settings):
    """A learner whose every weight is random, and the rows of an episode up to the thick of a fight."""
    playing = collector(algo, env, network=network, num_envs=1, rollout_steps=16, **PLAIN | settings)
    if playing.learner.task.family == "combat":  # mostly attack, or else go east, where the enemy is
        urge = np.array([0, 0, 0, 0, 2, 0] + [3] * (playing.learner.task.n_actions - 6))
        rng = np.random.default_rng(0)
        playing.learner.explore = lambda now: Categorical.sample(urge + 0 * now.scores, now.available, rng)
    rollout, _ = playing.collect(1000)
    generator = torch.Generator().manual_seed(0)
    for weights in playing.learner.parameters():
        weights.data += 0.05 * torch.randn(weights.shape, generator=generator)
    return playing.learner, rollout


@torch.no_grad()
def scores(net, obs, previous, state=None):
    """[T, N, outputs] for one episode's `obs` [T, N, obs_dim]."""
    first = torch.arange(len(obs))[:, None] == 0
    memory = torch.zeros(1, obs.shape[1], net.memory_size)
    state = None if state is None else torch.tensor(state)[:, None]
    inputs = Inputs(torch.tensor(obs)[:, None], torch.tensor(previous)[:, None], first, memory, state)
    return net(inputs).scores[:, 0].numpy()


def episode(rollout):
    return rollout.obs[:, 0].numpy(), rollout.previous[:, 0].numpy(), rollout.state[:, 0].numpy()


def assert_alike(real, expected):
    assert np.ptp(expected) > 1e-2
    assert_allclose(real, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("network", ["units", "units-gru"])
@pytest.mark.parametrize("env", [HEALERS, PLACED, ENV, "ptmc/PacMen-v0"])
def test_turning_the_view_turns_the_scores(env, network):
    learner, rollout = played(env, network=network)
    structure = learner.task.structure
    obs, previous, _ = episode(rollout)
    before = scores(learner.actor, obs, previous)
    for matrix in map(np.array, TURNS.values()):
        becomes = transforming.turned_actions(structure, matrix, learner.task.n_actions)
        turned = transforming.turned(obs, structure.obs, structure, matrix)
        assert_alike(scores(learner.actor, turned, becomes[previous]), moved(before, becomes))


@torch.no_grad()
def test_with_layer_norm_the_size_of_the_hidden_layers_weights_does_not_matter():
    def change_of_scores(layer_norm):
        learner, rollout = played(PLACED, layer_norm=layer_norm)
        actor = learner.actor
        obs, previous, _ = episode(rollout)
        before = scores(actor, obs, previous)
        for layer in (actor.middle, *(group.encoder.reader.layer for group in actor.groups.values())):
            layer.weight.mul_(3)
            layer.bias.mul_(3)
        return np.abs(scores(actor, obs, previous) - before).max() / np.ptp(before)

    assert change_of_scores(True) < 0.01 < 1 < change_of_scores(False)


@pytest.mark.parametrize("env", [PLACED, ENV])
def test_a_compass_can_break_that_symmetry(env):
    learner, rollout = played(env, compass=True)
    structure = learner.task.structure
    obs, previous, _ = episode(rollout)
    matrix = np.array(TURNS["turn_90"])
    becomes = transforming.turned_actions(structure, matrix, learner.task.n_actions)
    after = scores(
        learner.actor, transforming.turned(obs, structure.obs, structure, matrix), becomes[previous]
    )
    assert np.abs(after - moved(scores(learner.actor, obs, previous), becomes)).max() > 1e-2


def renumbered(learner, rollout):
    """New numbers for both sides, which action each becomes [T, N, A], and the renumbered episode."""
    task = learner.task
    structure = task.structure
    rng = np.random.default_rng(0)
    opponents = sum(units.count for units in structure.state.side("opponent"))
    numbers = {"ally": rng.permutation(task.n_agents), "opponent": rng.permutation(opponents)}
    steps = []
    for obs, previous, state in zip(*episode(rollout), strict=True):
        becomes = transforming.renumbered_actions(structure, obs, numbers, task.n_actions)
        steps.append(
            (
                becomes,
                transforming.renumbered_obs(obs, structure, numbers),
                moved(becomes[np.arange(task.n_agents), previous], numbers["ally"]),
                transforming.renumbered_state(state, structure, numbers, becomes),
            )
        )
    return numbers["ally"], *map(np.stack, zip(*steps, strict=True))


@pytest.mark.parametrize("network", ["units", "units-gru"])
@pytest.mark.parametrize("env", [HEALERS, PLACED])
def test_renumbering_units_renumbers_the_scores(env, network):
    learner, rollout = played(env, network=network, compass=True)
    numbers, becomes, new_obs, new_previous, _ = renumbered(learner, rollout)
    obs, previous, _ = episode(rollout)
    expected = np.empty(becomes.shape, np.float32)
    np.put_along_axis(expected, becomes, scores(learner.actor, obs, previous), -1)
    assert_alike(scores(learner.actor, new_obs, new_previous)[:, numbers], expected)


@pytest.mark.parametrize("env", [HEALERS, PLACED])
def test_the_critic_and_the_mixer_ignore_the_order_of_units(env):
    learner, rollout = played(env, "mappo")
    numbers, _, *new_episode = renumbered(learner, rollout)
    assert_alike(scores(learner.critic, *new_episode)[:, numbers], scores(learner.critic, *episode(rollout)))

    learner, rollout = played(env)
    numbers, _, _, _, new_state = renumbered(learner, rollout)
    choice = Choice.of(learner.actor, rollout, rollout.actions)
    before = learner.mixer(choice).detach()
    rollout.state = torch.tensor(new_state)[:, None]
    old = torch.tensor(numbers.argsort())
    after = learner.mixer(
        Choice(learner.actor, rollout, choice.hidden, choice.q[:, :, old], rollout.actions[..., old])
    )
    assert_alike(after.detach(), before.numpy())


def test_the_mixer_is_monotone_and_ignores_the_dead():
    learner, rollout = played(MARINES)
    own = learner.task.structure.state.side("ally")[0]
    rollout.state[..., own.entries("health")[1]] = 0
    choice = Choice.of(learner.actor, rollout, rollout.actions)
    (slopes,) = torch.autograd.grad(learner.mixer(choice).sum(), choice.q)
    slopes = slopes.sum(-1)
    is_there = rollout.state[..., own.entries("health")[:, 0]] > 0
    assert (slopes[is_there] > 0).all()
    assert (slopes[~is_there] == 0).all()


@pytest.mark.parametrize("network", ["units", "units-gru"])
@pytest.mark.parametrize("env", [HEALERS, ENV])
def test_no_agent_reads_another_agents_observation(env, network):
    learner, rollout = played(env, network=network)
    obs, previous, _ = episode(rollout)
    others_changed = obs[::-1].copy()
    others_changed[:, 2] = obs[:, 2]
    others_changed[:, 0] = 0
    before, after = (scores(learner.actor, seen, previous) for seen in (obs, others_changed))
    assert_alike(after[:, 2], before[:, 2])
    assert not np.allclose(after[:, 1], before[:, 1])


def test_healers_point_at_allies_and_the_others_at_enemies():
    """With a target head that adds 1 for allies and 2 for enemies, the scores show whom an action means."""
    learner, rollout = played(HEALERS)
    actor = learner.actor
    for weights in (*actor.head.parameters(), *actor.directions.output.parameters()):
        weights.data.zero_()
    for name, mark in (("ally_0", 1.0), ("opponent_0", 2.0)):
        actor.targets[name].forward = lambda context, vectors, owner, *rows, mark=mark: mark + 0 * owner
    obs, previous, _ = episode(rollout)
    layout = learner.task.obs
    medivac = 9
    assert (previous[:, medivac] >= 6).any()
    assert learner.task.structure.obs.side("own")[0].is_of_type(obs[0, medivac], ["medivac"]).all()
    sees_ally = [obs[:, medivac, layout[f"ally_{k}_health"].start] > 0 for k in range(9)]
    sees_enemy = [obs[:, 0, layout[f"enemy_{k}_health"].start] > 0 for k in range(12)]
    targets = scores(actor, obs, previous)[..., 6:]
    assert_alike(targets[:, medivac], np.pad(np.stack(sees_ally, 1), ((0, 0), (0, 3))).astype(float))
    assert_alike(targets[:, 0], 2.0 * np.stack(sees_enemy, 1))


def test_pooling_and_its_gradient():
    rows_seen = torch.tensor([[1.0, 5.0], [3.0, 2.0], [4.0, 0.5]], requires_grad=True)
    owner = torch.tensor([0, 0, 2])
    result = packing.pooled(rows_seen, owner, torch.tensor([0.5, 1.0, 2.0]))
    assert result.tolist() == [[2, 3.5, 3, 5], [0, 0, 0, 0], [8, 1, 4, 0.5]]
    result.backward(torch.tensor([1.0, 2.0, 10.0, 20.0]).expand(3, 4))
    assert rows_seen.grad.tolist() == [[0.5, 21], [10.5, 1], [12, 24]]


@pytest.mark.parametrize("algo", ["qmix", "mappo"])
def test_the_compiled_loops_give_pytorchs_gradients(algo, monkeypatch):
    def gradients():
        playing = collector(algo, PLACED, network="units", num_envs=2, rollout_steps=8, lr=0.0, **batch)
        playing.learner.update(playing.collect(1000)[0])
        return torch.cat([weights.grad.flatten() for weights in playing.learner.actor.parameters()]).numpy()

    batch = {"batch_chunks": 2, "updates": 1} if is_replay(algo) else {"epochs": 1, "minibatches": 1}
    compiled = gradients()
    monkeypatch.setattr(packing, "_is_compiled", lambda values: False)
    assert_allclose(compiled, gradients(), atol=1e-3 * np.abs(compiled).max())


def small(algo):
    if algo == "coma":
        return TINY
    return TINY | ({"batch_chunks": 4, "updates": 1} if is_replay(algo) else {"epochs": 1, "minibatches": 1})


SAMPLED = [("ptmc-qmix", "units-gru", PLACED), ("mappo", "units", ENV)]
EVERY_BASE = [
    pytest.param(algo, network, env, marks=() if (algo, network, env) in SAMPLED else pytest.mark.full)
    for algo in ALGORITHMS
    for network, env in (("units-gru", PLACED), ("units", ENV))
    if algo != "mat"
]


@pytest.mark.parametrize(("algo", "network", "env"), EVERY_BASE)
def test_a_run_resumes_exactly(algo, network, env, tmp_path):
    settings = small(algo) | {"env": env, "network": network}
    whole = quick(algo, tmp_path / "whole", **settings)
    assert rows(resumed_often(stopped(algo, tmp_path / "stopped", **settings))) == rows(whole)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return quick("qmix", tmp_path_factory.mktemp("units") / "run", MARINES, network="units", **small("qmix"))


def test_one_actor_plays_and_starts_other_teams(trained, tmp_path):
    for env in ("ptmc/SMACSim-8m_vs_9m-v1", PLACED):
        assert ptmc_agents.evaluate(trained, env=env, episodes=2)["episodes"] == 2
    run = quick("qmix", tmp_path, "ptmc/SMACSim-5m_vs_6m-v1", steps=10, init=trained, lr=0.0)
    source, started = (ptmc_agents.load(path)._net for path in (trained, run))
    assert started.shape.n_agents == 5
    assert torch.equal(started.middle.weight, source.middle.weight)


def test_a_larger_team_with_absent_units_is_the_smaller_team(trained):
    """MMM2 also has type bits, in an order of its own, and a head for healers."""
    policy = ptmc_agents.load(trained)
    learner, rollout = played(MARINES)
    obs, previous, _ = episode(rollout)
    large_task = played(HEALERS)[0].task
    large = np.zeros((*obs.shape[:2], large_task.obs.size), np.float32)
    large[..., large_task.obs["moves"]] = obs[..., learner.task.obs["moves"]]
    for few, many in zip(learner.task.structure.obs.units, large_task.structure.obs.units, strict=True):
        for feature in few.features:
            large[..., many.entries(feature.name)[: few.count]] = obs[..., few.entries(feature.name)]
        marine_bits = many.entries("type")[: few.count, many.types.index("marine")]
        large[..., marine_bits] = transforming.presence(obs, few)
    on_large = scores(fitted(policy, large_task)._net, large, previous)
    assert_alike(on_large[..., :9], scores(policy._net, obs, previous))


@pytest.mark.parametrize(
    ("algo", "env", "settings", "message"),
    [
        ("mat", MARINES, {}, "mat is a network of its own"),
        ("mappo", "mpe2.simple_spread_v4:parallel_env", {}, "declares neither"),
        ("mappo", MARINES, {"input_scale": "running"}, "'input_scale' 'running' would change"),
        ("mappo", MARINES, {"convolve": True}, "first layers for mlp and gru"),
    ],
)
def test_what_cannot_use_it_says_why(algo, env, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ptmc_agents.train(algo, env, steps=100, out=tmp_path / "run", network="units", **settings)
    assert not (tmp_path / "run").exists()


def test_another_family_is_refused(trained):
    with pytest.raises(InputError, match="does not fit"):
        ptmc_agents.evaluate(trained, env=ENV)
