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
class Table:
    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    @property
    def is_text(self) -> list[bool]:
        """For each column."""
        return [any(isinstance(row[column], str) for row in self.rows) for column in range(len(self.header))]

    @property
    def shown(self) -> list[list[str]]:
        return [[_shown(cell) for cell in row] for row in self.rows]

    def csv(self) -> str:
        """Numbers keep their digits. A text that a spreadsheet would run gets an apostrophe."""
        file = io.StringIO()
        safe = ([f"'{c}" if isinstance(c, str) and re.match(r"\s*[=+\-@]", c) else c for c in row] for row in self.rows)
        csv.writer(file, lineterminator="\n").writerows([self.header, *safe])
        return file.getvalue()

    def markdown(self) -> str:
        rule = ["---" if is_text else "--:" for is_text in self.is_text]
        header, *rows = ([as_markdown_text(cell) for cell in row] for row in [self.header, *self.shown])
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])

    def latex(self) -> str:
        """For the package booktabs."""
        escaped = (["".join(_LATEX.get(c, c) for c in cell) for cell in row] for row in [self.header, *self.shown])
        header, *rows = (" & ".join(row) + r" \\" for row in escaped)
        columns = "".join("l" if is_text else "r" for is_text in self.is_text)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])


def as_markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@$!]", r"\\\g<0>", " ".join(text.split()))


def _shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}"
    return f"{cell:,}" if isinstance(cell, int) else " ".join((cell or "").split())
