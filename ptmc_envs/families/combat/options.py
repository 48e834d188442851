"""The fields of a combat scenario that stand for smac's and smacv2's options. See docs/smac-files.md."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from ptmc_envs.schema import field

MAX_REWARD = 1_000_000
_ADDED = {"added": True}


def _option(default: Any, help: str, low: float = 0, high: float = 1) -> Any:
    return field(default, help, low, high, added=True)


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """Options that change what is drawn, seen or obeyed. A battle that sets one gets a core of its own.

    Attributes:
        exception_unit_types: The types that may not make up a whole drawn team; by default, those that heal
            or explode.
        fixed_teams: The teams of which one is drawn.
        ally_start_positions: The distribution of the allies' [x, y].
        enemy_start_positions: The distribution of the enemies' [x, y].
        attack: The distribution of the chance that an attack is obeyed.
        health: The distribution of the health under which an agent dies.
        enemy_mask: The distribution of whose health and type are hidden.
    """

    exception_unit_types: list[str] | None = dataclasses.field(default=None, metadata=_ADDED)
    all_teams: bool = _option(False, "whether every mix of the pool's types is equally likely")
    fixed_teams: list[list[str]] = dataclasses.field(default_factory=list, metadata=_ADDED)
    teams_in_turn: bool = _option(False, "whether the fixed teams come in order")
    observe_teammate_types: bool = _option(True, "whether an agent sees its allies' types")
    map_x: float = _option(0.0, "the width in which SMACv2's starts are drawn; 0 is the terrain's", high=64)
    map_y: float = _option(0.0, "the height in which they are drawn; 0 is the terrain's", high=64)
    ally_start_positions: dict[str, Any] = dataclasses.field(default_factory=dict, metadata=_ADDED)
    enemy_start_positions: dict[str, Any] = dataclasses.field(default_factory=dict, metadata=_ADDED)
    attack: dict[str, Any] = dataclasses.field(default_factory=dict, metadata=_ADDED)
    health: dict[str, Any] = dataclasses.field(default_factory=dict, metadata=_ADDED)
    enemy_mask: dict[str, Any] = dataclasses.field(default_factory=dict, metadata=_ADDED)
    prob_obs_enemy: float = _option(1.0, "the chance that an agent may see an enemy that another saw first")
    action_mask: bool = _option(True, "whether targets that are out of range are unavailable")
    obs_last_action: bool = _option(False, "whether an agent sees its allies' last actions")
    obs_timestep_number: bool = _option(False, "whether an observation ends with the share of time used")
    state_last_action: bool = _option(True, "whether the state holds the agents' last actions")
    state_timestep_number: bool = _option(False, "whether the state ends with the share of time used")

    @property
    def capabilities(self) -> list[str]:
        """The names of those of these options that are not at their defaults."""
        names = [declared.name for declared in dataclasses.fields(Capabilities)]
        return [name for name in names if getattr(self, name) != getattr(_STANDARD, name)]


_STANDARD = Capabilities()


@dataclass(frozen=True, kw_only=True)
class Options(Capabilities):
    """All the options. Those declared here hold on the game too."""

    min_attack_range: float = _option(2.0, "the least shooting range, with unit_ranges", high=100)
    reward_sparse: bool = _option(False, "whether only a win and a defeat pay, 1 and -1")
    reward_only_positive: bool = _option(True, "whether the allies' losses cost nothing")
    reward_negative_scale: float = _option(0.5, "the weight of the allies' losses", high=MAX_REWARD)
    reward_defeat: float = _option(0.0, "before scaling", -MAX_REWARD, 0)
    reward_scale: bool = _option(True, "whether rewards are scaled")
    reward_scale_rate: float = _option(20.0, "what a win returns after scaling", 1e-6, MAX_REWARD)
    map_name: str = _option("", "a record of the keyword that chose the map of a SMAC configuration")
