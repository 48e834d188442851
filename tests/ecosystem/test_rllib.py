import importlib.util
import runpy

import numpy as np
import pytest
from numpy.testing import assert_equal

import ptmc_envs
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, ROOT, SEED, TACIT, documented, reference, run_example
from tests.toys import toy

if not all(map(importlib.util.find_spec, ("ray", "tree"))):
    pytest.skip("needs the extra ptmc[rllib]; see make test-ecosystem", allow_module_level=True)

local_ray = runpy.run_path(str(ROOT / "examples/ecosystem/local_ray.py"))["local_ray"]


@pytest.fixture(scope="module")
def ray():
    with local_ray():
        yield importlib.import_module("ray")


def train(iterations, env_config, **training):
    """PPO with RLlib's own masking module, as the manual sets it up."""
    names = {}
    exec(documented("RLlib").split("algorithm = ")[0], names)
    config = names["config"].training(**training).debugging(seed=0)
    # RLlib's check of an environment ignores masks, and a strict one would refuse its actions.
    config.environment(env_config=env_config, disable_env_checking="strict" in env_config)
    algorithm = config.build_algo()
    results = [algorithm.train()["env_runners"] for _ in range(iterations)]
    module = algorithm.learner_group._learner.module["shared"]  # the copy that acts has no critic
    algorithm.stop()
    return module, results[-1]


@pytest.mark.parametrize("env_id", [COMBAT, TACIT])
def test_it_plays_the_same_episodes(env_id):
    env = ptmc_envs.rllib_env(env_id, episode_limit=LIMIT)
    agents = env.possible_agents
    env.reset(seed=SEED)
    for step in reference(env_id, 1):
        obs, rewards, terminated, truncated, _ = env.step(dict(zip(agents, step.actions[0], strict=True)))
        for i, agent in enumerate(agents):
            expected = {"observations": step.next_obs[0, i], "state": step.next_info["state"][0]}
            assert_equal(obs[agent], expected | {"action_mask": step.next_info["action_mask"][0, i]})
            assert env.get_observation_space(agent).contains(obs[agent])
            assert rewards[agent] == step.rewards[0, i]
        assert terminated == dict.fromkeys([*agents, "__all__"], step.terminated[0])
        assert truncated == dict.fromkeys([*agents, "__all__"], step.truncated[0])
        if step.ended[0]:
            env.reset()


def test_rllib_accepts_it():
    from ray.rllib.utils.pre_checks.env import check_multiagent_environments

    check_multiagent_environments(ptmc_envs.rllib_env(COMBAT))


def test_ray_stays_on_this_computer(ray):
    from ray._common.usage import usage_lib

    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert ray.get_runtime_context().gcs_address.startswith("127.0.0.1:")
    assert not ray._private.worker.get_dashboard_url()
    assert not usage_lib.usage_stats_enabled()


def test_ppo_plays_whole_battles_within_the_masks(ray):
    _, result = train(1, {"env": COMBAT, "strict": True}, num_epochs=1)
    assert 10 < result["episode_len_mean"] < 60
    assert result["episode_return_mean"] == pytest.approx(3 * result["agent_episode_returns_mean"]["agent_0"])


@pytest.mark.parametrize(("game", "limit", "value"), [("constant", 2, 2), ("fuse", 9, 1.75)])
def test_values_continue_past_a_time_limit_but_not_past_an_end(ray, game, limit, value):
    import torch

    env_config = {"env": PREY, "scenario": toy(game), "episode_limit": limit}
    settings = {"gamma": 0.5, "lr": 1e-3, "train_batch_size_per_learner": 132, "num_epochs": 8}
    module, _ = train(8, env_config, **settings)
    first = ptmc_envs.rllib_env(**env_config).reset()[0]["agent_0"]
    batch = {"obs": {key: torch.as_tensor(np.array([row])) for key, row in first.items()}}
    assert module.compute_values(batch).item() == pytest.approx(value, abs=0.1)


def test_the_manual_runs(ray):
    names = {}
    exec(documented("RLlib"), names)
    assert names["result"]["env_runners"]["episode_return_mean"] > 0


def test_the_example_runs(tmp_path):
    trained, random = run_example("rllib", COMBAT, 1024, cwd=tmp_path)
    assert 0 < trained < 20 and 0 < random < 5
