"""Runs on a mixture of battles."""

import json
import shutil

import pytest

import ptmc_agents
from ptmc_envs.task.scenario import MAPS
from tests.agents.helpers import quick, rows, stopped

RUNS = [
    ("mappo", {}),
    pytest.param("qmix", {}, marks=pytest.mark.full),
    pytest.param("mappo", {"ptmc": True}, marks=pytest.mark.full),
]


@pytest.mark.filterwarnings("ignore:pre-training reached its cap")
@pytest.mark.parametrize(("algo", "own"), RUNS)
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
