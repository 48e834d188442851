"""The rules of smacv2's options, against values worked out from its source."""

import copy
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import ptmc_envs
from ptmc_envs import InputError
from tests.envs.contract.test_structure import check_structure, check_turns, draw_world
from tests.envs.playing import play, sample
from tests.envs.smac_files.samples import ATTACK, EAST, MARINES, STOP, TERRAN, between, feature, starts

DUMMY = {"dummy": {"base": "marine", "speed": 0, "damage": 0, "health": 10_000}}
EVERYTHING = {
    "capability_config": {
        "n_units": 4,
        "n_enemies": 3,
        "team_gen": {"dist_type": "all_teams", "unit_types": ["marine", "medivac"], "observe": False},
        "start_positions": {"dist_type": "surrounded_and_reflect", "p": 0.3, "map_x": 20, "map_y": 24},
        "attack": between(0.2, 1),
        "health": between(0, 0.6, observe=False),
        "enemy_mask": {"dist_type": "mask", "mask_probability": 0.5},
    },
    **{"prob_obs_enemy": 0.5, "action_mask": False, "obs_last_action": True, "episode_limit": 25},
    **{"obs_timestep_number": True, "state_timestep_number": True},
}


def team_gen(n_units, n_enemies, **section):
    return {"n_units": n_units, "n_enemies": n_enemies, "team_gen": section}


def mixes(teams):
    counts = Counter(" ".join(sorted(team)) for team in teams)
    return {mix: count / len(teams) for mix, count in counts.items()}


def at_dummies(count, allies, enemies, **keywords):
    """Marines and targets that neither move nor hurt, at the given places."""
    teams = {"allies": {"marine": len(allies)}, "enemies": {"dummy": len(enemies)}}
    envs = ptmc_envs.make_vec(MARINES, count, units=DUMMY, **teams, **keywords)
    return envs, *envs.reset(seed=0, options={"allies": allies, "enemies": enemies})


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({"dist_type": "weighted_teams", "weights": [0.5, 0.5]}, (1 / 4, 1 / 2, 1 / 4)),
        (
            {"dist_type": "weighted_teams", "weights": [0.5, 0.5], "exception_unit_types": ["marine"]},
            (0, 2 / 3, 1 / 3),
        ),
        (
            {"dist_type": "weighted_teams", "weights": [1, 1e-9], "exception_unit_types": ["marine"]},
            (0, 1, 0),
        ),
        ({"dist_type": "all_teams"}, (1 / 3, 1 / 3, 1 / 3)),
        ({"dist_type": "all_teams", "exception_unit_types": ["medivac"]}, (1 / 2, 1 / 2, 0)),
    ],
)
def test_teams_come_with_upstreams_chances(section, expected):
    names, _ = starts(1500, capability_config=team_gen(2, 2, unit_types=["marine", "medivac"], **section))
    shares = mixes(names["ally"])
    found = [shares.get(mix, 0) for mix in ("marine marine", "marine medivac", "medivac medivac")]
    assert found == pytest.approx(expected, abs=0.04)
    assert_equal(np.sort(names["ally"]), np.sort(names["opponent"]))


@pytest.mark.parametrize("keywords", [{}, {"action_mask": False}])
def test_fewer_enemies_copy_a_part_of_the_team_and_extras_obey_the_exceptions(keywords):
    names, _ = starts(200, capability_config={"n_units": 5, "n_enemies": 2}, **keywords)
    assert all(Counter(theirs) <= Counter(ours) for ours, theirs in zip(*names.values(), strict=True))
    names, _ = starts(200, capability_config={"n_units": 2, "n_enemies": 3}, **keywords)
    extras = {min(Counter(theirs) - Counter(ours)) for ours, theirs in zip(*names.values(), strict=True)}
    assert extras == {"marine", "marauder"}


def test_fixed_teams_come_by_chance_or_in_turn():
    items = [["marine", "marine"], ["marauder", "medivac"], ["marauder", "marine"]]
    names, _ = starts(900, capability_config=team_gen(2, 2, dist_type="fixed", items=items))
    assert mixes(names["opponent"]) == pytest.approx({" ".join(team): 1 / 3 for team in items}, abs=0.05)
    config = team_gen(2, 2, dist_type="fixed", items=items, test_mode=True)
    env = ptmc_envs.make(TERRAN, capability_config=config).unwrapped
    seen = [
        feature(env, env.reset(seed=seed)[0], "obs", "own", "type").sum((0, 1))
        for seed in (0, None, None, None, 0)
    ]
    assert_equal(seen, [[2, 0, 0], [0, 1, 1], [1, 1, 0], [2, 0, 0], [2, 0, 0]])


def test_starts_are_drawn_in_the_area_that_is_given():
    def places(kind):
        section = {"dist_type": kind, "map_x": 20, "map_y": 12}
        return starts(300, capability_config={"n_units": 1, "start_positions": section})[1].values()

    ours, theirs = places("reflect_position")
    assert ours.max((0, 1)) == pytest.approx([9, 12], abs=0.3)
    assert np.median(ours[..., 0] + theirs[..., 0]) == pytest.approx(20, abs=1e-4)
    ours, theirs = places("surrounded")
    assert_allclose(ours - [10, 6], 0, atol=1e-4)
    assert theirs.max((0, 1)) == pytest.approx([20, 12], abs=0.5)


def test_each_side_can_have_a_distribution_of_its_own():
    box = {"dist_type": "per_agent_uniform", "lower_bound": (4, 20), "upper_bound": np.array([10, 26])}
    points = {"dist_type": "fixed", "items": [[[20, 5]], [[25, 9]]]}
    config = {"n_units": 1, "ally_start_positions": box, "enemy_start_positions": points}
    ours, theirs = starts(300, capability_config=config)[1].values()
    assert_allclose([ours.min((0, 1)), ours.max((0, 1))], [[4, 20], [10, 26]], atol=0.2)
    assert np.unique(theirs.round(3)[:, 0], axis=0).tolist() == [[20, 5], [25, 9]]


def test_an_attack_is_ordered_with_the_agents_own_probability():
    envs, obs, _ = at_dummies(1500, [[10, 16]], [[14, 16]], attack=between(0.1, 0.9))
    chance = obs[:, 0, envs.task.obs["own_attack_probability"]][:, 0]
    state = envs.step(np.full((1500, 1), ATTACK))[4]["state"]
    hit = state[:, envs.task.state["enemy_0_health"]][:, 0] < 1
    assert (chance.min(), chance.max()) == pytest.approx((0.1, 0.9), abs=0.01)
    assert (hit[chance < 0.5].mean(), hit[chance >= 0.5].mean()) == pytest.approx((0.3, 0.7), abs=0.05)


@pytest.mark.parametrize(
    "keywords",
    [{"action_mask": False}, {"attack": between(0, 0), "unit_ranges": True, "min_attack_range": 50}],
)
def test_an_attack_that_is_not_ordered_leaves_the_last_order_in_force(keywords):
    envs, _, info = at_dummies(1, [[5, 16]], [[25, 16]], strict=True, **keywords)
    assert info["action_mask"][0, 0, ATTACK]
    for action in (EAST, ATTACK, ATTACK, ATTACK):
        envs.step(np.array([[action]]))
    assert envs.positions()[0, 0] == pytest.approx([7, 16], abs=0.02)  # a whole move, and no chase


def test_an_agent_dies_in_the_step_after_it_falls_under_its_level():
    env = ptmc_envs.make(
        MARINES, allies={"marine": 1}, enemies={"marine": 1}, health=between(0.5, 0.5)
    ).unwrapped
    env.reset(seed=0, options={"allies": [[10, 16]], "enemies": [[14, 16]]})
    shown = []
    ended = False
    while not ended:
        obs, _, ended, _, _ = env.step([STOP])
        shown.append(obs[0, env.task.obs["own_health"]].item())
    expected = [(health / 45 - 0.5) / 0.5 for health in (39, 33, 27, 21)]
    assert [value for value in dict.fromkeys(shown) if value != 1] == pytest.approx([*expected, 0], abs=1e-6)
    assert shown[-3] > 0


def test_the_enemy_mask_hides_health_and_leaves_the_place():
    mask = {"dist_type": "mask", "mask_probability": 0.2}
    envs, obs, _ = at_dummies(500, [[10, 16], [10, 18]], [[14, 16], [14, 18]], enemy_mask=mask)
    health = feature(envs, obs, "obs", "opponent", "health")
    assert health.mean() == pytest.approx(0.2, abs=0.03)
    assert feature(envs, obs, "obs", "opponent", "distance").all()
    assert_equal(feature(envs, envs.step(np.full((500, 2), STOP))[0], "obs", "opponent", "health"), health)


@pytest.mark.parametrize("chance", [0, 0.3])
def test_the_first_to_see_an_enemy_sees_it_and_the_others_by_one_draw(chance):
    def seen(obs):
        return feature(envs, obs, "obs", "opponent", "distance")[..., 0, 0] > 0

    envs, obs, _ = at_dummies(1000, [[16, 15], [16, 17], [10.5, 16]], [[20, 16]], prob_obs_enemy=chance)
    first = seen(obs)
    assert first[:, :2].any(axis=1).all()
    assert first.mean(axis=0) == pytest.approx([(1 + chance) / 2, (1 + chance) / 2, 0], abs=0.05)
    for _ in range(2):
        later = seen(envs.step(np.tile([STOP, STOP, EAST], (1000, 1)))[0])
    assert_equal(later[:, :2], first[:, :2])
    assert later[:, 2].mean() == pytest.approx(chance, abs=0.04 if chance else 0)


def test_another_agent_may_see_an_enemy_once_its_spotter_has_died():
    env = ptmc_envs.make(MARINES, allies={"marine": 2}, enemies={"marine": 1}, prob_obs_enemy=0).unwrapped
    env.reset(seed=0, options={"allies": [[16, 16], [10, 16]], "enemies": [[20, 16]]})
    for step in range(30):
        obs, *_, info = env.step([STOP, EAST if step < 3 else STOP])
        assert obs[1, env.task.obs["enemy_0_distance"]].any() == (not info["alive"][0])
        if not info["alive"][0]:
            break
    assert not info["alive"][0]


@pytest.mark.parametrize("variant", [None, "Tacit", "Counterfactual"])
def test_a_battle_with_every_option_keeps_the_contract(variant):
    envs = ptmc_envs.make_vec(TERRAN, 6, strict=True, variant=variant, **EVERYTHING)
    single = ptmc_envs.make(TERRAN, scenario=envs.task.scenario, variant=variant, episode_limit=25).unwrapped
    task = envs.task
    rng = np.random.default_rng(0)
    obs, info = envs.reset(seed=0)
    expected = single.reset(seed=2)[0]
    ended = False
    for _ in range(60):
        assert_equal(obs[2], expected)
        assert envs.observation_space.contains(obs) and envs.state_space.contains(info["state"])
        assert_equal(envs.state(), info["state"])
        assert np.isin(obs[..., task.obs.per_feature("binary")], (0, 1)).all()
        assert not obs[~info["alive"]][:, :-1].any()
        assert (info["action_mask"][~info["alive"]].sum(-1) == 1).all()
        assert_equal(feature(envs, info["state"], "state", "ally", "health")[..., 0] != 0, info["alive"])
        for units in task.structure.obs.units:
            absent = obs[..., units.entries(units.present)[:, 0]] == 0
            assert not any(obs[..., units.entries(each.name)][absent].any() for each in units.features)
        for hidden in ("type", "health", "health_level"):
            assert not feature(envs, obs, "obs", "ally", hidden).any()
        actions = sample(info["action_mask"], rng)
        obs, _, terminated, truncated, info = envs.step(actions)
        expected = single.reset()[0] if ended else single.step(actions[2])[0]
        ended = terminated[2] or truncated[2]

    single.reset()
    play(single, 8)
    snapshot = single.snapshot()
    twin = copy.deepcopy(single)
    onward = play(single, 40)
    single.restore(snapshot)
    assert_equal([play(single, 40), play(twin, 40)], [onward, onward])


def test_the_declared_structure_holds():
    """Renumbering does not move what was drawn for a slot, so it is checked where all slots are alike."""
    alike = {"attack": between(0.5, 0.5), "health": between(0.2, 0.2), "obs_timestep_number": True}
    env = ptmc_envs.make(TERRAN, obs_last_action=True, enemy_mask={"mask_probability": 0}, **alike).unwrapped
    check_structure(env, env.task.structure, n_worlds=2)
    env = ptmc_envs.make(TERRAN, **EVERYTHING).unwrapped
    check_turns(env, env.task.structure, draw_world(env, np.random.default_rng(0)), 0)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"attack": between(0.9, 0.1)}, "'attack'.*'lower_bound' is above"),
        ({"attack": between(0, 80)}, "'upper_bound' must be at most 1"),
        ({"health": between(1, 1)}, "below 1"),
        ({"health": {"dist_type": "fixed", "items": [[0.1, 0.2]]}}, "all 3 units"),
        ({"enemy_mask": between(0, 1)}, "must be 'mask' or 'fixed'"),
        ({"enemy_mask": {"mask_prob": 1}}, "unknown key 'mask_prob'"),
        ({"all_teams": True}, "no effect without 'pool'"),
        ({"map_x": 20}, "no effect unless"),
        ({"capability_config": {"n_units": 5}}, "needs a 'team_gen'"),
        ({"prob_obs_enemy": 0, "game_map": "3m"}, "'prob_obs_enemy' is for the simulator"),
    ],
)
def test_bad_options_are_refused_by_name(keywords, cause):
    with pytest.raises(InputError, match=cause):
        ptmc_envs.make(MARINES, **keywords)
