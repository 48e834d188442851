"""Runs on a mixture of battles."""

import json
import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ptmc_agents
import ptmc_envs
from ptmc_agents.policy import fitted
from ptmc_agents.trainers.acting import Stepper
from ptmc_envs.task.scenario import MAPS
from tests.agents.helpers import quick, rows, stopped


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:pre-training reached its cap")
@pytest.mark.parametrize(("algo", "own"), [("mappo", {}), ("qmix", {}), ("mappo", {"ptmc": True})])
def test_a_run_resumes_exactly_and_outlives_its_members_files(algo, own, in_tmp):
    shutil.copy(MAPS / "combat" / "v1" / "2s3z.toml", "mine.toml")
    settings = {"env": "3m+mine.toml", "steps": 1200, "num_envs": 3, "rollout_steps": 40, **own}
    whole = quick(algo, in_tmp / "whole", **settings)
    run = stopped(algo, in_tmp / "stopped", **settings)
    (in_tmp / "mine.toml").unlink()
    ptmc_agents.resume(run)
    assert rows(run) == rows(whole)
    config = json.loads((run / "config.json").read_text())
    members = config["env_args"]["scenario"]["mixture"]
    assert [(member["version"], member["episode_limit"]) for member in members] == [(1, 60), (1, 120)]
    assert len(config["fingerprint"].split("+")) == 2


def scores(policy, obs, mask):
    """The actor's scores at the start of an episode, [N, A], and 0 for the actions that are unavailable."""
    now = {
        "obs": obs[None],
        "previous": np.zeros((1, len(obs)), np.int64),
        "first": np.ones(1, bool),
        "available": mask[None] != 0,
    }
    with torch.no_grad():
        stepper = Stepper(policy._net, (1, len(obs)), torch.device("cpu"), policy._obs_scale)
        return np.where(mask, stepper.step(now).scores[0], 0)


def test_a_units_actor_scores_each_member_alone_as_it_does_in_the_mixture(tmp_path):
    members = ["ptmc/SMACSim-3m-v1", "ptmc/SMACSim-MMM-v1", "ptmc/SMACv2Sim-protoss_5_vs_5-v1"]
    mixture = "+".join(members)
    learning = {"num_envs": 3, "rollout_steps": 20, "epochs": 2, "minibatches": 4}
    run = quick("mappo", tmp_path, mixture, 200, network="units", evals=1, **learning)
    policy = ptmc_agents.load(run)
    mixed = ptmc_envs.make(mixture)
    for seed, member in enumerate(members):
        alone = ptmc_envs.make(member)
        own_policy = fitted(policy, alone.unwrapped.task)
        (obs, info), (own_obs, own_info) = mixed.reset(seed=seed), alone.reset(seed=seed)
        agents, actions = own_info["action_mask"].shape
        while not own_info["action_mask"][own_info["opponent_actions"]].any():  # wait for the enemies
            obs, *_, info = mixed.step(info["action_mask"].argmax(-1))
            own_obs, *_, own_info = alone.step(own_info["action_mask"].argmax(-1))
        expected = scores(own_policy, own_obs, own_info["action_mask"])
        assert np.ptp(expected) > 1e-3
        assert_allclose(scores(policy, obs, info["action_mask"])[:agents, :actions], expected, atol=1e-5)
