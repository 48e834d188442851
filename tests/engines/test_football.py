"""Football: the layout and input checks anywhere, and the rules where the engine is installed."""

import importlib.util
import sys
import types

import gymnasium
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from ptmc_envs import EngineError, InputError
from ptmc_envs.families.football.layout import Observer
from tests.envs.playing import finish
from tests.marks import needs_football

SMALL, COUNTER, FULL = (f"ptmc/Football-{name}-v0" for name in ("3v1", "Counterattack", "3v1FullField"))
IDLE, LEFT, TOP, RIGHT, BOTTOM, SHORT_PASS = 0, 1, 3, 5, 7, 11


def test_an_observation_is_the_state_from_one_agents_place():
    positions, directions = [10, 20, 30, 50, 70, 110], [1, 2, 3, 4, 5, 6]
    state = np.array([[*positions, *directions, 200, 300, 400, 500, 7, 8, 9, 11, 600, 700, 12, 13, 14, 15.0]])
    assert Observer(3, 2).observe(state)[0, 1].tolist() == [
        *(30, 50, -20, -30, 40, 60),
        *(3, 4, 1, 2, 5, 6),
        *(170, 250, 370, 450, 7, 8, 9, 11),
        *(570, 650, 12, 13, 14, 15),
    ]


def test_the_structure_finds_each_player_and_the_ball():
    structure = gymnasium.make(SMALL).unwrapped.task.structure
    positions, directions = [10, 20, 30, 50, 70, 110], [1, 2, 3, 4, 5, 6]
    state = np.array([*positions, *directions, 200, 300, 400, 500, 7, 8, 9, 11, 600, 700, 12, 13, 14, 15.0])
    obs = Observer(3, 2).observe(state[None])[0, 1]

    def read(values, arrangement):
        rows = [
            (units.side, *units.types, *(values[units.entries(f.name)].tolist() for f in units.features))
            for units in arrangement.units
        ]
        return rows, {f.name: values[f.entries()[0]].tolist() for f in arrangement.features}

    flight = {"ball_height": [12], "ball_direction": [13, 14], "ball_rise": [15]}
    assert read(obs, structure.obs) == (
        [
            ("own", [[30, 50]], [[3, 4]]),
            ("ally", [[-20, -30], [40, 60]], [[1, 2], [5, 6]]),
            ("opponent", "keeper", [[170, 250]], [[7, 8]]),
            ("opponent", "defender", [[370, 450]], [[9, 11]]),
        ],
        {"ball_offset": [570, 650], **flight},
    )
    assert read(state, structure.state) == (
        [
            ("ally", [[10, 20], [30, 50], [70, 110]], [[1, 2], [3, 4], [5, 6]]),
            ("opponent", "keeper", [[200, 300]], [[7, 8]]),
            ("opponent", "defender", [[400, 500]], [[9, 11]]),
        ],
        {"ball_position": [600, 700], **flight},
    )
    headings = {direction.action: direction.vector for direction in structure.directions}
    assert [headings[action] for action in (LEFT, TOP, RIGHT, BOTTOM)] == [(-1, 0), (0, -1), (1, 0), (0, 1)]
    assert headings[2] == pytest.approx((-0.7071, -0.7071), abs=1e-4)


def test_a_lone_attacker_against_the_keeper_has_no_empty_rows():
    task = gymnasium.make(SMALL, attackers=[[0.6, 0]], roles=["CF"], defenders=[]).unwrapped.task
    assert [units.side for units in task.structure.obs.units] == ["own", "opponent"]


@pytest.mark.parametrize(
    ("env_id", "sizes"), [(SMALL, (3, 26, 150)), (COUNTER, (4, 34, 150)), (FULL, (3, 26, 300))]
)
def test_the_sizes_are_those_of_cds(env_id, sizes):
    task = gymnasium.make(env_id).unwrapped.task
    assert (task.n_agents, task.obs.size, task.episode_limit) == sizes
    assert (task.state.size, task.n_actions) == (sizes[1], 19)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ball": [1.2, 0]}, r"'ball': \[1.2, 0\] is off the pitch"),
        ({"ball": [-0.1, 0]}, "set 'full_field'"),
        ({"roles": ["CM"]}, "one role for each of the 3 attackers"),
        ({"roles": ["CM", "CM", "GK"]}, "unknown role 'GK'"),
        ({"defenders": [[0.5, 0]] * 11}, "0 to 10 players"),
    ],
)
def test_bad_scenarios_are_named(keywords, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(SMALL, **keywords)


def test_without_the_engine_reset_says_how_to_get_it(monkeypatch):
    env = gymnasium.make(SMALL)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(EngineError, match="not installed; run `make football`"):
        env.reset()


def counterattack(builder):
    """CDS's scenario, as gfootball's own builder takes it: the right team is mirrored."""
    from gfootball_engine import e_PlayerRole, e_Team

    config = builder.config()
    config.game_duration, config.deterministic, config.offsides = 400, False, False
    config.end_episode_on_score = config.end_episode_on_out_of_play = True
    config.end_episode_on_possession_change = True
    builder.SetBallPosition(0.26, -0.11)
    left = [(0.5, -0.3161, "CM"), (0.25, -0.1, "LM"), (0.25, 0.1, "RM"), (0.35, 0.316102, "CF")]
    for team, players in (
        (e_Team.e_Left, left),
        (e_Team.e_Right, [(-0.4, -0.06356, "CB"), (-0.4, 0.063559, "CB")]),
    ):
        builder.SetTeam(team)
        for x, y, role in [(-1.0, 0.0, "GK"), *players]:
            builder.AddPlayer(x, y, getattr(e_PlayerRole, f"e_PlayerRole_{role}"))


@needs_football
@pytest.mark.full
@pytest.mark.parametrize(("env_id", "level"), [(SMALL, "academy_3_vs_1_with_keeper"), (COUNTER, "counter")])
def test_it_plays_as_gfootballs_own_environment_under_the_rules_of_cds(env_id, level, monkeypatch):
    from gfootball.env import config, football_env_core

    scenario = types.SimpleNamespace(build_scenario=counterattack)
    monkeypatch.setitem(sys.modules, "gfootball.scenarios.counter", scenario)
    env, rng, rewards = gymnasium.make(env_id, switching=True), np.random.default_rng(0), set()
    n = env.unwrapped.n_agents
    settings = config.Config({"level": level, "players": [f"agent:left_players={n}"]})
    theirs = football_env_core.FootballEnvCore(settings)
    for seed in range(20):
        engine_seed = int(np.random.default_rng(seed).integers(2_000_000_000))
        settings.update(
            {"game_engine_random_seed": engine_seed, "reverse_team_processing": engine_seed % 2 == 1}
        )
        theirs.reset()
        info, seen, ended = env.reset(seed=seed)[1], theirs.observation(), False
        for step in range(1, 151):
            team = seen["left_team"][1:], seen["left_team_direction"][1:]
            rest = (seen[key] for key in ("right_team", "right_team_direction", "ball", "ball_direction"))
            assert_allclose(info["state"], np.concatenate([part.ravel() for part in (*team, *rest)]))
            actions = rng.integers(19, size=n)
            seen, goals, ended, _ = theirs.step(actions.tolist())
            ended = ended or bool(min(seen["ball"][0], *seen["left_team"][1:, 0]) < 0)
            _, reward, terminated, truncated, info = env.step(actions)
            assert (terminated, truncated) == (ended, step == 150 and not ended)
            assert (reward, info["battle_won"]) == (100 if goals > 0 else -(ended or step == 150), goals > 0)
            rewards.add(reward)
            if ended:
                break
    assert rewards >= {0, -1} and (100 in rewards or env_id == COUNTER)


@needs_football
def test_each_agent_moves_its_own_player_from_where_it_was_placed():
    env, attackers = (
        gymnasium.make(FULL),
        [[-0.9, 0.0], [0.6, 0.2], [0.6, -0.2]],
    )  # the keeper is nearer the ball
    obs, _ = env.reset(
        seed=0, options={"attackers": attackers, "ball": [[-0.88, 0]], "defenders": [[0.5, 0.1]]}
    )
    assert_allclose(env.unwrapped.positions(), attackers, atol=0.02)
    assert_allclose(obs[0, env.unwrapped.task.obs["opponent_offsets"]], [1.9, 0, 1.4, 0.1], atol=0.04)
    for _ in range(12):
        _, reward, terminated, *_ = env.step([RIGHT, BOTTOM, TOP])
        assert (reward, terminated) == (0, False)
    moved = env.unwrapped.positions() - attackers
    assert moved[0, 0] > 0.03 and moved[1, 1] > 0.03 and moved[2, 1] < -0.03


@needs_football
def test_the_time_limit_costs_one_and_full_field_ends_when_the_defender_has_the_ball():
    env = gymnasium.make(FULL, episode_limit=2)
    assert [step[1:4] for step in finish(env, FULL, 0)] == [(0, False, False), (-1, False, True)]
    env.unwrapped.episode_limit = 300
    env.reset(seed=0, options={"ball": [[-0.14, 0]], "attackers": [[-0.9, 0.3], [-0.9, 0], [-0.9, -0.3]]})
    while not (step := env.step([IDLE] * 3))[2]:
        assert step[1] == 0
    ball, defender = step[4]["state"][20:22], step[4]["state"][14:16]
    assert step[1] == -1 and np.hypot(*(ball - defender)) < 0.03


@needs_football
def test_workers_share_the_matches_and_a_dead_one_ends_only_its_own():
    def workers():
        return {p for p in psutil.Process().children() if "ptmc_envs.task.engines.worker" in p.cmdline()}

    others, envs = workers(), ptmc_envs.make_vec(SMALL, 3, workers=2)
    envs.reset(seed=0)
    first, _ = sorted(workers() - others, key=lambda worker: worker.pid)
    first.kill()
    with pytest.warns(UserWarning, match="its process ended"):
        _, reward, _, truncated, info = envs.step(np.zeros((3, 3), int))
    assert_equal((reward, truncated, info["engine_failed"]), (0, [True, False, True], [True, False, True]))
    assert not envs.step(np.zeros((3, 3), int))[4]["engine_failed"].any()
    envs.close()
    assert not workers() - others
