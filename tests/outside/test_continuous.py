"""Continuous actions: in the environment, in the distribution, and in the PPO methods."""

import math
import re
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pytest import approx

import ptmc_agents
import ptmc_envs
from benchmarks import particles
from ptmc_agents.cli.main import main
from ptmc_agents.nets.distributions import Gaussian
from ptmc_envs import InputError
from tests.agents.helpers import collector, quick, rows, stopped
from tests.agents.stand_in_device import NAME, stand_in
from tests.marks import sampled
from tests.outside.games import ARCHERY, Archery

PPO_METHODS = ["ippo", "mappo", "happo", "mat"]
LISTENER = "mpe2.simple_speaker_listener_v4:parallel_env"
TINY = {"steps": 64, "width": 8, "num_envs": 2, "rollout_steps": 8, "epochs": 1, "minibatches": 1}


def started(**keywords):
    """A view of Archery, and the game beneath it."""
    games = []

    def make_game():
        games.append(Archery())
        return games[-1]

    env = ptmc_envs.make(make_game, **keywords)
    _, info = env.reset(seed=0)
    return env, games[-1], info


def test_each_agent_gets_its_own_entries_within_its_own_bounds():
    env, game, info = started()
    assert env.action_space == spaces.Box(np.float32([[0, 0], [-0.1, -1]]), np.float32([[10, 10], [0.1, 1]]))
    assert info["action_mask"].tolist() == [[1, 1], [1, 0]]
    env.step([[3, 12], [-5, 99]])
    assert game.received["far"].tolist() == [[3], [10]]
    assert game.received["near"].tolist() == approx([-0.1])


@pytest.mark.parametrize(
    ("actions", "strict", "message"),
    [
        ([1, 0], False, r"shape \(2, 2\)"),
        ([["a", "b"], ["c", "d"]], False, "must be numbers"),
        ([[1, math.nan], [0, 0]], False, "entry 1 of the action of agent 0 is nan"),
        ([[1, 1], [0.5, 0]], True, "entry 0 of the action of agent 1 is 0.5.*from -0.1 to 0.1"),
    ],
)
def test_a_wrong_action_is_named_and_not_played(actions, strict, message):
    env, game, _ = started(strict=strict)
    with pytest.raises(InputError, match=message):
        env.step(actions)
    assert game.received is None


def test_the_views_play_their_own_spaces_or_refuse():
    envs = ptmc_envs.make_vec(ARCHERY, 3, strict=True)
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[2].all()
    team = ptmc_envs.parallel_env(ARCHERY, strict=True)
    team.reset(seed=0)
    assert all(team.step({agent: team.action_space(agent).sample() for agent in team.agents})[2].values())
    for make_view in (ptmc_envs.smac_env, ptmc_envs.sb3_vec_env):
        with pytest.raises(InputError, match="only discrete actions"):
            make_view(ARCHERY)


def test_a_team_of_both_kinds_is_refused():
    with pytest.raises(InputError, match=r"\['near'\] are discrete and the others' continuous"):
        ptmc_envs.make(ARCHERY, near=spaces.Discrete(3))


def test_the_gaussian_counts_only_the_entries_that_an_agent_has():
    scores = torch.tensor([1.0, 7.0, math.log(2), 0.0])  # N(1, 2^2), and an entry that is only padding
    available = torch.tensor([True, False])
    policy = Gaussian(scores, available)
    assert policy.log_prob(torch.tensor([3.0, 0.0])).exp().item() == approx(0.24197 / 2, rel=1e-4)
    assert policy.entropy().item() == approx(math.log(2 * math.pi * math.e * 4) / 2)

    many = np.tile(scores.numpy(), (4000, 1))
    draws = Gaussian.sample(many, available.numpy(), np.random.default_rng(0))
    assert draws.mean(0) == approx([1, 0], abs=0.1) and draws.std(0) == approx([2, 0], abs=0.1)
    assert Gaussian.play(many, available.numpy(), None)[0].tolist() == [1, 0]


@pytest.mark.parametrize("algo", PPO_METHODS)
def test_training_replays_the_scores_that_were_acted_on(algo):
    source = collector(algo, ARCHERY, {"strict": True}, num_envs=8, rollout_steps=8, network="gru", width=8)
    rollout, _ = source.collect(1000)
    scores, _ = source.learner.evaluate(source.learner.prepared(rollout), source.learner.critic_memory)
    torch.testing.assert_close(scores[:-1], rollout.scores[:-1])
    far_mean, _, far_log_deviation, _ = rollout.scores[0, 0, 0].tolist()
    assert (far_mean, math.exp(far_log_deviation)) == approx((5, 0.6 * 5), abs=0.2)
    assert rollout.actions[..., 0, :].max() > 10  # stored as drawn, though the strict task took them


@pytest.mark.parametrize("algo", sampled(PPO_METHODS, ["happo"]))
def test_a_ppo_method_learns_to_aim_and_is_loaded(algo, tmp_path):
    settings = {"num_envs": 16, "rollout_steps": 16, "lr": 5e-3, "width": 16, "evals": 1, "entropy": 0.0}
    if algo in ("ippo", "mappo"):
        settings["agent_id"] = True  # the archers share a network, see the same, and must aim opposite ways
    run = ptmc_agents.train(algo, ARCHERY, steps=2500, out=tmp_path, fast_matmul=False, **settings)
    assert ptmc_agents.evaluate(run, episodes=20, env_args={"strict": True})["return"] > -0.2
    actions = ptmc_agents.load(run).act([[1], [1]], [[1, 1], [1, 0]])
    assert actions[0] == approx([7.5, 7.5], abs=1) and actions[1] == approx([-0.05, 0], abs=0.02)
    with pytest.raises(InputError, match="its actions have the bounds"):
        ptmc_agents.evaluate(run, env_args={"reach": 20})


@pytest.mark.filterwarnings("ignore:this environment cannot be stored")
@pytest.mark.parametrize("algo", sampled(PPO_METHODS, []))
def test_a_run_without_bounds_resumes_on_a_device(algo, tmp_path):
    with stand_in():
        run = stopped(algo, tmp_path, env=f"{__name__}:unbounded", device=NAME, env_args={}, **TINY)
        ptmc_agents.resume(run)
    assert rows(run)[-1]["steps"] == 64 and math.isfinite(rows(run)[-1]["eval/return"])


def unbounded():
    return Archery(reach=math.inf)


@pytest.mark.full
def test_the_commands_play_a_speaker_and_a_listener(tmp_path):
    env_args = {"continuous_actions": True, "max_cycles": 3}
    run = quick("mappo", tmp_path / "run", LISTENER, env_args=env_args, sharing=False, **TINY)
    assert main(["eval", str(run), "--episodes", "2"]) == 0
    assert main(["watch", str(run)]) == 0
    at_random = ["--env", LISTENER, "--env-arg", "continuous_actions=true", "--out", str(tmp_path / "a.gif")]
    assert main(["watch", *at_random]) == 0
    with pytest.raises(InputError, match="continuous and the task's discrete"):
        ptmc_agents.evaluate(run, env_args={"continuous_actions": False})


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        *((algo, {}, "continuous; use ippo, mappo, happo or mat") for algo in ("iql", "qmix", "cds", "coma")),
        ("ptmc-mappo", {}, "a tacit model is defined on discrete actions"),
        ("mappo", {"last_action": True}, "cannot use 'last_action'"),
    ],
)
def test_a_method_that_needs_discrete_actions_says_so(algo, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ptmc_agents.train(algo, ARCHERY, steps=100, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.full
def test_the_benchmark_prints_its_table(tmp_path, monkeypatch, capsys):
    flags = f"ptmc --tasks continuous --steps 50 --episodes 2 --results {tmp_path / 'results.json'}"
    monkeypatch.setattr(sys, "argv", ["particles.py", *flags.split()])
    particles.main()
    assert re.search(r"continuous \| MAPPO, ptmc \| defaults \| 50 \| 5 \| -\d+", capsys.readouterr().out)
