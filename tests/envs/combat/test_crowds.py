"""A melee unit always reaches a standing target, and groups get through doors."""

import numpy as np
import pytest
from scipy import ndimage

import ptmc_envs
from tests.envs.combat.battles import ATTACK, STOP

POST = {"post": {"base": "marine", "speed": 0, "damage": 0, "health": 100_000}}
STARTS = 6
SIDE = 14


def random_ground(rng):
    """The largest connected part of a field of random rocks, [y, x]."""
    parts, _ = ndimage.label(rng.random((SIDE, SIDE)) > rng.uniform(0.1, 0.4))
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax()


def battles(ground, allies, enemies, **fields):
    rows = "\n".join("".join(row) for row in np.where(ground[::-1], ".", "#"))
    scenario = {"family": "combat", "version": 1, "terrain": rows, "allies": allies, "enemies": enemies}
    scenario |= {"units": POST, "episode_limit": 1000} | fields
    envs = ptmc_envs.make_vec("ptmc/SMACSim-3m-v1", 1, scenario=scenario)
    return envs, envs._batch.core.arrays()


def clear_of_rocks(ground, units):
    return ground[units["unit_y"].astype(int), units["unit_x"].astype(int)].all()


@pytest.mark.parametrize(
    "seed", [*range(9), *(pytest.param(k, marks=pytest.mark.full) for k in range(9, 150))]
)
def test_a_melee_unit_reaches_a_standing_target_on_random_terrain(seed):
    rng = np.random.default_rng(seed)
    ground = random_ground(rng)
    cells = np.argwhere(ground)[:, ::-1] + 0.5
    melee = ("zealot", "zergling", "baneling")[seed % 3]
    spawns = {"ally_spawn": [cells[0].tolist()], "enemy_spawn": [cells[-1].tolist()]}
    envs, units = battles(ground, {"post": 1}, {melee: 1}, enemy_behaviour="hunt", **spawns)
    for start in range(STARTS):
        post, hunter = cells[rng.choice(len(cells), 2, replace=False)] + rng.uniform(-0.15, 0.15, (2, 2))
        envs.reset(seed=start, options={"allies": [post], "enemies": [hunter]})
        for _ in range(ground.sum()):  # a step is over a cell, and no path is longer than the ground
            envs.step([[STOP]])
            assert clear_of_rocks(ground, units)
            if units["unit_health"][0, 0] < 100_000:
                break
        else:
            raise AssertionError(f"from {hunter} to {post} it stuck at {units['unit_x'], units['unit_y']}")


@pytest.mark.parametrize("offset", np.linspace(0, 0.9, 7))
def test_an_ordered_zealot_reaches_its_target_in_a_lane(offset):
    ground = np.zeros((4, 12), bool)
    ground[2] = True
    envs, units = battles(
        ground, {"zealot": 1}, {"post": 1}, ally_spawn=[[2.5, 2.5]], enemy_spawn=[[8.5, 2.5]]
    )
    envs.reset(seed=0, options={"allies": [[3 + offset, 2.5]], "enemies": [[8.5, 2.35 + offset / 3]]})
    for _ in range(6):
        envs.step([[ATTACK]])
    assert units["unit_health"][0, 1] < 100_000


@pytest.mark.parametrize("door", [1, 2])
@pytest.mark.parametrize(("unit", "count"), [("zergling", 24), ("zealot", 12), ("stalker", 8)])
def test_a_group_passes_a_door_and_comes_to_rest(unit, count, door):
    ground = np.ones((24, 30), bool)
    ground[:, 14:16] = False
    ground[6 : 6 + door, 14:16] = True
    places = {"ally_spawn": [[28, 22]], "enemy_spawn": [[22, 6]], "enemy_goal": [6, 9]}
    envs, units = battles(ground, {"post": 1}, {unit: count}, **places)
    envs.reset(seed=0)
    for _ in range(50):
        envs.step([[STOP]])
        assert clear_of_rocks(ground, units)
    assert np.hypot(units["unit_x"][0, 1:] - 6, units["unit_y"][0, 1:] - 9).max() < 4.5
    assert not units["unit_walking"].any()
