"""The table of scores as a paper prints it: with booktabs' rules, and narrow enough for the page."""

import math
import re
import textwrap
import warnings
from dataclasses import dataclass

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from typing_extensions import override

from ptmc_agents.reports.stats import Estimate
from ptmc_agents.reports.tables import Best, Cell, Table, Typeset, latex_of, text_of

PAGE_WIDTH = 5.5  # inches, the text of a narrow one-column paper
_POINTS_PER_INCH = 72
_COLUMN_GAP = 12  # points
# The widths of bold type and of small print, relative to that of the text.
_BOLD = 1.15
_SMALL_PRINT = 0.8
_NAME_LINE = 12  # characters, past which a method's name takes more lines
_TITLE_LINE = 22  # and a task's title


@dataclass
class ScoreTable(Table):
    """A table with a name and then estimates in each row.

    In LaTeX an interval is set below its estimate, and columns that do not fit continue in a block below.

    Attributes:
        width: The inches that it may take in LaTeX.
    """

    width: float = PAGE_WIDTH

    @override
    def latex(self) -> str:
        blocks = self._blocks()
        count = max(map(len, blocks))
        lines = [rf"\begin{{tabular}}{{l{'r' * count}}}"]
        for block in blocks:
            lines.append(r"\toprule" if block is blocks[0] else r"\midrule")
            names = [_name(self.header[column], _NAME_LINE) for column in (0, *block)]
            lines += [*_rows(names, at_bottom=True), r"\midrule"]
            for row in self.rows:
                if row is not self.rows[0]:
                    lines.append(r"\addlinespace")
                estimates = [self._estimate(row[column]) for column in block]
                lines += _rows([_name(row[0], _TITLE_LINE), *estimates])
        return "\n".join([*lines, r"\bottomrule", "\\end{tabular}\n"])

    def _blocks(self) -> list[list[int]]:
        """Return the columns of each block, for the fewest blocks that fit."""
        widths = [self._column_width(column) for column in range(len(self.header))]
        columns = range(1, len(self.header))
        for count in range(1, len(columns) + 1):
            size = math.ceil(len(columns) / count)
            shared = [max(widths[1 + place :: size]) for place in range(size)]  # by every block
            if widths[0] + sum(shared) <= self.width * _POINTS_PER_INCH:
                break
        return [list(columns[start : start + size]) for start in range(0, len(columns), size)]

    def _column_width(self, column: int) -> float:
        widths = [_width(line) for line in _lines(self.header[column], _NAME_LINE)]
        for row in self.rows:
            if column == 0:
                widths += [_width(line) for line in _lines(row[0], _TITLE_LINE)]
            else:
                value, interval = self._parts(row[column])
                widths += [_BOLD * _width(value), _SMALL_PRINT * _width(interval)]
        return max(widths) + _COLUMN_GAP

    def _parts(self, cell: Cell) -> tuple[str, str]:
        """Return a cell's value and its interval, which may be empty."""
        if not isinstance(cell, Estimate):
            return text_of(cell, self.number_format), ""
        value, low, high = (text_of(number, self.number_format) for number in cell)
        return value, f"[{low}, {high}]" if low else ""

    def _estimate(self, cell: Cell) -> list[str]:
        value, interval = (part.replace("-", "$-$") for part in self._parts(cell))
        lines = [rf"\textbf{{{value}}}" if isinstance(cell, Best) else value]
        return [*lines, rf"{{\scriptsize {interval}}}"] if interval else lines


def _width(text: str) -> float:
    """Return about how many points a line takes in 10-point Computer Modern, which Matplotlib carries."""
    font = FontProperties(family="cmr10", size=10, math_fontfamily="cm")
    is_formula = isinstance(text, Typeset) and "$" in text
    # The font has no other letters, and a hyphen may be a minus sign.
    measured = text if is_formula else re.sub(r"[^ -~]|-(?=\d)", "N", text)
    with warnings.catch_warnings(action="ignore"):
        return text_to_path.get_text_width_height_descent(measured, font, is_formula)[0]


def _lines(name: Cell, width: int) -> list[str]:
    """Break a name at its spaces and hyphens. One with a formula stays whole."""
    if isinstance(name, Typeset) and "$" in name:
        return [name]
    return textwrap.wrap(text_of(name), width, break_long_words=False) or [""]


def _name(name: Cell, width: int) -> list[str]:
    return [latex_of(line) for line in _lines(name, width)]


def _rows(cells: list[list[str]], at_bottom: bool = False) -> list[str]:
    """Return the rows of the tabular that hold some cells of several lines each."""
    height = max(map(len, cells))
    padded = []
    for lines in cells:
        blanks = [""] * (height - len(lines))
        padded.append(blanks + lines if at_bottom else lines + blanks)
    return [" & ".join(row) + r" \\" for row in zip(*padded, strict=True)]
