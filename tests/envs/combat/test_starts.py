import numpy as np
import pytest

import ptmc_envs
from ptmc_envs.registry import SMAC_MAPS

TIGHTER = {"1c3s5z": 8, "6h_vs_8z": 5, "25m": 3, "27m_vs_30m": 3, "bane_vs_bane": 2}
TIGHTER |= dict.fromkeys(["MMM", "MMM2", "10m_vs_11m", "so_many_baneling"], 7)


def starts(name, count=200):
    """Each unit's position [count, units, 2] and type, and the number of allies."""
    envs = ptmc_envs.make_vec(f"ptmc/{name}-v1", count)
    envs.reset(seed=0)
    units = envs._batch.core.arrays()
    return np.stack([units["unit_x"], units["unit_y"]], -1), units["unit_kind"], envs.task.n_agents


@pytest.mark.parametrize("name", SMAC_MAPS)
def test_random_starts_keep_their_distances_and_vary(name):
    points, _, n = starts(f"SMACSim-{name}-RandomStart", 50)
    gaps = np.linalg.norm(points[:, :n, None] - points[:, None], axis=-1)
    assert gaps[:, :, n:].min() >= 9 - 1e-4
    assert gaps[:, :, :n][:, ~np.eye(n, dtype=bool)].min() >= TIGHTER.get(name, 9) - 1e-4
    assert len(np.unique(points[:, :n].reshape(len(points), -1), axis=0)) == len(points)


@pytest.mark.parametrize("name", ["3m", "6h_vs_8z", "corridor"])
def test_hunting_enemies_find_allies_who_stand_still(name):
    envs = ptmc_envs.make_vec(f"ptmc/SMACSim-{name}-RandomStart-v1", 16, enemy_behaviour="hunt")
    _, info = envs.reset(seed=0)
    hurt = np.zeros(16, bool)
    for _ in range(envs.task.episode_limit):
        _, _, _, _, info = envs.step(info["action_mask"][..., 1].astype(int))
        hurt |= info["action_mask"][..., 0].any(-1)
    assert hurt.all()


def test_after_a_random_start_enemies_go_to_the_maps_goal_and_wait():
    envs = ptmc_envs.make_vec("ptmc/SMACSim-3s_vs_5z-RandomStart-v1", 8)
    envs.reset(
        seed=0, options={"allies": [[29, 29], [29, 27], [27, 29]], "enemies": [[20 + k, 5] for k in range(5)]}
    )
    for _ in range(40):
        envs.step(np.ones((8, 3), int))
    units = envs._batch.core.arrays()
    assert np.hypot(units["unit_x"][:, 3:] - 9, units["unit_y"][:, 3:] - 16).max() < 2.5


@pytest.mark.parametrize(
    ("name", "recorded", "tolerance"),
    [
        ("3m", [(9, 15.31), (9, 16), (9.69, 16)], 0.01),
        (
            "8m",
            [
                (8.25, 16.75),
                (8.31, 16),
                (9, 15.31),
                (9, 16),
                (9, 16.69),
                (9.69, 16),
                (9.75, 15.25),
                (9.75, 16.75),
            ],
            0.01,
        ),
        ("2s3z", [(9, 14.81), (9, 16), (8.25, 16.75), (9.75, 16.75), (9.93, 15.43)], 0.1),
        ("2c_vs_64zg", [(16, 14.06), (16, 16)], 0.01),
    ],
)
def test_allies_start_where_the_game_puts_them(name, recorded, tolerance):
    points, _, n = starts(f"SMACSim-{name}", 1)
    assert points[0, :n] == pytest.approx(np.array(recorded), abs=tolerance)


def test_enemy_slots_have_the_four_orders_that_the_game_shows_on_3m():
    points, _, n = starts("SMACSim-3m", 400)
    places = {(22.86, 16): "centre ", (22.86, 15.31): "south ", (23.55, 16): "east "}
    orders = ["".join(places[tuple(point)] for point in team.round(2).tolist()) for team in points[:, n:]]
    found, counts = np.unique(orders, return_counts=True)
    assert found.tolist() == [
        "centre east south ",
        "centre south east ",
        "east south centre ",
        "south east centre ",
    ]
    assert counts / 400 == pytest.approx(0.25, abs=0.07)


def test_enemy_slots_rise_and_then_fall_in_the_order_of_creation():
    envs = ptmc_envs.make_vec("ptmc/SMACSim-MMM2-v1", 50, render_mode="ansi")
    envs.reset(seed=0)
    orders = set()
    for text in envs.render():
        created = [
            ["marine", "marauder", "medivac"].index(line.split()[2]) for line in text.splitlines()[10:]
        ]
        last = created.index(2)
        assert created[:last] == sorted(created[:last]) and created[last:] == sorted(created[last:])[::-1]
        orders.add(tuple(created))
    assert len(orders) > 10


def test_the_goal_of_2m_vs_1z_is_drawn_between_the_marines():
    envs = ptmc_envs.make_vec("ptmc/SMACSim-2m_vs_1z-v1", 200)
    envs.reset(seed=0)
    units = envs._batch.core.arrays()
    assert (units["unit_goal_y"][:, 2] == 12).all()
    assert np.percentile(units["unit_goal_x"][:, 2], [0, 50, 100]) == pytest.approx([13, 16, 19], abs=0.6)


def test_smacv2_draws_teams_by_its_weights_and_mirrors_them():
    _, kinds, n = starts("SMACv2Sim-protoss_10_vs_11", 1000)
    colossi, stalkers, zealots = np.bincount(kinds[:, :n].ravel()) / kinds[:, :n].size
    assert (colossi, stalkers, zealots) == pytest.approx((0.1, 0.45, 0.45), abs=0.02)
    for team in kinds:
        extra = np.bincount(team[n:], minlength=3) - np.bincount(team[:n], minlength=3)
        assert sorted(extra) == [0, 0, 1]


def test_smacv2_reflects_or_surrounds():
    points, _, n = starts("SMACv2Sim-terran_5_vs_5", 1000)
    allies, enemies = points[:, :n], points[:, n:]
    surrounded = np.linalg.norm(allies - 16, axis=-1).max(1) < 2.5
    assert surrounded.mean() == pytest.approx(0.5, abs=0.05)
    assert (allies[~surrounded, :, 0] < 16).mean() > 0.99
    mirrored = np.sort(32 - enemies[~surrounded, :, 0]) - np.sort(allies[~surrounded, :, 0])
    assert np.median(np.abs(mirrored)) < 1e-3
