"""The keywords of smac's and smacv2's constructors, as changes to a scenario's fields."""

from collections.abc import Collection, Mapping
from typing import Any

from ptmc_envs import schema
from ptmc_envs.families.battle_files import capability_config
from ptmc_envs.families.combat.options import MAX_REWARD
from ptmc_envs.schema import InputError

# Flags for which we have a field of another name, and their kinds.
_RENAMED = {
    "obs_own_pos": ("own_position", bool),
    "use_unit_ranges": ("unit_ranges", bool),
    "reward_death_value": ("kill_reward", float),
    "reward_win": ("win_reward", float),
}
# Flags that have no counterpart, and the only value of each that is accepted.
_DEFAULTS: dict[str, Any] = {
    "step_mul": 8,
    "kill_unit_step_mul": 2,
    "move_amount": 2,
    "difficulty": "7",
    "game_version": None,
    "seed": None,
    "replay_dir": None,
    "obs_all_health": True,
    "obs_pathing_grid": False,
    "obs_terrain_height": False,
    "obs_instead_of_state": False,
    "obs_starcraft": True,
    "conic_fov": False,
    "fully_observable": False,
    "heuristic_ai": False,
}
# Flags that change no battle, or none while those above are at their defaults.
_WITHOUT_EFFECT = (
    *("continuing_episode", "debug", "replay_prefix", "window_size_x", "window_size_y"),
    *("obs_own_health", "num_fov_actions", "heuristic_rest"),
)
NAMES = (*_RENAMED, *_DEFAULTS, *_WITHOUT_EFFECT, "capability_config")


def is_nothing(value: Any) -> bool:
    """Whether a value says that a flag is not set, as YAML, Python or a command line would say it.

    Args:
        value: What the user gave.
    """
    return value is None or (isinstance(value, str) and value.lower() in ("", "none", "null"))


def apply(fields: Mapping[str, Any], given: Mapping[str, Any], own: Collection[str]) -> dict[str, Any]:
    """A scenario's fields after some changes. Making the same changes again alters nothing.

    Args:
        fields: The fields so far.
        given: The changes, under our names or smac's.
        own: The names of the scenario's fields.
    """
    changes = {}
    for name, value in given.items():
        if name in own:
            changes[name] = value
        elif name in _RENAMED:
            field, kind = _RENAMED[name]
            if field in given:
                raise InputError(f"'{name}' and '{field}' are the same setting; give only one")
            changes[field] = schema.check(name, value, kind, high=MAX_REWARD)
        elif name in _DEFAULTS:
            _require_default(name, value)
        elif name in capability_config.SECTIONS:
            raise InputError(f"'{name}' belongs inside 'capability_config'")
        elif name not in NAMES:
            raise schema.unknown("field", name, [*own, *NAMES])
    changed = {**fields, **changes}
    if given.get("capability_config") is None:
        return changed
    asked = capability_config.convert(given["capability_config"], changed)
    for name in asked.keys() & changes.keys():
        if changes[name] != asked[name]:
            raise InputError(f"'{name}' is also set by 'capability_config'; give only one")
    return changed | asked


def _require_default(name: str, value: Any) -> None:
    default = _DEFAULTS[name]
    if default is None:
        is_default = is_nothing(value)
    elif isinstance(default, str):
        is_default = str(value) == default
    elif isinstance(default, bool):
        is_default = schema.check(name, value, bool) == default
    else:
        is_default = schema.check(name, value, float) == default
    if is_default:
        return
    if name == "seed":
        raise InputError("'seed' is no part of a scenario; leave it out, and use reset(seed=...) or --seed")
    wanted = "leave it out" if default is None else f"leave it at {default}"
    raise InputError(
        f"'{name}' is {value!r}, which has no counterpart here; {wanted}, or play the game through "
        "upstream's own code, as smac:<map> or smacv2:<scenario>"
    )
