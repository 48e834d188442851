"""The form and ownership of what comes back, unavailable actions, and rendering."""

import copy
import re

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_equal

from tests.envs.ids import (
    BASES,
    IDS,
    UNRESTRICTED,
    each,
    every_id,
    every_task,
)
from tests.envs.playing import (
    ROOT,
    family_of,
    held_by,
    play,
    sample,
    started,
)

pytestmark = pytest.mark.usefixtures("engine")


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
    idle[mask.sum(-1) == 1] = 0  # an empty slot has only the no-op
    wrong = np.where(np.arange(len(mask)) == agent, action, idle)
    before = held_by(strict.unwrapped)
    allowed = re.escape(str(np.flatnonzero(mask[agent]).tolist()))
    with pytest.raises(ValueError, match=rf"action {action} .* agent {agent}; allowed: {allowed}"):
        strict.step(wrong)
    assert_equal(held_by(strict.unwrapped), before)
    (*result, info), (*expected, expected_info) = lenient.step(wrong), strict.step(idle)
    assert_equal(result, expected)
    assert (info["unavailable_actions"], expected_info["unavailable_actions"]) == (1, 0)


@every_task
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


@each(BASES, varied=True)
def test_17_the_layouts_are_documented(env_id):
    """Each family's own tests rebuild the values. This holds the docs to the blocks and their order."""
    task = gymnasium.make(env_id).unwrapped.task
    page = (ROOT / "docs" / f"{task.family.replace('_', '-')}.md").read_text()
    for title, layout in (("Observation", task.obs), ("State", task.state)):
        section = page.split(f"## {title}\n")[1].split("\n#")[0]
        documented = re.findall(r"^\| `([^`]+)`", section, re.MULTILINE)
        names = list(dict.fromkeys(re.sub(r"\d+", "i", block.name) for block in layout.blocks))
        assert [name for name in documented if name in names] == names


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
