"""The tacit consensus of Predator-Prey (Eq. 27-35): stand next to an ally."""

import numpy as np
from numba import njit
from typing_extensions import override

from ptmc_envs.tacit.approach import ApproachPrior, Goals, leads
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.prior import Fields

ALONE, GROUP, PAIR = range(3)  # cases a, b and c
RANKS = 2**16  # an ally's rank is its squared distance, a whole number, times this, plus its index
NOBODY = 2**62


class Gather(ApproachPrior):
    """Pays each predator for coming next to an ally.

    Args:
        sight: How many cells a predator sees each way.
    """

    name = "predator_prey"
    cases = ("a", "b", "c")
    thresholds = (0.75, 0.9, 0.85)  # Appendix D
    episode_limit = 25

    def __init__(self, sight: int) -> None:
        self.sight = sight

    @override
    def goals(self, fields: Fields) -> Goals:
        goals = Goals.none(fields["alive"].shape)
        positions = fields["positions"]
        _choose_goals(positions, positions[..., 0].argsort(), float(self.sight), *goals)
        return goals


@njit(cache=True, inline="always")
def far_weight(distance: float, sight: float) -> float:
    """The weight of a target that is out of sight (Eq. 28 and 32).

    Args:
        distance: The distance to the target.
        sight: How far an agent sees.
    """
    nearest_unseen = sight + 1
    full_weight_at = np.sqrt((sight + 1) ** 2 + (sight + 2) ** 2)
    return min((distance - nearest_unseen) / (full_weight_at - nearest_unseen), 1.0)


@njit(cache=True, inline="always")
def near_weight(distance: float, sight: float) -> float:
    """The weight of a target when allies are in sight (Eq. 30 and 34).

    Args:
        distance: The distance to the target.
        sight: How far an agent sees.
    """
    if distance <= 1:
        return 0.0
    return (sight - distance) / (sight - 1) if distance <= sight else 1.0


@njit(cache=True, inline="always")
def _look(team: np.ndarray, by_x: np.ndarray, place: int, sight: float) -> tuple[int, int, int]:
    """How many allies the agent at `place` in `by_x` sees, and the ranks of the nearest seen and unseen.

    It looks left and right until the gap in x alone rules the others out.
    """
    x = team[by_x[place], 0]
    y = team[by_x[place], 1]
    in_sight = 0
    seen = NOBODY
    unseen = NOBODY
    for way in (-1, 1):
        other_place = place + way
        while 0 <= other_place < len(team):
            ally = by_x[np.uint64(other_place)]
            other_place += way
            dx = abs(team[np.uint64(ally), 0] - x)
            dy = abs(team[np.uint64(ally), 1] - y)
            if int(dx * dx) * RANKS > unseen:
                break
            visible = max(dx, dy) <= sight
            rank = int(dx * dx + dy * dy) * RANKS + ally
            in_sight += visible
            seen = min(seen, rank if visible else NOBODY)
            unseen = min(unseen, NOBODY if visible else rank)
    return in_sight, seen, unseen


@threads.split("positions by_x case target wanted weight")
@kernel
def _choose_goals(
    positions: np.ndarray,
    by_x: np.ndarray,
    sight: float,
    case: np.ndarray,
    target: np.ndarray,
    wanted: np.ndarray,
    weight: np.ndarray,
) -> None:
    for env in range(case.shape[0]):
        team = positions[env]
        for place, agent in enumerate(by_x[env]):
            in_sight, seen, unseen = _look(team, by_x[env], place, sight)
            if seen == NOBODY and unseen == NOBODY:
                continue
            case[env, agent] = ALONE if in_sight == 0 else PAIR if in_sight == 1 else GROUP
            if in_sight == 0 or (in_sight == 1 and unseen != NOBODY and leads(team, agent, seen % RANKS)):
                rank = unseen
                weight[env, agent] = far_weight(np.sqrt(unseen // RANKS), sight)
            else:
                rank = min(seen, unseen) if in_sight > 1 else seen
                weight[env, agent] = near_weight(np.sqrt(rank // RANKS), sight)
            ally = rank % RANKS
            target[env, agent, 0] = team[ally, 0]
            target[env, agent, 1] = team[ally, 1]
            wanted[env, agent] = 1.0
