"""Episodes on top of a core: seeds, unavailable actions, the time limit, variants and snapshots.

Every view is a thin shell around one `Batch`, and a single environment is a batch of one.
Shapes: B environments, N agents, A actions.
"""

import copy
import difflib
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numba import njit

from ptmc_envs import schema
from ptmc_envs.assembly.actions import (
    read_actions,
    read_continuous_actions,
    refuse_unavailable,
    replace_unavailable,
)
from ptmc_envs.assembly.loading import load_core
from ptmc_envs.assembly.snapshots import identify, restore_arrays
from ptmc_envs.families.outside.core import outside_core
from ptmc_envs.families.outside.source import Source
from ptmc_envs.families.upstream.interface import InPlace
from ptmc_envs.tacit.layer import WithPrior
from ptmc_envs.tacit.variants import VARIANTS
from ptmc_envs.task.core import Core, Info
from ptmc_envs.task.prior import Prior
from ptmc_envs.task.scenario import MAPS, MAX_EPISODE_LIMIT, ScenarioSource

MAX_ENVS = 65_536
KEYWORDS = ["strict", "render_mode", "scenario", "prior", "variant", "autoreset_mode", "threads"]


class Batch:
    """B environments of one task, with their episodes' counters. It never resets by itself.

    Args:
        num_envs: The number of environments, B.
        builtin: An id's scenario file, under `maps/`.
        scenario: A scenario file or table that takes its place.
        outside: A task from outside this package, which takes the place of both.
        render_mode: The view's, which an outside task may need to know.
        variant: The name of a variant.
        prior: A prior in place of the task's own.
        episode_limit: The time limit, in place of the task's or the variant's.
        strict: Whether an unavailable action raises. Otherwise it idles.
        wrapped_in: Further variants, as the name and settings of each wrapper, innermost first.
        **fields: The variant's settings, and scenario fields or keywords for the outside task.

    Attributes:
        rules: The core beneath all variants.
        core: The outermost variant, or `rules` if there is none.
        mask: The available actions in the last observation, [B, N, A].
        ended: True where the episode is over and waits for a reset, [B].
    """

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
        wrapped_in: Sequence[tuple[str, Mapping[str, Any]]] = (),
        **fields: Any,
    ) -> None:
        self.num_envs = schema.check("num_envs", num_envs, int, 1, MAX_ENVS)
        self.strict = schema.check("strict", strict, bool)
        variant_keywords = _variant_class(variant).keywords if variant is not None else ()
        settings = {name: fields.pop(name) for name in variant_keywords if name in fields}

        # Makes rules that cannot be copied a second time. None for an object that is played in place.
        self._make_rules: Callable[[], Core] | None
        if outside is None:
            source = MAPS / builtin if scenario is None else scenario
            self.rules = load_core(source, fields, self.num_envs, [*KEYWORDS, *variant_keywords])
            self._make_rules = functools.partial(load_core, self.rules.task.scenario, {}, self.num_envs, [])
        else:
            keywords = fields if scenario is None else fields | {"scenario": scenario}
            make_rules = functools.partial(outside_core, outside, self.num_envs, render_mode, keywords)
            self.rules = make_rules()
            self._make_rules = None if isinstance(outside.given, InPlace) else make_rules
        self._closers: list[Callable[[], Any]] = []  # of the batches that this one was forked from

        self.core: Core = self.rules if prior is None else WithPrior(self.rules, prior)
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

        if variant is not None:
            self._add_variant(variant, episode_limit, **settings)
        elif episode_limit is not None:
            self.set_episode_limit(episode_limit)
        for name, wrapper_settings in wrapped_in:
            self._add_variant(name, **wrapper_settings)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_closers": []}  # a copy closes nothing but itself

    def _add_variant(self, name: str, episode_limit: int | None = None, **settings: Any) -> None:
        variant_class = _variant_class(name)
        for setting in settings.keys() - {"prior", *variant_class.keywords}:
            raise schema.unknown(f"setting of {name}", setting, ["prior", *variant_class.keywords])
        variant = variant_class(self.core, **settings)
        self.core = variant
        self.task = variant.task
        self.variants += (name,)
        if episode_limit is None:
            episode_limit = variant.episode_limit
        if episode_limit is not None:  # otherwise each member of a mixture keeps a limit of its own
            self.set_episode_limit(episode_limit)

    def with_variant(self, name: str, **settings: Any) -> "Batch":
        """A new batch, not yet reset, with one more variant. This one stays as it is.

        Args:
            name: The variant's name.
            **settings: Its settings, and `episode_limit`.
        """
        rules = self._other_rules()
        # The variants are copied onto the other rules. Priors are the user's objects, and are not copied.
        in_place_of: dict[int, Any] = {id(self.rules): rules, id(self._make_rules): self._make_rules}
        layer: Any = self.core
        while layer is not self.rules:
            if layer.prior is self.rules.prior:
                in_place_of[id(layer.prior)] = rules.prior
            else:
                in_place_of[id(layer.prior)] = layer.prior
            layer = layer.inner
        fork = copy.deepcopy(self, in_place_of)
        fork.started = False
        if not self.task.snapshots:
            fork.seeded[:] = False
            rules.set_episode_limit(self.episode_limit)
            if "Tacit" in self.variants:
                rules.drop_opponents()  # as that variant told the rules that it was made on
        try:
            fork._add_variant(name, **settings)
        except BaseException:
            if rules is not self.rules:
                rules.close()
            raise
        if rules is self.rules:
            self.set_episode_limit(self.episode_limit)
        elif not self.task.snapshots:
            # Those who wrap seldom keep the original. Its engines stop when it is dropped, or with the fork.
            fork._closers = [*self._closers, weakref.finalize(self, self.rules.close)]
        return fork

    def _other_rules(self) -> Core:
        if self.task.snapshots:
            return copy.deepcopy(self.rules)
        return self.rules if self._make_rules is None else self._make_rules()

    def close(self) -> None:
        """Release what outside engines hold for this batch, and for those that it was forked from."""
        self.core.close()
        for close_original in self._closers:
            close_original()

    def set_episode_limit(self, limit: int) -> None:
        """Change the time limit, for running episodes too.

        Args:
            limit: The most steps in an episode.
        """
        self.episode_limit = schema.check("episode_limit", limit, int, 1, MAX_EPISODE_LIMIT)
        self.rules.set_episode_limit(self.episode_limit)

    def require_discrete(self, view: str) -> None:
        """Close the batch and raise an `InputError` if the task's actions are continuous.

        Args:
            view: The name of the view that cannot show them.
        """
        if self.task.action_box is not None:
            self.close()
            raise schema.InputError(
                f"the {view} view has only discrete actions, and this task's are continuous; choose its "
                "discrete mode (often continuous_actions=False)"
            )

    def require_started(self) -> None:
        """Raise Gymnasium's `ResetNeeded` before the first reset."""
        if not self.started:
            raise ResetNeeded("call reset() first")

    def reset(
        self, where: np.ndarray, seeds: Sequence[int | None], options: Mapping[str, Any] | None
    ) -> tuple[np.ndarray, Info]:
        """The user's reset, which returns what `observe` does.

        Args:
            where: True for each environment to reset, [B].
            seeds: A seed for each environment. One whose seed is None continues its stream.
            options: Placements by kind, among any options of other libraries.
        """
        if not where.all():
            self.require_started()
        placements = self._placements(options or {})
        seeds = [seed if seed is None else schema.check("seed", seed, int) for seed in seeds]
        if placements:
            self.core.reset(np.zeros_like(where), placements)  # refuses bad ones before any stream restarts
        if self._make_rules is None:
            self.rules.set_episode_limit(
                self.episode_limit
            )  # a fork shares these rules, and has its own limit
        for index in np.flatnonzero(where).tolist():
            if seeds[index] is not None or not self.seeded[index]:
                self.core.seed(index, seeds[index])
        self.seeded |= where
        self.restart(where, placements)
        self.started = True
        return self.observe()

    def restart(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        """Begin new episodes on the running streams, as autoreset does.

        Args:
            where: True for each environment to restart, [B].
            placements: Where to put each kind of entity that is not to be drawn.
        """
        self.core.reset(where, placements)
        for counter in (self.steps, self.unavailable, self.won, self.timed_out, self.ended):
            counter[where] = 0

    def _placements(self, options: Mapping[str, Any]) -> dict[str, Any]:
        # Libraries pass options of their own, so only a near miss counts as a mistake.
        kinds = self.core.placeable
        for key in options:
            if key not in kinds and difflib.get_close_matches(str(key).lower(), kinds, cutoff=0.75):
                raise schema.unknown("reset option", key, kinds)
        return {kind: options[kind] for kind in kinds if kind in options}

    def check_actions(self, actions: Any, shape: tuple[int, ...]) -> np.ndarray:
        """A private [B, N] int64 copy of `actions`, ready for `advance`; [B, N, A] floats if continuous.

        Args:
            actions: What the user gave.
            shape: The shape that the view asks of its user.
        """
        self.require_started()
        if self.task.action_box is not None:
            return read_continuous_actions(actions, shape, self.task.action_box, self.strict)
        checked = read_actions(actions, shape, self.mask)
        if self.strict:
            refuse_unavailable(checked, self.mask, self.ended, self.task.actions)
        return checked

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step every episode that has not ended.

        Args:
            actions: The result of `check_actions`, [B, N].

        Returns:
            The team's reward and whether the episode terminated, [B] each.
        """
        if self.task.action_box is None:
            idle = self.task.idle_action
            active = replace_unavailable(actions, self.mask, self.ended, idle, self.unavailable)
        else:
            actions *= self.mask
            active = ~self.ended
        reward, terminated, won = self.core.step(actions, active)
        _count_step(terminated, won, self.episode_limit, self.steps, self.ended, self.timed_out, self.won)
        truncated = self.core.truncated()
        if truncated is not None:
            self.timed_out |= truncated
            self.ended |= truncated
        return reward, terminated

    def observe(self) -> tuple[np.ndarray, Info]:
        """The observations [B, N, obs_dim], and the core's info with the episodes' counters added."""
        obs, info = self.core.observe()
        self.mask[...] = info["action_mask"]
        info["battle_won"] = self.won.copy()
        info["episode_limit"] = self.timed_out.copy()
        info["unavailable_actions"] = self.unavailable.copy()
        return obs, info

    def _arrays(self) -> dict[str, np.ndarray]:
        counters = ("steps", "unavailable", "won", "timed_out", "ended", "mask")
        return {f"episode_{name}": getattr(self, name) for name in counters} | self.core.arrays()

    def snapshot(self) -> dict[str, np.ndarray]:
        """Copies of everything that changes, random streams included."""
        identity = identify(self.task, self.variants, self.num_envs)
        self.require_started()
        return {name: array.copy() for name, array in self._arrays().items()} | identity

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Continue from a snapshot.

        Args:
            snapshot: What `snapshot` gave in a batch of the same task, variants and size.
        """
        identity = identify(self.task, self.variants, self.num_envs)
        restore_arrays(snapshot, identity, self._arrays())
        self.seeded[:] = True
        self.started = True


def _variant_class(name: str) -> Any:
    if name not in VARIANTS:
        raise schema.unknown("variant", name, VARIANTS)
    return VARIANTS[name]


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
    for env in range(len(steps)):
        won[env] |= just_won[env]
        if not ended[env]:
            steps[env] += 1
            timed_out[env] = steps[env] >= limit and not terminated[env]
            ended[env] = timed_out[env] or terminated[env]
