"""From the simulator to the game with nothing changed but the id, and what `ptmc doctor` says."""

import pytest

import ptmc_agents
from ptmc_agents.cli.main import main
from ptmc_agents.registry import ALGORITHMS
from tests.agents.helpers import is_replay, rows
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:pre-training reached its cap")
GAME, SIM = "ptmc/SMAC-3m-RandomStart-v1", "ptmc/SMACSim-3m-RandomStart-v1"
BRIEF = {"env_args": {"episode_limit": 6}, "evals": 1, "eval_episodes": 3, "num_envs": 2, "rollout_steps": 16}


def test_a_tacit_model_and_a_policy_go_from_the_simulator_to_the_game(games, tmp_path):
    model = ptmc_agents.pretrain("ptmc-mappo", SIM, out=tmp_path / "tacit.safetensors", steps=20)
    run = ptmc_agents.train("ptmc-mappo", GAME, out=tmp_path / "a", steps=60, tacit=model, **BRIEF)
    assert [row["phase"] for row in rows(run)] == ["train"] * 3 and len(games) == 6

    simulated = ptmc_agents.train("mappo", SIM, out=tmp_path / "b", steps=30, **BRIEF)
    ptmc_agents.train("mappo", GAME, out=tmp_path / "c", steps=30, init=simulated, **BRIEF)
    assert (
        ptmc_agents.evaluate(simulated, env=GAME, env_args={"episode_limit": 2}, episodes=5)["episodes"] == 5
    )
    assert len(games) == 14 and all(game.closed for game in games)


@pytest.mark.parametrize("env", ["ptmc/SMAC-3m-v1", "ptmc/SMACv2-terran_5_vs_5-v1"])
def test_the_generalist_fights_in_the_game(env, games):
    scores = ptmc_agents.evaluate("zoo:generalist", env=env, env_args={"episode_limit": 25}, episodes=2)
    assert scores["return"] > 2 and len(games) == 2


@pytest.mark.parametrize("algo", sampled(ALGORITHMS, ()))
def test_every_algorithm_trains_on_the_game(algo, games, tmp_path):
    run = ptmc_agents.train(
        algo, GAME, out=tmp_path, steps=200, **BRIEF | {"batch_chunks": 2} if is_replay(algo) else BRIEF
    )
    assert rows(run)[-1]["steps"] == 200 and rows(run)[-1]["train/grad_norm"] > 0
    assert len(games) <= 10 and all(game.closed for game in games)


def test_a_run_starts_few_games_survives_a_crash_and_records_its_resumption(games, tmp_path):
    def interfere(row):
        if row["steps"]:
            games[0].crashed = True
        if row["steps"] > 40:
            raise KeyboardInterrupt

    settings = BRIEF | {"checkpoint_seconds": 0}
    with pytest.warns(UserWarning, match="restart 1 of 3"), pytest.raises(KeyboardInterrupt):
        ptmc_agents.train("mappo", GAME, out=tmp_path, steps=80, on_row=interfere, **settings)
    assert len(games) == 5 and all(game.closed for game in games)
    with pytest.warns(UserWarning, match="fresh episodes"):
        ptmc_agents.resume(tmp_path)
    first, second, *_, last = rows(tmp_path)[1:]
    assert (second["resume/fresh_episodes_at"], last["steps"]) == (first["steps"], 80)
    assert "resume/fresh_episodes_at" not in first | last


def test_an_evaluation_does_not_count_an_episode_that_a_crash_cut_short(games, tmp_path, monkeypatch):
    from tests.engines.stand_in import StandIn

    run = ptmc_agents.train("iql", "ptmc/SMACSim-3m-v1", out=tmp_path, steps=20, **BRIEF | {"num_envs": 1})
    step = StandIn.on_step

    def win_but_first_crash(self, request, response):
        step(self, request, response)
        if self is games[0]:
            raise ConnectionResetError
        self.units["alive"][~self.units["ally"]] = False

    monkeypatch.setattr(StandIn, "on_step", win_but_first_crash)
    with pytest.warns(UserWarning, match="restart 1 of 3"):
        result = ptmc_agents.evaluate(run, env="ptmc/SMAC-3m-v1", episodes=2)
    expected = {"return": 20, "win_rate": 1, "episodes": 2, "timeout_rate": 0, "dead_enemies": 3}
    assert {name: result[name] for name in expected} == expected


def test_the_game_has_the_simulators_defaults_but_for_fewer_environments_and_capped_evaluation():
    from ptmc_agents.runs.config import RunConfig

    game, simulated = (RunConfig.create("mappo", env, 100, 0, {}, {}).settings for env in (GAME, SIM))
    assert {name: value for name, value in game.items() if simulated[name] != value} == {
        "eval_share": 1.0,
        "num_envs": 8,
        "rollout_steps": simulated["num_envs"] * simulated["rollout_steps"] // 8,
    }


def test_a_missing_game_stops_a_run_before_it_writes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SC2PATH", str(tmp_path / "nowhere"))
    out = tmp_path / "run"
    assert main(["train", "--algo", "qmix", "--env", GAME, "--num-envs", "1", "--out", str(out)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "SC2PATH" in line and SIM in line and not out.exists()


@pytest.fixture
def without_football(monkeypatch):
    monkeypatch.setattr("ptmc_envs.checkup._football", lambda: "left out")


def test_doctor_gives_a_remedy_for_what_is_missing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SC2PATH", str(tmp_path))
    monkeypatch.setenv("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", "python")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert main(["doctor"]) == 0
    said = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    remedies = {"trainers": "[agents]", "GPU": "torch", "pysc2": "[sc2]", "game": "SC2PATH"}
    for name, remedy in (
        remedies | {"maps": "SMAC_Maps.zip", "smacv2": "git+", "football": "make football"}
    ).items():
        assert said[name].split()[1] == "missing" and remedy in said[name]


def test_doctor_notices_a_game_whose_enemies_stand_still(games, without_football, monkeypatch, capsys):
    monkeypatch.setattr("tests.engines.stand_in.StandIn.command_enemies", lambda *_: None)
    assert main(["doctor"]) == 1
    output, error = capsys.readouterr()
    assert [line.strip() for line in output.splitlines() if "agree" in line or "stand still" in line] == [
        "they agree",
        "the enemies stand still",
        "they agree",
    ]
    assert GAME in error
