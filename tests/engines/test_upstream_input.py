"""Keywords and objects of smac and smacv2 as people give them. Most of these need the packages."""

import copy
import os
import random
import sys

import numpy as np
import pytest

import ptmc_envs
from ptmc_envs import InputError
from ptmc_envs.families.upstream.keywords import read_keywords, standard_keywords
from tests.engines.test_starcraft import sent
from tests.envs.playing import play
from tests.marks import sampled

pytestmark = pytest.mark.filterwarnings("ignore:smac and smacv2 take a seed")
V1, V2 = "smac:3m", "smacv2:terran_5_vs_5"


class Dice:
    """The least that has SMAC's interface. It observes a draw from each kind of generator, and its seed."""

    def __init__(self, seed=None, declared=4):
        self._seed, self.declared = seed, declared
        self.nested = {"generators": [np.random.default_rng(), np.random.RandomState(), random.Random()]}

    def get_env_info(self):
        return {
            "n_agents": 1,
            "n_actions": 2,
            "obs_shape": self.declared,
            "state_shape": 1,
            "episode_limit": 5,
        }

    def reset(self):
        self.obs = [[*(generator.random() for generator in self.nested["generators"]), self._seed or 0]]

    def get_obs(self):
        return self.obs

    def get_state(self):
        return [0]

    def get_avail_actions(self):
        return [[0, 1]]

    def step(self, actions):
        return 0, False, {}

    def close(self):
        pass


def test_copies_of_an_object_share_no_generator_and_no_seed(games):
    source = Dice(seed=40)
    first, second = (ptmc_envs.make_vec(source, 3).reset()[0][:, 0] for _ in range(2))
    assert len(np.unique([first[:, :3], second[:, :3]])) == 18
    assert first[:, 3].tolist() == [40, 41, 42]
    assert ptmc_envs.make_vec(source, 2).reset(seed=100)[0][:, 0, 3].tolist() == [140, 141]


def test_a_wrapped_object_keeps_its_seed_and_a_deep_copy_plays_another_object():
    env = ptmc_envs.wrap_smac(own := Dice(seed=40))
    copied = copy.deepcopy(env).reset()[0]
    assert not hasattr(own, "obs")
    obs = env.reset(seed=5)[0]
    assert obs[0] == pytest.approx(own.obs[0]) and obs[0, 3] == 40 and (obs != copied)[0, :3].all()


def test_copies_of_a_seeded_smac_view_play_different_episodes(games):
    view = ptmc_envs.smac_env("ptmc/SMACSim-3m-RandomStart-v1", seed=3)
    states = ptmc_envs.make_vec(view, 4).reset()[1]["state"]
    assert len(np.unique(states, axis=0)) == 4


def test_an_object_that_gives_another_size_than_it_declares_is_named():
    with pytest.raises(InputError, match=r"Dice: its get_obs\(\) has shape \(1, 4\).*declares \(1, 3\)"):
        ptmc_envs.wrap_smac(Dice(declared=3)).reset()


def test_a_name_is_imported_in_a_worker_and_never_here(tmp_path, monkeypatch):
    pytest.importorskip("pysc2", reason="needs the sc2 extra")
    (tmp_path / "smac").mkdir()
    (tmp_path / "smac" / "__init__.py").write_text("import os; raise ImportError(f'process {os.getppid()}')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "smac", raising=False)
    with pytest.raises(
        ptmc_envs.EngineError, match=rf"cannot import smac.env \(process {os.getpid()}\); pip"
    ):
        ptmc_envs.make("smac:only_in_this_test")


def test_keywords_are_read_as_a_command_line_gives_them():
    def constructor(difficulty="7", seed=None, obs_last_action=False, reward_scale=True, move_amount=2):
        pass

    given = {"difficulty": 7, "seed": "None", "obs_last_action": "True", "reward_scale": "False"}
    read = read_keywords(constructor, given | {"move_amount": 3.0})
    assert list(map(repr, read.values())) == ["'7'", "None", "True", "False", "3"]


def test_copies_of_a_smacv2_object_draw_their_own_battles(upstream, games):
    source = upstream(V2, seed=1)
    for _ in range(2):  # as two evaluations of one run
        envs = ptmc_envs.make_vec(source, 4)
        envs.reset(), envs.reset()
        envs.close()
    requests = [request.debug for game in games for request in sent(game, "debug")]
    enemies = [str(commands) for commands in requests if commands[0].create_unit.owner == 2]
    assert len(enemies) == len(set(enemies)) == 16
    assert sorted(sent(game, "create_game")[0].random_seed for game in games[:4]) == [1, 2, 3, 4]


def test_a_difficulty_given_as_a_number_reaches_the_game(upstream, games):
    upstream(V1)
    ptmc_envs.make(V1, difficulty=3).reset()
    assert sent(games[0], "create_game")[0].player_setup[1].difficulty == 3  # Medium


@pytest.mark.parametrize(("name", "size"), [(V1, 30 + 2), (V2, 82 + 1)])  # smac also leaves one entry unused
def test_the_time_step_is_observed(name, size, upstream):
    upstream(name)
    env = ptmc_envs.make(name, obs_timestep_number=True, obs_instead_of_state=name == V1, episode_limit=10)
    env.reset()
    obs, *_, info = play(env, 2)[1]
    assert obs.shape[1] == size and obs[:, -1] == pytest.approx(0.2)
    assert info["state"].size == (obs.size if name == V1 else 120)


SHARED_FLAGS = [
    *("continuing_episode", "obs_all_health", "obs_own_health", "obs_last_action", "obs_pathing_grid"),
    *("obs_terrain_height", "state_last_action", "state_timestep_number"),
    *("reward_sparse", "reward_only_positive", "reward_scale", "debug"),
]
V2_FLAGS = ["obs_own_pos", "conic_fov", "use_unit_ranges", "fully_observable", "action_mask"]
FLAGS = [f"{V1} {flag}" for flag in SHARED_FLAGS] + [f"{V2} {flag}" for flag in SHARED_FLAGS + V2_FLAGS]


@pytest.mark.parametrize("case", sampled(FLAGS, ()))
def test_every_switch_plays_either_way(case, upstream):
    name, flag = case.split()
    upstream(name)
    for value in (True, False):
        env = ptmc_envs.make(name, episode_limit=12, max_restarts=0, **{flag: value})
        env.reset()
        assert all(result[0] in env.observation_space for result in play(env, 14))
        env.close()


def with_teams(**changes):
    config = standard_keywords("smacv2", "terran_5_vs_5")["capability_config"]
    return {"capability_config": config | {"team_gen": config["team_gen"] | changes}}


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        (V1, {"game_version": 4.10}, r'smac:3m: .*must be text, not 4.1; .*"4.10.0"'),
        (V1, {"difficulty": 11}, "'difficulty' must be one of"),
        (V1, {"obs_last_action": "no"}, "'obs_last_action' must be true or false"),
        (V1, {"step_mul": 0.5}, "'step_mul' must be a whole number"),
        (V1, {"seed": -1}, "'seed' must be at least 0"),
        (V1, {"reward_win": "high"}, "'reward_win' must be a finite number"),
        (V1, {"reward_scale_rate": 0}, "'reward_scale_rate' must be at least"),
        (V1, {"move_amount": 1.5, "obs_pathing_grid": True}, "'move_amount' must be a whole number with"),
        (V1, {"replay_prefix": "runs/a"}, "name the folder in replay_dir"),
        (V1, {"dificulty": 7}, "did you mean 'difficulty'"),
        ("smac:mmm2", {}, "did you mean 'MMM2'"),
        (V2, {"map_name": "3m"}, "unknown smacv2 map '3m'"),
        (V2, {"obs_instead_of_state": True}, "has not implemented it"),
        (V2, {"obs_starcraft": False}, "observations are empty"),
        (V2, {"capability_config": {"team_gen": {}}}, "capability_config lacks 'n_units'"),
        (V2, with_teams(weights=[1, 1, 1]), "cannot draw from capability_config's 'team_gen'"),
        (V2, with_teams(unit_types=["marines", "marauder", "medivac"]), "did you mean 'marine'"),
    ],
)
def test_a_bad_keyword_is_refused_before_any_game_starts(name, keywords, message, upstream, games):
    upstream(V2 if name == V2 else V1)
    with pytest.raises(InputError, match=message):
        ptmc_envs.make(name, **keywords)
    assert not games


@pytest.mark.parametrize("setting", [{"difficulty": 7}, {"game_version": 4.10}])
def test_an_object_with_a_number_for_a_text_is_refused(setting, upstream):
    env = type(upstream(V1))(map_name="3m", **setting)
    with pytest.raises(InputError, match=f"'{next(iter(setting))}' must be"):
        ptmc_envs.wrap_smac(env)
