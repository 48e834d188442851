"""SMAC's reward flags, in duels whose totals are known."""

import pytest

import ptmc_envs
from tests.envs.smac_files.samples import ATTACK, MARINES, STOP

MOST = 200 + 10 + 45


def duel(action, ally="marine", enemy="dummy", **keywords):
    teams = {"allies": {ally: 1}, "enemies": {enemy: 1}, "units": {"dummy": {"base": "marine", "damage": 0}}}
    env = ptmc_envs.make(MARINES, **teams, **keywords).unwrapped
    env.reset(seed=0, options={"allies": [[10, 16]], "enemies": [[12, 16]]})
    rewards = []
    ended = False
    while not ended:
        _, reward, terminated, truncated, _ = env.step([action])
        rewards.append(reward)
        ended = terminated or truncated
    assert sum(rewards) <= env.task.max_return + 1e-9
    return rewards


@pytest.mark.parametrize(
    ("action", "ally", "enemy", "last"),
    [
        (ATTACK, "marine", "dummy", 1),
        (STOP, "marine", "marine", -1),
        (STOP, "marine", "dummy", 0),
        (ATTACK, "baneling", "zergling", 0),
    ],
    ids=["win", "defeat", "time-out", "draw"],
)
def test_a_sparse_reward_pays_only_for_the_result(action, ally, enemy, last):
    *before, final = duel(action, ally, enemy, reward_sparse=True)
    assert (any(before), final) == (False, last)


@pytest.mark.parametrize(
    ("action", "enemy", "keywords", "total"),
    [
        (ATTACK, "dummy", {"reward_scale": False}, MOST),
        (ATTACK, "dummy", {"reward_scale": False, "reward_win": 50, "reward_death_value": 1}, 96),
        (ATTACK, "dummy", {"reward_scale_rate": 3}, 3),
        (STOP, "marine", {"reward_defeat": -51}, -51 * 20 / MOST),
        (STOP, "marine", {"reward_only_positive": False}, -0.5 * 55 * 20 / MOST),
        (
            STOP,
            "marine",
            {"reward_only_positive": False, "reward_negative_scale": 2, "reward_scale": False},
            -110,
        ),
    ],
)
def test_the_weights_are_smacs(action, enemy, keywords, total):
    assert sum(duel(action, enemy=enemy, **keywords)) == pytest.approx(total)
