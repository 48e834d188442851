"""The memory that an algorithm's own networks take, beside what its loop counts."""

from ptmc_agents.trainers.memory import FLOAT_BYTES, WEIGHT_COPIES, Need
from ptmc_agents.trainers.q_settings import QSettings

ACTIVATION_COPIES = 3  # a layer's output, what its activation function makes of that, and their gradient


def part_need(what: str, weights: float, activations: float, settings: tuple[str, ...]) -> Need:
    """Return the memory of a network while it learns.

    Args:
        what: The network, as a message names it.
        weights: About how many weights it has.
        activations: About how many numbers its layers put out for one batch.
        settings: The settings that it grows with.
    """
    values = WEIGHT_COPIES * weights + ACTIVATION_COPIES * activations
    return Need(what, FLOAT_BYTES * values, settings)


def batch_rows(settings: QSettings) -> int:
    """Return the number of team steps in a batch from replay.

    Args:
        settings: The learner's settings.
    """
    return settings.batch_chunks * (settings.rollout_steps + 1)
