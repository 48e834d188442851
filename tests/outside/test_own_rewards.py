"""Training on a reward for each agent."""

import numpy as np
import pytest

import ptmc_agents
from ptmc_envs import InputError
from tests.agents.helpers import ENV, collector, is_replay, rows
from tests.marks import sampled
from tests.outside.games import COMMONS


@pytest.mark.parametrize("algo", sampled(["ippo", "mappo", "iql"], ["mappo", "iql"]))
def test_agents_give_for_the_team_and_keep_for_themselves(algo, tmp_path):
    settings = {"steps": 600, "num_envs": 8, "rollout_steps": 8, "lr": 0.01, "width": 8, "evals": 1}
    if is_replay(algo):
        settings |= {"batch_chunks": 8}
    for_the_team = ptmc_agents.train(algo, COMMONS, out=tmp_path / "team", **settings)
    selfish = ptmc_agents.train(algo, COMMONS, out=tmp_path / "own", own_rewards=True, **settings)
    assert rows(for_the_team)[-1]["eval/return"] > 0.9
    assert rows(selfish)[-1]["eval/return"] < 0.1


def test_a_rollout_holds_what_each_agent_was_paid():
    rollout, _ = collector("ippo", COMMONS, own_rewards=True, num_envs=8, rollout_steps=1).collect(100)
    gifts = rollout.actions[0].numpy()
    assert 0 < gifts.mean() < 1
    np.testing.assert_array_equal(rollout.reward[0], gifts @ [[-1, 1, 1], [1, -1, 1], [1, 1, -1]])


def test_a_shaping_bonus_is_added_to_each_agents_reward():
    source = collector("ippo", COMMONS, own_rewards=True, num_envs=1)
    info = {"agent_reward": np.array([[2.0, 0, 1]]), "task_reward": np.array([1.0])}
    assert source._reward_to_learn(np.array([1.25]), info).tolist() == [[2.25, 0.25, 1.25]]


@pytest.mark.parametrize(
    ("algo", "env", "message"),
    [
        *(
            (algo, COMMONS, "one value for the whole team.*'team_reward'.*ippo, mappo and iql can")
            for algo in ("vdn", "qmix", "cds", "coma", "happo", "mat")
        ),
        ("mappo", ENV, "pays only the team"),
    ],
)
def test_a_run_that_has_only_a_team_value_says_so(algo, env, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ptmc_agents.train(algo, env, steps=100, out=tmp_path / "run", own_rewards=True)
    assert not (tmp_path / "run").exists()
