"""Who can take part in a scenario: its unit types as a table, and the teams' slots."""

from collections.abc import Iterable

import numpy as np

from ptmc_envs import schema
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.unit_types import unit_types
from ptmc_envs.families.combat.world import KIND
from ptmc_envs.schema import InputError

SMAC_SIGHT, SMAC_SHOOT_RANGE = 9.0, 6.0


class Roster:
    """A kind is an index into `names`, which is alphabetical, and into the KIND records `kinds`."""

    def __init__(self, scenario: Scenario) -> None:
        s, known = scenario, unit_types(scenario.units)
        self.n_allies, self.n_enemies = s.n_allies, s.n_enemies
        allies, enemies = (s.pool, s.pool) if s.drawn else (s.allies, s.enemies)
        for name in (*allies, *enemies, *s.ally_types, *s.enemy_types):
            if name not in known:
                raise schema.unknown("unit", name, known)
        self.names = sorted({*allies, *enemies})
        self.types = [known[name] for name in self.names]
        self.ally_types = [known[name] for name in allies]
        self.enemy_types = [known[name] for name in enemies]
        for side, types in (("allies", self.ally_types), ("enemies", self.enemy_types)):
            if all(t.weapon == "heal" for t in types):
                raise InputError(f"'{side}' are all healers, so the battle is over before it starts")
        if s.drawn and not any(weight and not known[name].supports for name, weight in s.pool.items()):
            raise InputError("'pool' needs a unit with a weight above 0 that neither heals nor explodes")

        mixed = len(allies) > 1 or len(enemies) > 1
        self.ally_bits = _bits("ally_types", s.ally_types or (self.names if mixed else []), allies)
        self.enemy_bits = _bits("enemy_types", s.enemy_types or self.ally_bits, enemies)
        self.kinds = np.zeros(len(self.names), KIND)
        for kind, name in zip(self.kinds, self.names, strict=True):
            for key, value in known[name].in_loops().items():
                kind[key] = value
            kind.ally_bit = self.ally_bits.index(name) if name in self.ally_bits else -1
            kind.enemy_bit = self.enemy_bits.index(name) if name in self.enemy_bits else -1
        if not s.unit_ranges:
            self.kinds["sight"], self.kinds["shoot_range"] = SMAC_SIGHT, SMAC_SHOOT_RANGE

        # Fixed teams have each slot's kind; drawn ones have each kind's chance.
        slots = [name for team in (s.allies, s.enemies) for name in sorted(team) for _ in range(team[name])]
        self.slots = np.array([] if s.drawn else [self.names.index(name) for name in slots], np.int64)
        self.chances = np.array([s.pool.get(name, 0) for name in self.names]) / (sum(s.pool.values()) or 1)

    @property
    def n_targets(self) -> int:
        healers = any(t.weapon == "heal" for t in self.ally_types)
        return max(self.n_enemies, self.n_allies if healers else 0)


def _bits(field: str, order: list[str], team: Iterable[str]) -> list[str]:
    if order and (len(set(order)) < len(order) or not set(team) <= set(order)):
        raise InputError(f"'{field}' must name each of {sorted(team)} once, not {order}")
    return order
