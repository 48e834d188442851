"""The views for other libraries, made from an id or a scenario file. Each library loads on first use.

docs/libraries.md is their manual. Every function also takes the keywords of `ptmc_envs.make`.
"""

import importlib.util
import os
import pkgutil
from pathlib import Path
from typing import Any

import pettingzoo

from ptmc_envs import registry
from ptmc_envs.assembly.sources import Source, env_spec, make_view
from ptmc_envs.families.outside.keywords import routing_keywords

AEC_ENTRY_POINT = "ptmc_envs.views.parallel:turn_by_turn"

# Each extra in pyproject.toml that a view needs, and the modules by which it is known to be installed.
EXTRAS = {
    "sb3": ("stable_baselines3",),
    "torchrl": ("torchrl",),
    "benchmarl": ("benchmarl",),
    "rllib": ("ray", "tree", "torch"),  # Ray alone lacks RLlib's dm-tree
    "epymarl": ("sacred", "torch", "yaml"),
}


def require_extra(extra: str) -> None:
    """Raise an error that says what to install, if a view's libraries are missing.

    Args:
        extra: A key of `EXTRAS`.
    """
    for module in EXTRAS[extra]:
        if importlib.util.find_spec(module) is None:
            raise ModuleNotFoundError(
                f"this needs the extra ptmc[{extra}] ({module} is missing): "
                f"run pip install '.[{extra}]' in a checkout",
                name=module,
            )


@routing_keywords
def aec_env(env: Source, **kwargs: Any) -> pettingzoo.AECEnv:
    """The PettingZoo AEC view: agents choose in turn, and the world moves after the last.

    Args:
        env: An id, a scenario file or an outside environment.
        **kwargs: The keywords of `ptmc_envs.make`.
    """
    return make_view(AEC_ENTRY_POINT, env, **kwargs)


@routing_keywords
def smac_env(env: Source, seed: int | None = None, continuing_episode: bool = True, **kwargs: Any) -> Any:
    """An environment with the methods of SMAC's `StarCraft2Env`, for the PyMARL family.

    Args:
        env: An id, a scenario file or an outside environment.
        seed: The seed of the first reset.
        continuing_episode: False hides time-outs, as SMAC does by default, so that trainers take them for
            true ends.
        **kwargs: The keywords of `ptmc_envs.make`.
    """
    kwargs |= {"seed": seed, "continuing_episode": continuing_episode}
    return make_view("ptmc_envs.views.smac:SmacEnv", env, **kwargs)


@routing_keywords
def sb3_vec_env(env: Source, num_envs: int = 1, **kwargs: Any) -> Any:
    """A Stable-Baselines3 `VecEnv` with a slot for each agent of each team.

    Args:
        env: An id, a scenario file or an outside environment.
        num_envs: The number of teams.
        **kwargs: The keywords of `ptmc_envs.make`.
    """
    require_extra("sb3")
    return make_view("ptmc_envs.views.sb3:AgentVecEnv", env, num_envs=num_envs, **kwargs)


@routing_keywords
def torchrl_env(
    env: Source, num_envs: int = 1, *, seed: int | None = None, device: Any = "cpu", **kwargs: Any
) -> Any:
    """A TorchRL environment of batch size `[num_envs]`.

    Args:
        env: An id, a scenario file or an outside environment.
        num_envs: The number of environments, B.
        seed: The seed of the first reset.
        device: Where its tensors are kept.
        **kwargs: The keywords of `ptmc_envs.make`.
    """
    require_extra("torchrl")
    kwargs |= {"seed": seed, "device": device}
    return make_view("ptmc_envs.views.torchrl:TeamTorchEnv", env, num_envs=num_envs, **kwargs)


@routing_keywords
def benchmarl_task(env: Source, **kwargs: Any) -> Any:
    """The `task` of a BenchMARL `Experiment`.

    Args:
        env: An id, a scenario file or an outside environment.
        **kwargs: The keywords of `ptmc_envs.make`.
    """
    require_extra("benchmarl")
    task_class = pkgutil.resolve_name("ptmc_envs.views.benchmarl:TeamTask")
    spec = env_spec(env)
    name = Path(env).name.removesuffix(".toml") if isinstance(env, str | os.PathLike) else spec.name
    return task_class(name, spec.kwargs | kwargs)


@routing_keywords
def rllib_env(env: Source, **kwargs: Any) -> Any:
    """An RLlib `MultiAgentEnv` whose observations hold `observations`, `action_mask` and `state`.

    Args:
        env: An id, a scenario file or an outside environment.
        **kwargs: The keywords of `ptmc_envs.make`.
    """
    require_extra("rllib")
    return make_view("ptmc_envs.views.rllib:TeamRLlibEnv", env, **kwargs)


def register_aec() -> None:
    """Put every id in PettingZoo's registry of AEC environments."""
    for env_id in registry.IDS:
        pettingzoo.register("aec", env_id, AEC_ENTRY_POINT, kwargs=registry.keywords(env_id))
