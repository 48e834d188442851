"""The tacit consensus of combat (Eq. 13-26): find each other, then stay in sight at a set distance."""

import numpy as np

from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import ground_points
from ptmc_envs.tacit.approach import ApproachPrior, Goals, leads
from ptmc_envs.task.kernels import inlined, kernel
from ptmc_envs.task.prior import Fields

SCATTERED, ALONE, GROUP, PAIR = 0, 1, 2, 3


def unit_fields(battles: np.ndarray, kinds: np.ndarray, allies: int) -> Fields:
    """What a prior may read, from UNIT records [B, U]."""
    shape = (len(battles), allies)
    positions, alive, numbers = np.empty((*shape, 2)), np.empty(shape, bool), np.empty((3, *shape))
    _gather(battles, kinds, positions, alive, numbers)
    return dict(zip(("sight", "radius", "health"), numbers, strict=True), positions=positions, alive=alive)


@kernel
def _gather(
    battles: np.ndarray, kinds: np.ndarray, positions: np.ndarray, alive: np.ndarray, numbers: np.ndarray
) -> None:
    for b in range(alive.shape[0]):
        for i in range(alive.shape[1]):
            unit, kind = battles[b, i], kinds[battles[b, i].kind]
            positions[b, i, 0], positions[b, i, 1], alive[b, i] = unit.x, unit.y, unit.alive
            numbers[0, b, i], numbers[1, b, i] = kind.sight, kind.radius
            numbers[2, b, i] = unit.health / kind.health


class Regroup(ApproachPrior):
    name = "combat"
    cases = ("a", "b", "c", "d")
    episode_limit = 40

    def __init__(self, scenario: Scenario, cells: np.ndarray) -> None:
        self.thresholds = tuple(scenario.tacit_thresholds)
        self.alpha, self.beta = scenario.tacit_alpha, scenario.tacit_beta
        self.centre = tuple(ground_points(cells).mean(axis=0).tolist())

    def goals(self, fields: Fields) -> Goals:
        goals = Goals.none(fields["alive"].shape)
        team = (fields[name] for name in ("positions", "alive", "sight", "radius"))
        _choose_goals(*team, self.centre, self.alpha, self.beta, *goals)
        return goals

    def __call__(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        reward, case = super().__call__(before, after)
        return reward * after["alive"], case  # the state has no position for an agent that has just died


@inlined
def _look(
    team: np.ndarray, alive: np.ndarray, sight: float, i: int
) -> tuple[int, int, int, float, float, float]:
    """How many allies agent i sees; the nearest seen and unseen; their distances; the farthest seen's."""
    count, seen, unseen, to_seen, to_unseen, farthest = 0, -1, -1, np.inf, np.inf, 0.0
    for j in range(len(team)):
        if j != i and alive[j]:
            dx, dy = team[j, 0] - team[i, 0], team[j, 1] - team[i, 1]
            squared = dx * dx + dy * dy
            if squared < sight * sight:
                count, farthest = count + 1, max(farthest, squared)
                if squared < to_seen:
                    seen, to_seen = j, squared
            elif squared < to_unseen:
                unseen, to_unseen = j, squared
    return count, seen, unseen, np.sqrt(to_seen), np.sqrt(to_unseen), np.sqrt(farthest)


@kernel
def _choose_goals(
    positions: np.ndarray,
    alive: np.ndarray,
    sights: np.ndarray,
    radii: np.ndarray,
    centre: tuple[float, float],
    alpha: float,
    beta: float,
    case: np.ndarray,
    target: np.ndarray,
    wanted: np.ndarray,
    weight: np.ndarray,
) -> None:
    for b in range(case.shape[0]):
        team, anyone_sees = positions[b], False
        for i in range(len(team)):
            if not alive[b, i]:
                continue
            sight, near = sights[b, i], alpha * sights[b, i]
            count, seen, unseen, to_seen, to_unseen, farthest = _look(team, alive[b], sight, i)
            if seen < 0 and unseen < 0:
                continue
            anyone_sees |= count > 0
            case[b, i] = ALONE if count == 0 else PAIR if count == 1 else GROUP
            if count == 0 or (count == 1 and unseen >= 0 and leads(team, i, seen)):
                ally, share = unseen, (to_unseen - sight) / (beta * sight - sight)  # Eq. 14 and 22
            else:  # Eq. 19 and 25
                ally, share = seen, to_seen / near if to_seen < near else (farthest - near) / (sight - near)
            target[b, i, 0], target[b, i, 1] = team[ally, 0], team[ally, 1]
            wanted[b, i] = near if count > 1 else radii[b, i] + radii[b, ally]
            weight[b, i] = min(max(share, 0.0), 1.0)
        for i in range(len(team)):
            if not anyone_sees and case[b, i] == ALONE:
                case[b, i], wanted[b, i] = SCATTERED, 0.0
                target[b, i, 0], target[b, i, 1] = centre
