"""What tells each baseline from its base. Expected values are worked out on paper."""

import math

import numpy as np
import pytest
import torch
from pytest import approx

from ptmc_agents import losses
from ptmc_agents.algorithms import air, gomarl
from ptmc_agents.extend import Averages, Choice, DuplexMixer, GomarlSettings, GroupMixer, MonotoneMixer
from ptmc_envs import InputError
from tests.agents.helpers import collector, play, quick, rows
from tests.agents.seeded import SMALL, each_seed, noise, seeded_collector, viewed
from tests.toys import CLIMB, toy


def td_losses(run):
    return [row["train/td_loss"] for row in rows(run) if "train/td_loss" in row]


def mixed(algo, seed=0, **settings):
    """A learner, and its view of a batch with random Q-values."""
    source = seeded_collector(algo, seed, **settings)
    choice = viewed(source)
    choice.q = noise(choice.q.shape, seed)
    return source.learner, choice


def climbing_game(algo, seed, **settings):
    """A learner, and its view of each of the nine joint actions with Q-values that favour (0, 0)."""
    scenario = {"scenario": toy("climb")}
    source = seeded_collector(algo, seed, "toy.toml", scenario, num_envs=9, rollout_steps=1, **settings)
    batch = source.collect(1000)[0].map(lambda rows: rows[:1])
    joint_actions = torch.cartesian_prod(torch.arange(3), torch.arange(3)).unsqueeze(0)
    choice = Choice.of(source.learner.actor, batch, joint_actions)
    choice.q = torch.tensor([4.0, 0, 0]).expand_as(choice.q)
    return source.learner, choice


def fitted_error(mixer, choice):
    """The least mean squared error on the climbing game that training the mixer alone reaches."""
    payoff = torch.tensor(CLIMB).flatten().float()
    optimiser = torch.optim.Adam(mixer.parameters(), 3e-3, fused=True)
    least = math.inf
    for _ in range(300):
        error = (mixer(choice).flatten() - payoff).square().mean()
        least = min(least, error.item())
        if least < 0.05:
            break
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
    return least


@each_seed
def test_qplex_represents_the_matrix_game_that_qmix_cannot(seed):
    learner, choice = climbing_game("qplex", seed, advantage_layers=2, transformation="none")
    assert fitted_error(learner.mixer, choice) < 0.05
    # A monotone mixer that ranks (0, 0) first cannot put the four -12 below the four 0. It pools them at -6.
    learner, choice = climbing_game("qmix", seed)
    assert fitted_error(learner.mixer, choice) > 8 * 6**2 / 9 - 1e-3


@pytest.mark.full
def test_qplex_finds_the_optimum_on_some_seeds_and_qmix_on_none(tmp_path):
    # From a random start nothing guarantees it. If the utilities come to favour a safe action, raising the
    # optimal one's towards it shrinks the advantages that explain the -12, and their errors push it back.
    settings = {"steps": 2560, "epsilon_end": 1.0, "lr": 3e-3, "batch_chunks": 8, "updates": 14}
    heads = {"advantage_heads": 10, "advantage_layers": 3, "transformation": "none"}

    def solves(algo, seed, **own):
        last = play(algo, "climb", tmp_path / f"{algo}-{seed}", seed=seed, **settings | own)[-1]
        return last["eval/return"] == 8 and last["train/td_loss"] < 0.5

    assert any(solves("qplex", seed, **heads) for seed in range(16))
    assert not any(solves("qmix", seed) for seed in range(4))


@each_seed
@pytest.mark.parametrize("transformation", ["plain", "attention", "none"])
def test_no_joint_action_beats_qplexs_greedy_one(transformation, seed):
    learner, choice = mixed("qplex", seed, transformation=transformation)
    other = learner.mixer(choice)
    choice.actions = choice.available_q.argmax(-1)
    gain = (learner.mixer(choice) - other)[choice.batch.valid]
    assert gain.min() >= -1e-5 and gain.mean() > 0.1


@pytest.mark.parametrize("mixer_type", [MonotoneMixer, DuplexMixer])
def test_a_mixer_needs_only_the_task(mixer_type):
    learner, choice = mixed("vdn")
    assert mixer_type(learner.task)(choice).shape == (9, 8, 1)


def test_a_misused_mixer_says_why():
    learner, choice = mixed("vdn")
    with pytest.raises(InputError, match="unknown transformation 'atention'"):
        DuplexMixer(learner.task, "atention")
    with pytest.raises(InputError, match="use it in a subclass of Gomarl"):
        GroupMixer(learner.task, GomarlSettings(width=16))(choice)


@each_seed
def test_mat_solves_the_task_that_shared_mappo_cannot(seed, tmp_path):
    assert play("mappo", "differ", tmp_path / "mappo", lr=1e-3, seed=seed)[-1]["eval/return"] < 0.62
    assert play("mat", "differ", tmp_path / "mat", lr=1e-3, seed=seed)[-1]["eval/return"] > 0.95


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


def test_a_regrouped_agent_alone_gets_fresh_weights():
    learner, choice = mixed("gomarl")
    before = learner.mixer.agent_weights(choice.hidden)
    assert not learner.mixer.regroup(np.ones(5), learner.rng)
    assert learner.mixer.regroup(np.array([1, 1, 0.1, 1, 1]), learner.rng)
    changed = (learner.mixer.agent_weights(choice.hidden) != before).any(-1).any(0).any(0)
    assert changed.tolist() == learner.mixer.group.bool().tolist() == [False, False, True, False, False]


def test_gomarl_likens_embeddings_within_groups_only():
    same = torch.ones(3, 4)
    assert gomarl.similarity_loss(same, torch.tensor([0, 0, 1])) == approx((4 - 5) / 9)


@pytest.mark.parametrize("groups", [[0, 0, 0, 0, 0], [0, 1, 0, 2, 1]])
def test_gomarl_is_monotone_and_trains_every_group(groups):
    learner, choice = mixed("gomarl")
    learner.mixer.assign(groups)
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


@each_seed
def test_air_differs_from_qmix_by_its_bonus_alone(seed, tmp_path):
    settings = SMALL | {"seed": seed, "steps": 1000, "agent_id": True, "epsilon_start": 0.05}
    settings["network"] = "mlp"  # the symmetries of units tie some values, which the least bonus then decides
    base = td_losses(quick("qmix", tmp_path / "qmix", **settings))
    assert td_losses(quick("air", tmp_path / "without", air_alpha=-20.0, **settings)) == base
    assert td_losses(quick("air", tmp_path / "with", air_alpha=0.1, **settings)) != base


def test_priorities_draw_chunks_by_their_errors():
    source = collector("qmix", **SMALL | {"priority": 0.5, "batch_chunks": 1, "updates": 1})
    learner = source.learner
    learner.update(source.collect(1000)[0])
    assert (learner.priorities[:8] != 1).sum() == 1
    learner.priorities[:8] = [49, 1, 1, 1, 1, 1, 1, 1]
    assert np.mean([learner.draw_slots()[0] == 0 for _ in range(2000)]) == approx(7 / 14, abs=0.04)


@each_seed
def test_mavens_discriminator_alone_makes_behaviour_depend_on_the_latent(seed):
    scenario = {"scenario": toy("constant")}
    source = seeded_collector("maven", seed, "toy.toml", scenario, num_envs=32, latents=2, lr=5e-3)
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


@each_seed
def test_mavens_latent_policy_learns_the_latent_that_pays(seed):
    learner = seeded_collector("maven", seed, "toy.toml", {"scenario": toy("constant")}, lr=1e-2).learner
    policy = learner.latent_policy
    envs = np.arange(8)
    for _ in range(40):
        latents = policy.begin(envs, np.ones((8, 4), np.float32), learner.state_scale, learner.rng)
        policy.end(envs, np.where(latents == 2, -1.0, -5.0))
        loss, odds = policy.loss(learner.state_scale, 0.1)
        learner.descend(loss, Averages())
    assert odds[2] > 0.8


def test_mavens_latent_policy_reads_scaled_states():
    source = seeded_collector("maven", 0, "toy.toml", {"scenario": toy("constant")}, input_scale="bounds")
    learner = source.learner
    learner.state_scale.declare(np.full(4, -100.0), np.full(4, 100.0))
    read = []
    learner.latent_policy.net.register_forward_pre_hook(lambda _, given: read.append(given[0]))
    learner.update(source.collect(1000)[0])
    assert len(read) > learner.settings.updates  # in acting as well as in learning
    assert torch.cat(read).abs().max() == approx(0.01)


@each_seed
def test_eoi_pays_agents_that_can_be_told_apart(seed, tmp_path):
    settings = {"seed": seed, "steps": 4000, "target_interval": 1, "eoi_entropy": 0.0}
    alike = play("eoi", "alike", tmp_path / "alike", **settings)[-1]
    assert (alike["eoi/reward"], alike["eoi/value"]) == approx((1 / 2, 125 / 2), rel=0.1)
    assert play("eoi", "constant", tmp_path / "apart", steps=2000, seed=seed)[-1]["eoi/reward"] > 0.95


@each_seed
def test_eoi_differs_from_qmix_by_its_exploration_alone(seed, tmp_path):
    settings = SMALL | {"seed": seed, "steps": 1000}
    base = td_losses(quick("qmix", tmp_path / "qmix", **settings))
    assert td_losses(quick("eoi", tmp_path / "never", eoi_chance=0.0, **settings)) == base
    assert td_losses(quick("eoi", tmp_path / "often", eoi_chance=0.8, **settings)) != base
