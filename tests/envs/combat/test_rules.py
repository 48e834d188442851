from itertools import combinations
from math import dist

import numpy as np
import pytest
from pytest import approx

from tests.envs.combat.battles import ATTACK, EAST, NO_OP, NORTH, SOUTH, STOP, WEST, Battle, harmless

POST = {"post": harmless("marine")}
FAR_POST = [("post", 28, 28)]
WALL = "\n".join([".......##......."] * 8 + ["................"] * 2)  # with a gap in the south


@pytest.mark.parametrize(
    ("unit", "action", "moved"),
    [
        ("marine", NORTH, (0, 1.125)),
        ("marine", SOUTH, (0, -1.125)),
        ("stalker", EAST, (2.9531 / 2, 0)),
        ("zealot", WEST, (-1.125, 0)),
        ("marine", STOP, (0, 0)),
    ],
)
def test_a_step_is_half_a_second_of_walking(unit, action, moved):
    battle = Battle([(unit, 10, 10)], FAR_POST, units=POST)
    battle.step(action)
    assert battle.points[0] - 10 == approx(moved, abs=1e-4)


def test_a_wall_masks_the_move_and_stops_the_unit():
    battle = Battle([("marine", 3.1, 10)], FAR_POST, units=POST)
    assert battle.info["action_mask"][0, WEST]
    battle.step(WEST, times=3)
    assert 2 < battle["x"][0] < 2.6 and not battle.info["action_mask"][0, WEST]


def test_a_unit_slides_round_an_opponent_without_pushing_it():
    battle = Battle([("marine", 10, 10.1)], [("post", 12, 10)], units=POST)
    for _ in range(5):
        battle.step(EAST)
        assert dist(*battle.points) > 0.75 - 1 / 16 - 0.01
    assert battle["x"][0] > 13 and battle.points[1].tolist() == [12, 10]


def test_medivacs_and_colossi_pass_over_others():
    allies = [("colossus", 10, 10), ("medivac", 10, 20)]
    units = {"colossus": {"fires_unordered": False}} | POST
    battle = Battle(allies, [("post", 12, 10), ("post", 12, 20)], units=units)
    battle.step(EAST, EAST, times=5)
    assert battle["y"].tolist() == [10, 20, 10, 20] and (battle["x"][:2] > 14).all()


@pytest.mark.parametrize(
    ("attacker", "victim", "health", "shield"),
    [
        ("marine", harmless("marine"), 6, 0),
        ("marine", harmless("marauder"), 6 - 1, 0),
        ("marine", harmless("marine", armor=9), 0.5, 0),
        ("marine", harmless("stalker"), 0, 6),  # armour does not protect a shield
        ("marine", harmless("stalker", shield=2), 6 - 2 - 1, 2),
        ("marauder", harmless("marine"), 10, 0),
        ("marauder", harmless("marauder"), 10 + 10 - 1, 0),
        ("stalker", harmless("stalker"), 0, 13 + 5),
        ("colossus", harmless("marauder"), 2 * (10 - 1), 0),
        ("colossus", harmless("marine"), 2 * (10 + 5), 0),
    ],
)
def test_the_damage_of_one_attack(attacker, victim, health, shield):
    battle = Battle([(attacker, 10, 10)], [("post", 14, 10)], units={"post": victim})
    assert battle.first_loss(1, ATTACK) == approx((health, shield))


@pytest.mark.parametrize(
    ("attacker", "damage", "period"),
    [("marine", 6, 0.8608), ("zealot", 2 * 8, 1.2), ("stalker", 13, 1.87), ("hydralisk", 12, 0.75)],
)
def test_the_rate_of_fire(attacker, damage, period):
    units = {"post": harmless("marine", health=100_000)}
    battle = Battle([(attacker, 10, 10)], [("post", 11.1, 10)], units=units)
    battle.step(ATTACK, times=800)
    mean_period = period + 0.5 / 16  # half a loop is the mean of the random delay
    assert 100_000 - battle["health"][1] == approx(damage * 400 / mean_period, rel=0.015)


def test_an_attack_order_walks_into_range_from_edge_to_edge():
    battle = Battle([("marine", 10, 10)], [("post", 15.95, 10)], units=POST)
    battle.step(ATTACK, times=2)
    assert 5.75 - 1.125 / 8 < dist(*battle.points) <= 5.75 and battle["health"][1] < 45


def test_a_missile_takes_time_and_outlives_its_shooter():
    units = {"slow": {"base": "marine", "missile_speed": 2}} | POST
    battle = Battle([("marine", 3, 3), ("slow", 10, 10)], [("post", 14, 10)], units=units)
    battle.step(STOP, ATTACK)
    battle.set("health", 1, 0)
    battle.step(STOP, STOP, times=2)  # 3.25 cells at 2 a second end in the fourth step
    assert not battle["alive"][1] and battle["health"][2] == 45
    battle.step(STOP, NO_OP)
    assert battle["health"][2] == 39


def test_another_order_cancels_a_wind_up():
    units = {"slow": {"base": "marine", "wind_up": 0.75, "period": 2}} | POST
    for second, health in ((ATTACK, 39), (STOP, 45)):
        battle = Battle([("slow", 10, 10)], [("post", 14, 10)], units=units)
        battle.step(ATTACK)
        battle.step(second)
        assert battle["health"][1] == health


def test_shields_return_after_ten_seconds_and_zerg_health_at_once():
    units = {"a": harmless("stalker"), "b": harmless("hydralisk")}
    battle = Battle([("marine", 10, 10)], [("a", 14, 10), ("b", 28, 28)], units=units)
    battle.set("health", 2, 50)
    battle.step(ATTACK)
    battle.step(STOP, times=19)
    assert battle["shield"][1] == 74 and battle["health"][2] == approx(50 + 10 * 0.2734, abs=1e-3)
    battle.step(STOP, times=4)
    assert battle["shield"][1] == approx(74 + 2 * 2, abs=1)


def test_a_beam_hits_across_the_line_of_fire_and_spares_friends():
    places = [(15, 10), (15, 11.5), (15, 12.5), (16.5, 10)]  # the target, beside it, too far, behind it
    allies = [("colossus", 10, 10), ("marine", 15, 9)]
    battle = Battle(allies, [("post", *place) for place in places], units=POST)
    battle.step(ATTACK, STOP, times=2)
    assert battle["health"][1:].tolist() == [45, 15, 15, 45, 45]


def test_a_baneling_explodes_on_its_target():
    units = {"heavy": harmless("marauder")} | POST
    enemies = [("heavy", 10, 12), ("post", 10.9, 10), ("post", 10, 7)]
    battle = Battle([("baneling", 10, 10), ("marine", 9, 10)], enemies, units=units)
    battle.step(ATTACK + 1, STOP)
    assert battle["health"].tolist() == [0, 45, 125 - 19, 45 - 35, 45]
    assert battle.info["action_mask"][0].nonzero()[0].tolist() == [NO_OP]


def test_a_baneling_explodes_when_killed():
    units = {"mine": {"base": "baneling", "speed": 0, "health": 5}} | POST
    battle = Battle([("marine", 10, 10), ("marine", 8, 10)], [("mine", 12, 10), *FAR_POST], units=units)
    battle.step(ATTACK, STOP)
    assert battle["health"][:3].tolist() == [10, 45, 0]


def test_a_medivac_heals_for_energy():
    battle = Battle([("marine", 10, 10), ("medivac", 12, 10)], FAR_POST, units=POST)
    battle.set("health", 0, 20)
    battle.step(STOP, ATTACK, times=2)
    assert battle["health"][0] == approx(29) and battle["energy"][1] == approx(50 - 9 * 0.33 + 0.5625)
    battle.step(STOP, ATTACK, times=6)
    assert battle["health"][0] == 45


def test_a_medivac_gathers_speed_and_brakes_for_its_goal_as_in_the_replays():
    battle = Battle([("marine", 3, 3), ("medivac", 10, 10)], FAR_POST, units=POST)
    covered = []
    for _ in range(3):
        before = battle["x"][1]
        battle.step(STOP, EAST)
        covered.append(battle["x"][1] - before)
    assert covered[:2] == approx([0.33, 0.90], abs=0.01) and 1.16 <= covered[2] <= 1.3


@pytest.mark.parametrize(("version", "x"), [(0, 11.125), (1, 12)])
def test_a_refused_order_leaves_the_last_one_in_force(version, x):
    battle = Battle([("marauder", 10, 10)], [("medivac", 14, 10), *FAR_POST], units=POST, version=version)
    battle.step(EAST)
    battle.step(ATTACK, times=2)  # it cannot hit a flyer
    assert battle["x"][0] == approx(x)


@pytest.mark.parametrize(("move", "loops"), [(EAST, 0), (NORTH, 1), (WEST, 2)])
def test_turning_to_fire_takes_time(move, loops):
    def cooldown(turns):
        battle = Battle([("marine", 10, 10)], [("post", 14, 10)], units={"marine": {"turns": turns}} | POST)
        battle.step(move)
        battle.step(ATTACK)
        return battle["cooldown"][0]

    assert cooldown(True) - cooldown(False) == approx(loops)


def test_only_a_colossus_fires_without_an_order():
    for unit, health in (("colossus", 15), ("stalker", 45)):
        battle = Battle([(unit, 10, 10)], [("post", 15, 10)], units=POST)
        battle.step(STOP, times=2)
        assert battle["health"][1] == health


def test_a_cliff_stops_all_but_tall_units_and_masks_the_move_for_all():
    rows = ["....^......."] * 5 + ["............"]
    places = {"terrain": "\n".join(rows), "ally_spawn": [[2, 2]], "enemy_spawn": [[11, 1]]}
    units = {"colossus": {"fires_unordered": False}} | POST
    battle = Battle(
        [("colossus", 2.95, 4.5), ("marine", 2.95, 2.5)], [("post", 11, 1)], units=units, **places
    )
    battle.step(EAST, EAST)
    assert battle["x"][:2] == approx([2.95 + 1.125, 4 - 0.3125])
    assert battle.info["action_mask"][:, EAST].tolist() == [1, 0]  # one cell ahead is ground, and the cliff


def test_the_sides_of_a_type_can_differ_and_a_change_holds_for_both():
    sides = [("hydralisk", 5, 5)], [("hydralisk", 25, 25)]
    assert Battle(*sides)["health"].tolist() == [80, 90]
    assert Battle(*sides, units={"hydralisk": {"health": 70}})["health"].tolist() == [70, 70]


def test_only_some_weapons_hit_a_medivac():
    enemies = [("medivac", 14, 10), *FAR_POST]
    for unit, health in (("marine", 145), ("marauder", 150)):
        battle = Battle([(unit, 10, 10)], enemies, units=POST)
        battle.step(ATTACK)
        assert battle["health"][1] == health


def test_an_attack_move_ends_at_its_goal_but_a_hunt_finds_the_ally():
    sides = [("marine", 4, 4)], [("zealot", 26, 26)]
    waits, hunts = Battle(*sides, enemy_goal=[26, 10]), Battle(*sides, enemy_behaviour="hunt")
    waits.step(STOP, times=40)
    assert waits.points[1] == approx([26, 10], abs=0.1) and waits["health"][0] == 45
    assert hunts.first_loss(0, STOP)[0] in (8, 16)


def test_enemies_walk_round_walls_and_do_not_overlap():
    places = {"ally_spawn": [[2, 8]], "enemy_spawn": [[13, 8]], "terrain": WALL, "enemy_behaviour": "hunt"}
    enemies = [("zergling", 13, y) for y in (5, 6, 7, 8)]
    battle = Battle([("post", 2, 8)], enemies, units={"post": harmless("marine", health=9000)}, **places)
    for _ in range(30):
        battle.step(STOP)
        assert not any(7 <= x < 9 and y >= 2 for x, y in battle.points)
        assert min(dist(a, b) for a, b in combinations(battle.points, 2)) > 0.6
    assert np.linalg.norm(battle.points[1:] - [2, 8], axis=1).max() < 1.7


def test_rewards_are_scaled_so_that_a_win_returns_20():
    battle = Battle([("marine", 10, 10)], [("post", 14, 10), ("post", 10, 14)], units=POST)
    scale = 20 / (2 * (45 + 10) + 200)
    total = battle.step(ATTACK)
    assert total == approx(6 * scale)
    while battle["alive"][1]:
        total += battle.step(ATTACK)
    assert total == approx(55 * scale) and not battle.terminated
    while not battle.terminated:
        total += battle.step(ATTACK + 1)
    assert total == approx(20) and battle.info["battle_won"]


@pytest.mark.parametrize(("rule", "points"), [("lowest", 6), ("smacv2", 12), ("smac", 18)])
def test_what_a_regenerated_shield_pays(rule, points):
    units = {"post": harmless("stalker")}
    battle = Battle([("marine", 10, 10)], [("post", 14, 10)], units=units, damage_reward=rule)
    total = battle.step(ATTACK) + battle.step(STOP, times=30) + battle.step(ATTACK)
    assert total == approx(points * 20 / (160 + 10 + 200))


def test_medivacs_alone_have_lost():
    units = {"post": harmless("marine", health=5)}
    battle = Battle([("marine", 10, 10)], [("medivac", 28, 28), ("post", 14, 10)], units=units)
    assert battle.step(ATTACK + 1) == approx(20) and battle.info["battle_won"]


def test_a_loss_and_a_timeout_are_no_wins():
    battle = Battle([("frail", 10, 10)], [("marine", 14, 10)], units={"frail": harmless("marine", health=5)})
    battle.first_loss(0, STOP)
    assert (battle.terminated, battle.truncated, battle.info["battle_won"]) == (True, False, False)
    battle = Battle([("marine", 10, 10)], FAR_POST, units=POST, episode_limit=2)
    battle.step(STOP, times=2)
    assert (battle.terminated, battle.truncated, battle.info["battle_won"]) == (False, True, False)
