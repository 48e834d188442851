"""Checks of the actions that a user sends. Shapes: B environments, N agents, A actions."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box
from numba import njit

from ptmc_envs.schema import InputError


def read_actions(actions: Any, shape: tuple[int, ...], mask: np.ndarray) -> np.ndarray:
    """A private [B, N] int64 copy of `actions`, all of which lie inside the action space.

    Args:
        actions: What the user gave.
        shape: The shape that the view asks of its user.
        mask: The available actions, [B, N, A], of which only the shape is read.
    """
    given = _as_array(actions, shape, "integers")
    checked = given.astype(np.int64, order="C").reshape(len(mask), -1)
    last = mask.shape[2] - 1
    if _any_outside(checked, last):
        env, agent = np.argwhere((checked < 0) | (checked > last))[0]
        actor = _name(env, agent, len(mask))
        raise InputError(f"action {checked[env, agent]} of {actor} is outside 0 to {last}")
    return checked


def read_continuous_actions(actions: Any, shape: tuple[int, ...], box: Box, strict: bool) -> np.ndarray:
    """A private [B, N, A] float32 copy of `actions`, clipped to their bounds.

    Args:
        actions: What the user gave.
        shape: The shape that the view asks of its user, without the last axis of A entries.
        box: The space of one team's actions, [N, A].
        strict: Whether an entry outside its bounds raises.
    """
    given = _as_array(actions, (*shape, box.shape[-1]), "numbers")
    with np.errstate(over="ignore"):  # a number beyond float32 is refused below, as infinite
        entries = given.astype(np.float32).reshape(-1, *box.shape)
    clipped = entries.clip(box.low, box.high)
    refused = ~np.isfinite(entries) | (strict & (clipped != entries))
    if refused.any():
        env, agent, entry = np.argwhere(refused)[0]
        raise InputError(
            f"entry {entry} of the action of {_name(env, agent, len(entries))} is "
            f"{entries[env, agent, entry]:g}, and must be a finite number from {box.low[agent, entry]:g} to "
            f"{box.high[agent, entry]:g}"
        )
    return clipped


def _as_array(actions: Any, shape: tuple[int, ...], wanted: Literal["integers", "numbers"]) -> np.ndarray:
    try:
        given = np.asarray(actions)
    except ValueError:
        raise InputError(f"actions must have shape {shape}, not rows of unequal length") from None
    if given.dtype.kind not in ("iu" if wanted == "integers" else "iuf"):
        kind = type(actions).__name__ if given.dtype.kind == "O" else given.dtype
        raise InputError(f"actions must be {wanted} of shape {shape}, not {kind}")
    if given.shape != shape:
        raise InputError(f"actions must have shape {shape}, one for each agent, not {given.shape}")
    return given


def refuse_unavailable(
    actions: np.ndarray, mask: np.ndarray, ended: np.ndarray, names: Sequence[str]
) -> None:
    """Raise an `InputError` for the first unavailable action in an episode that is still running.

    Args:
        actions: The chosen actions, [B, N].
        mask: 1 for each available action, [B, N, A].
        ended: True where the episode is over, [B].
        names: The name of each action.
    """
    available = np.take_along_axis(mask, actions[..., None], -1)[..., 0]
    refused = np.argwhere((available == 0) & ~ended[:, None])
    if len(refused):
        env, agent = refused[0]
        action = actions[env, agent]
        allowed = np.flatnonzero(mask[env, agent]).tolist()
        actor = _name(env, agent, len(mask))
        raise InputError(f"action {action} ({names[action]}) is not available to {actor}; allowed: {allowed}")


@njit(cache=True)
def replace_unavailable(
    actions: np.ndarray, mask: np.ndarray, ended: np.ndarray, idle: int, counts: np.ndarray
) -> np.ndarray:
    """Replace each unavailable action by the idle one, or else by the first that is available.

    Args:
        actions: The chosen actions, [B, N], which are changed in place.
        mask: 1 for each available action, [B, N, A].
        ended: True where the episode is over, [B]. Those rows are left alone.
        idle: The task's idle action.
        counts: Each environment's count of replacements, [B], which is added to.

    Returns:
        True for each environment that is still running, [B].
    """
    for env in range(actions.shape[0]):
        if ended[env]:
            continue
        for agent in range(actions.shape[1]):
            if not mask[env, agent, actions[env, agent]]:
                actions[env, agent] = idle if mask[env, agent, idle] else np.argmax(mask[env, agent])
                counts[env] += 1
    return ~ended


@njit(cache=True)
def _any_outside(actions: np.ndarray, last: int) -> bool:
    found = False
    for action in actions.flat:
        found |= (action < 0) | (action > last)
    return found


def _name(env: int, agent: int, num_envs: int) -> str:
    return f"agent {agent} in environment {env}" if num_envs > 1 else f"agent {agent}"
