"""Figures with a line for each method: learning curves and performance profiles."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from ptmc_agents.reports.figures import make_panels, wrapped
from ptmc_agents.reports.looks import Look

_MARKERS_PER_LINE = 6
_POINTS_PER_INCH = 72
_MARGIN_EMS = 5  # of a panel's height, for its title and its horizontal axis
_NARROW_PANEL_EMS = 20  # below which the name of the axis needs two lines


class Curve(NamedTuple):
    """One method's line.

    Attributes:
        x: Where it has a value, [T].
        band: The value and the ends of its interval, [3, T].
        look: How it is drawn.
        pretraining: The mean steps of its pre-training, or 0 if it has none.
    """

    x: Sequence[float]
    band: np.ndarray
    look: Look
    pretraining: float = 0


class Size(NamedTuple):
    """How large a figure is, in inches.

    Attributes:
        width: Of the whole figure, or 0 to suit its panels.
        panel_height: Of each row of panels.
    """

    width: float
    panel_height: float


def over_steps(panels: dict[str, dict[str, Curve]], axis: str, budget: int, size: Size) -> Figure:
    """Draw curves against steps.

    Args:
        panels: For each panel's title, its curves by name.
        axis: The name of the vertical axis.
        budget: The last step.
        size: The figure's size.
    """
    figure, all_axes = _figure(panels, size)
    columns = all_axes[0].get_gridspec().ncols  # type: ignore[union-attr]
    is_narrow = figure.get_figwidth() / columns * _POINTS_PER_INCH < _NARROW_PANEL_EMS * rcParams["font.size"]
    with_pretraining = "steps,\npre-training included" if is_narrow else "steps, pre-training included"
    axis = _upright(axis, size)
    for axes, curves in zip(all_axes, panels.values(), strict=True):
        pretrained = [curve for curve in curves.values() if curve.pretraining]
        for curve in pretrained:
            axes.axvline(curve.pretraining, ymax=0.07, color=curve.look.colour, linewidth=2)
        name = with_pretraining if pretrained else "steps"
        axes.set(xlim=(0, budget * 1.02), xlabel=name, ylabel=axis)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def profiles(curves: dict[str, Curve], title: str, axis: str, size: Size) -> Figure:
    """Draw the share of each method's runs that end above each score.

    Args:
        curves: The curves, by name.
        title: The figure's title.
        axis: The name of the horizontal axis.
        size: The figure's size.
    """
    figure, (axes,) = _figure({title: curves}, size)
    axes.set(xlabel=axis, ylabel=_upright("share of runs above it", size), ylim=(-0.03, 1.03))
    return figure


def _upright(name: str, size: Size) -> str:
    """Return the name of a vertical axis on as many lines as a panel's height needs."""
    ems = size.panel_height * _POINTS_PER_INCH / rcParams["font.size"] - _MARGIN_EMS
    return wrapped(name, max(int(ems / 0.55), 12))


def _figure(panels: dict[str, dict[str, Curve]], size: Size) -> tuple[Figure, list[Axes]]:
    figure, all_axes = make_panels(list(panels), size.panel_height, width=size.width)
    looks: dict[str, Look] = {}
    for axes, curves in zip(all_axes, panels.values(), strict=True):
        for name, curve in curves.items():
            looks[name] = curve.look
            _draw(axes, curve)
        axes.grid(alpha=0.25)
    _add_legend(figure, looks)
    return figure, all_axes


def _draw(axes: Axes, curve: Curve) -> None:
    middle, low, high = curve.band
    keywords = _keywords(curve.look)
    if len(curve.x) < 3:
        keywords["marker"] = curve.look.marker or "."
    axes.plot(curve.x, middle, markevery=max(1, len(curve.x) // _MARKERS_PER_LINE), **keywords)
    axes.fill_between(curve.x, low, high, color=curve.look.colour, alpha=0.15, linewidth=0)


def _keywords(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "linestyle": look.line, "marker": look.marker, "markersize": 4}


def _add_legend(figure: Figure, looks: dict[str, Look]) -> None:
    """Put a legend below the panels, in as many columns as fit, and make the figure taller by it."""
    handles = [Line2D([], [], **_keywords(look)) for look in looks.values()]
    em = rcParams["font.size"] / _POINTS_PER_INCH  # in inches
    names = [wrapped(name) for name in looks]
    longest = max(len(line) for name in names for line in name.split("\n"))
    fitting = max(1, int(figure.get_figwidth() / ((0.55 * longest + 5.5) * em)))
    rows = math.ceil(len(names) / fitting)
    columns = math.ceil(len(names) / rows)
    legend = figure.legend(
        handles,
        ["x"] * len(names),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=2.8,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given directly, one that begins with _ may be hidden
    lines_per_row = max(name.count("\n") + 1 for name in names)
    figure.set_figheight(figure.get_figheight() + (rows * (1.2 * lines_per_row + 0.4) + 1) * em)
