"""The team's reward and the end of a battle, from unit records alone."""

import math

import numpy as np

from ptmc_envs.families.combat.compiling import inner_inlined
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.world import HEAL
from ptmc_envs.task.core import Outcome
from ptmc_envs.task.kernels import kernel

LOWEST, SMAC, SMACV2, BOTH_SIDES, SPARSE = range(5)
DAMAGE_REWARDS = {"lowest": LOWEST, "smac": SMAC, "smacv2": SMACV2}
# The places in an array of terms. The rate is 0 where rewards are not scaled.
RULE, KILL, WIN, DEFEAT, LOSS_WEIGHT, RATE, DRAW_IS_DEFEAT = range(7)


class Referee:
    """Pays for damage, kills and wins, and says when a battle is over.

    Args:
        scenario: The battle.
        roster: Its unit types and teams.

    Attributes:
        max_return: The most that an episode returns; infinite where regained points are paid again.
    """

    def __init__(self, scenario: Scenario, roster: Roster) -> None:
        self._settings = roster.kinds, roster.n_allies, _terms(scenario, roster)
        self.max_return = _max_return(scenario, roster)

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


def _terms(scenario: Scenario, roster: Roster) -> np.ndarray:
    rule = DAMAGE_REWARDS[scenario.damage_reward] if scenario.reward_only_positive else BOTH_SIDES
    terms = {
        RULE: SPARSE if scenario.reward_sparse else rule,
        KILL: scenario.kill_reward,
        WIN: scenario.win_reward,
        DEFEAT: scenario.reward_defeat,
        LOSS_WEIGHT: scenario.reward_negative_scale,
        RATE: scenario.reward_scale_rate if scenario.reward_scale else 0.0,
        # On its maps with medivacs, SMAC looks for living fighters of ours before it looks for a draw.
        DRAW_IS_DEFEAT: any(ally.weapon == "heal" for ally in roster.ally_types),
    }
    return np.array([terms[place] for place in sorted(terms)], np.float64)


def _max_return(scenario: Scenario, roster: Roster) -> float:
    if scenario.reward_sparse:
        return 1.0
    regains = any(
        enemy.shield or enemy.regeneration or enemy.weapon == "heal" for enemy in roster.enemy_types
    )
    if regains and scenario.damage_reward != "lowest" and scenario.reward_only_positive:
        return math.inf
    if scenario.reward_scale:
        return scenario.reward_scale_rate
    worth = [enemy.health + enemy.shield + scenario.kill_reward for enemy in roster.enemy_types]
    if scenario.drawn:
        return scenario.win_reward + roster.n_enemies * max(worth)
    return scenario.win_reward + float(np.dot(worth, list(scenario.enemies.values())))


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


@inner_inlined
def _points_lost(team: np.ndarray, kill_reward: float, only_lowest: bool, beaten: bool) -> float:
    """The health and shield that a side has lost since the last step, and the worth of its dead."""
    lost = 0.0
    for unit in team:
        if unit.lowest > 0:
            points = unit.health + unit.shield if unit.alive else 0.0
            if only_lowest:
                points = 0.0 if beaten else min(points, unit.lowest)  # a win pays for healers left over
            lost += unit.lowest - points + (kill_reward if points == 0 else 0.0)
            unit.lowest = points
    return lost


@kernel
def _judge(
    battles: np.ndarray,
    active: np.ndarray,
    kinds: np.ndarray,
    allies: int,
    terms: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    won: np.ndarray,
) -> None:
    rule = terms[RULE]
    for b in range(len(battles)):
        if not active[b]:
            continue
        enemies = battles[b, allies:]
        ours = _fighters(battles[b, :allies], kinds)
        theirs = _fighters(enemies, kinds)
        terminated[b] = ours == 0 or theirs == 0
        won[b] = ours > 0 and theirs == 0
        defeated = ours == 0 and (theirs > 0 or terms[DRAW_IS_DEFEAT] > 0)
        if rule == SPARSE:
            reward[b] = 1.0 if won[b] else -1.0 if defeated else 0.0
            continue
        earned = _points_lost(enemies, terms[KILL], rule == LOWEST, won[b])
        if rule == BOTH_SIDES:
            earned -= terms[LOSS_WEIGHT] * _points_lost(
                battles[b, :allies], terms[KILL], rule == LOWEST, won[b]
            )
        else:
            earned = abs(earned) if rule == SMAC else max(earned, 0.0)
        earned += terms[WIN] if won[b] else terms[DEFEAT] if defeated else 0.0
        most = terms[WIN]
        for unit in enemies:
            most += kinds[unit.kind].health + kinds[unit.kind].shield + terms[KILL]
        reward[b] = earned * terms[RATE] / most if terms[RATE] else earned
