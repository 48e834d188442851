"""A prior: the paper's tacit consensus, as a reward for each agent."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ptmc_envs.schema import InputError
from ptmc_envs.task.spec import TaskSpec

Fields = Mapping[str, np.ndarray]
Indices: TypeAlias = slice | Sequence[int] | np.ndarray


class Prior:
    """A tacit consensus. A subclass defines `distance`, and the reward of Eq. 2 follows.

    It reads batched fields: `state` [B, state_dim], `alive` [B, N], and on our tasks `positions` [B, N, 2].
    The three methods that return indices may return None, which keeps what the task declares.

    Attributes:
        cases: The names of the situations that the prior tells apart.
        thresholds: For each case, the metric of Eq. 7 that ends pre-training.
        episode_limit: The time limit of the `-Tacit` variant.
    """

    cases: tuple[str, ...] = ("a",)
    thresholds: tuple[float, ...] = (0.85,)
    episode_limit: int = 25

    @property
    def name(self) -> str:
        """What a tacit model records. Models are shared only between tasks whose priors have one name."""
        return f"{type(self).__module__}:{type(self).__qualname__}"

    def distance(self, fields: Fields) -> np.ndarray:
        """Each agent's configuration distance (Eq. 2), [B, N].

        Args:
            fields: The task's batched fields.
        """
        raise InputError(f"prior {self.name} has no distance(); define it or use shaping='intrinsic'")

    def case(self, fields: Fields) -> np.ndarray:
        """Each agent's case before a step, [B, N]: an index into `cases`, or -1 for none and no reward.

        Args:
            fields: The task's batched fields.
        """
        return np.zeros(fields["alive"].shape, np.int64)

    def opponent_features(self, task: TaskSpec) -> Indices | None:
        """The observation features that concern opponents (Eq. 4).

        Args:
            task: The task's spec.
        """
        return None

    def opponent_actions(self, task: TaskSpec) -> Indices | None:
        """The actions that concern opponents (Eq. 5).

        Args:
            task: The task's spec.
        """
        return None

    def own_state(self, task: TaskSpec, agent: int) -> Indices | None:
        """The state entries that are this agent's own (section 4.1.2).

        Args:
            task: The task's spec.
            agent: The agent's index.
        """
        return None

    def __call__(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        """Each agent's reward and case, both [B, N]: the fall in its distance, had it alone moved.

        Override it for a reward of another form, which may depend on `after` only through the agent's own
        entries (section 4.1.2).

        Args:
            before: The fields before the step.
            after: The fields after it.
        """
        counted = before["alive"] & after["alive"]
        case = _cases(self, self.case(_copy(before)), counted.shape)
        case = np.where(counted, case, -1)
        reward = _numbers(self, "distance", self.distance(_copy(before)), case >= 0)
        for agent in range(case.shape[1]):
            paid = (case >= 0) & (np.arange(case.shape[1]) == agent)
            distance_after = self.distance(_moved_alone(before, after, agent))
            reward -= _numbers(self, "distance", distance_after, paid)
        return reward, case

    def checked(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        """As a call, but any mistake raises an InputError that names the prior.

        Args:
            before: The fields before the step.
            after: The fields after it.
        """
        result = blaming(self, self, before, after)
        if not isinstance(result, tuple) or len(result) != 2:
            raise InputError(f"prior {self.name} must return (reward, case), not {type(result).__name__}")
        shape = before["alive"].shape
        reward, case = result
        return _numbers(self, "reward", reward, np.ones(shape, bool)), _cases(self, case, shape)


def checked_distance(prior: Prior, fields: Fields) -> np.ndarray:
    """The living agents' distances and 0 for the others: [B, N].

    Args:
        prior: The prior.
        fields: The task's batched fields.
    """
    return _numbers(prior, "distance", blaming(prior, prior.distance, fields), fields["alive"])


def blaming(prior: Prior, method: Callable[..., Any], *args: Any) -> Any:
    """Call a user's method. What it raises becomes one line with the prior's name and the place.

    Args:
        prior: The prior that is to blame.
        method: One of its methods.
        *args: The method's arguments.
    """
    try:
        return method(*args)
    except InputError:
        raise
    except Exception as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [pair for pair in frames if pair[0].f_globals.get("__name__") == type(prior).__module__]
        frame, line = (own or frames)[-1]
        place = f"{Path(frame.f_code.co_filename).name}, line {line}"
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        if isinstance(error, KeyError) and args and isinstance(args[0], Mapping):
            cause += f"; this task's fields are {', '.join(args[0])}"
        raise InputError(f"prior {prior.name} failed ({place}): {cause}") from error


def _copy(fields: Fields) -> dict[str, np.ndarray]:
    # A prior that subtracts in place must not spoil the next agent's fields.
    return {name: array.copy() for name, array in fields.items()}


def _moved_alone(before: Fields, after: Fields, agent: int) -> Fields:
    """The counterfactual of section 4.1.2: `before`, with this agent's own entries from `after`."""
    fields = _copy(before)
    own = before["state_owner"] == agent
    fields["state"][:, own] = after["state"][:, own]
    if "positions" in fields:
        fields["positions"][:, agent] = after["positions"][:, agent]
    return fields


def _array(prior: Prior, what: str, given: Any, shape: tuple[int, ...], kinds: str) -> np.ndarray:
    values = np.asarray(given)
    if values.shape != shape:
        raise InputError(
            f"prior {prior.name} must give a {what} of shape {shape}, [B, N], not {values.shape}"
        )
    if values.dtype.kind not in kinds:
        wanted = "numbers" if "f" in kinds else "integers"
        raise InputError(f"prior {prior.name} must give a {what} in {wanted}, not {values.dtype}")
    return values


def _numbers(prior: Prior, what: str, given: Any, used: np.ndarray) -> np.ndarray:
    """`given` as float64 where `used` [B, N] is true, and 0 elsewhere."""
    values = _array(prior, what, given, used.shape, "biuf")
    values = np.where(used, values, 0).astype(np.float64, copy=False)
    if not np.isfinite(values).all():
        agent = np.argwhere(~np.isfinite(values))[0, 1]
        raise InputError(f"prior {prior.name} gave agent {agent} a {what} that is NaN or infinite")
    return values


def _cases(prior: Prior, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    case = _array(prior, "case", given, shape, "biu").astype(np.int64, copy=False)
    wrong = (case < -1) | (case >= len(prior.cases))
    if wrong.any():
        raise InputError(
            f"prior {prior.name} gave case {case[wrong][0]}, neither -1 nor an index into {prior.cases}"
        )
    return case
