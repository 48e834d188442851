"""What an evaluation measures, which actor plays, and teams that are not one run's."""

import csv
import json
import math
import shutil

import numpy as np
import pytest

import ptmc_agents
import ptmc_envs
from ptmc_agents.cli.main import main
from ptmc_agents.runs.folder import RunFolder
from ptmc_envs import InputError
from tests.agents.helpers import ENV, quick, rows
from tests.outside.corridor import Corridor
from tests.outside.orchard import Orchard
from tests.toys import toy

SMALL = {"steps": 120, "evals": 3, "width": 8, "num_envs": 4, "rollout_steps": 8}
MARINES = "ptmc/SMACSim-3m-v1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return quick("mappo", tmp_path_factory.mktemp("run"), network="gru", last_action=True, **SMALL)


class Always:
    """Every agent takes one action wherever it may."""

    def __init__(self, action):
        self.action = action

    def reset(self, seed=None):
        pass

    def act(self, obs, action_mask):
        return np.where(action_mask[..., self.action], self.action, action_mask.argmax(-1))


def table(path):
    with path.open() as file:
        listed = list(csv.DictReader(file))
    return {name: np.array([float(row[name]) for row in listed]) for name in listed[0]}


def test_the_counts_explain_the_return_and_the_rows_explain_the_means(run, tmp_path):
    scores = ptmc_agents.evaluate(run, episodes=40, seed=7, out=tmp_path / "episodes.csv")
    episodes = table(tmp_path / "episodes.csv")
    assert episodes["seed"].tolist() == list(range(7, 47))
    assert (episodes["return"] == 10 * episodes["stags_caught"] + 2 * episodes["hares_caught"]).all()
    assert (episodes["prey_caught"] == episodes["stags_caught"] + episodes["hares_caught"]).all()
    assert (episodes["timed_out"] == (episodes["prey_caught"] < 7)).all()
    assert (episodes["length"][episodes["timed_out"] == 1] == 30).all()
    mean = episodes["prey_caught"].sum() / 40
    assert scores["prey_caught"] == pytest.approx(mean) and mean > 0
    squares = ((episodes["prey_caught"] - mean) ** 2).sum()
    assert scores["prey_caught_se"] == pytest.approx(math.sqrt(squares / 39 / 40))
    assert {"eval/length", "eval/timeout_rate", "eval/prey_caught"} <= rows(run)[-1].keys()
    with pytest.raises(InputError, match="already exists"):
        ptmc_agents.evaluate(run, out=tmp_path / "episodes.csv")


def test_marines_that_never_fire_kill_nobody_and_die_unless_time_runs_out(tmp_path):
    scores = ptmc_agents.evaluate(Always(4), env=MARINES, episodes=6, out=tmp_path / "episodes.csv")
    episodes = table(tmp_path / "episodes.csv")
    assert (scores["win_rate"], scores["dead_enemies"]) == (0, 0) and scores["timeout_rate"] < 1
    assert ((episodes["dead_allies"] == 3) == (episodes["timed_out"] == 0)).all()


@pytest.mark.parametrize("env", ["ptmc/PacMen-v0", ENV.replace("-v0", "-Tacit-v0"), Orchard])
def test_a_task_that_cannot_be_won_has_no_win_rate(env, tmp_path):
    scores = ptmc_agents.evaluate(Always(0), env=env, episodes=2, out=tmp_path / "episodes.csv")
    assert "win_rate" not in scores and "won" not in table(tmp_path / "episodes.csv")
    with pytest.warns(UserWarning, match="cannot be won"):
        assert scores["win_rate"] == 0
    with pytest.raises(KeyError):
        scores["wins"]


def test_an_outside_task_that_reports_its_losses_has_a_win_rate_of_0():
    assert ptmc_agents.evaluate(Always(0), env=Corridor, episodes=2).get("win_rate") == 0


def test_a_missing_win_rate_is_neither_logged_nor_printed(tmp_path, capsys):
    seen = []
    with pytest.warns(UserWarning, match="cannot be won"):
        on_row = lambda row: "eval/return" in row and seen.append(row["eval/win_rate"])  # noqa: E731
        quick("mappo", tmp_path, "ptmc/PacMen-v0", on_row=on_row, **SMALL)
    assert seen == [0] * 4 and not any("eval/win_rate" in row for row in rows(tmp_path))
    assert main(["eval", str(tmp_path), "--episodes", "1"]) == 0
    assert "win" not in capsys.readouterr().out.replace(str(tmp_path), "")
    assert main(["eval", str(tmp_path), "--episodes", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["win_rate"] is None


def with_scores(run, copy, scores):
    """A copy of a run whose evaluations are said to have had these returns and win rates."""
    shutil.copytree(run, copy, dirs_exist_ok=True)
    written = [
        {"steps": 40 * number, "eval/return": total, "eval/win_rate": wins}
        for number, (total, wins) in enumerate(scores)
    ]
    (copy / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in written))
    return copy


def test_the_best_actor_is_chosen_by_its_evaluation_and_scored_afresh(run, tmp_path, capsys):
    copy = with_scores(run, tmp_path, [(1, 0), (999, 0), (999, 0), (5, 1)])
    assert main(["eval", str(copy), "--checkpoint", "best", "--episodes", "9", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed.pop("actor_steps") == [80]
    assert printed == ptmc_agents.evaluate(run, checkpoint=80, episodes=9) and printed["return"] <= 46
    assert [ptmc_agents.load(copy, which).steps for which in ("last", 0, 4e1)] == [120, 0, 40]


def test_in_combat_the_best_has_the_most_wins(tmp_path):
    run = quick("mappo", tmp_path / "run", MARINES, **SMALL)
    copy = with_scores(run, tmp_path / "copy", [(1, 0), (15, 0.5), (14, 0.5), (19, 0.4)])
    assert ptmc_agents.load(copy, "best").steps == 40


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--checkpoint 70", "nearest are of steps 40, 80, 120"), ("--checkpoint bets", "best, last or")],
)
@pytest.mark.parametrize("command", ["eval", "watch"])
def test_a_checkpoint_that_is_not_there_is_refused(run, command, flags, message, capsys):
    assert main([command, str(run), *flags.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_policy_and_a_team_of_its_copies_score_as_their_run(run):
    policy = ptmc_agents.load(run)
    expected = ptmc_agents.evaluate(run, episodes=5)
    assert ptmc_agents.evaluate(policy, episodes=5) == expected
    assert ptmc_agents.evaluate([policy, run, policy], episodes=5) == expected
    with pytest.raises(InputError, match="5 agents cannot be shared among 6"):
        ptmc_agents.evaluate([policy] * 6)
    with pytest.raises(InputError, match="pass env="):
        ptmc_agents.evaluate(Always(0))


def test_each_member_of_a_mixed_team_plays_its_own_agent():
    def pay(*actions):
        team = [Always(action) for action in actions]
        game = {"scenario": toy("two_step")}
        return ptmc_agents.evaluate(team, env="toy.toml", env_args=game, episodes=2)["return"]

    # The first agent chooses between a safe 7 and a game that pays 8 if both then take action 1.
    assert [pay(0, 1), pay(1, 0), pay(1, 1)] == [7, 1, 8]


def test_a_batched_policy_resets_single_environments(tmp_path):
    run = quick("qmix", tmp_path, network="gru", last_action=True, **SMALL)
    obs, info = ptmc_envs.make_vec(ENV, 3).reset(seed=0)

    def memory_after(steps, where=None):
        policy = RunFolder(run).load_actor(0)
        for step in range(steps):
            if step == 2 and where is not None:
                policy.reset(where=where)
            policy.act(obs, info["action_mask"])
        return policy._stepper.memory

    mixed = memory_after(4, [False, True, False])
    assert (mixed[1] == memory_after(2)[1]).all() and (mixed[1] != memory_after(4)[1]).any()
    assert (mixed[::2] == memory_after(4)[::2]).all()
    with pytest.raises(InputError, match="3 booleans"):
        memory_after(3, [0, 1, 2])
