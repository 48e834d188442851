import numpy as np
import pytest
from numpy.testing import assert_equal

import ptmc_envs
from ptmc_envs import InputError
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, SEED, TACIT, documented, reference, run_example

pytest.importorskip("torchrl", reason="needs the extra ptmc[torchrl]; see make test-ecosystem")

import torch
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper, RewardSum, TransformedEnv, check_env_specs


@pytest.mark.parametrize("env_id", [PREY, COMBAT, TACIT, "ptmc/SMACv2Sim-zerg_5_vs_5-Counterfactual-v1"])
@pytest.mark.parametrize("teams", [1, 3])
def test_torchrl_accepts_the_specs(env_id, teams):
    check_env_specs(ptmc_envs.torchrl_env(env_id, teams, strict=True))


@pytest.mark.parametrize("env_id", [COMBAT, TACIT])
@pytest.mark.parametrize("through", ["rollout", "collector"])
def test_it_plays_the_same_episodes(env_id, through):
    env, record = ptmc_envs.torchrl_env(env_id, 3, episode_limit=LIMIT), reference(env_id, 3)
    script = iter(record)

    def policy(data):
        return data.set(env.action_key, torch.as_tensor(next(script).actions))

    if through == "rollout":
        env.set_seed(SEED)
        played = env.rollout(len(record), policy, break_when_any_done=False, trust_policy=True)
    else:
        collector = Collector(env, policy, frames_per_batch=3 * len(record), trust_policy=True)
        collector.set_seed(SEED)
        collector.reset()
        script = iter(record)  # the collector tried the policy once
        played = next(iter(collector))
    for data, step in zip(played.unbind(1), record, strict=True):
        for now, obs, info in [(data, step.obs, step.info), (data["next"], step.next_obs, step.next_info)]:
            assert_equal(now["agents", "observation"].numpy(), obs)
            assert_equal(now["agents", "action_mask"].numpy(), info["action_mask"])
            assert_equal(now["agents", "alive"].numpy()[..., 0], info["alive"])
            assert_equal(now["state"].numpy(), info["state"])
        assert_equal(data["next", "agents", "reward"].numpy()[..., 0], np.float32(step.rewards))
        flags = [data["next", key].numpy()[:, 0] for key in ("terminated", "truncated", "done")]
        assert_equal(flags, [step.terminated, step.truncated, step.ended])


def test_random_actions_obey_the_masks_until_every_battle_ends():
    env = TransformedEnv(ptmc_envs.torchrl_env(COMBAT, 8, seed=0, strict=True), RewardSum())
    played = env.rollout(100, break_when_any_done=False, break_when_all_done=True)
    assert played["next", "done"][:, -1].all()
    assert played["next", "done"].int().argmax(1).unique().numel() > 1


def test_options_pictures_and_bad_input():
    env = ptmc_envs.torchrl_env(COMBAT, 2, render_mode="rgb_array")
    places = [[8, 15], [8, 16], [8, 17]]
    data = env.rand_action(env.reset(options={"allies": places}))
    assert env.positions().tolist() == [places, places]
    assert env.render().ndim == 3
    with pytest.raises(InputError, match="only environments that have ended"):
        env.step(data.clone().set("_step", torch.tensor([True, False])))
    with pytest.raises(InputError, match="outside 0 to 8"):
        env.step(data.set(env.action_key, torch.full((2, 3), 9)))


def test_its_own_pettingzoo_wrapper_plays_whole_battles():
    team = ptmc_envs.parallel_env(COMBAT, strict=True)
    played = PettingZooWrapper(team, categorical_actions=True, return_state=True, seed=0).rollout(100)
    assert played["next", "done"][-1] and not team.agents
    assert not played["agent", "info", "alive"].all()


def test_the_manual_and_the_example_run(in_tmp):
    exec(documented("TorchRL"), {})
    trained, random = run_example("torchrl", COMBAT, 2048, cwd=in_tmp)
    assert 0 < trained < 20 and 0 < random < 5
