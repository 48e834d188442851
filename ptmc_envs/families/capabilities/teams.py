"""smacv2's three ways of drawing teams. Shapes: K episodes that begin, U units in a battle."""

import numpy as np

from ptmc_envs.families.capabilities.distributions import Dice
from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.scenario import Scenario
from ptmc_envs.families.combat.spawning import MAX_REDRAWS
from ptmc_envs.schema import InputError
from ptmc_envs.task.kernels import kernel
from ptmc_envs.task.rng import uniform


class Teams:
    """Draws the allies, whom the enemies copy as far as their number goes.

    Args:
        scenario: A battle with drawn teams.
        roster: Its unit types.
    """

    def __init__(self, scenario: Scenario, roster: Roster) -> None:
        self._scenario = scenario
        if scenario.fixed_teams and scenario.all_teams:
            raise InputError("'fixed_teams' and 'all_teams' are two ways to draw a team; give only one")
        if scenario.fixed_teams and scenario.n_enemies > scenario.n_allies:
            raise InputError("the enemies copy a fixed team, so 'n_enemies' cannot be above 'n_units'")
        for team in scenario.fixed_teams:
            if len(team) != scenario.n_allies:
                raise InputError(f"a fixed team has {len(team)} units, and 'n_units' is {scenario.n_allies}")
            if strangers := set(team) - set(scenario.pool):
                raise InputError(f"'fixed_teams' has {min(strangers)}, which must be in 'pool' too")
        self._fixed = np.array([[roster.names.index(unit) for unit in team] for team in scenario.fixed_teams])
        self._weights = (roster.chances > 0) * 1.0 if scenario.all_teams else roster.chances
        self._suffices = np.array([name in roster.sufficient for name in roster.names])

    def draw(self, dice: Dice, streams: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The kind of each unit, allies first, [K, U].

        Args:
            dice: The source of chance of the episodes that begin.
            streams: Every battle's random stream, [B, 4].
            where: True for the K battles that begin, [B].
        """
        scenario = self._scenario
        if scenario.fixed_teams:
            allies = dice.pick(self._fixed, scenario.teams_in_turn)
        else:
            allies = self._sample(scenario.n_allies, streams, where)
        extras = self._sample(max(scenario.n_enemies - scenario.n_allies, 0), streams, where)
        return np.concatenate([allies, allies[:, : scenario.n_enemies], extras], axis=1)

    def _sample(self, size: int, streams: np.ndarray, where: np.ndarray) -> np.ndarray:
        teams = np.zeros((len(where), size), np.int64)
        # Adding 1 to the weight of each type that is drawn (Polya's urn) makes all mixes equally likely.
        growth = float(self._scenario.all_teams)
        if size:
            _sample(
                streams, where, self._weights, self._suffices, growth, np.empty_like(self._weights), teams
            )
        return teams[where]


@kernel
def _sample(
    streams: np.ndarray,
    where: np.ndarray,
    weights: np.ndarray,
    suffices: np.ndarray,
    growth: float,
    urn: np.ndarray,
    teams: np.ndarray,
) -> None:
    """A team of exceptions alone is drawn again. If that goes on, its first unit is drawn from the others."""
    for b in range(len(teams)):
        if not where[b]:
            continue
        for attempt in range(MAX_REDRAWS + 1):
            for kind in range(len(urn)):
                urn[kind] = weights[kind]
            accepted = False
            for i in range(teams.shape[1]):
                any_kind = i > 0 or attempt < MAX_REDRAWS
                total = 0.0
                for kind in range(len(urn)):
                    total += urn[kind] * (any_kind or suffices[kind])
                left = uniform(streams[b]) * total
                for kind in range(len(urn)):
                    if urn[kind] > 0 and left >= 0 and (any_kind or suffices[kind]):
                        teams[b, i] = kind
                        left -= urn[kind]
                urn[teams[b, i]] += growth
                accepted |= suffices[teams[b, i]]
            if accepted:
                break
