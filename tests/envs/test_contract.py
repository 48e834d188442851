"""What every registered id promises. The numbers are those of the list in docs/architecture.md."""

import copy
import pickle
import random
import re
import subprocess
import sys
import tracemalloc
import types
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_equal
from pettingzoo import test as zoo
from pettingzoo.utils import parallel_to_aec

import ptmc_envs
from tests import marks
from tests.envs.playing import (
    base_of,
    family_of,
    finish,
    play,
    sample,
    stored_trajectories,
    trajectory,
    variant_of,
)

ROOT = Path(__file__).parents[2]
ENGINES = {"starcraft", "football"}  # they start processes, and their episodes cannot be stored or copied
# StarCraft II is played by its stand-in, on one task for each way in which a battle begins.
# tests/engines/test_starcraft.py holds every other to its twin in the simulator.
STARCRAFT = ("ptmc/SMAC-3m-v0", "ptmc/SMAC-2s3z-RandomStart-v0", "ptmc/SMACv2-terran_5_vs_5-v0")
IDS = [i for i in ptmc_envs.env_ids() if family_of(i) != "starcraft" or base_of(i) in STARCRAFT]
BUILT_IN = [i for i in IDS if family_of(i) not in ENGINES]
FIRST = {(family_of(env_id), variant_of(env_id)): env_id for env_id in reversed(IDS)}.values()
BASES = [i for i in IDS if variant_of(i) is None]

# Families that declare an exception are held to it instead.
ENDLESS = {"pacmen"}  # only the time limit ends an episode, and nobody wins
UNRESTRICTED = {"pacmen", "football"}  # every action is always available
WINNABLE = [i for i in IDS if family_of(i) not in ENDLESS and variant_of(i) not in ("Tacit", "Masked")]


def each(ids, usual=IDS, engines=STARCRAFT[:1]):
    """The built-in ids in `usual` and the others in `engines`; the rest under `--full`."""
    return pytest.mark.parametrize("env_id", marks.sampled(ids, {*set(BUILT_IN) & set(usual), *engines}))


def sampled(ids, also=()):
    """The first id of each built-in family and variant and those in `also`; the others under `--full`."""
    return each(ids, {*FIRST, *also})


pytestmark = pytest.mark.usefixtures("engine")
every_id = each(IDS)
slow = sampled(IDS)
every_task = sampled(IDS, also=BASES)


def started(env_id, seed=0, **kwargs):
    env = gymnasium.make(env_id, **kwargs)
    env.reset(seed=seed)
    return env


def held_by(game):
    """The snapshot, or all that an outside engine shows of its episode."""
    return game.snapshot() if game.task.snapshots else {**game.fields(), "state": game.state()}


def python(code, *args):
    done = subprocess.run([sys.executable, "-c", code, *map(str, args)], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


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
seeded, restored = (gymnasium.make(sys.argv[1], episode_limit=9) for _ in range(2))
seeded.reset(seed=5)
restored.reset()
restored.unwrapped.restore(numpy.load(sys.argv[2]))
results = play(seeded, 13), play(restored, 30)
seeded.close()
seeded.close()
sys.stdout.buffer.write(pickle.dumps((*results, repr(spawned))))
"""


@sampled(BUILT_IN)
def test_01_02_14_another_process_repeats_and_resumes_and_spawns_nothing(env_id, tmp_path):
    env = started(env_id, seed=5, episode_limit=9)
    opening = play(env, 13)
    np.savez(tmp_path / "snapshot.npz", **env.unwrapped.snapshot())
    repeated, resumed, spawned = pickle.loads(python(OTHER_PROCESS, env_id, tmp_path / "snapshot.npz"))
    assert_equal(repeated, opening)
    assert_equal(resumed, play(env, 30))
    assert spawned == "[]"


@each([i for i in IDS if i not in BUILT_IN])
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


@sampled(BUILT_IN, also=BASES)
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


@every_id
def test_04_returned_arrays_belong_to_the_caller(env_id):
    envs, twin = (gymnasium.make_vec(env_id, 2, episode_limit=3) for _ in range(2))
    rng, held, copies = np.random.default_rng(0), [], []
    envs.reset(seed=0)
    twin.reset(seed=0)
    for _ in range(6):
        actions = sample(twin.action_masks(), rng)
        held.append(twin.step(actions))
        copies.append(copy.deepcopy(held[-1]))
        *arrays, info = result = envs.step(actions)
        assert_equal(result, held[-1])
        asked = envs.state(), envs.action_masks(), envs.positions(), *held_by(envs).values()
        for array in (*arrays, *info.values(), *asked):
            array[...] = 1
    assert_equal(held, copies)


def check_ending(env_id, seed):
    """Play an episode to its end and hold it to checks 5 and 10 to 12. Returns whether it was won."""
    env = gymnasium.make(env_id, episode_limit=5000)
    episode = finish(env, env_id, seed)
    assert episode[-1][2:4] == (True, False)
    assert not any(step[4]["battle_won"] or step[4]["episode_limit"] for step in episode[:-1])
    task_return = sum(step[4].get("task_reward", step[1]) for step in episode)
    best = env.unwrapped.task.max_return
    assert task_return <= best + 1e-6
    if not episode[-1][4]["battle_won"]:
        assert task_return < best
    for _ in range(20):
        assert env.reset()[1]["battle_won"] is False

    env.unwrapped.episode_limit = len(episode)
    assert_equal(finish(env, env_id, seed), episode)
    env.unwrapped.episode_limit = len(episode) - 1
    *_, terminated, truncated, info = finish(env, env_id, seed)[-1]
    assert (terminated, truncated, info["episode_limit"], info["battle_won"]) == (False, True, True, False)
    return episode[-1][4]["battle_won"]


@sampled(WINNABLE, also=BASES)
def test_05_10_11_12_endings_win_flag_and_returns(env_id):
    check_ending(env_id, seed=1)


@each([i for i in WINNABLE if i in FIRST], engines=())
def test_05_10_11_12_the_endings_checked_include_a_win(env_id):
    assert any(check_ending(env_id, seed) for seed in range(50))


@pytest.mark.parametrize("env_id", [i for i in IDS if family_of(i) in ENDLESS])
def test_05_10_12_an_endless_task_only_times_out(env_id):
    env = gymnasium.make(env_id, episode_limit=1000)
    endings = [(*step[2:4], step[4]["battle_won"]) for step in finish(env, env_id, seed=1)]
    assert endings == [(False, False, False)] * 999 + [(False, True, False)]
    assert env.unwrapped.task.max_return == np.inf


@every_id
def test_05_the_final_step_survives_autoreset(env_id):
    next_step = gymnasium.make_vec(env_id, 2, episode_limit=1)
    same_step = gymnasium.make_vec(env_id, 2, episode_limit=1, autoreset_mode="SameStep")
    actions = sample(next_step.reset(seed=0)[1]["action_mask"], np.random.default_rng(0))
    same_step.reset(seed=0)
    last_obs, *outcome, last_info = next_step.step(actions)
    first_obs, *_, first_info = next_step.step(actions)
    obs, *same_outcome, info = same_step.step(actions)
    assert_equal(same_outcome, outcome)
    assert_equal((info["final_obs"], info["final_info"]), (last_obs, last_info))
    assert_equal((obs, {key: info[key] for key in first_info}), (first_obs, first_info))


@slow
@pytest.mark.parametrize("change", [-3, 3])
@pytest.mark.parametrize("brief", [False, True])
def test_06_the_time_limit_moves_both_ways_in_every_view(env_id, change, brief):
    """An idle team may lose before its task's own limit, so a brief copy of the scenario is played too."""
    kwargs = (
        {"scenario": gymnasium.make(env_id).unwrapped.task.scenario | {"episode_limit": 4}} if brief else {}
    )
    single = started(env_id, **kwargs)
    limit = single.unwrapped.episode_limit + change
    single.unwrapped.episode_limit = limit
    vector = gymnasium.make_vec(env_id, 1, max_episode_steps=limit, **kwargs)
    team = ptmc_envs.parallel_env(env_id, episode_limit=limit, **kwargs)
    vector.reset(seed=0)
    team.reset(seed=0)
    idle = np.full(team.n_agents, team.task.idle_action)
    for step in range(1, limit + 1):
        terminated, truncated = single.step(idle)[2:4]
        assert truncated == (step == limit and not terminated)
        assert vector.step(idle[None])[3][0] == truncated
        assert team.step(dict(zip(team.agents, idle, strict=True)))[3]["agent_0"] == truncated
        if terminated:
            break
    assert truncated or not brief


@each([i for i in IDS if family_of(i) in UNRESTRICTED])
def test_07_an_unrestricted_task_allows_every_action(env_id):
    env = started(env_id, strict=True)
    assert all(result[-1]["action_mask"].all() for result in play(env, 300))


@each([i for i in IDS if family_of(i) not in UNRESTRICTED])
def test_07_unavailable_actions_idle_or_raise(env_id):
    lenient, strict = started(env_id), started(env_id, strict=True)
    mask = strict.unwrapped.action_masks()
    agent, action = np.argwhere(mask == 0)[0]
    idle = np.full(len(mask), strict.unwrapped.task.idle_action)
    wrong = np.where(np.arange(len(mask)) == agent, action, idle)
    before = held_by(strict.unwrapped)
    allowed = re.escape(str(np.flatnonzero(mask[agent]).tolist()))
    with pytest.raises(ValueError, match=rf"action {action} .* agent {agent}; allowed: {allowed}"):
        strict.step(wrong)
    assert_equal(held_by(strict.unwrapped), before)
    (*result, info), (*expected, expected_info) = lenient.step(wrong), strict.step(idle)
    assert_equal(result, expected)
    assert (info["unavailable_actions"], expected_info["unavailable_actions"]) == (1, 0)


@every_id
def test_07_08_09_16_outputs_keep_their_form(env_id):
    envs = gymnasium.make_vec(env_id, 4, episode_limit=45, strict=True)
    task, rng = envs.task, np.random.default_rng(0)
    obs, info = envs.reset(seed=0)
    form = {key: (value.shape, value.dtype) for key, value in info.items()}
    assert form["action_mask"] == ((4, task.n_agents, task.n_actions), np.int8)
    assert form["opponent_actions"] == ((4, task.n_agents, task.n_actions), bool)
    assert form["alive"] == ((4, task.n_agents), bool)
    assert form["battle_won"] == form["episode_limit"] == ((4,), bool)
    for _ in range(50):
        assert envs.observation_space.contains(obs)
        assert envs.state_space.contains(info["state"])
        assert np.isin(obs[..., task.obs.per_feature("binary")], (0, 1)).all()
        assert np.isin(info["state"][..., task.state.per_feature("binary")], (0, 1)).all()
        assert (info["action_mask"] > info["opponent_actions"]).any(-1).all()
        assert not obs[~info["alive"]].any()
        assert (info["action_mask"][~info["alive"]].sum(-1) == 1).all()
        obs, reward, terminated, truncated, info = envs.step(sample(info["action_mask"], rng))
        assert {key: (value.shape, value.dtype) for key, value in info.items()} == form
        assert all(np.isfinite(value).all() for value in (reward, *info.values()))
        assert not (terminated & truncated).any()
        assert_equal(info["episode_limit"], truncated)


@sampled(BUILT_IN)
def test_13_thousands_of_resets_leave_nothing_behind(env_id):
    envs, rng = gymnasium.make_vec(env_id, 16), np.random.default_rng(0)

    def churn(rounds):
        for _ in range(rounds):
            envs.step(sample(envs.reset()[1]["action_mask"], rng))
        return tracemalloc.get_traced_memory()[0]

    envs.reset(seed=0)
    churn(2)
    tracemalloc.start()
    try:
        settled = churn(50)
        assert churn(150) - settled < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.full
@pytest.mark.parametrize("env_id", [*STARCRAFT[:1], "ptmc/Football-3v1-v0"])
def test_13_an_engine_survives_thousands_of_resets(env_id):
    env, rng = started(env_id), np.random.default_rng(0)

    def churn(rounds):
        for _ in range(rounds):
            env.step(sample(env.reset()[1]["action_mask"], rng))
        return sum(p.memory_info().rss for p in (psutil.Process(), *psutil.Process().children()))

    settled = churn(400)
    assert churn(1600) - settled < 20_000_000


def test_15_import_is_light_and_tasks_need_no_trainer():
    python("""
import sys, ptmc_envs
assert "numba" not in sys.modules
ptmc_envs.make(ptmc_envs.env_ids()[0]).reset()
assert not {"torch", "ptmc_agents", "pygame"} & set(sys.modules)
""")


@each(BASES)
def test_17_the_layouts_are_documented(env_id):
    """Each family's own tests rebuild the values. This holds the docs to the blocks and their order."""
    task = gymnasium.make(env_id).unwrapped.task
    page = (ROOT / "docs" / f"{task.family.replace('_', '-')}.md").read_text()
    for title, layout in (("Observation", task.obs), ("State", task.state)):
        section = page.split(f"## {title}\n")[1].split("\n#")[0]
        documented = re.findall(r"^\| `([^`]+)`", section, re.MULTILINE)
        names = list(dict.fromkeys(re.sub(r"\d+", "i", block.name) for block in layout.blocks))
        assert [name for name in documented if name in names] == names


@each([i for i in IDS if family_of(i) != "starcraft"])  # a stand-in's episodes would pin nothing
def test_18_the_stored_trajectory_pins_the_version(env_id):
    stored = stored_trajectories(family_of(env_id))
    assert env_id in stored, "a new id: store its trajectory with `python -m tests.envs.playing`"
    assert trajectory(env_id) == pytest.approx(stored[env_id], rel=1e-8, abs=0.01), (
        "changed rules need a new -vN"
    )


@every_task
def test_19_rendering_does_not_alter_the_episode(env_id):
    pictured, written = started(env_id, render_mode="rgb_array"), started(env_id, render_mode="ansi")
    picture, text = pictured.render(), written.render()
    assert (picture.dtype, picture.ndim, picture.shape[2]) == (np.uint8, 3, 3)
    expected = play(started(env_id), 3)
    assert_equal(play(pictured, 3), expected)
    assert_equal(play(written, 3), expected)
    assert not np.array_equal(pictured.render(), picture)
    assert written.render() != text


@slow
def test_gymnasium_accepts_it(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(env_id).unwrapped)


@slow
def test_pettingzoo_accepts_it(env_id):
    def parallel(**kwargs):
        return ptmc_envs.parallel_env(env_id, **kwargs)

    def aec(**kwargs):
        return parallel_to_aec(parallel(**kwargs))

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        zoo.parallel_api_test(parallel(), num_cycles=50)
    zoo.parallel_seed_test(parallel, num_cycles=50)
    zoo.state_test(aec(), parallel())
    zoo.max_cycles_test(types.SimpleNamespace(env=aec, parallel_env=parallel))
    zoo.render_test(aec)
