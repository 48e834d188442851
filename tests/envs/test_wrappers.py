"""A wrapper leaves the environment that it is given as it is, and its result stands alone."""

import copy
import gc
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from numpy.testing import assert_equal
from pettingzoo.utils import BaseParallelWrapper

import ptmc_envs
from ptmc_envs import Counterfactual, InputError, Masked, Shaped, Tacit
from tests.envs.ids import STAND_IN
from tests.envs.playing import play, sample, started
from tests.outside.corridor import Corridor

PREY = "ptmc/PredatorPrey-10v5-v0"
BATTLE = "ptmc/SMACSim-3m-v0"


def in_single_view(env_id):
    return gymnasium.wrappers.NormalizeObservation(ptmc_envs.make(env_id))


def in_vector_view(env_id):
    return gymnasium.wrappers.vector.NormalizeObservation(ptmc_envs.make_vec(env_id, 2))


def in_parallel_view(env_id):
    return BaseParallelWrapper(ptmc_envs.parallel_env(env_id))


def step(env):
    actions = sample(env.unwrapped.action_masks(), np.random.default_rng(0))
    if isinstance(env, BaseParallelWrapper):
        return env.step(dict(zip(env.agents, actions, strict=True)))
    return env.step(actions)


@pytest.mark.parametrize("env_id", [PREY, BATTLE])
@pytest.mark.parametrize("make", [in_single_view, in_vector_view, in_parallel_view])
@pytest.mark.parametrize("wrap", [Masked, Counterfactual, Tacit, Shaped])
def test_the_given_environment_plays_on(wrap, make, env_id):
    given = make(env_id)
    untouched = make(env_id)
    given.reset(seed=0)
    untouched.reset(seed=0)
    wrapped = wrap(given)
    by_id = make(env_id.replace("-v0", f"-{wrap.__name__}-v0"))
    by_id.reset(seed=1)
    wrapped.reset(seed=1)
    for _ in range(3):
        step(wrapped)
        step(by_id)
        assert_equal(step(given), step(untouched))
    assert_equal(wrapped.unwrapped.snapshot(), by_id.unwrapped.snapshot())
    assert_equal(given.reset(), untouched.reset())
    assert given.unwrapped.episode_limit == untouched.unwrapped.episode_limit
    assert getattr(given, "spec", None) == getattr(untouched, "spec", None)


def test_the_wrappers_in_between_are_kept():
    doubled = gymnasium.wrappers.TransformReward(gymnasium.make(PREY), lambda reward: 2 * reward)
    env = Tacit(doubled)
    env.reset(seed=0)
    results = play(env, 5)
    assert any(reward for _, reward, *_ in results)
    assert all(reward == pytest.approx(2 * info["tacit_reward"].mean()) for _, reward, *_, info in results)


def test_a_wrapper_that_cannot_be_copied_is_named():
    given = gymnasium.Wrapper(gymnasium.make(PREY))
    given.lock = threading.Lock()
    with pytest.raises(InputError, match="apply Masked first"):
        Masked(given)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(InputError, match="did you mean 'scale'"):
        Shaped(gymnasium.make(PREY), scal=2)


@pytest.mark.parametrize(
    "wrap",
    [
        Tacit,
        lambda envs: Tacit(envs, episode_limit=2),
        lambda envs: Counterfactual(Shaped(Masked(envs), scale=0.5, shaping="intrinsic")),
    ],
)
def test_a_vectors_spec_makes_the_same_task(wrap):
    wrapped = wrap(ptmc_envs.make_vec(PREY, 3, stags=7, episode_limit=9))
    again = gymnasium.make_vec(EnvSpec.from_json(wrapped.spec.to_json()))
    assert again.episode_limit == wrapped.episode_limit
    assert_equal(again.reset(seed=0), wrapped.reset(seed=0))
    for _ in range(4):
        assert_equal(step(again), step(wrapped))
    assert len(list(wrapped.single_observation_space)) == 10


def test_wrapping_starts_no_game_and_closing_leaves_none(games):
    given = gymnasium.make(STAND_IN)
    wrapped = Counterfactual(Tacit(given))
    copy.deepcopy(wrapped).close()
    assert not games
    assert not wrapped.reset(seed=0)[0][:, 4:19].any()
    assert len(games) == 1
    enemies = given.unwrapped.task.structure.state.side("opponent")[0].entries("health")
    assert not wrapped.unwrapped.state()[enemies].any()
    assert given.reset(seed=0)[1]["state"][enemies].all()
    wrapped.close()
    assert [game.closed for game in games] == [True, True]


def test_the_game_of_a_dropped_original_stops(games):
    env = Masked(started(STAND_IN))
    gc.collect()
    env.reset()
    assert [game.closed for game in games] == [True, False]
    env.close()


def test_an_outside_task_is_made_again_and_nothing_is_left_open():
    made = []

    def corridor():
        env = Corridor()
        env.is_open = True
        env.close = lambda: setattr(env, "is_open", False)
        made.append(env)
        return env

    given = ptmc_envs.make(corridor)
    untouched = ptmc_envs.make(Corridor)
    given.reset(seed=0)
    untouched.reset(seed=0)
    wrapped = Masked(given)
    wrapped.reset(seed=1)
    play(wrapped, 3)
    assert_equal(play(given, 3), play(untouched, 3))
    assert sum(env.is_open for env in made) == 2
    del given
    gc.collect()
    assert sum(env.is_open for env in made) == 1
    wrapped.close()
    assert not any(env.is_open for env in made)


def test_an_object_played_in_place_keeps_each_time_limit():
    given = ptmc_envs.wrap_smac(ptmc_envs.smac_env(BATTLE, seed=0), episode_limit=3)
    wrapped = Masked(given)
    wrapped.unwrapped.episode_limit = 2
    for env, limit in ((wrapped, 2), (given, 3)):
        env.reset()
        ended = [env.step([1, 1, 1])[3] for _ in range(limit)]
        assert ended == [False] * (limit - 1) + [True]
    wrapped.close()
