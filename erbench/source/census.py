"""What the first scan finds out about the inputs: their ids, and where each record stands."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from erbench.core.kernels import Indices
from erbench.tables import Table


@dataclass
class TableReport:
    """What was found in one table, or in one task's share of it."""

    source: str
    label: str
    header: Sequence[str]
    columns: set[str]
    """Those of the rules that it has."""
    choices: str
    lines_above: int
    records: int = 0
    empty_rows: int = 0
    markers: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By column and marker."""
    odd_ids: list[str] = field(default_factory=list)
    """Of rows that look like no record."""

    def add(self, records: int, empty_rows: int, markers: Mapping[str, Counter[str]], odd_ids: list[str]) -> None:
        self.records += records
        self.empty_rows += empty_rows
        self.odd_ids += odd_ids
        self.markers.update({(column, marker): n for column, seen in markers.items() for marker, n in seen.items()})


@dataclass(frozen=True, eq=False)
class BoundTable:
    """A table, and where the rules' columns stand in it."""

    source: str
    table: Table
    positions: dict[str, int]

    def described(self) -> TableReport:
        table = self.table
        return TableReport(
            self.source, table.label, table.header, set(self.positions), table.reading, table.lines_above
        )


@dataclass(frozen=True)
class BatchOrigin:
    """Where a batch came from."""

    bound: BoundTable
    part: int
    batch: int
    rows: Indices | range
    """Its records' rows in the part. Empty rows leave gaps."""
    empty_rows: int


@dataclass(frozen=True)
class BatchReport:
    """What the first scan notes about a batch."""

    origin: BatchOrigin
    markers: dict[str, Counter[str]]
    odd_ids: list[str]

    def add_to(self, reading: TableReport) -> None:
        reading.add(len(self.origin.rows), self.origin.empty_rows, self.markers, self.odd_ids)


@dataclass(frozen=True)
class Census:
    """What a whole scan has shown."""

    ids: pa.LargeStringArray
    """By record number, spelt `source:id` where there are several sources."""
    ids_ascend: bool
    readings: list[TableReport]
    origins: list[BatchOrigin]
    starts: list[int]

    def locate(self, record: int) -> tuple[BatchOrigin, int]:
        batch = bisect_right(self.starts, record) - 1
        return self.origins[batch], record - self.starts[batch]
