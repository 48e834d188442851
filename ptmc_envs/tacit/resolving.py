"""Finding the prior that a user names, and checking it before it is used."""

import numbers
import pkgutil

import numpy as np

from ptmc_envs.schema import InputError
from ptmc_envs.task.prior import Prior


def resolve_prior(prior: Prior | type[Prior] | str) -> Prior:
    """The checked instance of a prior.

    Args:
        prior: An instance, a class, or the `module:name` of either.
    """
    try:
        found = pkgutil.resolve_name(prior) if isinstance(prior, str) else prior
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import prior {prior!r} (expected module:name): {error}") from None
    if isinstance(found, type) and issubclass(found, Prior):
        try:
            found = found()
        except TypeError as error:
            raise InputError(f"cannot make prior {prior!r} ({error}); name an instance of it") from error
    if not isinstance(found, Prior):
        raise InputError(f"prior {prior!r} is not a ptmc_envs.Prior")
    _require_complete(found)
    return found


def _require_complete(prior: Prior) -> None:
    if type(prior).distance is Prior.distance and type(prior).__call__ is Prior.__call__:
        raise InputError(f"prior {prior.name} must define distance() or __call__()")
    if np.shape(prior.thresholds) != (len(prior.cases),):
        raise InputError(f"prior {prior.name} needs one threshold for each of its {len(prior.cases)} cases")
    if not all(isinstance(share, numbers.Real) and 0 <= float(share) <= 1 for share in prior.thresholds):
        raise InputError(f"prior {prior.name} needs thresholds from 0 to 1, not {prior.thresholds}")
    if not isinstance(prior.episode_limit, numbers.Integral) or prior.episode_limit < 1:
        raise InputError(
            f"prior {prior.name} needs an episode_limit of 1 or more, not {prior.episode_limit!r}"
        )
