"""Pictures and text of one battle, with north at the top."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ptmc_envs.families.combat.roster import Roster
from ptmc_envs.families.combat.terrain import WALL
from ptmc_envs.families.combat.world import AIR, BLAST, HEAL, NOBODY, TALL, Record

SIDE_PIXELS = 640
FINE = 2  # drawn this many times larger and then reduced, for smooth edges
GROUND, ROCK = (246, 244, 238), (98, 101, 108)
ALLY, ENEMY = (0, 94, 170), (204, 85, 0)
HEALTH, SHIELD, SPENT = (0, 148, 105), (86, 180, 233), (200, 200, 196)
LINE, BAR = FINE, 2 * FINE  # thicknesses
INITIALS = {"marauder": "R", "medivac": "+", "zergling": "L", "spine_crawler": "C"}


def describe(units: np.ndarray, roster: Roster) -> str:
    lines = []
    for i, unit in enumerate(units):
        slot = f"ally {i}" if i < roster.n_allies else f"enemy {i - roster.n_allies}"
        status = f"at ({unit.x:5.2f}, {unit.y:5.2f})  health {unit.health:5.1f}  shield {unit.shield:5.1f}"
        lines.append(f"{slot:<9}{roster.names[unit.kind]:<14}{status if unit.alive else 'dead'}\n")
    return "".join(lines)


def draw(units: np.ndarray, roster: Roster, cells: np.ndarray) -> np.ndarray:
    """Allies are blue and enemies orange. Lines are this step's shots, and green ones its healing."""
    scale = SIDE_PIXELS // max(cells.shape) // 2 * 2 * FINE
    ground = Image.fromarray(np.where((cells == WALL)[::-1, :, None], ROCK, GROUND).astype(np.uint8))
    image = ground.resize((ground.width * scale, ground.height * scale), Image.Resampling.NEAREST)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(7 * FINE, scale // 2))

    def pixel(unit: Record) -> tuple[float, float]:
        return unit.x * scale, image.height - unit.y * scale

    def box(unit: Record, radius: float) -> list[float]:
        x, y = pixel(unit)
        return [x - radius * scale, y - radius * scale, x + radius * scale, y + radius * scale]

    for unit in units[units["fired_at"] != NOBODY]:
        kind, target, colour = roster.kinds[unit.kind], units[unit.fired_at], ALLY if unit.ally else ENEMY
        if kind.weapon == BLAST:
            pen.ellipse(box(unit, kind.splash), outline=colour, width=2 * LINE)
        elif kind.weapon == HEAL:
            pen.line([pixel(unit), pixel(target)], HEALTH, 3 * LINE)
        else:
            pen.line([pixel(unit), pixel(target)], colour, LINE)
        for end in (unit, target):
            if not end.alive:
                pen.ellipse(box(end, end.radius), SPENT)
    # Tall units go beneath those that they walk over, and flyers are rings, so that nobody is hidden.
    living = sorted(units[units["alive"]], key=lambda unit: (unit.layer != TALL, unit.layer))
    for unit in living:
        name, colour = roster.names[unit.kind], ALLY if unit.ally else ENEMY
        if unit.layer == AIR:
            pen.ellipse(box(unit, unit.radius), None, colour, width=2 * LINE)
        else:
            pen.ellipse(box(unit, unit.radius), colour, GROUND, width=LINE // 2)
        ink = colour if unit.layer == AIR else GROUND
        pen.text(pixel(unit), INITIALS.get(name, name[:1].upper()), ink, font, anchor="mm")
    for unit in living:
        _draw_bars(pen, box(unit, unit.radius), unit, roster.kinds[unit.kind])
    return np.array(image.reduce(FINE))


def _draw_bars(pen: ImageDraw.ImageDraw, box: list[float], unit: Record, kind: Record) -> None:
    """Health and above it the shield, on the rim of the unit's disc, where they cover no neighbour."""
    left, top, width = box[0] + LINE, box[1], box[2] - box[0] - 2 * LINE
    for points, full, colour in ((unit.health, kind.health, HEALTH), (unit.shield, kind.shield, SHIELD)):
        if full:
            pen.rectangle([left, top, left + width, top + BAR - 1], SPENT)
        if points:
            pen.rectangle([left, top, left + width * points / full, top + BAR - 1], colour)
        top -= BAR
