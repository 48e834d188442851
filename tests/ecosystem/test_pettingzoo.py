import warnings

import pettingzoo
import pytest
from numpy.testing import assert_equal
from pettingzoo import test as zoo

import ptmc_envs
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, SEED, TACIT, reference, run_example


def test_every_id_is_in_both_registries():
    for registry in (pettingzoo.aec_registry, pettingzoo.parallel_registry):
        assert set(ptmc_envs.env_ids()) <= set(registry)


@pytest.mark.parametrize("env_id", [PREY, COMBAT, TACIT])
def test_pettingzoo_accepts_the_aec_view(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Observation numpy array is all zeros")  # a dead agent's
        zoo.api_test(ptmc_envs.aec_env(env_id), num_cycles=100)
    zoo.seed_test(lambda: ptmc_envs.aec_env(env_id), num_cycles=50)


@pytest.mark.parametrize("env_id", [COMBAT, TACIT])
def test_the_aec_view_plays_the_same_episodes(env_id):
    env = pettingzoo.make("aec", env_id, max_cycles=LIMIT, strict=True)
    env.reset(seed=SEED)
    for step in reference(env_id, 1):
        assert_equal(env.state(), step.info["state"][0])
        for i, action in enumerate(step.actions[0]):
            obs, *_, info = env.last()
            assert env.agent_selection == f"agent_{i}"
            assert_equal((obs, info["action_mask"]), (step.obs[0, i], step.info["action_mask"][0, i]))
            env.step(action)
        assert list(env.rewards.values()) == step.rewards[0].tolist()
        if step.ended[0]:
            for agent in env.agent_iter():
                i = env.possible_agents.index(agent)
                expected = step.next_obs[0, i], step.rewards[0, i], step.terminated[0], step.truncated[0]
                assert_equal(env.last()[:4], expected)
                env.step(None)
            env.reset()


def test_the_example_runs(tmp_path):
    trained, random = run_example("pettingzoo", COMBAT, 200, cwd=tmp_path)
    assert 0 < trained < 20 and 0 < random < 5
