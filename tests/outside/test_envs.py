"""Outside PettingZoo environments in every view, and those that are refused."""

import threading

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from mpe2 import simple_spread_v4
from numpy.testing import assert_allclose, assert_equal
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import wrappers
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

import ptmc_envs
from ptmc_envs import InputError
from tests.envs.playing import sample
from tests.outside.corridor import CORRIDOR, LEFT, RIGHT, STAY, Corridor, started

SPREAD = "mpe2.simple_spread_v4:parallel_env"


@pytest.mark.parametrize("source", [SPREAD, simple_spread_v4.parallel_env, simple_spread_v4.parallel_env()])
def test_a_batch_plays_the_episodes_of_the_environment_itself(source):
    envs, own = ptmc_envs.make_vec(source, 2), simple_spread_v4.parallel_env()
    assert (envs.task.family, envs.task.snapshots) == ("pettingzoo", False)
    rng = np.random.default_rng(0)
    obs, info = envs.reset(seed=4)
    assert_equal(obs[1], list(own.reset(seed=5)[0].values()))
    while own.agents:
        actions = sample(info["action_mask"], rng)
        obs, reward, terminated, truncated, info = envs.step(actions)
        own_obs, rewards, *_ = own.step(dict(zip(own.agents, actions[1], strict=True)))
        assert_equal((obs[1], info["state"][1]), (list(own_obs.values()), own.state()))
        assert_allclose(reward[1], np.mean(list(rewards.values())))
        assert not terminated.any() and truncated[1] == (not own.agents)
    assert_equal(envs.step(actions)[0][1], list(own.reset()[0].values()))


def test_our_own_pettingzoo_view_comes_back_unchanged():
    env_id, rng = "ptmc/PredatorPrey-5v4s3h-6x6-v0", np.random.default_rng(0)
    (env, _, info), (outside, *_) = started(env_id), started(lambda: ptmc_envs.parallel_env(env_id))
    for _ in range(20):
        actions = sample(info["action_mask"], rng)
        (*result, info), (*other, other_info) = env.step(actions), outside.step(actions)
        assert_equal(other, result)
        for key in ("action_mask", "state", "battle_won"):
            assert_equal(other_info[key], info[key])


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_libraries_own_checks_pass():
    check_env(ptmc_envs.make(CORRIDOR).unwrapped, skip_render_check=True)
    parallel_api_test(ptmc_envs.parallel_env(CORRIDOR), 50)


@pytest.mark.parametrize(("masks", "left"), [("info", 0), ("obs", 0), (None, 1)])
def test_masks_come_from_the_info_or_the_observation(masks, left):
    env, obs, info = started(masks=masks, start=[0, 1, 2])
    assert obs.tolist() == [[0, 0], [0.25, 0], [0.5, 0]]
    assert info["action_mask"].tolist() == [[1, left, 1], [1, 1, 1], [1, 1, 1]]
    assert env.step([LEFT] * 3)[4]["unavailable_actions"] == 1 - left


def test_without_a_state_the_observations_serve():
    _, obs, info = started(has_state=False, start=[0, 1, 2])
    assert_equal(info["state"], obs.ravel())
    assert started(start=[0, 1, 2])[2]["state"].tolist() == [0, 1, 2]


def test_actions_count_from_zero_whatever_the_space_starts_at():
    assert started(first=-1, start=[1, 1, 1])[0].step([STAY, LEFT, RIGHT])[4]["state"].tolist() == [1, 0, 2]


@pytest.mark.parametrize(("team_reward", "paid"), [("mean", [1 / 3, 1 / 2, 1]), ("sum", [1, 1, 1])])
def test_agents_that_leave_stay_as_dead_ones(team_reward, paid):
    env, *_ = started(start=[3, 2, 1], team_reward=team_reward)
    steps = [env.step([RIGHT] * 3) for _ in range(3)]
    assert [step[1] for step in steps] == paid
    assert [(*step[2:4], step[4]["battle_won"]) for step in steps] == [(False,) * 3] * 2 + [
        (True, False, True)
    ]
    obs, *_, info = steps[0]
    assert info["alive"].tolist() == [False, True, True]
    assert not obs[0].any() and info["action_mask"][0].tolist() == [1, 0, 0]


def test_an_agent_may_join_late():
    class Late(Corridor):
        def reset(self, seed=None, options=None):
            super().reset(seed)
            self.agents.remove("cy")
            return self.seen(self.agents)

        def step(self, actions):
            _, *outcome, _ = super().step(actions)
            self.agents = list(self.possible_agents)
            obs, infos = self.seen(self.agents)
            return obs, *outcome, infos

    env, _, info = started(Late, start=[0, 0, 1])
    assert info["alive"].tolist() == [True, True, False]
    assert env.step([RIGHT] * 3)[4]["alive"].all()
    assert env.step([RIGHT] * 3)[4]["state"].tolist() == [2, 2, 2]


@pytest.mark.parametrize("variant", [None, "Masked"])
@pytest.mark.parametrize("limit", [{"max_cycles": 1}, {"episode_limit": 1}])
def test_a_time_limit_truncates_and_keeps_the_survivors(limit, variant):
    envs = ptmc_envs.make_vec(
        CORRIDOR, 2, start=[3, 1, 0], autoreset_mode="SameStep", variant=variant, **limit
    )
    envs.reset(seed=0)
    _, _, terminated, truncated, info = envs.step(np.full((2, 3), RIGHT))
    assert truncated.all() and not terminated.any()
    assert info["final_obs"][0].tolist() == [[0, 0], [0.5, 0.25], [0.25, 0.25]]
    assert info["final_info"]["alive"][0].tolist() == [False, True, True]


def test_an_end_on_the_last_step_is_a_termination():
    assert started(start=[3, 3, 3], max_cycles=1)[0].step([RIGHT] * 3)[2:4] == (True, False)


def test_max_cycles_reaches_the_function_in_the_pettingzoo_view():
    team, steps = ptmc_envs.parallel_env(CORRIDOR, max_cycles=12), 0
    team.reset(seed=0)
    while team.agents:
        steps += bool(team.step(dict.fromkeys(team.agents, STAY)))
    assert steps == 12


def test_copies_of_an_object_differ_and_leave_it_alone():
    own = Corridor()
    states = ptmc_envs.make_vec(own, 32).reset()[1]["state"]
    assert len(np.unique(states, axis=0)) > 1 and not hasattr(own, "cells")


def test_rendering_is_the_environments_own():
    assert started(start=[0, 1, 2], render_mode="ansi")[0].render() == "0 1 2"
    assert started(render_mode="rgb_array")[0].render().shape == (48, 80, 3)
    with pytest.raises(InputError, match="must take render_mode"):
        started(lambda: Corridor(), render_mode="rgb_array")[0].render()


def test_what_an_outside_environment_lacks_is_named():
    game = started()[0].unwrapped
    for call in (game.snapshot, lambda: game.restore({})):
        with pytest.raises(InputError, match="pettingzoo environment has no snapshots"):
            call()
    with pytest.raises(InputError, match="no positions"):
        game.positions()


def changed(**methods):
    return type("Changed", (Corridor,), methods)


def turn_based():
    env = simple_spread_v4.env()
    env.metadata = env.metadata | {"is_parallelizable": False}
    return env


SHARED, LOCKED = Corridor(), Corridor()
LOCKED.lock = threading.Lock()


@pytest.mark.parametrize(
    ("source", "kwargs", "message"),
    [
        (
            changed(action_space=lambda *_: spaces.Box(0, 3, (2,), int)),
            {},
            "Discrete ones or a Box of floats",
        ),
        ("mpe2.simple_spread_v4:env", {}, "turn-based AEC.*parallel_env"),
        (turn_based, {}, "turn-based.*ParallelEnv"),
        (lambda: wrappers.BaseParallelWrapper(turn_based_aec_to_parallel(turn_based())), {}, "turn-based"),
        (changed(action_space=lambda *_: spaces.MultiDiscrete([2, 2])), {}, "number the combinations"),
        (changed(observation_space=lambda *_: spaces.Sequence(spaces.Discrete(2))), {}, "no fixed number"),
        (changed(__init__=lambda _: None), {}, "no possible_agents"),
        (changed(state=lambda _: {"cells": 1}), {}, "array of numbers"),
        (changed(reset=lambda *_, seed: {}), {}, r"must return \(observations, infos\)"),
        ("nowhere:env", {}, "nowhere:env: cannot import it"),
        ("math:pi", {}, "not float"),
        ("builtins:dict", {}, "not dict"),  # compiled, so it has no signature
        (None, {}, "not NoneType"),
        (CORRIDOR, {"mask": "obs"}, "unexpected keyword argument 'mask'"),
        (CORRIDOR, {"team_reward": "summ"}, "did you mean 'sum'"),
        (SHARED, {"max_cycles": 3}, "an object takes no keywords"),
        (lambda: SHARED, {}, "same environment twice"),
        (LOCKED, {}, "cannot be copied"),
    ],
)
def test_what_cannot_be_trained_is_refused_at_once(source, kwargs, message):
    with pytest.raises(InputError, match=message):
        ptmc_envs.make_vec(source, 2, **kwargs)


def test_pettingzoos_padding_wrappers_work():
    from mpe2.simple_speaker_listener_v4 import parallel_env

    env, obs, _ = started(
        lambda: wrappers.PadActionSpaceParallelV1(wrappers.PadObservationsParallelV1(parallel_env()))
    )
    assert obs.shape == (2, 11) and env.step([4, 4])[1] < 0


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"mask": lambda *_: np.zeros(3)}, "ann's action_mask is empty"),
        ({"mask": lambda *_: np.ones(4)}, r"must have shape \(3,\)"),
        ({"observation_space": lambda *_: spaces.Box(0, 9, (3,))}, "has 2 values and its space 3"),
        ({"state": lambda env: np.zeros(1 + env.steps)}, "went from 1 values to 2"),
        ({"state": lambda env: np.array([np.nan])}, "state is NaN"),
    ],
)
def test_an_environment_that_breaks_its_word_is_named(methods, message):
    with pytest.raises(InputError, match=f"Changed: .*{message}"):
        started(changed(**methods))[0].step([STAY] * 3)
