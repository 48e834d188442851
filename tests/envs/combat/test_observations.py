import gymnasium
import numpy as np
import pytest
from pytest import approx

from tests.envs.combat.battles import ATTACK, EAST, STOP, Battle

# From the map table in smac's source: allies, enemies, limit, the two races and the number of type bits.
SMAC = {
    "3m": (3, 3, 60, "TT", 0),
    "8m": (8, 8, 120, "TT", 0),
    "25m": (25, 25, 150, "TT", 0),
    "5m_vs_6m": (5, 6, 70, "TT", 0),
    "8m_vs_9m": (8, 9, 120, "TT", 0),
    "10m_vs_11m": (10, 11, 150, "TT", 0),
    "27m_vs_30m": (27, 30, 180, "TT", 0),
    "MMM": (10, 10, 150, "TT", 3),
    "MMM2": (10, 12, 180, "TT", 3),
    "2s3z": (5, 5, 120, "PP", 2),
    "3s5z": (8, 8, 150, "PP", 2),
    "3s5z_vs_3s6z": (8, 9, 170, "PP", 2),
    "3s_vs_3z": (3, 3, 150, "PP", 0),
    "3s_vs_4z": (3, 4, 200, "PP", 0),
    "3s_vs_5z": (3, 5, 250, "PP", 0),
    "1c3s5z": (9, 9, 180, "PP", 3),
    "2m_vs_1z": (2, 1, 150, "TP", 0),
    "corridor": (6, 24, 400, "PZ", 0),
    "6h_vs_8z": (6, 8, 150, "ZP", 0),
    "2s_vs_1sc": (2, 1, 300, "PZ", 0),
    "so_many_baneling": (7, 32, 100, "PZ", 0),
    "bane_vs_bane": (24, 24, 200, "ZZ", 2),
    "2c_vs_64zg": (2, 64, 400, "PZ", 0),
}
# Observation, state and actions, as SMACv2 reports them.
SMACV2 = {"protoss_5_vs_5": (92, 130, 11), "terran_10_vs_11": (170, 306, 17), "zerg_20_vs_23": (346, 858, 29)}
ALLIES = [("stalker", 10, 10), ("zealot", 10, 14)]
ENEMIES = [("stalker", 13, 6), ("zealot", 18, 10), ("zealot", 28, 28)]


def sizes(env_id):
    obs, info = gymnasium.make(env_id).reset(seed=0)
    return obs.shape[1], len(info["state"]), info["action_mask"].shape[1]


@pytest.mark.parametrize("name", SMAC)
def test_sizes_and_limits_are_smacs(name):
    allies, enemies, limit, races, bits = SMAC[name]
    ours, theirs = (1 + (race == "P") + bits for race in races)  # health, a Protoss shield and the type
    actions = 6 + enemies
    observation = 4 + enemies * (4 + theirs) + (allies - 1) * (4 + ours) + ours
    state = allies * (3 + ours + actions) + enemies * (2 + theirs)
    assert sizes(f"ptmc/SMACSim-{name}-v1") == (observation, state, actions)
    assert gymnasium.make(f"ptmc/SMACSim-{name}-v1").unwrapped.episode_limit == limit


@pytest.mark.parametrize("name", SMACV2)
def test_sizes_are_smacv2s(name):
    assert sizes(f"ptmc/SMACv2Sim-{name}-v1") == SMACV2[name]


def test_a_random_start_adds_only_the_own_position():
    assert sizes("ptmc/SMACSim-3s5z-RandomStart-v1") == (128 + 2, 216, 14)


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("3s5z", "stalker zealot", "zealot stalker"),
        ("1c3s5z", "colossus stalker zealot", "colossus stalker zealot"),
        ("MMM", "marauder marine medivac", "marauder marine medivac"),
        ("bane_vs_bane", "baneling zergling", "baneling zergling"),
    ],
)
def test_type_bits_are_in_smacs_order(name, ours, theirs):
    game = gymnasium.make(f"ptmc/SMACSim-{name}-v1", render_mode="ansi").unwrapped
    _, info = game.reset(seed=0)
    for side, slot, unit, *_ in map(str.split, game.render().splitlines()):
        bit = info["state"][game.task.state[f"{side}_{slot}_type"]].argmax()
        assert (ours if side == "ally" else theirs).split()[bit] == unit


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
