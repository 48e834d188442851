"""What a report says of trials, of plug-ins' sources, of extended runs, and of tasks that cannot be won."""

import json
import shutil

import pytest

from ptmc_agents.cli.main import main
from ptmc_agents.studies.record import Record, Tuned
from tests.reports.helpers import MORE_PREY, PREY, report, run, table

pytestmark = pytest.mark.usefixtures("in_tmp")


def grid():
    for env, scores in ((PREY, (10, 30, 20)), (MORE_PREY, (50, 40, 45))):
        for lr, score in zip((0.1, 0.2, 0.3), scores, strict=True):
            run("mappo", 0, [score], f"ours lr={lr}", env=env, lr=lr)
        run("qmix", 0, [25], env=env)


def test_a_grid_counts_as_trials_even_where_its_arms_are_hidden(drawn, capsys, in_tmp):
    grid()
    (in_tmp / "style.toml").write_text('[[methods]]\nlabel = "ours lr=0.1"\nshow = false')
    report("runs", "--style", "style.toml")
    assert table("trials", "method", "trials", "arms shown") == [["ours", 3, 2], ["qmix", 1, 1]] * 2
    assert capsys.readouterr().err.count("unequal numbers of trials: ours 3, qmix 1.") == 1


@pytest.mark.parametrize(("flags", "best"), [((), (30, 50)), (("--minimise",), (10, 40))])
def test_each_methods_best_arm_can_be_shown_alone(flags, best, drawn, capsys):
    grid()
    report("runs", "--best-arm", *flags)
    assert table("scores", "ours", "qmix") == [[score, 25] for score in best]
    assert table("trials", "trials", "arms shown") == [[3, 1], [1, 1]] * 2
    assert "chosen on the seeds that are shown" in capsys.readouterr().err


def test_equal_tuning_needs_no_note_and_survives_in_a_curves_file(drawn, capsys):
    Record("mappo", 0, tuned=Tuned(8, [0, 1], False)).save(run("mappo", 5, [1]))
    Record("qmix", 0, tuned=Tuned(8, [0, 1], True)).save(run("qmix", 1, [1]))
    report()
    shutil.copy("out/report_files/curves.json", ".")
    report("curves.json")
    assert sorted(table("trials", "method", "trials", "tuning seeds", "tuned on this task")) == [
        ["mappo", 8, "0 1", "no"],
        ["qmix", 8, "0 1", "yes"],
    ]
    printed = capsys.readouterr().err
    assert "unequal" not in printed and "results of qmix include tuning seeds" in printed


def test_mixed_sources_are_noted_and_a_seed_with_two_is_never_dropped(drawn, capsys):
    run("gone:Mine", 0, [10], more={"code": {"algorithm": ["aaa"]}})
    run("gone:Mine", 1, [20], more={"code": {"algorithm": ["bbb"]}})
    report()
    printed = capsys.readouterr().err
    assert "Mixed: the runs of 'gone:Mine' have used 2 sources" in printed and "Stale" not in printed
    assert table("final", "seeds", "return") == [[2, 15]]
    run("gone:Mine", 0, [40], more={"code": {"algorithm": ["bbb"]}})
    report()
    assert table("final", "method", "return") == [["gone:Mine source=aaa", 10], ["gone:Mine source=bbb", 30]]


def test_the_arms_of_one_method_are_mixed_if_their_sources_differ(drawn, capsys):
    for lr, digest in ((0.1, "aaa"), (0.2, "bbb")):
        run("gone:Mine", 0, [1], f"ours lr={lr}", more={"code": {"algorithm": [digest]}}, lr=lr)
    report()
    assert "Mixed: the runs of 'ours' have used 2" in capsys.readouterr().err


def test_extended_runs_are_not_pooled_with_others(drawn, capsys):
    run("mappo", 0, [10], more={"earlier_budgets": [200]})
    run("mappo", 1, [20])
    report()
    assert table("final", "method", "return") == [["mappo extended_from=200", 10], ["mappo", 20]]
    assert "1 run(s) were extended" in capsys.readouterr().err


def rewrite(folder, change):
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in change(list(rows))))


def without_wins(rows):
    return [{key: value for key, value in row.items() if key != "eval/win_rate"} for row in rows]


def test_a_task_that_cannot_be_won_has_no_win_rate(drawn, capsys, in_tmp):
    rewrite(run("mappo", 0, [10, 20]), without_wins)
    report()
    assert "win rate" not in next(in_tmp.glob("out/report_files/*__final.csv")).read_text()
    assert main(["report", "runs", "--metric", "win_rate"]) == 2
    rewrite(run("mappo", 0, [10, 20], env=MORE_PREY), lambda rows: rows[:1] + without_wins(rows[1:]))
    report()
    assert table("final", "win rate") == [[""], [0]]


def test_a_line_begins_at_step_0_unless_one_of_its_seeds_does_not(drawn):
    first = {"steps": 0, "wall_s": 1, "eval/return": 2, "eval/win_rate": 0}
    for algo, seed in (("mappo", 0), ("qmix", 0)):
        rewrite(run(algo, seed, [10, 20]), lambda rows: [first, *rows])
    run("qmix", 1, [30, 40])
    report()
    for name in ("curves", "iqm-curves"):
        lines = [line.get_xydata().tolist() for line in drawn[name]().axes[0].lines]
        assert lines == [[[0, 2], [300, 10], [400, 20]], [[300, 20], [400, 30]]]
