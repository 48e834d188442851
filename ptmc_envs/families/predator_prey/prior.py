"""The tacit consensus of Predator-Prey (Eq. 27-35): stand next to an ally."""

import numpy as np
from numba import njit

from ptmc_envs.tacit.approach import ApproachPrior, Goals, leads
from ptmc_envs.task import threads
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.prior import Fields

ALONE, GROUP, PAIR = 0, 1, 2
RANKS = 2**16  # an ally's rank is its squared distance, a whole number, times this, plus its index
NOBODY = 2**62


class Gather(ApproachPrior):
    name = "predator_prey"
    cases = ("a", "b", "c")
    thresholds = (0.75, 0.9, 0.85)  # Appendix D
    episode_limit = 25

    def __init__(self, sight: int) -> None:
        self.sight = sight

    def goals(self, fields: Fields) -> Goals:
        goals = Goals.none(fields["alive"].shape)
        positions = fields["positions"]
        _choose_goals(positions, positions[..., 0].argsort(), float(self.sight), *goals)
        return goals


@njit(cache=True, inline="always")
def far_weight(distance: float, sight: float) -> float:
    """Eq. 28 and 32."""
    return min((distance - (sight + 1)) / (np.sqrt((sight + 1) ** 2 + (sight + 2) ** 2) - (sight + 1)), 1.0)


@njit(cache=True, inline="always")
def near_weight(distance: float, sight: float) -> float:
    """Eq. 30 and 34."""
    if distance <= 1:
        return 0.0
    return (sight - distance) / (sight - 1) if distance <= sight else 1.0


@njit(cache=True, inline="always")
def _look(team: np.ndarray, by_x: np.ndarray, place: int, sight: float) -> tuple[int, int, int]:
    """How many allies the agent at `place` in `by_x` sees, and the ranks of the nearest seen and unseen.

    It looks left and right until the gap in x alone rules the others out.
    """
    x, y = team[by_x[place], 0], team[by_x[place], 1]
    in_sight, seen, unseen = 0, NOBODY, NOBODY
    for way in (-1, 1):
        k = place + way
        while 0 <= k < len(team):
            j, k = by_x[np.uint64(k)], k + way
            dx, dy = abs(team[np.uint64(j), 0] - x), abs(team[np.uint64(j), 1] - y)
            if int(dx * dx) * RANKS > unseen:
                break
            visible, rank = max(dx, dy) <= sight, int(dx * dx + dy * dy) * RANKS + j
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
    for b in range(case.shape[0]):
        team = positions[b]
        for place, i in enumerate(by_x[b]):
            in_sight, seen, unseen = _look(team, by_x[b], place, sight)
            if seen == NOBODY and unseen == NOBODY:
                continue
            case[b, i] = ALONE if in_sight == 0 else PAIR if in_sight == 1 else GROUP
            if in_sight == 0 or (in_sight == 1 and unseen != NOBODY and leads(team, i, seen % RANKS)):
                rank, weight[b, i] = unseen, far_weight(np.sqrt(unseen // RANKS), sight)
            else:
                rank = min(seen, unseen) if in_sight > 1 else seen
                weight[b, i] = near_weight(np.sqrt(rank // RANKS), sight)
            ally = rank % RANKS
            target[b, i, 0], target[b, i, 1], wanted[b, i] = team[ally, 0], team[ally, 1], 1.0
