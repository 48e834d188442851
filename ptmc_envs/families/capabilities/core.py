"""A battle that uses smacv2's options. docs/smac-files.md gives their rules."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import override

from ptmc_envs.families.capabilities import kernels
from ptmc_envs.families.capabilities.distributions import Dice, Distribution
from ptmc_envs.families.capabilities.lens import Lens, Moment
from ptmc_envs.families.capabilities.teams import Teams
from ptmc_envs.families.combat import rules
from ptmc_envs.families.combat.core import Combat
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.starts import Given
from ptmc_envs.families.combat.world import FIRST_TARGET, HEAL, NOBODY
from ptmc_envs.schema import InputError
from ptmc_envs.task.core import Info, Outcome
from ptmc_envs.task.scenario import as_table, check_batch_size

_POSITIONS = {"ally_start_positions": "allies", "enemy_start_positions": "enemies"}
# Options that would have no effect without another field, and that field.
_NEEDS = {
    "exception_unit_types": "pool",
    "all_teams": "pool",
    "fixed_teams": "pool",
    "teams_in_turn": "fixed_teams",
}


class CapabilityCombat(Combat):
    """The simulator, with the options of `combat.options.Capabilities` round it.

    Args:
        scenario: The battle.
        num_envs: How many are played at once.
    """

    def __init__(self, scenario: Scenario, num_envs: int) -> None:
        for name in scenario.capabilities:
            if name in _NEEDS and not getattr(scenario, _NEEDS[name]):
                raise InputError(f"'{name}' has no effect without '{_NEEDS[name]}'")
        super().__init__(scenario, num_envs)
        self._scenario = scenario
        self._distributions = _distributions(scenario, self._ground.shape)
        self._teams = Teams(scenario, self._roster) if scenario.drawn else None
        self._lens = Lens(scenario, self._roster, self._observer, self._ground, self._distributions)
        tables = {name: distribution.table for name, distribution in self._distributions.items()}
        self.task = dataclasses.replace(
            self.task,
            scenario=as_table("combat", dataclasses.replace(scenario, **tables)),  # type: ignore[arg-type]
            obs=self._lens.obs_layout,
            state=self._lens.state_layout,
            structure=self._lens.structure,
        )
        check_batch_size(num_envs, scenario.n_allies * self.task.obs.size)

        team = (num_envs, scenario.n_allies)
        self._drawn = {"attack": np.ones(team), "health": np.zeros(team)}
        if scenario.enemy_mask:
            self._drawn["enemy_mask"] = np.zeros((*team, scenario.n_enemies), bool)
        self._spotters = np.full((num_envs, scenario.n_enemies), NOBODY)
        self._may_see = np.zeros((*team, scenario.n_enemies), bool)
        self._turns = np.zeros(num_envs, np.int64)
        self._steps = np.zeros(num_envs, np.int64)
        self._limit = scenario.episode_limit

    @override
    def seed(self, index: int, seed: int | None) -> None:
        super().seed(index, seed)
        self._turns[index] = 0

    @override
    def set_episode_limit(self, limit: int) -> None:
        self._limit = limit

    @override
    def reset(self, where: np.ndarray, placements: Mapping[str, Any]) -> None:
        super().reset(where, placements)
        self._turns[where] += 1
        self._steps[where] = 0
        self._spotters[where] = NOBODY
        self._look_round(where)

    @override
    def _draw_start(self, where: np.ndarray, placed: bool) -> None:
        rows = np.flatnonzero(where)

        def roll(count: int) -> np.ndarray:
            numbers = np.empty((len(rows), count))
            kernels.roll(self._streams, rows, numbers)
            return numbers

        dice = Dice(roll, self._turns[rows])
        shape = (len(rows), self._battles.shape[1])
        kinds = self._teams.draw(dice, self._streams, where) if self._teams else self._roster.created
        points = np.full((*shape, 2), np.nan)
        for name, distribution in self._distributions.items():
            values = distribution.draw(dice)
            if name in _POSITIONS:
                points[:, self._sides[_POSITIONS[name]]] = values
            else:
                self._drawn[name][rows] = values if name == "enemy_mask" else values[..., 0]
        given = Given(np.broadcast_to(kinds, shape).copy(), points)
        self._starts.draw(self._battles, self._streams, where, placed, given)

    @override
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        battles = self._battles
        kinds = self._roster.kinds
        orders = actions.copy()
        kernels.withhold_orders(battles, self._streams, active, kinds, self._drawn["attack"], orders)
        # smacv2 judges by the health that it last saw, and kills late in the step that follows.
        doomed = (self._health() < self._drawn["health"]) & active[:, None] if self._scenario.health else None
        rules.step(battles, self._streams, orders, active, *self._setting)
        if doomed is not None:
            kernels.execute(battles, kinds, doomed & self._allies["alive"])
        np.copyto(self._last_actions, actions, where=active[:, None])
        self._steps += active
        self._look_round(active)
        return self._referee.judge(battles, active & self._opponents)

    def _look_round(self, where: np.ndarray) -> None:
        chance = self._scenario.prob_obs_enemy
        if chance < 1:
            memory = self._spotters, self._may_see
            kernels.update_sightings(self._battles, self._streams, where, self._roster.kinds, chance, *memory)

    @property
    def _allies(self) -> np.ndarray:
        return self._battles[:, self._sides["allies"]]

    def _health(self) -> np.ndarray:
        """Each ally's share of its full health, [B, N]."""
        return self._allies["health"] / self._roster.kinds["health"][self._allies["kind"]]

    def _moment(self) -> Moment:
        time = np.minimum(self._steps / self._limit, 1.0)  # the limit can be lowered in an episode
        return Moment(
            self._allies["alive"], self._health(), self._drawn, self._may_see, self._last_actions, time
        )

    @override
    def observe(self) -> tuple[np.ndarray, Info]:
        obs, info = super().observe()
        moment = self._moment()
        info["state"] = self._lens.states(info["state"], moment)
        if not self._scenario.action_mask:
            self._offer_all_targets(info["action_mask"][..., FIRST_TARGET:])
        return self._lens.observations(obs, moment), info

    def _offer_all_targets(self, targets: np.ndarray) -> None:
        """Make every living target available, in a view of the mask [B, N, targets]."""
        alive = self._allies["alive"]
        heals = self._roster.kinds["weapon"][self._allies["kind"]] == HEAL
        enemies = self._battles["alive"][:, self._sides["enemies"]]
        fighters = alive & ~heals
        targets[..., : enemies.shape[1]] |= fighters[..., None] & enemies[:, None]
        if heals.any():
            targets[..., : alive.shape[1]] |= (alive & heals)[..., None] & fighters[:, None]

    @override
    def state(self) -> np.ndarray:
        return self._lens.states(super().state(), self._moment())

    @override
    def arrays(self) -> dict[str, np.ndarray]:
        memory = {
            "spotters": self._spotters,
            "may_see": self._may_see,
            "turns": self._turns,
            "steps": self._steps,
        }
        return super().arrays() | self._drawn | memory


def _distributions(scenario: Scenario, size: tuple[int, ...]) -> dict[str, Distribution]:
    height, width = size
    shapes = {
        "attack": (scenario.n_allies, [1]),
        "health": (scenario.n_allies, [1]),
        "enemy_mask": (scenario.n_allies, [1] * scenario.n_enemies),
        "ally_start_positions": (scenario.n_allies, [width, height]),
        "enemy_start_positions": (scenario.n_enemies, [width, height]),
    }
    found = {
        name: Distribution(name, getattr(scenario, name), *shape)
        for name, shape in shapes.items()
        if getattr(scenario, name)
    }
    if "health" in found:
        levels = found["health"]
        if (levels.high if "items" in levels.table else levels.low) == 1:
            raise InputError("in 'health': an agent dies under its level, which must therefore be below 1")
    return found
