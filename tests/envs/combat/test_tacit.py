from math import hypot

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

from tests.envs.combat.battles import EAST, NO_OP, NORTH, SOUTH, STOP, WEST, Battle

A, B, C, D = range(4)
STRIDE = 1.125


def marines(points):
    return Battle([("marine", *point) for point in points], [("marine", 29, 29)], "-Tacit", own_position=True)


def tacit(points, actions):
    battle = marines(points)
    battle.step(*actions)
    return battle.info["tacit_reward"], battle.info["tacit_case"], battle.points


# Sight is 9, so "far" is (D - 9) / 4.5, and "near" D / 4.5 or (F - 4.5) / 4.5.
@pytest.mark.parametrize(
    ("points", "action", "case", "reward"),
    [
        # a: nobody sees anyone; towards the centre (16, 16)
        ([(6, 16), (6, 4)], EAST, A, 3 / 4.5 * STRIDE),
        ([(6, 16), (6, 4)], WEST, A, -3 / 4.5 * STRIDE),
        ([(6, 16), (26, 16)], NORTH, A, 10 - hypot(10, STRIDE)),  # the weight stops at 1
        ([(6, 16), (6, 4)], STOP, A, 0),
        # b: alone, while others have met; towards the nearest
        ([(6, 16), (6, 4), (8, 4)], SOUTH, B, 3 / 4.5 * STRIDE),
        ([(6, 16), (6, 4), (8, 4)], EAST, B, 3 / 4.5 * (12 - hypot(12, STRIDE))),
        # c: two or more in sight; 4.5 from the nearest
        ([(10, 10), (13, 10), (10, 18)], WEST, C, 3 / 4.5 * STRIDE),
        ([(10, 10), (13, 10), (10, 18)], EAST, C, -3 / 4.5 * STRIDE),
        ([(10, 10), (16, 10), (10, 18)], EAST, C, 3.5 / 4.5 * STRIDE),
        ([(10, 10), (15, 10), (10, 18)], EAST, C, 3.5 / 4.5 * (0.5 - 0.625)),  # it overshoots
        # d: one in sight
        ([(10, 10), (16, 10), (10, 22)], NORTH, D, 3 / 4.5 * STRIDE),  # the leader goes to the unseen ally
        ([(16, 10), (10, 10), (16, 22)], WEST, D, 1.5 / 4.5 * STRIDE),  # the follower goes to the leader
        ([(13, 10), (10, 10), (16, 22)], WEST, D, 3 / 4.5 * STRIDE),
        ([(10, 10), (16, 10)], EAST, D, 1.5 / 4.5 * STRIDE),  # a leader with nobody to go to follows
        ([(10, 10)], EAST, -1, 0),
    ],
)
def test_agent_0_on_paper(points, action, case, reward):
    rewards, cases, _ = tacit(points, [action] + [STOP] * (len(points) - 1))
    assert (cases[0], rewards[0]) == (case, approx(reward, abs=1e-5))
    assert not rewards[1:].any()


def test_the_dead_have_no_case_and_are_no_target():
    battle = marines([(6, 16), (8, 16), (6, 4)])
    battle.set("health", 1, 0)
    battle.step(STOP, STOP, STOP)
    battle.step(EAST, NO_OP, STOP)
    assert battle.info["tacit_case"].tolist() == [A, -1, A]
    assert battle.info["tacit_reward"] == approx([3 / 4.5 * STRIDE, 0, 0])


teams = st.lists(st.tuples(st.integers(4, 24), st.integers(4, 24)), min_size=2, max_size=4, unique=True)


@given(teams, st.lists(st.integers(STOP, WEST), min_size=4, max_size=4))
def test_an_ally_changes_my_reward_only_by_moving_me(team, actions):
    together, cases, moved = tacit(team, actions[: len(team)])
    alone, cases_alone, moved_alone = tacit(team, actions[:1] + [STOP] * (len(team) - 1))
    assume(np.array_equal(moved[0], moved_alone[0]))
    assert together[0] == alone[0] and cases.tolist() == cases_alone.tolist()
