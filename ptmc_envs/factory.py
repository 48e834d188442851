"""Each view, made from an id or from the path of a scenario file, which ends in `.toml`."""

import os
import pkgutil
from typing import Any

import gymnasium
import pettingzoo
from gymnasium.envs.registration import EnvSpec

from ptmc_envs import registry

Source = str | os.PathLike[str]


def _spec(env: Source) -> EnvSpec:
    name = os.fspath(env)
    if name.lower().endswith(".toml"):
        name, kwargs = "ptmc/Scenario", dict[str, str | None](scenario=name)
    else:
        name, kwargs = name.removeprefix("ptmc_envs:"), registry.keywords(name)
    return EnvSpec(name, registry.ENTRY_POINT, kwargs=kwargs, vector_entry_point=registry.VECTOR_ENTRY_POINT)


def make(env: Source, **kwargs: Any) -> gymnasium.Env:
    """As `gymnasium.make`, for an id or a scenario file."""
    return gymnasium.make(_spec(env), **kwargs)


def make_vec(env: Source, num_envs: int = 1, **kwargs: Any) -> gymnasium.vector.VectorEnv:
    """As `gymnasium.make_vec`, for an id or a scenario file."""
    return gymnasium.make_vec(_spec(env), num_envs=num_envs, **kwargs)


def parallel_env(env: Source, **kwargs: Any) -> pettingzoo.ParallelEnv:
    """The PettingZoo parallel view of an id or a scenario file."""
    return pkgutil.resolve_name(registry.PARALLEL_ENTRY_POINT)(**_spec(env).kwargs | kwargs)
