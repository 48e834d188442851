"""Where an outside environment comes from: `module:function`, a callable, or an object to copy."""

import copy
import inspect
import os
import pickle
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper

from ptmc_envs.families.upstream.interface import InPlace as InPlace
from ptmc_envs.schema import InputError

TURN_BASED = (
    "it is turn-based, and the trainers need every agent to act at each step; "
    "write it as a pettingzoo.ParallelEnv whose waiting agents are masked to one idle action"
)


def is_outside(env: Any) -> bool:
    """Whether `env` is anything but one of our ids or a scenario file."""
    if isinstance(env, str):
        return bool(re.fullmatch(r"[\w.]+:[\w.]+", env)) and not env.lower().endswith(".toml")
    return not isinstance(env, os.PathLike)


@dataclass(frozen=True)
class Source:
    """A way to make any number of independent copies of one environment."""

    given: Any
    keywords: Mapping[str, Any] = field(default_factory=dict)  # for the function, whatever their names

    def __deepcopy__(self, memo: dict) -> "Source":
        return self  # Gymnasium copies a spec's keywords several times over

    @property
    def name(self) -> str:
        if isinstance(self.given, str):
            return self.given
        named = inspect.isfunction(self.given) or inspect.isclass(self.given)
        return (self.given if named else type(self.given)).__qualname__

    def make(self, count: int, keywords: Mapping[str, Any], render_mode: str | None) -> list[ParallelEnv]:
        found, keywords = self._resolve(), {**self.keywords, **keywords}
        if not callable(found):
            return self._copies(found, count, keywords)
        if render_mode is not None and _takes(found, "render_mode"):
            keywords["render_mode"] = render_mode
        try:
            envs = [_require_parallel(found(**keywords)) for _ in range(count)]
        except TypeError as error:
            raise InputError(f"cannot call it with the keywords {keywords}: {error}") from error
        if len({id(env.unwrapped) for env in envs}) < count:
            raise InputError("it returns the same environment twice; it must make a new one at each call")
        return envs

    def _resolve(self) -> Any:
        try:
            return pkgutil.resolve_name(self.given) if isinstance(self.given, str) else self.given
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"cannot import it (expected module:function): {error}") from None

    def _copies(self, env: Any, count: int, keywords: Mapping[str, Any]) -> list[ParallelEnv]:
        _require_parallel(env)
        if keywords:
            raise InputError(
                f"an object takes no keywords, as {list(keywords)}; pass the function that makes it"
            )
        try:
            return [copy.deepcopy(env) for _ in range(count)]
        except (TypeError, pickle.PickleError) as error:
            raise InputError(f"it cannot be copied ({error}); pass the function that makes it") from None


def _takes(function: Any, keyword: str) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == keyword or p.kind is p.VAR_KEYWORD for p in parameters)


def _require_parallel(env: Any) -> ParallelEnv:
    if isinstance(env, AECEnv):
        if not env.metadata.get("is_parallelizable"):
            raise InputError(TURN_BASED)
        raise InputError(
            "it has the turn-based AEC interface; "
            "name its module's parallel_env, or wrap it in pettingzoo.utils.aec_to_parallel"
        )
    if not isinstance(env, ParallelEnv):
        raise InputError(
            f"expected a pettingzoo.ParallelEnv or a function that makes one, not {type(env).__name__}"
        )
    layer: Any = env
    while isinstance(layer, ParallelEnv):
        if isinstance(layer, turn_based_aec_to_parallel_wrapper):
            raise InputError(TURN_BASED)
        layer = vars(layer).get("env")
    return env
