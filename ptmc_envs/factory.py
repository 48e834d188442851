"""The functions that make an environment in the Gymnasium, vector and PettingZoo views.

Each takes an id, the path of a scenario file, a mixture of battles (`3m+2s3z`), an outside PettingZoo
parallel environment (`module:function`, a callable or an object), or one of smac or smacv2 (`smac:<map>`,
`smacv2:<scenario>` or an object).
"""

from typing import Any

import gymnasium
import pettingzoo

from ptmc_envs import registry
from ptmc_envs.assembly.sources import Source, env_spec, make_view
from ptmc_envs.families.outside.keywords import routing_keywords
from ptmc_envs.families.upstream.interface import InPlace


@routing_keywords
def make(env: Source, **kwargs: Any) -> gymnasium.Env:
    """One environment, with the whole team as one Gymnasium agent.

    Args:
        env: An id, a scenario file, a mixture or an outside environment.
        **kwargs: Keywords such as `episode_limit` and `variant`, scenario fields, and those of
            `gymnasium.make`.
    """
    return gymnasium.make(env_spec(env), **kwargs)


@routing_keywords
def make_vec(env: Source, num_envs: int = 1, **kwargs: Any) -> gymnasium.vector.VectorEnv:
    """A batch of environments, as a Gymnasium vector environment.

    Args:
        env: An id, a scenario file, a mixture or an outside environment.
        num_envs: The number of environments.
        **kwargs: The keywords of `make`, and `autoreset_mode` and `threads`.
    """
    return gymnasium.make_vec(env_spec(env), num_envs=num_envs, **kwargs)


def wrap_smac(env: Any, **kwargs: Any) -> gymnasium.Env:
    """An environment of `smac` or `smacv2` behind our Gymnasium interface, under its own rules.

    Args:
        env: The environment. It is played itself, not copied.
        **kwargs: The keywords of `make`.
    """
    return gymnasium.make(env_spec(InPlace(env)), **kwargs)


@routing_keywords
def parallel_env(env: Source, **kwargs: Any) -> pettingzoo.ParallelEnv:
    """One environment, as a PettingZoo parallel environment.

    Args:
        env: An id, a scenario file, a mixture or an outside environment.
        **kwargs: The keywords of `make`, and `max_cycles` as another name for `episode_limit`.
    """
    return make_view(registry.PARALLEL_ENTRY_POINT, env, **kwargs)
