import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_equal

import ptmc_envs
from ptmc_envs import InputError
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, SEED, reference
from tests.toys import toy


@pytest.mark.parametrize("env_id", [PREY, COMBAT])
def test_it_plays_the_same_episodes(env_id):
    env = ptmc_envs.smac_env(env_id, seed=SEED, episode_limit=LIMIT, strict=True)
    record = reference(env_id, 1)
    assert_equal(env.reset(), (list(record[0].obs[0]), record[0].info["state"][0]))
    for step in record:
        assert_equal(env.get_obs_agent(1), step.obs[0, 1])
        assert env.get_avail_agent_actions(2) == step.info["action_mask"][0, 2].tolist()
        reward, done, info = env.step(step.actions[0])
        assert (reward, done, info["episode_limit"]) == (step.reward[0], step.ended[0], step.truncated[0])
        assert info["dead_allies"] == (~step.next_info["alive"]).sum()
        assert all(isinstance(value, int) for value in info.values())
        assert_equal(env.get_obs(), list(step.next_obs[0]))
        assert_equal(env.get_state(), step.next_info["state"][0])
        assert env.get_avail_actions() == step.next_info["action_mask"][0].tolist()
        if done:
            env.reset()
    stats = env.get_stats()
    assert stats["battles_game"] == sum(step.ended[0] for step in record)
    assert stats["timeouts"] == sum(step.truncated[0] for step in record)
    assert env.seed() == SEED


def test_the_sizes_are_those_of_smac():
    env = ptmc_envs.smac_env("ptmc/SMACSim-2s3z-v1")
    sizes = {"n_agents": 5, "n_actions": 11, "obs_shape": 80, "state_shape": 120, "episode_limit": 120}
    assert env.get_env_info() == sizes
    assert (env.get_obs_move_feats_size(), env.get_obs_own_feats_size()) == (4, 4)
    assert (env.get_obs_enemy_feats_size(), env.get_obs_ally_feats_size()) == ((5, 8), (4, 8))


def test_a_win_counts_the_dead_and_enters_the_stats():
    env = ptmc_envs.smac_env(COMBAT, seed=0, enemies={"marine": 1})
    assert env.get_stats()["win_rate"] == 0
    env.reset(options={"allies": [[14, 15], [14, 16], [14, 17]], "enemies": [[18, 16]]})
    dead, done = [], False
    while not done:
        _, done, info = env.step([np.flatnonzero(row)[-1] for row in env.get_avail_actions()])
        dead.append(info["dead_enemies"])
    assert (dead[0], dead[-1], info["battle_won"]) == (0, 1, True)
    assert (env.get_stats()["battles_won"], env.get_stats()["win_rate"]) == (1, 1)


@pytest.mark.parametrize("continuing", [True, False])
def test_a_time_out_can_be_hidden(continuing):
    env = ptmc_envs.smac_env(PREY, scenario=toy("constant"), episode_limit=1, continuing_episode=continuing)
    env.reset()
    _, done, info = env.step(np.ones((2, 1), int))  # a column, as some trainers send
    assert (done, info["episode_limit"], env.get_stats()["timeouts"]) == (True, continuing, 1)


def test_a_variant_reports_the_task_return():
    shaped_id = "ptmc/SMACSim-3m-Shaped-v1"
    env, total = ptmc_envs.smac_env(shaped_id, seed=SEED, episode_limit=LIMIT), 0
    env.reset()
    for step in reference(shaped_id, 1):
        total += step.next_info["task_reward"][0]
        assert env.step(step.actions[0])[2]["task_return"] == pytest.approx(total)
        if step.ended[0]:
            env.reset()
            total = 0


def test_restoring_brings_back_the_observations():
    env = ptmc_envs.smac_env(PREY, seed=0)
    first, snapshot = env.reset()[0], env.snapshot()
    env.reset()
    env.restore(snapshot)
    assert_equal(env.get_obs(), first)


def test_rendering_takes_its_mode_at_the_call():
    env = ptmc_envs.smac_env(COMBAT)
    env.reset()
    assert env.render("rgb_array").ndim == 3
    assert env.render() is None
    assert env.render_mode is None
    env.close()


def test_bad_input_is_refused():
    env = ptmc_envs.smac_env(PREY)
    with pytest.raises(ResetNeeded):
        env.get_obs()
    env.reset()
    for call, cause in [
        (lambda: env.get_obs_agent(5), "'agent_id' must be at most 4"),
        (lambda: env.step([0.5] * 5), "must be integers"),
        (lambda: env.step(3), "must have shape"),
        (lambda: env.render("rgb"), "unknown render mode"),
        (env.get_obs_enemy_feats_size, "no rows of units"),
        (env.save_replay, "no replay files"),
        (lambda: ptmc_envs.smac_env("3m"), "unknown environment"),
        (lambda: ptmc_envs.smac_env(PREY, seed=-1), "'seed' must be at least 0"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
