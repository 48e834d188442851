"""Study files: what they expand to, their mistakes, and those in benchmarks/studies."""

import dataclasses
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ptmc_agents.algorithms.mappo import Mappo
from ptmc_agents.cli.sweep_progress import Estimate
from ptmc_agents.reports import curves
from ptmc_agents.studies import identity, schedule
from ptmc_agents.studies.plan import plan
from ptmc_envs.schema import field
from tests.agents.helpers import ENV
from tests.studies.helpers import HERE, sweep, write

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "stored" / "format-1"
pytestmark = pytest.mark.usefixtures("in_tmp")


def planned(study="study.toml", out="out"):
    return plan(Path(study), Path(out))


def test_arms_lay_their_own_keys_over_the_top():
    arms = [
        {"label": "paper", "algo": "qmix", "preset": "pymarl2", "settings": {"lr": 0.5}, "seeds": [2]},
        {"algo": "ippo", "steps": 99, "grid": {"lr": [0.3], "env_args": {"stags": [1, 2]}}, "seeds": [1]},
    ]
    write(seeds=[1, 2], grid={"lr": [0.1, 0.2]}, arms=arms)
    found = [(e.label, e.job.config) for e in planned()]
    assert [(label, c.seed, c.steps, c.settings["lr"], c.env_args.get("stags")) for label, c in found] == [
        ("mappo lr=0.1", 1, 256, 0.1, None),
        ("mappo lr=0.2", 1, 256, 0.2, None),
        ("ippo stags=1", 1, 99, 0.3, 1),
        ("ippo stags=2", 1, 99, 0.3, 2),
        ("mappo lr=0.1", 2, 256, 0.1, None),
        ("mappo lr=0.2", 2, 256, 0.2, None),
        ("paper", 2, 256, 0.5, None),
    ]
    assert [found[-1][1].settings[name] for name in ("batch_chunks", "num_envs")] == [128, 4]


def test_presets_compose_and_the_later_wins():
    def settings(preset):
        write(algos=["qmix"], preset=preset)
        return planned()[0].job.config.settings

    assert settings(["pymarl", "pymarl2"]) == settings("pymarl, pymarl2")
    batches = [settings(order)["batch_chunks"] for order in (["pymarl", "pymarl2"], ["pymarl2", "pymarl"])]
    assert batches == [128, 32]


def test_an_id_without_a_version_is_the_newest():
    write(envs=["ptmc/SMACSim-3m", "ptmc/SMACSim-3m-v1", "ptmc/SMACSim-3m-v0"])
    assert [element.job.config.env for element in planned()] == ["ptmc/SMACSim-3m-v1", "ptmc/SMACSim-3m-v0"]


def test_a_run_is_known_by_its_rules_and_not_by_its_hardware():
    write(algos=["ptmc-mappo"], envs=["ptmc/SMACSim-3m-v0"])
    config = planned()[0].job.config
    assert config.fingerprint
    elsewhere = dataclasses.replace(config, settings=config.settings | {"device": "cuda", "threads": 4})
    from_format_1 = dataclasses.replace(config, fingerprint="")
    other_units = dataclasses.replace(config, fingerprint="0123456789abcdef")
    for key in (identity.run_key, identity.tacit_key):
        assert key(config) == key(elsewhere) == key(from_format_1) != key(other_units)


def test_an_outside_task_gets_its_own_scenario_keyword_unchanged():
    write(envs=[f"{HERE}:with_scenario"], env_args={"scenario": "rush_hour"})
    assert "rush_hour" in planned()[0].job.config.env_args.values()


def test_a_dry_run_lists_each_run_once_and_writes_nothing(capsys):
    same = {"label": "same", "algo": "mappo", "settings": {"clip": 0.2, "checkpoint_seconds": 1}}
    cold = {"label": "cold", "algo": "ptmc-mappo", "settings": {"warm_start": 0}}
    write(algos=["mappo", "ptmc-mappo"], seeds=[3, 4], arms=[same, cold])
    assert sweep("--dry-run") == 0
    _, *lines, total = capsys.readouterr().out.splitlines()
    assert lines[4].split()[:6] == ["4", "new", "ptmc-mappo", ENV, "4", "256"]
    assert total == "6 runs; to do: 6, with 1,536 steps and 2 tacit models"
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 1}, "unknown key 'seed'; did you mean 'seeds'"),
        ({"format": 3}, "'format' is 3 .* upgrade"),
        ({"edition": 99}, "'edition' must be at most"),
        ({"settings": {"edition": 1}}, "move 'edition' above"),
        ({"preset": ["mappo-paper", 1]}, "'preset' must be text"),
        ({"settings": {"num_envs": 4096, "rollout_steps": 100, "width": 512}}, "GiB of memory.*'num_envs'"),
        ({"algos": None}, "missing key 'algos'"),
        ({"steps": None}, "missing key 'steps'"),
        ({"steps": "5k"}, "'steps' must be a whole number, not '5k'"),
        ({"seeds": 5}, "'seeds' must be a list"),
        ({"seeds": [1, 1.0]}, "'seeds' lists 1 twice"),
        ({"seeds": [1, -1]}, r"'seeds\[1\]' must be at least 0"),
        ({"seeds": list(range(5001)), "grid": {"lr": [1, 2]}}, "over the limit of 10,000 runs"),
        ({"algos": ["mappo", "qmx"]}, r"algos\[1\]: unknown algorithm 'qmx'; did you mean 'qmix'"),
        ({"envs": [ENV, "ptmc/PacMan-v0"]}, "'envs': unknown environment 'ptmc/PacMan-v0'"),
        ({"algos": ["mappo", "qmix"], "settings": {"clip": 0.1}}, r"algos\[1\].*'clip' does not apply"),
        ({"settings": {"steps": 5}}, r"move 'steps' above the \[settings\] line"),
        ({"settings": {"device": "gpu"}}, "'device' must be"),
        ({"settings": {"device": "cuda:99"}}, "'cuda:99' cannot be used"),
        ({"settings": {"threads": 1000}}, "'threads' is 1000, but this process was given"),
        ({"settings": {"callback": "no:where"}}, "cannot import callback"),
        ({"settings": {"encoder": "torch.nn:Identity"}}, "must map"),
        ({"grid": {"gamma": 0.9}}, "'grid.gamma' must be a list"),
        ({"grid": {"gamma": [0.9, 2]}}, r"gamma=2\).*'gamma' must be at most 1"),
        ({"grid": {"width": [8, 9]}}, "'width' has both one value and a grid"),
        ({"arms": {"algo": "qmix"}}, r"begin each arm with \[\[arms\]\]"),
        ({"arms": [{"label": "x"}]}, r"arms\[0\]: missing key 'algo'"),
        ({"arms": [{"algo": "qmix", "settings": {"gama": 1}}]}, r"arms\[0\].*unknown setting 'gama'"),
        ({"arms": [{"algo": "qmix", "preset": "pymar"}]}, r"arms\[0\].*unknown preset"),
        ({"arms": [{"algo": "qmix", "label": " "}]}, "'label' must be 1 to 100"),
        ({"arms": [{"algo": "mappo", "settings": {"lr": 1}}]}, r"algos\[0\] is also called 'mappo'"),
        ({"algos": ["ptmc-qmix"], "envs": ["ptmc/PacMen-v0"]}, "prior"),
        ({"pretrain_only": True}, "'pretrain_only' needs a tacit model"),
    ],
)
def test_a_mistake_is_named_before_any_run(keys, message, capsys, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**33))
    write(**keys)
    assert sweep() == 2
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--index 1", "at most 0"), ("--index 0 --ray local", "neither"), ("--jobs 0", "at least 1")],
)
def test_a_wrong_flag_is_named(flags, message, capsys):
    write()
    assert sweep(*flags.split()) == 2 and message in capsys.readouterr().err


def test_slurms_share_of_the_cpus_is_kept_to(monkeypatch, capsys):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    write({"threads": 2})
    assert sweep("--index", "0") == 2 and "given 1 CPU" in capsys.readouterr().err


def test_a_scenario_is_found_beside_the_study_and_known_by_its_fields():
    write(envs=["mine.toml"])
    Path("there").mkdir()
    study = Path("study.toml").rename("there/study.toml")
    text = 'family = "predator_prey"\nwidth = 5\nheight = 5\npredators = 2\nstags = 1\n'
    folders = []
    for content in (text, f"# a remark\n{text}sight = 3\n", f"{text}sight = 2\n"):
        Path("there/mine.toml").write_text(content)
        folders.append(planned(study)[0].job.path)
    assert folders[0] == folders[1] != folders[2]


@pytest.mark.filterwarnings("ignore:.*edition 1")
def test_a_stored_study_is_still_complete():
    assert [(e.label, e.job.done) for e in planned(STORED / "study.toml", STORED)] == [
        ("mappo", True),
        ("w/o Constr.", True),
        ("pre-training", True),
    ]
    shutil.copytree(STORED, "out")
    shutil.copy(STORED / "study.toml", ".")
    assert sweep() == 0


def test_a_stored_study_file_of_format_2_still_means_the_same():
    (element,) = planned(STORED.with_name("format-2") / "study.toml")
    config = element.job.config
    assert (config.edition, config.preset, config.settings["batch_chunks"]) == (1, "pymarl,pymarl2", 128)


@pytest.mark.parametrize(("name", "default", "missing"), [("novelty", 0.5, 0), ("clip", 0.3, 2)])
@pytest.mark.filterwarnings("ignore:.*edition 1")
def test_a_new_setting_keeps_the_runs_and_a_new_default_does_not(name, default, missing, monkeypatch):
    later = dataclasses.make_dataclass(
        "Later", [(name, float, field(default))], bases=(Mappo.settings_type,), frozen=True
    )
    monkeypatch.setattr(Mappo, "settings_type", later)
    Path("study.toml").write_text((STORED / "study.toml").read_text().replace("clip = 0.2\n", ""))
    assert len(schedule.missing(planned(out=STORED))) == missing


def test_the_time_left_follows_the_pace_of_this_sweep():
    estimate = Estimate({"resumed": 1000, "next": 1000})
    estimate.advance("resumed", 600, now=50)
    assert "not yet known" in estimate.text(50)
    estimate.advance("resumed", 800, now=60)
    assert estimate.text(60) == "about 0:01:00 left"  # 1,200 steps at 20 a second
    estimate.end("resumed")
    assert estimate.text(60) == "about 0:00:50 left"


def task_made_once(env, env_args):
    """A combat map is slow to load, and these studies name each many times."""
    return identity.task_for(env, env_args)


M = 1_000_000
SHIPPED = {  # runs, tacit models, steps
    "pacmen-cds": (3, 0, M / 2),
    "figure-04": (7 * 6 * 5, 60, 6 * M),
    "figure-05": (7 * 4 * 5, 10, M / 2),
    "figure-06": (4 * 5, 5, 6 * M),
    "figure-07-23-24": (2 * 5, 5, 10 * M),
    "figure-11-table-3": (2 * 3 * 10, 60, 6 * M),
    "figure-12": (2 * 10, 20, M / 2),
    "figure-13": (3 * 4 * 5, 5, M / 2),
    "figure-14": (4 * 4 * 5, 5, M / 2),
    "figure-15": (4 * 4 * 5, 5, M / 2),
    "figure-16": (4 * 3 * 5, 15, 6 * M),
    "figure-17": (3 * 3 * 5, 15, 6 * M),
    "figure-18": (7 * 3 * 5, 30, 6 * M),
    "figure-19": (4 * 3 * 5, 15, 6 * M),
    "figure-20": (4 * 3 * 5, 5, M / 2),
    "figure-21": (7 * 3 * 5, 15, 6 * M),
    "figure-22": (7 * 3 * 5, 5, M / 2),
    "figure-25-26": (2 * 5, 5, 10 * M),
    "figure-27-28": (2 * 5, 5, 10 * M),
    "happo-coma": (3 * 2 * 3, 0, M / 2),
    "paper-1-predator-prey": (2 * 3, 3, M / 2),
    "paper-2-combat": (2 * 3, 3, 6 * M),
    "prior-1-predator-prey": (8 * 3 * 3, 4 * 3, 150_000),
    "prior-2-small-battles": (4 * 2 * 3, 2 * 2 * 3, 200_000),
    "prior-3-protoss": (4 * 3, 2 * 3, 400_000),
    "prior-4-corridor": (3 * 3, 2 * 3, 300_000),
    "prior-5-6h-vs-8z": (3 * 3, 2 * 3, 600_000),
    "prior-6-parts": (9 * 3, 3, 150_000),
    "prior-7-protoss-seeds": (2 * 11, 11, 240_000),
    "prior-8-qmix-combat": (2 * 3, 3, 200_000),
    "units-1-predator-prey": (2 * 5, 0, 200_000),
    "units-2-small-maps": (2 * 3 * 3 + 3 + 3, 0, 300_000),
    "units-3-smacv2": (3 * 3 + 1, 0, 2 * M),
    "units-4-hard-maps": (3 + 1, 0, 800_000),
    "units-5-hardest-maps": (2 + 1, 0, 2 * M),
    "units-6-every-method": (15 * 2 * 2, 4 * 2 * 2, 40_000),
}


@pytest.mark.parametrize("study", sorted((ROOT / "benchmarks/studies").glob("*.toml")), ids=lambda p: p.stem)
def test_a_shipped_study_has_its_runs_on_seeds_that_were_not_tuned_on(study, monkeypatch):
    monkeypatch.setattr("ptmc_agents.runs.config.task_of", task_made_once)
    elements = planned(study)
    models = sum(job.is_tacit for job in schedule.missing(elements))
    assert (len(elements), models, *{e.job.config.steps for e in elements}) == SHIPPED[study.stem]
    assert min(element.job.config.seed for element in elements) == 5


@pytest.mark.parametrize("path", sorted((ROOT / "benchmarks/curves").glob("*.json")), ids=lambda p: p.stem)
def test_shipped_curves_are_all_the_runs_that_their_study_makes_today(path, monkeypatch):
    """Their study files pin the edition that they were measured with, so a user's runs of them pool."""
    monkeypatch.setattr("ptmc_agents.runs.config.task_of", task_made_once)
    today = {}
    for element in planned(ROOT / "benchmarks/studies" / f"{path.stem}.toml"):
        c = element.job.config
        settings = identity.effective(c.settings)
        assert c.edition > 1 or settings.get("pretrain_test_steps", 1) == 1
        today[element.label, c.env, c.seed] = (c.algo, c.env_args, c.steps, settings)
    runs = [(result.setup, result.seed) for result in curves.load(path)]
    assert not any(setup.given for setup, _ in runs)
    assert {(s.label, s.env, seed): (s.algo, s.env_args, s.budget, s.settings) for s, seed in runs} == today


def test_the_manuals_study_files_are_valid():
    for page in ("studies.md", "your-algorithm.md"):
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(ROOT / "examples/own_algorithm")
            for text in re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
                Path("study.toml").write_text(text)
                assert planned()


def test_networks_that_differ_only_by_default_are_warned_of(recwarn):
    write(algos=["mappo", "mat"], settings={"network": "mlp"})
    planned()
    assert not recwarn
    write(algos=["mappo", "mat"], settings={})
    with pytest.warns(UserWarning, match="'mappo' has the network units .* and 'mat' has mlp"):
        planned()
