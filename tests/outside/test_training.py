"""Every algorithm on an outside environment, and the tutorial at a tiny budget."""

import math
import re
import shutil
import sys
from pathlib import Path

import pytest

import ptmc_agents
from benchmarks import own_prior
from ptmc_agents.cli.main import main
from ptmc_agents.registry import ALGORITHMS
from ptmc_envs import InputError
from tests.agents.helpers import rows
from tests.marks import sampled
from tests.outside.corridor import CORRIDOR, Corridor
from tests.outside.test_episodes import Shifts
from tests.outside.test_tuples import FORAGING
from tests.studies.helpers import finished, sweep, toml, write

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "your-prior.md").read_text()
EXAMPLE = ROOT / "examples" / "own_prior" / "spread.py"
PRIORS = "tests.outside.test_priors"
SMALL = {"evals": 1, "eval_episodes": 2, "num_envs": 4}
pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")


@pytest.fixture
def own_modules(in_tmp, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("spread", None)


@pytest.mark.parametrize("algo", sampled(ALGORITHMS, ["mappo", "qplex", "ptmc-qmix"]))
def test_every_algorithm_trains_with_agents_that_leave(algo, tmp_path):
    prior = f"{PRIORS}:Together" if algo.startswith("ptmc") else None
    metrics = rows(ptmc_agents.train(algo, CORRIDOR, steps=1000, out=tmp_path, prior=prior, **SMALL))
    assert metrics[-1]["steps"] == 1000 and 0 <= metrics[-1]["eval/return"] <= 1 / 3 + 1 / 2 + 1
    assert any(row["phase"] == "train" and row.get("train/grad_norm", 0) > 0 for row in metrics)
    assert all(math.isfinite(value) for row in metrics for key, value in row.items() if key != "phase")
    of_pretraining = "train/fit_error" if algo.endswith("plus") else "tacit/reward"
    assert any(of_pretraining in row for row in metrics if row["phase"] == "pretrain") == bool(prior)


def test_it_learns_an_outside_task(tmp_path):
    settings = {"env_args": {"start": [0, 1, 2], "max_cycles": 5, "team_reward": "sum"}, "rollout_steps": 16}
    run = ptmc_agents.train("mappo", CORRIDOR, steps=8000, out=tmp_path, evals=1, gamma=0.7, **settings)
    assert rows(run)[-1]["eval/return"] > 2.5  # of 3; random play gets under 0.5


def test_ptmc_trains_on_our_task_that_has_no_prior(tmp_path):
    settings = SMALL | {"prior": f"{PRIORS}:Huddle"}
    metrics = rows(ptmc_agents.train("ptmc-mappo", "ptmc/PacMen-v0", steps=400, out=tmp_path, **settings))
    assert metrics[0]["steps"] == 0
    assert metrics[1]["tacit/uniform_reward"] != 0 and "tacit/gate_rate" in metrics[-1]


def test_the_tutorials_commands_run(own_modules, in_tmp):
    shutil.copy(EXAMPLE, in_tmp)
    tiny = {"train": "--steps 100 --evals 1 --eval-episodes 2 --num-envs 2", "eval": "--episodes 2"}
    for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines():
        _, command, *flags = line.split()
        assert main([command, *flags, *tiny.get(command, "").split(), "--env-arg", "max_cycles=4"]) == 0
    assert (in_tmp / "random.gif").exists() and (in_tmp / "runs/ptmc/team.gif").exists()
    assert [rows(in_tmp / "runs" / run)[0]["phase"] for run in ("mappo", "ptmc")] == ["train", "pretrain"]


def test_the_tutorial_shows_the_examples_code():
    assert re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1] in EXAMPLE.read_text()


def test_the_benchmark_prints_its_table(own_modules, monkeypatch, capsys):
    monkeypatch.setattr(own_prior, "EVALS", 1)
    flags = "--arms ptmc-mappo+Apart --seeds 0 --steps 40 --episodes 2"
    monkeypatch.setattr(sys, "argv", ["own_prior.py", *flags.split()])
    own_prior.main()
    assert re.search(r"random play \| \| -\d+.*\n\| `ptmc-mappo` \| `Apart` \| -\d+", capsys.readouterr().out)


def test_an_object_trains_and_must_be_given_again(tmp_path):
    class Stop(Exception):
        pass

    def stop(row):
        if row["steps"] > 600:
            raise Stop

    env, settings = Corridor(), SMALL | {"checkpoint_seconds": 0, "rollout_steps": 32}
    with pytest.raises(Stop):
        ptmc_agents.train("mappo", env, steps=1000, out=tmp_path, on_row=stop, **settings)
    with pytest.raises(InputError, match=r"<Corridor>.*pass it again"):
        ptmc_agents.resume(tmp_path)
    with pytest.warns(UserWarning, match="fresh episodes"):
        ptmc_agents.resume(tmp_path, env=env)
    steps = [row["steps"] for row in rows(tmp_path)]
    assert steps == sorted(set(steps)) and steps[-1] == 1000
    assert ptmc_agents.evaluate(tmp_path, env=env, episodes=3)["episodes"] == 3


def test_a_class_is_stored_by_its_name(tmp_path):
    ptmc_agents.train("qmix", Corridor, steps=200, out=tmp_path, **SMALL)
    assert ptmc_agents.evaluate(tmp_path, episodes=3)["episodes"] == 3
    with pytest.raises(InputError, match="keeps the environment it began with"):
        ptmc_agents.resume(tmp_path, env=Corridor)


@pytest.mark.parametrize("algo", ["mappo", "qmix"])
def test_agents_that_return_train_and_each_win_counts_once(algo, tmp_path):
    settings = SMALL | {"env_args": {"flags": [True] * 7}, "network": "gru"}
    metrics = rows(ptmc_agents.train(algo, Shifts, steps=1000, out=tmp_path, **settings))
    assert all(math.isfinite(value) for row in metrics for key, value in row.items() if key != "phase")
    assert metrics[-1]["eval/win_rate"] == 1
    assert ptmc_agents.evaluate(tmp_path, episodes=5)["win_rate"] == 1


@pytest.mark.parametrize("env", [FORAGING, "tests.outside.orchard:farm/Orchard-2.5ha-v0"])
def test_every_command_takes_a_gymnasium_id(env, in_tmp):
    train = f"train --algo qmix --env {env} --steps 200 --evals 1 --eval-episodes 2 --num-envs 2 --out run"
    for line in (train, "train --resume run", "eval run --episodes 2", "watch run --out team.gif"):
        assert main(line.split()) == 0
    assert (in_tmp / "team.gif").exists()
    write(envs=[env], env_args=None)
    assert sweep("--jobs", "1") == 0 and len(finished()) == 1


THEIRS = {
    "variant": "hard",
    "scenario": "rush_hour",
    "num_envs": 3,
    "render_mode": "x",
    "env": 1,
    "strict": True,
}


def demanding(variant, scenario, num_envs, render_mode, env, strict, prior):
    assert [variant, scenario, num_envs, render_mode, env, strict, prior] == [*THEIRS.values(), 0.5]
    return Corridor(render_mode="rgb_array")


def test_colliding_keywords_reach_the_function_from_flags_and_studies(in_tmp):
    name = f"{__name__}:demanding"
    flags = " ".join(f"--env-arg {key}={toml(value)}" for key, value in (THEIRS | {"prior": 0.5}).items())
    train = f"train --algo ptmc-mappo --env {name} {flags} --prior {PRIORS}:Together --steps 200 --evals 1"
    watch = f"watch --env {name} {flags} --prior {PRIORS}:Together --out random.gif"
    for line in (f"{train} --num-envs 2 --out run", "eval run --episodes 2", "watch run --overlay", watch):
        assert main(line.split()) == 0
    write(envs=[name], env_args=THEIRS | {"prior": 0.5})
    assert sweep("--jobs", "1") == 0 and len(finished()) == 1
