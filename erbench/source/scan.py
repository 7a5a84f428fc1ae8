"""Reading the inputs in batches, with the columns that the rules use."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Indices
from erbench.core.memory import MemoryBudget
from erbench.core.progress import track
from erbench.core.threads import core_count, on_all_cores
from erbench.entities.ids import IdChunk, Ids
from erbench.errors import InputError, TooLargeError
from erbench.features import Batch, Feature, Totals
from erbench.rules import Rules
from erbench.source.absent_columns import no_columns, no_id_column, refuse_unknown_columns
from erbench.source.census import BatchOrigin, BatchReport, BoundTable, Census, TableReport
from erbench.source.input_names import Data, named_inputs, refuse_namesakes
from erbench.source.numbering import Numbering, in_row_order, with_ids
from erbench.tables import Input, ReadOptions, Table, open_input
from erbench.tables.cells import Words, is_blank
from erbench.tables.databases.sql_types import common_type, sql_type
from erbench.tables.header import find_column

Outcome = TypeVar("Outcome")

MOST_RECORDS = 2**31 - 1
_WORTH_THREADS = 10_000
"""Rows of a batch. A guess at where digesting a column outweighs starting a thread."""
_ODD_IDS = ("Total", "Totals", "TOTAL", "Sum", "Grand Total", "```")
"""Ids that suggest a spreadsheet's last line or a Markdown fence. So does the id's heading, of a second export."""


class Source:
    """The records of all inputs, in batches with the columns that the rules use. It can be scanned many times.

    Records are numbered from 0, in the order of the scan. The first scan also takes the census, and ends with an error
    if an id is repeated. So no input is read twice for the sake of its ids or of the summary.
    """

    def __init__(
        self,
        data: Data | Input,
        rules: Rules,
        options: ReadOptions | None = None,
        share: tuple[int, int] | None = None,
        numbering: Numbering = in_row_order,
    ) -> None:
        """Open the inputs and find the rules' columns in them.

        A task on a cluster passes `share=(i, n)` to read the ith of n equal shares, however few parts there are. It is
        then left to the driver to refuse a column that no input has. `numbering` gives ids to an input that has none,
        if the rules name none.
        """
        self.rules, self._used, self._columns = rules, rules.used, rules.columns
        self.inputs = [data] if isinstance(data, Input) else self._open(data, options or ReadOptions())
        self.by_source = len(self.inputs) > 1
        """Whether an id is `source:id`."""
        self.tables = [self._bind(one.name, table) for one in self.inputs for table in with_ids(one, rules, numbering)]
        self._share = number, shares = share or (0, 1)
        self._parts = [
            (bound, part)
            for bound in self.tables
            for part in range(bound.table.parts * number // shares, -(-bound.table.parts * (number + 1) // shares))
        ]
        self.is_read_by_column = len(self._parts) > core_count() and all(one.table.is_columnar for one in self.tables)
        """Whether several scans of a few columns each cost no more than one of them all."""
        self._census: Census | None = None
        self.budget = MemoryBudget()
        """For what grows with the records. An algorithm may set another before the first scan."""
        if share is None:
            refuse_unknown_columns(rules, [bound.described() for bound in self.tables])

    @property
    def paths(self) -> list[Path]:
        """The files and folders that must not be written to."""
        return [path for opened in self.inputs for path in (*opened.files, opened.folder) if path] + self.rules.files

    def id_type(self) -> str:
        """The SQL type that the ids have in the inputs, which is text unless those agree."""
        kinds = (bound.table.column_type(bound.positions[self.rules.id]) for bound in self.tables)
        return common_type(set(map(sql_type, kinds)))

    def under(self, rules: Rules) -> "Source":
        """Return a view of these records under other rules, which must read the same columns."""
        other = copy(self)
        other.rules = rules
        return other

    def scan(
        self, work: Callable[[Batch], Outcome], only: Sequence[str] | None = None, with_ids: bool = True
    ) -> Iterator[tuple[int, Outcome]]:
        """Apply `work` to every batch, on all cores, and yield in order its first record's number and the outcome.

        Empty batches yield nothing. `only` and `with_ids` say which columns `work` needs, though a batch may have more.
        """
        census = self._census
        if only is None or not (census or self.is_read_by_column):
            only = self._used
        # Only the ids tell an empty row from a record.
        if with_ids or not census or any(reading.empty_rows for reading in census.readings):
            names = [self.rules.id, *only]
        else:
            names = list(only)
        uncounted = [name for name in self.rules.origins(only)[0] if not census or name in census.uncounted]

        def scan_part(place: tuple[BoundTable, int]) -> list[tuple[BatchReport, IdChunk | None, Outcome]]:
            outcomes = []
            for origin, batch in self._read(*place, names):
                if len(self._parts) <= core_count() and len(batch) > _WORTH_THREADS:
                    list(on_all_cores(batch.digests, uncounted))  # few parts would leave cores idle
                report = self._report(origin, batch, uncounted, checks_ids=not census)
                outcomes.append((report, None if census else self._ids(batch), work(batch)))
            return outcomes

        start, reports, ids = 0, list[BatchReport](), []
        for outcomes in track(on_all_cores(scan_part, self._parts), "Reading", len(self._parts)):
            for report, id_chunk, outcome in outcomes:
                if start + (length := len(report.origin.rows)) > MOST_RECORDS:
                    raise TooLargeError(f"The input has more than {MOST_RECORDS:,} records, which is the limit.")
                if census and not census.has(report.origin, len(reports)):
                    raise InputError("it was changed while erbench was using it.", path=report.origin.bound.table.label)
                reports.append(report)
                if id_chunk:
                    ids.append(id_chunk)
                if length:
                    yield start, outcome
                start += length
        if census:
            readings = dict(zip(self.tables, census.readings, strict=True))
            for report in reports:
                readings[report.origin.bound].markers.update(report.markers)
        else:
            self._census = census = self._sum_up(reports, Ids.joining(ids, self.budget))
        census.uncounted.difference_update(uncounted)

    def stream(self, readings: list[TableReport]) -> Iterator[Batch]:
        """Yield the batches one by one, keeping nothing of a record, and add a report on each table to `readings`.

        It takes no census, so the caller must look for repeated ids.
        """
        of_table = {bound: bound.described() for bound in self.tables}
        readings += of_table.values()
        for place in track(self._parts, "Reading", len(self._parts)):
            for origin, batch in self._read(*place, [self.rules.id, *self._used]):
                self._report(origin, batch, self._columns, checks_ids=True).add_to(of_table[origin.bound])
                if len(batch):
                    yield batch

    def batches(self) -> Iterator[Batch]:
        """Yield every batch that has a record, in order. They are read ahead on all cores."""
        return (batch for _, batch in self.scan(lambda batch: batch))

    def census(self) -> Census:
        """Return the ids and the reports on the tables. This takes a scan of any columns that none has read."""
        if self._census is None or self._census.uncounted:
            list(self.scan(len, sorted(self._census.uncounted) if self._census else None))
        assert self._census
        return self._census

    def __len__(self) -> int:
        if self._census is None:
            list(self.scan(len, []))
        assert self._census
        return len(self._census.ids)

    def counted_rules(self) -> Rules:
        """Return the rules, ready to run. If features need totals, the first call takes a scan to sum their counts."""
        if counting := self.rules.counting:
            columns = [column for feature in counting for column in feature.columns]
            counts = list(self.scan(lambda batch: [feature.count(batch) for feature in counting], columns))
            totals = [Totals.summing(len(self), [items[n] for _, items in counts]) for n in range(len(counting))]
            self.rules = self.rules.given(totals)
        return self.rules

    def features(self) -> list[Feature]:
        """Return the features whose matches join records into entities, with any totals that they need.

        Those under `overlap` are not among them.
        """
        return list(self.counted_rules().features)

    def records(self, numbers: Sequence[int], only: Sequence[str] | None = None) -> list[Batch]:
        """Return the record of each number as a batch of one. Their parts are read again, `only` in some columns."""
        places = list(map(self.census().locate, numbers))
        names = [self.rules.id, *(self._used if only is None else only)]

        def read(origin: BatchOrigin) -> Batch:
            return next(islice(self._read(origin.bound, origin.part, names), origin.batch, None))[1]

        origins = list(dict.fromkeys(origin for origin, _ in places))
        batches = dict(zip(origins, on_all_cores(read, origins), strict=True))
        return [batches[origin].take([row]) for origin, row in places]

    def record(self, number: int) -> Batch:
        """Return the record of this number as a batch of one."""
        return self.records([number])[0]

    def _open(self, data: Data, options: ReadOptions) -> list[Input]:
        inputs = [
            open_input(item, lambda source: self.rules.names_in(source).values(), options, name)
            for name, item in named_inputs(data)
        ]
        refuse_namesakes([opened.name for opened in inputs])
        return inputs

    def _bind(self, source: str, table: Table) -> BoundTable:
        positions = {}
        for column, name in self.rules.names_in(source, table.header).items():
            if (position := find_column(table.header, name, table.label)) is not None:
                positions[column] = position
            elif name != column:
                raise no_columns([name], [table], f"`sources.{source}.{column}` names")
            elif column == self.rules.id:
                raise no_id_column(self.rules, table)
        return BoundTable(source, table, positions)

    def _read(self, bound: BoundTable, part: int, names: Sequence[str]) -> Iterator[tuple[BatchOrigin, Batch]]:
        columns, derived = self.rules.origins(names)
        present = [name for name in columns if name in bound.positions] or [self.rules.id]  # one must tell the length
        table, positions = bound.table, sorted({bound.positions[name] for name in present})
        first_row, empty_rows = 0, None
        for number, arrays in enumerate(table.read(part, positions)):
            start, stop = self._own_rows(table, part, whole := len(arrays[0]))
            sliced, length = {at: array[start:stop] for at, array in zip(positions, arrays, strict=True)}, stop - start
            first_row += start
            absent = pa.nulls(length, pa.large_string()) if set(columns) - set(present) else None
            cells = pa.record_batch({name: sliced.get(bound.positions.get(name, -1), absent) for name in columns})
            rows: Indices | range = range(first_row, first_row + length)
            if self.rules.id in columns and (no_id := is_blank(cells[self.rules.id])).any():
                empty_rows = table.empty_rows(part) if empty_rows is None else empty_rows
                if len(faulty := np.flatnonzero(no_id & ~empty_rows[first_row : first_row + length])):
                    raise InputError(
                        f"the id ({self.rules.id!r}) is empty.",
                        "Give the row an id, or remove it.",
                        path=table.label,
                        **table.locate(part, first_row + int(faulty[0])),
                    )
                cells, rows = cells.filter(~no_id), np.array(rows, np.int32)[~no_id]
            batch = Batch(cells, bound.source, self.rules.markers)
            for column in derived:
                batch = column.added_to(batch)
            yield BatchOrigin(bound, part, number, rows, length - len(rows)), batch
            first_row += whole - start

    def _own_rows(self, table: Table, part: int, rows: int) -> tuple[int, int]:
        """The start and end of this share's rows in a batch. Shares that meet in a part each decode all of it."""
        number, shares = self._share
        start, stop = (min(max(table.parts * edge - part * shares, 0), shares) for edge in (number, number + 1))
        return rows * start // shares, rows * stop // shares

    def _report(self, origin: BatchOrigin, batch: Batch, columns: Sequence[str], checks_ids: bool) -> BatchReport:
        seen = {name: batch.column(name).markers_seen() for name in columns}
        markers = Counter({(name, marker): count for name in columns for marker, count in seen[name].items()})
        if not checks_ids:
            return BatchReport(origin, markers, [])
        heading, ids = origin.bound.table.header[origin.bound.positions[self.rules.id]], batch.cells[self.rules.id]
        return BatchReport(origin, markers, [ids[row].as_py() for row in Words([heading, *_ODD_IDS]).rows_in(ids)])

    def _ids(self, batch: Batch) -> IdChunk:
        return IdChunk.of(batch.ids(self.rules.id, with_source=self.by_source), self.budget)

    def _sum_up(self, reports: list[BatchReport], ids: Ids) -> Census:
        readings = {bound: bound.described() for bound in self.tables}
        origins = [report.origin for report in reports]
        for report in reports:
            report.add_to(readings[report.origin.bound])
        starts = np.cumsum([0, *(len(origin.rows) for origin in origins)])[:-1].tolist()
        census = Census(*ids, list(readings.values()), origins, starts, set(self._columns))
        if repeat := ids.first_repeat(self.budget):
            raise self._repeated_id(census, *repeat)
        return census

    def _repeated_id(self, census: Census, again: int, first: int) -> InputError:
        (origin, row), (first_origin, first_row) = census.locate(again), census.locate(first)
        table, first_table = origin.bound.table, first_origin.bound.table
        before = first_table.place(first_origin.part, int(first_origin.rows[first_row]))
        before = before if first_table is table else f"{first_table.label}, {before}"
        return InputError(
            f"the id {census.ids[again].as_py()!r} was already used in {before}.",
            "Give every record its own id, or name another column as the `id`.",
            path=table.label,
            **table.locate(origin.part, int(origin.rows[row])),
        )
