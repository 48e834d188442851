"""Every file of a study, damaged in every way, through every command that reads it."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from ptmc_agents import pictures, store
from ptmc_agents.cli.main import main
from ptmc_agents.reports import figures
from ptmc_agents.studies import local
from ptmc_agents.studies.jobs import execute
from ptmc_agents.studies.plan import plan
from tests.agents.helpers import ENV, rows
from tests.studies.helpers import sweep, write

pytestmark = [pytest.mark.usefixtures("quick"), pytest.mark.filterwarnings("ignore:pre-training reached")]


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def to_folder(path):
    path.unlink()
    path.mkdir()
    (path / "notes.txt").write_text("mine")


DAMAGES = {
    "deleted": Path.unlink,
    "cut": cut,
    "emptied": lambda path: path.write_bytes(b""),
    "a folder": to_folder,
    "a list": lambda path: path.write_text("[1]\n"),
    "a table": lambda path: path.write_text('{"format": 1, "steps": 128, "eval/return": "x", "label": 5}\n'),
}


@pytest.fixture
def quick(monkeypatch, in_tmp):
    monkeypatch.setattr(local, "Workers", lambda most: local.ThisProcess())
    monkeypatch.setattr(figures.Picture, "render", lambda picture: {"png": b""})
    monkeypatch.setattr(pictures, "MAX_FRAMES", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A study with a complete run, a stopped one, the model that they share, and a model on its own."""
    folder = tmp_path_factory.mktemp("reference")
    with contextlib.chdir(folder):
        arms = [
            {"label": "stopped", "algo": "ptmc-qmix", "settings": {"warm_start": 0}},
            {"label": "alone", "algo": "ptmc-qmix", "pretrain_only": True, "seeds": [1]},
        ]
        settings = {
            "checkpoint_seconds": 0,
            "num_envs": 2,
            "eval_episodes": 1,
            "updates": 1,
            "pretrain_share": 0.1,
        }
        write(settings, algos=["ptmc-qmix"], arms=arms, steps=128, env_args={"episode_limit": 4})
        assert sweep("--index", "0") == sweep("--index", "2") == 0
        complete, stopped, _ = (element.job for element in plan(Path("study.toml"), Path("out")))
        assert execute(stopped, lambda steps: 1 / (steps < 100)).error
    return folder, complete.path, stopped.path


def fresh_copy(reference):
    shutil.rmtree("out", ignore_errors=True)
    shutil.copytree(reference[0], ".", dirs_exist_ok=True)
    return reference[1:]


def ptmc(capsys, *words):
    """The exit status and everything printed. An unexpected exception is raised."""
    try:
        status = main(list(map(str, words)))
    except SystemExit as stop:
        status = stop.code
    return status, "".join(capsys.readouterr())


def faults_after(damage, path, reference, capsys):
    """What the commands get wrong once one file is damaged."""
    runs = fresh_copy(reference)
    DAMAGES[damage](path)
    run = next((run for run in runs if run in path.parents), None)
    mine = [folder / "mine.txt" for folder in Path("out").rglob("*") if folder.is_dir()]
    for file in mine:
        file.write_text("mine")
    commands = [["report", "out", "--out", "report"]]
    if run:
        commands += [["eval", run, "--episodes", "1"], ["watch", run, "--out", "team.gif"]]
    commands.append(["sweep", "study.toml", "--out", "out"])
    if run:
        commands.append(["train", "--resume", run])
    folders = set(Path("out").glob("*/*_seed*[!t]"))
    faults = []
    for command in commands:
        status, printed = ptmc(capsys, *command)
        # Rows of metrics that claim a later evaluation lead to the name of its actor.
        is_named = path.name in printed or (path.name == "metrics.jsonl" and "no such actor" in printed)
        if status and not is_named:
            faults.append(f"{path} {damage}, {command[0]}: {printed}")
        if command[0] == "report" and not status and "2 runs;" not in printed and not is_named:
            faults.append(f"{path} {damage}: a run left the report in silence")
    assert all(file.read_text() == "mine" for file in mine)
    assert set(Path("out").glob("*/*_seed*[!t]")) == folders
    return faults


def files_of(reference):
    files = [path for path in (reference[0] / "out").rglob("*") if path.is_file()]
    return sorted(path.relative_to(reference[0]) for path in files)


@pytest.mark.full
@pytest.mark.parametrize("damage", DAMAGES)
def test_any_damaged_file_is_named_and_nothing_of_the_users_is_lost(damage, reference, capsys):
    faults = [
        fault for path in files_of(reference) for fault in faults_after(damage, path, reference, capsys)
    ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("name", "damage"), [("config.json", "deleted"), ("metrics.jsonl", "cut"), ("study.json", "a table")]
)
def test_a_damaged_file_of_a_complete_run_is_named(name, damage, reference, capsys):
    complete, _ = fresh_copy(reference)
    DAMAGES[damage](complete / name)
    status, printed = ptmc(capsys, "sweep", "study.toml", "--out", "out", "--index", "0")
    assert status == 1 and str(complete / name) in printed
    status, printed = ptmc(capsys, "report", "out")
    assert status == 0 and f"Left out: {complete / name}" in printed


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "config.json"])
def test_a_begun_run_that_lost_a_file_is_left_as_it_is(name, reference, capsys):
    _, stopped = fresh_copy(reference)
    (stopped / name).unlink()
    (stopped / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in stopped.rglob("*") if path.is_file()}
    status, printed = ptmc(capsys, "sweep", "study.toml", "--out", "out")
    assert status == 1 and f"{stopped / name}: no such file" in printed and "move the folder away" in printed
    assert {path: path.read_bytes() for path in before} == before


def test_a_run_killed_before_its_first_checkpoint_begins_again_and_says_so(reference, capsys):
    complete, _ = fresh_copy(reference)
    expected = rows(complete)
    config = (complete / "config.json").read_text().replace(str(reference[0]), "/moved")
    shutil.rmtree(complete)
    complete.mkdir()
    (complete / "config.json").write_text(config)
    (complete / "notes.txt").write_text("mine")
    status, printed = ptmc(capsys, "sweep", "study.toml", "--out", "out", "--index", "0")
    assert status == 0 and "begins from its first step" in printed
    assert rows(complete) == expected and (complete / "notes.txt").exists()


def test_a_run_that_the_sweep_no_longer_recognises_is_named_before_it_is_done_again(reference, capsys):
    complete, stopped = fresh_copy(reference)
    renamed = complete.rename(complete.with_name("earlier_seed0_0123456789ab"))
    cut(renamed / "config.json")
    config = stopped / "config.json"
    config.write_text(config.read_text().replace('"seed": 0', '"seed": 9'))
    _, printed = ptmc(capsys, "sweep", "study.toml", "--out", "out", "--dry-run")
    assert printed.count("begins again in a new folder") == 2
    assert str(renamed / "config.json") in printed and f"{stopped.name}-2" in printed


def test_a_failure_is_shown_even_if_its_error_file_cannot_be_written(reference, capsys):
    _, stopped = fresh_copy(reference)
    cut(stopped / "checkpoint.safetensors")
    Path("out/errors").write_text("mine")
    status, printed = ptmc(capsys, "sweep", "study.toml", "--out", "out")
    assert status == 1 and "checkpoint.safetensors: damaged" in printed and "cannot be written" in printed


@pytest.mark.parametrize(
    "line",
    [
        "sweep study.toml --out file/out",
        "report out --out file/report",
        "report out --out blocked",
        f"watch --env {ENV} --out file/team.gif",
    ],
)
def test_an_unwritable_destination_is_refused_before_the_work(line, reference, capsys, monkeypatch):
    fresh_copy(reference)
    Path("file").touch()
    Path("blocked").mkdir()
    Path("blocked/report_files").touch()
    for work in ("studies.local.execute", "reports.page.render", "pictures._frame"):
        monkeypatch.setattr(f"ptmc_agents.{work}", None)
    status, printed = ptmc(capsys, *line.split())
    assert status == 2 and "cannot write" in printed


@pytest.mark.parametrize("line", ["report out --out made", f"watch --env {ENV} --out made/team.gif"])
def test_a_failed_write_names_its_file_and_keeps_the_earlier_one(line, reference, capsys, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    fresh_copy(reference)
    assert ptmc(capsys, *line.split())[0] == 0
    before = {path: path.read_bytes() for path in Path("made").rglob("*.*")}
    monkeypatch.setattr(store.os, "fsync", full_disk)
    status, printed = ptmc(capsys, *line.split())
    assert status == 1 and "cannot write made/" in printed
    assert {path: path.read_bytes() for path in Path("made").rglob("*.*")} == before
