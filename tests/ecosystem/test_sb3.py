import numpy as np
import pytest
from numpy.testing import assert_equal

import ptmc_envs
from ptmc_envs import InputError
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, SEED, TACIT, python, reference, run_example
from tests.toys import toy

pytest.importorskip("sb3_contrib", reason="needs the extra ptmc[sb3]")

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

torch.set_num_threads(1)


@pytest.mark.parametrize("env_id", [COMBAT, TACIT])
def test_the_slots_play_the_same_episodes(env_id):
    env = ptmc_envs.sb3_vec_env(env_id, num_envs=3, episode_limit=LIMIT)
    n = env.task.n_agents
    env.seed(SEED)
    obs = env.reset()
    for step in reference(env_id, 3):
        assert_equal(obs, np.concatenate(step.obs))
        assert_equal(env.env_method("action_masks"), list(np.concatenate(step.info["action_mask"])))
        assert_equal(env.env_method("state", indices=[0, n]), list(step.info["state"][:2]))
        obs, rewards, dones, infos = env.step(step.actions.ravel())
        assert_equal((rewards, dones), (np.float32(step.rewards).ravel(), step.ended.repeat(n)))
        assert [info["TimeLimit.truncated"] for info in infos] == step.truncated.repeat(n).tolist()
        assert ["terminal_observation" in info for info in infos] == dones.tolist()
        for slot in np.flatnonzero(dones):
            assert_equal(infos[slot]["terminal_observation"], step.next_obs[divmod(slot, n)])
            assert_equal(infos[slot]["terminal_state"], step.next_info["state"][slot // n])


@pytest.mark.parametrize("view", [ptmc_envs.make, ptmc_envs.sb3_vec_env])
def test_maskable_ppo_obeys_the_masks_that_ppo_ignores(view):
    settings = {"n_steps": 64, "n_epochs": 1, "seed": 0}
    MaskablePPO("MlpPolicy", view(COMBAT, strict=True), **settings).learn(256)
    with pytest.raises(InputError, match="not available"):
        PPO("MlpPolicy", view(COMBAT, strict=True), **settings).learn(256)


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO, DQN])
@pytest.mark.parametrize(("game", "limit", "value"), [("constant", 1, 2), ("fuse", 9, 1.75)])
def test_values_continue_past_a_time_limit_but_not_past_an_end(algorithm, game, limit, value):
    env = ptmc_envs.sb3_vec_env(PREY, num_envs=4, scenario=toy(game), episode_limit=limit)
    settings = {"gamma": 0.5, "learning_rate": 0.01, "seed": 0, "policy_kwargs": {"net_arch": [16]}}
    if algorithm is DQN:
        model = DQN("MlpPolicy", env, train_freq=1, target_update_interval=160, **settings)
    else:
        model = algorithm("MlpPolicy", env, n_steps=12, batch_size=96, **settings)
    model.learn(1500)
    first = torch.as_tensor(env.reset()[:1])
    learned = model.q_net(first).max() if algorithm is DQN else model.policy.predict_values(first)
    assert learned.item() == pytest.approx(value, abs=0.1)


def test_its_wrappers_and_evaluation_see_the_team_return():
    env = VecMonitor(ptmc_envs.sb3_vec_env(PREY, num_envs=2, scenario=toy("fuse")))
    env = VecNormalize(env)
    assert evaluate_policy(PPO("MlpPolicy", env), env, 4) == (3, 0)


@pytest.mark.filterwarnings("ignore:Your observation .* unconventional shape")
def test_a_model_of_the_joint_env_loads_without_this_package(tmp_path):
    check_env(ptmc_envs.make(COMBAT))
    PPO("MlpPolicy", ptmc_envs.make(COMBAT)).save(tmp_path / "model")
    code = "import sys; sys.modules['ptmc_envs'] = None; import stable_baselines3 as sb3; "
    done = python("-c", code + "print(sb3.PPO.load('model').observation_space.shape)", cwd=tmp_path)
    assert done.stdout.strip() == "(3, 30)", done.stderr


def test_options_the_time_limit_and_pictures():
    env = ptmc_envs.sb3_vec_env(COMBAT, num_envs=2, render_mode="rgb_array")
    places = [[8, 15], [8, 16], [8, 17]]
    env.set_options({"allies": places})
    env.set_attr("episode_limit", 1)
    env.reset()
    assert_equal(env.env_method("positions"), np.array(places * 2))
    assert env.render().size == 2 * env.get_images()[0].size
    assert env.step(np.ones(6, int))[2].all()
    for call, cause in [
        (lambda: env.step(np.ones(3, int)), r"shape \(6,\)"),
        (lambda: env.env_method("action_mask"), "did you mean 'action_masks'"),
        (lambda: env.set_attr("episode_limit", 5, indices=0), "all slots at once"),
        (lambda: env.set_options([{}] * 6), "one dict"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


@pytest.mark.full
@pytest.mark.parametrize("flags", ["", "--algo=ppo", "--algo=dqn", "--joint", "--joint --algo=ppo"])
def test_the_example_runs(flags, tmp_path):
    trained, random = run_example("sb3", COMBAT, 1024, *flags.split(), cwd=tmp_path)
    assert 0 <= trained < 20 and 0 < random < 5
