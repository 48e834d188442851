"""The team's reward and the end of a battle, from unit records alone."""

import math

import numpy as np

from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.world import HEAL
from ptmc_envs.task.core import Outcome
from ptmc_envs.task.kernels import kernel

FULL_RETURN = 20.0
LOWEST, SMAC, SMACV2 = range(3)
DAMAGE_REWARDS = {"lowest": LOWEST, "smac": SMAC, "smacv2": SMACV2}


class Referee:
    """Pays for damage, kills and wins, and says when a battle is over.

    Args:
        scenario: The battle.
        roster: Its unit types and teams.

    Attributes:
        max_return: The most that an episode returns; infinite where regained points are paid again.
    """

    def __init__(self, scenario: Scenario, roster: Roster) -> None:
        rule = DAMAGE_REWARDS[scenario.damage_reward]
        self._settings = roster.kinds, roster.n_allies, rule, scenario.kill_reward, scenario.win_reward
        regains = any(
            enemy.shield or enemy.regeneration or enemy.weapon == "heal" for enemy in roster.enemy_types
        )
        self.max_return = math.inf if regains and rule != LOWEST else FULL_RETURN

    def start(self, battles: np.ndarray, where: np.ndarray) -> None:
        """Take note of the units with which battles begin.

        Args:
            battles: UNIT records, [B, U].
            where: True for the battles that have just begun, [B].
        """
        _start(battles, where)

    def judge(self, battles: np.ndarray, active: np.ndarray) -> Outcome:
        """The outcome of the step that has just been made.

        Args:
            battles: UNIT records, [B, U].
            active: True for the battles that made it, [B]. The others get zeros.
        """
        size = len(active)
        outcome = Outcome(np.zeros(size), np.zeros(size, bool), np.zeros(size, bool))
        _judge(battles, active, *self._settings, *outcome)
        return outcome


@kernel
def _start(battles: np.ndarray, where: np.ndarray) -> None:
    for b in range(len(battles)):
        if where[b]:
            for unit in battles[b]:
                unit.lowest = unit.health + unit.shield


@inner_inlined
def _fighters(team: np.ndarray, kinds: np.ndarray) -> int:
    count = 0
    for unit in team:
        count += unit.alive & (kinds[unit.kind].weapon != HEAL)
    return count


@kernel
def _judge(
    battles: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    allies: int,
    rule: int,
    kill_reward: float,
    win_reward: float,
    reward: np.ndarray,
    terminated: np.ndarray,
    won: np.ndarray,
) -> None:
    for b in range(len(battles)):
        if not active[b]:
            continue
        ours = _fighters(battles[b, :allies], kinds)
        theirs = _fighters(battles[b, allies:], kinds)
        terminated[b] = ours == 0 or theirs == 0
        won[b] = ours > 0 and theirs == 0
        earned = 0.0
        most = win_reward
        for unit in battles[b, allies:]:
            most += kinds[unit.kind].health + kinds[unit.kind].shield + kill_reward
            if unit.lowest > 0:
                points = unit.health + unit.shield if unit.alive else 0.0
                if rule == LOWEST:
                    points = 0.0 if won[b] else min(points, unit.lowest)  # a win pays for healers left over
                earned += unit.lowest - points + (kill_reward if points == 0 else 0.0)
                unit.lowest = points
        earned = abs(earned) if rule == SMAC else max(earned, 0.0)
        reward[b] = (earned + (win_reward if won[b] else 0.0)) * FULL_RETURN / most
