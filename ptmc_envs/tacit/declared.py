"""What a user's prior declares about a task: what concerns opponents, and which state entries are whose."""

import dataclasses
from typing import Any

import numpy as np

from ptmc_envs.schema import InputError
from ptmc_envs.task.prior import Prior, blaming
from ptmc_envs.task.spec import TaskSpec


def declared_task(prior: Prior, task: TaskSpec) -> TaskSpec:
    """`task` with the prior's opponent features and owners in place of its own. The blocks stay.

    Args:
        prior: The user's prior.
        task: The task's spec.
    """
    hidden = _selected(prior, "opponent_features", task.obs.size, task)
    obs = task.obs if hidden is None else task.obs.overriding("opponent", hidden)
    state = task.state.overriding("owner", _owners(prior, task))
    return dataclasses.replace(task, obs=obs, state=state)


def _owners(prior: Prior, task: TaskSpec) -> np.ndarray:
    """The agent whose own each state entry is, or -1: [state_dim]."""
    own = task.state.per_feature("owner") == np.arange(task.n_agents)[:, None]  # [N, state_dim]
    for agent in range(task.n_agents):
        declared = _selected(prior, "own_state", task.state.size, task, agent)
        if declared is not None:
            own[agent] = declared
    shared = np.flatnonzero(own.sum(axis=0) > 1)
    if shared.size:
        agents = np.flatnonzero(own[:, shared[0]]).tolist()
        raise InputError(f"prior {prior.name}: own_state() gives state entry {shared[0]} to agents {agents}")
    without_entries = np.flatnonzero(~own.any(axis=1))
    if without_entries.size and type(prior).__call__ is Prior.__call__:
        raise InputError(
            f"prior {prior.name}: no state entry is agent {without_entries[0]}'s, so its own move cannot be "
            "told from the others'; return them from own_state(task, agent)"
        )
    return np.where(own.any(axis=0), own.argmax(axis=0), -1)


def declared_actions(prior: Prior, task: TaskSpec) -> np.ndarray | None:
    """True for each opponent action [A], or None if the prior leaves them to the task.

    Args:
        prior: The user's prior.
        task: The task's spec.
    """
    actions = _selected(prior, "opponent_actions", task.n_actions, task)
    if actions is not None and actions.all():
        raise InputError(
            f"prior {prior.name}: opponent_actions() names every action and leaves none to learn"
        )
    return actions


def _selected(prior: Prior, method: str, size: int, *args: Any) -> np.ndarray | None:
    """The indices that a method returns, as [size] bool."""
    subject = f"prior {prior.name}: {method}()"
    if not callable(getattr(prior, method)):
        raise InputError(f"{subject} must be a method that takes the task and returns indices")
    given = blaming(prior, getattr(prior, method), *args)
    if given is None:
        return None
    selected = np.zeros(size, bool)
    try:
        selected[given if isinstance(given, slice) else _index_array(given)] = True
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"{subject} must return indices below {size}, not {given!r} ({error})") from None
    # NumPy cuts a slice short in silence.
    if isinstance(given, slice) and max(abs(given.start or 0), abs(given.stop or 0)) > size:
        raise InputError(f"{subject} must return indices below {size}, not {given!r}")
    return selected


def _index_array(given: Any) -> np.ndarray:
    indices = np.asarray(given)
    return indices if indices.size else indices.astype(np.int64)  # an empty list comes as floats
