"""Making the network that a run's settings name."""

import torch

from ptmc_agents import plugins
from ptmc_agents.nets.flat import FlatNetwork
from ptmc_agents.nets.interface import Inputs, Network, Outputs, Role
from ptmc_agents.nets.separate import SeparateNetworks
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units.choosing import make_unit_network
from ptmc_agents.settings import NETWORKS, UNIT_NETWORKS, NetworkSettings
from ptmc_envs import InputError


def make_network(shape: Shape, settings: NetworkSettings, role: Role) -> Network:
    """Make a network with fresh weights.

    Args:
        shape: The task's sizes and structure.
        settings: The run's settings. `network` names a built-in network or the user's class.
        role: What the network is for.
    """
    if not settings.sharing:
        return SeparateNetworks(shape, settings, role, _make_one)
    return _make_one(shape, settings, role)


def _make_one(shape: Shape, settings: NetworkSettings, role: Role) -> Network:
    if settings.network in NETWORKS:
        return FlatNetwork(shape, settings, role)
    if settings.network in UNIT_NETWORKS:
        return make_unit_network(shape, settings, role)
    network = plugins.load("network", settings.network, Network)(shape, settings, role)
    _require_interface(network)
    return network


@torch.no_grad()
def _require_interface(network: Network) -> None:
    """Try a user's network on blank inputs, since a wrong shape could otherwise be broadcast unnoticed."""
    steps = 2
    teams = 3
    agents = [steps, teams, network.shape.n_agents]
    state_dim = network.role.state_dim
    inputs = Inputs(
        obs=torch.zeros(*agents, network.shape.obs_dim),
        previous=torch.zeros(agents, dtype=torch.int64),
        first=torch.ones(steps, teams, dtype=torch.bool),
        memory=torch.zeros(*agents[1:], network.memory_size),
        state=torch.zeros(steps, teams, state_dim) if state_dim else None,
    )
    outputs = network(inputs)
    name = network.settings.network
    if not isinstance(outputs, Outputs):
        raise InputError(f"network {name!r} must return Outputs, not {type(outputs).__name__}")
    sizes = {
        "scores": network.role.outputs,
        "features": network.settings.width,
        "memory": network.memory_size,
    }
    for part, size in sizes.items():
        given = list(getattr(outputs, part).shape)
        if given != [*agents, size]:
            raise InputError(
                f"network {name!r}, as {network.role.kind}, must give {part} of shape {[*agents, size]} "
                f"for observations of shape {list(inputs.obs.shape)}, not {given}"
            )
