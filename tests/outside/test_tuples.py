"""Gymnasium tasks with a tuple of agents: a small one, Level-Based Foraging and the robot warehouse."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_equal
from pettingzoo.test import api_test, parallel_api_test

import ptmc_envs
from ptmc_envs import InputError
from tests.outside.corridor import started
from tests.outside.orchard import ORCHARD, Orchard, orchard

FORAGING = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
WAREHOUSE = "rware:rware-tiny-2ag-v2"


def length_and_end(env):
    env.reset(seed=0)
    for steps in range(1, 200):
        _, _, terminated, truncated, _ = env.step([0, 0])
        if terminated or truncated:
            return steps, "terminated" if terminated else "truncated"
    raise AssertionError("the episode does not end")


@pytest.mark.parametrize(
    ("source", "kwargs", "expected"),
    [
        (ORCHARD, {}, (4, "truncated")),
        (ORCHARD, {"length": 3}, (3, "terminated")),
        (ORCHARD, {"length": 4}, (4, "terminated")),
        (ORCHARD, {"max_episode_steps": 7}, (7, "truncated")),
        (ORCHARD, {"episode_limit": 3}, (3, "truncated")),
        ("Orchard-v0", {}, (2, "truncated")),
        ("Orchard", {}, (4, "truncated")),
        ("tests.outside.orchard:farm/Orchard-2.5ha-v0", {}, (3, "terminated")),
        ("tests.outside.orchard:Orchard", {}, (99, "terminated")),
        (gymnasium.spec("Orchard-v0"), {}, (2, "truncated")),
        (Orchard(length=5), {}, (5, "terminated")),
        (gymnasium.make("Orchard-v0", disable_env_checker=True), {}, (2, "truncated")),
        (lambda: Orchard(length=6), {}, (6, "terminated")),
        (FORAGING, {}, (50, "terminated")),
        (FORAGING, {"max_episode_steps": 70}, (70, "terminated")),
    ],
)
def test_every_way_to_name_a_task_keeps_its_time_limit(source, kwargs, expected):
    assert length_and_end(ptmc_envs.make(source, **kwargs)) == expected


def test_a_bare_id_is_named_with_a_module_that_registers_it():
    assert ptmc_envs.make_vec("Orchard").task.scenario["env"] == ORCHARD


@pytest.mark.parametrize(("kwargs", "team"), [({}, 5), ({"team_reward": "mean"}, 2.5)])
def test_rewards_are_summed_and_each_agents_own_is_kept(kwargs, team):
    env, _, info = started(ORCHARD, **kwargs)
    assert info["agent_reward"].tolist() == [0, 0]
    obs, reward, *_, info = env.step([1, 2])
    assert (reward, info["agent_reward"].tolist()) == (team, [1, 4])
    assert obs.tolist() == [[1, 1], [1, 2]] and info["state"].tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("paid", "team"),
    [(3.0, 3), (np.float32(3), 3), (np.array(3), 3), (np.array([1, 2]), 3), (np.array([[1.0], [2.0]]), 3)],
)
def test_one_reward_is_the_teams_as_it_is(paid, team):
    assert started(orchard(paid=lambda *_: paid))[0].step([0, 0])[1] == team


def test_an_agent_is_out_while_its_own_flag_is_up():
    flags = [None, [True, False], np.array([False, False]), (False, True), [True, True]]
    env, *_ = started(orchard(done=lambda self: flags[self.steps]))
    steps = [env.step([1, 1]) for _ in range(4)]
    assert [step[4]["alive"].tolist() for step in steps[:3]] == [[False, True], [True, True], [True, False]]
    assert [step[1] for step in steps] == [3, 2, 3, 1]  # an agent that is out is sent action 0
    assert [step[2] for step in steps] == [False, False, False, True]


MASKS = [[1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    "members",
    [
        {"info": lambda _: {"action_mask": MASKS}},
        {"info": lambda _: {"action_mask": np.array(MASKS, bool)}},
        {"info": lambda _: [{"action_mask": row} for row in MASKS]},
        {"get_avail_actions": lambda _: MASKS},
        {"action_masks": lambda _: np.ravel(MASKS)},
        {
            "observation_space": spaces.Tuple(
                [spaces.Dict(seen=spaces.Discrete(2), action_mask=spaces.MultiBinary(3))] * 2
            ),
            "seen": lambda *_: [{"seen": 0, "action_mask": row} for row in MASKS],
        },
    ],
)
def test_masks_are_found_wherever_tasks_keep_them(members):
    env, _, info = started(orchard(**members))
    assert info["action_mask"].tolist() == MASKS
    assert env.step([2, 2])[4]["agent_reward"].tolist() == [2, 2]  # the second falls back to action 1


@pytest.mark.parametrize("name", ["state", "get_state"])
def test_a_state_method_is_used(name):
    assert started(orchard(**{name: lambda self: [self.steps, 7]}))[0].step([0, 0])[4]["state"].tolist() == [
        1,
        7,
    ]


def test_an_attribute_called_state_is_not_the_global_state():
    assert started(orchard(state=np.ones(9)))[2]["state"].shape == (4,)


@pytest.mark.filterwarnings("ignore")
def test_the_views_pass_their_libraries_checks():
    check_env(ptmc_envs.make(ORCHARD).unwrapped, skip_render_check=True)
    parallel_api_test(ptmc_envs.parallel_env(ORCHARD), 20)
    api_test(ptmc_envs.aec_env(ORCHARD), 20)
    smac = ptmc_envs.smac_env(ORCHARD)
    smac.reset()
    assert smac.step([1, 1])[0] == 3


@pytest.mark.parametrize("env_id", ["lbforaging:Foraging-5x5-2p-2f-v3", WAREHOUSE])
def test_a_real_task_plays_its_own_episodes(env_id):
    own = gymnasium.make(env_id, disable_env_checker=True)
    env, obs, _ = started(env_id)
    assert_equal(obs, np.array(own.reset(seed=0)[0]))
    own.action_space.seed(0)
    total = 0
    for _ in range(120):
        actions = own.action_space.sample()
        own_obs, rewards, done, *_ = own.step(actions)
        obs, reward, terminated, truncated, info = env.step(actions)
        assert_equal((obs, info["state"]), (np.array(own_obs), np.concatenate(own_obs)))
        assert (reward, terminated, truncated) == (sum(rewards), done, False)
        total += reward
        if done:
            assert_equal(env.reset()[0], np.array(own.reset()[0]))
    assert total > 0 or env_id == WAREHOUSE  # where random play delivers nothing


def test_a_copy_continues_the_episode():
    env, *_ = started(FORAGING)
    twin = copy.deepcopy(env)
    assert_equal(twin.step([1, 4]), env.step([1, 4]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("env_id", "cells"), [(FORAGING, (8, 8)), (WAREHOUSE, (11, 10))])
def test_the_real_tasks_are_drawn_without_a_display(env_id, cells):
    env, obs, _ = started(env_id, render_mode="rgb_array")
    picture = env.render()
    assert picture.shape == (40 * cells[0], 40 * cells[1], 3)
    row, column = obs[0, 6:8] if env_id == FORAGING else obs[0, 1::-1]  # where agent 0 says it is
    cell = picture[40 * int(row) :, 40 * int(column) :][:40, :40]
    assert (cell == (0, 114, 178)).all(axis=-1).mean() > 0.2


def test_other_tasks_draw_themselves():
    assert started(ORCHARD, render_mode="rgb_array")[0].render().shape == (8, 8, 3)
    older = orchard(render=lambda _, mode="human": np.zeros((4, 4, 3)) if mode == "rgb_array" else None)
    assert started(lambda: older(), render_mode="rgb_array")[0].render().shape == (4, 4, 3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tests.outside.orchard:Orchad-v1", "unknown Gymnasium id 'Orchad-v1'; did you mean 'Orchard-v1'"),
        ("no_such_package:Orchard-v1", "cannot import it.*No module named 'no_such_package'"),
        ("CartPole-v1", "needs a Tuple with one space for each agent"),
        (orchard(action_space=spaces.Tuple([spaces.Discrete(3)])), "2 agents and its action_space 1"),
        (orchard(reset=lambda self, seed: (np.zeros(2), np.zeros(2))), r"must return \(observations, info\)"),
        (orchard(step=lambda *_: (0, 0, 0, {})), "terminated, truncated, info"),
        (orchard(paid=lambda *_: [1, 2, 3]), "2 rewards, one for each agent, not 3"),
        (orchard(paid=lambda *_: [1, [2, 3]]), "agent_1's reward must be one number"),
        (orchard(paid=lambda *_: [1, np.nan]), "reward is NaN"),
    ],
)
def test_a_mistake_is_named(source, message):
    with pytest.raises(InputError, match=message):
        started(source)[0].step([0, 0])
