"""Making environments of smac and smacv2: from a name, or as independent copies of an object."""

import copy
import io
import pickle
import random
from typing import Any

import cloudpickle
import numpy as np
from typing_extensions import override

from ptmc_envs import schema
from ptmc_envs.families.starcraft import install
from ptmc_envs.families.upstream.interface import GET_UPSTREAM
from ptmc_envs.families.upstream.keywords import GENERATED_MAP, check_draws, read_keywords
from ptmc_envs.schema import InputError


def make_named(package: str, keywords: dict[str, Any]) -> Any:
    """Import a package and make its environment. No game starts.

    Args:
        package: "smac" or "smacv2".
        keywords: For its constructor, `map_name` included. They are checked, and left unchanged.
    """
    install.require_pysc2()
    module = install.import_with_protocol(f"{package}.env", GET_UPSTREAM.format(package))
    keywords = read_keywords(module.StarCraft2Env, copy.deepcopy(keywords))
    maps = list(module.starcraft2.maps.smac_maps.get_smac_map_registry())
    if package == "smacv2":  # it lists SMAC's maps too, and never returns from their second reset
        maps = [name for name in maps if name.startswith(GENERATED_MAP)]
    if keywords["map_name"] not in maps:
        raise schema.unknown(f"{package} map", keywords["map_name"], maps)
    if package == "smac":
        return module.StarCraft2Env(**keywords)
    if keywords.get("obs_instead_of_state"):
        raise InputError("smacv2 takes 'obs_instead_of_state', but has not implemented it")
    try:
        env = module.StarCraftCapabilityEnvWrapper(**keywords)
    except KeyError as error:
        raise InputError(f"capability_config lacks {error}, or smacv2 has no such dist_type") from None
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"smacv2 refuses that capability_config: {error}") from None
    check_draws(env)
    return env


class _Freezer(cloudpickle.Pickler):
    """Stores each random generator as an order for a new one, so that no two copies draw the same."""

    @override
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.random.Generator):
            return np.random.default_rng, ()
        if type(value) in (np.random.RandomState, random.Random):
            return type(value), ()
        return super().reducer_override(value)


def freeze(env: Any) -> bytes | None:
    """Store an object as it is now, apart from the states of its random generators.

    Args:
        env: An object with SMAC's interface.

    Returns:
        What `thaw` makes copies from, or None if the object holds a running game or cannot be pickled.
    """
    if getattr(env, "_sc2_proc", None) is not None:
        return None
    frozen = io.BytesIO()
    try:
        _Freezer(frozen).dump((type(env), vars(env)))  # smacv2's wrapper cannot be unpickled whole
    except (TypeError, pickle.PickleError):
        return None
    return frozen.getvalue()


def thaw(frozen: bytes) -> Any:
    """Make one copy, with freshly seeded generators.

    Args:
        frozen: The result of `freeze`.
    """
    install.prefer_pure_protobuf()
    kind, attributes = pickle.loads(frozen)
    env = object.__new__(kind)
    vars(env).update(attributes)
    return env
