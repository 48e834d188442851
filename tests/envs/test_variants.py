"""Each variant against its base id, for every task."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from ptmc_envs import registry
from tests.envs.ids import BASES, IDS, each
from tests.envs.playing import base_of, finish, play, sample, started, variant_of

pytestmark = pytest.mark.usefixtures("engine")
WITH_PRIOR = [i for i in BASES if "Tacit" in registry.IDS[i][0].variants]
every_base = each(BASES, varied=True)
every_base_with_prior = each(WITH_PRIOR, varied=True)


def with_variant(env_id, variant):
    name, version = env_id.rsplit("-", 1)
    return f"{name}-{variant}-{version}"


def beside_base(env_id, variant, steps=12, **kwargs):
    """For each step, the base's info before it and the results of base and variant, on the same actions."""
    base, other = gymnasium.make(env_id), gymnasium.make(with_variant(env_id, variant), **kwargs)
    assert (other.observation_space, other.action_space) == (base.observation_space, base.action_space)
    rng, before = np.random.default_rng(0), base.reset(seed=3)[1]
    other.reset(seed=3)
    for _ in range(steps):
        actions = sample(other.unwrapped.action_masks(), rng)
        result = base.step(actions)
        yield before, result, other.step(actions)
        if result[2]:
            return
        before = result[4]


@every_base
def test_the_variants_that_need_a_prior_exist_exactly_where_the_task_has_one(env_id):
    has_prior = gymnasium.make(env_id).unwrapped.prior is not None
    registered = tuple(variant for variant in registry.VARIANTS if with_variant(env_id, variant) in IDS)
    assert registered == (registry.VARIANTS if has_prior else registry.PRIOR_FREE_VARIANTS)


@every_base
def test_masked_hides_opponents_and_leaves_the_world(env_id):
    hidden = gymnasium.make(env_id).unwrapped.task.opponent_features
    for _, (obs, *outcome, info), (masked_obs, *masked_outcome, masked) in beside_base(env_id, "Masked"):
        assert_equal(masked_obs, np.where(hidden, 0, obs))
        assert_equal(masked["action_mask"], np.where(info["opponent_actions"], 0, info["action_mask"]))
        assert_equal((masked_outcome, masked["state"]), (outcome, info["state"]))


@every_base
def test_counterfactual_rows_change_only_their_own_agent(env_id):
    env = gymnasium.make(with_variant(env_id, "Counterfactual"))
    layout, info = env.unwrapped.task.state, env.reset(seed=0)[1]
    assert (info["counterfactual_states"] == info["state"]).all()
    for before, result, (*_, after) in beside_base(env_id, "Counterfactual"):
        assert_equal(after["state"], result[4]["state"])
        for agent, row in enumerate(after["counterfactual_states"]):
            own = layout.per_feature("owner") == agent
            assert own.any()
            assert_equal(row, np.where(own, after["state"], before["state"]))


@every_base_with_prior
def test_tacit_pays_the_prior_and_cannot_be_won(env_id):
    env = started(with_variant(env_id, "Tacit"))
    limit, hidden = env.unwrapped.prior.episode_limit, env.unwrapped.task.opponent_features
    *steps, (_, fresh) = play(env, limit)
    assert [step[3] for step in steps] == [False] * (limit - 1) + [True]
    assert any(step[1] for step in steps)
    for obs, reward, terminated, _, info in steps:
        assert reward == pytest.approx(info["tacit_reward"].mean())
        assert not (terminated or info["battle_won"] or info["task_reward"] or obs[:, hidden].any())
    assert not fresh["tacit_reward"].any() and (fresh["tacit_case"] == -1).all()


@every_base_with_prior
@pytest.mark.parametrize("shaping", ["potential", "intrinsic"])
def test_shaped_keeps_the_task_reward(env_id, shaping):
    steps = list(beside_base(env_id, "Shaped", shaping=shaping))
    for _, (obs, reward, *_), (shaped_obs, *_, info) in steps:
        assert_equal((shaped_obs, info["task_reward"]), (obs, reward))
    assert any(shaped[1] != base[1] for _, base, shaped in steps)


@each(WITH_PRIOR)
def test_potential_shaping_sums_to_the_first_potential(env_id):
    env = gymnasium.make(with_variant(env_id, "Shaped"), episode_limit=5000, gamma=0.9, scale=2.0)
    episode = finish(env, env_id, seed=1)
    bonus = sum(0.9**t * (step[1] - step[4]["task_reward"]) for t, step in enumerate(episode))
    env.reset(seed=1)
    game = env.unwrapped
    fields = game._batch.core.fields()
    assert bonus == pytest.approx(2 * game.prior.distance(fields)[fields["alive"]].mean())


@each([i for i in IDS if variant_of(i)])
def test_a_wrapper_equals_its_id_in_every_view(env_id):
    base_id, variant = base_of(env_id), variant_of(env_id)
    wrap = getattr(ptmc_envs, variant)
    wrapped = wrap(gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(base_id)))
    for env in (wrapped, gymnasium.make(wrapped.spec)):
        env.reset(seed=0)
        assert_equal(play(env, 4), play(started(env_id), 4))

    vectors = wrap(gymnasium.make_vec(base_id, 2)), gymnasium.make_vec(env_id, 2)
    assert_equal(*(envs.reset(seed=0) for envs in vectors))
    assert vectors[0].episode_limit == vectors[1].episode_limit
    actions = sample(vectors[1].action_masks(), np.random.default_rng(0))
    assert_equal(*(envs.step(actions) for envs in vectors))

    teams = wrap(ptmc_envs.parallel_env(base_id)), ptmc_envs.parallel_env(env_id)
    assert_equal(*(team.reset(seed=0) for team in teams))
    results = [team.step(dict(zip(team.agents, actions[0], strict=True))) for team in teams]
    assert_equal(*results)
    if variant == "Tacit":
        _, rewards, _, _, infos = results[0]
        assert_allclose(list(rewards.values()), [info["tacit_reward"] for info in infos.values()])
        assert len(set(rewards.values())) > 1
