"""The tacit consensus of combat (Eq. 13-26): find each other, then stay in sight at a set distance."""

import numpy as np
from typing_extensions import override

from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.terrain import ground_points
from ptmc_envs.tacit.approach import ApproachPrior, Goals, leads
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.prior import Fields

SCATTERED, ALONE, GROUP, PAIR = range(4)  # the paper's cases a to d


def unit_fields(battles: np.ndarray, kinds: np.ndarray, allies: int) -> Fields:
    """What a prior may read: each ally's `positions`, `alive`, `sight`, `radius` and share of `health`.

    Args:
        battles: UNIT records, [B, U].
        kinds: KIND records, [K].
        allies: How many of the units are allies.
    """
    shape = (len(battles), allies)
    positions = np.empty((*shape, 2))
    alive = np.empty(shape, bool)
    sight, radius, health = np.empty((3, *shape))
    _gather(battles, kinds, positions, alive, sight, radius, health)
    return {"sight": sight, "radius": radius, "health": health, "positions": positions, "alive": alive}


@kernel
def _gather(
    battles: np.ndarray,
    kinds: np.ndarray,
    positions: np.ndarray,
    alive: np.ndarray,
    sight: np.ndarray,
    radius: np.ndarray,
    health: np.ndarray,
) -> None:
    for b in range(alive.shape[0]):
        for i in range(alive.shape[1]):
            unit = battles[b, i]
            kind = kinds[unit.kind]
            positions[b, i, 0], positions[b, i, 1] = unit.x, unit.y
            alive[b, i] = unit.alive
            sight[b, i] = kind.sight
            radius[b, i] = kind.radius
            health[b, i] = unit.health / kind.health


class Regroup(ApproachPrior):
    """Pays agents for closing in on the map's centre or on an ally, by how many allies they see.

    Args:
        scenario: The battle, which holds the prior's constants.
        cells: Its ground, [height, width].
    """

    name = "combat"
    cases = ("a", "b", "c", "d")
    episode_limit = 40

    def __init__(self, scenario: Scenario, cells: np.ndarray) -> None:
        self.thresholds = tuple(scenario.tacit_thresholds)
        self.alpha = scenario.tacit_alpha
        self.beta = scenario.tacit_beta
        self.centre = tuple(ground_points(cells).mean(axis=0).tolist())

    @override
    def goals(self, fields: Fields) -> Goals:
        goals = Goals.none(fields["alive"].shape)
        team = (fields[name] for name in ("positions", "alive", "sight", "radius"))
        _choose_goals(*team, self.centre, self.alpha, self.beta, *goals)
        return goals

    @override
    def __call__(self, before: Fields, after: Fields) -> tuple[np.ndarray, np.ndarray]:
        reward, case = super().__call__(before, after)
        return reward * after["alive"], case  # the state has no position for an agent that has just died


@inner_inlined
def _look(
    team: np.ndarray, alive: np.ndarray, sight: float, i: int
) -> tuple[int, int, int, float, float, float]:
    """How many allies agent i sees; the nearest seen and unseen; their distances; the farthest seen's."""
    count = 0
    seen = unseen = -1
    to_seen = to_unseen = np.inf
    farthest = 0.0
    for j in range(len(team)):
        if j == i or not alive[j]:
            continue
        dx = team[j, 0] - team[i, 0]
        dy = team[j, 1] - team[i, 1]
        squared = dx * dx + dy * dy
        if squared < sight * sight:
            count += 1
            farthest = max(farthest, squared)
            if squared < to_seen:
                seen = j
                to_seen = squared
        elif squared < to_unseen:
            unseen = j
            to_unseen = squared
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
        team = positions[b]
        anyone_sees = False
        for i in range(len(team)):
            if not alive[b, i]:
                continue
            sight = sights[b, i]
            near = alpha * sight
            count, seen, unseen, to_seen, to_unseen, farthest = _look(team, alive[b], sight, i)
            if seen < 0 and unseen < 0:
                continue
            anyone_sees |= count > 0
            case[b, i] = ALONE if count == 0 else PAIR if count == 1 else GROUP
            if count == 0 or (count == 1 and unseen >= 0 and leads(team, i, seen)):
                ally = unseen
                share = (to_unseen - sight) / (beta * sight - sight)  # Eq. 14 and 22
            else:  # Eq. 19 and 25
                ally = seen
                share = to_seen / near if to_seen < near else (farthest - near) / (sight - near)
            target[b, i, 0], target[b, i, 1] = team[ally, 0], team[ally, 1]
            wanted[b, i] = near if count > 1 else radii[b, i] + radii[b, ally]
            weight[b, i] = min(max(share, 0.0), 1.0)
        for i in range(len(team)):
            if not anyone_sees and case[b, i] == ALONE:
                case[b, i] = SCATTERED
                wanted[b, i] = 0.0
                target[b, i, 0], target[b, i, 1] = centre
