"""Each view, made from an id, from the path of a scenario file, which ends in `.toml`, from an outside
PettingZoo parallel environment (`module:function`, a callable or an object), or from one of smac or smacv2
(`smac:<map>`, `smacv2:<scenario>` or an object).
"""

import pkgutil
from typing import Any

import gymnasium
import pettingzoo

from ptmc_envs import registry
from ptmc_envs.assembly.sources import Source, env_spec
from ptmc_envs.families.outside import source as outside


def make(env: Source, **kwargs: Any) -> gymnasium.Env:
    """As `gymnasium.make`, for an id, a scenario file or an outside environment."""
    return gymnasium.make(env_spec(env), **kwargs)


def make_vec(env: Source, num_envs: int = 1, **kwargs: Any) -> gymnasium.vector.VectorEnv:
    """As `gymnasium.make_vec`, for an id, a scenario file or an outside environment."""
    return gymnasium.make_vec(env_spec(env), num_envs=num_envs, **kwargs)


def wrap_smac(env: Any, **kwargs: Any) -> gymnasium.Env:
    """An environment of `smac` or `smacv2` behind our Gymnasium interface, under its own rules."""
    return gymnasium.make(env_spec(outside.InPlace(env)), **kwargs)


def parallel_env(env: Source, **kwargs: Any) -> pettingzoo.ParallelEnv:
    """The PettingZoo parallel view of an id, a scenario file or an outside environment."""
    if outside.is_outside(env) and "max_cycles" in kwargs:  # the function's, as in the other views
        kwargs["outside"] = outside.Source(env, {"max_cycles": kwargs.pop("max_cycles")})
    return pkgutil.resolve_name(registry.PARALLEL_ENTRY_POINT)(**env_spec(env).kwargs | kwargs)
