"""Each method's colour, line and marker. They follow from its label, so no other method affects them."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from matplotlib import colormaps
from matplotlib.colors import to_hex

# Okabe and Ito's palette for colour-blind readers, with grey for its yellow, which is faint on white.
_BLUE = "#0072b2"
_VERMILION = "#d55e00"
_GREEN = "#009e73"
_SKY = "#56b4e9"
_ORANGE = "#e69f00"
_PURPLE = "#cc79a7"
_BLACK = "#000000"
_GREY = "#999999"
PALETTE = (_BLUE, _VERMILION, _GREEN, _SKY, _ORANGE, _PURPLE, _BLACK, _GREY)
LINES = ("solid", "dashed", "dashdot", "dotted")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
_ALPHA = re.compile(r".* alpha_tac=(\d+(\.\d+)?(e-\d+)?)")
_LOWEST_ALPHA_EXPONENT = -6


class Look(NamedTuple):
    """How a method's curves are drawn.

    Attributes:
        colour: As Matplotlib names it.
        line: One of `LINES`.
        marker: One of `MARKERS`, or nothing.
    """

    colour: str
    line: str
    marker: str = ""


# Only these have no marker, so no other label can look like one of them.
_BUILT_IN = {
    "mappo": Look(_BLUE, "solid"),
    "ptmc-mappo": Look(_VERMILION, "solid"),
    "ptmc-mappo-plus": Look(_GREEN, "solid"),
    "ippo": Look(_GREY, "solid"),
    "mat": Look(_BLACK, "solid"),
    "happo": Look(_ORANGE, "solid"),
    "coma": Look(_PURPLE, "solid"),
    "qmix": Look(_SKY, "dashed"),
    "ptmc-qmix": Look(_ORANGE, "dashed"),
    "ptmc-qmix-plus": Look(_PURPLE, "dashed"),
    "iql": Look(_BLACK, "dashed"),
    "vdn": Look(_GREEN, "dashed"),
    "qplex": Look(_BLUE, "dashdot"),
    "gomarl": Look(_GREEN, "dashdot"),
    "air": Look(_GREY, "dashdot"),
    "cds": Look(_VERMILION, "dotted"),
    "maven": Look(_BLACK, "dotted"),
    "eoi": Look(_PURPLE, "dotted"),
}
_OTHERS = [Look(colour, line, marker) for marker, line, colour in itertools.product(MARKERS, LINES, PALETTE)]


def default_looks(labels: Iterable[str]) -> dict[str, Look]:
    """Return each method's look. If two would look exactly alike, the later in the alphabet gives way.

    Args:
        labels: The methods' labels.
    """
    looks: dict[str, Look] = {}
    taken: set[Look] = set()
    for label in sorted(set(labels)):
        start = int.from_bytes(hashlib.sha256(label.encode(errors="replace")).digest()) % len(_OTHERS)
        choices = _OTHERS[start:] + _OTHERS[:start]
        if label in _BUILT_IN:
            choices = [_BUILT_IN[label]]
        elif (match := _ALPHA.fullmatch(label)) and float(match[1]) > 0:
            choices = [look._replace(colour=_by_alpha(float(match[1]))) for look in choices]
        looks[label] = next((look for look in choices if look not in taken), choices[0])
        taken.add(looks[label])
    return looks


def _by_alpha(alpha: float) -> str:
    """A grid over the constraint's weight runs along one scale, from 1e-6 to 1."""
    share = 1 - math.log10(alpha) / _LOWEST_ALPHA_EXPONENT
    return to_hex(colormaps["viridis"](0.9 * min(max(share, 0.0), 1.0)))
