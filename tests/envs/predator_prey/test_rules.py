import ast
import subprocess
import sys
from collections import Counter

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal

from tests.envs.playing import ROOT, finish, play, stored_trajectories
from tests.envs.predator_prey.fields import CATCH, DOWN, LEFT, RIGHT, STAY, UP, cells, placed


@pytest.mark.parametrize(
    ("name", "side", "predators", "prey", "best"),
    [
        ("10v5", 25, 10, 5, 50),
        ("10v7s3h", 25, 10, 10, 76),
        ("10v10s5h", 25, 10, 15, 110),
        ("10v15s5h", 25, 10, 20, 160),
        ("10v15s5h-20x20", 20, 10, 20, 160),
        ("5v4s3h-6x6", 6, 5, 7, 46),
    ],
)
def test_sizes_and_best_return(name, side, predators, prey, best):
    env_id = f"ptmc/PredatorPrey-{name}-v0"
    env = gymnasium.make(env_id)
    game = env.unwrapped
    assert (env.observation_space.shape, game.state_space.shape) == (
        (predators, 198),
        (3 * (predators + prey),),
    )
    assert (game.task.scenario["width"], game.task.scenario["height"], game.episode_limit) == (
        side,
        side,
        200,
    )
    game.episode_limit = 5000
    episode = finish(env, env_id, seed=0)
    assert sum(step[1] for step in episode) == best == game.task.max_return
    assert episode[-1][4]["battle_won"]


def test_moves():
    env, *_ = placed([(5, 5), (10, 10), (15, 15), (20, 20), (2, 2)])
    env.step([RIGHT, DOWN, LEFT, UP, STAY])
    assert env.unwrapped.positions().tolist() == [[6, 5], [10, 11], [14, 15], [20, 19], [2, 2]]


def test_masks_need_a_free_cell_or_prey_beside():
    *_, info = placed([(0, 0), (1, 0), (5, 5), (24, 24)], stags=[(6, 6), (1, 1)], hares=[(24, 23)])
    assert info["action_mask"].tolist() == [
        [0, 1, 0, 0, 1, 0],  # walls, an ally, and a stag only on the diagonal
        [1, 0, 0, 0, 1, 1],
        [1, 1, 1, 1, 1, 0],
        [0, 0, 1, 0, 1, 1],
    ]
    assert info["opponent_actions"].tolist() == [[0, 0, 0, 0, 0, 1]] * 4


def outcomes(actions, **options):
    """The animals' cells after one step, in 4,000 environments."""
    envs = gymnasium.make_vec("ptmc/PredatorPrey-10v5-v0", 4000, **{k: len(v) for k, v in options.items()})
    envs.reset(seed=0, options=options)
    return [cells(state) for state in envs.step(np.tile(actions, (4000, 1)))[4]["state"]]


def test_a_contested_cell_goes_to_either_with_equal_odds():
    seen = Counter(tuple(c[:2]) for c in outcomes([RIGHT, LEFT], predators=[(0, 0), (2, 0)], stags=[(9, 9)]))
    assert seen.keys() == {((1, 0), (2, 0)), ((0, 0), (1, 0))}
    assert_allclose(list(seen.values()), 2000, atol=130)


def test_prey_picks_uniformly_among_free_cells_and_staying():
    seen = Counter(c[1] for c in outcomes([DOWN], predators=[(1, 4)], stags=[(0, 5)]))
    assert seen.keys() == {(0, 4), (0, 5), (0, 6)}  # a wall on one side, and the predator just arrived
    assert_allclose(list(seen.values()), 4000 / 3, atol=120)


def test_starts_are_uniform():
    envs = gymnasium.make_vec("ptmc/PredatorPrey-5v4s3h-6x6-v0", 7200)
    starts = [cells(state, 6) for state in envs.reset(seed=0)[1]["state"]]
    assert all(len(set(start)) == 12 for start in starts)
    for animal in (0, 11):
        assert_allclose(list(Counter(start[animal] for start in starts).values()), [200] * 36, atol=60)


@pytest.mark.parametrize(
    ("predators", "actions", "stags", "hares", "reward", "penalty", "left"),
    [
        ([(4, 5), (6, 5)], [CATCH, CATCH], [(5, 5)], [], 10, 0, [0]),
        ([(4, 5), (6, 5)], [CATCH, STAY], [(5, 5)], [], 0, -0.5, [1]),
        ([(4, 5), (6, 6)], [CATCH, CATCH], [(5, 5)], [], 0, -0.5, [1]),  # diagonal does not count
        ([(4, 5), (6, 5)], [STAY, STAY], [(5, 5)], [], 0, 0, [1]),
        ([(4, 5), (6, 5), (5, 4)], [CATCH] * 3, [(5, 5)], [], 10, 0, [0]),
        ([(4, 5)], [CATCH], [], [(5, 5), (3, 5)], 2, 0, [0, 1]),  # one prey a step
        ([(4, 5), (6, 5)], [CATCH, CATCH], [(5, 5)], [(3, 5)], 10, 0, [0, 1]),  # stags first
        ([(4, 5), (6, 5), (5, 4)], [CATCH] * 3, [(5, 5)], [(5, 3)], 12, 0, [0, 0]),  # a third is free
        ([(4, 5), (6, 5), (8, 5)], [CATCH] * 3, [(5, 5), (7, 5)], [], 10, -0.5, [0, 1]),
        ([(4, 5), (6, 5)], [CATCH, CATCH], [(5, 5), (7, 5)], [], 10, 0, [0, 1]),
        ([(4, 5)], [CATCH], [(5, 5), (3, 5)], [], 0, -1, [1, 1]),
        ([(24, 5), (1, 6), (23, 4)], [CATCH] * 3, [(0, 6), (24, 6)], [], 0, -1, [1, 1]),  # no wrapping
    ],
)
def test_captures(predators, actions, stags, hares, reward, penalty, left):
    for name, expected in (("10v5", reward), ("10v5-Miscapture", reward + penalty)):
        env, *_ = placed(predators, stags, hares, name)
        _, paid, terminated, _, info = env.step(actions)
        assert paid == expected
        assert [int(cell is not None) for cell in cells(info["state"])[len(predators) :]] == left
        assert terminated == info["battle_won"] == (not any(left))


def test_observation_on_paper():
    _, obs, info = placed([(1, 5), (4, 2), (5, 5)], stags=[(0, 8)], hares=[(2, 5)])
    allies, walls, stags, hares = obs[0, :196].reshape(4, 7, 7)  # [dy + 3, dx + 3]
    assert np.argwhere(allies).tolist() == [[0, 6]]
    assert walls.tolist() == [[1, 1, 0, 0, 0, 0, 0]] * 7
    assert (np.argwhere(stags).tolist(), np.argwhere(hares).tolist()) == ([[6, 2]], [[3, 4]])
    assert_allclose(obs[0, 196:], [1 / 24, 5 / 24])
    assert_allclose(info["state"][9:], [0, 8 / 24, 1, 2 / 24, 5 / 24, 1])


@given(seed=st.integers(0, 2**32), sight=st.integers(1, 4))
def test_observations_follow_from_the_state(seed, sight):
    env = gymnasium.make("ptmc/PredatorPrey-5v4s3h-6x6-v0", sight=sight)
    env.reset(seed=seed)
    obs, *_, info = play(env, 6)[-1]
    animals = cells(info["state"], 6)
    assert len(set(animals) - {None}) == len(animals) - animals.count(None)
    for i, (x, y) in enumerate(animals[:5]):
        view = [(x + dx, y + dy) for dy in range(-sight, sight + 1) for dx in range(-sight, sight + 1)]
        walls = [cell for cell in view if not (0 <= cell[0] < 6 and 0 <= cell[1] < 6)]
        planes = (animals[:i] + animals[i + 1 : 5], walls, animals[5:9], animals[9:])
        assert_allclose(obs[i], [cell in plane for plane in planes for cell in view] + [x / 5, y / 5], 1e-6)


def test_text_picture_and_kinds_left_to_chance():
    env, *_ = placed([(0, 0)], [(2, 1)], [(1, 0)], width=3, height=2, render_mode="ansi")
    assert env.render() == "P h .\n. . S\n"
    drawn = [cells(env.reset(seed=seed, options={"predators": [(0, 0)]})[1]["state"], 3) for seed in range(9)]
    assert {animals[0] for animals in drawn} == {(0, 0)}
    assert len({animals[1] for animals in drawn}) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predators": [(0, 0)]}, r"'predators' must be 2 finite \[x, y\] pairs"),
        ({"predators": [(0, 0), (25, 0)]}, r"\[25, 0\] is not a cell of the 25 x 25 grid"),
        ({"predators": [(0, 0), (1.5, 0)]}, "not a cell"),
        ({"predators": [(0, 0), (1, 0)], "stags": [(1, 0)]}, r"two animals are placed on \[1, 0\]"),
        ({"stags": "here"}, "must be a list of"),
        ({"predator": [(0, 0), (1, 0)]}, "did you mean 'predators'"),
    ],
)
def test_bad_placements_change_nothing(options, message):
    env, *_ = placed([(3, 3), (9, 9)])
    before = env.unwrapped.snapshot()
    with pytest.raises(ValueError, match=message):
        env.reset(seed=7, options=options)
    assert_equal(env.unwrapped.snapshot(), before)


def test_the_kernels_give_the_same_episodes_with_the_jit_off(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    ids = ["ptmc/PredatorPrey-5v4s3h-6x6-v0", "ptmc/PredatorPrey-5v4s3h-6x6-Tacit-v0"]
    code = f"from tests.envs.playing import trajectory; print([trajectory(i) for i in {ids}])"
    printed = subprocess.check_output([sys.executable, "-W", "error", "-c", code], cwd=ROOT, text=True)
    assert ast.literal_eval(printed) == [stored_trajectories("predator_prey")[i] for i in ids]
