"""The tacit consensus of Predator-Prey (Eq. 27-35): stand next to an ally."""

import numpy as np
from numba import njit

from ptmc_envs.tacit.approach import ApproachPrior, Goals, leads
from ptmc_envs.tacit.prior import Fields

ALONE, GROUP, PAIR = 0, 1, 2


class Gather(ApproachPrior):
    name = "predator_prey"
    cases = ("a", "b", "c")
    thresholds = (0.75, 0.9, 0.85)  # Appendix D
    episode_limit = 25

    def __init__(self, sight: int) -> None:
        self.sight = sight

    def goals(self, fields: Fields) -> Goals:
        goals = Goals.none(fields["alive"].shape)
        _choose_goals(fields["positions"], float(self.sight), *goals)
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


@njit(cache=True)
def _choose_goals(
    positions: np.ndarray,
    sight: float,
    case: np.ndarray,
    target: np.ndarray,
    wanted: np.ndarray,
    weight: np.ndarray,
) -> None:
    for b in range(case.shape[0]):
        team = positions[b]
        for i in range(case.shape[1]):
            in_sight, seen, unseen = 0, -1, -1  # how many it sees, and the nearest of each kind
            to_seen = to_unseen = np.inf  # squared distances
            for j in range(case.shape[1]):
                if j == i:
                    continue
                dx, dy = team[j, 0] - team[i, 0], team[j, 1] - team[i, 1]
                squared = dx * dx + dy * dy
                if max(abs(dx), abs(dy)) <= sight:
                    in_sight += 1
                    if squared < to_seen:
                        seen, to_seen = j, squared
                elif squared < to_unseen:
                    unseen, to_unseen = j, squared
            if seen < 0 and unseen < 0:
                continue
            case[b, i] = ALONE if in_sight == 0 else PAIR if in_sight == 1 else GROUP
            if in_sight == 0 or (in_sight == 1 and unseen >= 0 and leads(team, i, seen)):
                ally, weight[b, i] = unseen, far_weight(np.sqrt(to_unseen), sight)
            elif in_sight > 1 and (to_unseen, unseen) < (to_seen, seen):
                ally, weight[b, i] = unseen, near_weight(np.sqrt(to_unseen), sight)
            else:
                ally, weight[b, i] = seen, near_weight(np.sqrt(to_seen), sight)
            target[b, i, 0], target[b, i, 1], wanted[b, i] = team[ally, 0], team[ally, 1], 1.0
