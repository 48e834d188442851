"""What tells each baseline from its base. Expected values are worked out on paper."""

import math

import numpy as np
import pytest
import torch
from pytest import approx

from ptmc_agents import losses
from ptmc_agents.algorithms import air, cds, gomarl
from ptmc_agents.trainers.averages import Averages
from ptmc_agents.trainers.choice import Choice
from tests.agents.helpers import collector, play, quick, rows
from tests.toys import toy

SMALL = {"num_envs": 8, "rollout_steps": 8, "batch_chunks": 8, "width": 16}


def td_losses(run):
    return [row["train/td_loss"] for row in rows(run) if "train/td_loss" in row]


def mixed(algo, **settings):
    """A learner, and its view of a batch with random Q-values."""
    source = collector(algo, **SMALL | settings)
    batch, learner = source.collect(1000)[0], source.learner
    choice = Choice.of(learner.actor, batch, batch.actions)
    choice.q = torch.randn(choice.q.shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    return learner, choice


def test_qplex_solves_the_matrix_game_that_qmix_cannot(tmp_path):
    # From a random start QPLEX solves it on about half of the seeds. QMIX can on none.
    settings = {"seed": 3, "steps": 2560, "epsilon_end": 1.0, "lr": 3e-3, "batch_chunks": 8, "updates": 14}
    heads = {"advantage_heads": 10, "advantage_layers": 3, "transformation": "none"}
    qmix = play("qmix", "climb", tmp_path / "qmix", **settings)[-1]
    qplex = play("qplex", "climb", tmp_path / "qplex", **settings | heads)[-1]
    assert qmix["eval/return"] == 0 and qmix["train/td_loss"] > 10
    assert qplex["eval/return"] == 8 and qplex["train/td_loss"] < 0.5


@pytest.mark.parametrize("transformation", ["plain", "attention", "none"])
def test_no_joint_action_beats_qplexs_greedy_one(transformation):
    learner, choice = mixed("qplex", transformation=transformation)
    other = learner.mixer(choice)
    choice.actions = choice.available_q.argmax(-1)
    gain = (learner.mixer(choice) - other)[choice.batch.valid]
    assert gain.min() >= -1e-5 and gain.mean() > 0.1


def test_mat_solves_the_task_that_shared_mappo_cannot(tmp_path):
    assert play("mappo", "differ", tmp_path / "mappo", lr=1e-3)[-1]["eval/return"] < 0.62
    assert play("mat", "differ", tmp_path / "mat", lr=1e-3)[-1]["eval/return"] > 0.95


def test_mat_decodes_in_one_pass_what_it_decoded_agent_by_agent():
    source = collector("mat", num_envs=3, rollout_steps=8, blocks=2, heads=2)
    torch.nn.init.normal_(source.learner.actor.head.weight, generator=torch.Generator().manual_seed(0))
    rollout, _ = source.collect(1000)
    logits = source.learner.evaluate(rollout, None)[0]
    torch.testing.assert_close(logits[:-1], rollout.scores[:-1], atol=1e-3, rtol=1e-3)
    rollout.actions[..., 2] = (rollout.actions[..., 2] + 1) % 5
    changed = (source.learner.evaluate(rollout, None)[0] - logits).abs().amax((0, 1, 3)) > 1e-4
    assert changed.tolist() == [False, False, False, True, True]


def test_mat_lets_a_share_of_the_value_gradient_reach_the_encoder():
    def gradients(share):
        learner = collector("mat", num_envs=2, rollout_steps=8, value_share=share).learner
        encoded = torch.randn(3, 64, generator=torch.Generator().manual_seed(0), requires_grad=True)
        learner.value(encoded).sum().backward()
        return encoded.grad, learner.critic[0].weight.grad

    (whole, head), (quarter, same_head) = gradients(1.0), gradients(0.25)
    assert whole.abs().max() > 1e-3
    torch.testing.assert_close((4 * quarter, same_head), (whole, head))


@pytest.mark.parametrize(
    ("before", "weights", "after"),
    [
        ([0, 0, 0, 0], [1, 1, 1, 0.1], [0, 0, 0, 1]),
        ([0, 0, 0, 0], [1, 1, 1, 0.7], [0, 0, 0, 0]),
        ([0, 0], [1, 0.1], [0, 0]),
        ([0, 0, 0, 1, 1, 1], [1, 1, 0.1, 9, 9, 1], [0, 0, 1, 1, 1, 2]),
    ],
)
def test_gomarl_regroups(before, weights, after):
    assert gomarl.regrouped(np.array(before), np.array(weights), 0.7).tolist() == after


def test_gomarl_likens_embeddings_within_groups_only():
    same = torch.ones(3, 4)
    assert gomarl.similarity_loss(same, torch.tensor([0, 0, 1])) == approx((4 - 5) / 9)


@pytest.mark.parametrize("groups", [[0, 0, 0, 0, 0], [0, 1, 0, 2, 1]])
def test_gomarl_is_monotone_and_trains_every_group(groups):
    learner, choice = mixed("gomarl")
    learner.mixer.group.copy_(torch.tensor(groups))
    learner.mixer(choice).sum().backward()
    slopes = losses.pick(choice.q.grad, choice.actions)
    assert slopes.min() >= 0 and slopes.mean() > 0
    trained = [net[0].weight.grad is not None for net in learner.mixer.w2]
    assert trained == [g in groups for g in range(5)]


def test_gomarl_scales_the_utilities_and_nothing_else():
    (scaled, choice), (plain, tripled) = (mixed("gomarl", utility_scale=scale) for scale in (3.0, 1.0))
    assert not torch.allclose(scaled.mixer(choice), plain.mixer(choice))
    tripled.q = 3 * choice.q
    torch.testing.assert_close(scaled.mixer(choice), plain.mixer(tripled))


def test_air_prefers_the_untypical_action():
    scores = air.untypical_first(torch.tensor([1, 0.9]), torch.tensor([0.9, 0.1]).log(), torch.tensor(0.1))
    assert scores.tolist() == approx([1.116, 3.445], abs=1e-3)


def test_air_differs_from_qmix_by_its_bonus_alone(tmp_path):
    settings = SMALL | {"steps": 1000, "agent_id": True, "epsilon_start": 0.05}
    base = td_losses(quick("qmix", tmp_path / "qmix", **settings))
    assert td_losses(quick("air", tmp_path / "without", air_alpha=-20.0, **settings)) == base
    assert td_losses(quick("air", tmp_path / "with", air_alpha=0.1, **settings)) != base


def test_cds_action_diversity():
    heads = torch.tensor([[math.log(3), 0], [0, math.log(3)]]).unsqueeze(-1)
    certain = torch.tensor([[1.0], [0.0]]).log()
    assert cds.action_diversity(heads[0], heads, None, 1.0) == approx(0.1308, abs=1e-4)
    assert cds.action_diversity(heads[0], heads[[0, 0]], None, 1.0) == approx(0, abs=1e-6)
    assert cds.action_diversity(heads[0], heads, certain, 1.0) == approx(0, abs=1e-6)


def test_cds_applies_every_head_to_one_history():
    actor = collector("cds", **SMALL).learner.actor
    hidden = torch.randn(7, 16, generator=torch.Generator().manual_seed(0))
    shared_history = actor.score(hidden.unsqueeze(1).expand(7, 5, 16))
    torch.testing.assert_close(actor.every_head(hidden), shared_history.permute(1, 2, 0))


@pytest.mark.parametrize(("estimator", "value"), [("forward", 1), ("backward", math.log(2))])
def test_cds_pays_for_an_observation_that_only_identity_explains(estimator, value, tmp_path):
    last = play("cds", "drift", tmp_path, limit=1, obs_estimator=estimator, beta=0.5, gamma=0.0)[-1]
    assert last["cds/obs_diversity"] == approx(value, abs=0.08)
    assert last["train/value"] == approx(0.5 * value, abs=0.05)  # the task pays nothing


def test_cds_keeps_own_heads_small_unless_they_pay(tmp_path):
    assert play("cds", "differ", tmp_path / "free", l1=0.001, mixer="qmix")[-1]["eval/return"] == 1
    assert play("qmix", "differ", tmp_path / "qmix")[-1]["eval/return"] == 0
    loose, tight = (
        play("cds", "constant", tmp_path / str(l1), steps=2000, gamma=0.5, l1=l1)[-1]["cds/l1"] / l1
        for l1 in (1e-6, 1.0)
    )
    assert tight < loose / 5


def test_priorities_draw_chunks_by_their_errors():
    source = collector("qmix", **SMALL | {"priority": 0.5, "batch_chunks": 1, "updates": 1})
    learner = source.learner
    learner.update(source.collect(1000)[0])
    assert (learner.priorities[:8] != 1).sum() == 1
    learner.priorities[:8] = [49, 1, 1, 1, 1, 1, 1, 1]
    assert np.mean([learner.draw_slots()[0] == 0 for _ in range(2000)]) == approx(7 / 14, abs=0.04)


def test_mavens_discriminator_alone_makes_behaviour_depend_on_the_latent():
    scenario = {"scenario": toy("constant")}
    source = collector("maven", "toy.toml", scenario, **SMALL | {"num_envs": 32, "latents": 2, "lr": 5e-3})
    learner, batch = source.learner, source.collect(1000)[0]
    latents = batch.latent.argmax(-1)
    assert (latents[1:] == latents[:-1])[~batch.first[1:]].all() and (latents[1:] != latents[:-1]).any()
    for _ in range(100):
        choice = Choice.of(learner.actor, batch, batch.actions)
        cross_entropy = learner.side["discriminator"](choice)
        learner.descend(cross_entropy, Averages())
    assert cross_entropy < 0.1 * math.log(2)
    greedy = choice.q.argmax(-1)[0]
    assert (greedy[latents[0] == 0][0] != greedy[latents[0] == 1][0]).any()


def test_mavens_latent_policy_learns_the_latent_that_pays():
    learner = collector("maven", "toy.toml", {"scenario": toy("constant")}, **SMALL | {"lr": 1e-2}).learner
    policy, envs, state = learner.latent_policy, np.arange(8), np.ones((8, 4), np.float32)
    for _ in range(40):
        policy.end(envs, np.where(policy.begin(envs, state, learner.rng) == 2, -1.0, -5.0))
        loss, odds = policy.loss(0.1)
        learner.descend(loss, Averages())
    assert odds[2] > 0.8


def test_eoi_pays_agents_that_can_be_told_apart(tmp_path):
    settings = {"steps": 4000, "target_interval": 1, "eoi_entropy": 0.0}
    alike = play("eoi", "alike", tmp_path / "alike", **settings)[-1]
    assert (alike["eoi/reward"], alike["eoi/value"]) == approx((1 / 2, 125 / 2), rel=0.1)
    assert play("eoi", "constant", tmp_path / "apart", steps=2000)[-1]["eoi/reward"] > 0.95


def test_eoi_differs_from_qmix_by_its_exploration_alone(tmp_path):
    settings = SMALL | {"steps": 1000}
    base = td_losses(quick("qmix", tmp_path / "qmix", **settings))
    assert td_losses(quick("eoi", tmp_path / "never", eoi_chance=0.0, **settings)) == base
    assert td_losses(quick("eoi", tmp_path / "often", eoi_chance=0.8, **settings)) != base
