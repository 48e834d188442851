"""What a person types into a combat scenario is read as meant, or refused with the fix."""

import pytest
from numpy.testing import assert_equal

from ptmc_envs import InputError
from tests.envs.playing import play
from tests.envs.smac_files.samples import made

ROWS = "...#....\n........\n........\n...#....\n"
TOML = f'''\
family = "combat"
version = 1
allies = {{ marine = 2, colossus = 1 }}
enemies = {{ spine_crawler = 1 }}
ally_spawn = [[1, 2]]
enemy_spawn = [[6, 2]]
terrain = """
{ROWS}"""

[units.marine]
health = 90
'''


def episode(folder, text, name="map.toml"):
    env = made(folder, name, text)
    return env.task.fingerprint, env.reset(seed=0), play(env, 3)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("marine = 2", "Marines = 2"),
        ("colossus", "colossi"),
        ("colossus", "COLOSSUSES"),
        ("spine_crawler", '"Spine Crawlers"'),
        ("spine_crawler", "spine-crawler"),
        ("units.marine", "units.Marine"),
        ("units.marine]", 'units.marine]\nbase = "Marines"'),
        ("{ marine = 2, colossus = 1 }", '["marine", "colossus", "Marine"]'),
        ("\n", "\r\n"),
        (ROWS, ROWS.replace("\n", " \t\n\n")),
        (ROWS, "".join(f"\t{row}\n" for row in ROWS.split())),
        (ROWS, "".join(" ".join(row) + "\n" for row in ROWS.split())),
        (ROWS, "".join("\t".join(row) + "\n" for row in ROWS.split())),
        (f'"""\n{ROWS}"""', str(ROWS.split())),
    ],
)
def test_it_is_read_as_meant(tmp_path, old, new):
    assert old in TOML
    assert_equal(episode(tmp_path, TOML.replace(old, new)), episode(tmp_path, TOML))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[[1, 2]]", "[1, 2]", r"'ally_spawn'.*write \[\[1, 2\]\]"),
        ("version = 1", "enemy_goal = [[1, 2]]", r"'enemy_goal'.*one pair of brackets: \[1, 2\]"),
        ("colossus = 1", "Marines = 1", "'allies' has marine twice"),
        ("{ spine_crawler = 1 }", '"3 zealots"', "must be a table such as"),
        ("{ spine_crawler = 1 }", '["3 zealots"]', "must be a table such as"),
        ("marine = 2", "marine = 2.5", "whole number"),
        ("marine = 2", "marine = true", "whole number"),
        ("units.marine", "units.marin", "did you mean 'marine'.*needs a 'base'"),
        ("health = 90", "health = 90\nepisode_limit = 5", r"'episode_limit' is under \[units.marine\]"),
        ("health = 90", "health = 90\n[units.Marines]\narmor = 1", "'units' has marine twice"),
        ("units.marine]", 'units.Marine]\nbase = "marine"', "describes 'Marine' and the teams have 'marine'"),
        ("[[1, 2]]", "[[1, 1], [1, 3]]", r"'ally_spawn'.*add creation_order = \['marine', 'colossus'\]"),
        (ROWS, "........\n ........\n  ........\n   ........\n", "not indented alike"),
        (ROWS, ".... ....\n" * 4, "row 1 of 'terrain' has a blank"),
        (ROWS, ROWS + "......\n", "row 1 has 8 cells, and row 5 has 6"),
        (ROWS, ROWS + "\u2026.....\n", "row 5 has '\u2026'"),
    ],
)
def test_it_is_refused_with_the_fix(tmp_path, old, new, cause):
    assert old in TOML
    with pytest.raises(InputError, match=cause):
        made(tmp_path, "map.toml", TOML.replace(old, new))


def test_a_type_of_ones_own_keeps_its_name_and_the_terrain_its_text(tmp_path):
    """Stored snapshots know their task by these."""
    text = TOML.replace("marine", "Marine").replace("health", 'base = "zealot"\nhealth')
    scenario = made(tmp_path, "map.toml", text).task.scenario
    assert (scenario["allies"], scenario["terrain"]) == ({"Marine": 2, "colossus": 1}, ROWS)


def test_a_file_without_a_version_keeps_its_reading_and_is_warned(tmp_path):
    text = TOML.replace("version = 1", "").replace("[[1, 2]]", "[[1, 1], [1, 3], [2, 2]]")
    with pytest.warns(UserWarning, match="alphabetical order"):
        env = made(tmp_path, "map.toml", text)
    env.reset(seed=0)
    assert env.positions()[0].tolist() == [1, 1]  # the colossus


def test_our_own_fields_can_be_written_in_yaml(tmp_path):
    text = (
        "family: combat\nversion: 1\nallies: {marine: 2, colossus: 1}\nenemies: {spine_crawler: 1}\n"
        "ally_spawn: [[1, 2]]\nenemy_spawn: [[6, 2]]\nunits: {marine: {health: 90}}\nterrain: |\n"
    ) + "".join(f"  {row}\n" for row in ROWS.split())
    assert_equal(episode(tmp_path, text, "map.yaml"), episode(tmp_path, TOML))
    with pytest.raises(InputError, match=r"write 'terrain: \|'"):
        made(tmp_path, "map.yaml", text.replace(" |", "") + "  ########\n")
