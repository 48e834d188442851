"""SMAClite's scenarios, units and terrain."""

import json

import numpy as np
import pytest

from ptmc_envs import InputError
from tests.envs.smac_files.samples import LITE, feature, made

RIFLE = {
    "hp": 60,
    "armor": 1,
    "damage": 7,
    "cooldown": 0.5,
    "speed": 2.8,
    "attack_range": 4,
    "size": 1,
    "attributes": ["LIGHT", "MECHANICAL"],
    "valid_targets": ["GROUND", "AIR"],
}


def duel(ally="rifle", **more):
    groups = [
        {"x": 2, "y": 1.5, "faction": "ALLY", "units": {ally: 1}},
        {"x": 6, "y": 1.5, "faction": "ENEMY", "units": {"MARINE": 1}},
    ]
    rows = ["________", "________", "________", "CCXXXXXX", "XXXX__XC"]
    return {"groups": groups, "attack_point": [2, 1], "terrain": rows, "width": 8, "height": 5} | more


def test_each_group_stands_at_its_point_with_the_files_type_bits(tmp_path):
    env = made(tmp_path, "ford.json", LITE)
    obs, info = env.reset(seed=0)
    assert obs.shape == (3, 4 + 4 * 8 + 2 * 8 + 4)
    assert np.linalg.norm(env.positions() - [[5, 20], [5, 20], [9, 12]], axis=1).max() < 1.3
    assert feature(env, info["state"], "state", "ally", "type").tolist() == [[0, 1], [0, 1], [1, 0]]
    assert feature(env, info["state"], "state", "opponent", "type").tolist() == [[1, 0]] * 4
    ended = False
    while not ended:
        _, _, ended, truncated, info = env.step(info["action_mask"].argmax(axis=1))
        assert not truncated or info["alive"].tolist() == [True, True, False]  # they came through the gap


def test_rows_run_from_the_south_and_islands_become_walls(tmp_path):
    rows = made(tmp_path, "duel.json", duel("MARINE")).task.scenario["terrain"].split()
    assert rows == ["########", "^^######", "........", "........", "........"]


@pytest.mark.parametrize(
    ("preset", "cells"),
    [
        ("SIMPLE", 512),
        ("NARROW", 484),
        ("ALL_GREEN", 676),
        ("OCTAGON", 424),
        ("PENTAGON", 220),
        ("RAVINE", 400),
        ("CORRIDOR", 440),
    ],
)
def test_each_preset_has_as_much_ground_as_smaclites(tmp_path, preset, cells):
    groups = [{"x": 14, "y": 16, "faction": side, "units": {"MARINE": 1}} for side in ("ALLY", "ENEMY")]
    env = made(tmp_path, "map.json", {"groups": groups, "attack_point": [14, 16], "terrain_preset": preset})
    assert env.task.scenario["terrain"].count(".") == cells


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"health": 60, "speed": 2, "period": 0.7, "radius": 0.5, "hits_air": True, "tags": ["light"]}),
        (
            {"attack_range": "MELEE", "attacks": 2, "hp_regen": 1.4},
            {"range": 0.1, "hits": 2, "regeneration": 1},
        ),
        (
            {"bonuses": {"ARMORED": 3}, "plane": "COLOSSUS"},
            {"bonus": 3, "bonus_against": "armored", "layer": "tall"},
        ),
        ({"targeter": "KAMIKAZE", "targeter_kwargs": {"radius": 3}}, {"weapon": "blast", "splash": 3}),
        ({"targeter": "LASER_BEAM", "targeter_kwargs": {"width": 2.8, "height": 0.3}}, {"splash": 0.15}),
    ],
)
def test_a_custom_unit_is_found_from_a_folder_above_and_converted(tmp_path, changes, expected):
    for folder in ("units", "maps"):
        (tmp_path / folder).mkdir()
    (tmp_path / "units" / "marine.json").write_text(json.dumps(RIFLE | changes))
    scenario = made(tmp_path / "maps", "duel.json", duel("marine", custom_unit_path="units")).task.scenario
    assert (scenario["allies"], scenario["enemies"]) == ({"custom_marine": 1}, {"marine": 1})
    assert {name: scenario["units"]["custom_marine"][name] for name in expected} == expected


def test_a_custom_healer_heals(tmp_path):
    healer = {
        "combat_type": "HEALING",
        "targeter": "HEAL",
        "energy": 80,
        "starting_energy": 20,
        "cooldown": 0,
    }
    (tmp_path / "nurse.json").write_text(json.dumps(RIFLE | healer))
    scenario = duel()
    scenario["groups"][0]["units"] = {"nurse.json": 1, "MARINE": 1}
    info = made(tmp_path, "duel.json", scenario).reset(seed=0)[1]
    assert info["action_mask"][1, 6:].tolist() == [1, 0] and not info["opponent_actions"][1].any()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"attacks": 3}, "'attacks' must be at most 2"),
        ({"size": 9}, "'size' must be at most 4"),
        ({"cooldown": 0}, "'cooldown' must be at least"),
        ({"bonuses": {"MASSIVE": 5}}, "'bonuses' has a counterpart only"),
        ({"bonuses": {"LIGHT": 5, "ARMORED": 1}}, "'bonuses' has a counterpart only"),
        ({"valid_targets": ["AIR"]}, "'valid_targets' without GROUND"),
        ({"attributes": ["LITE"]}, "unknown attribute 'LITE'"),
        (
            {"targeter": "LASER_BEAM", "targeter_kwargs": {"width": 6, "height": 0.3}},
            "width' has no counterpart",
        ),
        ({"stealth": True}, "unknown field 'stealth'"),
    ],
)
def test_a_unit_with_no_counterpart_is_refused_by_field(tmp_path, changes, cause):
    (tmp_path / "rifle.json").write_text(json.dumps(RIFLE | changes))
    with pytest.raises(InputError, match=f"duel.json.*rifle.json.*{cause}"):
        made(tmp_path, "duel.json", duel())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"num_allied_units": 3', '"num_allied_units": 4', "'num_allied_units' is 4, but.* hold 3"),
        ('"ally_has_shields": true', '"ally_has_shields": false', "'ally_has_shields' has no counterpart"),
        ('"num_unit_types": 2', '"num_unit_types": 0', "'num_unit_types' 0 has no counterpart"),
        ('"num_unit_types": 2', '"num_unit_types": 3', "no type the id 2"),
        ('"STALKER": 1', '"STALKER": 0', "one id"),
        ('"STALKER": 2', '"STALKR": 2', "group 3.*no STALKR.json.*'STALKER'"),
        ('"ZEALOT": 4', '"ZEALOT": 4, "ZEALOT": 1', "'ZEALOT' is given twice"),
        ('"y": 12', '"y": 2', "group 1 is at.*not on the ground"),
        ("[9, 16]", "[9, 40]", "'attack_point' is at"),
        ("NARROW", "CHECKERBOARD", "CHECKERBOARD has no counterpart"),
        ('"name"', '"width": 40, "name"', "'width' is 40"),
        ('"name"', '"fog"', "unknown field 'fog'"),
        ("true}", "True}", "not valid JSON.*line 1"),
    ],
)
def test_a_bad_scenario_is_refused_with_the_cause(tmp_path, old, new, cause):
    assert old in json.dumps(LITE)
    with pytest.raises(InputError, match=f"bad.json.*{cause}"):
        made(tmp_path, "bad.json", json.dumps(LITE).replace(old, new))
