"""Recognising what a user gives as an environment of smac or smacv2."""

from dataclasses import dataclass
from typing import Any

PACKAGES = ("smac", "smacv2")
GET_UPSTREAM = "pip install --no-deps git+https://github.com/oxwhirl/{0}.git (docs/starcraft.md)"
METHODS = ("get_env_info", "reset", "step", "get_obs", "get_state", "get_avail_actions", "close")


@dataclass(frozen=True)
class InPlace:
    """An environment of smac or smacv2 that is played itself, where other objects are copied.

    Attributes:
        env: The user's object.
    """

    env: Any


class UpstreamRules:
    """The base of the core that plays these environments. It lets others recognise one without loading it."""


def has_interface(env: Any) -> bool:
    """Whether an object has the methods of SMAC's `MultiAgentEnv`.

    Args:
        env: Any object. A class does not count.
    """
    return not isinstance(env, type) and all(hasattr(env, method) for method in METHODS)


def is_upstream(given: Any) -> bool:
    """Whether `Upstream` plays something: `smac:<map>`, `smacv2:<scenario>`, or an object of their kind.

    Args:
        given: What the user gave as an environment.
    """
    if isinstance(given, str):
        return given.startswith(tuple(f"{package}:" for package in PACKAGES))
    return isinstance(given, InPlace | UpstreamRules) or has_interface(given)


def innermost(env: Any) -> Any:
    """The StarCraft2Env inside smacv2's wrapper, or the environment itself if it wraps none.

    Args:
        env: An object with SMAC's interface.
    """
    inner = vars(env).get("env")
    return innermost(inner) if has_interface(inner) else env
