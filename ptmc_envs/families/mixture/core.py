"""A mixture as a batched core, made of its members' cores. docs/combat-maps.md describes it.

Shapes: B environments, N agents, A actions. Every member has a battle for each environment, of which one
member's is being played.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
from typing_extensions import override

from ptmc_envs.families.combat.prior import Regroup
from ptmc_envs.families.combat.renderer import ROCK
from ptmc_envs.families.combat.world import FIRST_TARGET, NO_OP
from ptmc_envs.families.mixture.padding import Padding
from ptmc_envs.families.mixture.prior import MixedRegroup
from ptmc_envs.families.mixture.union import structure_of, united_task
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Core, Info, Outcome
from ptmc_envs.task.prior import Fields
from ptmc_envs.task.scenario import check_batch_size


class Mixture(Core):
    """A batch in which each environment plays several simulated battles in turn, an episode of each.

    With seed s an environment begins with member s modulo their number, and every member's stream is seeded
    with s. Each member therefore plays the episodes that it would play alone.

    Args:
        members: The battles' cores, all of `num_envs` environments, by what messages call them.
        num_envs: How many are played at once.
    """

    placeable = ("allies", "enemies")  # so that they are refused, and not passed over

    def __init__(self, members: Mapping[str, Core], num_envs: int) -> None:
        self.num_envs = num_envs
        self.task = united_task({label: core.task for label, core in members.items()})
        self._cores = list(members.values())
        self.prior = MixedRegroup([cast(Regroup, core.prior) for core in self._cores])
        held = sum(array.size for core in self._cores for array in core.arrays().values()) // num_envs
        check_batch_size(num_envs, max(self.task.n_agents * self.task.obs.size, held))

        united = structure_of(self.task)
        structures = [structure_of(core.task) for core in self._cores]
        self._obs_paddings = [Padding(structure.obs, united.obs) for structure in structures]
        self._state_paddings = [Padding(structure.state, united.state) for structure in structures]
        self._attacks = slice(FIRST_TARGET, FIRST_TARGET + united.pointers[0].count)
        self._limits = np.array([core.task.episode_limit for core in self._cores])

        self._playing = np.zeros(num_envs, np.int64)
        self._coming = np.zeros(num_envs, np.int64)
        self._steps = np.zeros(num_envs, np.int64)
        self._timed_out = np.zeros(num_envs, bool)

    def _in_play(self) -> Iterator[tuple[int, Core, np.ndarray]]:
        """Each member that is being played: its number, its core and the indices of its environments."""
        for number, core in enumerate(self._cores):
            (envs,) = (self._playing == number).nonzero()
            if len(envs):
                yield number, core, envs

    def _among(self, where: np.ndarray) -> Iterator[tuple[Core, np.ndarray]]:
        """Each member that is played somewhere in the mask `where`, and its part of that mask, [B]."""
        for number in np.bincount(self._playing[where]).nonzero()[0]:
            yield self._cores[number], where & (self._playing == number)

    @override
    def seed(self, index: int, seed: int | None) -> None:
        for core in self._cores:
            core.seed(index, seed)
        self._coming[index] = (index if seed is None else seed) % len(self._cores)

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        if placements:
            raise InputError("a mixture takes no placements, since its members have their own teams and maps")
        self._playing[where] = self._coming[where]
        self._coming[where] = (self._playing[where] + 1) % len(self._cores)
        self._steps[where] = 0
        for core, own in self._among(where):
            core.reset(own, {})

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        size = self.num_envs
        outcome = Outcome(np.zeros(size), np.zeros(size, bool), np.zeros(size, bool))
        for core, own in self._among(active):
            part = core.step(np.ascontiguousarray(actions[:, : core.task.n_agents]), own)
            for total, values in zip(outcome, part, strict=True):
                total += values  # a core reports zeros where it does not step
        self._steps += active
        self._timed_out = active & ~outcome.terminated & (self._steps >= self._limits[self._playing])
        return outcome

    @override
    def truncated(self) -> np.ndarray:
        return self._timed_out.copy()

    @override
    def set_episode_limit(self, limit: int) -> None:
        self._limits[:] = limit
        for core in self._cores:
            core.set_episode_limit(limit)

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        task = self.task
        team = (self.num_envs, task.n_agents)
        obs = np.zeros((*team, task.obs.size), np.float32)
        state = np.zeros((self.num_envs, task.state.size), np.float32)
        mask = np.zeros((*team, task.n_actions), np.int8)
        hostile = np.zeros(mask.shape, bool)
        alive = np.zeros(team, bool)
        for number, core, envs in self._in_play():
            own_obs, own = core.observe()
            agents = core.task.n_agents
            self._obs_paddings[number].write(own_obs, envs, obs)
            self._state_paddings[number].write(own["state"][:, None], envs, state[:, None])
            mask[envs, :agents, : core.task.n_actions] = own["action_mask"][envs]
            hostile[envs, :agents, self._attacks] = own["opponent_actions"][envs, :, FIRST_TARGET, None]
            alive[envs, :agents] = own["alive"][envs]
        mask[..., NO_OP] = ~alive
        info: Info = {"action_mask": mask, "state": state, "alive": alive, "opponent_actions": hostile}
        return obs, info | {"member": self._playing.copy()}

    @override
    def state(self) -> np.ndarray:
        state = np.zeros((self.num_envs, self.task.state.size), np.float32)
        for number, core, envs in self._in_play():
            self._state_paddings[number].write(core.state()[:, None], envs, state[:, None])
        return state

    @override
    def fields(self) -> Fields:
        team = (self.num_envs, self.task.n_agents)
        fields: dict[str, np.ndarray] = {}
        for _, core, envs in self._in_play():
            for name, values in core.fields().items():
                if name not in fields:
                    fields[name] = np.zeros((*team, *values.shape[2:]), values.dtype)
                fields[name][envs, : core.task.n_agents] = values[envs]
        return fields | {"member": self._playing.copy()}

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"playing": self._playing, "coming": self._coming, "steps": self._steps}
        for number, core in enumerate(self._cores):
            arrays |= {f"member{number}_{name}": array for name, array in core.arrays().items()}
        return arrays

    @functools.cached_property
    def _picture_shape(self) -> tuple[int, ...]:
        """One for all members, since a video's frames must be alike."""
        return tuple(np.max([core.draw(0).shape for core in self._cores], axis=0))

    @override
    def draw(self, index: int) -> np.ndarray:
        own = self._cores[self._playing[index]].draw(index)
        picture = np.full(self._picture_shape, ROCK, np.uint8)
        top, left, _ = np.subtract(picture.shape, own.shape) // 2
        picture[top : top + own.shape[0], left : left + own.shape[1]] = own
        return picture

    @override
    def describe(self, index: int) -> str:
        return self._cores[self._playing[index]].describe(index)

    @override
    def counts(self) -> dict[str, np.ndarray]:
        counts: dict[str, np.ndarray] = {}
        for _, core, envs in self._in_play():
            for name, values in core.counts().items():
                counts.setdefault(name, np.zeros_like(values))[envs] = values[envs]
        return counts

    @override
    def can_be_won(self) -> bool:
        return self._cores[0].can_be_won()

    @override
    def drop_opponents(self) -> None:
        for core in self._cores:
            core.drop_opponents()
