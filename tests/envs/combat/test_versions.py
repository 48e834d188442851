import tomllib

import gymnasium
import pytest

import ptmc_envs
from ptmc_envs import registry
from ptmc_envs.task.scenario import MAPS
from tests.envs.combat.battles import ATTACK, Battle, harmless
from tests.envs.playing import run_python

UNVERSIONED = MAPS / "combat" / "3m.toml"


def task(*args, **kwargs):
    return ptmc_envs.make(*args, **kwargs).unwrapped.task


@pytest.mark.parametrize(("version", "damage"), [(0, 10 + 4), (1, 13 + 5)])
def test_the_ids_version_selects_the_unit_data(version, damage):
    battle = Battle(
        [("stalker", 10, 10)], [("post", 14, 10)], units={"post": harmless("stalker")}, version=version
    )
    assert battle.first_loss(1, ATTACK) == (0, damage)


def test_which_version_a_name_or_a_file_gets():
    old, new = (task(f"ptmc/SMACSim-3m-v{version}").fingerprint for version in (0, 1))
    assert old != new
    assert task("ptmc/SMACSim-3m").fingerprint == new
    assert task(UNVERSIONED).fingerprint == old
    assert task(UNVERSIONED, version=1).fingerprint == new
    assert task("ptmc/SMACSim-8m-v1", scenario=tomllib.loads(UNVERSIONED.read_text())).fingerprint == new


def test_the_fingerprint_follows_unit_data_and_terrain_only():
    def fingerprint(**fields):
        return task("ptmc/SMACSim-3m-v1", **fields).fingerprint

    assert len({fingerprint(), fingerprint(terrain="open"), fingerprint(units={"marine": {"armor": 1}})}) == 3
    assert fingerprint(units={"zealot": {"armor": 9}}, win_reward=1) == fingerprint()


def test_version_0_stores_only_what_it_always_did():
    game = gymnasium.make("ptmc/SMACSim-3m-v0").unwrapped
    game.reset(seed=0)
    assert not {"version", "creation_order", "enemy_goal_end"} & game.task.scenario.keys()
    assert (
        sum(name.startswith("unit_") for name in game.snapshot()) == 33
    )  # as the release that had only this version


def test_every_task_has_version_1_and_only_the_first_maps_have_version_0():
    counts = [
        sum(one.version == version and "Sim-" in one.name for one in registry.TASKS) for version in (0, 1)
    ]
    assert counts == [2 * 10 + 15, 2 * 23 + 15 + 1]  # the last is Generated


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 2}, "'version' must be at most 1"),
        ({"units": {"marine": {"backswing": 1}}}, "add 'version = 1'"),
    ],
)
def test_what_a_version_lacks_is_refused(fields, cause):
    with pytest.raises(ptmc_envs.InputError, match=cause):
        ptmc_envs.make(UNVERSIONED, **fields)


NOTICES = """
import contextlib, io, warnings, numba, ptmc_envs
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for name in ("3m-v1", "3m-v0", "8m-v0"):
        ptmc_envs.make(f"ptmc/SMACSim-{name}")
        print(sum("further from StarCraft II" in str(warning.message) for warning in caught))
for module in ("elsewhere", *["ptmc_envs.families.combat.new"] * 2):
    scope = {"__name__": module}
    exec("def one(): return 1", scope)
    with contextlib.redirect_stderr(io.StringIO()) as said:
        numba.njit(scope["one"])()
    print(said.getvalue().count("compiling the combat simulator"))
"""


def test_version_0_warns_once_and_compiling_is_announced_once():
    for name in ("3m-v0", "3m-v1"):
        ptmc_envs.make(f"ptmc/SMACSim-{name}")  # fills the cache, so that making them announces nothing
    assert run_python(NOTICES).split() == b"0 1 1 0 1 0".split()
