"""Estimates of the memory that a run takes, so that one that cannot fit is refused before it begins."""

from typing import NamedTuple

import psutil

from ptmc_agents.settings import UNIT_NETWORKS, LearnerSettings
from ptmc_envs import InputError, TaskSpec

GIB = 2**30
FLOAT_BYTES = 4
MAX_ARRAY_VALUES = 2**30  # in one array of a rollout or a batch: 4 GiB
# An update holds the observations twice, and the hidden layers of two networks with their gradients.
OBS_COPIES = 2
HIDDEN_COPIES = {"gru": 16, "units-gru": 16}
FEED_FORWARD_COPIES = 6
ROW_COPIES = 6  # of the hidden layer of each unit that an agent can see
WEIGHT_COPIES = 6  # the weights, their gradient, two moments, a target and a checkpoint's


class Need(NamedTuple):
    """One use of memory.

    Attributes:
        what: What takes it, such as "replay".
        size: About how many bytes.
        settings: The settings that it grows with.
    """

    what: str
    size: float
    settings: tuple[str, ...]


def rollout_need(task: TaskSpec, settings: LearnerSettings, count_setting: str) -> Need:
    """Return the memory of a rollout or a batch while the networks learn from it.

    Args:
        task: What the task declares.
        settings: The learner's settings.
        count_setting: The setting that says how many environments or chunks it holds.
    """
    teams = getattr(settings, count_setting) * (settings.rollout_steps + 1)
    names = (count_setting, "rollout_steps", "width")
    largest_array = teams * task.n_agents * max(task.obs.size, settings.width)
    if largest_array > MAX_ARRAY_VALUES:
        size = FLOAT_BYTES * largest_array / GIB
        raise InputError(
            f"a batch would hold {largest_array:,} values ({size:,.1f} GiB), over "
            f"the limit of {MAX_ARRAY_VALUES:,}; lower {_listed(names)}"
        )
    hidden = HIDDEN_COPIES.get(settings.network, FEED_FORWARD_COPIES) * settings.width
    if settings.network in UNIT_NETWORKS and task.structure:
        hidden += ROW_COPIES * settings.unit_width * sum(units.count for units in task.structure.obs.units)
    per_team = task.n_agents * (OBS_COPIES * task.obs.size + hidden) + OBS_COPIES * task.state.size
    weights = WEIGHT_COPIES * settings.width * (task.obs.size + task.state.size + settings.width)
    if not settings.sharing:
        weights *= task.n_agents
        if ":" in settings.network or settings.encoder:  # each agent's copy may be run on the whole team
            per_team += task.n_agents * (task.n_agents - 1) * hidden
    return Need("a batch", FLOAT_BYTES * (teams * per_team + weights), names)


def require_memory(needs: list[Need]) -> None:
    """Refuse a run that would take more memory than this computer has.

    Args:
        needs: Everything that the run holds at once.
    """
    total = sum(need.size for need in needs)
    installed = psutil.virtual_memory().total
    if total > installed:
        largest = max(needs, key=lambda need: need.size)
        raise InputError(
            f"the run would take about {total / GIB:,.1f} GiB of memory, of which {largest.what} takes "
            f"{largest.size / GIB:,.1f}, and this computer has {installed / GIB:,.1f}; "
            f"lower {_listed(largest.settings)}"
        )


def _listed(settings: tuple[str, ...]) -> str:
    return " or ".join(f"'{name}'" for name in settings)
