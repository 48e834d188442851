"""Episodes on top of a core: input checks, unavailable actions, the time limit and snapshots.

Every view is a thin shell around one `Batch`; the single environment is a batch of one.
"""

import difflib
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numba import njit

from ptmc_envs import schema
from ptmc_envs.assembly.loading import load_core
from ptmc_envs.families.outside.core import outside_core
from ptmc_envs.families.outside.source import Source
from ptmc_envs.schema import InputError
from ptmc_envs.tacit.variants import VARIANTS, WithPrior
from ptmc_envs.task.core import Core, Info
from ptmc_envs.task.prior import Prior
from ptmc_envs.task.scenario import MAPS, MAX_EPISODE_LIMIT, ScenarioSource

MAX_ENVS = 65_536
KEYWORDS = ["strict", "render_mode", "scenario", "prior", "autoreset_mode", "threads"]


@njit(cache=True)
def _any_outside(actions: np.ndarray, last: int) -> bool:
    found = False
    for action in actions.flat:
        found |= (action < 0) | (action > last)
    return found


@njit(cache=True)
def _replace_unavailable(
    actions: np.ndarray, mask: np.ndarray, ended: np.ndarray, idle: int, counts: np.ndarray
) -> np.ndarray:
    """Returns which environments are active."""
    for b in range(actions.shape[0]):
        if ended[b]:
            continue
        for i in range(actions.shape[1]):
            if not mask[b, i, actions[b, i]]:
                actions[b, i] = idle if mask[b, i, idle] else np.argmax(mask[b, i])
                counts[b] += 1
    return ~ended


@njit(cache=True)
def _count_step(
    terminated: np.ndarray,
    just_won: np.ndarray,
    limit: int,
    steps: np.ndarray,
    ended: np.ndarray,
    timed_out: np.ndarray,
    won: np.ndarray,
) -> None:
    for b in range(len(steps)):
        won[b] |= just_won[b]
        if not ended[b]:
            steps[b] += 1
            timed_out[b] = steps[b] >= limit and not terminated[b]
            ended[b] = timed_out[b] or terminated[b]


class Batch:
    def __init__(
        self,
        num_envs: int,
        *,
        builtin: str = "",
        scenario: ScenarioSource | None = None,
        outside: Source | None = None,
        render_mode: str | None = None,
        variant: str | None = None,
        prior: Prior | str | None = None,
        episode_limit: int | None = None,
        strict: bool = False,
        **fields: Any,
    ) -> None:
        self.num_envs = schema.check("num_envs", num_envs, int, 1, MAX_ENVS)
        self.strict = schema.check("strict", strict, bool)
        if variant is not None and variant not in VARIANTS:
            raise schema.unknown("variant", variant, VARIANTS)
        own = VARIANTS[variant].keywords if variant else ()
        settings = {name: fields.pop(name) for name in own if name in fields}
        self.core: Core
        if outside is None:
            source = MAPS / builtin if scenario is None else scenario
            self.core = load_core(source, fields, self.num_envs, [*KEYWORDS, *own])
        else:
            theirs = fields if scenario is None else fields | {"scenario": scenario}
            self.core = outside_core(outside, self.num_envs, render_mode, theirs)
        self.rules = self.core  # beneath any variant
        if prior is not None:
            self.core = WithPrior(self.core, prior)
        self.task = self.core.task
        self.episode_limit = self.task.episode_limit
        self.variants: tuple[str, ...] = ()

        self.seeded = np.zeros(self.num_envs, bool)
        self.steps = np.zeros(self.num_envs, np.int64)
        self.unavailable = np.zeros(self.num_envs, np.int64)
        self.won = np.zeros(self.num_envs, bool)
        self.timed_out = np.zeros(self.num_envs, bool)
        self.ended = np.zeros(self.num_envs, bool)
        self.mask = np.zeros((self.num_envs, self.task.n_agents, self.task.n_actions), np.int8)
        self.started = False

        if variant:
            self.add_variant(variant, **settings)
        if episode_limit is not None:
            self.set_episode_limit(episode_limit)

    def add_variant(self, name: str, **settings: Any) -> None:
        variant = VARIANTS[name](self.core, **settings)
        self.core, self.task = variant, variant.task
        self.variants += (name,)
        self.set_episode_limit(variant.episode_limit or self.episode_limit)
        self.started = False

    def set_episode_limit(self, limit: int) -> None:
        self.episode_limit = schema.check("episode_limit", limit, int, 1, MAX_EPISODE_LIMIT)
        self.rules.set_episode_limit(self.episode_limit)

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("call reset() first")

    def reset(
        self, where: np.ndarray, seeds: Sequence[int | None], options: Mapping[str, Any] | None
    ) -> tuple[np.ndarray, Info]:
        """The user's reset. An environment whose seed is None continues its stream."""
        if not where.all():
            self.require_started()
        placements = self._placements(options or {})
        seeds = [seed if seed is None else schema.check("seed", seed, int) for seed in seeds]
        if placements:
            self.core.reset(np.zeros_like(where), placements)  # refuses bad ones before any stream restarts
        for index in np.flatnonzero(where).tolist():
            if seeds[index] is not None or not self.seeded[index]:
                self.core.seed(index, seeds[index])
        self.seeded |= where
        self.restart(where, placements)
        self.started = True
        return self.observe()

    def restart(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        self.core.reset(where, placements)
        for counter in (self.steps, self.unavailable, self.won, self.timed_out, self.ended):
            counter[where] = 0

    def _placements(self, options: Mapping[str, Any]) -> dict[str, Any]:
        # Libraries pass options of their own, so only a near miss counts as a mistake.
        kinds = self.core.placeable
        for key in options:
            if key not in kinds and difflib.get_close_matches(str(key), kinds, cutoff=0.75):
                raise schema.unknown("reset option", key, kinds)
        return {kind: options[kind] for kind in kinds if kind in options}

    def check_actions(self, actions: Any, shape: tuple[int, ...]) -> np.ndarray:
        """A private [B, N] int64 copy of `actions`, which the user gives in `shape`."""
        self.require_started()
        try:
            given = np.asarray(actions)
        except ValueError:
            raise InputError(f"actions must have shape {shape}, not rows of unequal length") from None
        if given.dtype.kind not in "iu":
            kind = type(actions).__name__ if given.dtype.kind == "O" else given.dtype
            raise InputError(f"actions must be integers of shape {shape}, not {kind}")
        if given.shape != shape:
            raise InputError(f"actions must have shape {shape}, one for each agent, not {given.shape}")
        checked = given.astype(np.int64, order="C").reshape(self.num_envs, -1)
        last = self.mask.shape[2] - 1
        if _any_outside(checked, last):
            b, i = np.argwhere((checked < 0) | (checked > last))[0]
            raise InputError(f"action {checked[b, i]} of {self._name(b, i)} is outside 0 to {last}")
        if self.strict:
            self._refuse_unavailable(checked)
        return checked

    def _refuse_unavailable(self, actions: np.ndarray) -> None:
        available = np.take_along_axis(self.mask, actions[..., None], -1)[..., 0]
        for b, i in np.argwhere((available == 0) & ~self.ended[:, None]):
            action, allowed = actions[b, i], np.flatnonzero(self.mask[b, i]).tolist()
            raise InputError(
                f"action {action} ({self.task.actions[action]}) is not available to {self._name(b, i)}; "
                f"allowed: {allowed}"
            )

    def _name(self, env: int, agent: int) -> str:
        return f"agent {agent}" + (f" in environment {env}" if self.num_envs > 1 else "")

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step every episode that has not ended, with checked actions. Returns reward and terminated."""
        active = _replace_unavailable(actions, self.mask, self.ended, self.task.idle_action, self.unavailable)
        reward, terminated, won = self.core.step(actions, active)
        _count_step(terminated, won, self.episode_limit, self.steps, self.ended, self.timed_out, self.won)
        if (truncated := self.core.truncated()) is not None:
            self.timed_out |= truncated
            self.ended |= truncated
        return reward, terminated

    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = self.core.observe()
        self.mask[...] = info["action_mask"]
        info["battle_won"] = self.won.copy()
        info["episode_limit"] = self.timed_out.copy()
        info["unavailable_actions"] = self.unavailable.copy()
        return obs, info

    def _arrays(self) -> dict[str, np.ndarray]:
        own = ("steps", "unavailable", "won", "timed_out", "ended", "mask")
        return {f"episode_{name}": getattr(self, name) for name in own} | self.core.arrays()

    def _fingerprint(self) -> np.ndarray:
        text = json.dumps([self.task.scenario, self.variants, self.num_envs], sort_keys=True)
        return np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8).copy()

    def _rules_digest(self) -> np.ndarray:
        return np.frombuffer(hashlib.sha256(self.task.fingerprint.encode()).digest(), np.uint8).copy()

    def _require_snapshots(self) -> None:
        if not self.task.snapshots:
            raise InputError(
                f"a {self.task.family} environment has no snapshots: its episode is held by code outside "
                "this package; reset it with a seed and repeat the actions"
            )

    def snapshot(self) -> dict[str, np.ndarray]:
        self._require_snapshots()
        self.require_started()
        arrays = {name: array.copy() for name, array in self._arrays().items()}
        return arrays | {"task": self._fingerprint(), "rules": self._rules_digest()}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        self._require_snapshots()
        if "task" not in snapshot or not np.array_equal(snapshot["task"], self._fingerprint()):
            raise InputError("the snapshot is of another scenario, variant or number of environments")
        # Snapshots from before there were fingerprints have no "rules", and are judged by their scenario.
        if "rules" in snapshot and not np.array_equal(snapshot["rules"], self._rules_digest()):
            raise InputError("the snapshot was taken under other rules or unit data than this environment's")
        live = self._arrays()
        for name, array in live.items():
            if name not in snapshot or np.shape(snapshot[name]) != array.shape:
                raise InputError(f"the snapshot's '{name}' is missing or has the wrong shape")
        for name, array in live.items():
            array[...] = snapshot[name]
        self.seeded[:] = self.started = True
