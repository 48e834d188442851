"""Who can take part in a scenario: its unit types as a table, and the teams."""

from collections.abc import Iterable

import numpy as np

from ptmc_envs import schema
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.unit_types import unit_types
from ptmc_envs.families.combat.world import KIND
from ptmc_envs.schema import InputError

SMAC_SIGHT = 9.0
SMAC_SHOOT_RANGE = 6.0
SMACV2_LEAST_RANGE = 2.0


class Roster:
    """A scenario's kinds of unit. A kind is an index into `names`, `types` and `kinds`.

    The kinds are the types in alphabetical order, followed by the enemies' variant of each type whose data
    differs on their side. `names.index(name)` is therefore a kind that `world.enlist` takes for either side.

    Args:
        scenario: The battle.

    Attributes:
        names: Each kind's name.
        types: Each kind's data.
        kinds: The same as KIND records, [K].
        ally_types: The types that allies can have.
        enemy_types: The types that enemies can have.
        ally_bits: The names in the allies' one-hot type; empty if there is none.
        enemy_bits: The same for the enemies.
        created: The kind of each unit in the order of creation, allies first, [U]; empty for drawn teams.
        chances: The chance of each kind in a drawn team, [K].
        sufficient: The types of which a drawn team must have one.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.n_allies = scenario.n_allies
        self.n_enemies = scenario.n_enemies
        known = unit_types(scenario.version, scenario.units)
        allies = scenario.pool or scenario.allies
        enemies = scenario.pool or scenario.enemies
        for name in (
            *allies,
            *enemies,
            *scenario.ally_types,
            *scenario.enemy_types,
            *scenario.creation_order,
        ):
            if name not in known:
                raise schema.unknown("unit", name, known)
        fielded = sorted({*allies, *enemies})
        variants = [name for name in sorted(enemies) if known[name].enemy is not known[name].ally]
        self.names = fielded + variants
        self.types = [known[name].ally for name in fielded] + [known[name].enemy for name in variants]
        self.ally_types = [known[name].ally for name in allies]
        self.enemy_types = [known[name].enemy for name in enemies]

        for side, types in (("allies", self.ally_types), ("enemies", self.enemy_types)):
            if all(unit_type.weapon == "heal" for unit_type in types):
                raise InputError(f"'{side}' are all healers, so the battle is over before it starts")
        exceptions = scenario.exception_unit_types
        rule = "is not in 'exception_unit_types'"
        if exceptions is None:
            exceptions = [name for name in scenario.pool if known[name].ally.supports]
            rule = "neither heals nor explodes"
        self.sufficient = [
            name for name, weight in scenario.pool.items() if weight and name not in exceptions
        ]
        if scenario.drawn and not self.sufficient:
            raise InputError(f"'pool' needs a unit with a weight above 0 that {rule}")

        mixed = len(allies) > 1 or len(enemies) > 1
        self.ally_bits = _bits("ally_types", scenario.ally_types or (fielded if mixed else []), allies)
        self.enemy_bits = _bits("enemy_types", scenario.enemy_types or self.ally_bits, enemies)
        self.kinds = self._as_records(scenario.unit_ranges)
        if scenario.unit_ranges and scenario.min_attack_range != SMACV2_LEAST_RANGE:
            # The stock ranges are already raised to the usual least.
            ranges = self.kinds["shoot_range"]
            unraised = np.where(ranges == SMACV2_LEAST_RANGE, np.minimum(self.kinds["range"], ranges), ranges)
            self.kinds["shoot_range"] = np.maximum(unraised, scenario.min_attack_range)

        created = []
        for team in () if scenario.drawn else (scenario.allies, scenario.enemies):
            for name in scenario.in_creation_order(team):
                created += [fielded.index(name)] * team[name]
        self.created = np.array(created, np.int64)
        weights = [scenario.pool.get(name, 0) for name in fielded] + [0] * len(variants)
        self.chances = np.array(weights) / (sum(scenario.pool.values()) or 1)

    def _as_records(self, unit_ranges: bool) -> np.ndarray:
        kinds = np.zeros(len(self.names), KIND)
        last_of_name = {name: index for index, name in enumerate(self.names)}
        for kind, name, unit_type in zip(kinds, self.names, self.types, strict=True):
            for key, value in unit_type.in_loops().items():
                kind[key] = value
            kind.ally_bit = self.ally_bits.index(name) if name in self.ally_bits else -1
            kind.enemy_bit = self.enemy_bits.index(name) if name in self.enemy_bits else -1
            kind.as_enemy = last_of_name[name]
        if not unit_ranges:
            kinds["sight"] = SMAC_SIGHT
            kinds["shoot_range"] = SMAC_SHOOT_RANGE
        return kinds

    @property
    def n_targets(self) -> int:
        """The number of actions that point at a unit. A healer's point at allies."""
        healers = any(unit_type.weapon == "heal" for unit_type in self.ally_types)
        return max(self.n_enemies, self.n_allies if healers else 0)


def _bits(field: str, order: list[str], team: Iterable[str]) -> list[str]:
    if order and (len(set(order)) < len(order) or not set(team) <= set(order)):
        raise InputError(f"'{field}' must name each of {sorted(team)} once, not {order}")
    return order
