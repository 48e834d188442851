"""Missing, stray and foreign files in a run folder, and what cannot be written or held."""

import errno
import json
import os
import shutil
from types import SimpleNamespace

import pytest
import torch

import ptmc_agents
from ptmc_agents import store
from ptmc_envs import InputError
from tests.agents.helpers import ENV, quick, rows, stopped

SMALL = {"steps": 400, "evals": 4, "width": 4, "num_envs": 4, "rollout_steps": 16}
LAST = "actors/0000000000400.safetensors"
FIRST = "actors/0000000000100.safetensors"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return quick("mappo", tmp_path_factory.mktemp("finished"), **SMALL)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def is_actor(policy, path):
    return torch.equal(policy._net.head.weight, store.load(path, "actor")["weights"]["head.weight"])


def test_an_older_actor_never_stands_in_for_the_last(run):
    (run / LAST).unlink()
    with pytest.raises(InputError, match=r"0000000000400\.safetensors: no such actor file"):
        ptmc_agents.load(run)
    shutil.copy(run / FIRST, run / LAST)
    with pytest.raises(InputError, match="holds the actor of step 100, not of step 400"):
        ptmc_agents.load(run)
    (run / LAST).unlink()
    (run / "metrics.jsonl").unlink()
    with pytest.warns(UserWarning, match="no actor from its end.*step 300 of 400"):
        ptmc_agents.load(run)


@pytest.mark.parametrize("name", ["best", "0000000000400 copy", "9999999999999", "0000000000401"])
def test_a_stray_actor_is_named_and_not_played(run, name):
    shutil.copy(run / FIRST, run / "actors" / f"{name}.safetensors")
    with pytest.warns(UserWarning, match=f"{name}.safetensors is not one of this run's actors"):
        assert is_actor(ptmc_agents.load(run), run / LAST)


@pytest.mark.parametrize("name", ["metrics.jsonl", "checkpoint.safetensors", "config.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]\n", b'{"format": 1}\n'])
def test_resuming_a_finished_run_names_the_file_that_is_gone_or_foreign(run, name, content):
    (run / name).unlink()
    if content is not None:
        (run / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        ptmc_agents.resume(run)


def test_a_run_that_lost_its_checkpoint_and_metrics_is_not_restarted(run):
    (run / "metrics.jsonl").unlink()
    (run / "checkpoint.safetensors").unlink()
    with pytest.raises(InputError, match="no such checkpoint"):
        ptmc_agents.resume(run)


def test_another_runs_checkpoint_is_refused(tmp_path):
    run = stopped("mappo", tmp_path / "run", **SMALL)
    for name, other in (("wider", {"width": 8}), ("reseeded", {"seed": 1})):
        shutil.copy(stopped("mappo", tmp_path / name, **SMALL | other) / "checkpoint.safetensors", run)
        with pytest.raises(InputError, match=r"checkpoint\.safetensors: it does not fit the run"):
            ptmc_agents.resume(run)


def test_the_users_files_outlive_a_resume(tmp_path):
    run = stopped("qmix", tmp_path, **SMALL)
    theirs = [run / folder / "notes.txt" for folder in (".", "replay", "tensorboard", "actors")]
    theirs.append(run / "tensorboard" / "events.out.tfevents.1700000000.laptop.77.0")
    for path in theirs:
        path.write_text("mine")
    ptmc_agents.resume(run)
    assert [path.read_text() for path in theirs] == ["mine"] * 5
    assert list((run / "replay").iterdir()) == [theirs[1]]


def test_a_failed_write_names_its_file_and_keeps_the_old_one(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"cannot write .*model \(No space left"):
        store.write_atomically(tmp_path / "model", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("call", [ptmc_agents.train, ptmc_agents.pretrain])
def test_an_unwritable_destination_is_refused_before_the_work(call, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"cannot write .*file"):
        call("ptmc-mappo", ENV, out=tmp_path / "file" / "below", on_row=pytest.fail)


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        (
            "mappo",
            {"num_envs": 4096, "width": 512},
            "a batch takes .* lower 'num_envs' or 'rollout_steps' or 'width'",
        ),
        ("qmix", {"batch_chunks": 10_000, "width": 512}, "a batch takes .* lower 'batch_chunks'"),
        ("qmix", {"replay_steps": 2e7, "steps": 10**8}, "replay takes .* lower 'replay_steps'"),
    ],
)
def test_settings_that_cannot_fit_in_memory_are_refused_with_the_size(
    algo, settings, message, in_tmp, monkeypatch
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2 * 2**30))
    with pytest.raises(InputError, match=rf"about [\d.]+ GiB of memory, of which {message}"):
        quick(algo, "run", on_row=pytest.fail, **settings)
    assert not list(in_tmp.iterdir())


def test_a_run_resumes_with_other_threads_but_keeps_every_other_setting(tmp_path):
    run = stopped(
        "mappo", tmp_path, after=2, **SMALL | {"steps": 100, "evals": 1, "epochs": 1, "minibatches": 1}
    )
    with pytest.raises(InputError, match="keeps the 'lr' that it began with"):
        ptmc_agents.resume(run, lr=0.1)
    threads = set()
    ptmc_agents.resume(run, threads=2, on_row=lambda row: threads.add(torch.get_num_threads()))
    assert threads == {2} and rows(run)[-1]["steps"] == 100


def test_a_run_does_not_go_on_under_other_unit_data(tmp_path):
    run = stopped("mappo", tmp_path, env="ptmc/SMACSim-3m", **SMALL)
    config = json.loads((run / "config.json").read_text())
    assert config["env"] == "ptmc/SMACSim-3m-v1" and config["fingerprint"]
    (run / "config.json").write_text(json.dumps(config | {"fingerprint": "other"}))
    with pytest.raises(InputError, match=r"unit data .* have changed"):
        ptmc_agents.resume(run)


@pytest.mark.parametrize("backend", [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul])
def test_the_callers_matmul_precision_is_borrowed_and_given_back(backend, tmp_path):
    before, during = backend.fp32_precision, set()
    backend.fp32_precision = "tf32"
    try:
        quick("ippo", tmp_path, steps=20, on_row=lambda row: during.add(backend.fp32_precision))
        assert (during, backend.fp32_precision) == ({"ieee"}, "tf32")
    finally:
        backend.fp32_precision = before
