"""Each view, made from an id, from the path of a scenario file, which ends in `.toml`, from an outside
PettingZoo parallel environment (`module:function`, a callable or an object), or from one of smac or smacv2
(`smac:<map>`, `smacv2:<scenario>` or an object).
"""

import os
import pkgutil
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import pettingzoo
from gymnasium.envs.registration import EnvSpec

from ptmc_envs import registry
from ptmc_envs.families.outside import source as outside

Source: TypeAlias = str | os.PathLike[str] | Callable[..., pettingzoo.ParallelEnv] | pettingzoo.ParallelEnv


def _spec(env: Any) -> EnvSpec:
    kwargs: dict[str, Any]
    if outside.is_outside(env):
        name, kwargs = "ptmc/Outside", {"outside": outside.Source(env)}
    elif (name := os.fspath(env)).lower().endswith(".toml"):
        name, kwargs = "ptmc/Scenario", {"scenario": name}
    else:
        name, kwargs = name.removeprefix("ptmc_envs:"), registry.keywords(name)
    return EnvSpec(name, registry.ENTRY_POINT, kwargs=kwargs, vector_entry_point=registry.VECTOR_ENTRY_POINT)


def make(env: Source, **kwargs: Any) -> gymnasium.Env:
    """As `gymnasium.make`, for an id, a scenario file or an outside environment."""
    return gymnasium.make(_spec(env), **kwargs)


def make_vec(env: Source, num_envs: int = 1, **kwargs: Any) -> gymnasium.vector.VectorEnv:
    """As `gymnasium.make_vec`, for an id, a scenario file or an outside environment."""
    return gymnasium.make_vec(_spec(env), num_envs=num_envs, **kwargs)


def wrap_smac(env: Any, **kwargs: Any) -> gymnasium.Env:
    """An environment of `smac` or `smacv2` behind our Gymnasium interface, under its own rules."""
    return gymnasium.make(_spec(outside.InPlace(env)), **kwargs)


def parallel_env(env: Source, **kwargs: Any) -> pettingzoo.ParallelEnv:
    """The PettingZoo parallel view of an id, a scenario file or an outside environment."""
    if outside.is_outside(env) and "max_cycles" in kwargs:  # the function's, as in the other views
        kwargs["outside"] = outside.Source(env, {"max_cycles": kwargs.pop("max_cycles")})
    return pkgutil.resolve_name(registry.PARALLEL_ENTRY_POINT)(**_spec(env).kwargs | kwargs)
