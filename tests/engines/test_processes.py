"""Real worker processes, in which pysc2 launches the stand-in as it would the game, on a loopback port."""

import os
import shutil
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import psutil
import pytest

from ptmc_envs import EngineError
from tests.agents.helpers import rows

STOCK = "ptmc/SMAC-3m-v1"
STOP = np.ones((1, 3), int)


def ptmc(*arguments, **options):
    command = [sys.executable, "-m", "ptmc_agents", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def test_a_crash_and_a_hang_are_survived_and_close_leaves_nothing(installation):
    envs = gymnasium.make_vec(STOCK, 1)
    assert not installation.processes()
    envs.reset(seed=0)
    (game,) = installation.games()
    game.kill()
    with pytest.warns(UserWarning, match="ConnectionError.*restart 1 of 3"):
        assert envs.step(STOP)[4]["engine_failed"].all()
    assert not installation.processes()

    envs.step(STOP)
    assert not envs.step(STOP)[4]["engine_failed"].any()
    (game,) = installation.games()
    game.suspend()
    while game.status() != psutil.STATUS_STOPPED:  # until then, another of its threads can still answer
        time.sleep(0.01)
    object.__setattr__(envs._batch.rules._scenario, "timeout", 0.5)  # too short for the launches above
    with pytest.warns(UserWarning, match="did not answer in time.*restart 2 of 3"):
        *_, truncated, info = envs.step(STOP)
    assert truncated.all() and info["engine_failed"].all()
    assert not psutil.wait_procs([game], 10)[1] or game.status() == psutil.STATUS_ZOMBIE
    envs.close()


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        ("Versions", r"not found .*SC2PATH.*ptmc/SMACv2Sim-zerg_5_vs_5-v1$"),
        ("Maps", r"32x32_flat.SC2Map is not in .*SC2PATH.*ptmc/SMACv2Sim-zerg_5_vs_5-v1$"),
    ],
)
def test_a_missing_game_or_map_is_one_clear_error(removed, message, installation):
    shutil.rmtree(installation.folder / removed)
    with pytest.raises(EngineError, match=message):
        gymnasium.make("ptmc/SMACv2-zerg_5_vs_5-v1").reset()


LIBRARY = "error while loading shared libraries: libfoo.so"


@pytest.mark.parametrize(
    ("script", "keywords"),
    [
        pytest.param(f"#!/bin/sh\nsleep 0.3; echo '{LIBRARY}' >&2; exit 127", {}, id="dies"),
        pytest.param(
            f"#!/bin/sh\nsleep 0.3; echo '{LIBRARY}'; seq 5000; kill -SEGV $$",
            {},
            id="dies with a long trace",
            marks=pytest.mark.full,
        ),
        pytest.param(
            f"#!/bin/sh\necho '{LIBRARY}'; exec sleep 60", {"timeout": 15}, id="hangs", marks=pytest.mark.full
        ),
    ],
)
def test_a_game_that_fails_at_launch_is_quoted_in_one_line(script, keywords, installation):
    installation.program.write_text(script)
    with pytest.raises(EngineError, match=f"it printed: .*{LIBRARY}") as caught:
        gymnasium.make(STOCK, max_restarts=0, **keywords).reset()
    assert "\n" not in str(caught.value) and len(str(caught.value)) < 2000


@pytest.mark.full
def test_a_program_that_cannot_run_and_a_version_that_is_absent_are_named(installation):
    with pytest.raises(EngineError, match=r"'game_version' '4.6.2' is not installed .*4.10.0"):
        gymnasium.make(STOCK, game_version="4.6.2").reset()
    installation.program.write_bytes(b"\x7fELF for another machine")
    with pytest.raises(EngineError, match=r"cannot be started.*Exec format error"):
        gymnasium.make(STOCK).reset()


AFTER_PROTOBUF = """
import os, sys, ptmc_envs
import google.protobuf.descriptor  # as TensorBoard does, in any training and in Stable-Baselines3
for name in sys.argv[1:]:
    env = ptmc_envs.make(name)
    print(env.reset()[0].shape)
    env.close()
assert "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION" not in os.environ
"""


@pytest.mark.full
def test_both_upstream_packages_play_in_a_process_that_has_compiled_protobuf(installation):
    for package in ("smac", "smacv2"):
        pytest.importorskip(package, reason="needs it from git; see docs/starcraft.md")
    command = [sys.executable, "-c", AFTER_PROTOBUF, "smac:3m", "smacv2:zerg_5_vs_5"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()) == (0, ["(3, 30)", "(5, 82)"]), done.stderr


@pytest.mark.full
def test_games_run_side_by_side_and_close_removes_their_files(installation, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    envs = gymnasium.make_vec(STOCK, 2, replay_dir=str(tmp_path / "replays"))
    envs.reset(seed=0)
    assert len({game.ppid() for game in installation.games()}) == 2
    envs.step(np.ones((2, 3), int))
    envs.close()
    assert [file.read_text() for file in (tmp_path / "replays").iterdir()] == ["3m 8"] * 2
    assert not installation.processes() and not list(scratch.iterdir())


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_resumes(number, installation, tmp_path):
    settings = ["--num-envs", 1, "--rollout-steps", 32, "--evals", 1, "--eval-episodes", 1, "--steps", 1500]
    run = tmp_path / "run"
    training = ptmc("train", "--algo", "mappo", "--env", STOCK, "--out", run, *settings, process_group=0)
    while not (run / "metrics.jsonl").exists() or not (run / "metrics.jsonl").stat().st_size:
        with pytest.raises(subprocess.TimeoutExpired):
            training.wait(0.05)
    started = installation.processes()
    os.killpg(training.pid, number)  # as a terminal does
    output = training.communicate()[0]
    if number == signal.SIGKILL:
        psutil.wait_procs(started, 15)
    else:
        assert training.returncode == 130 and "failed" not in output
    assert len(started) == 2 and not installation.processes()
    output = ptmc("train", "--resume", run).communicate()[0]
    assert "fresh episodes" in output and "complete after 1,500 steps" in output
    assert sum("resume/fresh_episodes_at" in row for row in rows(run)) == 1


@pytest.mark.full
def test_doctor_plays_the_game_where_it_is_present(installation):
    (installation.maps / "corridor.SC2Map").unlink()
    doctor = ptmc("doctor")
    output = doctor.communicate()[0]
    assert doctor.returncode == 0, output
    assert "game      ok       build 75689" in output and "Maps lacks corridor; unpack" in output
    assert output.count("they agree") == 3
