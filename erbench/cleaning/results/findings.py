"""The summary of a run of `clean`, and its HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.cleaning.checks.compiler import LEVELS, Check
from erbench.cleaning.engines.parts import CheckedBatch
from erbench.output.summary import InputSummary
from erbench.tables import Input

_EXAMPLES = 5


class RuleCount(NamedTuple):
    """What one check found in the whole input: its counts of rows, and its first few anomalies."""

    level: str
    rule: str
    column: str
    rejects: bool
    applied: int
    """The rows in its scope: all but those that `when` or an earlier stage leaves out."""
    not_checked: int
    """The rows in its scope where a cell that it needs is missing or unreadable."""
    anomalies: int
    fixed: int
    examples: list[tuple[int, str | None, str | None]]
    """The row, value and suggestion of each of the first anomalies."""


@dataclass(frozen=True)
class Cleaning:
    """The result of `clean`: counts for the input and for each check. The rows themselves are in the folder `out`."""

    input: InputSummary
    rejected: int
    rows_with_anomalies: dict[str, int]
    """For each level, the number of rows with at least one anomaly at that level."""
    rules: list[RuleCount]
    notes: list[str]
    """What was taken from the data where the rules were silent."""
    out: Path

    @property
    def rows(self) -> int:
        """The number of rows that were checked. Empty rows do not count."""
        return self.input.records

    @property
    def clean(self) -> int:
        """The number of rows in clean.csv, which includes those that have only warnings."""
        return self.rows - self.rejected

    @property
    def anomalies(self) -> int:
        """The number of anomalies, warnings included. One row may have several."""
        return sum(rule.anomalies for rule in self.rules)

    @property
    def fixes(self) -> int:
        """The number of cells that were changed, which is 0 without `fix`."""
        return sum(rule.fixed for rule in self.rules)


class RunningCounts:
    """The counts and examples of the batches checked so far, from which a `Cleaning` is made."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self._checks, self._levels = checks, np.array([LEVELS.index(check.level) for check in checks], np.int64)
        names = [(check.level, check.rule, ", ".join(check.columns)) for check in checks]
        self.names = pl.DataFrame(names, dict.fromkeys(("level", "rule", "column"), pl.String), orient="row")
        self.rows = self._empty_rows = self._rejected = 0
        self._counts, self._faulty = np.zeros((len(checks), 4), np.int64), np.zeros(len(LEVELS), np.int64)
        self._examples: list[list[tuple[int, str | None, str | None]]] = [[] for _ in checks]

    def add(self, batch: CheckedBatch) -> None:
        """Count one more batch. Batches must come in the input's order, since rows are numbered as they come."""
        numbers, rows, seen = batch.anomalies["check"].to_numpy(), batch.anomalies["row"].to_numpy(), self._counts[:, 2]
        for number in np.unique(numbers[seen[numbers] < _EXAMPLES]):
            more = batch.anomalies.take(np.flatnonzero(numbers == number)[: _EXAMPLES - seen[number]]).to_pylist()
            self._examples[number] += [(self.rows + one["row"] + 1, one["value"], one["suggestion"]) for one in more]
        listed = (np.bincount(own, minlength=len(seen)) for own in (numbers, batch.fixes["check"].to_numpy()))
        self._counts += np.column_stack([batch.counts, *listed])
        self._faulty += [len(np.unique(rows[self._levels[numbers] == level])) for level in range(len(LEVELS))]
        self.rows += batch.rows
        self._empty_rows += batch.empty_rows
        self._rejected += batch.rejected_rows

    def cleaning(self, opened: Input, notes: list[str], out: Path) -> Cleaning:
        """Return the summary of all the batches that were added."""
        rules = [
            RuleCount._make([*names, check.rejects, *counts, examples])
            for names, check, counts, examples in zip(
                self.names.rows(), self._checks, self._counts.tolist(), self._examples, strict=True
            )
        ]
        reading = "; ".join(dict.fromkeys(table.reading for table in opened.tables if table.reading))
        read = InputSummary(
            opened.name, self.rows, reading, sum(table.lines_above for table in opened.tables), self._empty_rows
        )
        return Cleaning(read, self._rejected, dict(zip(LEVELS, self._faulty.tolist(), strict=True)), rules, notes, out)


def as_html(cleaning: Cleaning) -> str:
    """Return the text of report.html, a page that needs no other file."""
    return render_page("report.html.jinja", found=cleaning)


def render_page(template: str, **values: object) -> str:
    """Fill a Jinja template from `cleaning/pages` with these values, which are escaped as HTML."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("erbench.cleaning", "pages"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"count": "{:,}".format, "of": lambda part, whole: f"{part / whole:.2%}" if whole else ""}
    return pages.get_template(template).render(values)
