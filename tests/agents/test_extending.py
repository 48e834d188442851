"""Extending a run, and the evaluation at step 0."""

import json
import shutil

import pytest
import torch

import ptmc_agents
from ptmc_agents.cli.main import main
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.run import Run
from ptmc_envs import InputError
from tests.agents.helpers import ENV, Crash, crash_at, quick, resumed_often, rows, stopped

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")
SMALL = {"width": 8, "num_envs": 4, "rollout_steps": 10}


def evaluated(run):
    return [row["steps"] for row in rows(run) if "eval/return" in row]


@pytest.mark.parametrize(("algo", "settings"), [("mappo", {}), ("qmix", {"batch_chunks": 8})])
def test_a_finished_run_goes_on_and_survives_crashes_while_it_does(algo, settings, tmp_path):
    run = quick(algo, tmp_path / "run", steps=200, **SMALL | settings)
    before = rows(run)
    crashing = shutil.copytree(run, tmp_path / "crashing")
    assert main(["train", "--resume", str(run), "--steps", "600", "--threads", "1"]) == 0
    assert rows(run)[: len(before)] == before
    assert evaluated(run) == [0, 100, 200, 300, 600]
    assert "train/grad_norm" in rows(run)[-1]

    with pytest.raises(Crash):
        ptmc_agents.resume(crashing, steps=600, on_row=crash_at(4), checkpoint_seconds=0)
    assert rows(ptmc_agents.resume(crashing)) == rows(run)
    config = json.loads((crashing / "config.json").read_text())
    assert (config["steps"], config["earlier_budgets"]) == (600, [200])
    assert config["settings"]["checkpoint_seconds"] == 30


def test_with_a_constant_rate_a_stopped_run_extends_into_the_longer_run(tmp_path):
    settings = SMALL | {"lr_decay": 0.0, "batch_chunks": 4, "evals": 1}
    whole = quick("qmix", tmp_path / "whole", steps=480, **settings)
    run = stopped("qmix", tmp_path / "run", steps=200, **settings)
    with pytest.raises(Crash):
        ptmc_agents.resume(run, steps=480, on_row=crash_at(2))
    assert rows(resumed_often(run))[-1] == rows(whole)[-1]
    assert evaluated(run) == [0, 200, 480]


def test_the_learning_rate_fades_towards_the_new_end(tmp_path, monkeypatch):
    run = quick("mappo", tmp_path, steps=40, lr=0.01, lr_decay=0.5, **SMALL)
    rates = []
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: rates.append(self.param_groups[0]["lr"]))
    ptmc_agents.resume(run, steps=120)
    assert (rates[0], rates[-1]) == pytest.approx((0.01 * (1 - 0.5 * 80 / 120), 0.005))


def test_a_refused_extension_changes_nothing(tmp_path):
    run = quick("mappo", tmp_path, steps=40, **SMALL)
    config = (run / "config.json").read_bytes()
    with pytest.raises(InputError, match="cannot shrink to 30"):
        ptmc_agents.resume(run, steps=30)
    ptmc_agents.resume(run, steps=40)
    (run / "metrics.jsonl").unlink()
    with pytest.raises(InputError, match=r"metrics\.jsonl"):
        ptmc_agents.resume(run, steps=80)
    assert (run / "config.json").read_bytes() == config


def test_the_evaluation_at_step_0_does_not_disturb_training(tmp_path, monkeypatch):
    settings = SMALL | {"steps": 120, "network": "gru", "chunk_steps": 5}
    first, *others = rows(quick("mappo", tmp_path / "with", **settings))
    monkeypatch.setattr(Run, "began", lambda run, phase: run._checkpoint())
    assert first["steps"] == 0 and "eval/return" in first
    assert others == rows(quick("mappo", tmp_path / "without", **settings))


def test_step_0_gets_no_credit_for_a_borrowed_tacit_model(tmp_path):
    model = ptmc_agents.pretrain("mappo", ENV, out=tmp_path / "model", steps=100, width=8)
    runs = [
        quick("ptmc-mappo", tmp_path / "ptmc", steps=120, tacit=model, **SMALL),
        quick("mappo", tmp_path / "plain", steps=10, **SMALL),
    ]
    borrowed, plain = (RunFolder(run).load_actor(0)._net.state_dict() for run in runs)
    assert all(torch.equal(borrowed[name], plain[name]) for name in plain)
    assert evaluated(runs[0]) == [0, 120]
