"""Laying a trained actor out for a task with other units."""

from collections.abc import Callable

import torch

from ptmc_agents.nets.interface import Network
from ptmc_agents.nets.shape import Shape
from ptmc_agents.nets.units.choosing import sees_units
from ptmc_agents.nets.units.named import carry_over
from ptmc_agents.nets.units.reading import action_kinds
from ptmc_agents.settings import UNIT_NETWORKS


def refitted(actor: Network, shape: Shape, make_actor: Callable[[Shape], Network]) -> Network:
    """Return an actor that has another's weights and plays a task, or that actor itself if there is none.

    Args:
        actor: A trained actor.
        shape: The shape of the task to be played.
        make_actor: Makes a fresh actor of the same kind for a shape.
    """
    if shape == actor.shape or actor.settings.network not in UNIT_NETWORKS:
        return actor
    if not _are_alike(actor.shape, shape) or (actor.per_agent and shape.n_agents != actor.shape.n_agents):
        return actor
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # layers that the first task had no use for are always alike
        other = make_actor(shape)
    return other if carry_over(actor, other) else actor


def _are_alike(trained: Shape, task: Shape) -> bool:
    """Return whether two tasks differ only in their units."""
    if not (trained.structure and task.structure and sees_units(trained) and sees_units(task)):
        return False
    return (
        list(dict.fromkeys(action_kinds(trained))) == list(dict.fromkeys(action_kinds(task)))
        and trained.structure.directions == task.structure.directions
    )
