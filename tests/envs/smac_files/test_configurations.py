"""The YAML files of smac and smacv2, and their keywords."""

import json

import pytest
from numpy.testing import assert_equal

import ptmc_agents
import ptmc_envs
from ptmc_envs import InputError
from tests.envs.playing import play
from tests.envs.smac_files.samples import LITE, MARINES, TERRAN, YAML, between, made

PYMARL = (
    "env: sc2\nenv_args:\n  map_name: 3m\n  state_last_action: False\n  seed: null\nobs_last_action: True\n"
)


def test_the_standard_configuration_plays_the_episodes_of_its_id(tmp_path):
    ours = ptmc_envs.make(TERRAN, damage_reward="smacv2").unwrapped
    theirs = made(tmp_path, "terran.yaml", YAML)
    assert_equal(theirs.reset(seed=3), ours.reset(seed=3))
    assert_equal(play(theirs, 80), play(ours, 80))


def test_flags_that_are_left_out_have_the_constructors_defaults(tmp_path):
    team = {"dist_type": "weighted_teams", "unit_types": ["zealot"], "weights": [1]}
    bare = {"map_name": "10gen_protoss", "capability_config": {"n_units": 1, "team_gen": team}}
    env = made(tmp_path, "bare.json", bare)
    state = env.reset(seed=0)[1]["state"]
    assert env.observation_space.shape == (1, 4 + 9 + 5)  # three type bits still, and no own position
    assert state[env.task.state["ally_0_position"]] * 28 + 16 == pytest.approx([8, 16])
    assert state[env.task.state["enemy_0_position"]] * 28 + 16 == pytest.approx([24, 16])
    assert (env.task.scenario["unit_ranges"], env.task.scenario["version"]) == (False, 1)


def test_a_pymarl_file_takes_its_map_from_a_keyword(tmp_path):
    assert made(tmp_path, "sc2.yml", PYMARL).task.state.size == 48 - 3 * 9
    task = made(tmp_path, "sc2.yml", PYMARL, map_name="mmm2").task
    assert (task.obs.size, task.state.size, task.episode_limit) == (176, 322 - 10 * 18, 180)
    assert task.scenario["damage_reward"] == "smac"
    with pytest.raises(InputError, match="name the map's id"):
        ptmc_envs.make(MARINES, map_name="8m")


def test_smacs_keywords_change_an_id():
    config = {"n_units": 6, "n_enemies": 2, "attack": between(0.5, 1, observe=True)}
    task = ptmc_envs.make(
        TERRAN, capability_config=config, obs_own_pos=False, reward_win=7, step_mul=8
    ).unwrapped.task
    assert (task.n_agents, task.n_actions, task.obs.size) == (6, 12, 4 + 2 * 8 + 5 * 9 + 5)
    assert task.scenario["win_reward"] == 7


@pytest.mark.parametrize(
    ("name", "text", "keywords"),
    [
        ("epo.yaml", YAML + "  prob_obs_enemy: 0.5\n", {"capability_config": {"health": between(0, 0.5)}}),
        ("sc2.yaml", PYMARL, {"map_name": "2s3z"}),
        ("lite.json", json.dumps(LITE), {}),
    ],
    ids=["smacv2", "pymarl", "smaclite"],
)
def test_every_view_reads_the_file_and_a_run_outlives_it(tmp_path, name, text, keywords):
    task = made(tmp_path, name, text, **keywords).task
    path = tmp_path / name
    assert ptmc_envs.make_vec(path, 2, **keywords).task.scenario == task.scenario
    assert ptmc_envs.parallel_env(str(path), **keywords).task.scenario == task.scenario
    settings = {"num_envs": 2, "evals": 1, "eval_episodes": 1, "env_args": keywords | {"episode_limit": 3}}
    ptmc_agents.train("vdn", str(path), out=tmp_path / "run", steps=12, **settings)
    path.unlink()
    stored = json.loads((tmp_path / "run" / "config.json").read_text())
    assert ptmc_envs.make(stored["env"], **stored["env_args"]).unwrapped.task.scenario == task.scenario


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "  \n"),
        ("env:", "\ufeff---\nenv:"),
        ("0.1]", "1e-1]"),
        ('"7"', "7"),
        ("null", "None"),
        ("True", "yes"),
        ("[marine, marauder,", "[Marines, MARAUDER,"),
        ("    n_enemies: 5\n", ""),
        ("      p: 0.5\n", "      p: 0.5\n      n_enemies: 9\n"),  # smacv2 writes over it
        ("  reward_win: 200\n", "  debug: True\n  conic_fov: False\n  num_fov_actions: 4\n"),
    ],
)
def test_other_ways_to_write_it_mean_the_same(tmp_path, old, new):
    assert old in YAML
    expected = made(tmp_path, "a.yaml", YAML).task.scenario
    assert made(tmp_path, "b.YAML", YAML.replace(old, new)).task.scenario == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("reward_win: 200", "conic_fov: True", "'conic_fov' is True, which has no counterpart"),
        ("reward_win: 200", "step_mul: 4", "'step_mul' is 4.*leave it at 8"),
        ("reward_win: 200", "seed: 4", "'seed'.*--seed"),
        ("reward_win: 200", "reward_wn: 4", "unknown field 'reward_wn'.*reward_win"),
        ("reward_win: 200", "reward_win: -1", "'reward_win' must be at least 0"),
        ("reward_win: 200", "reward_win: 0200", "line 9.*another base"),
        ("reward_win: 200", "reward_win: 3:20", "line 9.*another base"),
        ("reward_win: 200", "episode_limit: 1.000", "ambiguous"),
        ("reward_win: 200", "own_position: False", "'obs_own_pos' and 'own_position'"),
        ("reward_win: 200", "obs_own_pos: False", "'obs_own_pos' is given twice, in lines 8 and 9"),
        ("reward_win: 200", "reward_win: !!python/name:os.system", "not valid YAML"),
        ("reward_win: 200", "debug: &loop [*loop]", "over the limit"),
        ("env: ", "env:\u00a0", "retype the spaces of line 1"),
        ("  reward_win", "\treward_win", "line 9.*spaces in place of tabs"),
        ("t_max: 1000", "prob_obs_enemy: 0", "'prob_obs_enemy' stands beside 'env_args'"),
        ("    start_positions:", "  start_positions:", "belongs inside 'capability_config'"),
        ("sc2wrapped", "gymma", "'env' is 'gymma'"),
        ("10gen_terran", "10gen_teran", "unknown map_name.*10gen_terran"),
        ("10gen_terran", "null", "'map_name' is not set"),
        ("10gen_terran", "10gen_zerg", "'unit_types' has marine, and this map has only zergling"),
        ("    n_units: 5\n", "", "needs 'n_units'"),
        ("0.45, 0.45", "0,45, 0,45", "'weights' has 5 numbers for 3"),
        ("[medivac]", "[marine, marauder, medivac]", "not in 'exception_unit_types'"),
        ("[medivac]", "medivac", "'exception_unit_types' must be a list"),
        ("p: 0.5", "p: 0,5", "'start_positions'.*'p' must be a finite number"),
        ("map_x: 32", "map_x: 48", "'map_x' must be from 4 to the terrain's 32"),
        ("surrounded_and_reflect", "spiral", "unknown dist_type 'spiral'"),
        ("start_positions:", "weather:", "unknown key of capability_config 'weather'"),
        (YAML, "# nothing\n", "holds none"),
        (YAML, "env_args: {map_name: 10gen_zerg}", "needs 'n_units' and 'team_gen'"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, old, new, cause):
    assert old in YAML
    with pytest.raises(InputError, match=f"bad.yaml.*{cause}") as caught:
        made(tmp_path, "bad.yaml", YAML.replace(old, new))
    assert "\n" not in str(caught.value)
