"""What a sweep does once a plug-in's source or the study's budget has changed."""

import importlib
import json
import sys
from pathlib import Path

import pytest

import ptmc_agents
from ptmc_agents.reports.plugin_versions import with_versions_apart
from ptmc_agents.reports.reading import read_sources
from ptmc_agents.runs.config import RunConfig
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.runs.plugin_code import digest_of
from ptmc_agents.studies import local
from ptmc_agents.studies.jobs import execute
from ptmc_agents.studies.plan import plan
from tests.agents.helpers import rows
from tests.outside.corridor import CORRIDOR
from tests.studies.helpers import HERE, finished, stamps, sweep, write

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:pre-training reached")]
ALGORITHM = "from ptmc_agents.extend import Mappo\nimport own_loss\nclass Mine(Mappo):\n    pass\n"
LOGGER = """
class Printer:
    def __init__(self, run): self.group = run.group
    def log(self, row): print(self.group, "at", row["steps"])
    def close(self): pass
"""
PRIOR = "from tests.outside.test_priors import Huddle\nclass Near(Huddle):\n    spread = %d\n"


@pytest.fixture(autouse=True)
def here(monkeypatch):
    monkeypatch.setattr(local, "Workers", lambda most: local.ThisProcess())


@pytest.fixture
def edit(in_tmp, monkeypatch):
    """Writes modules, and leaves them as a new process would find them."""
    monkeypatch.syspath_prepend(in_tmp)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write_modules(**sources):
        for name, source in sources.items():
            path = Path(f"{name.replace('.', '/')}.py")
            path.parent.mkdir(exist_ok=True)
            path.write_text(source)
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]
        importlib.invalidate_caches()

    yield write_modules
    write_modules()


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*") if path.stat().st_size
    }


def test_a_digest_follows_the_users_imports_and_only_what_they_mean(edit):
    method = "import numpy\nraise SystemExit\ndef f():\n    from . import loss\n"
    edit(
        **{
            "own_pkg.__init__": "raise SystemExit",
            "own_pkg.method": method,
            "own_pkg.loss": "def g(): return 1",
        }
    )
    first = digest_of("own_pkg.method")
    edit(**{"own_pkg.loss": 'def g():\n    "Said."\n    return (1)  # and more\n', "own_pkg.other": "x = 1"})
    assert digest_of("own_pkg.method") == first != ""
    digests = {first}
    for body in ("2", "1.0", "True", "None", "0", "[1]", "[[1]]", "[1], []", "[], [1]"):
        edit(**{"own_pkg.loss": f"def g(): return {body}"})
        digests.add(digest_of("own_pkg.method"))
    assert len(digests) == 10
    assert digest_of("own_pkg.absent") == digest_of("ptmc_agents.extend") == ""


def test_a_process_reports_the_source_that_it_imported(edit):
    edit(own_loss="WEIGHT = 1")
    module = importlib.import_module("own_loss")
    first = digest_of("own_loss")
    Path("own_loss.py").write_text("WEIGHT = 2")
    assert digest_of("own_loss") == first
    importlib.reload(module)
    assert digest_of("own_loss") != first


def test_every_kind_of_plug_in_is_recorded(edit):
    edit(own_method=ALGORITHM, own_loss="")
    settings = dict.fromkeys(("network", "encoder", "callback"), f"{HERE}:threads")
    prior = {"prior": "tests.outside.test_priors:Together"}
    config = RunConfig.create("own_method:Mine", CORRIDOR, 100, 0, prior, settings)
    assert sorted(config.code) == ["algorithm", "callback", "encoder", "environment", "network", "prior"]
    assert RunConfig.create("mappo", "ptmc/PredatorPrey-10v5", 100, 0, {}, {}).code == {}


def test_stale_runs_are_named_and_on_request_redone_with_nothing_lost(edit, capsys):
    edit(own_method=ALGORITHM, own_loss="WEIGHT = 1")
    write(algos=["own_method:Mine", "ippo"], steps=64)
    assert sweep() == 0 and "stale" not in capsys.readouterr().out
    run = finished()["own_method:Mine", 0]
    (run / "notes.txt").write_text("mine")
    held = contents(run)
    before = stamps("out")
    edit(own_loss="WEIGHT = 2")
    assert sweep("--dry-run") == 0 and capsys.readouterr().out.count(" stale ") == 1
    assert sweep() == 0 and stamps("out") == before
    printed = capsys.readouterr().out
    assert "stale: own_method:Mine on" in printed and "(2 already were); 1 stale" in printed
    notes = []
    with_versions_apart(read_sources([Path("out")], notes), notes)
    assert [note[:15] for note in notes] == ["Stale: 1 run(s)"]

    assert sweep("--redo-stale") == 0 and capsys.readouterr().out.count("(1 already were)\n") == 1
    assert contents(Path("out/superseded/runs", run.name)) == held and not (run / "notes.txt").exists()
    notes = []
    assert len(with_versions_apart(read_sources([Path("out")], notes), notes)) == 2
    assert len(notes) == 1 and "set aside" in notes[0]


def test_a_run_that_goes_on_with_another_source_stays_stale(edit, capsys):
    edit(own_method=ALGORITHM, own_loss="WEIGHT = 1")
    write({"checkpoint_seconds": 0}, algos=["own_method:Mine"])
    job = plan(Path("study.toml"), Path("out"))[0].job
    assert execute(job, lambda steps: 1 / (steps < 100)).error
    edit(own_loss="WEIGHT = 2")
    assert sweep() == 0 and "1 stale" in capsys.readouterr().out
    edit(own_loss="WEIGHT = 1")
    assert sweep() == 0 and "1 stale" in capsys.readouterr().out


def test_a_tacit_model_is_redone_only_for_what_shaped_it_and_passes_its_staleness_on(edit, capsys):
    edit(own_method=ALGORITHM, own_loss="WEIGHT = 1", own_prior=PRIOR % 1)
    keys = {"prior": "own_prior:Near", "steps": 128, "algos": ["own_method:Mine"]}
    write({"ptmc": True}, **keys)
    assert sweep() == 0
    edit(own_loss="WEIGHT = 2")
    assert sweep("--redo-stale") == 0 and not Path("out/superseded/tacit").exists()
    edit(own_prior=PRIOR % 2)
    write({"ptmc": True, "lr": 0.1}, **keys)  # a new run, from the old model
    assert sweep() == 0 and "the source of its prior has changed" in capsys.readouterr().out
    assert sweep("--redo-stale") == 0 and "stale" not in capsys.readouterr().out.split("runs complete")[1]
    assert len(list(Path("out/superseded/tacit").iterdir())) == 1


@pytest.mark.parametrize("algo", ["qmix", "ptmc-mappo"])
def test_a_raised_budget_goes_on_from_a_copy_as_resume_would(algo, capsys):
    write(algos=[algo], steps=128)
    assert sweep() == 0
    shorter = finished()[algo, 0]
    (shorter / "wandb-id.txt").write_text("its own")
    held = contents(shorter)
    write(algos=[algo], steps=256)
    assert sweep("--dry-run") == 0 and " extendable " in capsys.readouterr().out
    assert sweep("--extend") == 0 and contents(shorter) == held
    assert sweep() == 0 and "(1 already were)" in capsys.readouterr().out
    (longer,) = set(Path("out/runs").iterdir()) - {shorter}
    assert not (longer / "wandb-id.txt").exists()
    assert len(list(Path("out").glob("tacit/*"))) == (algo == "ptmc-mappo")
    seconds = [json.loads((run / "study.json").read_text())["tacit_wall_s"] for run in (shorter, longer)]
    assert seconds[0] == seconds[1]
    assert rows(longer) == rows(ptmc_agents.resume(shorter, steps=256)) and rows(longer)[-1]["steps"] == 256


@pytest.mark.full
def test_without_the_flag_a_raised_budget_begins_anew_and_the_flag_can_still_follow(capsys):
    write(steps=192)
    assert sweep() == 0
    write({"checkpoint_seconds": 0}, steps=256, seeds=[0, 1])
    job = plan(Path("study.toml"), Path("out"))[0].job
    assert execute(job, lambda steps: 1 / (steps < 100)).error
    assert sweep("--extend", "--index", "0") == 0 and Path("out/superseded/runs", job.path.name).is_dir()
    assert job.folder.read_config().earlier_budgets == [192]
    write(steps=320)
    assert sweep() == 0 and "--extend would go on" in capsys.readouterr().err
    configs = [RunFolder(run).read_config() for run in Path("out/runs").iterdir()]
    assert sorted((c.steps, c.earlier_budgets) for c in configs) == [(192, []), (256, [192]), (320, [])]


def test_a_logger_groups_the_runs_under_the_study_and_is_no_part_of_them(edit, capsys):
    edit(own_logger=LOGGER)
    write(steps=64)
    assert sweep("--logger", "wand") == 2 and "did you mean 'wandb'" in capsys.readouterr().err
    assert sweep("--logger", "own_logger:Printer") == 0 and "study at 64" in capsys.readouterr().out
    assert sweep() == 0 and "(1 already were)" in capsys.readouterr().out
