"""The input's own columns in the output: beside each record's entity, or merged into one record for each entity."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import digest_texts
from erbench.core.kernels import Counts, Indices, allocate
from erbench.core.memory import MemoryBudget
from erbench.core.threads import Outcome, on_all_cores
from erbench.entities.blocks import first_equal
from erbench.entities.naming import Naming, take_texts, with_sources
from erbench.errors import InputError, suggest
from erbench.features.conditions.date_orders import date_conditions
from erbench.model.roles.headers import addresses_among
from erbench.output.csv_text import for_writing
from erbench.output.survivorship import ColumnGroup, surviving_cells
from erbench.rules.schema import MergeRule, RuleFile
from erbench.source import Source
from erbench.source.whole_records import Cells, WholeRecords, apart
from erbench.splitting.entity_order import numbered_by_name
from erbench.tables.cells import from_polars, is_blank
from erbench.tables.header import Header, find_column
from erbench.tables.outputs import CsvText, separator_of, write_tables
from erbench.values.dates import OpenDateError, moments
from erbench.values.text_column import TextColumn

Result = pl.DataFrame | Naming
"""Each record's entity: a table of `id`, `entity` and any `source`, or the naming of the source's records."""

_RECORDS_AT_ONCE = 40_000
_MOST_BUCKETS = 512
"""Each bucket is gathered from every batch, so with no limit the time would grow with the square of the records."""
_SHARE_OF_BUDGET = 0.5
"""For the records that wait to be merged. Those that are being merged need room too."""


class _Memberships(NamedTuple):
    """A result's rows, in the order of their `records`. The name of row `n`'s entity is `names[entities[n]]`."""

    records: Indices
    entities: Indices
    names: pa.LargeStringArray

    def within(self, start: int, count: int) -> tuple[Indices, Indices]:
        """The rows of so many records from `start` on: each one's position among those records, and its entity."""
        rows = slice(*np.searchsorted(self.records, np.array([start, start + count], np.int32)))
        return self.records[rows] - np.int32(start), self.entities[rows]


class _Buckets:
    """Rows of one schema in numbered buckets, on disk past the budget. Any thread may add to them.

    A `Spill` would map its file, and the pages around each of many small pieces would then count as memory in use.
    """

    def __init__(self, budget: MemoryBudget, count: int) -> None:
        self._budget, self._schema = budget, pa.schema([])
        self._pieces: list[list[pa.RecordBatch | tuple[int, int]]] = [[] for _ in range(count)]

    def add(self, columns: list[pa.Array], bounds: Counts) -> None:
        """Add the rows from `bounds[n]` to `bounds[n + 1]` to bucket `n`."""
        rows = pa.record_batch(columns, list(map(str, range(len(columns)))))
        self._schema, fits = rows.schema, self._budget.try_reserve(self, rows.nbytes, _SHARE_OF_BUDGET)
        for bucket in np.flatnonzero(np.diff(bounds)).tolist():
            piece = rows[bounds[bucket] : bounds[bucket + 1]]
            if not fits:
                data = np.frombuffer(piece.serialize(), np.uint8)
                piece = self._budget.put(data), len(data)
            self._pieces[bucket].append(piece)

    def rows(self, bucket: int) -> pa.RecordBatch:
        """The rows of a bucket that has any, in no fixed order."""
        pieces = self._pieces[bucket]
        return pa.concat_batches([self._read(*piece) if isinstance(piece, tuple) else piece for piece in pieces])

    def _read(self, place: int, size: int) -> pa.RecordBatch:
        self._budget.fill(data := allocate(size, np.uint8), place)
        return pa.ipc.read_record_batch(pa.py_buffer(data), self._schema)


class MergedRecords:
    """Adds the input's cells to a result, under the merge policies of the source's rules.

    Making one checks the columns that the policies name. Each use reads the input again, a batch at a time.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._records, self._rules = source, WholeRecords(source), source.rules
        self.columns = Header(self._records.columns)
        self._groups = self._column_groups()
        single = {group.columns[0]: group for group in self._groups[1:] if len(group.columns) == 1}
        self._addresses = [[single[column] for column in address] for address in addresses_among(single)]

    def beside(self, result: Result) -> pl.DataFrame:
        """The result's rows in the order of the input, each followed by its record's columns.

        An input column that could be taken for one of the result's gets a number.
        """
        return pl.concat(self._map_beside(pl.DataFrame, result))

    def write_beside(self, result: Result, out: Path, drafts: ExitStack) -> None:
        """Write the table of `beside`, which is never whole in memory."""
        write_tables(self._map_beside(partial(for_writing, out), result), out, drafts=drafts)

    def merged(self, result: Result, placeholders: Mapping[str, pl.Series] = {}) -> pl.DataFrame:
        """One row for each entity of the result: its name, its size, and the surviving cell of each column.

        Ties are taken from one record, which is chosen by its cells, so row order makes no difference. Where records
        are merged, the `placeholders` of a column count as missing.
        """
        return pl.concat(self._map_merged(pl.DataFrame, result, placeholders))

    def write_merged(
        self, result: Result, out: Path, drafts: ExitStack, placeholders: Mapping[str, pl.Series] = {}
    ) -> None:
        """Write the table of `merged`, within the source's memory budget."""

        def encoded(rows: pa.Table) -> pa.Table | CsvText:
            sizes = rows["records"].cast(pa.large_string()) if separator_of(out) else rows["records"]
            return for_writing(out, rows.set_column(1, "records", sizes))

        write_tables(self._map_merged(encoded, result, placeholders), out, drafts=drafts)

    def _map_beside(self, work: Callable[[pa.Table], Outcome], result: Result) -> Iterator[Outcome]:
        members, names = self._memberships(result), apart(self.columns[1:], ("id", "entity", "source"))
        sources = [opened.name for opened in self._source.inputs]

        def piece(start: int, cells: Cells) -> Outcome:
            rows, entities = members.within(start, count := len(cells[self._rules.id]))
            ids, *others = cells.values() if len(rows) == count else (take_texts(c, rows) for c in cells.values())
            table = pa.table({"id": ids, "entity": take_texts(members.names, entities)})
            table = with_sources(pl.DataFrame(table), sources).to_arrow() if self._source.by_source else table
            return work(pa.table([*table.columns, *others], [*table.column_names, *names.values()]))

        return self._records.scan(piece)

    def _map_merged(
        self, work: Callable[[pa.Table], Outcome], result: Result, placeholders: Mapping[str, pl.Series]
    ) -> Iterator[Outcome]:
        """A scan puts the records into buckets of whole entities, and all cores then merge a bucket at a time."""
        members = self._memberships(result)
        members = _Memberships(members.records, *numbered_by_name(members.entities, members.names))
        sizes, headings = np.bincount(members.entities), ["entity", "records"]
        headings += apart(self.columns, headings).values()
        if not len(sizes):
            nothing = [members.names] * len(self.columns)
            return iter([work(pa.table([members.names, sizes.astype(np.uint32), *nothing], headings))])
        times = {rule: self._times(rule.by, rule.format) for rule in {g.rule: None for g in self._groups} if rule.by}
        at_once = max(_RECORDS_AT_ONCE, len(members.records) // _MOST_BUCKETS)
        bucket_of = ((np.cumsum(sizes) - sizes) // at_once).astype(np.uint16)
        buckets = _Buckets(self._source.budget, count := int(bucket_of[-1]) + 1)

        def distribute(start: int, cells: Cells) -> None:
            rows, entities = members.within(start, len(cells[self._rules.id]))
            order = np.argsort(targets := bucket_of[entities], kind="stable")
            rows, bounds = rows[order], np.searchsorted(targets[order], np.arange(count + 1))
            texts = (take_texts(column, rows).fill_null("") for column in cells.values())
            buckets.add([entities[order], rows + start, *texts], bounds)

        def merge(bucket: int) -> Outcome:
            span = slice(*np.searchsorted(bucket_of, np.array([bucket, bucket + 1], np.uint16)))
            kept = self._survivors(buckets.rows(bucket), sizes[span], times, placeholders)
            return work(pa.table([members.names[span], sizes[span].astype(np.uint32), *kept], headings))

        list(self._records.scan(distribute))
        return on_all_cores(merge, np.unique(bucket_of).tolist())

    def _survivors(
        self, rows: pa.RecordBatch, sizes: Counts, times: dict[MergeRule, Counts], placeholders: Mapping[str, pl.Series]
    ) -> list[pa.LargeStringArray]:
        """The cells that a bucket's entities keep, given their `sizes`. A record that is alone is only copied."""
        entities, records, *columns = rows.columns
        order, is_alone = np.argsort(entities.to_numpy()).astype(np.int32), np.repeat(sizes == 1, sizes)
        alone, rivals = order[is_alone], order[~is_alone]
        kept = [pc.if_else(is_blank(texts := take_texts(column, alone)), None, texts) for column in columns]
        if not len(rivals):
            return kept
        cells = {name: take_texts(column, rivals) for name, column in zip(self.columns, columns, strict=True)}
        for name in placeholders.keys() & cells.keys():
            cells[name] = pc.if_else(pc.is_in(cells[name], from_polars(placeholders[name])), "", cells[name])
        ranks = {rule: ranks[records.to_numpy()[rivals]] for rule, ranks in times.items()}
        merged = surviving_cells(cells, sizes[sizes > 1], self._groups, self._addresses, ranks, self._rules.markers)
        places = np.argsort(np.argsort(sizes > 1, kind="stable")).astype(np.int32)
        return [take_texts(pa.concat_arrays(parts), places) for parts in zip(kept, merged, strict=True)]

    def _column_groups(self) -> list[ColumnGroup]:
        """Every column in one group. Combined values that share a column are one, under the first rule to name it."""
        combine = RuleFile.model_validate(self._rules.definition).combine if self._rules.definition else {}
        members = {name: self._inputs_of(c for part in parts for c in part.columns) for name, parts in combine.items()}
        pools = [self._inputs_of(part.columns) for parts in combine.values() for part in parts if not part.optional]
        together: dict[str, tuple[str, ...]] = {column: (column,) for column in self.columns}
        for group in members.values():
            joined = tuple(dict.fromkeys(other for column in group for other in together[column]))
            together |= dict.fromkeys(joined, joined)

        default = MergeRule.model_validate("most_frequent")
        rules: dict[tuple[str, ...], MergeRule] = {}
        for name, written in self._rules.merge.items():
            rule = written.model_copy(update={"by": written.by and self._column(written.by, name)})
            if name == "*":
                default = rule
            else:
                rules.setdefault(together[members[name][0] if members.get(name) else self._column(name, name)], rule)
        rules.setdefault((self._rules.id,), MergeRule.model_validate("all"))
        return [
            ColumnGroup(
                group,
                tuple({pool for pool in pools if pool and pool[0] in group}),
                rules.get(group, default),
                group in rules,
            )
            for group in dict.fromkeys(together.values())
        ]

    def _inputs_of(self, names: Iterable[str]) -> tuple[str, ...]:
        """The input's columns from which these of the rules are read, but for the id and any that it lacks."""
        positions = (find_column(self.columns, name, "combine") for name in self._rules.origins(names)[0])
        return tuple(self.columns[position] for position in positions if position)

    def _column(self, name: str, setting: str) -> str:
        if (position := find_column(self.columns, name, f"merge.{setting}")) is None:
            raise InputError(f"merge.{setting}: there is no column {name!r}. {suggest(name, self.columns)}")
        return self.columns[position]

    def _times(self, column: str, format: str | None) -> Counts:
        """For each record, the rank of its date or number in this column, or 0 if it has none."""
        batches = self._records.scan(lambda _, cells: TextColumn(cells[column], self._rules.markers).texts(), [column])
        texts, names = pa.concat_arrays(list(batches)), [opened.name for opened in self._source.inputs]
        readings = self._source.census().readings
        ends = np.cumsum([sum(table.records for table in readings if table.source == name) for name in names])
        parts = [texts[start:end] for start, end in pairwise([0, *ends])]
        parsed = [self._moments(part, column, format, name) for part, name in zip(parts, names, strict=True)]
        are_numbers = {
            read.cast(pl.Float64).equals(pl.Series(part).cast(pl.Float64, strict=False))
            for read, part in zip(parsed, parts, strict=True)
            if len(names) > 1 and read.count()
        }
        # A number has no place among dates, so a mix is read as one kind or refused.
        times = moments(texts, format, f"merge, column {column!r}") if len(are_numbers) > 1 else pl.concat(parsed)
        return times.rank("dense").fill_null(0).to_numpy().astype(np.int64)

    def _moments(self, texts: pa.LargeStringArray, column: str, format: str | None, source: str) -> pl.Series:
        """One source's dates. Where they leave day and month open, its columns that the rules read as dates decide."""
        label = f"merge: {source}, column {column!r}"
        try:
            return moments(texts, format, label)
        except OpenDateError:
            dates = date_conditions(self._source.counted_rules().all_features)
            conventions = {field.label: date.convention(field, source) for date in dates for field in date.pool}
            stated = conventions[column].format if column in conventions else None
            return moments(texts, format or stated, label, conventions.values(), self._rules.lead)

    def _memberships(self, result: Result) -> _Memberships:
        if isinstance(result, Naming):
            return _Memberships(np.arange(len(result.ids), dtype=np.int32), result.named_after, result.ids)
        ids, names = self._source.census().ids, from_polars(result["entity"])
        wanted = from_polars(result["source"] + ":" + result["id"] if self._source.by_source else result["id"])
        records, entities = np.arange(len(ids), dtype=np.int32), first_equal(digest_texts(names))
        if ids.equals(wanted):
            return _Memberships(records, entities, names)
        records = first_equal(np.concatenate([digest_texts(ids), digest_texts(wanted)]))[len(ids) :]
        order = np.argsort(records, kind="stable")
        return _Memberships(records[order], entities[order], names)
