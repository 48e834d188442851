"""Whom an enemy attacks under version 1. The allies cannot die, and their shots do not hurt."""

from pytest import approx

from tests.envs.combat.battles import ATTACK, STOP, WEST, Battle, harmless

UNITS = {"decoy": {"base": "marine", "damage": 0, "health": 9000}, "post": harmless("marine")}


def victims(battle, *actions):
    """The allies who are hurt in the last two of four steps."""
    battle.step(*actions, times=2)
    before = battle["health"][: len(actions)]
    battle.step(*actions, times=2)
    return (battle["health"][: len(actions)] < before).nonzero()[0].tolist()


def test_it_takes_the_nearest_then_whoever_is_ordered_to_attack_it_and_then_keeps_that_one():
    battle = Battle([("decoy", 10, 10), ("decoy", 12, 10)], [("marine", 15, 10)], units=UNITS)
    assert victims(battle, STOP, STOP) == [1]
    assert victims(battle, ATTACK, STOP) == [0]
    assert victims(battle, STOP, STOP) == [0]
    assert victims(battle, ATTACK, ATTACK) == [0]
    assert victims(battle, STOP, ATTACK) == [1]


def test_an_attack_on_another_enemy_is_no_threat():
    battle = Battle(
        [("decoy", 10, 10), ("decoy", 12, 10)], [("marine", 15, 10), ("post", 10, 14)], units=UNITS
    )
    assert victims(battle, ATTACK + 1, STOP) == [1]


def test_a_medivac_always_counts_as_a_threat():
    battle = Battle([("decoy", 13, 10), ("medivac", 10, 10)], [("marine", 15, 10)], units=UNITS)
    assert victims(battle, STOP, STOP) == [1]


def test_it_lets_a_fleeing_ally_go_beyond_its_scan_range():
    units = {"runner": {"base": "marine", "speed": 4, "health": 9000}}
    battle = Battle([("runner", 22, 10)], [("zealot", 26, 10)], units=units)
    battle.step(STOP)
    assert battle["target"][1] == 0
    battle.step(WEST, times=9)
    assert battle["target"][1] == -1
    battle.step(STOP, times=12)
    assert battle.points[1] == approx([26, 10], abs=0.1)


def test_it_stands_through_its_backswing():
    battle = Battle([("decoy", 10, 10)], [("marine", 15.7, 10)], units=UNITS | {"marine": {"scan_range": 9}})
    battle.set("scan_wait", 1, 1)
    battle.step(WEST)
    assert battle["health"][0] == 9000 - 6 and battle["x"][1] == 15.7
    battle.step(WEST)  # it fired in loop 1, and 12 loops later it walks the step's last 3
    assert battle["x"][1] == approx(15.7 - 3 * 2.25 / 16)


def test_an_enemy_medivac_halts_near_allies_and_stays_with_its_patient():
    enemies = [("medivac", 24, 10), ("post", 28, 28)]
    battle = Battle([("decoy", 10, 10)], enemies, units=UNITS, enemy_goal=[4, 10])
    battle.step(STOP, times=20)
    assert 14 < battle["x"][1] < 10 + 6 + 0.75 + 0.375

    battle = Battle([("decoy", 3, 3)], [("medivac", 20, 20), ("post", 22, 20), ("post", 20, 22)], units=UNITS)
    battle.set("health", 2, 20)
    battle.step(STOP, times=2)
    battle.set("health", 3, 5)
    battle.step(STOP, times=2)
    assert battle["health"][2] > 33 and battle["health"][3] == 5
