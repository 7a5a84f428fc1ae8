"""What the first scan finds out about the inputs: their ids, and where each record stands."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from erbench.core.kernels import Indices
from erbench.tables import Table


@dataclass
class TableReport:
    """The layout and counts of one table, or of one task's share of it, for the summary."""

    source: str
    label: str
    header: Sequence[str]
    columns: set[str]
    """The columns of the rules that the table has."""
    choices: str
    """What the reader chose, such as the encoding and the separator."""
    lines_above: int
    records: int = 0
    empty_rows: int = 0
    markers: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often each marker of a missing value was seen, by column and marker."""
    odd_ids: list[str] = field(default_factory=list)
    """The ids of rows that look like no record, such as "Total"."""


@dataclass(frozen=True, eq=False)
class BoundTable:
    """A table, and where the rules' columns stand in it."""

    source: str
    table: Table
    positions: dict[str, int]

    def described(self) -> TableReport:
        """Return a new report on the table, with its layout filled in and its counts at zero."""
        table = self.table
        return TableReport(
            self.source, table.label, table.header, set(self.positions), table.reading, table.lines_above
        )


@dataclass(frozen=True, eq=False)
class BatchOrigin:
    """Where a batch came from: its table, its part, and its number within the part."""

    bound: BoundTable
    part: int
    batch: int
    rows: Indices | range
    """Its records' rows in the part. Empty rows leave gaps."""
    empty_rows: int


@dataclass(frozen=True)
class BatchReport:
    """What the first scan notes about a batch: its origin, its markers of missing values, and its suspicious ids."""

    origin: BatchOrigin
    markers: Counter[tuple[str, str]]
    odd_ids: list[str]

    def add_to(self, report: TableReport) -> None:
        """Add this batch's counts to the report on its table."""
        report.records += len(self.origin.rows)
        report.empty_rows += self.origin.empty_rows
        report.odd_ids += self.odd_ids
        report.markers.update(self.markers)


@dataclass(frozen=True)
class Census:
    """What a whole scan has shown: every record's id, a report on each table, and where each batch came from.

    `starts` has the number of the first record of each batch in `origins`.
    """

    ids: pa.LargeStringArray
    """The ids by record number, formatted as `source:id` where there are several sources."""
    ids_ascend: bool
    readings: list[TableReport]
    origins: list[BatchOrigin]
    starts: list[int]
    uncounted: set[str]
    """The columns that no scan has read yet, so that the reports lack their markers."""

    def has(self, origin: BatchOrigin, number: int) -> bool:
        """Whether the batch of this number had as many records in the first scan as it has now."""
        return number < len(self.origins) and len(self.origins[number].rows) == len(origin.rows)

    def locate(self, record: int) -> tuple[BatchOrigin, int]:
        """Return the origin of the batch that holds the record of this number, and the record's position in it."""
        batch = bisect_right(self.starts, record) - 1
        return self.origins[batch], record - self.starts[batch]
