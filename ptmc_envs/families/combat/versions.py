"""The versions of the rules. Each is one file of switches and unit data, in maps/combat/versions/."""

import functools
import warnings
from dataclasses import dataclass
from typing import Any

from ptmc_envs import schema
from ptmc_envs.task.scenario import MAPS

NEWEST = 1


@dataclass(frozen=True)
class Rules:
    """What differs between the versions. docs/combat.md describes each rule.

    Attributes:
        steers: Walkers steer round standing units and push each other. Otherwise they slide on contact.
        ranks_threats: Enemies prefer whoever is ordered to attack them. Otherwise they turn on who hits them.
        healers_stay: An enemy healer stays with its patient, and without one halts near allies. Otherwise it
            chooses anew at each scan, and flies on.
        checks_orders: An order that cannot be carried out leaves the last one in force, and healing ends at
            full health. Otherwise the first stops the unit, and the second goes on.
        regenerates_by_step: Units regain points at the start of a step, which is quicker. Otherwise they do
            in each loop.
        spiral_spawns: A side is packed as the game packs it, and the enemies have walked one loop at the
            first observation. Otherwise it is packed on a tight lattice.
        coin_slots: Each enemy takes the first or the last free slot. Otherwise slots are grouped by type.
        shortest_paths: Paths round walls are the shortest. Otherwise they cross the fewest cells.
        units: The fields of each stock unit type.
    """

    steers: bool
    ranks_threats: bool
    healers_stay: bool
    checks_orders: bool
    regenerates_by_step: bool
    spiral_spawns: bool
    coin_slots: bool
    shortest_paths: bool
    units: dict[str, dict[str, Any]]


@functools.cache
def rules_of(version: int) -> Rules:
    """The rules of one version.

    Args:
        version: From 0 to `NEWEST`.
    """
    return schema.build(Rules, schema.read_table(MAPS / "combat" / "versions" / f"v{version}.toml"))


@functools.cache
def warn_of_version_0() -> None:
    """Say, once in a process, that there are better rules."""
    warnings.warn(
        "version 0 of the combat rules is further from StarCraft II than version 1; for new work use a -v1 "
        "id, or put 'version = 1' in the scenario file",
        stacklevel=2,
    )
