"""Drawing. Each function takes numbers and names, and knows nothing of runs."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from ptmc_agents.reports.stats import Estimate

# A `$` in a label is a dollar, and the PDFs have the TrueType fonts that publishers ask for.
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
DPI = 130
MAX_METHODS = 20  # ten colours, solid and dashed
BLUE = "#3b75af"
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


def _wrapped(label: str, width: int = 36) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="...")


def _panels(
    titles: Sequence[str], height: float, beside: float = 0, below: float = 0
) -> tuple[Figure, list[Axes]]:
    """One panel for each title, with room in inches beside and below them."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    width = {1: 6, 2: 4.2, 3: 3.3}[columns]
    figure = Figure((width * columns + beside, height * rows + below), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[divmod(i, columns)]) for i in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title("\n".join(_wrapped(line, 48) for line in title.split("\n")), y=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return figure, panels


def _room_for(labels: Sequence[str]) -> float:
    return 0.07 * min(max(map(len, labels)), 36)


def _row_height(labels: Sequence[str]) -> float:
    return 0.1 + 0.15 * max(_wrapped(label).count("\n") + 1 for label in labels)


def _name_rows(axes: Axes, labels: Sequence[str]) -> None:
    is_first = axes.get_subplotspec().is_first_col()  # type: ignore[union-attr]
    names = [_wrapped(label) for label in labels] if is_first else []
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(labels) - 0.4, -0.6)


class Curve(NamedTuple):
    """One method's line.

    Attributes:
        steps: Where it has a value, [T].
        band: The value and the ends of its interval, [3, T].
        pretraining: The mean steps of its pre-training, or 0 if it has none.
    """

    steps: list[int]
    band: np.ndarray
    pretraining: float


def curves(tasks: dict[str, dict[str, Curve]], metric: str, budget: int, ordered: bool = False) -> Figure:
    """Draw learning curves.

    Args:
        tasks: For each panel's title, its curves by label.
        metric: The name of the vertical axis.
        budget: The last step.
        ordered: Whether to colour the labels along a scale.
    """
    labels = list(dict.fromkeys(label for drawn in tasks.values() for label in drawn))
    colours = [colormaps["tab10"](i % 10) for i in range(len(labels))]
    if ordered:
        colours = list(colormaps["viridis"](np.linspace(0, 0.9, len(labels))))
    styles: dict[str, Any] = {
        label: {"color": colours[i], "linestyle": "--" if i > 9 else "-"} for i, label in enumerate(labels)
    }
    columns = min(len(labels), max(2, int((6 if len(tasks) == 1 else 8.4) / (_room_for(labels) + 0.7))))
    figure, panels = _panels(list(tasks), 3, below=(len(labels) // columns + 1) * _row_height(labels))
    for axes, drawn in zip(panels, tasks.values(), strict=True):
        for label, (steps, (middle, low, high), pretraining) in drawn.items():
            colour = styles[label]["color"]
            axes.plot(steps, middle, marker="." if len(steps) < 3 else "", **styles[label])
            axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
            if pretraining:
                axes.axvline(pretraining, ymax=0.07, color=colour, linewidth=2)
        axes.set(xlim=(0, budget * 1.02), xlabel="steps, pre-training included", ylabel=metric)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.25)
    handles = [Line2D([], [], **styles[label]) for label in labels]
    legend = figure.legend(
        handles, ["x"] * len(labels), loc="outside lower center", ncols=columns, frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(_wrapped(label))  # given directly, one that begins with _ may be hidden
    return figure


def intervals(estimates: dict[str, Estimate], title: str, axis: str) -> Figure:
    """Draw a row for each method, with its estimate and interval.

    Args:
        estimates: The estimates, by label.
        title: The figure's title.
        axis: The name of the horizontal axis.
    """
    labels = list(estimates)
    figure, (axes,) = _panels([title], 0.9 + _row_height(labels) * len(labels), _room_for(labels))
    values, low, high = np.array(list(estimates.values())).T
    axes.hlines(range(len(labels)), low, high, color=PALE, linewidth=9)
    axes.plot(values, range(len(labels)), "o", color=BLUE)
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
    names = [_wrapped(label) for label in labels]
    axes.set_yticks(range(len(labels)), names)
    axes.set_xticks(range(len(labels)), names, rotation=40, ha="right", rotation_mode="anchor")
    return figure


class Arrivals(NamedTuple):
    """When each seed of a method reached a threshold.

    Attributes:
        times: When each seed did, [seeds]. It is infinite for never.
        ends: When each seed's run ended, [seeds].
        pretraining: The part of those times that was pre-training.
    """

    times: np.ndarray
    ends: np.ndarray
    pretraining: float


def arrivals(tasks: dict[str, dict[str, Arrivals]], axis: str) -> Figure:
    """Draw each method's median time to a threshold as a bar, and each of its seeds as a dot.

    Args:
        tasks: For each panel's title, its arrivals by label.
        axis: The name of the horizontal axis.
    """
    labels = list(dict.fromkeys(label for drawn in tasks.values() for label in drawn))
    figure, panels = _panels(list(tasks), 1 + _row_height(labels) * len(labels), _room_for(labels), 0.3)
    for axes, drawn in zip(panels, tasks.values(), strict=True):
        rows = [labels.index(label) for label in drawn]
        medians = np.array([np.median(each.times) for each in drawn.values()])
        shown = np.isfinite(medians)
        axes.barh(rows, np.where(shown, medians, 0), 0.7, color=PALE)
        axes.barh(rows, shown * [each.pretraining for each in drawn.values()], 0.7, color=BLUE)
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
    handles: list[Any] = [Patch(color=PALE, label="median")]
    if any(each.pretraining for drawn in tasks.values() for each in drawn.values()):
        handles.append(Patch(color=BLUE, label="pre-training"))
    for marker, colour, label in (
        (".", "black", "a seed"),
        (">", RED, "a seed that ended without reaching it"),
    ):
        handles.append(Line2D([], [], marker=marker, color=colour, linestyle="", label=label))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def bars(panels: dict[str, dict[str, tuple[float, float]]], axis: str) -> Figure:
    """Draw shares as bars.

    Args:
        panels: For each panel's title, the mean and the standard deviation of each bar, by its name.
        axis: The name of the vertical axis.
    """
    figure, made = _panels(list(panels), 2.4)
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
        row[0].set_ylabel(_wrapped(label, 28))
        for axes in row[len(clouds) :]:
            axes.set_visible(False)
        for axes, cloud in zip(row, clouds, strict=False):
            if by_coverage:
                final = axes.scatter(*clouds[-1].points.T, color="#f28e2b", label="final policy", **dots)
                drawn = axes.scatter(*cloud.points.T, color="#2e9e5b", label="this checkpoint", **dots)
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
