"""Files written under each format version. They are never made again: a new version adds a folder."""

import json
import shutil
from pathlib import Path

import pytest

import ptmc_agents
from ptmc_agents import store
from ptmc_agents.runs.config import RunConfig
from tests.agents.helpers import rows

STORED = Path(__file__).parent / "stored"


def each(pattern):
    return pytest.mark.parametrize("path", sorted(STORED.glob(pattern)), ids=lambda p: p.name)


def up_to_rounding(row):
    """Each number to five digits. Two are differences of terms of size 1, whose five digits count instead."""
    cancelling = ("train/policy_loss", "train/explained_variance")
    return {
        key: pytest.approx(value, rel=1e-5, abs=1e-5 if key in cancelling else 1e-7)
        for key, value in row.items()
    }


@each("*/stopped/*")
@pytest.mark.filterwarnings("ignore:pre-training reached its cap")
def test_a_stopped_run_resumes(path, tmp_path):
    run = shutil.copytree(path, tmp_path / "run")
    before, budget = rows(run), json.loads((run / "config.json").read_text())["steps"]
    assert before[-1]["steps"] < budget
    saved = store.load(run / "checkpoint.safetensors", "checkpoint")["steps"]
    after = rows(ptmc_agents.resume(run))
    for old, new in zip(before, after[: len(before)], strict=True):
        assert new.pop("phase") == old.pop("phase")
        if old["steps"] > saved:  # an evaluation that is made again measures more than it used to
            new = {key: value for key, value in new.items() if key in old or not key.startswith("eval/")}
        # Rows past the checkpoint are computed again, and another CPU or release rounds differently.
        assert new == (old if old["steps"] <= saved else up_to_rounding(old))
    assert after[-1]["steps"] == budget


@each("*/stopped/*/tacit.safetensors")
def test_a_tacit_model_starts_a_run(path, tmp_path):
    config = json.loads(path.with_name("config.json").read_text())
    network = {name: config["settings"][name] for name in ("network", "width")}
    run = ptmc_agents.train(config["algo"], config["env"], steps=2000, out=tmp_path, tacit=path, **network)
    assert {row["phase"] for row in rows(run)} == {"train"}


@each("*/actors/*")
def test_an_actor_plays_as_it_did(path):
    seen = json.loads((path / "played.json").read_text())
    policy = ptmc_agents.load(path)
    policy.reset(seed=0)
    assert policy.act(seen["obs"], seen["action_mask"]).tolist() == seen["actions"]


@pytest.mark.parametrize("path", sorted(STORED.glob("format-1/stopped/ptmc-*")), ids=lambda p: p.name)
def test_the_first_edition_gives_the_defaults_that_its_runs_were_made_with(path):
    stored = json.loads((path / "config.json").read_text())
    first = RunConfig.create(stored["algo"], stored["env"], 600, 0, {}, {}, edition=1).settings
    assert first["alpha_tac"] == stored["settings"]["alpha_tac"]
    assert RunConfig.load(path / "config.json").settings["pretrain_metric"] == "uncounted"
    assert RunConfig.create(f"{stored['algo']}-plus", stored["env"], 600, 0, {}, {}, edition=1).settings[
        "imitation"
    ]


def test_a_study_of_the_first_edition_keeps_the_presets_that_it_was_made_with():
    first, today = (
        RunConfig.create("cds", "ptmc/PacMen-v0", 600, 0, {}, {}, "cds-pacmen", edition).settings
        for edition in (1, 2)
    )
    assert (first["network"], first["gamma"], first["beta1"], first["model_passes"]) == ("mlp", 0.95, 2, 0)
    assert (today["network"], today["gamma"], today["beta1"], today["model_passes"]) == ("gru", 0.99, 2, 1)
