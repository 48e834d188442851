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
TWO_DECIMALS = "z,.2f"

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


class Typeset(str):
    """A name from a style file. What it has between dollar signs is mathematics, and stays so in LaTeX."""


class Best(Estimate):
    """The best estimate of its row, which is shown in bold."""


def text_of(cell: Cell, number_format: str = TWO_DECIMALS) -> str:
    """Return a cell as a reader sees it.

    Args:
        cell: The cell.
        number_format: How to write a number that is not whole.
    """
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, Estimate):
        value, low, high = (text_of(number, number_format) for number in cell)
        return f"{value} [{low}, {high}]" if low else value
    if not math.isfinite(cell):
        return "" if math.isnan(cell) else "never"
    return f"{cell:,}" if isinstance(cell, int) else format(cell, number_format)


@dataclass
class Table:
    """A table.

    Attributes:
        name: The name of its files.
        header: The name of each column.
        rows: The rows, of which only CSV may have none. The cells of a column are all of one kind.
        number_format: How numbers that are not whole are shown. CSV has them in full.
    """

    name: str
    header: list[str]
    rows: list[list[Cell]]
    number_format: str = TWO_DECIMALS

    def _texts(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        """Return the header and then the rows, as escaped text. `bold` has %s where the text goes."""

        def written(cell: Cell) -> str:
            text = escape(cell if isinstance(cell, Typeset) else text_of(cell, self.number_format))
            return bold % text if isinstance(cell, Best) else text

        return [list(map(written, self.header)), *(list(map(written, row)) for row in self.rows)]

    def _numeric(self) -> list[bool]:
        return [not isinstance(cell, str) for cell in self.rows[0]]

    def csv(self) -> str:
        """Return it as CSV, with numbers in full and an interval as two more columns."""
        header: list[Cell] = []
        for name, cell in zip(self.header, self.rows[0] if self.rows else self.header, strict=True):
            header += [name, f"{name} low", f"{name} high"] if isinstance(cell, Estimate) else [name]
        buffer = io.StringIO()
        for row in (header, *self.rows):
            cells = [part for cell in row for part in (cell if isinstance(cell, Estimate) else [cell])]
            csv.writer(buffer).writerow(map(_for_spreadsheet, cells))
        return buffer.getvalue()

    def markdown(self) -> str:
        """Return it as Markdown."""
        header, *rows = self._texts(lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text), "**%s**")
        rule = ["--:" if numeric else "---" for numeric in self._numeric()]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """Return it as a LaTeX tabular, which needs no package."""
        header, *rows = (" & ".join(row) + r" \\" for row in self._texts(latex_of, r"\textbf{%s}"))
        columns = "".join("r" if numeric else "l" for numeric in self._numeric())
        rule = r"\hline"
        return "\n".join(
            [rf"\begin{{tabular}}{{{columns}}}", rule, header, rule, *rows, rule, "\\end{tabular}\n"]
        )

    def html(self) -> str:
        """Return it as an HTML table."""
        styles = [' class="number"' if numeric else "" for numeric in self._numeric()]
        lines = []
        for index, row in enumerate(self._texts(html.escape, "<b>%s</b>")):
            tag = "td" if index else "th"
            cells = (f"<{tag}{style}>{text}</{tag}>" for style, text in zip(styles, row, strict=True))
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "<table>\n" + "\n".join(lines) + "\n</table>"


def latex_of(text: str) -> str:
    """Return a text as LaTeX that prints it.

    Args:
        text: Any text. Only a `Typeset` keeps its formulas.
    """
    # Splitting puts the formulas at the odd places.
    pieces = re.split(r"((?<!\\)\$.+?(?<!\\)\$)", text) if isinstance(text, Typeset) else [text]
    escapes = str.maketrans(_LATEX)
    return "".join(piece if index % 2 else piece.translate(escapes) for index, piece in enumerate(pieces))


def _for_spreadsheet(cell: Cell) -> Cell:
    if isinstance(cell, str):
        text = text_of(cell)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
