import numpy as np
import pytest

import ptmc_envs

SPACINGS = dict.fromkeys(
    ["3m", "8m", "2s3z", "2s_vs_1sc", "5m_vs_6m", "3s_vs_5z", "3s5z_vs_3s6z", "corridor"], 9
) | {"6h_vs_8z": 5, "MMM2": 7}


def starts(name, count=200):
    """Each unit's position [count, units, 2] and type, and the number of allies."""
    envs = ptmc_envs.make_vec(f"ptmc/{name}-v0", count)
    envs.reset(seed=0)
    units = envs._batch.core.arrays()
    return np.stack([units["unit_x"], units["unit_y"]], -1), units["unit_kind"], envs.task.n_agents


@pytest.mark.parametrize("name", SPACINGS)
def test_random_starts_keep_their_distances_and_vary(name):
    points, _, n = starts(f"SMACSim-{name}-RandomStart")
    gaps = np.linalg.norm(points[:, :n, None] - points[:, None], axis=-1)
    assert gaps[:, :, n:].min() >= 9 - 1e-4
    assert gaps[:, :, :n][:, ~np.eye(n, dtype=bool)].min() >= SPACINGS[name] - 1e-4
    assert len(np.unique(points[:, :n].reshape(len(points), -1), axis=0)) == len(points)


@pytest.mark.parametrize("name", sorted(SPACINGS.keys() - {"2s_vs_1sc"}))  # a spine crawler cannot walk
def test_enemies_find_allies_who_stand_still(name):
    envs = ptmc_envs.make_vec(f"ptmc/SMACSim-{name}-RandomStart-v0", 16)
    _, info = envs.reset(seed=0)
    hurt = np.zeros(16, bool)
    for _ in range(envs.task.episode_limit):
        _, _, _, _, info = envs.step(info["action_mask"][..., 1].astype(int))
        hurt |= info["action_mask"][..., 0].any(-1)
    assert hurt.all()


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
