"""`ptmc tune`. A callback scores each run by its settings, so that the winners are known."""

import csv
import json
import math
import statistics
import tomllib
from pathlib import Path

import pytest

from ptmc_agents.cli.main import main
from ptmc_agents.errors import Diverged
from ptmc_agents.studies import jobs, local
from ptmc_agents.studies.plan import plan
from tests.agents.helpers import ENV
from tests.reports.conftest import drawn  # noqa: F401
from tests.reports.helpers import table
from tests.studies.helpers import finished, stamps, sweep, write

pytest.importorskip("optuna", reason="needs the extra ptmc[tune]")
pytestmark = pytest.mark.usefixtures("in_tmp")
LR = {"lr": {"low": 1e-4, "high": 1e-1, "log": True}}


@pytest.fixture(autouse=True)
def here(monkeypatch):
    monkeypatch.setattr(local, "Workers", lambda most: local.ThisProcess())


@pytest.fixture
def begun(monkeypatch):
    """In place of training, a run's return is minus the decades between its rate and 0.01, plus its seed."""
    configs = []

    def begin_run(config, folder, on_row):
        configs.append(config)
        rate = config.settings["lr"]
        if Path("interrupt").exists() and len(configs) == 6:
            raise KeyboardInterrupt
        if config.settings["gamma"] == 0.5:
            raise Diverged("the loss is NaN")
        if Path("full disk").exists() and config.algo == "ippo":
            raise OSError("no space")
        folder.path.mkdir(parents=True)
        config.save(folder.config)
        scores = {0: 0, config.steps: config.seed - abs(math.log10(rate) + 2)}
        rows = [{"steps": at, "wall_s": 1, "eval/return": score} for at, score in scores.items()]
        folder.metrics.write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    monkeypatch.setattr(jobs, "begin_run", begin_run)
    return configs


def tune(trials, *flags, out="out"):
    try:
        return main(["tune", "study.toml", "--trials", str(trials), "--out", out, *flags])
    except SystemExit as stop:
        return stop.code


def trials_of(out="out"):
    with Path(out, "trials.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def winners(name="winners.toml"):
    return tomllib.loads(Path("out", name).read_text())


def test_the_winners_run_on_fresh_seeds_and_the_report_counts_their_trials(drawn, capsys):  # noqa: F811
    arms = [{"algo": "ippo", "settings": {"lr": 0.01}}]
    write(ranges=LR, arms=arms, steps=64, tune={"fresh_seeds": [7]})
    assert tune(2) == 0 and "ippo: no ranges" in capsys.readouterr().err
    assert sorted(finished()) == [("mappo trial=1", 0), ("mappo trial=2", 0)]
    best = max(trials_of(), key=lambda row: float(row["return"]))
    assert main(["sweep", "out/winners.toml", "--out", "final"]) == 0
    config = json.loads((finished("final")["mappo", 7] / "config.json").read_text())
    assert config["settings"]["lr"] == float(best["lr"]) and config["settings"]["width"] == 8
    assert main(["report", "final", "--out", "out"]) == 0
    assert table("trials", "method", "trials", "tuning seeds", "tuned on this task") == [
        ["mappo", 2, 0, "yes"],
        ["ippo", 1, "", "no"],
    ]
    assert "unequal numbers of trials: mappo 2, ippo 1" in capsys.readouterr().err


@pytest.mark.parametrize("minimise", [False, True])
def test_each_method_has_as_many_trials_and_the_best_mean_wins(minimise, begun):
    write(algos=["mappo", "ippo"], seeds=[0, 6], ranges=LR, tune={"minimise": minimise})
    assert tune(3) == 0 and len(begun) == 2 * 3 * 2
    rows = trials_of()
    assert [row["method"] for row in rows] == ["mappo"] * 3 + ["ippo"] * 3
    distances = {float(row["lr"]): abs(math.log10(float(row["lr"])) + 2) for row in rows}
    assert [float(row["return"]) for row in rows[:3]] == pytest.approx([3 - d for d in distances.values()])
    expected = (max if minimise else min)(distances, key=distances.get)
    assert [arm["settings"]["lr"] for arm in winners()["arms"]] == [expected] * 2
    assert winners()["seeds"] == [7, 8, 9, 10, 11]
    assert winners()["arms"][0]["tuned"] == {"trials": 3, "seeds": [0, 6], "envs": [ENV]}


def test_later_trials_home_in_and_stopping_changes_none_of_them(begun, capsys):
    write(ranges=LR)
    Path("interrupt").touch()
    assert tune(10) == 130
    assert tune(10) == 0 and tune(24) == 0 and len(begun) == 24 + 1
    before = stamps("out/runs")
    assert tune(24) == 0 and stamps("out/runs") == before
    assert tune(24, out="straight") == 0 and trials_of("straight") == trials_of()
    # A uniform draw over the three decades is on average 5/6 of a decade from the best rate.
    assert statistics.fmean(-float(row["return"]) for row in trials_of()[12:]) < 0.6
    assert tune(12) == 2 and "cannot be fewer" in capsys.readouterr().err
    write(ranges={"lr": [0.01]})
    assert tune(24) == 2 and "with other 'ranges'" in capsys.readouterr().err


def test_a_divergence_spends_a_trial_and_another_failure_does_not(begun, capsys):
    write(algos=["mappo", "ippo"], ranges={"gamma": [0.5, 0.9]})
    Path("full disk").touch()
    assert tune(2) == 1 and not Path("out/winners.toml").exists()
    Path("full disk").unlink()
    assert tune(2) == 0 and len(begun) == 4 + 1
    assert sorted((row["gamma"], row["state"]) for row in trials_of()[2:]) == [
        ("0.5", "diverged"),
        ("0.9", "complete"),
    ]
    assert [arm["settings"]["gamma"] for arm in winners()["arms"]] == [0.9, 0.9]
    write(ranges={"gamma": [0.5]})
    assert tune(1, out="hopeless") == 2 and "every trial of mappo diverged" in capsys.readouterr().err


def test_a_setting_decides_whether_its_range_is_whole_and_a_forbidden_pair_costs_no_trial(begun):
    ranges = {"entropy": {"low": 0, "high": 1}, "epochs": {"low": 1.0, "high": 4.0}}
    arms = [{"algo": "mappo", "settings": {"network": "gru", "chunk_steps": 4}}]
    write(algos=None, arms=arms, ranges=ranges | {"env_args": {"stags": {"low": 1, "high": 3}}})
    assert tune(4) == 0
    assert all(0 < config.settings["entropy"] < 1 for config in begun)
    assert {config.env_args["stags"] for config in begun} <= {1, 2, 3}
    pairs = {"rollout_steps": [8, 16], "chunk_steps": [8, 16]}
    write({"network": "gru"}, algos=None, arms=[{"algo": "mappo", "ranges": pairs}])
    assert tune(4, out="pairs") == 0  # three pairs are allowed, so one comes twice
    drawn_pairs = [(row["rollout_steps"], row["chunk_steps"]) for row in trials_of("pairs")]
    assert set(drawn_pairs) == {("8", "8"), ("16", "8"), ("16", "16")} and len(finished("pairs")) == 3


def test_each_task_can_have_its_own_winner_and_a_scenario_is_found_from_the_new_study(begun):
    Path("tiny.toml").write_text((Path(__file__).parents[2] / "maps/predator_prey/10v5.toml").read_text())
    write(envs=["tiny.toml", "ptmc/PredatorPrey-10v5"], ranges=LR, tune={"per_task": True})
    assert tune(2) == 0
    assert [arm["envs"] for arm in winners()["arms"]] == [["../tiny.toml"], ["ptmc/PredatorPrey-10v5-v0"]]
    elements = plan(Path("out/winners.toml"), Path("final"))
    assert len(elements) == 2 * 5 and all(element.tuned.on_this_task for element in elements)


def test_edited_winners_are_kept(begun):
    write(ranges=LR)
    assert tune(1) == 0 and tune(2) == 0 and winners()["arms"][0]["tuned"]["trials"] == 2
    Path("out/winners.toml").write_text("steps = 5")
    assert tune(3) == 0 and winners() == {"steps": 5}
    assert winners("winners-2.toml")["arms"][0]["tuned"]["trials"] == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ranges": None}, "nothing to tune"),
        ({"ranges": {"lrr": [1]}}, "did you mean 'lr'"),
        ({"ranges": {"lr": 0.1}}, "a range is a list of choices"),
        ({"ranges": {"lr": {"low": 1}}}, "the range of 'lr': missing key 'high'"),
        ({"ranges": {"lr": {"low": 1, "high": 0.1}}}, "'low' must be below 'high'"),
        ({"ranges": {"lr": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ({"ranges": {"epochs": {"low": 1, "high": 4, "step": 2}}}, "whole number of steps"),
        ({"ranges": {"gamma": {"low": 0.9, "high": 2}}}, "'gamma' must be at most 1"),
        ({"ranges": {"width": [8]}}, "both a range and a value"),
        ({"tune": {"fresh_seeds": [0]}}, "'fresh_seeds' has 0"),
        ({"tune": {"metrik": "return"}}, "did you mean 'metric'"),
        ({"seeds": list(range(6000))}, "over the limit of 10,000"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(keys, message, capsys):
    write(**{"ranges": LR} | keys)
    assert tune(2) == 2 and message in capsys.readouterr().err and not Path("out").exists()


def test_a_sweep_refuses_ranges_and_a_dry_run_counts_the_cost(capsys):
    write(ranges=LR, seeds=[0, 1])
    assert sweep() == 2 and "ptmc tune" in capsys.readouterr().err
    assert tune(5, "--dry-run") == 0 and not Path("out").exists()
    assert capsys.readouterr().out.split()[-6:] == ["mappo", "5", "0", "10", "2,560", "lr"]
