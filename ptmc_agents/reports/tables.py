"""A table, as CSV, Markdown, LaTeX and HTML. Every string in it stays text."""

import csv
import html
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from ptmc_agents.reports.stats import Estimate

Cell = str | int | float | Estimate  # NaN is a number that does not apply, and infinity is "never"

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, the line break before it would read these as its own.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def text_of(cell: Cell) -> str:
    """Return a cell as a reader sees it.

    Args:
        cell: The cell.
    """
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, Estimate):
        interval = "" if math.isnan(cell.low) else f" [{text_of(cell.low)}, {text_of(cell.high)}]"
        return text_of(cell.value) + interval
    if not math.isfinite(cell):
        return "" if math.isnan(cell) else "never"
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:z,.2f}"


@dataclass
class Table:
    """A table.

    Attributes:
        name: The name of its files.
        header: The name of each column.
        rows: At least one row. The cells of a column are all of one kind.
    """

    name: str
    header: list[str]
    rows: list[list[Cell]]

    def _texts(self, escape: Callable[[str], str]) -> list[list[str]]:
        """Return the header and then the rows, as escaped text."""
        body = [[escape(text_of(cell)) for cell in row] for row in self.rows]
        return [list(map(escape, self.header)), *body]

    def _numeric(self) -> list[bool]:
        return [not isinstance(cell, str) for cell in self.rows[0]]

    def csv(self) -> str:
        """Return it as CSV, with numbers in full and an interval as two more columns."""
        header: list[Cell] = []
        for name, cell in zip(self.header, self.rows[0], strict=True):
            header += [name, f"{name} low", f"{name} high"] if isinstance(cell, Estimate) else [name]
        buffer = io.StringIO()
        for row in (header, *self.rows):
            cells = [part for cell in row for part in (cell if isinstance(cell, Estimate) else [cell])]
            csv.writer(buffer).writerow(map(_for_spreadsheet, cells))
        return buffer.getvalue()

    def markdown(self) -> str:
        """Return it as Markdown."""
        header, *rows = self._texts(lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text))
        rule = ["--:" if numeric else "---" for numeric in self._numeric()]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """Return it as a plain LaTeX tabular, which needs no package."""
        header, *rows = (" & ".join(row) + r" \\" for row in self._texts(_latex))
        columns = "".join("r" if numeric else "l" for numeric in self._numeric())
        rule = r"\hline"
        return "\n".join(
            [rf"\begin{{tabular}}{{{columns}}}", rule, header, rule, *rows, rule, "\\end{tabular}\n"]
        )

    def html(self) -> str:
        """Return it as an HTML table."""
        styles = [' class="number"' if numeric else "" for numeric in self._numeric()]
        lines = []
        for index, row in enumerate(self._texts(html.escape)):
            tag = "td" if index else "th"
            cells = (f"<{tag}{style}>{text}</{tag}>" for style, text in zip(styles, row, strict=True))
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "<table>\n" + "\n".join(lines) + "\n</table>"


def _latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _for_spreadsheet(cell: Cell) -> Cell:
    if isinstance(cell, str):
        text = text_of(cell)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
