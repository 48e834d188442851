"""Where an outside environment comes from: a Gymnasium id, `module:function`, a callable, or an object."""

import copy
import dataclasses
import importlib
import inspect
import os
import pickle
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper

from ptmc_envs import schema
from ptmc_envs.families.outside.tuples import TupleTeam
from ptmc_envs.schema import InputError

_FUNCTION_NAME = re.compile(r"[\w.]+:[\w.]+")
_MODULE_AND_ID = re.compile(r"[\w.]+:(\w[\w.-]*/)?\w[\w.-]*")
_OUR_IDS = ("ptmc/", "ptmc_envs:")
_KEYWORDS_OF_GYMNASIUM = ("id", "max_episode_steps", "disable_env_checker")  # `gymnasium.make` keeps them
_TURN_BASED = (
    "it is turn-based, and the trainers need every agent to act at each step; "
    "write it as a pettingzoo.ParallelEnv whose waiting agents are masked to one idle action"
)


def is_outside(env: Any) -> bool:
    """Whether the user named anything but one of our ids or a scenario file.

    Args:
        env: What the user gave as the environment.
    """
    if not isinstance(env, str):
        return not isinstance(env, os.PathLike)
    if env.lower().endswith(".toml"):
        return False
    if _FUNCTION_NAME.fullmatch(env):
        return True
    if env.startswith(_OUR_IDS):
        return False
    return bool(_MODULE_AND_ID.fullmatch(env)) or _registered(env) is not None


class Parameters(NamedTuple):
    """The keywords that a user's function takes.

    Attributes:
        named: Those that its signature lists.
        open_ended: Whether it has `**kwargs`, and so may take others.
    """

    named: frozenset[str] = frozenset()
    open_ended: bool = False

    def accept(self, name: str) -> bool:
        """Whether the function can be called with this keyword.

        Args:
            name: The keyword.
        """
        return self.open_ended or name in self.named


@dataclass(frozen=True)
class Source:
    """A way to make any number of independent copies of one environment.

    Attributes:
        given: What the user gave as the environment.
    """

    given: Any

    def __deepcopy__(self, memo: dict) -> "Source":
        return self  # Gymnasium copies a spec's keywords several times over

    @property
    def name(self) -> str:
        """What messages and runs call it. A bare id gains a module, so that a new process can find it."""
        if isinstance(self.given, EnvSpec):
            return self.given.id
        if isinstance(self.given, str):
            spec = None if ":" in self.given else _registered(self.given)
            return self.given if spec is None else f"{_module_of(spec)}:{spec.id}"
        has_name = inspect.isfunction(self.given) or inspect.isclass(self.given)
        return (self.given if has_name else type(self.given)).__qualname__

    def parameters(self) -> Parameters:
        """The keywords that its function takes. An object takes none."""
        found = self._resolve()
        if not isinstance(found, EnvSpec):
            return _parameters(found) if callable(found) else Parameters()
        taken = _parameters(_creator(found))
        return taken._replace(named=taken.named | {*found.kwargs, "max_episode_steps"})

    def make(self, count: int, keywords: Mapping[str, Any], render_mode: str | None) -> list[ParallelEnv]:
        """New environments, each with PettingZoo's parallel interface.

        Args:
            count: How many to make.
            keywords: For the user's function.
            render_mode: Passed on too if the function takes it and `keywords` has none.
        """
        found = self._resolve()
        keywords = dict(keywords)
        if not callable(found) and not isinstance(found, EnvSpec):
            return _copies(found, count, keywords)
        if (
            render_mode is not None
            and self.parameters().accept("render_mode")
            and _offers(found, render_mode)
        ):
            keywords.setdefault("render_mode", render_mode)
        try:
            made = [_call(found, keywords) for _ in range(count)]
        except TypeError as error:
            raise InputError(f"cannot call it with the keywords {keywords}: {error}") from error
        envs = [_as_parallel(env) for env in made]
        if len({id(env.unwrapped) for env in made}) < count:
            raise InputError("it returns the same environment twice; it must make a new one at each call")
        return envs

    def _resolve(self) -> Any:
        """The function, object or Gymnasium spec that `given` stands for."""
        if not isinstance(self.given, str):
            return self.given
        module, _, name = self.given.rpartition(":")
        try:
            if module:
                importlib.import_module(module)  # which registers its ids
            if _FUNCTION_NAME.fullmatch(self.given):
                return pkgutil.resolve_name(self.given)
        except (ImportError, AttributeError, ValueError) as error:
            if not isinstance(error, AttributeError) or _registered(name) is None:
                raise InputError(
                    f"cannot import it (expected module:function or module:id): {error}"
                ) from None
        spec = _registered(name)
        if spec is None:
            others = [env_id for env_id in gymnasium.registry if not env_id.startswith(_OUR_IDS)]
            raise schema.unknown("Gymnasium id", name, others)
        return spec


def _registered(env_id: str) -> EnvSpec | None:
    """The spec of a Gymnasium id, of the newest version if the id names none."""
    if env_id in gymnasium.registry:
        return gymnasium.registry[env_id]
    namespace, _, name = env_id.rpartition("/")
    version = registration.find_highest_version(namespace or None, name)
    return gymnasium.registry.get(f"{env_id}-v{version}")


def _module_of(spec: EnvSpec) -> str:
    if isinstance(spec.entry_point, str):
        return spec.entry_point.partition(":")[0]
    return getattr(spec.entry_point, "__module__", "gymnasium")


def _creator(spec: EnvSpec) -> Callable[..., Any]:
    if callable(spec.entry_point):
        return spec.entry_point
    try:
        return pkgutil.resolve_name(str(spec.entry_point))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import its entry point {spec.entry_point!r}: {error}") from None


def _parameters(function: Callable[..., Any]) -> Parameters:
    try:
        signature = inspect.signature(function)
    except ValueError:  # a class of a compiled extension has none
        return Parameters(open_ended=True)
    kinds = {name: parameter.kind for name, parameter in signature.parameters.items()}
    by_keyword = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    named = frozenset(name for name, kind in kinds.items() if kind in by_keyword)
    return Parameters(named, open_ended=inspect.Parameter.VAR_KEYWORD in kinds.values())


def _offers(found: Any, render_mode: str) -> bool:
    """False for an id whose class lists other render modes, about which Gymnasium would warn."""
    metadata = getattr(_creator(found), "metadata", None) if isinstance(found, EnvSpec) else None
    modes = metadata.get("render_modes") if isinstance(metadata, Mapping) else None
    return not modes or render_mode in modes


def _call(found: Any, keywords: Mapping[str, Any]) -> Any:
    if not isinstance(found, EnvSpec):
        return found(**keywords)
    passed = dict(keywords)
    in_spec = {name: passed.pop(name) for name in _KEYWORDS_OF_GYMNASIUM if name in passed}
    # A limit replaces the registered one, and reaches the class too if that counts steps itself.
    limit = in_spec.get("max_episode_steps")
    if "max_episode_steps" not in {*found.kwargs, *_parameters(_creator(found)).named}:
        in_spec.pop("max_episode_steps", None)
    spec = dataclasses.replace(found, kwargs=found.kwargs | in_spec)
    # Gymnasium's checker expects one agent, and would warn about a list of rewards.
    return gymnasium.make(spec, max_episode_steps=limit, disable_env_checker=True, **passed)


def _copies(env: Any, count: int, keywords: Mapping[str, Any]) -> list[ParallelEnv]:
    _as_parallel(env)
    if keywords:
        raise InputError(f"an object takes no keywords, as {list(keywords)}; pass the function that makes it")
    try:
        return [_as_parallel(copy.deepcopy(env)) for _ in range(count)]
    except (TypeError, pickle.PickleError) as error:
        raise InputError(f"it cannot be copied ({error}); pass the function that makes it") from None


def _as_parallel(env: Any) -> ParallelEnv:
    if isinstance(env, gymnasium.Env) and not isinstance(env, ParallelEnv):
        return TupleTeam(env)
    if isinstance(env, AECEnv):
        if not env.metadata.get("is_parallelizable"):
            raise InputError(_TURN_BASED)
        raise InputError(
            "it has the turn-based AEC interface; "
            "name its module's parallel_env, or wrap it in pettingzoo.utils.aec_to_parallel"
        )
    if not isinstance(env, ParallelEnv):
        raise InputError(
            "expected a pettingzoo.ParallelEnv, a gymnasium.Env with a tuple of agents, "
            f"or a function that makes one, not {type(env).__name__}"
        )
    layer: Any = env
    while isinstance(layer, ParallelEnv):
        if isinstance(layer, turn_based_aec_to_parallel_wrapper):
            raise InputError(_TURN_BASED)
        layer = vars(layer).get("env")
    return env
