"""Figures and tables that go into a paper: looks, titles, the style file, suites and other metrics."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from matplotlib.text import Text
from PIL import Image

from ptmc_agents.cli.main import main
from ptmc_agents.reports import figures
from ptmc_agents.reports.booktabs import ScoreTable
from ptmc_agents.reports.looks import default_looks
from ptmc_agents.reports.names import task_title
from ptmc_agents.reports.stats import Estimate
from ptmc_agents.reports.style import Style
from ptmc_agents.reports.tables import Best
from tests.reports.helpers import MORE_PREY, comparison, report, run, table

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("in_tmp")


def styled(text, *words):
    Path("style.toml").write_text(text, encoding="utf-8")
    report("runs", "--style", "style.toml", *words)


def looks_in(figure):
    """Each method's look, which must be the same in the legend and in the first panel."""

    def look(line):
        return line.get_color(), line.get_linestyle(), line.get_marker()

    (legend,) = figure.legends
    handles = list(map(look, legend.legend_handles))
    assert list(map(look, figure.axes[0].lines[: len(handles)])) == handles
    return dict(zip((text.get_text() for text in legend.texts), handles, strict=True))


def test_a_method_keeps_its_look_in_every_figure_and_when_others_are_dropped(drawn):
    folders = [
        run("mappo", 0, [1, 2, 3], "mine", lr=0.1),
        run("mappo", 0, [1, 2, 4]),
        run("qmix", 0, [1, 2, 5], "theirs", lr=0.1),
        run("qmix", 0, [1, 2, 6]),
    ]
    report()
    looks = looks_in(drawn["curves"]())
    assert len(set(looks.values())) == 4
    assert looks == looks_in(drawn["iqm-curves"]()) == looks_in(drawn["profiles"]())
    report(*map(str, folders[2:]))
    assert looks_in(drawn["curves"]()) == {label: looks[label] for label in ("theirs", "qmix")}


def test_no_two_methods_look_alike():
    labels = [f"arm {number}" for number in range(100)] + [
        "mappo",
        "qmix",
        "x alpha_tac=1e-06",
        "y alpha_tac=0",
    ]
    assert len(set(default_looks(labels).values())) == len(labels)


@pytest.mark.parametrize(
    ("task", "title"),
    [
        ("SMACSim-3s_vs_5z-RandomStart-v1", "3s_vs_5z, random start (simulator)"),
        ("SMACv2-zerg_5_vs_5-v1", "zerg_5_vs_5 (StarCraft II)"),
        ("PredatorPrey-10v5-20x20-v0", "Predator-Prey 10v5, 20x20"),
        ("PacMen-v0", "Pac-Men"),
        ("ambush.toml", "ambush"),
        ("rware:rware-tiny-2ag-v2", "rware:rware-tiny-2ag-v2"),
    ],
)
def test_a_task_has_a_readable_title(task, title):
    assert task_title(task) == title


def test_only_a_panel_with_pretraining_mentions_it_and_every_axis_begins_at_0(drawn):
    run("ptmc-mappo", 0, [1, 2], tacit=50)
    run("mappo", 0, [0, 1, 2, 3, 4], env=MORE_PREY)
    report()
    first, second = drawn["curves"]().axes
    assert (first.get_title(), first.get_xlabel()) == ("Predator-Prey 10v5", "steps, pre-training included")
    assert second.get_xlabel() == "steps" and first.get_xlim()[0] == 0
    assert second.lines[0].get_xydata()[0].tolist() == [0, 0]  # an evaluation at step 0 is drawn


STYLE = r"""
width = 3.25
panel_height = 2
font_size = 7

[tasks]
"ptmc/PredatorPrey-10v5-v0" = 'Hunt, $n = 10$'

[[methods]]
label = "mappo"
name = 'MAPPO_1 & $\lambda_t$'
colour = "red"
line = "dotted"
marker = "s"

[[methods]]
label = "vdn"
show = false

[[methods]]
label = "qmx"
"""


def test_a_style_file_names_orders_colours_sizes_and_hides(drawn, capsys):
    run("qmix", 0, [1, 2, 3], "$a$")
    run("vdn", 0, [1, 2, 9])
    run("mappo", 0, [1, 2, 4])
    styled(STYLE)
    figure = drawn["curves"]()
    name = r"MAPPO_1 & $\lambda_t$"
    assert list(looks_in(figure)) == [name, "$a$"] and looks_in(figure)[name] == ("red", ":", "s")
    assert figure.axes[0].get_title() == "Hunt, $n = 10$"
    assert {draw().get_figwidth() for draw in drawn.values()} == {3.25}
    latex = next(Path("out/report_files").glob("*__scores.tex")).read_text().splitlines()
    assert latex[2] == r"task & MAPPO\_1 \& $\lambda_t$ & \$a\$ \\"
    assert latex[4] == r"Hunt, $n = 10$ & \textbf{4.00} & 3.00 \\"
    notes = capsys.readouterr().err
    assert "Left out: vdn" in notes and "unknown label 'qmx'" in notes
    assert '"label":"vdn"' in Path("out/report_files/curves.json").read_text()
    styled(f'others = "hide"\n{STYLE}')
    assert table("final", "method") == [[name]]


def test_only_a_style_files_names_are_typeset(monkeypatch):
    typeset = {}

    def render(picture):
        if picture.name in ("curves", "iqm"):
            figure = picture.draw()
            figure.savefig(f"{picture.name}.png", dpi=100)
            texts = [text for text in figure.findobj(Text) if "$" in text.get_text()]
            typeset[picture.name] = {text.get_text()[:5]: text.get_parse_math() for text in texts}
        return {"png": b""}

    monkeypatch.setattr(figures.Picture, "render", render)
    run("qmix", 0, [1, 2, 3], r"$\nosuch$")
    run("mappo", 0, [1, 2, 4])
    styled(STYLE)
    assert typeset["iqm"] == {"Hunt,": True, "MAPPO": True, r"$\nos": False}
    assert typeset["curves"] == typeset["iqm"] | {"Hunt,": True}
    assert Image.open("curves.png").width == 325


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widht = 3", "did you mean 'width'"),
        ("width = 1", "at least 2"),
        ("format = 2", "upgrade ptmc"),
        ('methods = ["mappo"]', r"methods\[0\].*must be a table"),
        ('[[methods]]\nname = "x"', "missing key 'label'"),
        ('[[methods]]\nlabel = "mappo"\ncolor = "red"', "did you mean 'colour'"),
        ('[[methods]]\nlabel = "mappo"\ncolour = "reddish"', "'colour' must be"),
        ('[[methods]]\nlabel = "mappo"\nline = "dash"', "did you mean 'dashed'"),
        ("[[methods]]\nlabel = 'mappo'\nname = '$\\nosuch$'", "cannot be typeset"),
        ('[[methods]]\nlabel = "mappo"\nname = "$\\tau$"', "single quotes"),
        ('[[methods]]\nlabel = "mappo"\nname = "ours"', "the name 'ours' twice"),
        ('others = "hide"', "hides every method"),
        ('[[suites]]\ntitle = "a"\ntasks = ["x", "ptmc/x"]', "lists 'x' twice"),
    ],
)
def test_a_mistake_in_a_style_file_is_named(text, message, capsys):
    comparison()
    Path("style.toml").write_text(text)
    assert main(["report", "runs", "--style", "style.toml", "--out", "out"]) == 2
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err) and not Path("out").exists()


def test_the_manuals_style_files_are_valid():
    texts = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/reports.md").read_text(), re.S)
    assert texts
    for text in texts:
        Path("style.toml").write_text(text)
        assert Style.load(Path("style.toml")) != Style()


def test_a_declared_suite_pools_a_users_own_maps(drawn, capsys):
    for name, score in (("ridge.toml", 20), ("ford.toml", 60)):
        run("mappo", 0, [0, score], env=f"maps/{name}", env_args={"scenario": {"family": "combat"}})
    styled('[[suites]]\ntitle = "My maps"\ntasks = ["ridge.toml", "ford.toml"]')
    assert table("iqm", "runs", "interquartile mean", suite="My-maps") == [[2, 0.4]]  # by win rate
    assert "not on StarCraft II" in Path("out/report.html").read_text()
    run("mappo", 0, [0, 1], env="ptmc/SMAC-3m-v1")
    Path("style.toml").write_text('[[suites]]\ntitle = "All"\ntasks = ["ridge.toml", "SMAC-3m-v1"]')
    assert main(["report", "runs", "--style", "style.toml"]) == 2
    assert "would pool the simulator with StarCraft II" in capsys.readouterr().err


def test_the_interquartile_mean_over_steps_and_the_profile(drawn):
    for seed, returns in enumerate([[0, 10], [2, 20], [4, 30], [100, 100]]):
        run("mappo", seed, returns)
    report()
    assert drawn["iqm-curves"]().axes[0].lines[0].get_xydata().tolist() == [[300, 3], [400, 25]]
    points = drawn["profiles"]().axes[0].lines[0].get_xydata()
    assert [points[points[:, 0] > level][0, 1] for level in (0, 11, 21, 31, 100)] == [1, 0.75, 0.5, 0.25, 0]


def test_curves_as_csv(drawn):
    comparison()
    report()
    with Path("out/report_files/curves.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4 * 4 + 3
    assert list(rows[4].values())[1:] == ["PredatorPrey-10v5-v0", "ours", "1", "200", "25.0", "20.0", "0.2"]


def with_losses(folder, *losses):
    """Log two losses in each stretch before an evaluation but the first."""
    first, *others = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    rows = [first]
    for row, loss in zip(others, losses, strict=True):
        rows += [{"steps": row["steps"] - 1, "train/loss": loss / 2}, row | {"train/loss": 1.5 * loss}]
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def test_any_logged_key_can_be_the_metric(drawn, capsys):
    with_losses(run("iql", 0, [1, 2, 3]), 0.010, 0.004)
    with_losses(run("qmix", 0, [1, 2, 3]), 0.001, 0.000)
    run("mappo", 0, [1, 2, 3])
    report("runs", "--metric", "train/loss", "--minimise")
    assert drawn["curves"]().axes[0].lines[0].get_xydata().ravel() == pytest.approx([300, 0.01, 400, 0.004])
    assert "Left out: 1 run(s) that do not log train/loss to their end: mappo" in capsys.readouterr().err
    assert "| 0.004 | **0** |" in next(Path("out/report_files").glob("*__scores.md")).read_text()
    assert table("improvement", "method", "probability") == [["qmix", 1]]
    assert table("threshold", "threshold", "median steps") == [[0.002, "inf"], [0.002, 300]]
    shutil.copy("out/report_files/curves.json", ".")
    report("curves.json", "--metric", "train/loss")
    assert table("final", "train/loss") == [[0.004], [0]]
    assert main(["report", "runs", "--metric", "train/los"]) == 2
    assert "did you mean 'train/loss'" in capsys.readouterr().err


def test_a_wide_table_of_scores_continues_below_with_intervals_under_the_means():
    row = ["ridge", Best(2.0, -1.0, 3.0), Estimate(1.0), Estimate(0.5, 0.0, 1.0)]
    lines = ScoreTable("scores", ["task", "a", "b", "a long method"], [row], width=2.0).latex().splitlines()
    assert lines[:7] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"task & a & b \\",
        r"\midrule",
        r"ridge & \textbf{2.00} & 1.00 \\",
        r" & {\scriptsize [$-$1.00, 3.00]} &  \\",
        r"\midrule",
    ]
    assert lines[7:11] == [r" & a long \\", r"task & method \\", r"\midrule", r"ridge & 0.50 \\"]


def test_a_figure_that_pools_tasks_has_a_readable_title(drawn):
    run("mappo", 0, [1, 2], env="ptmc/SMACSim-3m-v1")
    report()
    assert drawn["profiles"]().axes[0].get_title() == "3m (simulator)"
    run("mappo", 0, [1, 2], env="ptmc/SMACSim-8m-v1")
    report()
    assert drawn["iqm-curves"]().axes[0].get_title() == "SMAC (simulator), 2 tasks"


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles(drawn):
    comparison()
    run("qmix", 0, [1, 2], "[x]_1 & 50% #2 ~^\\ $", env=MORE_PREY)
    run("mappo", 0, [1, 2], env=MORE_PREY)
    styled(STYLE)
    tables = "\n\n".join(rf"\input{{{path.as_posix()}}}" for path in Path("out/report_files").glob("*.tex"))
    assert "__scores.tex" in tables
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(f"{preamble}\n{tables}\n\\end{{document}}\n")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
