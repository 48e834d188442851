"""Which of the structured networks a task and a role get."""

from ptmc_agents.nets.interface import Network, Role
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units.agent import UnitNetwork
from ptmc_agents.nets.units.grid import GridNetwork
from ptmc_agents.nets.units.team import TeamCritic, has_agent_rows
from ptmc_agents.settings import NetworkSettings
from ptmc_envs import InputError
from ptmc_envs.structure import Structure


def make_unit_network(shape: Shape, settings: NetworkSettings, role: Role) -> Network:
    """Make the network that `--network units` or `units-gru` means on a task.

    Args:
        shape: The task's sizes and structure.
        settings: The run's settings.
        role: What the network is for.
    """
    _require_structure(shape, settings)
    if shape.continuous:
        raise InputError(f"network {settings.network!r} scores discrete actions only; use mlp or gru")
    if role.state_dim and has_agent_rows(shape):
        return TeamCritic(shape, settings, role)
    if sees_units(shape) or not shape.grids:
        return UnitNetwork(shape, settings, role)
    return GridNetwork(shape, settings, role)


def sees_units(shape: Shape) -> bool:
    """Return whether a task's observation has rows of other units.

    Args:
        shape: The task's sizes and structure.
    """
    return any(units.side != "own" for units in (shape.structure or Structure()).obs.units)


def _require_structure(shape: Shape, settings: NetworkSettings) -> None:
    obs = (shape.structure or Structure()).obs
    if not (obs.units or shape.grids):
        raise InputError(
            f"network {settings.network!r} needs a task that declares units or a grid in its observation, "
            "and this one declares neither; give it a `structure`, or use mlp or gru"
        )
    only_cells = not obs.units and all(feature.kind in ("grid", "scalar") for feature in obs.features)
    if settings.input_scale != "none" and not (only_cells and settings.input_scale == "bounds"):
        raise InputError(
            f"network {settings.network!r} reads features as the task declares them, which "
            f"'input_scale' {settings.input_scale!r} would change; set it to none"
        )
