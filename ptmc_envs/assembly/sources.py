"""What a user may name as an environment, and the keywords that it gives to a view."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

import pettingzoo
from gymnasium.envs.registration import EnvSpec

from ptmc_envs import registry
from ptmc_envs.families.outside import source as outside

Source: TypeAlias = str | os.PathLike[str] | Callable[..., pettingzoo.ParallelEnv] | pettingzoo.ParallelEnv


def env_spec(env: Any) -> EnvSpec:
    kwargs: dict[str, Any]
    if outside.is_outside(env):
        name, kwargs = "ptmc/Outside", {"outside": outside.Source(env)}
    elif (name := os.fspath(env)).lower().endswith(".toml"):
        name, kwargs = "ptmc/Scenario", {"scenario": name}
    else:
        name, kwargs = name.removeprefix("ptmc_envs:"), registry.keywords(name)
    return EnvSpec(name, registry.ENTRY_POINT, kwargs=kwargs, vector_entry_point=registry.VECTOR_ENTRY_POINT)
