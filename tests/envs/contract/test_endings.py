"""Terminations, time limits, wins and returns."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_equal

import ptmc_envs
from tests.envs.ids import BUILT_IN, ENDLESS, IDS, USUAL, WINNABLE, each, every_id
from tests.envs.playing import (
    family_of,
    finish,
    sample,
    started,
)

pytestmark = pytest.mark.usefixtures("engine")


def check_ending(env_id, seed):
    """Play an episode to its end and hold it to checks 5 and 10 to 12. Returns whether it was won."""
    env = gymnasium.make(env_id, episode_limit=50_000)  # wanderers are slow to find enemies that wait
    episode = finish(env, env_id, seed)
    assert episode[-1][2:4] == (True, False)
    assert not any(step[4]["battle_won"] or step[4]["episode_limit"] for step in episode[:-1])
    task_return = sum(step[4].get("task_reward", step[1]) for step in episode)
    best = env.unwrapped.task.max_return
    assert task_return <= best + 1e-6
    if not episode[-1][4]["battle_won"]:
        assert task_return < best
    for _ in range(20):
        assert env.reset()[1]["battle_won"] is False

    env.unwrapped.episode_limit = len(episode)
    assert_equal(finish(env, env_id, seed), episode)
    env.unwrapped.episode_limit = len(episode) - 1
    *_, terminated, truncated, info = finish(env, env_id, seed)[-1]
    assert (terminated, truncated, info["episode_limit"], info["battle_won"]) == (False, True, True, False)
    return episode[-1][4]["battle_won"]


@each(WINNABLE, varied=True)
def test_05_10_11_12_endings_win_flag_and_returns(env_id):
    check_ending(env_id, seed=1)


@each([i for i in WINNABLE if i in USUAL and i in BUILT_IN])
def test_05_10_11_12_the_endings_checked_include_a_win(env_id):
    assert any(check_ending(env_id, seed) for seed in range(50))


@each([i for i in IDS if family_of(i) in ENDLESS])
def test_05_10_12_an_endless_task_only_times_out(env_id):
    env = gymnasium.make(env_id, episode_limit=1000)
    endings = [(*step[2:4], step[4]["battle_won"]) for step in finish(env, env_id, seed=1)]
    assert endings == [(False, False, False)] * 999 + [(False, True, False)]
    assert env.unwrapped.task.max_return == np.inf


@every_id
def test_05_the_final_step_survives_autoreset(env_id):
    next_step = gymnasium.make_vec(env_id, 2, episode_limit=1)
    same_step = gymnasium.make_vec(env_id, 2, episode_limit=1, autoreset_mode="SameStep")
    actions = sample(next_step.reset(seed=0)[1]["action_mask"], np.random.default_rng(0))
    same_step.reset(seed=0)
    last_obs, *outcome, last_info = next_step.step(actions)
    first_obs, *_, first_info = next_step.step(actions)
    obs, *same_outcome, info = same_step.step(actions)
    assert_equal(same_outcome, outcome)
    assert_equal((info["final_obs"], info["final_info"]), (last_obs, last_info))
    assert_equal((obs, {key: info[key] for key in first_info}), (first_obs, first_info))


@every_id
@pytest.mark.parametrize("change", [-3, 3])
@pytest.mark.parametrize("brief", [False, True])
def test_06_the_time_limit_moves_both_ways_in_every_view(env_id, change, brief):
    """An idle team may lose before its task's own limit, so a brief copy of the scenario is played too."""
    kwargs = (
        {"scenario": gymnasium.make(env_id).unwrapped.task.scenario | {"episode_limit": 4}} if brief else {}
    )
    single = started(env_id, **kwargs)
    limit = single.unwrapped.episode_limit + change
    single.unwrapped.episode_limit = limit
    vector = gymnasium.make_vec(env_id, 1, max_episode_steps=limit, **kwargs)
    team = ptmc_envs.parallel_env(env_id, episode_limit=limit, **kwargs)
    vector.reset(seed=0)
    team.reset(seed=0)
    idle = np.full(team.n_agents, team.task.idle_action)
    for step in range(1, limit + 1):
        terminated, truncated = single.step(idle)[2:4]
        assert truncated == (step == limit and not terminated)
        assert vector.step(idle[None])[3][0] == truncated
        assert team.step(dict(zip(team.agents, idle, strict=True)))[3]["agent_0"] == truncated
        if terminated:
            break
    assert truncated or not brief
