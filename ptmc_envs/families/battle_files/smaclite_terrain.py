"""SMAClite's terrain. Its rows run from the south, and ours from the north."""

from collections.abc import Callable, Mapping
from typing import Any

from ptmc_envs import schema
from ptmc_envs.families.combat.terrain import MAX_SIDE, MIN_SIDE
from ptmc_envs.schema import InputError

_CELLS = {"_": ".", "X": "#", "C": "^"}
_PRESET_SIDE = 32


def _corridor(x: int, y: int) -> bool:
    if y <= 12:
        return y >= 1 and 1 + (y in (1, 12)) <= x <= max(12, 13 * (y <= 2), y + 2)
    if y <= 17:
        return min(y - 2, 13, 29 - y) <= x <= y + 12
    return y <= 30 and max(11, y - 10) <= x <= min(30, 59 - y)


def _ravine(x: int, y: int) -> bool:
    from_edge = min(x, 31 - x)
    return 6 <= y <= 19 and from_edge >= max(9 - y, y - 16) and (y != 12 or from_edge <= 3)


# Whether each cell of a preset is ground.
_PRESETS: dict[str, Callable[[int, int], bool]] = {
    "SIMPLE": lambda x, y: 8 <= y <= 23,
    "NARROW": lambda x, y: 8 <= y <= 23 and (x not in (14, 15) or y in (15, 16)),
    "ALL_GREEN": lambda x, y: 3 <= x <= 28 and 3 <= y <= 28,
    "OCTAGON": lambda x, y: 5 <= x <= 26 and 5 <= y <= 26 and abs(x - 15.5) + abs(y - 15.5) <= 16,
    "PENTAGON": lambda x, y: 7 <= y <= 24 and abs(x - 13.5) <= min(6.5, y - 1.5, 25.5 - y),
    "RAVINE": _ravine,
    "CORRIDOR": _corridor,
}


def read_rows(
    preset: str | None, typed: list[Any] | None, width: int | None, height: int | None
) -> list[str]:
    """A scenario's rows from south to north, in our characters.

    Args:
        preset: Its `terrain_preset`, if any.
        typed: Its `terrain`, if any. Each row is a text or a list of cells.
        width: What it says that their length is, if it does.
        height: What it says that their number is, if it does.
    """
    if preset is not None and typed is None:
        rows = _preset_rows(preset)
    elif typed and preset is None:
        rows = [_typed_row(number, row) for number, row in enumerate(typed, 1)]
    else:
        raise InputError("give either 'terrain_preset' or the rows of 'terrain'")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(f"row {number} of 'terrain' has {len(row)} cells, and row 1 has {len(rows[0])}")
    for name, stated, counted in (("width", width, len(rows[0])), ("height", height, len(rows))):
        if stated not in (None, counted):
            raise InputError(f"'{name}' is {stated}, but the terrain's is {counted}")
        schema.check(f"the terrain's {name}", counted, int, MIN_SIDE, MAX_SIDE)
    return rows


def _preset_rows(preset: str) -> list[str]:
    name = preset.strip().upper()
    if name == "CHECKERBOARD":
        raise InputError("'terrain_preset' CHECKERBOARD has no counterpart: its cells touch only by corners")
    if name not in _PRESETS:
        raise schema.unknown("terrain_preset", preset, _PRESETS)
    sides = range(_PRESET_SIDE)
    return ["".join("." if _PRESETS[name](x, y) else "#" for x in sides) for y in sides]


def _typed_row(number: int, row: Any) -> str:
    cells = row.strip() if isinstance(row, str) else schema.check(f"row {number} of terrain", row, list)
    for cell in cells:
        if str(cell).upper() not in _CELLS:
            raise InputError(f"'terrain' may hold only '_', 'X' and 'C', and row {number} has {cell!r}")
    return "".join(_CELLS[cell.upper()] for cell in cells)


def as_text(rows: list[str], points: Mapping[str, list[float]]) -> str:
    """Our `terrain` for these rows. Cells that no unit could reach become walls.

    Args:
        rows: The result of `read_rows`.
        points: The [x, y] of each group and of the enemies' goal, by what messages call it.
    """
    cells = {(x, y): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}
    places = {name: (int(x // 1), int(y // 1)) for name, (x, y) in points.items()}
    first = next(iter(places.values()))
    ground = _region({place for place, cell in cells.items() if cell == "."}, first)
    for name, place in places.items():
        if cells.get(place) != ".":
            raise InputError(f"{name} is at {points[name]}, which is not on the ground of the terrain")
        if place not in ground:
            raise InputError(f"the terrain has no way on the ground from group 1 to {name}")
    kept = _region(ground | {place for place, cell in cells.items() if cell == "^"}, first)
    lines = [
        "".join(cell if (x, y) in kept else "#" for x, cell in enumerate(row)) for y, row in enumerate(rows)
    ]
    return "\n".join(reversed(lines))


def _region(walkable: set[tuple[int, int]], start: tuple[int, int]) -> set[tuple[int, int]]:
    reached = set()
    waiting = [start]
    while waiting:
        x, y = waiting.pop()
        if (x, y) in walkable and (x, y) not in reached:
            reached.add((x, y))
            waiting += [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
    return reached
