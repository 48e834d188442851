"""What a user may name as an environment, and the keywords that it gives to a view."""

import os
import pkgutil
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import pettingzoo
from gymnasium.envs.registration import EnvSpec

from ptmc_envs import registry
from ptmc_envs.families.outside import source as outside
from ptmc_envs.schema import InputError
from ptmc_envs.task.documents import JSON_ENDINGS, YAML_ENDINGS

_OutsideEnv: TypeAlias = pettingzoo.ParallelEnv | gymnasium.Env
Source: TypeAlias = str | os.PathLike[str] | Callable[..., _OutsideEnv] | _OutsideEnv

SCENARIO_ENDINGS = (".toml", *YAML_ENDINGS, *JSON_ENDINGS)
JOINER = "+"  # between the members of a mixture


def is_scenario_file(name: str) -> bool:
    """Whether a name ends as that of a scenario file does.

    Args:
        name: An id or a path.
    """
    return name.lower().endswith(SCENARIO_ENDINGS)


def env_spec(env: Any) -> EnvSpec:
    """The Gymnasium spec of an environment. Its `kwargs` select the task in every view.

    Args:
        env: An id, a scenario file, a mixture or an outside environment.
    """
    is_file = isinstance(env, str) and is_scenario_file(env)  # even C:maps.json, which looks like module:name
    if not is_file and outside.is_outside(env):
        return _spec("ptmc/Outside", {"outside": outside.Source(env)})
    name = os.fspath(env)
    is_mixture = isinstance(env, str) and JOINER in name and not os.path.exists(name)  # noqa: PTH110
    if is_mixture or is_scenario_file(name):
        return _spec("ptmc/Scenario", {"scenario": name})
    try:
        env_id = registry.resolve(name)
    except InputError:
        _refuse_misnamed_file(name)
        raise
    return _spec(env_id, registry.keywords(env_id))


def make_view(entry_point: str, env: Source, /, **kwargs: Any) -> Any:
    """A view that Gymnasium does not make. It is imported only now, as is any library that it needs.

    Args:
        entry_point: The view's class, as `module:name`.
        env: An id, a scenario file, a mixture or an outside environment.
        **kwargs: The view's keywords.
    """
    return pkgutil.resolve_name(entry_point)(**env_spec(env).kwargs | kwargs)


def _spec(name: str, kwargs: dict[str, Any]) -> EnvSpec:
    return EnvSpec(name, registry.ENTRY_POINT, kwargs=kwargs, vector_entry_point=registry.VECTOR_ENTRY_POINT)


def _refuse_misnamed_file(name: str) -> None:
    """Someone who named a file or a folder is not helped by a list of ids."""
    # Unlike Path's methods, these functions do not raise for a name that no file could have.
    path = os.path.expanduser(name)  # noqa: PTH111
    endings = f"{', '.join(SCENARIO_ENDINGS[:-1])} or {SCENARIO_ENDINGS[-1]}"
    if os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{name}: a scenario file's name must end in {endings}; rename it") from None
    for ending in SCENARIO_ENDINGS:
        if os.path.isfile(path + ending):  # noqa: PTH113
            raise InputError(f"{name}: give the scenario file with its ending, as {name}{ending}") from None
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{name} is a folder; give an id, or a scenario file ending in {endings}") from None
