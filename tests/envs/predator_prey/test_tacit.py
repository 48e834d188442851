from math import dist, sqrt

import gymnasium
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.envs.predator_prey.fields import CATCH, DOWN, LEFT, RIGHT, STAY, UP, cells, placed

A, B, C = 0, 1, 2
FAR = sqrt(41) - 4  # the denominator of Eq. 28 and 32


def tacit(predators, actions):
    env, *_ = placed(predators, name="10v5-Tacit")
    info = env.step(actions)[4]
    return info["tacit_reward"], info["tacit_case"], env.unwrapped.positions()


@pytest.mark.parametrize(
    ("predators", "action", "case", "reward"),
    [
        # a: alone, towards the nearest ally
        ([(0, 0), (5, 0)], RIGHT, A, 1 / FAR),
        ([(0, 0), (5, 0)], DOWN, A, (5 - sqrt(26)) / FAR),
        ([(0, 0), (5, 0)], STAY, A, 0),
        ([(0, 0), (4, 0)], RIGHT, A, 0),  # the weight starts at 0
        ([(1, 0), (20, 0)], LEFT, A, -1),  # and stops at 1
        ([(10, 0), (0, 0), (20, 0)], LEFT, A, 1),  # a tie goes to the lower index
        ([(10, 0), (20, 0), (0, 0)], LEFT, A, -1),
        # b: two or more in sight
        ([(5, 5), (7, 5), (5, 8)], RIGHT, B, 0.5),
        ([(5, 5), (6, 6), (5, 8)], RIGHT, B, (3 - sqrt(2)) / 2 * (sqrt(2) - 1)),
        ([(5, 5), (6, 5), (5, 8)], LEFT, B, 0),  # already beside it
        ([(5, 5), (8, 5), (2, 2)], RIGHT, B, 0),  # Eq. 30 is 0 at distance 3
        ([(5, 5), (8, 6), (2, 2)], RIGHT, B, sqrt(10) - sqrt(5)),  # and 1 beyond
        ([(5, 5), (8, 8), (2, 2), (5, 1)], UP, B, 1),  # the nearest is out of sight
        # c: one in sight
        ([(5, 5), (7, 5), (5, 10)], DOWN, C, 1 / FAR),  # the leader goes to the unseen ally
        ([(7, 5), (5, 5), (7, 10)], LEFT, C, 0.5),  # the follower goes to the leader
        ([(5, 5), (5, 7), (15, 5)], RIGHT, C, 1),  # on one x, the smaller y leads
        ([(5, 7), (5, 5), (15, 7)], RIGHT, C, 0.5 * (2 - sqrt(5))),
        ([(5, 5), (7, 5)], RIGHT, C, 0.5),  # a leader with nobody to go to follows
        ([(5, 5)], RIGHT, -1, 0),
    ],
)
def test_agent_0_on_paper(predators, action, case, reward):
    rewards, cases, _ = tacit(predators, [action] + [STAY] * (len(predators) - 1))
    assert (cases[0], rewards[0]) == (case, pytest.approx(reward))
    assert not rewards[1:].any()


teams = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=2, max_size=7, unique=True)
moves = st.lists(st.integers(RIGHT, STAY), min_size=7, max_size=7)


@given(teams, moves)
def test_an_ally_changes_my_reward_only_by_blocking_me(team, actions):
    together, cases, moved = tacit(team, actions[: len(team)])
    alone, cases_alone, moved_alone = tacit(team, actions[:1] + [STAY] * (len(team) - 1))
    assert cases.tolist() == cases_alone.tolist()
    assert together[0] == (alone[0] if (moved[0] == moved_alone[0]).all() else 0)
    assert np.abs(together).max() <= 1


@given(teams, moves)
def test_a_reward_is_that_of_the_counterfactual_state(team, actions):
    env, *_ = placed(team, name="10v5-Counterfactual")
    rows = env.step(actions[: len(team)])[4]["counterfactual_states"]
    rewards, _, moved = tacit(team, actions[: len(team)])
    assume((moved == env.unwrapped.positions()).all())  # else they drew another order of moves
    before = {"positions": np.array([team], float), "alive": np.ones((1, len(team)), bool)}
    for i, row in enumerate(rows):
        after = before | {"positions": np.array([cells(row)[: len(team)]], float)}
        assert env.unwrapped.prior(before, after)[0][0].tolist() == [
            rewards[i] * (j == i) for j in range(len(team))
        ]


def test_the_tacit_field_has_no_prey():
    env = gymnasium.make("ptmc/PredatorPrey-5v4s3h-6x6-Tacit-v0")
    assert cells(env.reset(seed=0)[1]["state"], 6)[5:] == [None] * 7


def test_shaping_on_paper():
    start = [(0, 0), (5, 0)]  # each is 4 from where it wants to be, and 3 after the step
    env, *_ = placed(start, name="10v5-Shaped", gamma=0.9, scale=2, episode_limit=1)
    assert env.step([RIGHT, STAY])[1:4] == (pytest.approx(2 * (0.9 * -3 + 4)), False, True)
    env, *_ = placed(start, name="10v5-Shaped", shaping="intrinsic", scale=2)
    assert env.step([RIGHT, STAY])[1] == pytest.approx(2 * (1 / FAR + 0) / 2)
    env, *_ = placed([(0, 0), (1, 1)], stags=[(1, 0)], name="10v5-Shaped")
    _, reward, terminated, _, info = env.step([CATCH, CATCH])
    assert (reward, terminated, info["task_reward"]) == (
        pytest.approx(10 + dist((0, 0), (1, 1)) - 1),
        True,
        10,
    )
