"""Every algorithm on every family, and PTMC on other bases."""

import itertools
import json

import numpy as np
import pytest
import torch
from PIL import Image

import ptmc_agents
import ptmc_envs
from ptmc_agents import store
from ptmc_agents.cli.main import main
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs.config import RunConfig
from ptmc_envs import InputError
from tests.agents.helpers import ENV, QUICK, is_replay, quick, rows
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")
PAC_MEN = "ptmc/PacMen-v0"


def mean_return(policy, env, episodes):
    envs = ptmc_envs.make_vec(env, episodes, strict=True, **QUICK["env_args"])
    obs, info = envs.reset(seed=0)
    policy.reset(seed=0)
    returns, running = np.zeros(episodes), np.ones(episodes, bool)
    while running.any():
        obs, reward, terminated, truncated, info = envs.step(policy.act(obs, info["action_mask"]))
        returns += reward * running
        running &= ~(terminated | truncated)
    return returns.mean()


def small(algo):
    return {"num_envs": 4, "rollout_steps": 16, "width": 16} | (
        {"batch_chunks": 4} if is_replay(algo) else {}
    )


FAMILIES = ["ptmc/SMACSim-2s3z-v1", PAC_MEN, "ptmc/SMACv2Sim-terran_5_vs_5-v1"]
# Without --full, the algorithms take the families in turn.
IN_TURN = list(zip(ALGORITHMS, itertools.cycle(FAMILIES)))


@pytest.mark.parametrize(
    ("algo", "env"),
    [
        pytest.param(*pair, marks=() if pair in IN_TURN else pytest.mark.full)
        for pair in itertools.product(ALGORITHMS, FAMILIES)
    ],
)
def test_trains_evaluates_and_is_watched(algo, env, tmp_path):
    if "ptmc" in algo and env == PAC_MEN:
        with pytest.raises(InputError, match="--prior"):
            quick(algo, tmp_path, env)
        return
    run = quick(algo, tmp_path, env, steps=400, **small(algo))
    assert rows(run)[-1]["steps"] == 400 and rows(run)[-1]["train/grad_norm"] > 0
    # In strict mode an unavailable action raises. The loop scores the same two episodes independently.
    evaluated = ptmc_agents.evaluate(run, episodes=2, env_args={"strict": True})
    assert evaluated["return"] == pytest.approx(mean_return(ptmc_agents.load(run), env, episodes=2))
    assert main(["watch", str(run), "--env-arg", "episode_limit=2"]) == 0
    with Image.open(run / "team.gif") as gif:
        assert gif.width >= 200


@pytest.mark.parametrize(
    "algo",
    sampled(["ippo", "coma", "vdn", "qplex", "gomarl", "air", "cds", "maven", "eoi"], ["ippo", "maven"]),
)
def test_ptmc_is_a_setting_of_any_base(algo, tmp_path):
    run = quick(algo, tmp_path, steps=1200, ptmc=True, gate="always", lr=0.0, **small(algo))
    assert rows(run)[0]["phase"] == "pretrain" and rows(run)[-1]["tacit/gate_rate"] == 1
    teacher = store.load(run / "tacit.safetensors", "tacit model")["policy"]["weights"]
    student = store.load(sorted((run / "actors").iterdir())[-1], "actor")["weights"]
    student = {name.removeprefix("base."): weights for name, weights in student.items()}
    assert all(torch.equal(torch.as_tensor(student[name]), torch.as_tensor(w)) for name, w in teacher.items())


def test_ptmc_hands_each_agent_of_happo_its_own_tacit_network(tmp_path):
    run = quick("happo", tmp_path, steps=300, ptmc=True, gate="always", lr=0.0, **small("happo"))
    teacher = store.load(run / "tacit.safetensors", "tacit model")["policy"]["weights"]
    student = store.load(sorted((run / "actors").iterdir())[-1], "actor")["weights"]
    assert rows(run)[-1]["tacit/gate_rate"] == 1
    assert all(np.array_equal(student[name], weights) for name, weights in teacher.items())
    assert not np.array_equal(teacher["members.0.head.weight"], teacher["members.1.head.weight"])


def test_the_setting_gives_what_the_name_gives(tmp_path):
    named, switched = quick("ptmc-qmix", tmp_path / "a"), quick("qmix", tmp_path / "b", ptmc=True)
    assert rows(named) == rows(switched)


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("mat", {"ptmc": True}, "mat cannot use a tacit model: each agent's policy depends"),
        ("qplex", {"gate": "always"}, "'gate' applies to qplex only with --ptmc"),
        ("qmix", {"beta1": 2}, "'beta1' does not apply to qmix; it belongs to cds"),
        ("maven", {"latents": 1}, "'latents' must be at least 2"),
        ("mat", {"heads": 3}, "'heads' .3. must divide 'width'"),
        ("cds", {"obs_estimator": "forwards"}, "unknown obs_estimator 'forwards'"),
    ],
)
def test_a_wrong_setting_is_named(algo, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        quick(algo, tmp_path, ENV, **settings)


@pytest.mark.parametrize(("teams", "kept"), [("10_vs_11", 200_000), ("20_vs_23", 80_000)])
def test_a_large_task_keeps_less_replay(teams, kept):
    config = RunConfig.create("cds", f"ptmc/SMACv2Sim-protoss_{teams}-v1", 10**6, 0, {}, {}, None)
    assert config.settings["replay_steps"] == kept


@pytest.mark.parametrize(
    ("algo", "preset", "authors"),
    [
        ("mat", "mat-paper", {"value_share": 1, "gamma": 0.99, "minibatches": 1, "lr": 5e-4}),
        ("gomarl", "pymarl2", {"utility_scale": 1, "lasso": 0.005, "lr": 1e-3}),
        ("air", "pymarl", {"air_alpha": 0.1}),
        ("cds", "cds-pacmen", {"beta": 0.15, "beta1": 2, "agent_id": False, "transformation": "none"}),
    ],
)
def test_a_preset_overrides_our_tuning(algo, preset, authors):
    assert RunConfig.create(algo, ENV, 10**6, 0, {}, {}, preset).settings.items() >= authors.items()


def test_table_1_of_cds_is_a_preset(tmp_path):
    run = quick("cds", tmp_path, steps=100, preset="cds-corridor")
    settings = json.loads((run / "config.json").read_text())["settings"]
    assert [settings[name] for name in ("beta", "beta1", "beta2", "l1")] == [0.1, 0.5, 0.5, 0.1]
