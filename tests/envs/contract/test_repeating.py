"""A seed or a snapshot gives the same episodes everywhere, and stored trajectories pin them."""

import copy
import pickle
import random

import gymnasium
import numpy as np
import pettingzoo
import psutil
import pytest
from numpy.testing import assert_equal

from tests import marks
from tests.envs.ids import (
    BUILT_IN,
    IDS,
    ON_ENGINES,
    USUAL,
    each,
    every_id,
    every_task,
)
from tests.envs.playing import (
    family_of,
    play,
    run_python,
    sample,
    started,
    stored_trajectories,
    trajectory,
)

pytestmark = pytest.mark.usefixtures("engine")


@every_task
def test_01_every_view_plays_the_same_episodes(env_id):
    single = gymnasium.make(env_id, episode_limit=4)
    vector = gymnasium.make_vec(env_id, 3, episode_limit=4)
    team = pettingzoo.make("parallel", env_id, max_cycles=4)
    rng = np.random.default_rng(0)
    obs, info = single.reset(seed=11)
    vector_obs, vector_info = vector.reset(seed=10)
    team_obs, team_info = team.reset(seed=11)
    ended = False
    for _ in range(12):
        assert_equal(vector_obs[1], obs)
        assert_equal({key: vector_info[key][1] for key in info}, info)
        assert_equal(list(team_obs.values()), list(obs))
        assert_equal([own["action_mask"] for own in team_info.values()], list(info["action_mask"]))
        assert_equal(team.state(), info["state"])
        actions = sample(vector_info["action_mask"], rng)
        vector_obs, *vector_result, vector_info = vector.step(actions)
        if ended:
            (obs, info), (team_obs, team_info), result = single.reset(), team.reset(), [0, False, False]
        else:
            obs, *result, info = single.step(actions[1])
            team_obs, *team_result, team_info = team.step(dict(zip(team.agents, actions[1], strict=True)))
            assert [np.mean(list(part.values())) for part in team_result] == pytest.approx(np.float64(result))
        assert [part[1] for part in vector_result] == result
        ended = result[1] or result[2]


@every_id
def test_01_global_generators_are_untouched(env_id):
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    play(started(env_id, seed=None, episode_limit=2), 3)
    assert_equal((random.getstate(), np.random.get_state()), before)  # noqa: NPY002


OTHER_PROCESS = """
import pickle, sys, gymnasium, numpy
from tests.envs.playing import play
spawned = []
events = ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system")
sys.addaudithook(lambda event, args: spawned.append(args) if event in events else None)
folder, *env_ids = sys.argv[1:]
for number, env_id in enumerate(env_ids):
    seeded, restored = (gymnasium.make(env_id, episode_limit=9) for _ in range(2))
    seeded.reset(seed=5)
    restored.reset()
    restored.unwrapped.restore(numpy.load(f"{folder}/{number}.npz"))
    with open(f"{folder}/{number}.pickle", "wb") as file:
        pickle.dump((play(seeded, 13), play(restored, 30)), file)
    seeded.close()
    seeded.close()
assert not spawned, spawned
"""
GROUP = 25  # ids that share one process
USUAL_GROUP = tuple(i for i in BUILT_IN if i in USUAL)
GROUPS = [USUAL_GROUP, *(tuple(BUILT_IN[k : k + GROUP]) for k in range(0, len(BUILT_IN), GROUP))]


@pytest.mark.parametrize("env_ids", marks.sampled(GROUPS, [USUAL_GROUP]))
def test_01_02_14_another_process_repeats_and_resumes_and_spawns_nothing(env_ids, tmp_path):
    expected = []
    for number, env_id in enumerate(env_ids):
        env = started(env_id, seed=5, episode_limit=9)
        opening = play(env, 13)
        np.savez(tmp_path / f"{number}.npz", **env.unwrapped.snapshot())
        expected.append((opening, play(env, 30)))
    run_python(OTHER_PROCESS, tmp_path, *env_ids)
    for number, env_id in enumerate(env_ids):
        assert_equal(pickle.loads((tmp_path / f"{number}.pickle").read_bytes()), expected[number], env_id)


@each(ON_ENGINES)
def test_02_03_14_an_engine_starts_at_reset_and_refuses_snapshots_and_copies(env_id):
    before = set(psutil.Process().children())
    env = gymnasium.make(env_id)
    assert set(psutil.Process().children()) <= before
    twin = pickle.loads(pickle.dumps(env))
    assert_equal(twin.reset(seed=0), env.reset(seed=0))
    assert_equal(play(twin, 3), play(env, 3))
    with pytest.raises(ValueError, match="no snapshots"):
        env.unwrapped.snapshot()
    with pytest.raises(ValueError, match="cannot be copied"):
        copy.deepcopy(env)
    for closed in (env, twin, env):
        closed.close()
    assert set(psutil.Process().children()) <= before


@each(BUILT_IN, varied=True)
def test_02_03_snapshots_and_copies_keep_the_live_episode(env_id):
    env = started(env_id, episode_limit=6, render_mode="rgb_array")
    play(env, 3)
    env.render()
    copies, snapshot = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))], env.unwrapped.snapshot()
    expected = play(env, 8)
    env.unwrapped.restore(snapshot)
    for other in (*copies, env):
        assert_equal(play(other, 8), expected)
        assert len(list(other.observation_space)) == env.unwrapped.n_agents


PINNED = [i for i in IDS if family_of(i) != "starcraft"]  # a stand-in's episodes would pin nothing


def test_18_every_id_has_a_stored_trajectory():
    stored = {env_id for family in set(map(family_of, PINNED)) for env_id in stored_trajectories(family)}
    assert set(PINNED) - stored == set(), "new ids: store them with `python -m tests.envs.playing`"


@each(PINNED, varied=True)
def test_18_the_stored_trajectory_pins_the_version(env_id):
    stored = stored_trajectories(family_of(env_id))
    assert trajectory(env_id) == pytest.approx(stored[env_id], rel=1e-8, abs=0.01), (
        "changed rules need a new -vN"
    )
