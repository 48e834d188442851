"""A prior: the paper's tacit consensus, as a reward for each agent."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from ptmc_envs.schema import InputError

Fields = Mapping[str, np.ndarray]


class Prior(ABC):
    """A batched tacit reward over a task's named fields, such as `positions` [B, N, 2] and `alive` [B, N]."""

    cases: tuple[str, ...] = ("a",)
    thresholds: tuple[float, ...] = (0.85,)  # for each case, the metric of Eq. 7 that ends pre-training
    episode_limit: int = 25  # of the `-Tacit` variant

    @property
    def name(self) -> str:
        """What a tacit model records. Models are shared only between tasks whose priors have one name."""
        return f"{type(self).__module__}:{type(self).__qualname__}"

    @abstractmethod
    def __call__(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        """Each agent's reward and case (an index into `cases`, or -1 for none), both [B, N].

        An agent's reward may depend on `after` only through its own entries (section 4.1.2).
        """

    def distance(self, fields: Fields) -> np.ndarray:
        """Each agent's configuration distance (Eq. 2), [B, N]. Only potential shaping needs it."""
        raise InputError(f"prior {self.name} has no distance(); define it or use shaping='intrinsic'")


def resolve_prior(prior: Prior | type[Prior] | str) -> Prior:
    """A prior from an instance, a class or `module:name`."""
    try:
        found = pkgutil.resolve_name(prior) if isinstance(prior, str) else prior
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import prior {prior!r} (expected module:name): {error}") from None
    if isinstance(found, type) and issubclass(found, Prior):
        found = found()
    if not isinstance(found, Prior):
        raise InputError(f"prior {prior!r} is not a ptmc_envs.Prior")
    if len(found.cases) != len(found.thresholds):
        raise InputError(f"prior {found.name} needs one threshold for each of its {len(found.cases)} cases")
    return found
