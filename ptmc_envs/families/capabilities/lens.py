"""The standard observations and states, with what smacv2's options add, hide and rescale.

Shapes: B battles, N allies, M enemies, A actions.
"""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ptmc_envs.families.capabilities.distributions import Distribution
from ptmc_envs.families.combat.observer import Observer
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.structure import combat_structure
from ptmc_envs.structure import Structure
from ptmc_envs.task.spec import Block, Layout

_FEATURES = {
    "attack": "attack_probability",
    "health": "health_level",
}  # what each capability's block is called
_LEAST_HEALTH = 1e-7  # shown for an agent exactly at its level, since 0 means dead


class Moment(NamedTuple):
    """What the options need to know of a batch, beside the standard features.

    Attributes:
        alive: [B, N] bool.
        health: Each ally's share of its full health, [B, N].
        drawn: The values of "attack" and "health", [B, N] each, and of "enemy_mask", [B, N, M].
        may_see: Whether an agent may see an enemy that is in its sight, [B, N, M].
        last_actions: Each ally's, or -1 after a reset; [B, N].
        time: The share of the time limit that has passed, [B].
    """

    alive: np.ndarray
    health: np.ndarray
    drawn: Mapping[str, np.ndarray]
    may_see: np.ndarray
    last_actions: np.ndarray
    time: np.ndarray


class Lens:
    """Turns the observer's output into what a battle with options shows.

    Args:
        scenario: The battle.
        roster: Its unit types and teams.
        observer: What gives the standard features.
        cells: The ground, [height, width].
        distributions: The scenario's capabilities, by name.

    Attributes:
        obs_layout: The blocks of an agent's observation.
        state_layout: The blocks of the state.
        structure: The declaration of both.
    """

    def __init__(
        self,
        scenario: Scenario,
        roster: Roster,
        observer: Observer,
        cells: np.ndarray,
        distributions: Mapping[str, Distribution],
    ) -> None:
        self._scenario = scenario
        self._distributions = distributions
        self._capabilities = {name: block for name, block in _FEATURES.items() if name in distributions}
        self._n_actions = len(observer.actions)
        self.obs_layout = Layout(self._obs_blocks(observer.obs_layout))
        self.state_layout = Layout(self._state_blocks(observer.state_layout))
        self._obs_sources = _sources(self.obs_layout, observer.obs_layout)
        self._state_sources = _sources(self.state_layout, observer.state_layout)
        self.structure = self._with_presence(combat_structure(scenario, roster, self, cells))

        self._entries = {
            (part, units.side, feature.name): units.entries(feature.name)
            for part, arrangement in (("obs", self.structure.obs), ("state", self.structure.state))
            for units in arrangement.units
            for feature in units.features
        }
        rows = [entries for key, entries in self._entries.items() if key[:2] == ("obs", "opponent")]
        self._enemy_rows = np.concatenate(rows, axis=1)  # [M, features]
        self._enemy_bodies = np.concatenate(rows[3:], axis=1)  # all after the flag, distance and offset
        agents = range(scenario.n_allies)
        self._others = np.array([[j for j in agents if j != i] for i in agents], np.int64)  # [N, N - 1]

    def _widened(self, row: str, blocks: list[Block]) -> Iterator[Block]:
        """A row of an ally, with its capabilities after its shield. In the state they follow its position."""
        later = [block for block in blocks if block.name in (f"{row}_type", "own_position")]
        level = self._distributions["health"].high if "health" in self._distributions else 0.0
        for block in blocks:
            if block.name == f"{row}_health" and level:
                yield dataclasses.replace(block, low=-level / (1 - level) if level < 1 else -math.inf)
            elif block not in later:
                yield block
        for feature in self._capabilities.values():
            yield Block(f"{row}_{feature}", 1, owner=blocks[0].owner)
        yield from later

    def _obs_blocks(self, standard: Layout) -> Iterator[Block]:
        for row, blocks in _rows(standard.blocks).items():
            yield from self._widened(row, blocks) if row.startswith(("ally", "own")) else blocks
            if row.startswith("ally") and self._scenario.obs_last_action:
                yield Block(f"{row}_last_action", self._n_actions, binary=True)
        if self._scenario.obs_timestep_number:
            yield Block("timestep", 1)

    def _state_blocks(self, standard: Layout) -> Iterator[Block]:
        actions = [block for block in standard.blocks if block.name.endswith("_last_action")]
        for row, blocks in _rows(standard.blocks[: -len(actions)]).items():
            yield from self._widened(row, blocks) if row.startswith("ally") else blocks
        if self._scenario.state_last_action:
            yield from actions
        if self._scenario.state_timestep_number:
            yield Block("timestep", 1)

    def _with_presence(self, structure: Structure) -> Structure:
        """Where health can be hidden, another feature must show that a row is present."""
        present = {}
        if "enemy_mask" in self._distributions:
            present["opponent"] = "distance"
        if "health" in self._distributions:
            present["ally"] = "visible"
        groups = [
            dataclasses.replace(units, present=present.get(units.side, units.present))
            for units in structure.obs.units
        ]
        return dataclasses.replace(structure, obs=dataclasses.replace(structure.obs, units=tuple(groups)))

    def _agent_values(self, moment: Moment) -> Iterator[tuple[str, np.ndarray, bool]]:
        """Each feature that the capabilities set, its values [B, N], and whether allies see it."""
        for name, feature in self._capabilities.items():
            yield feature, moment.drawn[name] * moment.alive, self._distributions[name].observe
        if "health" in self._capabilities:
            level = moment.drawn["health"]
            above = (moment.health - level) / (1 - level)
            shown = np.where(above == 0, _LEAST_HEALTH, above) * moment.alive
            yield "health", shown, self._distributions["health"].observe

    def observations(self, standard: np.ndarray, moment: Moment) -> np.ndarray:
        """What the agents see, [B, N, obs_dim].

        Args:
            standard: The observer's observations.
            moment: The rest of the batch.
        """
        scenario = self._scenario
        obs = standard.take(self._obs_sources, axis=-1)
        for feature, values, _ in self._agent_values(moment):
            obs[..., self._entries["obs", "own", feature].item()] = values
        if scenario.n_allies > 1:
            self._write_allies(obs, moment)
        if "enemy_mask" in moment.drawn:
            obs[..., self._enemy_bodies] *= moment.drawn["enemy_mask"][..., None] == 0
        if scenario.prob_obs_enemy < 1:
            obs[..., self._enemy_rows] *= moment.may_see[..., None]
        if scenario.obs_timestep_number:
            obs[..., -1] = moment.time[:, None]  # the dead see it too, as upstream's do
        return obs

    def _write_allies(self, obs: np.ndarray, moment: Moment) -> None:
        visible = obs[..., self._entries["obs", "ally", "visible"]]  # [B, N, N - 1, 1]
        for feature, values, observed in self._agent_values(moment):
            obs[..., self._entries["obs", "ally", feature]] = (
                values[:, self._others, None] * visible * observed
            )
        if not self._scenario.observe_teammate_types and ("obs", "ally", "type") in self._entries:
            obs[..., self._entries["obs", "ally", "type"]] = 0
        if self._scenario.obs_last_action:
            one_hot = moment.last_actions[..., None] == np.arange(self._n_actions)
            obs[..., self._entries["obs", "ally", "last_action"]] = one_hot[:, self._others] * visible

    def states(self, standard: np.ndarray, moment: Moment) -> np.ndarray:
        """The global states, [B, state_dim].

        Args:
            standard: The observer's states.
            moment: The rest of the batch.
        """
        state = standard.take(self._state_sources, axis=-1)
        for feature, values, _ in self._agent_values(moment):
            state[:, self._entries["state", "ally", feature][:, 0]] = values
        if self._scenario.state_timestep_number:
            state[:, -1] = moment.time
        return state


def _rows(blocks: tuple[Block, ...]) -> dict[str, list[Block]]:
    """The blocks of each row, such as "ally_2" or "own". Any other block is a row of its own."""
    rows: dict[str, list[Block]] = {}
    for block in blocks:
        row = re.match(r"own|(ally|enemy)_\d+", block.name)
        rows.setdefault(row[0] if row else block.name, []).append(block)
    return rows


def _sources(layout: Layout, standard: Layout) -> np.ndarray:
    """The standard entry that each entry is a copy of. Those of a new block are written afterwards."""
    sources = np.zeros(layout.size, np.int64)
    kept = {block.name for block in layout.blocks}
    for block in standard.blocks:
        if block.name in kept:
            sources[layout[block.name]] = np.arange(standard.size)[standard[block.name]]
    return sources
