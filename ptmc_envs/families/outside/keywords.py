"""Which keywords are ours and which are for the user's function. docs/your-task.md gives the rules.

A keyword for the function travels through Gymnasium, the views and the batch as `env__NAME`, a name that
none of them can mistake for its own. Users may write that form themselves.
"""

import difflib
import functools
import inspect
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

import numpy as np
from gymnasium import VectorizeMode
from gymnasium.vector import AutoresetMode

from ptmc_envs import registry
from ptmc_envs.families.outside.source import Parameters, Source, is_outside
from ptmc_envs.families.upstream.interface import is_upstream
from ptmc_envs.schema import InputError
from ptmc_envs.task.prior import Prior

PREFIX = "env__"

_View = TypeVar("_View", bound=Callable[..., Any])

# Our keywords that take one of a few words.
_WORDS: dict[str, Collection[str]] = {
    "variant": registry.VARIANTS,
    "team_reward": ("mean", "sum"),
    "render_mode": ("rgb_array", "ansi", "human", "rgb_array_list", "ansi_list"),
    "autoreset_mode": tuple(mode.value for mode in AutoresetMode),
    "vectorization_mode": tuple(mode.value for mode in VectorizeMode),
}
_COUNTS = ("episode_limit", "max_episode_steps", "threads")
_SWITCHES = ("strict", "disable_env_checker")
_OF_SHAPED = ("shaping", "scale", "gamma")
_OF_GYMNASIUMS_VECTORS = ("wrappers", "vector_kwargs")  # they mean nothing without a vectorization_mode
# These mean about the same to us and to a function that names them, so both get them.
_SHARED = (*_COUNTS, "strict", "team_reward")
# A trainer sets these for itself, so among a run's arguments they can only be the function's.
_TRAINERS = ("num_envs", "autoreset_mode", "vectorization_mode", "render_mode")


def route_keywords(env: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A run's environment arguments, with those that could be mistaken for ours written as `env__NAME`.

    After this, `variant`, `prior` and `scenario` have our meaning, and the trainer is free to set
    `num_envs`, `render_mode`, `autoreset_mode` and `vectorization_mode`. Routing twice changes nothing.

    Args:
        env: What `make` takes. Unless it is an outside environment, the keywords stay as they are.
        keywords: The arguments as the user gave them.
    """
    if not _is_routed(env):
        return dict(keywords)
    parameters = _parameters_of(env)
    routed = {}
    for name, value in keywords.items():
        if name in (*_TRAINERS, "scenario"):
            is_theirs = True
        else:
            is_theirs = name in ("variant", "prior") and not _is_ours(name, value, keywords, parameters)
        routed[PREFIX + name if is_theirs else name] = value
    return routed


def routing_keywords(make_view: _View) -> _View:
    """Decorate a function that makes a view, so that a keyword of any name can reach the user's function.

    Args:
        make_view: Its first parameter is `env`. The other parameters that it names stay its own, unless one
            is given both by position and by keyword.
    """
    parameters = inspect.signature(make_view).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]

    @functools.wraps(make_view)
    def make(*args: Any, **keywords: Any) -> Any:
        env = args[0] if args else keywords.get("env", "")
        if not _is_routed(env):
            return make_view(*args, **keywords)
        views_own = {name: keywords.pop(name) for name in names[len(args) :] if name in keywords}
        return make_view(*args, **views_own, **_addressed(keywords, _parameters_of(env)))

    return cast(_View, make)


def for_function(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that reach a core, under the names that the user's function knows.

    Args:
        keywords: Some may be written as `env__NAME`.
    """
    plain = {name: value for name, value in keywords.items() if not name.startswith(PREFIX)}
    addressed = {name.removeprefix(PREFIX): value for name, value in keywords.items() if name not in plain}
    return plain | addressed


def _is_routed(env: Any) -> bool:
    return is_outside(env) and not is_upstream(env)  # no keyword of smac's has the name of one of ours


def _parameters_of(env: Any) -> Parameters:
    try:
        return Source(env).parameters()
    except InputError:
        return Parameters()  # the core will report the mistake, with the environment's name


def _addressed(keywords: Mapping[str, Any], parameters: Parameters) -> dict[str, Any]:
    """Each keyword under its plain name if it is ours, as `env__NAME` if it is the function's, or as both."""
    addressed = {}
    for name, value in keywords.items():
        if name.startswith(PREFIX):
            addressed[name] = value
        elif not _is_ours(name, value, keywords, parameters):
            addressed[PREFIX + name] = value
        else:
            addressed[name] = value
            if name in _SHARED and name in parameters.named:
                addressed.setdefault(PREFIX + name, value)
    # The core reports a win on an episode's last step, so it must know of a limit that a wrapper enforces.
    if _is_count(limit := addressed.get("max_episode_steps")):
        addressed.setdefault("episode_limit", limit)
    return addressed


def _is_ours(name: str, value: Any, keywords: Mapping[str, Any], parameters: Parameters) -> bool:
    """Whether we read this keyword. One of ours that the function cannot take stays ours, to be checked."""
    variant = keywords.get("variant")
    if name in _OF_SHAPED and isinstance(variant, str) and variant == "Shaped":
        return True
    if name not in (*_WORDS, *_COUNTS, *_SWITCHES, *_OF_GYMNASIUMS_VECTORS, "prior", "max_cycles"):
        return False
    if not parameters.accept(name):
        return True
    if name == "max_cycles":
        return False
    if name in _OF_GYMNASIUMS_VECTORS:
        return _has_our_form("vectorization_mode", keywords.get("vectorization_mode"))
    if name in parameters.named:
        return _has_our_form(name, value)
    return _has_our_form(name, value) or _may_be_a_slip(name, value)


def _has_our_form(name: str, value: Any) -> bool:
    if name in _WORDS:
        return isinstance(value, AutoresetMode | VectorizeMode) or (
            isinstance(value, str) and value in _WORDS[name]
        )
    if name in _COUNTS:
        return _is_count(value)
    if name in _SWITCHES:
        return isinstance(value, bool | np.bool_)
    is_prior_class = isinstance(value, type) and issubclass(value, Prior)
    return is_prior_class or isinstance(value, Prior) or (isinstance(value, str) and ":" in value)


def _may_be_a_slip(name: str, value: Any) -> bool:
    """Whether a value was probably meant for us. A function's `**kwargs` might swallow it in silence."""
    if value is None or name in (*_COUNTS, *_SWITCHES):
        return True
    if not isinstance(value, str):
        return False
    if name == "prior":
        return "." in value
    return bool(difflib.get_close_matches(value.lower(), [word.lower() for word in _WORDS[name]], cutoff=0.8))


def _is_count(value: Any) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and value >= 1 and value % 1 == 0
