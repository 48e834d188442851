"""Run folders, resuming and faults."""

import itertools
import json
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ptmc_agents
from ptmc_agents import store
from ptmc_agents.registry import ALGORITHMS
from ptmc_agents.runs.config import RunConfig
from ptmc_envs import InputError
from tests.agents.helpers import ENV, Crash, crash_at, is_replay, quick, resumed_often, rows, stopped
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")


def test_the_folder_holds_what_the_docs_say(tmp_path):
    before = torch.get_rng_state()
    run = quick("ptmc-qmix", tmp_path, steps=4000, evals=20)
    assert torch.equal(torch.get_rng_state(), before)
    names = {path.name for path in run.iterdir()} - {".lock"}
    assert names == {
        "config.json",
        "metrics.jsonl",
        "tensorboard",
        "actors",
        "checkpoint.safetensors",
        "tacit.safetensors",
    }
    config, log = json.loads((run / "config.json").read_text()), rows(run)
    assert (config["format"], config["env"], config["settings"]["gate"]) == (2, ENV, "advantage")
    evals = [row for row in log if "eval/return" in row]
    assert [row["steps"] for row in evals] == list(range(0, 4001, 200))
    assert [int(path.stem) for path in sorted((run / "actors").iterdir())] == list(range(0, 4001, 200))
    assert [row["steps"] for row in log] == sorted({row["steps"] for row in log})
    assert [phase for phase, _ in itertools.groupby(row["phase"] for row in log)] == ["pretrain", "train"]
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("eval/return")
    assert [(event.step, event.value) for event in events] == [(r["steps"], r["eval/return"]) for r in evals]


# The usual ones are those with state of their own to restore.
@pytest.mark.parametrize(
    "algo", sampled(ALGORITHMS, ["mappo", "gomarl", "cds", "maven", "eoi", "ptmc-qmix-plus"])
)
def test_resuming_again_and_again_gives_the_uninterrupted_run(algo, tmp_path):
    check_resuming(algo, "mlp", tmp_path)


@pytest.mark.parametrize("algo", sampled(ALGORITHMS, ["ptmc-mappo", "ptmc-qmix"]))
def test_a_recurrent_run_resumes_with_its_memories(algo, tmp_path):
    check_resuming(algo, "gru", tmp_path)


def check_resuming(algo, network, tmp_path):
    settings = {"network": network, "last_action": network == "gru", "num_envs": 8, "width": 16}
    settings |= {"steps": 2800, "pretrain_share": 0.6} if "ptmc" in algo else {"steps": 1200}
    if is_replay(algo):
        settings |= {"replay_steps": 400, "batch_chunks": 8, "target_interval": 3}  # the ring wraps
    settings |= {
        "gomarl": {"regroup_steps": 300, "regroup_share": 1.0},
        "cds": {"priority": 0.6, "action_estimator": "variational"},
        "eoi": {"eoi_chance": 0.5},
    }.get(algo, {})
    whole = quick(algo, tmp_path / "whole", **settings)
    run = stopped(algo, tmp_path / "parts", after=1, **settings)
    resumed_often(run)
    assert rows(run) == rows(whole)
    assert algo != "gomarl" or rows(run)[-1]["gomarl/groups"] > 1
    assert not (run / "replay").exists()
    assert len(EventAccumulator(str(run / "tensorboard")).Reload().Scalars("eval/return")) == 3


def test_a_kill_at_any_write_loses_nothing(tmp_path, monkeypatch):
    settings = {
        "steps": 1500,
        "pretrain_share": 0.5,
        "replay_steps": 700,
        "checkpoint_seconds": 0,
        "width": 8,
    }
    settings |= {"num_envs": 16, "batch_chunks": 4, "updates": 1}
    whole, write = rows(quick("ptmc-qmix", tmp_path / "whole", **settings)), store.write_atomically
    for count in itertools.count(1):
        run, tick = tmp_path / str(count), crash_at(count)

        def dying_write(path, content, tick=tick):
            path.with_name(path.name + store.PARTIAL).write_bytes(content[:20])
            tick(None)
            write(path, content)

        with monkeypatch.context() as patch:
            patch.setattr(store, "write_atomically", dying_write)
            try:
                quick("ptmc-qmix", run, **settings)
                break
            except Crash:
                pass
        if count == 1:  # it died writing config.json, so the folder is still free
            assert rows(quick("ptmc-qmix", run, **settings)) == whole
        else:
            with (run / "metrics.jsonl").open("a") as file:
                file.write('{"phase": "tr' * (count > 2))
            assert rows(ptmc_agents.resume(run)) == whole
    assert count > 12


def test_real_signals(tmp_path):
    flags = (
        f"--algo ptmc-qmix --env {ENV} --steps 12000 --evals 2 --eval-episodes 2 --env-arg episode_limit=30"
    )
    run = tmp_path / "run"
    command = [*flags.split(), "--no-fast-matmul", "--checkpoint-seconds", "0.2", "--out", run]
    for number, steps in ((signal.SIGINT, 1000), (signal.SIGKILL, 4000), (signal.SIGTERM, 6500)):
        process = subprocess.Popen(
            [sys.executable, "-m", "ptmc_agents", "train", *command],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not (
            (run / "metrics.jsonl").exists() and rows(run) and rows(run)[-1]["steps"] > steps
        ):
            time.sleep(0.01)
        if number == signal.SIGKILL:
            with pytest.raises(InputError, match="another process"):
                ptmc_agents.resume(run)
        process.send_signal(number)
        printed = process.communicate()[1]
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number
            assert f"ptmc train --resume {run}" in printed and "Traceback" not in printed
            assert store.load(run / "checkpoint.safetensors", "checkpoint")["steps"] == rows(run)[-1]["steps"]
        command = ["--resume", run]
    assert rows(ptmc_agents.resume(run)) == rows(quick("ptmc-qmix", tmp_path / "whole", steps=12000))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_nothing_is_overwritten(tmp_path):
    run = quick("mappo", tmp_path / "run", steps=100)
    before = contents(tmp_path)
    for out in (run, tmp_path, run / "config.json"):
        with pytest.raises(InputError, match="choose another --out"):
            quick("qmix", out)
    with pytest.raises(InputError, match="already exists"):
        ptmc_agents.pretrain("mappo", ENV, out=run / "config.json")
    ptmc_agents.resume(run)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("damage", ["cut", "flip", "delete"])
@pytest.mark.parametrize("pattern", ["checkpoint.*", "replay/*", "tacit.*", "metrics.*"])
def test_a_damaged_file_is_refused_by_name(pattern, damage, tmp_path):
    run = stopped("ptmc-qmix", tmp_path, after=4, steps=2400, width=8)
    path = sorted(run.glob(pattern))[0]
    content = bytearray(path.read_bytes())
    content[2 if pattern == "metrics.*" else -9] ^= 0x80
    path.unlink()
    if damage != "delete":
        path.write_bytes(content[: len(content) // 4] if damage == "cut" else content)
    before = contents(run)
    with pytest.raises(InputError, match=path.name):
        ptmc_agents.resume(run)
    assert contents(run) == before


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(store.FORMATS, "actor", 99)
        quick("mappo", tmp_path, steps=100)
    with pytest.raises(InputError, match=r"format is 99 .* upgrade ptmc"):
        ptmc_agents.load(tmp_path)


@pytest.mark.parametrize("algo", ["mappo", "qmix"])
def test_a_nan_loss_stops_the_run_and_keeps_the_checkpoint(algo, tmp_path, monkeypatch):
    run = stopped(algo, tmp_path / "run", steps=5000)
    good = store.load(run / "checkpoint.safetensors", "checkpoint")["steps"]
    with monkeypatch.context() as patch:
        patch.setattr("ptmc_agents.losses.lambda_returns", lambda reward, value, *_: value * np.nan)
        with pytest.raises(ptmc_agents.Diverged, match=f"NaN.*last good checkpoint, from step {good:,}"):
            ptmc_agents.resume(run)
    assert rows(ptmc_agents.resume(run)) == rows(quick(algo, tmp_path / "whole", steps=5000))


def test_evaluating_does_not_disturb_training(tmp_path):
    few, many = (rows(quick("mappo", tmp_path / str(n), evals=n, eval_episodes=n))[-1] for n in (1, 7))
    assert few["train/grad_norm"] == many["train/grad_norm"]


def test_a_loaded_policy_scores_in_a_plain_loop_what_evaluate_reports(tmp_path):
    run = quick("qmix", tmp_path / "run", ENV.replace("-v0", "-Shaped-v0"), network="gru", last_action=True)
    policy, env, total = ptmc_agents.load(run), gymnasium.make(ENV, episode_limit=30), 0
    for seed in range(3, 8):
        (obs, info), ended = env.reset(seed=seed), False
        policy.reset()
        while not ended:
            obs, reward, terminated, truncated, info = env.step(policy.act(obs, info["action_mask"]))
            total, ended = total + reward, terminated or truncated
    assert total > 0
    assert ptmc_agents.evaluate(run, episodes=5, seed=3)["return"] == total / 5
    with pytest.raises(InputError, match=r"takes observations \[N, 198\]"):
        policy.act(obs[:, :5], info["action_mask"])


def test_init_starts_from_another_runs_actor(tmp_path):
    first = quick("mappo", tmp_path / "first")
    second = quick("ippo", tmp_path / "second", init=first, lr=0.0, seed=1)
    assert ptmc_agents.evaluate(second) == ptmc_agents.evaluate(first)
    with pytest.raises(InputError, match="does not fit qmix"):
        quick("qmix", tmp_path / "third", init=first)


@pytest.mark.parametrize(
    ("algo", "preset"), [("mappo", "mappo-paper"), ("qmix", "pymarl"), ("vdn", "pymarl2")]
)
def test_presets_lie_under_the_users_settings(algo, preset, tmp_path):
    run = quick(algo, tmp_path, steps=2000, preset=preset, width=8, gamma=0.9)
    settings = json.loads((run / "config.json").read_text())["settings"]
    assert (settings["network"], settings["gamma"]) == ("gru", 0.9)


@pytest.mark.parametrize("preset", [["pymarl2", "cds-corridor"], "pymarl2, cds-corridor"])
def test_presets_compose_and_the_later_wins(preset):
    config = RunConfig.create("cds", ENV, 1000, 0, {}, {}, preset)
    assert config.preset == "pymarl2,cds-corridor"
    assert (config.settings["batch_chunks"], config.settings["beta1"]) == (128, 0.5)
    assert RunConfig.create("qmix", ENV, 1000, 0, {}, {}, "pymarl2,pymarl").settings["num_envs"] == 1
    assert RunConfig.create("qmix", ENV, 1000, 0, {}, {}, "pymarl,pymarl2").settings["num_envs"] == 8
