"""What tells HAPPO and COMA from MAPPO. Expected values are worked out on paper."""

import math

import numpy as np
import pytest
import torch
from pytest import approx
from torch import nn

from ptmc_agents.algorithms.coma import bounded_softmax, counterfactual_advantage
from ptmc_agents.extend import Averages, Happo
from tests.agents.helpers import collector, play
from tests.outside.games import COMMONS
from tests.toys import CLIMB, toy


class Scripted(Happo):
    """Agents begin at even odds. In place of a gradient step, the one in turn gives with chance 0.8."""

    def build(self):
        super().build()
        self.turns = []
        for member in self.actor.members:
            nn.init.zeros_(member.head.weight)

    def loss(self, batch, log, **known):
        self.turns.append((batch, known))
        with torch.no_grad():
            self.actor.members[known["agent"]].head.bias.copy_(torch.tensor([0.2, 0.8]).log())
        return super().loss(batch, log, **known)

    def descend(self, loss, log):
        pass

    def draw_minibatches(self, rollout, targets):
        yield rollout, targets


class Watched(Happo):
    """Notes which networks each gradient step changes."""

    def build(self):
        super().build()
        self.changed = []

    def descend(self, loss, log):
        networks = [*self.actor.members, self.critic]
        before = [network.head.bias.clone() for network in networks]
        super().descend(loss, log)
        after = [network.head.bias for network in networks]
        self.changed.append([index for index in range(4) if not torch.equal(before[index], after[index])])


def three_steps_of_commons(**settings):
    """All three agents give, then only agent 0, then none. The advantages come out as 1.34, -0.27, -1.07."""
    source = collector(Scripted, COMMONS, num_envs=3, rollout_steps=1, fixed_order=True, **settings)
    rollout, _ = source.collect(100)
    rollout.actions[0] = torch.tensor([[1, 1, 1], [1, 0, 0], [0, 0, 0]])
    rollout.reward[0, :, 0] = torch.tensor([1, 1 / 3, 0])
    nn.init.zeros_(source.learner.critic.head.weight)
    return source.learner, rollout


ADVANTAGES = np.array([5, -1, -4]) / math.sqrt(14)


def test_happo_weights_an_agents_advantage_by_the_ratios_of_those_before_it():
    learner, rollout = three_steps_of_commons()
    learner.update(rollout)
    # A gift has become 1.6 times as likely, and keeping 0.4 times.
    factors = [[1, 1, 1], [1.6, 1.6, 0.4], [1.6 * 1.6, 1.6 * 0.4, 0.4 * 0.4]]
    for (_, known), factor in zip(learner.turns, factors, strict=True):
        assert known["advantage"][0, :, 0].numpy() == approx(ADVANTAGES * factor, rel=1e-4)

    # The last agent's own ratios, 1.6, 0.4 and 0.4, are clipped to 1.2, 0.8 and 0.8. The factors are not.
    batch, known = learner.turns[-1]
    log = Averages()
    learner.loss(batch, log, **known)
    expected = -(1.2 * 2.56 * 5 - 0.8 * 0.64 * 1 - 0.8 * 0.16 * 4) / math.sqrt(14) / 3
    assert log.means()["train/policy_loss"] == approx(expected, rel=1e-4)


def test_an_action_that_an_agent_did_not_choose_leaves_happos_factor_alone():
    learner, rollout = three_steps_of_commons()
    rollout.overruled[0, 1, 0] = True
    learner.update(rollout)
    _, known = learner.turns[1]
    assert known["advantage"][0, :, 0].numpy() == approx(ADVANTAGES * [1.6, 1, 0.4], rel=1e-4)


def test_happo_moves_one_agent_at_a_time_in_a_fresh_order_and_then_the_critic():
    source = collector(Watched, COMMONS, num_envs=8, rollout_steps=2, epochs=1, minibatches=1, width=8)
    for _ in range(4):
        source.learner.update(source.collect(100)[0])
    orders = np.reshape(source.learner.changed, (4, 4))
    assert (np.sort(orders) == [0, 1, 2, 3]).all() and (orders[:, -1] == 3).all()
    assert len(np.unique(orders, axis=0)) > 1


@pytest.mark.parametrize(("algo", "is_joint"), [("happo", True), ("mappo", False)])
def test_only_happos_agents_have_one_value(algo, is_joint):
    source = collector(algo, num_envs=2, rollout_steps=4, width=8)
    value, _ = source.learner.predict(source.collect(100)[0], source.learner.critic_memory)
    assert (value == value[..., :1]).all() == is_joint


def test_comas_policy_and_advantage():
    logits = torch.tensor([math.log(3), 0.0, 9.0])
    policy = bounded_softmax(logits, torch.tensor([True, True, False]), epsilon=0.2)
    assert policy.tolist() == approx([0.8 * 0.75 + 0.1, 0.8 * 0.25 + 0.1, 0])
    advantage = counterfactual_advantage(torch.tensor([2.0, 12.0, 99.0]), policy, torch.tensor(1))
    assert advantage.item() == approx(12 - (0.7 * 2 + 0.3 * 12))


def test_coma_acts_by_its_bounded_softmax():
    learner = collector("coma", COMMONS, num_envs=1, epsilon_start=0.2).learner
    logits = np.tile(np.float32([math.log(9), 0, 9]), (10_000, 1, 1))
    actions = learner._draw(logits, np.array([True, True, False]))
    assert np.bincount(actions.ravel(), minlength=3) / 10_000 == approx([0.82, 0.18, 0], abs=0.015)


def test_comas_critic_reads_the_others_actions_and_not_an_agents_own():
    source = collector("coma", num_envs=2, rollout_steps=4)
    rollout, _ = source.collect(100)
    other_actions = rollout.actions.clone()
    other_actions[..., 2] = (other_actions[..., 2] + 1) % source.learner.task.n_actions
    change = source.learner.critic(rollout, other_actions) - source.learner.critic(rollout, rollout.actions)
    assert (change.abs().amax((0, 1, 3)) > 1e-5).tolist() == [True, True, False, True, True]


def test_coma_gives_each_agent_the_credit_for_its_own_action():
    """With exact Q-values of the climbing game and uniform policies, at the joint action (0, 1)."""
    settings = {"num_envs": 64, "rollout_steps": 1, "epsilon_start": 1.0, "epsilon_end": 1.0}
    source = collector("coma", "toy.toml", {"scenario": toy("climb")}, lr=0.02, critic_width=16, **settings)
    learner = source.learner
    rollout, _ = source.collect(1000)
    for _ in range(200):
        learner._fit_critic(rollout, rollout.reward.expand(-1, -1, 2), Averages())
    joint_action = torch.tensor([0, 1]).expand_as(rollout.actions)
    q = learner.critic(rollout, joint_action)[0, 0].detach()
    assert q.numpy() == approx(np.stack([CLIMB[:, 1], CLIMB[0]]), abs=0.2)

    # The team gets -12. Agent 0's other choices would have paid 0 and 0, and agent 1's 8 and -12.
    rollout.actions = joint_action
    log = Averages()
    learner.epsilon = 0.0
    scores = torch.zeros(*joint_action.shape, 3, requires_grad=True)
    learner.actor_loss(rollout, scores, log).backward()
    advantages = np.array([[-12 + 4], [-12 + 16 / 3]])
    log_policy_slopes = np.eye(3)[[0, 1]] - 1 / 3
    assert scores.grad.sum((0, 1)).numpy() == approx(-advantages * log_policy_slopes / 2, abs=0.1)


def test_comas_target_bootstraps_from_an_action_of_its_policy_where_none_was_taken():
    settings = {"num_envs": 1, "rollout_steps": 2, "gamma": 0.5, "td_lambda": 0.5, "epsilon_start": 0.0}
    source = collector("coma", "toy.toml", {"scenario": toy("constant")}, epsilon_end=0.0, **settings)
    rollout, _ = source.collect(100)
    rollout.actions.zero_()
    last_layer = source.learner.target_critic.head[-1]
    last_layer.weight.zero_()
    last_layer.bias.copy_(torch.tensor([4.0, 10.0]))
    always_one = torch.tensor([0.0, 99.0]).expand_as(rollout.scores)
    target = source.learner.critic_target(rollout, always_one)
    assert target[:2, 0, 0].tolist() == approx([1 + 0.5 * (0.5 * 4 + 0.5 * 6), 1 + 0.5 * 10])


@pytest.mark.full
@pytest.mark.parametrize(("algo", "own"), [("happo", {}), ("coma", {"target_interval": 2})])
def test_time_limits_bootstrap_and_true_ends_do_not(algo, own, tmp_path):
    endless = play(algo, "constant", tmp_path / "constant", limit=2, gamma=0.75, **own)
    assert endless[-1]["train/value"] == approx(1 / (1 - 0.75), abs=0.15)
    ending = play(algo, "fuse", tmp_path / "fuse", gamma=0.5, **own)
    assert ending[-1]["train/value"] == approx((1.75 + 1.5 + 1) / 3, abs=0.1)


@pytest.mark.full
@pytest.mark.parametrize(("algo", "game"), [("happo", "memory"), ("coma", "recall")])
def test_only_a_gru_remembers(algo, game, tmp_path):
    """COMA's critic has no memory, so it needs a state that holds the bit."""
    recurrent = play(algo, game, tmp_path / "gru", steps=8000, network="gru", entropy=0.1)
    flat = play(algo, game, tmp_path / "mlp", steps=8000, network="mlp", entropy=0.1)
    assert recurrent[-1]["eval/return"] > 0.95
    assert flat[-1]["eval/return"] == approx(0.5, abs=0.15)
