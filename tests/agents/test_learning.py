"""The algorithms on tasks whose answers are known."""

import numpy as np
import pytest
import torch

from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.trainers.buffer import ReplayBuffer
from tests.agents.helpers import collector, play, quick, rows
from tests.marks import sampled

BASES = ["ippo", "mappo", "iql", "vdn", "qmix"]
PAPERS_METHODS = ["ptmc-mappo", "ptmc-qmix"]


@pytest.mark.parametrize("algo", [name for name in ALGORITHMS if "ptmc" not in name])
def test_solves_a_task_that_random_play_wins_a_quarter_of(algo, tmp_path):
    assert play(algo, "match", tmp_path, steps=1500)[-1]["eval/return"] > 0.95


def test_advantages_far_below_their_floor_leave_the_policy_to_the_entropy_bonus(tmp_path):
    """The same run without a floor solves the task, as the test above shows."""
    last = play("mappo", "match", tmp_path, steps=1500, advantage_floor=1000.0)[-1]
    assert last["eval/return"] == pytest.approx(0.25, abs=0.1)


@pytest.mark.filterwarnings("ignore:pre-training reached its cap")
@pytest.mark.parametrize("algo", sampled([name for name in ALGORITHMS if "ptmc" in name], PAPERS_METHODS))
def test_ptmc_learns_to_catch_prey_that_its_tacit_model_never_meets(algo, tmp_path):
    """Uniform play returns 0.2 here, and wandering while catching whenever that is possible returns 2."""
    hunt = {"predators": 3, "stags": 2, "hares": 0, "episode_limit": 8, "sight": 2}
    settings = {"lr": 5e-3, "rollout_steps": 8, "pretrain_share": 0.05, "evals": 1, "eval_episodes": 200}
    settings["network"] = "mlp"
    if "qmix" in algo:
        settings |= {"epsilon_steps": 5000, "updates": 4, "target_interval": 8}
    assert rows(quick(algo, tmp_path, steps=20_000, env_args=hunt, **settings))[-1]["eval/return"] > 4


@pytest.mark.parametrize("algo", sampled(BASES, ["mappo", "qmix"]))
def test_only_a_gru_remembers(algo, tmp_path):
    patient = {"entropy": 0.1} if "ppo" in algo else {"epsilon_end": 0.5, "steps": 8000}
    assert play(algo, "memory", tmp_path / "gru", network="gru", **patient)[-1]["eval/return"] > 0.95
    assert play(algo, "memory", tmp_path / "mlp", **patient)[-1]["eval/return"] < 0.65


@pytest.mark.parametrize("algo", sampled(BASES, ["mappo", "qmix"]))
def test_time_limits_bootstrap_and_true_ends_do_not(algo, tmp_path):
    endless = play(algo, "constant", tmp_path / "constant", limit=2, gamma=0.75)
    assert endless[-1]["train/value"] == pytest.approx(1 / (1 - 0.75), abs=0.15)
    if algo != "ippo" and algo != "iql":  # the dead agent sees nothing, so alone it cannot tell the time
        ending = play(algo, "fuse", tmp_path / "fuse", gamma=0.5)
        assert ending[-1]["train/value"] == pytest.approx((1.75 + 1.5 + 1) / 3, abs=0.1)


def test_only_mappo_s_critic_sees_the_state(tmp_path):
    assert play("mappo", "hidden", tmp_path / "mappo", steps=1280)[-1]["train/explained_variance"] > 0.95
    assert play("ippo", "hidden", tmp_path / "ippo", steps=1280)[-1]["train/explained_variance"] < 0.05


@pytest.mark.parametrize(("algo", "score"), [("iql", 7), ("vdn", 7), ("qmix", 8)])
def test_only_qmix_takes_the_risky_branch(algo, score, tmp_path):
    result = play(algo, "two_step", tmp_path, steps=6000, epsilon_end=1.0, td_lambda=0.0, gamma=0.99)
    assert result[-1]["eval/return"] == score


@pytest.mark.parametrize("algo", ["mappo", "qmix"])
def test_training_replays_the_scores_that_were_acted_on(algo):
    settings = {"network": "gru", "last_action": True, "agent_id": True, "num_envs": 3, "rollout_steps": 8}
    source = collector(algo, env_args={"episode_limit": 5}, **settings)
    source.collect(1000)
    rollout, _ = source.collect(1000)
    assert rollout.valid[:, 0].tolist() == [1, 1, 1, 0, 1, 1, 1, 1, 0]
    assert rollout.first[:, 0].tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]
    torch.testing.assert_close(source.learner.actor(rollout.inputs).scores[:-1], rollout.scores[:-1])
    assert source.collect(7)[0].valid.sum() == 7


def test_replay_gives_back_what_went_in_and_packs_it():
    source = collector("qmix", num_envs=2, rollout_steps=4)
    replay = ReplayBuffer(3, source.learner.task.obs.per_feature("binary"))
    first, second = (source.collect(1000)[0] for _ in range(2))
    replay.add(first)
    replay.add(second)  # its second chunk replaces the oldest
    batch = replay.gather(np.array([1, 2, 0]))
    for name in ("obs", "state", "available", "actions", "reward", "valid"):
        assert torch.equal(
            getattr(batch, name), torch.cat([getattr(first, name)[:, 1:], getattr(second, name)], 1)
        )
    stored = replay.read(1, 2)
    assert (stored["bits"].nbytes + stored["floats"].nbytes) / (5 * 5) == 25 + 2 * 4


def test_the_entropy_bonus_grows_while_the_entropy_is_under_its_fading_least(tmp_path):
    """The policy never changes, and has ln 2 nats. The least falls from 2 to 0, and so below that."""
    still = {"lr": 0.0, "entropy": 0.01, "least_entropy": 2.0, "epochs": 1, "minibatches": 2}
    log = [row for row in play("mappo", "match", tmp_path, **still) if "train/entropy" in row]
    further = 0.0
    for row in log:
        lack = 2 * (1 - row["steps"] / 4000) - np.log(2)
        assert row["train/entropy_weight"] == pytest.approx(0.01 + further + 1.5e-3 * lack, abs=1e-4)
        further += 2e-3 * lack
    assert 0.03 < max(row["train/entropy_weight"] for row in log) > log[-1]["train/entropy_weight"] + 0.005
