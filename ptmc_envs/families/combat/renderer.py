"""Pictures and text of one battle, with north at the top."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.terrain import WALL
from ptmc_envs.families.combat.world import AIR, BLAST, HEAL, NOBODY, TALL, Record

SIDE_PIXELS = 640
FINE = 2  # drawn this many times larger and then reduced, for smooth edges
GROUND = (246, 244, 238)
ROCK = (98, 101, 108)
CLIFF = (186, 170, 146)
ALLY = (0, 94, 170)
ENEMY = (204, 85, 0)
HEALTH = (0, 148, 105)
SHIELD = (86, 180, 233)
SPENT = (200, 200, 196)
LINE = FINE  # thicknesses
BAR = 2 * FINE
INITIALS = {"marauder": "R", "medivac": "+", "zergling": "L", "spine_crawler": "C"}


def describe(units: np.ndarray, roster: Roster) -> str:
    """A line for each unit.

    Args:
        units: The battle, [U].
        roster: Its unit types and teams.
    """
    lines = []
    for i, unit in enumerate(units):
        slot = f"ally {i}" if i < roster.n_allies else f"enemy {i - roster.n_allies}"
        status = f"at ({unit.x:5.2f}, {unit.y:5.2f})  health {unit.health:5.1f}  shield {unit.shield:5.1f}"
        lines.append(f"{slot:<9}{roster.names[unit.kind]:<13} {status if unit.alive else 'dead'}\n")
    return "".join(lines)


def draw(
    units: np.ndarray, roster: Roster, cells: np.ndarray, cliffs: np.ndarray | None = None
) -> np.ndarray:
    """Allies are blue and enemies orange. Lines are this step's shots, and green ones its healing.

    Args:
        units: The battle, [U].
        roster: Its unit types and teams.
        cells: Its ground, [height, width].
        cliffs: True for the walls that tall units cross, [height, width].

    Returns:
        The picture, [rows, columns, 3] uint8.
    """
    colours = np.where((cells == WALL)[..., None], ROCK, GROUND).astype(np.uint8)
    if cliffs is not None:
        colours[cliffs] = CLIFF
    canvas = _Canvas(colours)
    for unit in units[units["fired_at"] != NOBODY]:
        canvas.shot(unit, roster.kinds[unit.kind], units[unit.fired_at])
    # Tall units go beneath those that they walk over, and flyers are rings, so that nobody is hidden.
    living = sorted(units[units["alive"]], key=lambda unit: (unit.layer != TALL, unit.layer))
    for unit in living:
        canvas.body(unit, roster.names[unit.kind].partition(" (")[0])
    for unit in living:
        canvas.bars(unit, roster.kinds[unit.kind])
    return np.array(canvas.image.reduce(FINE))


class _Canvas:
    """An enlarged picture of the ground, on which units are drawn at their places."""

    def __init__(self, colours: np.ndarray) -> None:
        height, width = colours.shape[:2]
        self._scale = SIDE_PIXELS // max(height, width) // 2 * 2 * FINE
        size = width * self._scale, height * self._scale
        self.image = Image.fromarray(colours[::-1]).resize(size, Image.Resampling.NEAREST)
        self._pen = ImageDraw.Draw(self.image)
        self._font = ImageFont.load_default(max(7 * FINE, self._scale // 2))

    def _pixel(self, unit: Record) -> tuple[float, float]:
        return unit.x * self._scale, self.image.height - unit.y * self._scale

    def _box(self, unit: Record, radius: float) -> list[float]:
        x, y = self._pixel(unit)
        pixels = radius * self._scale
        return [x - pixels, y - pixels, x + pixels, y + pixels]

    def shot(self, unit: Record, kind: Record, target: Record) -> None:
        """A blast, a shot or a healing beam, and a grey disc at an end that has fallen."""
        colour = ALLY if unit.ally else ENEMY
        ends = [self._pixel(unit), self._pixel(target)]
        if kind.weapon == BLAST:
            self._pen.ellipse(self._box(unit, kind.splash), outline=colour, width=2 * LINE)
        elif kind.weapon == HEAL:
            self._pen.line(ends, HEALTH, 3 * LINE)
        else:
            self._pen.line(ends, colour, LINE)
        for end in (unit, target):
            if not end.alive:
                self._pen.ellipse(self._box(end, end.radius), SPENT)

    def body(self, unit: Record, name: str) -> None:
        """A disc, or for a flyer a ring, with the type's initial."""
        colour = ALLY if unit.ally else ENEMY
        if unit.layer == AIR:
            self._pen.ellipse(self._box(unit, unit.radius), None, colour, width=2 * LINE)
        else:
            self._pen.ellipse(self._box(unit, unit.radius), colour, GROUND, width=LINE // 2)
        ink = colour if unit.layer == AIR else GROUND
        self._pen.text(self._pixel(unit), INITIALS.get(name, name[:1].upper()), ink, self._font, anchor="mm")

    def bars(self, unit: Record, kind: Record) -> None:
        """Health and above it the shield, on the rim of the unit's disc, where they cover no neighbour."""
        left, top, right, _ = self._box(unit, unit.radius)
        width = right - left - 2 * LINE
        left += LINE
        for points, full, colour in ((unit.health, kind.health, HEALTH), (unit.shield, kind.shield, SHIELD)):
            if full:
                self._pen.rectangle([left, top, left + width, top + BAR - 1], SPENT)
            if points:
                self._pen.rectangle([left, top, left + width * points / full, top + BAR - 1], colour)
            top -= BAR
