"""The summary of a run of `clean`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.cleaning.checks.compiler import LEVELS, RuleSet
from erbench.cleaning.engines.parts import OUTCOMES, CheckedBatch
from erbench.core.kernels import Counts
from erbench.output.summary import InputSummary
from erbench.runtimes.tasks import Task
from erbench.tables import Input

_EXAMPLES = 5


class Example(NamedTuple):
    """One anomaly or fix, with the columns of anomalies.csv that a report shows."""

    row: int
    value: str | None
    suggestion: str | None
    """For a fix, the new value."""
    file_row: int
    key: str | None
    file: str | None
    problem: str | None = None
    """None for a fix."""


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
    """The cells that were changed by its suggestions."""
    left: int
    """Its anomalies that no fix did away with, be it its own or another check's."""
    examples: list[Example]
    """The first of the anomalies that are left."""
    changes: list[Example]
    """The first of its fixes."""
    compares_rows: bool = False
    """Whether a row's verdict depends on other rows."""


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
    out: Path | str
    """A folder's path, or its URI."""
    key: list[str]
    """The columns by which a row's record is named."""
    conventions: list[str]
    """Those of the `notes` that say how a column's numbers or dates were read."""
    tasks: Sequence[Task] = field(default=(), compare=False)
    """The tasks of the jobs, if it ran on a cluster."""

    @property
    def rows(self) -> int:
        """The number of rows that were checked. Empty rows do not count."""
        return self.input.records

    @property
    def clean(self) -> int:
        """The number of rows in clean.csv, which includes those that have only warnings."""
        return self.rows - self.rejected

    @cached_property
    def anomalies(self) -> int:
        """The number of anomalies, warnings included. One row may have several."""
        return sum(rule.anomalies for rule in self.rules)

    @cached_property
    def left(self) -> int:
        """The number of anomalies that no fix did away with, warnings included."""
        return sum(rule.left for rule in self.rules)

    @cached_property
    def warnings(self) -> int:
        """The number of anomalies that are left and only warn."""
        return sum(rule.left for rule in self.rules if not rule.rejects)

    @cached_property
    def fixes(self) -> int:
        """The number of cells that were changed, which is 0 without `fix`."""
        return sum(rule.fixed for rule in self.rules)


class RunningCounts:
    """The counts and examples of the batches checked so far, from which a `Cleaning` is made.

    The first of them follows `rows_before` rows, which others count.
    """

    def __init__(self, rule_set: RuleSet, rows_before: int = 0) -> None:
        checks = rule_set.checks
        self._levels = np.array([LEVELS.index(check.level) for check in checks], np.int64)
        names = [(check.level, check.rule, ", ".join(check.columns)) for check in checks]
        self.names = pl.DataFrame(names, dict.fromkeys(("level", "rule", "column"), pl.String), orient="row")
        self.last_row = rows_before
        self._rows = np.zeros(3, np.int64)
        """The checked, the empty and the rejected ones."""
        self._counts, self._faulty = np.zeros((len(checks), 5), np.int64), np.zeros(len(LEVELS), np.int64)
        self._examples: list[list[Example]] = [[] for _ in checks]
        self._changes: list[list[Example]] = [[] for _ in checks]

    def add(self, batch: CheckedBatch, anomalies: pl.DataFrame, fixes: pl.DataFrame) -> None:
        """Count the input's next batch. `anomalies` and `fixes` are its own, in the columns of their files."""
        numbers, rows, fixers = (
            column.to_numpy() for column in (batch.anomalies["check"], batch.anomalies["row"], batch.fixes["check"])
        )
        is_left = batch.anomalies["outcome"].to_numpy() != OUTCOMES.index("fixed")
        _top_up(self._examples, np.where(is_left, numbers, -1), anomalies)
        _top_up(self._changes, fixers, fixes)
        listed = (np.bincount(checks, minlength=len(self._levels)) for checks in (numbers, fixers, numbers[is_left]))
        self._counts += np.column_stack([batch.counts, *listed])
        self._faulty += [len(np.unique(rows[self._levels[numbers] == level])) for level in range(len(LEVELS))]
        self.last_row += batch.rows
        self._rows += batch.rows, batch.empty_rows, batch.rejected_rows

    def extend(self, later: "RunningCounts") -> None:
        """Count the batches that another has counted, which come next in the input."""
        for examples, more in zip([*self._examples, *self._changes], [*later._examples, *later._changes], strict=True):
            examples += more[: _EXAMPLES - len(examples)]
        self._counts += later._counts
        self._faulty += later._faulty
        self._rows += later._rows

    def cleaning(self, rule_set: RuleSet, opened: Input, key: list[str], out: Path | str) -> Cleaning:
        """Return the summary of all the batches that were added."""
        rules = [
            RuleCount._make([*names, check.rejects, *counts, *examples, bool(check.cross_row)])
            for names, check, counts, *examples in zip(
                self.names.rows(), rule_set.checks, self._counts.tolist(), self._examples, self._changes, strict=True
            )
        ]
        reading = "; ".join(dict.fromkeys(table.reading for table in opened.tables if table.reading))
        rows, empty_rows, rejected = self._rows.tolist()
        read = InputSummary(opened.name, rows, reading, sum(table.lines_above for table in opened.tables), empty_rows)
        faulty: dict[str, int] = dict(zip(LEVELS, self._faulty.tolist(), strict=True))
        conventions = rule_set.convention_notes
        return Cleaning(read, rejected, faulty, rules, rule_set.type_notes + conventions, out, key, conventions)


def _top_up(examples: list[list[Example]], numbers: Counts, listed: pl.DataFrame) -> None:
    """Add the first rows of `listed` to their checks' examples, where those are few. The number -1 is no check's."""
    lacking = [number for number in np.unique(numbers[numbers >= 0]).tolist() if len(examples[number]) < _EXAMPLES]
    if lacking:
        at = np.concatenate([np.flatnonzero(numbers == n)[: _EXAMPLES - len(examples[n])] for n in lacking])
        shown = listed[at].select(name for name in Example._fields if name in listed.columns)
        for number, cells in zip(numbers[at].tolist(), shown.rows(), strict=True):
            examples[number].append(Example(*cells))
