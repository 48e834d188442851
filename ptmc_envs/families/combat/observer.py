"""SMAC's observations, states and action masks, from unit records alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import WALL, cell_at
from ptmc_envs.families.combat.weapons import MAX_JITTER
from ptmc_envs.families.combat.world import (
    FIRST_TARGET,
    HEADINGS,
    HEAL,
    NO_OP,
    NORTH,
    STOP,
    Record,
    squared_distance,
)
from ptmc_envs.task import threads
from ptmc_envs.task.core import Info
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.spec import Block, Layout

PLAYABLE_SHARE = 28 / 32  # the state divides by the playable width, which is 28 of the stock maps' 32 cells
EDGE = 0.5 / PLAYABLE_SHARE
SIGHTING = 4  # features before the health in a row: a flag, the distance, dx and dy

Columns = tuple[bool, int]  # whether a side's rows have a shield, and how many type bits


class Observer:
    """Lays out and fills what agents and critics see.

    Args:
        scenario: The battle.
        roster: Its unit types and teams.
        cells: Its ground, which decides the available moves; [height, width].

    Attributes:
        actions: The name of each action.
        obs_layout: The blocks of an agent's observation.
        state_layout: The blocks of the state.
    """

    def __init__(self, scenario: Scenario, roster: Roster, cells: np.ndarray) -> None:
        self._roster = roster
        self._cells = cells
        self._own_position = scenario.own_position
        self._ours = any(ally.shield for ally in roster.ally_types), len(roster.ally_bits)
        self._theirs = any(enemy.shield for enemy in roster.enemy_types), len(roster.enemy_bits)
        self.actions = (
            *("no-op", "stop", "north", "south", "east", "west"),
            *(f"target {j}" for j in range(roster.n_targets)),
        )
        self.obs_layout = Layout(self._obs_blocks())
        self.state_layout = Layout(self._state_blocks())

    def _obs_blocks(self) -> Iterator[Block]:
        roster = self._roster
        twins = {block.name for block in _row("ally_0", "visible", self._ours) if roster.n_allies > 1}
        if roster.ally_bits != roster.enemy_bits:
            twins.discard("ally_0_type")
        yield Block("moves", len(HEADINGS), binary=True)
        for j in range(roster.n_enemies):
            for block in _row(f"enemy_{j}", "targetable", self._theirs):
                twin = block.name.replace(f"enemy_{j}", "ally_0").replace("targetable", "visible")
                yield replace(block, opponent=True, twin=twin if twin in twins else None)
        for j in range(roster.n_allies - 1):
            yield from _row(f"ally_{j}", "visible", self._ours)
        own = _body("own", self._ours)
        if self._own_position:
            has_shield = self._ours[0]
            own.insert(1 + has_shield, Block("own_position", 2))
        yield from own

    def _state_blocks(self) -> Iterator[Block]:
        kinds = self._roster.kinds
        periods = np.maximum(kinds["period"], kinds["melee_period"]) + MAX_JITTER
        longest = float((periods / kinds["cooldown_scale"])[kinds["damage"] > 0].max(initial=1))
        for i in range(self._roster.n_allies):
            health, *rest = _body(f"ally_{i}", self._ours)
            cooldown = Block(f"ally_{i}_cooldown", 1, high=longest)
            for block in (health, cooldown, Block(f"ally_{i}_position", 2, -EDGE, EDGE), *rest):
                yield replace(block, owner=i)
        for j in range(self._roster.n_enemies):
            health, *rest = _body(f"enemy_{j}", self._theirs)
            yield from (health, Block(f"enemy_{j}_position", 2, -EDGE, EDGE), *rest)
        for i in range(self._roster.n_allies):
            yield Block(f"ally_{i}_last_action", len(self.actions), binary=True, owner=i)

    def observe(self, battles: np.ndarray, last_actions: np.ndarray) -> tuple[np.ndarray, Info]:
        """The observations and the info that `Core.observe` returns.

        Args:
            battles: UNIT records, [B, U].
            last_actions: Each ally's, or -1 after a reset; [B, N].
        """
        obs = np.empty((*last_actions.shape, self.obs_layout.size), np.float32)
        mask = np.zeros((*last_actions.shape, len(self.actions)), np.int8)
        hostile = np.zeros(mask.shape, bool)
        alive = np.empty(last_actions.shape, bool)
        columns = self._ours, self._theirs, self._own_position
        _observe(battles, self._roster.kinds, self._cells, *columns, obs, mask, hostile, alive)
        state = self.state(battles, last_actions)
        return obs, {"action_mask": mask, "state": state, "alive": alive, "opponent_actions": hostile}

    def state(self, battles: np.ndarray, last_actions: np.ndarray) -> np.ndarray:
        """The states, [B, state_dim] float32.

        Args:
            battles: UNIT records, [B, U].
            last_actions: Each ally's, or -1 after a reset; [B, N].
        """
        state = np.zeros((len(battles), self.state_layout.size), np.float32)
        columns = self._ours, self._theirs, len(self.actions)
        _write_state(battles, last_actions, self._roster.kinds, self._cells, *columns, state)
        return state


def _body(name: str, columns: Columns) -> list[Block]:
    has_shield, bits = columns
    health = Block(f"{name}_health", 1)
    shield = Block(f"{name}_shield", int(has_shield))
    return [block for block in (health, shield, Block(f"{name}_type", bits, binary=True)) if block.size]


def _row(name: str, flag: str, columns: Columns) -> list[Block]:
    return [
        Block(f"{name}_{flag}", 1, binary=True),
        Block(f"{name}_distance", 1),
        Block(f"{name}_offset", 2, low=-1),
        *_body(name, columns),
    ]


@inner_inlined
def _put(out: np.ndarray, at: int, value: float) -> None:
    """An unsigned index spares the test for a negative one."""
    out[np.uint64(at)] = value


@inner_inlined
def _write_traits(
    out: np.ndarray, at: int, unit: Record, kind: Record, shield: bool, bit: int, gap: int
) -> None:
    """The shield, then after `gap` other features the type."""
    if shield and kind.shield > 0:
        _put(out, at, unit.shield / kind.shield)
    if bit >= 0:
        _put(out, at + shield + gap + bit, 1.0)


@inner_inlined
def _write_sighting(
    out: np.ndarray, at: int, unit: Record, sight: float, other: Record, kind: Record, shield: bool, bit: int
) -> bool:
    """All of the row for `other` but its flag, if it is in sight."""
    squared = squared_distance(unit, other)
    if not (other.alive & (squared < sight * sight)):
        return False
    scale = 1 / sight
    _put(out, at + 1, np.sqrt(squared) * scale)
    _put(out, at + 2, (other.x - unit.x) * scale)
    _put(out, at + 3, (other.y - unit.y) * scale)
    _put(out, at + SIGHTING, other.health / kind.health)
    _write_traits(out, at + SIGHTING + 1, other, kind, shield, bit, np.int64(0))
    return True


@inner_inlined
def _write_mask(
    mask: np.ndarray, units: np.ndarray, kinds: np.ndarray, cells: np.ndarray, i: int, allies: int
) -> None:
    unit = units[i]
    kind = kinds[unit.kind]
    mask[STOP] = 1
    for k in range(len(HEADINGS)):
        mask[NORTH + k] = cell_at(cells, unit.x + HEADINGS[k][0], unit.y + HEADINGS[k][1]) != WALL
    heals = kind.weapon == HEAL
    targets = units[:allies] if heals else units[allies:]
    for j in range(len(targets)):
        other = targets[j]
        if not (heals and kinds[other.kind].weapon == HEAL):
            in_range = squared_distance(unit, other) <= kind.shoot_range * kind.shoot_range
            mask[FIRST_TARGET + j] = other.alive & in_range


@threads.split("battles obs mask hostile alive")
@kernel
def _observe(
    battles: np.ndarray,
    kinds: np.ndarray,
    cells: np.ndarray,
    ours: Columns,
    theirs: Columns,
    own_position: bool,
    obs: np.ndarray,
    mask: np.ndarray,
    hostile: np.ndarray,
    alive: np.ndarray,
) -> None:
    allies = obs.shape[1]
    our_shield, our_bits = ours
    their_shield, their_bits = theirs
    for b in range(len(battles)):
        units = battles[b]
        enemies = units[allies:]
        for i in range(allies):
            unit = units[i]
            kind = kinds[unit.kind]
            out = obs[b, i]
            available = mask[b, i]
            for k in range(len(out)):
                out[k] = 0
            if kind.weapon != HEAL:
                for j in range(len(enemies)):
                    hostile[b, i, FIRST_TARGET + j] = True
            alive[b, i] = unit.alive
            available[NO_OP] = not unit.alive
            if not unit.alive:
                continue
            _write_mask(available, units, kinds, cells, i, allies)
            for k in range(len(HEADINGS)):
                out[k] = available[NORTH + k]
            at = np.int64(len(HEADINGS))
            for j in range(len(enemies)):
                body = kinds[np.uint16(enemies[j].kind)]
                if _write_sighting(out, at, unit, kind.sight, enemies[j], body, their_shield, body.enemy_bit):
                    _put(out, at, np.float64(available[FIRST_TARGET + j]))
                at += SIGHTING + 1 + their_shield + their_bits
            for j in range(allies):
                if j != i:
                    body = kinds[np.uint16(units[j].kind)]
                    if _write_sighting(out, at, unit, kind.sight, units[j], body, our_shield, body.ally_bit):
                        _put(out, at, 1.0)
                    at += SIGHTING + 1 + our_shield + our_bits
            out[at] = unit.health / kind.health
            _write_traits(out, at + 1, unit, kind, our_shield, kind.ally_bit, 2 * own_position)
            if own_position:
                at += 1 + our_shield
                out[at] = unit.x / cells.shape[1]
                out[at + 1] = unit.y / cells.shape[0]


@threads.split("battles last_actions state")
@kernel
def _write_state(
    battles: np.ndarray,
    last_actions: np.ndarray,
    kinds: np.ndarray,
    cells: np.ndarray,
    ours: Columns,
    theirs: Columns,
    n_actions: int,
    state: np.ndarray,
) -> None:
    allies = last_actions.shape[1]
    height, width = cells.shape
    for b in range(len(battles)):
        out = state[b]
        at = 0
        for i in range(battles.shape[1]):
            unit = battles[b, i]
            kind = kinds[unit.kind]
            ally = i < allies
            shield, bits = ours if ally else theirs
            position = at + 1 + ally  # an ally's cooldown comes before it
            if unit.alive:
                out[at] = unit.health / kind.health
                if ally and kind.weapon == HEAL:
                    out[at + 1] = unit.energy / kind.max_energy
                elif ally:
                    out[at + 1] = max(unit.cooldown, 0.0) / kind.cooldown_scale
                out[position] = (unit.x - width / 2) / (width * PLAYABLE_SHARE)
                out[position + 1] = (unit.y - height / 2) / (height * PLAYABLE_SHARE)
                bit = kind.ally_bit if ally else kind.enemy_bit
                _write_traits(out, position + 2, unit, kind, shield, bit, np.int64(0))
            at = position + 2 + shield + bits
        for i in range(allies):
            if last_actions[b, i] >= 0:
                out[at + i * n_actions + last_actions[b, i]] = 1
