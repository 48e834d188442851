"""Drawing. Each function takes numbers and names, and knows nothing of runs."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, MaxNLocator

from ptmc_agents.reports.stats import Estimate

# A `$` in a label is a dollar, and the PDFs have the TrueType fonts that publishers ask for.
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
DPI = 130
MAX_METHODS = 20  # in a figure
_NARROWEST_PANEL = 1.6  # inches
PALE = "#b9d2ea"
RED = "#c23b22"
BY_RETURN = LinearSegmentedColormap.from_list("return", ["#7cc4f0", "#f0509b"])


@dataclass
class Picture:
    """A figure that is not drawn yet.

    Attributes:
        name: The name of its files.
        draw: What draws it.
    """

    name: str
    draw: Callable[[], Figure]

    def render(self) -> dict[str, bytes]:
        """Draw it, and return its files' contents by their endings."""
        figure = self.draw()
        files = {}
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=DPI, metadata=metadata)
            figure.set_layout_engine(None)  # the first has laid it out
            files[kind] = buffer.getvalue()
        return files


def finished(draw: Callable[[], Figure], width: float, formulas: Sequence[str]) -> Figure:
    """Draw a figure as a style file asks.

    Args:
        draw: What draws it.
        width: Its width in inches, or 0 to leave it as it is.
        formulas: The texts in which dollar signs enclose mathematics. In any other they are dollars.
    """
    figure = draw()
    if width:
        figure.set_figwidth(width)
    for text in figure.findobj(Text) if formulas else ():
        if any(formula in text.get_text() for formula in formulas):
            text.set_parse_math(True)
    return figure


def wrapped(label: str, width: int = 36) -> str:
    """Return a name on up to three lines. One that may hold a formula stays on one.

    Args:
        label: The name.
        width: The most characters on a line.
    """
    if label.count("$") > 1:
        return label
    return textwrap.fill(label, width, max_lines=3, placeholder="...")


def make_panels(
    titles: Sequence[str], height: float, beside: float = 0, below: float = 0, width: float = 0
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels. Sizes are in inches.

    Args:
        titles: The title of each panel.
        height: The height of each.
        beside: Room for names beside the panels.
        below: Room for a legend below them.
        width: The width of the figure, or 0 to suit the panels.
    """
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    if width:
        columns = max(1, min(columns, int(width / _NARROWEST_PANEL)))
    rows = math.ceil(len(titles) / columns)
    width = width or {1: 6, 2: 4.2, 3: 3.3}[columns] * columns + beside
    figure = Figure((width, height * rows + below), layout="constrained")
    # A character is about 0.6 em wide, and a panel loses some of its width to the numbers on its axis.
    characters = int((width - beside) / columns * 72 / (0.68 * rcParams["font.size"]))
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[divmod(i, columns)]) for i in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title("\n".join(wrapped(line, max(characters, 16)) for line in title.split("\n")), y=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return figure, panels


def _room_for(labels: Sequence[str]) -> float:
    return 0.07 * min(max(map(len, labels)), 36)


def _row_height(labels: Sequence[str]) -> float:
    return 0.1 + 0.15 * max(wrapped(label).count("\n") + 1 for label in labels)


def _name_rows(axes: Axes, labels: Sequence[str]) -> None:
    is_first = axes.get_subplotspec().is_first_col()  # type: ignore[union-attr]
    names = [wrapped(label) for label in labels] if is_first else []
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def intervals(estimates: dict[str, Estimate], colours: Sequence[str], title: str, axis: str) -> Figure:
    """Draw a row for each method, with its estimate and interval.

    Args:
        estimates: The estimates, by label.
        colours: The colour of each.
        title: The figure's title.
        axis: The name of the horizontal axis.
    """
    labels = list(estimates)
    figure, (axes,) = make_panels([title], 0.9 + _row_height(labels) * len(labels), _room_for(labels))
    values, low, high = np.array(list(estimates.values())).T
    axes.hlines(range(len(labels)), low, high, color=colours, alpha=0.35, linewidth=9)
    axes.scatter(values, range(len(labels)), color=colours, zorder=3)
    axes.set_xlabel(axis)
    _name_rows(axes, labels)
    axes.grid(alpha=0.25, axis="x")
    return figure


def matrix(labels: list[str], chances: np.ndarray, title: str) -> Figure:
    """Draw a probability for each pair of methods.

    Args:
        labels: The M methods.
        chances: [M, M], NaN where there is none.
        title: The figure's title.
    """
    side = 0.6 + max(0.42, _row_height(labels)) * len(labels)
    room = _room_for(labels)
    figure = Figure((max(side + room + 0.5, 5), side + 0.7 * room), layout="constrained")
    axes = figure.add_subplot(title=title)
    axes.imshow(chances, cmap="RdBu", vmin=-0.4, vmax=1.4, aspect="auto")
    for (row, column), chance in np.ndenumerate(chances):
        if not math.isnan(chance):
            axes.text(column, row, f"{chance:.2f}", ha="center", va="center", size=8, in_layout=False)
    names = [wrapped(label) for label in labels]
    axes.set_yticks(range(len(labels)), names)
    axes.set_xticks(range(len(labels)), names, rotation=40, ha="right", rotation_mode="anchor")
    return figure


class Arrivals(NamedTuple):
    """When each seed of a method reached a threshold.

    Attributes:
        times: When each seed did, [seeds]. It is infinite for never.
        ends: When each seed's run ended, [seeds].
        pretraining: The part of those times that was pre-training.
        colour: The method's colour.
    """

    times: np.ndarray
    ends: np.ndarray
    pretraining: float
    colour: str


def arrivals(tasks: dict[str, dict[str, Arrivals]], axis: str, width: float = 0) -> Figure:
    """Draw each method's median time to a threshold as a bar, and each of its seeds as a dot.

    Args:
        tasks: For each panel's title, its arrivals by label.
        axis: The name of the horizontal axis.
        width: The figure's width in inches, or 0 to suit its panels.
    """
    labels = list(dict.fromkeys(label for drawn in tasks.values() for label in drawn))
    figure, panels = make_panels(
        list(tasks), 1 + _row_height(labels) * len(labels), _room_for(labels), 0.3, width
    )
    for axes, drawn in zip(panels, tasks.values(), strict=True):
        rows = [labels.index(label) for label in drawn]
        medians = np.array([np.median(each.times) for each in drawn.values()])
        shown = np.isfinite(medians)
        colours = [each.colour for each in drawn.values()]
        axes.barh(rows, np.where(shown, medians, 0), 0.7, color=colours, alpha=0.35)
        axes.barh(rows, shown * [each.pretraining for each in drawn.values()], 0.7, color=colours)
        times = np.concatenate([each.times for each in drawn.values()])
        ends = np.concatenate([each.ends for each in drawn.values()])
        spread = [np.linspace(-0.35, 0.35, len(each.times) + 2)[1:-1] for each in drawn.values()]
        heights = np.concatenate([row + offsets for row, offsets in zip(rows, spread, strict=True)])
        never = np.isinf(times)
        axes.plot(times[~never], heights[~never], ".", color="black", markersize=4)
        axes.plot(ends[never], heights[never], ">", color=RED, markersize=4)
        axes.set(xlim=(0, ends.max() * 1.04), xlabel=axis)
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if ends.max() > 10 else "{x:g}")
        _name_rows(axes, labels)
    handles: list[Any] = [Patch(color="0.8", label="median")]
    if any(each.pretraining for drawn in tasks.values() for each in drawn.values()):
        handles.append(Patch(color="0.4", label="pre-training"))
    for marker, colour, label in (
        (".", "black", "a seed"),
        (">", RED, "a seed that never did"),
    ):
        handles.append(Line2D([], [], marker=marker, color=colour, linestyle="", label=label))
    columns = 4 if figure.get_figwidth() > 6 else 2
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def bars(panels: dict[str, dict[str, tuple[float, float]]], axis: str) -> Figure:
    """Draw shares as bars.

    Args:
        panels: For each panel's title, the mean and the standard deviation of each bar, by its name.
        axis: The name of the vertical axis.
    """
    figure, made = make_panels(list(panels), 2.4)
    for axes, values in zip(made, panels.values(), strict=True):
        means, deviations = np.array(list(values.values())).reshape(-1, 2).T
        drawn = axes.bar(
            range(len(values)), means, 0.6, yerr=np.nan_to_num(deviations), color=PALE, capsize=3
        )
        axes.bar_label(drawn, fmt="%.2f", label_type="center")
        axes.set_xticks(range(len(values)), list(values))
        axes.set(ylim=(0, 1.05), ylabel=axis)
    return figure


class Cloud(NamedTuple):
    """The states of one checkpoint, in the joint embedding.

    Attributes:
        title: Its step, in words.
        points: [n, 2].
        returns: The normalised return of each point's episode, [n].
        mean_return: The normalised mean over its episodes.
        coverage: The share of the final policy's states that it covers.
    """

    title: str
    points: np.ndarray
    returns: np.ndarray
    mean_return: float
    coverage: float


def states(methods: dict[str, list[Cloud]], task: str, by_coverage: bool) -> Figure:
    """Draw a row of checkpoints for each method.

    Args:
        methods: Each method's clouds, of which the last is its final policy's.
        task: The figure's title.
        by_coverage: Whether to lay each cloud over the final one, in place of colouring it by return.
    """
    columns = max(map(len, methods.values()))
    figure = Figure((2.3 * columns + 1, 2.3 * len(methods) + 0.7), layout="constrained")
    figure.suptitle(task, size=10)
    grid = figure.subplots(len(methods), columns, sharex=True, sharey=True, squeeze=False)
    dots = {"s": 5, "linewidths": 0, "rasterized": True}
    for row, (label, clouds) in zip(grid, methods.items(), strict=True):
        row[0].set_ylabel(wrapped(label, 28))
        for axes in row[len(clouds) :]:
            axes.set_visible(False)
        for axes, cloud in zip(row, clouds, strict=False):
            if by_coverage:
                final = axes.scatter(*clouds[-1].points.T, color="#e69f00", label="final policy", **dots)
                drawn = axes.scatter(*cloud.points.T, color="#0072b2", label="this checkpoint", **dots)
            else:
                drawn = axes.scatter(*cloud.points.T, c=cloud.returns, cmap=BY_RETURN, vmin=0, vmax=1, **dots)
            figure_of = f"coverage {cloud.coverage:.0%}" if by_coverage else f"mean {cloud.mean_return:.2f}"
            axes.set(title=f"{cloud.title}: {figure_of}", xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="0.8")
    if by_coverage:
        figure.legend(
            handles=[drawn, final], loc="outside lower center", ncols=2, frameon=False, markerscale=3
        )
    else:
        figure.colorbar(drawn, ax=grid, label="normalised return of the episode", shrink=0.8)
    return figure
