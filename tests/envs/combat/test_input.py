import re
from pathlib import Path

import gymnasium
import pytest

ID = "ptmc/SMACSim-3m-v1"
PAGE = Path(__file__).parents[3] / "docs" / "combat-maps.md"
EXAMPLE = re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[1]


def test_the_documented_map_plays(tmp_path):
    (tmp_path / "pass.toml").write_text(EXAMPLE)
    env = gymnasium.make(ID, scenario=tmp_path / "pass.toml")
    _, info = env.reset(seed=0)
    assert info["action_mask"].shape == (3, 6 + 6)
    ended = False
    while not ended:
        _, _, ended, truncated, info = env.step(info["action_mask"][:, 1])
        assert not truncated  # the enemies come through the pass


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("zergling = 6", "zerglin = 6", "unknown unit 'zerglin'.*zergling"),
        ('base = "marine"', 'base = "marin"', "veteran.*unknown unit 'marin'"),
        ("[[2, 2]]", "[[7.5, 0.5]]", "ally_spawn.*inside a wall"),
        ("[[13, 3]]", "[[40, 3]]", "enemy_spawn.*outside the 16 x 6 map"),
        ("[[13, 3]]", "[[13, 3], [14, 3]]", "enemy_spawn.*one for each of the 6"),
        ("zergling = 6", "colossus = 100", "cannot fit 100 units"),
        ("zergling = 6", "zergling = 101", "enemies.zergling"),
        (
            'family = "combat"',
            'family = "combat"\nstart = "random"\nally_spacing = 15',
            "spacing.*cannot fit",
        ),
        ("................\n" * 2, ".......##.......\n" * 2, "separate parts"),
        ("................\n" * 2, "....\n", "equally long"),
        ("................\n" * 2, ".......x........\n", "only '.' and '#'"),
        ("veteran = 2, ", "", "all healers"),
        ("zergling = 6", "drawn = 6", "need a 'pool'"),
        ("version = 1", "version = 1\nenemy_goal_end = [3, 3]", "needs 'enemy_goal'"),
        (
            "version = 1",
            "version = 1\nenemy_goal = [2, 1]\nenemy_goal_end = [13, 1]",
            "line to.*inside a wall",
        ),
        ("version = 1", 'version = 1\ncreation_order = ["zerglin"]', "unknown unit 'zerglin'"),
        ("health = 90", "helth = 90", "veteran.*helth.*health"),
        ("health = 90", "wind_up = 3", "veteran.*half of 'period'"),
    ],
)
def test_a_bad_map_is_refused_with_file_and_cause(tmp_path, old, new, cause):
    assert old in EXAMPLE
    (tmp_path / "bad.toml").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(ValueError, match=f"bad.toml.*{cause}"):
        gymnasium.make(ID, scenario=tmp_path / "bad.toml")


def test_a_placement_inside_a_wall_is_refused():
    with pytest.raises(ValueError, match=r"allies.*inside a wall"):
        gymnasium.make(ID).reset(options={"allies": [[9, 16], [10, 16], [1, 1]]})
