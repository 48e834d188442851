"""`ptmc report`, on folders whose curves are written out here."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

import ptmc_agents
from ptmc_agents import store
from ptmc_agents.cli.main import main
from ptmc_agents.reports.states import visit
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.studies.identity import task_for
from tests.agents.helpers import quick
from tests.reports.helpers import MORE_PREY, PREY, comparison, report, run, table
from tests.studies.test_file import STORED as STORED_STUDY

STORED = Path(__file__).parent / "stored"
pytestmark = pytest.mark.usefixtures("in_tmp")


def test_a_comparison(drawn):
    comparison()
    report()
    assert table("final", "method", "gate", "seeds", "return", "return low", "return high", "win rate") == [
        ["ours", "advantage", 2, 50, 50, 50, 0.5],
        ["mappo", "", 3, 30, 20, 40, 0.3],
    ]
    columns = "threshold", "reached", "median steps", "fewest", "most", "median seconds"
    assert table("threshold", *columns) == [[40, 2, 250, 200, 300, 30], [40, 1, "inf", 200, "inf", "inf"]]
    assert table("improvement", "method", "against", "probability") == [["mappo", "ours", 0]]
    assert table("tacit", "seeds", "met thresholds", "steps", "steps sd", "a", "a sd") == [
        [2, 1, 100, 57, 0.5, 0.283]
    ]
    ours = drawn["curves"]().axes[0].lines[0]
    assert ours.get_xydata().tolist() == [[200, 30], [300, 47.5], [400, 50]]
    reached, never = drawn["steps-to-threshold"]().axes[0].lines
    assert (reached.get_xdata().tolist(), never.get_xdata().tolist()) == ([200, 300, 200], [400, 400])

    report("runs", "--metric", "win_rate", "--threshold", "0.2", "--threshold", "0.45")
    assert table("threshold", "threshold", "median steps") == [
        [0.2, 200],
        [0.2, 300],
        [0.45, 300],
        [0.45, "inf"],
    ]


def test_a_fitted_tacit_model_is_not_said_to_have_met_thresholds():
    # Each run was lent its model, so its own settings say the opposite.
    run("ptmc-mappo", 0, [10, 40, 50, 50], "by RL", tacit=60, pretrain_fit_steps=64)
    fitted = run("ptmc-mappo", 0, [10, 40, 50, 50], "fitted", tacit=64)
    store.save(fitted / "tacit.safetensors", "tacit model", {"steps": 64, "learned": True, "metrics": {}})
    report()
    assert table("tacit", "method", "met thresholds", "steps") == [["by RL", 1, 60], ["fitted", "", 64]]


def test_tasks_are_normalised_before_they_are_pooled(drawn, capsys):
    for env, scale in ((PREY, 1), (MORE_PREY, 10)):
        run("mappo", 0, [0, 2 * scale], env=env)
        run("qmix", 0, [4 * scale, 3 * scale], env=env)
    run("vdn", 0, [1, 1])
    report()
    assert table("iqm", "method", "runs", "interquartile mean") == [["mappo", 2, 0.5], ["qmix", 2, 0.75]]
    assert "no interquartile mean for vdn" in capsys.readouterr().err


def test_what_differs_is_never_pooled(drawn, capsys):
    envs = [PREY.replace("v0", "v1"), "ptmc/SMACSim-3m-v0", "ptmc/SMAC-3m-v0"]
    others = [{"steps": 800}, {"env_args": {"episode_limit": 9}}, *({"env": env} for env in envs)]
    run("mappo", 0, [1], lr=0.1)
    run("mappo", 1, [2], lr=0.2)
    run(
        "mappo", 2, [4], lr=0.2, checkpoint_seconds=1, device="cuda", threads=4, clip=0.2
    )  # a default, which the others predate
    run("mappo", 3, [5], lr=0.2, env=PREY.replace("-v0", "-Shaped-v0"), env_args={"gamma": 0.9})
    for seed, other in enumerate(others, 4):
        run("mappo", seed, [9], lr=0.1, **other)
    report()
    assert table("final", "method", "seeds", "return", suite="PredatorPrey-v0-400") == [
        ["mappo lr=0.1", 1, 1],
        ["mappo lr=0.2", 2, 3],
        ["mappo (Shaped)", 1, 5],
    ]
    page = Path("out/report.html").read_text()
    assert re.findall(r"<h2.*?>(.*)</h2>", page) == [
        "PredatorPrey v0, 400 steps",
        "PredatorPrey v0, 800 steps",
        "PredatorPrey v0 with episode_limit, 400 steps",
        "PredatorPrey v1, 400 steps",
        "SMACSim v0, 400 steps",
        "SMAC v0, 400 steps",
    ]
    assert page.count("not on StarCraft II") == 1 and "never pooled" in capsys.readouterr().err
    assert table("threshold", "threshold", suite="SMAC-") == [[0.072]]  # by win rate


def test_ablations_and_the_alpha_sweep_are_found_from_the_settings(drawn):
    arms = {
        "high": {"alpha_tac": 1.0},
        "full": {},
        "a": {"alpha_tac": 0.0},
        "b": {"warm_start": 0.0},
        "c": {"gate": "always"},
        "two changes": {"gate": "always", "lr": 0.5},
        "low": {"alpha_tac": 1e-6},
    }
    for label, settings in arms.items():
        run("ptmc-mappo", 0, [1, 2], label, tacit=50, **{"alpha_tac": 0.01} | settings)
    report()
    assert table("ablations", "method", "ablation", "gate rate") == [
        ["full", "whole", 0.35],
        ["a", "w/o Constr.", 0.35],
        ["b", "w/o Pretr.", 0.35],
        ["c", "w/o BinGate", 0.35],
    ]
    assert table("alpha", "method") == [["low"], ["full"], ["high"]]
    assert [text.get_text() for text in drawn["curves"]().legends[0].texts] == ["full", "two changes"]
    assert table("tacit", "method") == [["high and 6 more"]]


def test_a_run_that_is_unfinished_or_damaged_is_named(drawn):
    comparison()
    stopped, damaged = run("mappo", 3, [1, 2]), run("mappo", 4, [1])
    (stopped / "metrics.jsonl").write_text('{"steps": 300}\n')
    (damaged / "metrics.jsonl").write_text("{")
    report()
    page = Path("out/report.html").read_text()
    assert (
        f"{stopped}/metrics.jsonl: unfinished or failed, at 300 of 400 steps" in page
        and f"{damaged}/metrics" in page
    )
    assert table("final", "seeds") == [[2], [3]]


def test_whatever_is_pointed_at_is_in_the_report_or_listed(drawn, capsys):
    comparison()
    report()
    linked = run("vdn", 0, [1]).rename("elsewhere")
    Path("runs/link").symlink_to(linked.resolve())
    Path("runs/loop").symlink_to(Path("runs").resolve())
    Path("runs/dangling").symlink_to("nowhere")
    run("qmix", 0, [1]).rename("runs/00/nested")
    imported = run("iql", 0, [], steps=0, more={"format": 2, "imported": "agent.th"})
    shutil.copytree("runs/01", "runs/copy")
    shutil.copy("out/report_files/curves.json", "runs/theirs.json")
    Path("empty").mkdir()
    Path("notes.txt").write_text("mine")
    capsys.readouterr()
    report("runs", "empty", "notes.txt")
    assert sorted(table("final", "method", "seeds")) == [["mappo", 3], ["ours", 2], ["qmix", 1], ["vdn", 1]]
    left_out = re.findall(r"Left out: ([^:\n]*)", capsys.readouterr().err)
    expected = ["runs/dangling", str(imported), "runs/copy", "runs/theirs.json", "empty", "notes.txt"]
    assert sorted(left_out) == sorted(expected)


def test_runs_from_different_sources_are_different_methods(drawn):
    for seed, source in ((0, "a/run"), (1, "a/run"), (0, "b/run"), (2, "b/run"), (3, "c")):
        run("mappo", seed, [1], more={"init": f"/gone/{source}"})
    report()
    assert table("final", "seeds") == [[2], [2], [1]]
    assert table("final", "method")[2][0].startswith("mappo init=c@")
    assert "gone" not in Path("out/report_files/curves.json").read_text()
    shutil.copy("out/report_files/curves.json", ".")
    report("curves.json", "runs")
    assert table("final", "seeds") == [[2], [2], [1]]


@pytest.mark.parametrize(
    ("source_seeds", "source_lrs", "expected"),
    [
        ([0, 1, 2], [0.1, 0.1, 0.1], [3]),  # one pipeline, repeated for each seed
        ([0, 0, 0], [0.1, 0.1, 0.1], [3]),  # one source for all
        ([1, 2, 0], [0.1, 0.1, 0.1], [1, 1, 1]),
        ([0, 1, 2], [0.1, 0.1, 0.2], [2, 1]),
    ],
)
def test_a_pipeline_that_is_repeated_for_each_seed_is_one_method(source_seeds, source_lrs, expected, drawn):
    sources = {
        pair: run("ippo", pair[0], [1], lr=pair[1]) for pair in zip(source_seeds, source_lrs, strict=True)
    }
    Path("runs").rename("sources")
    for seed, pair in enumerate(zip(source_seeds, source_lrs, strict=True)):
        run("mappo", seed, [1], more={"init": str(Path("sources", sources[pair].name).resolve())})
    report()
    assert [seeds for (seeds,) in table("final", "seeds")] == expected


def test_other_rules_are_another_task_and_no_fingerprint_is_todays(drawn):
    env = "ptmc/SMACSim-3m-v0"
    today = task_for(env, {}).fingerprint
    for seed, fingerprint in enumerate(["", today, "0123456789abcdef"]):
        run("mappo", seed, [1], env=env, more={"fingerprint": fingerprint})
    report()
    assert table("final", "task", "seeds") == [
        [f"SMACSim-3m-v0 rules={today[:8]}", 2],
        ["SMACSim-3m-v0 rules=01234567", 1],
    ]


def test_a_users_algorithm_pools_across_releases_that_added_settings(drawn):
    run("mine:Algo", 0, [1], lr=0.1)
    run("mine:Algo", 1, [1], lr=0.1, eval_share=0.0, input_scale="none", more={"format": 2, "edition": 1})
    run("mine:Algo", 2, [1], lr=0.1, eval_share=1.0, input_scale="none", more={"format": 2, "edition": 2})
    report()
    assert table("final", "seeds") == [[2], [1]]


def test_old_curves_that_may_misstate_a_setting_are_pooled_with_nothing(drawn, capsys):
    run("ptmc-mappo-plus", 0, [1], tacit=50)
    report()
    exported = json.loads(Path("out/report_files/curves.json").read_text())
    (group,) = exported["groups"]
    group["setup"] = {name: group["setup"][name] for name in list(group["setup"])[:8]}
    group["runs"][0]["seed"] = 1
    Path("old.json").write_text(json.dumps(exported | {"format": 1}))
    report("runs", "old.json")
    assert table("final", "seeds") == [[1], [1]] and "was really 1" in capsys.readouterr().err


def test_curves_give_the_report_of_their_folders_and_overlay_on_others(drawn, capsys):
    comparison()
    report()
    shutil.copytree("out/report_files", "first")
    report("first/curves.json")
    for path in Path("first").iterdir():
        assert Path("out/report_files", path.name).read_bytes() == path.read_bytes()
    shutil.rmtree("runs")
    run("mappo", 0, [0, 10, 20, 30])
    run("mappo", 7, [0, 0, 0, 10])
    run("mine:Algo", 0, [1, 2, 3, 4])
    report("first/curves.json", "runs")
    assert table("final", "method", "seeds", "return") == [
        ["mappo", 4, 25],
        ["mine:Algo", 1, 4],
        ["ours", 2, 50],
    ]
    assert "1 run(s) repeat" in capsys.readouterr().err


def test_marl_evals_json_is_rectangular(drawn, capsys):
    comparison()
    run("iql", 0, [1, 2, 3], "OURS")
    run("iql", 1, [4, 5, 6], "OURS")
    run("vdn", 0, [1, 2, 3], "a, b")
    run("vdn", 1, [1, 2, 3], "a, b")
    report()
    exported = json.loads(Path("out/report_files/marl-eval.json").read_text())
    methods = exported["PredatorPrey v0, 400 steps"]["PredatorPrey-10v5-v0"]
    assert sorted(name.lower() for name in methods) == ["a; b", "mappo", "ours", "ours-2"]
    assert all(list(runs) == ["run_1", "run_2"] for runs in methods.values())
    assert methods["mappo"]["run_2"] == {
        "step_1": {"step_count": 200, "return": [41], "win_rate": [0.41]},
        "step_2": {"step_count": 300, "return": [30], "win_rate": [0.3]},
        "step_3": {"step_count": 400, "return": [40], "win_rate": [0.4]},
        "absolute_metrics": {"return": [40], "win_rate": [0.4]},
    }
    assert "marl-eval.json lacks 1 run" in capsys.readouterr().err


def test_a_large_grid_is_all_in_the_tables_and_its_best_in_the_figures(drawn):
    for i in range(22):
        run("mappo", 0, [i], lr=i)
    report()
    assert len(table("final", "method")) == 22
    assert [text.get_text() for text in drawn["curves"]().legends[0].texts] == [
        f"mappo lr={i}" for i in range(2, 22)
    ]


def test_the_page_stands_alone_and_names_stay_text():
    label = r"=_<script>x</script> $\nosuch$"
    run("mappo", 0, [1, 2], label, env="<i>:task")
    Path("runs/report_files").mkdir()
    Path("runs/report.html").write_text("<figcaption>report_files/old__curves.png, .pdf</figcaption>")
    stale, own = (Path("runs/report_files", name) for name in ("old__curves.pdf", "my__curves.pdf"))
    stale.touch(), own.touch()
    assert main(["report", "runs"]) == 0
    page = Path("runs/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "<i>" not in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    (png,) = Path("runs/report_files").glob("*__curves.png")
    assert len(Image.open(png).getcolors(10**6)) > 100 and png.with_suffix(".pdf").read_bytes()[:4] == b"%PDF"
    assert own.exists() and not stale.exists()


def test_the_stored_files_of_format_2_still_open(drawn):
    report(
        str(STORED / "curves-2.json"), "--metric", "train/entropy", "--style", str(STORED / "style-1.toml")
    )
    assert table("final", "method", "seeds") == [["MAPPO, $\\gamma = 0.99$", 1]]
    assert 0 < table("final", "train/entropy")[0][0] <= math.log(6)


def test_the_stored_study_and_curves_still_open(drawn):
    for source in (STORED_STUDY, STORED / "curves-1.json"):
        report(str(source))
        assert table("final", "method", "return") == [["mappo", 5], ["w/o Constr.", 5]]
        assert table("tacit", "method", "steps") == [["w/o Constr.", 64], ["pre-training", 64]]


@pytest.mark.parametrize(
    ("words", "change", "message"),
    [
        ("nowhere", None, "no such folder"),
        (".", None, "holds no complete run"),
        ("c.json --threshold nan", None, "must be a finite number"),
        ("c.json --metric win_rate --threshold 80", None, "must be at most 1"),
        ("c.json --out c.json", None, "is not a folder"),
        ("c.json", ('"format":1', '"format":3'), "upgrade ptmc"),
        ("c.json", ("ptmc curves", "other"), "not a curves.json"),
        ("c.json", ("]}\n", ""), "damaged"),
        ("c.json", ('"return":[', '"return":[1,'), "is incomplete"),
        ("c.json", ('"return":[', '"return":["1",'), "'return' must be a finite number"),
        ("c.json", ('"seed"', '"seat"'), "damaged: KeyError"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(words, change, message, capsys):
    Path("c.json").write_text((STORED / "curves-1.json").read_text().replace(*change or ("", "")))
    assert main(["report", *words.split()]) == 2 and message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["c.json"]


def test_kept_actors_are_replayed_for_the_states(drawn, capsys):
    small = {"env_args": {"episode_limit": 2}, "num_envs": 4, "width": 8, "evals": 10, "steps": 100}
    folder = quick("mappo", "runs/mappo", **small)
    shutil.rmtree(quick("ippo", "runs/ippo", **small) / "actors")
    report("runs", "--tsne")
    steps, returns, covered = zip(*table("*coverage", "steps", "mean return", "coverage"), strict=True)
    assert steps == (20, 40, 80, 100) and covered[-1] == pytest.approx(0.9, abs=0.02)
    (states,) = (draw() for name, draw in drawn.items() if name.endswith("-states"))
    assert [len(axes.collections[0].get_offsets()) for axes in states.axes[:4]] == [32 * 2] * 4
    assert "no states for ippo" in capsys.readouterr().err
    last = visit(RunFolder(folder), 100, 0)
    assert returns[-1] == pytest.approx(ptmc_agents.evaluate(folder, episodes=32)["return"], abs=1e-3)
    assert last.returns.mean() == pytest.approx(last.mean_return) != 0
