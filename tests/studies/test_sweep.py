"""Running studies. The quick tests do their jobs in the test's own process."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import ptmc_agents
from ptmc_agents import store
from ptmc_agents.reports import groups
from ptmc_agents.reports.reading import read_sources
from ptmc_agents.runs.folder import RunFolder
from ptmc_agents.studies import computer, local, mirror, node, worker
from ptmc_agents.studies.jobs import execute
from ptmc_agents.studies.plan import plan
from tests.agents.helpers import ENV, rows
from tests.outside.corridor import CORRIDOR
from tests.studies.helpers import HERE, SMALL, finished, stamps, sweep, write

ROOT = Path(__file__).parents[2]
SEARCH_PATH = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:pre-training reached")]


@pytest.fixture
def here(monkeypatch):
    monkeypatch.setattr(local, "Workers", lambda most: local.ThisProcess())


def alone(algo, env=ENV, seed=0, **settings):
    keywords = {"steps": 256, "seed": seed, "env_args": {"episode_limit": 10}} | SMALL | settings
    return ptmc_agents.train(algo, env, out=f"alone/{algo}-{seed}", **keywords)


def after_step_0(run):
    """A run that borrows its tacit model scores an untrained network of its own at step 0."""
    first, *later = rows(run)
    assert first["steps"] == 0 and "eval/return" in first
    return later


def start(*flags, **options):
    command = [sys.executable, "-m", "ptmc_agents", "sweep", "study.toml", "--out", "out", *flags]
    environment = os.environ | {"PYTHONPATH": SEARCH_PATH}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def test_only_what_is_missing_is_done(here, capsys):
    write()
    assert sweep() == 0
    before = stamps("out")
    assert sweep() == 0 and stamps("out") == before
    assert "1 of 1 runs complete (1 already were)" in capsys.readouterr().out
    write(algos=["mappo", "ippo"], seeds=[0, 1])
    assert sweep() == 0 and before.items() < stamps("out").items()
    assert sorted(finished()) == [("ippo", 0), ("ippo", 1), ("mappo", 0), ("mappo", 1)]
    write(algos=None, arms=[{"label": "renamed", "algo": "mappo"}, {"algo": "ippo", "settings": {"lr": 0.1}}])
    assert sweep() == 0 and ("renamed", 0) in finished()
    assert len(list(Path("out/runs").iterdir())) == 5


@pytest.mark.parametrize("algo", ["ptmc-mappo", "ptmc-qmix"])
def test_a_tacit_model_is_shared_and_each_run_is_what_train_gives(algo, here):
    other = "ptmc/PredatorPrey-10v7s3h-v0"
    cold = {"label": "cold", "algo": algo, "settings": {"warm_start": 0}}
    write(algos=[algo], arms=[cold], envs=["ptmc/PredatorPrey-10v5-Miscapture-v0", other])
    assert sweep() == 0
    (model,) = Path("out/tacit").iterdir()
    for run in Path("out/runs").iterdir():
        # A quarter of the budget, then 16 steps less a reset.
        assert after_step_0(run)[0]["steps"] == 64 + 4 * 15
        assert json.loads((run / "study.json").read_text())["tacit_wall_s"] > 0
    assert store.load(model / "tacit.safetensors", "tacit model")["env"] != other
    runs = Path("out/runs").glob("*10v7s3h*")
    (run,) = (run for run in runs if json.loads((run / "study.json").read_text())["label"] == algo)
    assert after_step_0(run) == [row for row in rows(alone(algo, other)) if row["phase"] == "train"]


@pytest.mark.parametrize("algo", ["ptmc-mappo-plus", "ptmc-qmix-plus"])
def test_a_plus_method_is_what_train_gives(algo, here):
    """Its pre-training by RL checks only every 1,000 steps, and so logs fewer checks than updates."""
    settings = {"pretrain_share": 0.9, "rollout_steps": 64, "pretrain_fit_steps": 0}
    write(settings, algos=[algo], steps=2500)
    assert sweep() == 0
    (model,) = Path("out/tacit").iterdir()
    trained = rows(alone(algo, steps=2500, **settings))
    checks = [[row for row in each if "tacit/metric_a" in row] for each in (rows(model), trained)]
    assert [row["steps"] for row in checks[0]] == [row["steps"] for row in checks[1]]
    assert 0 < len(checks[0]) <= 3 < len(rows(model))
    assert after_step_0(finished()[algo, 0]) == [row for row in trained if row["phase"] != "pretrain"]


def test_a_plus_method_with_a_fitted_model_is_what_train_gives(here):
    write({}, algos=["ptmc-mappo-plus"], steps=1500)
    assert sweep() == 0
    trained = [row for row in rows(alone("ptmc-mappo-plus", steps=1500)) if row["phase"] != "pretrain"]
    assert trained[0]["phase"] == "lesson"
    assert after_step_0(finished()["ptmc-mappo-plus", 0]) == trained


def as_format_1(path, **settings):
    """Make a config what the release of edition 1 wrote."""
    config = json.loads(path.read_text())
    for name in ("edition", "fingerprint", "imported"):
        config.pop(name, None)
    for name in ("eval_share", "input_scale", "pretrain_metric", "handover_epsilon", "constraint_scale"):
        config["settings"].pop(name, None)
    config["settings"] |= settings
    path.write_text(json.dumps(config | {"format": 1}))


def test_a_folder_keeps_its_edition(here, capsys):
    write(algos=["ptmc-qmix-plus"], edition=1)
    assert sweep() == 0 and "edition" not in capsys.readouterr().err
    for path in (*Path("out").glob("runs/*/config.json"), *Path("out").glob("tacit/*/recipe.json")):
        as_format_1(path, pretrain_test_steps=1000)  # which it stated, and did not use
    write(algos=["ptmc-qmix-plus"], seeds=[0, 1])
    assert sweep() == 0
    printed = capsys.readouterr()
    assert "2 of 2 runs complete (1 already were)" in printed.out and printed.err.count("edition 1") == 1
    added = RunFolder(finished()["ptmc-qmix-plus", 1]).read_config()
    assert (added.edition, added.settings["handover_epsilon"], added.settings["pretrain_test_steps"]) == (
        1,
        1,
        1,
    )
    (suite,), _ = groups.group(read_sources([Path("out")], []), [])
    assert [len(seeds) for seeds in suite.tasks[0].methods.values()] == [2]

    write(algos=["ptmc-qmix-plus"], edition=2)
    assert sweep() == 0 and "(0 already were)" in capsys.readouterr().out
    (suite,), _ = groups.group(read_sources([Path("out")], []), [])
    assert sorted(len(seeds) for seeds in suite.tasks[0].methods.values()) == [1, 2]
    write(algos=["ptmc-qmix-plus"], seeds=[0, 1])  # of the folder's two editions, it has more in the first
    assert sweep() == 0 and "(2 already were)" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:.*edition 1")
def test_a_begun_run_goes_on_with_the_studys_present_threads(here, monkeypatch):
    monkeypatch.setattr(computer, "given_cpus", lambda: 2)
    settings = {"callback": f"{HERE}:threads", "checkpoint_seconds": 0}
    write(settings, edition=1)
    job = plan(Path("study.toml"), Path("out"))[0].job
    assert execute(job, lambda steps: 1 / (steps < 200)).error
    as_format_1(job.folder.config)
    write(settings | {"threads": 2})
    assert sweep() == 0 and list(Path("out/runs").iterdir()) == [job.path]
    threads = {row["steps"]: row["user/threads"] for row in rows(job.path) if "user/threads" in row}
    assert threads == {0: 1, 128: 1, 256: 2}


@pytest.mark.parametrize("also_signalled", [False, True])
def test_a_worker_checkpoints_when_its_pipe_is_closed(also_signalled, monkeypatch):
    """No signal has to come from outside, as on Windows none can. One from Slurm does no harm."""
    write({"checkpoint_seconds": 1000}, steps=1000)
    job = plan(Path("study.toml"), Path("out"))[0].job
    ours, theirs = multiprocessing.Pipe(duplex=False)

    def send(steps):
        if steps > 100:
            ours.close()
            if also_signalled:
                signal.raise_signal(signal.SIGTERM)
        theirs.send(steps)

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: None)
    try:
        worker.prepare(SimpleNamespace(send=send))
        with pytest.raises(SystemExit):
            worker.do(job)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert 100 < store.load(job.folder.checkpoint, "checkpoint")["steps"] == rows(job.path)[-1]["steps"] < 200


def test_runs_that_do_not_fit_in_memory_together_take_turns(monkeypatch):
    write(seeds=[0, 1])
    first, second = (element.job for element in plan(Path("study.toml"), Path("out")))
    monkeypatch.setattr(local, "given_cpus", lambda: 2)
    pool = local.Workers(None)
    pool._busy["slot"] = first, None
    size = sum(need.size for need in first.config.memory_needs)
    for runs_that_fit in (1.5, 2.5):
        monkeypatch.setattr("psutil.virtual_memory", lambda n=runs_that_fit: SimpleNamespace(total=n * size))
        assert pool.has_room(second) == (runs_that_fit > 2)


@pytest.mark.parametrize(("device", "there"), [("cuda:1", "cuda"), ("cuda", "cuda"), ("cpu", "cpu")])
def test_on_a_node_a_run_uses_the_one_gpu_that_ray_shows_it(device, there):
    write({"device": device})
    job = plan(Path("study.toml"), Path("out"))[0].job
    assert node.placed(job, Path("node")).config.settings["device"] == there
    assert node.uses_gpu(job) == (there == "cuda")


def test_what_bears_on_pretraining_gets_its_own_model():
    arms = [
        {"label": "prey", "env_args": {"stags": 1}},
        {"label": "gate", "settings": {"gate": "always", "lr": 0.1}},
        {"label": "grid", "env_args": {"width": 7}},
        {"label": "prior", "prior": "tests.outside.test_priors:Huddle"},
        {"label": "rate", "settings": {"pretrain_lr": 0.1}},
        {"label": "network", "settings": {"width": 4}},
        {"label": "cap", "steps": 300},
    ]
    write(algos=["ptmc-mappo"], arms=[{"algo": "ptmc-mappo"} | arm for arm in arms])
    models = [element.job.needs for element in plan(Path("study.toml"), Path("out"))]
    assert [models.index(model) for model in models] == [0, 0, 0, 3, 4, 5, 6, 7]


def test_a_failed_run_is_reported_and_later_goes_on_from_its_checkpoint(here, capsys):
    settings = {"callback": f"{HERE}:fails_while_told", "checkpoint_seconds": 0}
    write(algos=None, arms=[{"algo": "qmix", "settings": settings}, {"algo": "mappo"}])
    Path("fail").touch()
    assert sweep() == 1 and list(finished()) == [("mappo", 0)]
    printed, (error,) = capsys.readouterr(), Path("out/errors").iterdir()
    assert "FAILED: RuntimeError: told to" in printed.err and f"failed: qmix on {ENV}, seed 0" in printed.out
    assert "in fails_while_told" in error.read_text()
    first_actor = min(stamps(next(Path("out/runs").glob("qmix*/actors"))).items())
    Path("fail").unlink()
    assert sweep() == 0 and not error.exists()
    assert first_actor in stamps("out").items()
    assert rows(finished()["qmix", 0]) == rows(alone("qmix"))


def test_the_runs_of_a_failed_tacit_model_fail(here, monkeypatch, capsys):
    monkeypatch.setattr("ptmc_agents.studies.jobs.pretrain_alone", lambda *args: 1 / 0)
    write(algos=["ptmc-mappo", "mappo"])
    assert sweep() == 1 and list(finished()) == [("mappo", 0)]
    assert "FAILED: its tacit model failed" in capsys.readouterr().err


def test_an_index_does_its_own_run_and_leaves_one_that_is_under_way(capsys):
    write(algos=["mappo", "ptmc-mappo"], seeds=[4, 5])
    assert sweep("--index", "3") == 0 and list(finished()) == [("ptmc-mappo", 5)]
    with plan(Path("study.toml"), Path("out"))[0].job.folder.locked():
        assert sweep("--index", "0") == 1
    assert "being trained by another process" in capsys.readouterr().err


def test_a_users_algorithm_environment_and_prior_run_in_workers_that_may_die(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples" / "own_algorithm")
    arms = [
        {"algo": "mappo", "settings": {"callback": f"{HERE}:dies"}},
        {"algo": "ippo", "settings": {"callback": f"{HERE}:exits"}},
        {"algo": "weighted:Weighted", "settings": {"ptmc": True}, "grid": {"temperature": [1, 2]}},
    ]
    prior = "tests.outside.test_priors:Together"
    write(algos=None, arms=arms, envs=[CORRIDOR], prior=prior, env_args={"max_cycles": 5})
    assert sweep("--jobs", "1") == 1
    printed = capsys.readouterr().err
    assert "FAILED: its process was killed by signal 9" in printed and "FAILED: SystemExit: enough" in printed
    assert "pre-training reached its cap" in printed and not multiprocessing.active_children()
    assert sorted(finished()) == [(f"weighted:Weighted temperature={t}", 0) for t in (1, 2)]
    same = alone(
        "weighted:Weighted", CORRIDOR, prior=prior, env_args={"max_cycles": 5}, ptmc=True, temperature=2
    )
    run = finished()["weighted:Weighted temperature=2", 0]
    assert after_step_0(run) == [row for row in rows(same) if row["phase"] == "train"]
    assert store.load(run / "tacit.safetensors", "tacit model")["prior"] == prior


def test_a_mirror_taken_at_any_checkpoint_resumes_exactly():
    write({"checkpoint_seconds": 0, "replay_steps": 128}, algos=["qmix"])
    job = plan(Path("study.toml"), Path("out"))[0].job
    source, copies = mirror.Source(job.path), []

    def tell(event):
        if source.has_new_checkpoint():
            mirror.apply(source.changes(), Path("mirror"))
            copies.append(shutil.copytree("mirror", f"copy-{event}"))

    assert not execute(job, tell).error
    last = source.changes()
    assert "config.json" not in last.written
    Path("mirror/notes.txt").write_text("mine")
    mirror.apply(last, Path("mirror"))
    assert Path("mirror/notes.txt").read_text() == "mine"
    assert not RunFolder("mirror").replay.exists() and len(copies) == 5  # one before each rollout
    for copy in ("mirror", copies[0], copies[-1]):
        assert rows(ptmc_agents.resume(copy)) == rows(job.path)


@pytest.mark.full
def test_elements_of_an_array_share_one_tacit_model_and_keep_to_their_cpus():
    cold = {"label": "cold", "algo": "ptmc-mappo", "settings": {"warm_start": 0}}
    write({"callback": f"{HERE}:whereabouts"}, algos=["ptmc-mappo"], arms=[cold], steps=4000)
    cpus = sorted(os.sched_getaffinity(0))
    elements = [
        start("--index", str(i), preexec_fn=lambda i=i: os.sched_setaffinity(0, {cpus[-i]})) for i in (0, 1)
    ]
    printed = "".join(element.communicate()[1] for element in elements)
    assert [element.returncode for element in elements] == [0, 0]
    assert printed.count("pre-training reached its cap") == 1
    last = [rows(run)[-1] for run in finished().values()]
    assert {(row["user/pid"], row["user/cpus"]) for row in last} == {(e.pid, 1) for e in elements}


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_sweep_leaves_no_worker_and_goes_on_exactly(number, here):
    write(steps=3000)
    process = start(start_new_session=True)
    while not any(path.stat().st_size for path in Path("out").glob("runs/*/metrics.jsonl")):
        assert process.poll() is None
        time.sleep(0.05)
    (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
    printed = process.communicate()[1]  # which returns only once the worker has closed the pipe too
    assert not finished() and "Traceback" not in printed
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and "the same command continues" in printed
    assert store.load(next(Path("out").glob("runs/*/checkpoint.safetensors")), "checkpoint")["steps"] > 0
    assert sweep() == 0
    assert rows(finished()["mappo", 0]) == rows(alone("mappo", steps=3000))
