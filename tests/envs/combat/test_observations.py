import gymnasium
import numpy as np
import pytest
from pytest import approx

from tests.envs.combat.battles import ATTACK, EAST, STOP, Battle

# Observation, state and actions, as SMAC and SMACv2 report them.
SIZES = {
    "SMACSim-3m": (30, 48, 9),
    "SMACSim-8m": (80, 168, 14),
    "SMACSim-5m_vs_6m": (55, 98, 12),
    "SMACSim-2s3z": (80, 120, 11),
    "SMACSim-3s5z_vs_3s6z": (136, 230, 15),
    "SMACSim-MMM2": (176, 322, 18),
    "SMACSim-3s_vs_5z": (48, 68, 11),
    "SMACSim-6h_vs_8z": (78, 140, 14),
    "SMACSim-corridor": (156, 282, 30),
    "SMACSim-2s_vs_1sc": (17, 27, 7),
    "SMACv2Sim-protoss_5_vs_5": (92, 130, 11),
    "SMACv2Sim-terran_10_vs_11": (170, 306, 17),
    "SMACv2Sim-zerg_20_vs_23": (346, 858, 29),
}
ALLIES = [("stalker", 10, 10), ("zealot", 10, 14)]
ENEMIES = [("stalker", 13, 6), ("zealot", 18, 10), ("zealot", 28, 28)]


@pytest.mark.parametrize("name", SIZES)
def test_sizes_are_smacs(name):
    obs, info = gymnasium.make(f"ptmc/{name}-v0").reset(seed=0)
    assert (obs.shape[1], len(info["state"]), info["action_mask"].shape[1]) == SIZES[name]


def test_an_observation_on_paper():
    battle = Battle(ALLIES, ENEMIES)
    moves = [1, 1, 1, 1]
    in_range = [1, 5 / 9, 3 / 9, -4 / 9, 1, 1, 1, 0]
    in_sight = [0, 8 / 9, 8 / 9, 0, 1, 1, 0, 1]
    ally = [1, 4 / 9, 0, 4 / 9, 1, 1, 0, 1]
    own = [1, 1, 1, 0]
    assert battle.obs[0] == approx(moves + in_range + in_sight + [0] * 8 + ally + own)
    assert battle.info["action_mask"][0].tolist() == [0, 1, 1, 1, 1, 1, 1, 0, 0]


def test_a_state_on_paper():
    battle = Battle(ALLIES, ENEMIES)
    allies = [[1, 0, -6 / 28, -6 / 28, 1, 1, 0], [1, 0, -6 / 28, -2 / 28, 1, 0, 1]]
    enemies = [
        [1, -3 / 28, -10 / 28, 1, 1, 0],
        [1, 2 / 28, -6 / 28, 1, 0, 1],
        [1, 12 / 28, 12 / 28, 1, 0, 1],
    ]
    assert battle.info["state"] == approx(np.concatenate([*allies, *enemies, np.zeros(18)]))
    battle.step(ATTACK, EAST)
    assert battle.info["state"][-18:].nonzero()[0].tolist() == [ATTACK, 9 + EAST]


def test_the_dead_see_nothing_and_are_not_seen():
    battle = Battle(ALLIES, ENEMIES)
    battle.set("health", 1, 0)
    battle.step(STOP, STOP)
    assert not battle.obs[1].any() and not battle.obs[0, 28:36].any() and battle.obs[0, 36:].any()
    assert not battle.info["state"][7:14].any()
    assert battle.info["action_mask"][1].tolist() == [1] + [0] * 8


def test_smacv2_uses_each_types_ranges_and_own_position():
    sides = [("marine", 8, 16), ("stalker", 8, 17.5)], [("marine", 13.5, 16), ("marine", 17.5, 16)]
    battle = Battle(*sides, unit_ranges=True, own_position=True, ally_types=["marine", "stalker"])
    assert battle.info["action_mask"][:, ATTACK].tolist() == [0, 1]  # 5.5 is beyond 5, and 5.7 within 6
    second_enemy = battle.obs[:, battle.env.task.obs["enemy_1_distance"].start]
    assert second_enemy == approx([0, np.hypot(9.5, 1.5) / 10])
    assert battle.obs[0, battle.env.task.obs["own_position"]] == approx([0.25, 0.5])
