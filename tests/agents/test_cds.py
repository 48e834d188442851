"""CDS: its intrinsic reward, what its estimators may know, and how they learn."""

import math

import pytest
import torch
from pytest import approx
from torch.optim.optimizer import register_optimizer_step_post_hook

from ptmc_agents.algorithms import cds
from ptmc_agents.algorithms.cds_settings import CdsSettings
from ptmc_agents.nets.interface import Inputs
from ptmc_agents.runs.resolving import resolve
from ptmc_agents.settings import NetworkSettings
from ptmc_agents.trainers.averages import Averages
from tests.agents.helpers import play
from tests.agents.seeded import each_seed, noise, seeded_collector, viewed
from tests.toys import toy

PACMEN = "ptmc/PacMen-v0"
FAMILIES = sorted(
    {"predator_prey", *NetworkSettings.inherited("by_family"), *CdsSettings.inherited("by_family")}
)


def on_one_history(actor, seed):
    """The actor's outputs when all agents of a team have seen and done the same."""
    agents = (3, 2, actor.shape.n_agents)
    obs = noise((3, 2, 1, actor.shape.obs_dim), seed).detach().expand(*agents, -1)
    first = torch.zeros(3, 2, dtype=torch.bool)
    memory = torch.zeros(*agents[1:], actor.memory_size)
    return actor(Inputs(obs, torch.ones(agents, dtype=torch.int64), first, memory))


def test_action_diversity():
    heads = torch.tensor([[math.log(3), 0], [0, math.log(3)]]).unsqueeze(-1)
    certain = torch.tensor([[1.0], [0.0]])
    assert cds.action_diversity(heads[0], heads, None, 1.0) == approx(0.1308, abs=1e-4)
    assert cds.action_diversity(heads[0], heads[[0, 0]], None, 1.0) == approx(0, abs=1e-6)
    assert cds.action_diversity(heads[0], heads, certain, 1.0) == approx(0, abs=1e-6)


def test_every_head_is_applied_to_one_history():
    actor = seeded_collector("cds", 0).learner.actor
    scores, features, _ = (rows.flatten(0, 1) for rows in on_one_history(actor, 0))
    every_head = actor.every_head(features[:, 2], scores[:, 2].T, torch.full((6,), 2))
    torch.testing.assert_close(every_head, scores.permute(1, 2, 0))


def test_the_team_estimator_compares_the_living_agents_on_their_own_histories():
    scenario = {"scenario": toy("fuse")}  # agent 1 dies in the first step
    source = seeded_collector("cds", 0, "toy.toml", scenario, action_estimator="team", beta=1.0)
    choice = viewed(source)
    choice.q = (math.log(3) * torch.eye(2)).expand_as(choice.q)
    source.learner.target_estimators.forward = lambda steps: (torch.zeros(len(steps.agent)),) * 2
    with torch.no_grad():
        bonus = source.learner.bonus(choice, Averages())
    assert bonus[:2, 0, 0].tolist() == approx([0.1308, 0], abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_default_or_preset_gives_agents_their_id(family):
    for presets in [[], *([name] for name in CdsSettings.presets_of_edition(2))]:
        assert not resolve("cds", {}, [family], presets)["agent_id"]


def test_on_pacmen_the_estimators_cannot_tell_agents_with_one_history_apart():
    features = on_one_history(seeded_collector("cds", 0, PACMEN).learner.actor, 0).features
    torch.testing.assert_close(features, features[:, :, :1].expand_as(features))


def test_the_pacmen_preset_is_the_set_up_of_the_appendix():
    appendix = dict(beta=0.15, beta1=2, beta2=1, l1=0.01, network="gru", width=64, gamma=0.99, lr=5e-4)
    appendix |= dict(optimiser="rmsprop", epsilon_steps=500_000, transformation="none", model_width=128)
    appendix |= dict(action_estimator="uniform", obs_estimator="forward", reward_scale=1)
    assert resolve("cds", {}, ["pacmen"], ["cds-pacmen"]).items() >= appendix.items()


@pytest.mark.parametrize("task", ["6h_vs_8z", "corridor", "football"])
def test_every_preset_has_the_authors_network_and_discount(task):
    authors = dict(network="gru", width=64, last_action=True, gamma=0.99, model_width=128)
    assert resolve("cds", {}, ["combat"], [f"cds-{task}"]).items() >= authors.items()


def test_under_the_pacmen_preset_each_chunk_is_a_whole_episode():
    steps = resolve("cds", {}, ["pacmen"], ["cds-pacmen"])["rollout_steps"]
    source = seeded_collector("cds", 0, PACMEN, num_envs=1, rollout_steps=steps)
    for _ in range(2):
        chunk, _ = source.collect(1000)
        assert chunk.first[0] and chunk.valid[:100].all() and not chunk.valid[100:].any()


def test_the_first_edition_keeps_its_defaults():
    former = resolve("cds", {}, ["pacmen"], edition=1)
    released = dict(agent_id=True, model_passes=0, beta=0.05, beta1=1, beta2=2, l1=0.01)
    released |= dict(action_estimator="uniform", obs_estimator="forward", reward_scale=1)
    assert former.items() >= released.items()


def test_the_estimators_pass_over_each_batch_in_minibatches_of_256():
    source = seeded_collector("cds", 0, PACMEN, num_envs=32, batch_chunks=32, rollout_steps=20, updates=1)
    learner = source.learner
    stepped = []

    def note(optimiser, *_):
        stepped.append(any(weights.grad is not None for weights in learner.side.parameters()))

    with register_optimizer_step_post_hook(note):
        learner.update(source.collect(100_000)[0])
    assert sum(stepped) == 32 * 20 * 4 / 256


@each_seed
@pytest.mark.parametrize(("estimator", "value"), [("forward", 1), ("backward", math.log(2))])
def test_an_observation_that_only_identity_explains_is_paid_for(estimator, value, seed, tmp_path):
    settings = dict(obs_estimator=estimator, beta=0.5, gamma=0.0, seed=seed)
    last = play("cds", "drift", tmp_path, limit=1, **settings)[-1]
    assert last["cds/obs_diversity"] == approx(value, abs=0.08)
    assert last["train/value"] == approx(0.5 * value, abs=0.05)  # the task pays nothing


@each_seed
def test_own_heads_let_agents_that_see_the_same_act_apart(seed, tmp_path):
    assert play("cds", "differ", tmp_path / "cds", l1=0.001, mixer="qmix", seed=seed)[-1]["eval/return"] == 1
    assert play("qmix", "differ", tmp_path / "qmix", steps=500, seed=seed)[-1]["eval/return"] == 0


@each_seed
def test_the_l1_term_keeps_own_heads_small(seed, tmp_path):
    def own_heads(l1):
        last = play("cds", "constant", tmp_path / str(l1), steps=2000, gamma=0.5, l1=l1, seed=seed)[-1]
        return last["cds/l1"] / l1

    assert own_heads(1.0) < own_heads(1e-6) / 5
