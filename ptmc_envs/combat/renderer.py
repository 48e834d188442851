"""Pictures and text of one battle, with north at the top."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ptmc_envs.combat.roster import Roster
from ptmc_envs.combat.terrain import WALL
from ptmc_envs.combat.world import AIR, BLAST, HEAL, NOBODY, Record

SIDE_PIXELS = 512
GROUND, ROCK = (246, 244, 238), (98, 101, 108)
ALLY, ENEMY = (0, 94, 170), (204, 85, 0)
HEALTH, SHIELD, SPENT = (0, 148, 105), (86, 180, 233), (200, 200, 196)
BAR_PIXELS = 2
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
    scale = SIDE_PIXELS // max(cells.shape) // 2 * 2
    ground = np.where((cells == WALL)[::-1, :, None], ROCK, GROUND).astype(np.uint8)
    image = Image.fromarray(ground.repeat(scale, axis=0).repeat(scale, axis=1))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(8, round(0.6 * scale)))

    def pixel(unit: Record) -> tuple[float, float]:
        return unit.x * scale, image.height - unit.y * scale

    def box(unit: Record, radius: float) -> list[float]:
        x, y = pixel(unit)
        return [x - radius * scale, y - radius * scale, x + radius * scale, y + radius * scale]

    for unit in units[units["fired_at"] != NOBODY]:
        kind, colour = roster.kinds[unit.kind], ALLY if unit.ally else ENEMY
        if kind.weapon == BLAST:
            pen.ellipse(box(unit, kind.splash), outline=colour, width=2)
        else:
            heals = kind.weapon == HEAL
            pen.line(
                [pixel(unit), pixel(units[unit.fired_at])], HEALTH if heals else colour, 1 + 2 * int(heals)
            )
    living = sorted(units[units["alive"]], key=lambda unit: unit.layer)
    for unit in living:
        name, colour = roster.names[unit.kind], ALLY if unit.ally else ENEMY
        fill, ink = (None, colour) if unit.layer == AIR else (colour, GROUND)
        pen.ellipse(box(unit, unit.radius), fill, colour, width=2)
        pen.text(pixel(unit), INITIALS.get(name, name[:1].upper()), ink, font, anchor="mm")
    for unit in living:
        (x, y), radius, kind = pixel(unit), unit.radius * scale, roster.kinds[unit.kind]
        bars = (unit.health, kind.health, HEALTH), (unit.shield, kind.shield, SHIELD)
        for row, (points, full, colour) in enumerate(bars, 1):
            top = y - radius - row * (BAR_PIXELS + 1)
            for share, shade in ((1, SPENT), (points / full, colour)) if full else ():
                if share:
                    pen.rectangle(
                        [x - radius, top, x + radius * (2 * share - 1), top + BAR_PIXELS - 1], shade
                    )
    return np.array(image)
