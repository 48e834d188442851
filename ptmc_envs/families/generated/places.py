"""Drawing where two teams begin, on any terrain."""

from typing import NamedTuple

import numpy as np

from ptmc_envs.families.combat.terrain import ground_points
from ptmc_envs.families.generated.dice import Dice
from ptmc_envs.families.generated.named_maps import smac_maps
from ptmc_envs.families.generated.teams import Teams

FACING_GAP = (7.0, 16.0)  # between two packs; the stock maps have about as much
BUILDING_GAP = (6.0, 9.0)  # a building never comes to the agents, so it begins in sight
SCATTERED_GAP = (9.0, np.inf)  # between a scattered ally and the enemies
NEAREST_GROUP = 2.0  # from the centre to a surrounding group, along each axis
CORNERS = ((-1, -1), (-1, 1), (1, -1), (1, 1))


class Places(NamedTuple):
    """Where a battle begins.

    Attributes:
        allies: The point round which each ally is placed, [allies, 2].
        enemies: The same for the enemies, [enemies, 2].
        goal: Where an attack-move leads, [2].
    """

    allies: np.ndarray
    enemies: np.ndarray
    goal: np.ndarray


class Ground:
    """A terrain on which starts are drawn.

    Args:
        name: Its name, which is that of a stock terrain.
        cells: Its ground, [height, width].
    """

    def __init__(self, name: str, cells: np.ndarray) -> None:
        self._stock_map = next(table for table in smac_maps() if table["terrain"] == name)
        self._points = ground_points(cells)
        self._low = self._points.min(axis=0)
        self._high = self._points.max(axis=0)
        self._centre = (self._low + self._high) / 2

    def draw(self, start: str, teams: Teams, dice: Dice) -> Places:
        """Return the places of one battle.

        Args:
            start: "stock", "facing", "scattered", "reflect" or "surround".
            teams: Who takes part.
            dice: What to draw from.
        """
        starts = {
            "stock": self._stock,
            "facing": self._facing,
            "scattered": self._scattered,
            "reflect": self._reflect,
            "surround": self._surround,
        }
        return starts[start](teams, dice)

    def _stock(self, teams: Teams, dice: Dice) -> Places:
        if "spine_crawler" in teams.enemies:
            return self._facing(teams, dice)
        ours = np.array(self._stock_map["ally_spawn"][0], float)
        theirs = np.array(self._stock_map["enemy_spawn"][0], float)
        goal = np.array(self._stock_map.get("enemy_goal", ours), float)
        return Places(_pack(ours, teams.allies), _pack(theirs, teams.enemies), goal)

    def _facing(self, teams: Teams, dice: Dice) -> Places:
        ours: np.ndarray = dice.one_of(self._points)
        gap = BUILDING_GAP if "spine_crawler" in teams.enemies else FACING_GAP
        theirs: np.ndarray = dice.one_of(self._around(ours, gap))
        return Places(_pack(ours, teams.allies), _pack(theirs, teams.enemies), ours)

    def _scattered(self, teams: Teams, dice: Dice) -> Places:
        theirs: np.ndarray = dice.one_of(self._points)
        clear = self._around(theirs, SCATTERED_GAP)
        allies = np.array([dice.one_of(clear) for _ in teams.allies])
        return Places(allies, _pack(theirs, teams.enemies), dice.one_of(self._points))

    def _reflect(self, teams: Teams, dice: Dice) -> Places:
        west = self._points[self._points[:, 0] < self._centre[0] - 1]
        further = len(teams.enemies) - len(teams.allies)
        points = np.array([dice.one_of(west) for _ in range(len(teams.allies) + max(further, 0))])
        mirrored = points[: len(teams.enemies)] * (-1, 1) + (2 * self._centre[0], 0)
        allies = points[: len(teams.allies)]
        return Places(allies, self._on_ground(mirrored), allies[0])

    def _surround(self, teams: Teams, dice: Dice) -> Places:
        reach = self._high - self._centre - NEAREST_GROUP
        groups = []
        for _ in range(dice.whole(1, len(CORNERS))):
            outwards = NEAREST_GROUP + dice.between(0, 1) * reach
            groups.append(self._centre + outwards * dice.one_of(CORNERS))
        middle, *posts = self._on_ground(np.array([self._centre, *groups]))
        return Places(
            _pack(middle, teams.allies), np.array([dice.one_of(posts) for _ in teams.enemies]), middle
        )

    def _around(self, point: np.ndarray, gap: tuple[float, float]) -> np.ndarray:
        """The ground at a distance from a point that is within `gap`, or else the farthest; [count, 2]."""
        squared = np.square(self._points - point).sum(axis=1)
        nearest, farthest = np.square(gap)
        return self._points[(min(nearest, squared.max()) <= squared) & (squared <= farthest)]

    def _on_ground(self, points: np.ndarray) -> np.ndarray:
        """The ground nearest to each of some points, [count, 2]."""
        x, y = (self._points[:, axis] - points[:, axis, None] for axis in (0, 1))
        return self._points[(x * x + y * y).argmin(axis=1)]


def _pack(point: np.ndarray, team: list[str]) -> np.ndarray:
    return np.broadcast_to(point, (len(team), 2))
