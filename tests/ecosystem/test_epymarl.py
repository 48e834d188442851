"""The launcher. The tests that train need the path of an EPyMARL checkout in the variable EPYMARL."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from ptmc_envs.views.epymarl import EpymarlEnv, main
from tests.ecosystem.helpers import COMBAT, LIMIT, PREY, ROOT, SEED, TACIT, python, reference, run_example

SHORT = ["t_max=300", "test_interval=200", "test_nepisode=2", "runner_log_interval=1", "batch_size=2"]
PARALLEL = ["batch_size_run=2", "buffer_size=2"]


@pytest.fixture
def checkout(tmp_path):
    """A copy, because EPyMARL writes its results beside its source."""
    if not os.environ.get("EPYMARL"):
        pytest.skip("set EPYMARL to the path of a checkout of uoe-agents/epymarl")
    pytest.importorskip("sacred", reason="needs the extra ptmc[epymarl]; see make test-ecosystem")
    shutil.copytree(Path(os.environ["EPYMARL"], "src"), tmp_path / "epymarl/src")
    return tmp_path / "epymarl"


def launch(checkout, *words, start_method="fork"):
    code = f"import multiprocessing as m, runpy; m.set_start_method({start_method!r}); "
    code += "runpy.run_module('ptmc_envs.views.epymarl', run_name='__main__')"
    return python("-c", code, checkout, *words, cwd=checkout.parent)


def trained(checkout, *words, **kwargs):
    done = launch(checkout, *words, **kwargs)
    assert done.returncode == 0, done.stderr
    metrics = json.loads(next(checkout.rglob("metrics.json")).read_text())
    return {name: series["values"] for name, series in metrics.items()}


@pytest.mark.parametrize("env_id", [COMBAT, TACIT])
def test_its_steps_have_the_form_that_the_runners_read(env_id):
    own = env_id == TACIT
    env = EpymarlEnv(env_id, seed=SEED, episode_limit=LIMIT, common_reward=not own)
    assert env.reset()[1] == {}
    for step in reference(env_id, 1):
        _, reward, terminated, truncated, info = env.step(step.actions[0])
        assert reward == (step.rewards[0].tolist() if own else step.reward[0])
        assert (terminated, truncated, info["episode_limit"]) == (
            step.terminated[0],
            *[step.truncated[0]] * 2,
        )
        if step.ended[0]:
            env.reset()


@pytest.mark.parametrize(
    ("algorithm", "settings", "start_method"),
    [("qmix", [], "fork"), ("mappo", PARALLEL, "fork"), ("ippo", PARALLEL, "spawn")],
)
def test_it_trains_within_the_masks(checkout, algorithm, settings, start_method):
    words = [f"--config={algorithm}", f"--env={COMBAT}", "with", "seed=0", *SHORT, *settings]
    metrics = trained(checkout, *words, start_method=start_method)
    assert set(metrics["unavailable_actions_mean"]) == {0}
    assert max(metrics["dead_allies_mean"]) == 3
    assert "grad_norm" in metrics or "agent_grad_norm" in metrics


def test_it_takes_a_scenario_file_and_keywords_and_sees_time_outs(checkout):
    shutil.copy(ROOT / "maps/predator_prey/10v5.toml", checkout.parent / "mine.toml")
    words = ["--config=iql", "--env=mine.toml", "with", "env_args.episode_limit=9", "common_reward=False"]
    metrics = trained(checkout, *words, *SHORT)
    assert (set(metrics["ep_length_mean"]), set(metrics["episode_limit_mean"])) == ({9}, {1})
    assert "agent_9_return_mean" in metrics


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--config=qmx", f"--env={PREY}"], "did you mean 'qmix'"),
        (["--config=mappo", "--env=3m"], "unknown environment '3m'"),
        (["--config=mappo", f"--env={PREY}", "with", "env_args.stag=1"], "did you mean 'stags'"),
        (["--config=mappo", f"--env={PREY}", "--env-config=gymma"], "takes the place of --env-config"),
    ],
)
def test_bad_input_is_refused_before_any_worker_starts(checkout, words, cause):
    done = launch(checkout, *words)
    assert done.returncode == 1
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_a_wrong_folder_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["ptmc-epymarl", str(tmp_path), "--config=qmix", f"--env={PREY}"])
    with pytest.raises(SystemExit, match="is not an EPyMARL checkout"):
        main()
    for name in ("main.py", "envs/gymma.py", "config/algs/qmix.yaml"):
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / name).touch()
    monkeypatch.setitem(sys.modules, "sacred", None)
    with pytest.raises(SystemExit, match=r"pip install '\.\[epymarl\]'"):
        main()


def test_the_example_runs(checkout):
    result, random = run_example("epymarl", COMBAT, 400, f"--checkout={checkout}", cwd=checkout.parent)
    assert 0 <= result < 20 and 0 < random < 5
