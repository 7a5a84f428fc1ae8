"""A table, in the formats in which people pass it on. In each, a cell stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | int | float | None

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "×": r"$\times$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class ReportTable:
    """A named table of texts and numbers. A report leaves out one with no rows, and any empty column."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    leads: bool = False
    """Whether it comes before the long table of all runs."""

    @property
    def is_text(self) -> list[bool]:
        """For each column, whether it holds any text, and so is aligned to the left."""
        return [any(isinstance(row[column], str) for row in self.rows) for column in range(len(self.header))]

    @property
    def shown(self) -> list[list[str]]:
        """The rows as text for reading, with fractions rounded to three digits."""
        return [[as_text(cell) for cell in row] for row in self.rows]

    def csv(self) -> str:
        """The table as CSV, with all digits. A text that a spreadsheet would run gets an apostrophe."""
        file = io.StringIO()
        safe = ([f"'{c}" if isinstance(c, str) and re.match(r"\s*[=+\-@]", c) else c for c in row] for row in self.rows)
        csv.writer(file, lineterminator="\n").writerows([self.header, *safe])
        return file.getvalue()

    def markdown(self) -> str:
        """The table in GitHub's Markdown, without its name and caption."""
        rule = ["---" if is_text else "--:" for is_text in self.is_text]
        header, *rows = ([as_markdown_text(cell) for cell in row] for row in [self.header, *self.shown])
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])

    def latex(self) -> str:
        """The table as a LaTeX `tabular`, for the package booktabs."""
        escaped = (["".join(_LATEX.get(c, c) for c in cell) for cell in row] for row in [self.header, *self.shown])
        header, *rows = (" & ".join(row) + r" \\" for row in escaped)
        columns = "".join("l" if is_text else "r" for is_text in self.is_text)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])


def as_markdown_text(text: str) -> str:
    """A text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~#@$!]", r"\\\g<0>", " ".join(text.split()))


def as_text(cell: Cell) -> str:
    """A cell for reading: a fraction has three digits, and thousands have commas."""
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}"
    return f"{cell:,}" if isinstance(cell, int) else " ".join((cell or "").split())
