"""`SMACSim-Generated`: what it draws, and that a drawn battle is played as an ordinary one is."""

import re
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ptmc_envs
from ptmc_envs import InputError
from ptmc_envs.families.generated.scenario import CHOICES, TYPES
from tests.envs.playing import FIRST_ATTACK, sample

ENV = "ptmc/SMACSim-Generated-v1"
UNIT = re.compile(r"(ally|enemy) \d+ +(\w+)( \(own ranges\))? +at \( *([\d.]+), +([\d.]+)\)")
ANY_MATCH = {"min_difficulty": 0, "max_difficulty": 100}


def battles(count, **fields):
    """The text of that many fresh battles."""
    envs = ptmc_envs.make_vec(ENV, count, render_mode="ansi", **fields)
    envs.reset(seed=0)
    return envs.render()


def team(text, side):
    return Counter(name for own_side, name, *_ in UNIT.findall(text) if own_side == side)


def places(text, side):
    return np.array([[x, y] for own_side, *_, x, y in UNIT.findall(text) if own_side == side], float)


def test_every_type_size_terrain_and_behaviour_comes_up():
    texts = battles(600)
    for side in ("ally", "enemy"):
        assert set().union(*(team(text, side) for text in texts)) == set(TYPES)
    assert {team(text, "ally").total() for text in texts} == set(range(2, 13))
    assert {team(text, "enemy").total() for text in texts} >= {1, 2, 5, 12, 24}
    assert len({text.splitlines()[0] for text in texts}) == 8 * 2
    assert {"own ranges" in text for text in texts} == {True, False}


def test_narrowing_holds():
    fields = {
        "ally_types": ["stalker"],
        "enemy_types": ["zealot", "marine"],
        "min_allies": 4,
        "max_allies": 5,
    }
    for text in battles(50, **fields, terrains=["ring"], enemy_behaviours=["hunt"], ranges=["smac"]):
        assert team(text, "ally") in ({"stalker": 4}, {"stalker": 5})
        assert set(team(text, "enemy")) <= {"zealot", "marine"}
        assert text.startswith("terrain ring, enemy behaviour hunt") and "own ranges" not in text


@pytest.mark.parametrize(("one_race", "least", "most"), [(0, 0.1, 0.4), (0.5, 0.5, 0.8), (1, 1, 1)])
def test_the_share_of_battles_within_one_race(one_race, least, most):
    races = [
        {"marine", "marauder", "medivac"},
        {"stalker", "zealot", "colossus"},
        {"zergling", "hydralisk", "baneling"},
    ]
    fielded = [set(team(text, "ally") + team(text, "enemy")) for text in battles(400, one_race=one_race)]
    assert least <= np.mean([any(types <= race for race in races) for types in fielded]) <= most
    assert not one_race or all(race in fielded for race in races)


def test_a_race_holds_only_the_types_that_both_sides_may_have():
    fields = {
        "ally_types": ["marine", "marauder", "zealot"],
        "enemy_types": ["marine", "stalker"],
        "one_race": 1,
    }
    assert {name for text in battles(50, **fields) for name in team(text, "ally") + team(text, "enemy")} == {
        "marine"
    }
    with pytest.raises(InputError, match="'one_race' needs a fighting type"):
        battles(1, **fields | {"enemy_types": ["stalker"]})


def test_battles_like_the_stock_ones_pair_their_ranges_with_a_behaviour_and_a_terrain():
    def setups(**fields):
        return {
            ("own ranges" in text, *text.splitlines()[0].split()[1::3]) for text in battles(100, **fields)
        }

    stock = {(True, "open,", "hunt"), (False, "open,", "attack_move"), (False, "ring,", "attack_move")}
    assert setups(like_stock=1, terrains=["open", "ring"]) == stock
    assert len(setups(like_stock=0.3, terrains=["open", "ring"])) == 8
    narrowed = setups(like_stock=1, terrains=["ring"], enemy_behaviours=["hunt"])
    assert narrowed == {(True, "ring,", "hunt"), (False, "ring,", "hunt")}


def test_the_teams_of_a_named_map_never_come_up():
    texts = battles(500, ally_types=["marine"], enemy_types=["marine"], max_allies=10)
    sizes = {(team(text, "ally").total(), team(text, "enemy").total()) for text in texts}
    assert sizes >= {(4, 4), (5, 5), (6, 7), (7, 8)}
    assert not sizes & {(3, 3), (8, 8), (5, 6), (8, 9), (10, 11)}


def test_marines_meet_about_as_many_marines():
    for text in battles(200, ally_types=["marine"], enemy_types=["marine"]):
        assert 0.7 <= team(text, "enemy").total() / team(text, "ally").total() <= 1.4


@pytest.mark.parametrize("terrain", CHOICES["terrains"])
def test_every_start_is_on_the_ground(terrain):
    rows = (ptmc_envs.task.scenario.MAPS / "combat" / "terrains" / f"{terrain}.txt").read_text().split()[::-1]
    for text in battles(100, terrains=[terrain], starts=CHOICES["starts"]):
        for x, y in np.concatenate([places(text, "ally"), places(text, "enemy")]):
            assert rows[int(y)][int(x)] == "."


@pytest.mark.parametrize("ranges", ["smac", "smacv2"])
@pytest.mark.parametrize("terrain", ["corridor", "octagon"])
def test_a_drawn_battle_is_played_and_seen_as_the_same_battle_from_a_file(terrain, ranges):
    sizes = {"max_allies": 6, "max_enemies": 9, "ally_types": ["stalker"], "enemy_types": ["zealot"]}
    drawn = ptmc_envs.make(
        ENV, **sizes, terrains=[terrain], ranges=[ranges], enemy_behaviours=["hunt"], render_mode="ansi"
    )
    drawn.reset(seed=3)
    allies, enemies = (team(drawn.render(), side).total() for side in ("ally", "enemy"))
    assert allies < 6 and enemies < 9
    table = {"family": "combat", "version": 1, "allies": {"stalker": allies}, "enemies": {"zealot": enemies}}
    table |= {"terrain": terrain, "start": "reflect_or_surround", "enemy_behaviour": "hunt"}
    plain = ptmc_envs.make("ptmc/SMACSim-3m-v1", scenario=table | {"unit_ranges": ranges == "smacv2"})
    plain.reset(seed=0)
    ours, theirs = (env.unwrapped._batch.rules for env in (drawn, plain))
    theirs._battles[0] = ours._battles[0, [*range(allies), *range(6, 6 + enemies)]]
    theirs._streams[:] = ours._streams

    rng = np.random.default_rng(0)
    earned = 0
    for _ in range(100):
        (obs, info), (expected_obs, expected) = ours.observe(), theirs.observe()
        mask = info["action_mask"]
        assert_array_equal(mask[0, :allies, : FIRST_ATTACK + enemies], expected["action_mask"][0])
        assert not obs[0, allies:].any() and not mask[0, :, FIRST_ATTACK + enemies :].any()
        for name in ("moves", "enemy_0_offset", "enemy_0_shield", "own_health"):
            assert_allclose(obs[0, :allies, ours.task.obs[name]], expected_obs[0, :, theirs.task.obs[name]])
        actions = sample(mask * (1 + (np.arange(mask.shape[-1]) >= FIRST_ATTACK)), rng)
        outcome = ours.step(actions, np.ones(1, bool))
        assert_allclose(outcome, theirs.step(actions[:, :allies].copy(), np.ones(1, bool)))
        earned += outcome.reward[0]
        if outcome.terminated[0]:
            break
    assert earned > 0 and ours.counts() == theirs.counts()


def test_an_agent_knows_its_position_only_where_a_stock_map_would_show_it():
    def own_positions(**fields):
        envs = ptmc_envs.make_vec(ENV, 20, **fields)
        obs, info = envs.reset(seed=0)
        return obs[info["alive"]][:, envs.unwrapped.task.obs["own_position"]]

    assert (own_positions(starts=["facing", "stock"], ranges=["smac"]) == 0.5).all()
    assert own_positions(starts=["facing"], ranges=["smacv2"]).std() > 0.1
    assert own_positions(starts=["scattered"], ranges=["smac"]).std() > 0.1


def test_more_units_than_the_terrain_holds_still_fight():
    giants = {"ally_types": ["colossus"], "enemy_types": ["colossus"], "min_allies": 60, "max_allies": 64}
    env = ptmc_envs.make(ENV, **giants, max_enemies=64, terrains=["octagon"])
    _, info = env.reset(seed=0)
    obs, *_ = env.step(sample(info["action_mask"], np.random.default_rng(0)))
    assert np.isfinite(obs).all() and info["alive"].sum() >= 60


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ally_types": ["marin"]}, "'marin'.*'marine'"),
        ({"ally_types": "marine"}, "must be a list"),
        ({"terrains": []}, "at least one of arena"),
        ({"min_allies": 13}, "over the 'max_allies' of 12"),
        ({"max_enemies": 65}, "64"),
        ({"ally_types": ["medivac", "baneling"]}, "needs a type besides"),
        ({"enemy_types": ["medivac"]}, "needs a type besides medivac"),
        ({"ally_types": ["colossus"], "enemy_types": ["zergling"], "min_allies": 9}, "found no teams"),
        (
            {"ally_types": ["marine"], "enemy_types": ["marine"], "min_allies": 3, "max_allies": 3}
            | {"min_enemies": 3, "max_enemies": 3, **ANY_MATCH},
            "SMAC's own maps",
        ),
    ],
)
def test_what_cannot_be_drawn_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        ptmc_envs.make(ENV, **fields)


@pytest.mark.parametrize(
    ("terrain", "ours", "theirs"), [("strip", (9, 16), (23, 16)), ("corridor", (19, 19.1), (27.9, 28.2))]
)
def test_a_stock_start_is_that_of_the_named_maps_on_its_terrain(terrain, ours, theirs):
    types = {"ally_types": ["marine"], "enemy_types": ["marine"]}
    for text in battles(20, **types, terrains=[terrain], starts=["stock"]):
        assert_allclose(places(text, "ally")[0], ours, atol=0.1)
        assert_allclose(places(text, "enemy").mean(0), theirs, atol=1)


def test_enemies_walk_past_a_stock_start_to_the_goal_of_its_map():
    sides = {"ally_types": ["zealot"], "enemy_types": ["zergling"], "enemy_behaviours": ["attack_move"]}
    env = ptmc_envs.make(ENV, **sides, terrains=["corridor"], starts=["stock"], render_mode="ansi")
    env.reset(seed=0)
    units = env.unwrapped._batch.rules._battles[0]
    enemies = units[units["alive"] & ~units["ally"]]
    assert_allclose([enemies["goal_x"].mean(), enemies["goal_y"].mean()], [4.5, 4.3], atol=1)


def test_a_spine_crawler_begins_in_sight_of_a_stock_start():
    sides = {"ally_types": ["stalker"], "enemy_types": ["spine_crawler"]}
    for text in battles(20, **sides, terrains=["strip"], starts=["stock"]):
        assert np.linalg.norm(places(text, "ally")[0] - places(text, "enemy")[0]) < 10
