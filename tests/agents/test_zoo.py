"""The shipped policies, and the script that adds one."""

import dataclasses
import json
import math
import re
import shlex
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import ptmc_agents
import ptmc_envs
from benchmarks import add_to_zoo
from ptmc_agents.algorithms.ptmc.model import TacitModel
from ptmc_agents.cli.main import main
from ptmc_agents.runs import zoo
from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import InputError
from tests.agents.helpers import ENV, quick, rows

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")
EASY = {"stags": 0, "hares": 1, "episode_limit": 8}  # which an untrained team wins more often than not
SMALL = {"steps": 200, "network": "mlp", "width": 8, "num_envs": 4, "rollout_steps": 8, "env_args": EASY}


def test_the_zoo_is_within_its_limit_and_all_in_the_wheel():
    assert add_to_zoo.size_of(zoo.ROOT) <= 5_000_000
    packed = {Path(file.path) for file in WheelBuilder(str(zoo.ROOT.parents[1])).recurse_included_files()}
    assert {Path(zoo.__file__), *filter(Path.is_file, zoo.ROOT.rglob("*"))} <= packed


@pytest.mark.parametrize("episodes", [8, pytest.param(200, marks=pytest.mark.full)])
def test_each_shipped_policy_scores_what_its_card_says(episodes):
    if not zoo.cards():
        pytest.skip("this build ships none")
    for card in zoo.cards():
        name = zoo.PREFIX + card.name
        if card.kind == "actor":
            scores = ptmc_agents.evaluate(name, episodes=episodes)
        else:
            model = TacitModel.load(zoo.find(name, "tacit") / zoo.TACIT_FILE)
            scores = ptmc_agents.evaluate(model.policy, env=card.env, episodes=episodes)
        assert card.scores["episodes"] == 500
        error = card.scores["return_se"] * math.sqrt(1 + 500 / episodes)
        # One rare loss among a few episodes is many standard errors, so that much is allowed on top.
        allowed = 4 * error + abs(card.scores["return"]) / episodes
        assert scores["return"] == pytest.approx(card.scores["return"], abs=allowed), name


@pytest.mark.parametrize(("name", "least"), [("SMACSim-3s_vs_4z", 0.7), ("SMACv2Sim-protoss_5_vs_5", 0.6)])
def test_the_generalist_wins_on_a_map_that_it_has_not_trained_on(name, least):
    assert ptmc_agents.evaluate("zoo:generalist", env=f"ptmc/{name}-v1", episodes=32)["win_rate"] > least


@pytest.mark.full
@pytest.mark.parametrize(
    "env", [env for env in ptmc_envs.env_ids() if re.search(r"Sim-\w+(-RandomStart)?-v", env)]
)
def test_the_generalist_reads_every_battle(env):
    assert (
        ptmc_agents.evaluate("zoo:generalist", env=env, env_args={"episode_limit": 3}, episodes=1)["length"]
        == 3
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return quick("ptmc-mappo", tmp_path_factory.mktemp("source"), seed=3, gamma=0.9, mirror=False, **SMALL)


@pytest.fixture
def hunt(source, in_tmp, monkeypatch):
    """A zoo that holds only the actor and the tacit model of one run."""
    monkeypatch.setattr(zoo, "ROOT", in_tmp / "zoo")
    add_to_zoo.add("hunt", source, tacit=True)
    return add_to_zoo.add("hunt", source)


def test_an_added_run_is_listed_played_and_started_from(hunt, source, in_tmp, capsys):
    assert hunt.scores == ptmc_agents.evaluate(source, episodes=500, seed=10**6)
    assert ptmc_agents.evaluate("zoo:hunt", episodes=5) == ptmc_agents.evaluate(source, episodes=5)
    assert main(["zoo", "--json"]) == 0
    assert [card["kind"] for card in json.loads(capsys.readouterr().out)] == ["actor", "tacit"]
    assert main(["export", "zoo:hunt", "--checkpoint", "best", "--out", "agent.th"]) == 0

    started = quick("mappo", "started", init="zoo:hunt", **SMALL)
    assert RunFolder(started).read_config().init == "zoo:hunt"
    first = ptmc_agents.evaluate(started, checkpoint=0, episodes=5)
    assert first == ptmc_agents.evaluate(source, episodes=5)
    assert {row["phase"] for row in rows(quick("ptmc-mappo", "tutored", tacit="zoo:hunt", **SMALL))} == {
        "train"
    }


def test_the_cards_command_repeats_the_run(hunt, source, in_tmp):
    assert main(shlex.split(hunt.command)[1:]) == 0
    assert rows(in_tmp / "run")[-1]["train/grad_norm"] == rows(source)[-1]["train/grad_norm"]


def test_watch_shows_a_win_of_a_policy_that_mostly_wins(hunt, in_tmp, capsys):
    def watch(limit, win_rate):
        folder = RunFolder("zoo:hunt")
        dataclasses.replace(folder.read_config(), env_args=EASY | {"episode_limit": limit}).save(
            folder.config
        )
        card = dataclasses.replace(hunt, scores=hunt.scores | {"win_rate": win_rate})
        (folder.path / "actor.json").write_text(json.dumps(dataclasses.asdict(card)))
        assert main(["watch", "zoo:hunt"]) == 0
        return capsys.readouterr().out

    assert watch(2, 0.4) == "hunt.gif: 2 steps, return 0.00\n"
    assert "return 2.00 (seed " in watch(2, 0.6)
    assert (in_tmp / "hunt.gif").exists()


def test_the_zoo_is_never_written_to_or_overfilled(hunt, source, monkeypatch):
    before = sorted(zoo.ROOT.rglob("*"))
    with pytest.raises(InputError, match="is a shipped policy"):
        ptmc_agents.resume("zoo:hunt", steps=1000)
    with pytest.raises(InputError, match="did you mean 'hunt'"):
        ptmc_agents.train("mappo", ENV, out="zoo:hunts")
    monkeypatch.setattr(zoo, "MAX_BYTES", add_to_zoo.size_of(zoo.ROOT) + 1000)
    with pytest.raises(InputError, match="over its limit"):
        add_to_zoo.add("another", source)
    assert sorted(zoo.ROOT.rglob("*")) == before
    assert not any(str(source).encode() in path.read_bytes() for path in before if path.is_file())


def test_the_command_refuses_to_resume_a_shipped_policy_and_leaves_it_alone(hunt, capsys):
    before = set(zoo.ROOT.rglob("*"))
    assert main(["train", "--resume", "zoo:hunt"]) != 0
    assert "is a shipped policy" in capsys.readouterr().err
    assert set(zoo.ROOT.rglob("*")) == before
