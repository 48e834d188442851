"""The keywords of upstream's constructors, which accept anything and fail only once the game runs."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from ptmc_envs import schema
from ptmc_envs.families.starcraft import install
from ptmc_envs.families.starcraft.messages import FLAT_MAP_ALLIES
from ptmc_envs.schema import InputError

GENERATED_MAP = "10gen_"  # begins the name of each of smacv2's maps, before the race
DIFFICULTIES = tuple("123456789A")
MAX_SEED = 2**32 - 1
MAP_SIZE = 32
# The standard configuration: each race's unit types, and those that may not make up a whole team.
TEAMS = {
    "protoss": (["stalker", "zealot", "colossus"], []),
    "terran": (["marine", "marauder", "medivac"], ["medivac"]),
    "zerg": (["zergling", "baneling", "hydralisk"], ["baneling"]),
}
RARE_TYPES = ("colossus", "medivac", "baneling")

_NOTHING = ("none", "null")  # a command line gives these as text
_OPTIONAL = ("seed", "game_version", "step_mul", "replay_dir", "replay_prefix")
# The kind and range of each number that cannot be just any.
_NUMBERS: dict[str, tuple[type, float, float]] = {
    "seed": (int, 0, MAX_SEED),
    "step_mul": (int, 1, 10_000),
    "kill_unit_step_mul": (int, 1, 10_000),
    "num_fov_actions": (int, 1, 360),
    "window_size_x": (int, 1, 100_000),
    "window_size_y": (int, 1, 100_000),
    "move_amount": (float, 0, 1000),
    "prob_obs_enemy": (float, 0, 1),
    "reward_scale_rate": (float, 1e-9, 1e9),
}
_ANY_NUMBER = (float, -1e9, 1e9)


def standard_keywords(package: str, name: str) -> dict[str, Any]:
    """The constructor's keywords for a name.

    Args:
        package: "smac" or "smacv2".
        name: A map of smac, or `<race>_<n>_vs_<m>`, which gets smacv2's standard configuration.
    """
    if package == "smac":
        return {"map_name": name}
    found = re.fullmatch(r"(protoss|terran|zerg)_([1-9]\d?)_vs_([1-9]\d?)", name)
    if not found:
        raise InputError(
            f"smacv2:{name}: expected a scenario such as smacv2:protoss_5_vs_5; SMAC's maps are smac:<map>"
        )
    race = found[1]
    n_allies = int(found[2])
    n_enemies = int(found[3])
    if n_enemies < n_allies:
        raise InputError(f"smacv2:{name}: its enemies copy the allies, so they must be at least as many")
    unit_types, exceptions = TEAMS[race]
    teams = {
        "dist_type": "weighted_teams",
        "unit_types": list(unit_types),
        "weights": [0.1 if unit in RARE_TYPES else 0.45 for unit in unit_types],
        "exception_unit_types": list(exceptions),
        "observe": True,
    }
    starts = {"dist_type": "surrounded_and_reflect", "p": 0.5, "map_x": MAP_SIZE, "map_y": MAP_SIZE}
    return {
        "map_name": GENERATED_MAP + race,
        "use_unit_ranges": True,
        "obs_own_pos": True,
        "capability_config": {
            "n_units": n_allies,
            "n_enemies": n_enemies,
            "team_gen": teams,
            "start_positions": starts,
        },
    }


def read_keywords(constructor: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Read each keyword as the kind of value that the constructor's own default is, or refuse it by name.

    Args:
        constructor: Upstream's StarCraft2Env.
        given: The user's keywords, from Python or from a command line.
    """
    parameters = inspect.signature(constructor).parameters
    for name in given:
        if name not in parameters:
            raise schema.unknown("keyword", name, parameters)
    return {name: _read(name, value, parameters[name].default) for name, value in given.items()}


def _read(name: str, value: Any, default: Any) -> Any:
    text = str(value).lower()
    if name in _OPTIONAL and text in _NOTHING:
        return None
    if name == "difficulty":
        return text.upper()
    if name in ("replay_dir", "replay_prefix"):
        return str(value)
    if isinstance(default, bool):
        return text == "1" if text in ("0", "1") else schema.check(name, value, bool)
    if name in _NUMBERS or isinstance(default, int | float):
        kind, low, high = _NUMBERS.get(name, _ANY_NUMBER)
        number = schema.check(name, value, kind, low, high)
        return int(number) if number == int(number) else number  # upstream indexes grids with `move_amount`
    if isinstance(default, str | dict):
        return schema.check(name, value, type(default))
    return value


def check_settings(env: Any) -> None:
    """Refuse the settings of a made environment that would fail at the game's launch or later.

    Args:
        env: Upstream's StarCraft2Env, made from a name or by the user.
    """
    if env.difficulty not in DIFFICULTIES:
        raise InputError(f"'difficulty' must be one of the texts '1' to '9' or 'A', not {env.difficulty!r}")
    if env.game_version is not None:
        install.require_version_text(env.game_version)
    reads_grids = env.obs_pathing_grid or env.obs_terrain_height
    if reads_grids and not isinstance(env._move_amount, int):
        raise InputError("'move_amount' must be a whole number with obs_pathing_grid or obs_terrain_height")
    if "/" in str(env.replay_prefix):
        raise InputError(f"'replay_prefix' {env.replay_prefix!r} holds a '/'; name the folder in replay_dir")


def check_draws(wrapper: Any) -> None:
    """Have each of smacv2's generators draw once, and refuse a `capability_config` that cannot be played.

    Args:
        wrapper: A StarCraftCapabilityEnvWrapper of our own. Its generators move on.
    """
    for key, generator in wrapper.env_key_to_distribution_map.items():
        try:
            generator.generate()
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"smacv2 cannot draw from capability_config's {key!r}: {error}") from None
    teams = wrapper.distribution_config.get("team_gen", {})
    for unit in teams.get("unit_types", ()):
        if unit not in FLAT_MAP_ALLIES:
            raise schema.unknown("unit", unit, FLAT_MAP_ALLIES)
