"""Users' own scenarios and priors, and what happens to bad input."""

import dataclasses
import functools
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_equal

import ptmc_envs
from ptmc_envs import InputError
from ptmc_envs.task.scenario import as_table, read_point
from tests.toys import toy

ID = "ptmc/PredatorPrey-10v5-v0"
SCENARIO = 'family = "predator_prey"\nwidth = 8\nheight = 6\npredators = 3\nstags = 2\n'


@pytest.mark.parametrize(
    "content",
    [
        SCENARIO.encode(),
        SCENARIO.replace("\n", "\r\n").encode("utf-8-sig"),
        SCENARIO.replace("8", "8.0").encode(),
    ],
)
def test_a_scenario_file_works_in_every_view(tmp_path, content):
    path = tmp_path / "my.toml"
    path.write_bytes(content)
    expected = gymnasium.make(ID, width=8, height=6, predators=3, stags=2).reset(seed=1)[0]
    assert_equal(gymnasium.make(ID, scenario=path).reset(seed=1)[0], expected)
    assert_equal(ptmc_envs.make(str(path)).reset(seed=1)[0], expected)
    assert_equal(ptmc_envs.make_vec(path, 2).reset(seed=0)[0][1], expected)
    assert_equal(ptmc_envs.parallel_env(path).reset(seed=1)[0]["agent_2"], expected[2])
    assert gymnasium.make("ptmc/PredatorPrey-10v5-Tacit-v0", scenario=path).unwrapped.episode_limit == 25


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SCENARIO.replace("stags = 2\n", ""), "missing field 'stags'"),
        (SCENARIO.replace("predators", "preditors"), "unknown field 'preditors'; did you mean 'predators'"),
        (SCENARIO.replace("stags = 2", "stags = 46"), "'stags' .* 49 animals, more than the 48 cells"),
        (SCENARIO.replace("stags = 2", "stags = 0"), "nothing to catch"),
        (SCENARIO.replace("8", "1_000_000"), "'width' must be at most 1,000"),
        (SCENARIO.replace("8", "-8"), "'width' must be at least 2"),
        (SCENARIO.replace("8", '"8"'), "'width' must be a whole number, not '8'"),
        (SCENARIO.replace("8", "8.5"), "'width' must be a whole number"),
        (SCENARIO + "stag_reward = nan", "'stag_reward' must be a finite number"),
        (SCENARIO + "hares = true", "'hares' must be a whole number"),
        (SCENARIO + "format = 2", "upgrade ptmc"),
        (SCENARIO.replace("_", "-"), "did you mean 'predator_prey'"),
        ("", "missing field 'family'"),
        ("width: 8", r"not valid TOML.*line 1"),
        ("#" * 1_000_001, "over the limit of 1,000,000 bytes"),
        (SCENARIO.encode("utf-16"), "save it as UTF-8"),
        (None, "cannot read the file"),
        (SCENARIO + "strict=True", ".*'strict=True'; write true or false"),
        (SCENARIO + "strict = true", "'strict' is no field of a scenario; pass it as a keyword"),
        (SCENARIO.replace('"', ""), "'family = predator_prey'; put text in quotes"),
        (SCENARIO.replace('"', "\u201c"), "use straight quotes"),
        (SCENARIO + "stag_reward = 2,5", "'stag_reward = 2,5'; write a number with no commas"),
        (SCENARIO + "episode_limit = 2.000", "ambiguous; write 2 or 2000"),
        (SCENARIO + "width = 9\n", "'width = 9'; give each name only once"),
        (SCENARIO + "hares = [1,\n\n", r"'hares = \[1,'"),
        ("[scenario]\n" + SCENARIO, r"'family' is under \[scenario\]"),
    ],
    ids=range(26),
)
def test_a_bad_scenario_names_file_and_cause(tmp_path, content, message):
    path = tmp_path / "my.toml"
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=rf"my\.toml: .*{message}") as caught:
        ptmc_envs.make(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("saved", "given", "message"),
    [
        ("my.toml.txt", "my.toml.txt", "must end in .toml.*; rename it"),
        ("my", "my", "must end in .toml.*; rename it"),
        ("my.toml", "my", r"with its ending, as .*my\.toml"),
        ("my.toml", "", "is a folder"),
    ],
)
def test_a_misnamed_file_is_not_called_an_unknown_environment(tmp_path, saved, given, message):
    (tmp_path / saved).write_text(SCENARIO)
    for make in (ptmc_envs.make, ptmc_envs.parallel_env, ptmc_envs.smac_env):
        with pytest.raises(InputError, match=message):
            make(tmp_path / given)


@pytest.mark.parametrize(("typed", "meant"), [("True", True), ("FALSE", False), (np.True_, True)])
def test_a_truth_value_is_read_as_typed(typed, meant):
    assert ptmc_envs.schema.check("strict", typed, bool) is meant


@pytest.mark.parametrize(
    ("stags", "message"),
    [
        ([9, 16], r"brackets of its own: write \[\[9, 16\]\]$"),
        ([1, 2, 3, 4], r"write \[\[1, 2\], \[3, 4\]\]$"),
        ([["9", "16"]], r"\['9', '16'\] is not a pair of finite numbers"),
        ([[True, 2]], "is not a pair"),
        ([[1, 2, 3]], "is not a pair"),
        ([[10**400, 2]], "is not a pair"),
        ([{1, 2}], "is not a pair"),
        ([[1, 2], [3, 4]], r"must be 1 finite \[x, y\] pair, one for each, not 2"),
        ([[25, 25]], r"from \[0, 0\] to \[24, 24\]"),
    ],
)
def test_a_bad_placement_leads_to_the_fix(stags, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(ID, stags=1).reset(options={"stags": stags})


def test_one_point_takes_one_pair_of_brackets():
    assert read_point("goal", (9, 16.5)).tolist() == [9, 16.5]
    with pytest.raises(InputError, match=r"one pair of brackets: \[9, 16\]"):
        read_point("goal", [[9, 16]])


@pytest.mark.parametrize(
    ("env_id", "kwargs", "message"),
    [
        ("ptmc/PredatorPrey-10v6-v0", {}, "did you mean 'ptmc/PredatorPrey-10v5-v0'"),
        (ID, {"strct": True}, "did you mean 'strict'"),
        (ID, {"episode_limt": 5}, "did you mean 'episode_limit'"),
        (ID, {"episode_limit": 0}, "at least 1"),
        (ID, {"strict": "yes"}, "'strict' must be true or false"),
        (ID, {"scenario": 5}, "'scenario' must be the path of a file"),
        (ID, {"scale": 2}, "unknown keyword 'scale'"),
        (ID, {"num_envs": 10**6}, "at most 65,536"),
        (ID, {"num_envs": 60_000, "predators": 100}, "over the limit"),
        (ID, {"render_mode": "rgb"}, "rgb_array"),
        (ID, {"autoreset_mode": "same"}, "SameStep"),
        (ID, {"prior": "nowhere:Prior"}, "cannot import prior"),
        (ID, {"prior": "math:pi"}, "not a ptmc_envs.Prior"),
        ("ptmc/PredatorPrey-10v5-Shaped-v0", {"shaping": "potental"}, "did you mean 'potential'"),
    ],
)
def test_bad_keywords(env_id, kwargs, message):
    with pytest.raises(InputError, match=message):
        ptmc_envs.make_vec(env_id, **kwargs)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([4] * 9, r"shape \(10,\).* not \(9,\)"),
        ([[4] * 10], r"not \(1, 10\)"),
        ([[4], [4, 4]], "unequal length"),
        (4, "shape"),
        ([4.0] * 10, "integers"),
        ([True] * 10, "integers"),
        (None, "not NoneType"),
        ({"agent_0": 4}, "not dict"),
        ([4] * 9 + [6], "action 6 of agent 9 is outside 0 to 5"),
        ([-1] + [4] * 9, "action -1 of agent 0"),
    ],
)
def test_bad_actions_change_nothing(actions, message):
    env = gymnasium.make(ID).unwrapped
    env.reset(seed=0)
    before = env.snapshot()
    with pytest.raises(InputError, match=message):
        env.step(actions)
    assert_equal(env.snapshot(), before)


def test_bad_actions_in_the_other_views():
    envs, team = gymnasium.make_vec(ID, 2), ptmc_envs.parallel_env(ID)
    envs.reset()
    team.reset()
    with pytest.raises(InputError, match="agent 0 in environment 1"):
        envs.step([[4] * 10, [9] * 10])
    with pytest.raises(InputError, match=r"missing: \['agent_9'\]"):
        team.step(dict.fromkeys(team.agents[:9], 4))


def test_stepping_needs_a_running_episode():
    env = gymnasium.make(ID, episode_limit=1).unwrapped
    envs = gymnasium.make_vec(ID, 2, episode_limit=1, autoreset_mode="Disabled")
    for call in (lambda: env.step([4] * 10), env.state, env.snapshot, lambda: envs.step([[4] * 10] * 2)):
        with pytest.raises(ResetNeeded):
            call()
    with pytest.raises(ResetNeeded):
        ptmc_envs.parallel_env(ID).step({})
    for game, actions in ((env, [4] * 10), (envs, [[4] * 10] * 2)):
        game.reset(seed=0)
        game.step(actions)
        with pytest.raises(ResetNeeded, match="ended"):
            game.step(actions)
    before = envs.state()
    _, info = envs.reset(options={"reset_mask": np.array([True, False])})
    assert (info["state"] == before).all(1).tolist() == [False, True]


@pytest.mark.parametrize("name", ["ptmc/SMACSim-3m", "ptmc/SMACSim-3m-Tacit"])
@pytest.mark.filterwarnings("ignore:.*Using the latest version")
def test_an_id_without_a_version_means_the_newest_in_every_maker(name):
    newest = max(i for i in ptmc_envs.env_ids() if i.startswith(f"{name}-v"))
    expected = gymnasium.make(newest).unwrapped
    assert ptmc_envs.make(name).spec.id == ptmc_envs.make_vec(name).spec.id == newest
    makers = (
        *(ptmc_envs.make, ptmc_envs.make_vec, ptmc_envs.parallel_env, ptmc_envs.aec_env, ptmc_envs.smac_env),
        *(gymnasium.make, gymnasium.make_vec),
        *(functools.partial(pettingzoo.make, kind) for kind in ("parallel", "aec")),
    )
    for make in makers:
        env = make(name)
        view = getattr(env, "unwrapped", env)
        assert (view.task.scenario, view.episode_limit) == (expected.task.scenario, expected.episode_limit)


def test_a_snapshot_of_another_task_is_refused():
    env, other = (
        gymnasium.make(ID).unwrapped,
        gymnasium.make("ptmc/PredatorPrey-10v5-Miscapture-v0").unwrapped,
    )
    other.reset()
    with pytest.raises(InputError, match="another scenario"):
        env.restore(other.snapshot())


def test_a_snapshot_under_other_rules_is_refused_unless_it_predates_fingerprints():
    env = gymnasium.make(ID).unwrapped
    other = gymnasium.make(ID).unwrapped
    env._batch.task = dataclasses.replace(env.task, fingerprint="other unit data")
    state = other.reset()[1]["state"]
    snapshot = other.snapshot()
    with pytest.raises(InputError, match="other rules"):
        env.restore(snapshot)
    del snapshot["rules"]
    env.restore(snapshot)
    assert_equal(env.state(), state)


def test_an_added_field_shows_only_when_it_is_used():
    @dataclasses.dataclass
    class Scenario:
        old: int = 1
        new: int = ptmc_envs.schema.field(0, added=True)

    assert as_table("toy", Scenario()) == {"format": 1, "family": "toy", "old": 1}
    assert as_table("toy", Scenario(new=2))["new"] == 2


def test_a_pickled_space_does_not_need_this_package():
    space = gymnasium.make(ID).observation_space
    assert b"ptmc" not in pickle.dumps(space)
    assert pickle.loads(pickle.dumps(space)) == space


def test_gymnasium_wrappers_count_whole_episodes():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, 2, episode_limit=3))
    envs = gymnasium.wrappers.vector.DictInfoToList(gymnasium.wrappers.vector.NormalizeObservation(envs))
    envs.reset(seed=0)
    infos = [envs.step(np.full((2, 10), 4))[4] for _ in range(7)]
    assert [info[1].get("episode", {}).get("l") for info in infos] == [None, None, 3, None, None, None, 3]


def test_the_window_shows_the_picture():
    import pygame

    human, plain = (gymnasium.make(ID, render_mode=mode) for mode in ("human", "rgb_array"))
    human.reset(seed=0)
    plain.reset(seed=0)
    assert_equal(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), plain.render())
    human.close()
    assert pygame.display.get_surface() is None


def test_a_dead_agent_stays_and_falls_back_to_its_only_action():
    team = ptmc_envs.parallel_env(ID, scenario=toy("fuse"))
    team.reset(seed=0)
    team.step({"agent_0": 1, "agent_1": 1})
    obs, rewards, terminated, _, infos = team.step({"agent_0": 1, "agent_1": 1})
    assert team.agents == ["agent_0", "agent_1"] and not any(terminated.values())
    assert (rewards["agent_1"], infos["agent_1"]["alive"], infos["agent_1"]["unavailable_actions"]) == (
        1,
        False,
        1,
    )
    assert not obs["agent_1"].any()


class Eastward(ptmc_envs.Prior):
    episode_limit = 7

    def __call__(self, before, after):
        gain = after["positions"][..., 0] - before["positions"][..., 0]
        return gain, np.zeros(gain.shape, int)


@pytest.mark.parametrize("prior", [Eastward(), "tests.envs.test_input:Eastward"])
def test_a_users_prior_replaces_the_tasks(prior):
    env = gymnasium.make("ptmc/PredatorPrey-10v5-Tacit-v0", predators=2, prior=prior)
    env.reset(seed=0, options={"predators": [(5, 5), (9, 9)]})
    assert env.step([0, 2])[4]["tacit_reward"].tolist() == [1, -1]
    assert env.unwrapped.episode_limit == 7


def test_what_a_prior_cannot_do_is_named():
    with pytest.raises(InputError, match="toy has no prior"):
        ptmc_envs.Tacit(gymnasium.make(ID, scenario=toy("fuse")))
    with pytest.raises(InputError, match="wraps a ptmc environment"):
        ptmc_envs.Masked(gymnasium.make("CartPole-v1"))
    env = ptmc_envs.Shaped(gymnasium.make(ID), prior=Eastward())
    env.reset()
    with pytest.raises(InputError, match=r"has no distance\(\)"):
        env.step([4] * 10)
