"""A table, in the formats in which people pass it on. In each, a cell stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from erbench.experiments.report.latex_tables import tabulars

COLUMN_INCHES = 3.3
"""The width of a column in a paper that has two."""


@dataclass(frozen=True)
class Mean:
    """A cell that shows the mean of some repeats' scores, with their standard deviation if they differ."""

    values: Sequence[float]
    is_best: bool = False
    """Whether it is in bold."""

    @property
    def value(self) -> float:
        """The mean."""
        return mean(self.values)

    @property
    def deviation(self) -> float | None:
        """The sample's standard deviation, or None if all the values are equal."""
        return stdev(self.values) if len(set(self.values)) > 1 else None


Cell = str | int | float | Mean | None


@dataclass(frozen=True)
class ReportTable:
    """A named table of texts and numbers. A report leaves out one with no rows, and any empty column."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    leads: bool = False
    """Whether it comes before the long table of all runs."""

    @classmethod
    def of(cls, name: str, rows: Sequence[Mapping[str, Cell]], caption: str = "", leads: bool = False) -> "ReportTable":
        """A table of rows that each have their cells by heading, all in one order."""
        return cls(name, [*rows[0]] if rows else [], [[*row.values()] for row in rows], caption, leads)

    @property
    def is_text(self) -> list[bool]:
        """For each column, whether it holds no number, and so is aligned to the left."""
        return [all(isinstance(row[n], str | None) for row in self.rows) for n in range(len(self.header))]

    @property
    def shown(self) -> list[list[tuple[str, bool]]]:
        """Each cell as text for reading, and whether it is in bold."""
        return [[(as_text(cell), isinstance(cell, Mean) and cell.is_best) for cell in row] for row in self.rows]

    def csv(self) -> str:
        """The table as CSV, with all digits. The deviations of a column's means follow it, in a column of their own."""
        columns: list[list[Cell]] = []
        for name, *cells in zip(self.header, *self.rows, strict=True):
            columns.append([name, *(cell.value if isinstance(cell, Mean) else cell for cell in cells)])
            if any(deviations := [cell.deviation if isinstance(cell, Mean) else None for cell in cells]):
                columns.append([f"{name}: standard deviation", *deviations])
        file = io.StringIO()
        csv.writer(file, lineterminator="\n").writerows(map(_no_formula, row) for row in zip(*columns, strict=True))
        return file.getvalue()

    def markdown(self) -> str:
        """The table in GitHub's Markdown, without its name and caption."""
        rule = ["---" if is_text else "--:" for is_text in self.is_text]
        rows = ([f"**{text}**" if is_bold else as_markdown_text(text) for text, is_bold in row] for row in self.shown)
        return "".join(f"| {' | '.join(row)} |\n" for row in [[*map(as_markdown_text, self.header)], rule, *rows])

    def latex(self, inches: float = COLUMN_INCHES) -> str:
        """The table for LaTeX with the package booktabs, at most so wide if it can be, and else as wide as a page."""
        return tabulars(self.header, self.shown, self.is_text, inches, f"{self.name}. {self.caption}")


def _no_formula(cell: Cell) -> Cell:
    """A text that a spreadsheet would run gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell


def as_markdown_text(text: str) -> str:
    """A text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~#@$!]", r"\\\g<0>", " ".join(text.split()))


def as_text(cell: Cell) -> str:
    """A cell for reading: a fraction has three digits, a `Mean` three decimals, and thousands have commas."""
    if isinstance(cell, Mean):
        return f"{cell.value:.3f} ± {cell.deviation:.3f}" if cell.deviation else f"{cell.value:.3f}"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 99.95 else f"{cell:#.3g}"
    return f"{cell:,}" if isinstance(cell, int) else " ".join((cell or "").split())
