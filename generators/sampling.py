"""Smaller data sets, as in Molnár §7: records at random, or whole groups of them, which keeps more of the matches."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, constant, digest_pairs, is_missing
from erbench.core.threads import on_all_cores, spans
from erbench.entities.naming import take_texts
from erbench.errors import InputError, suggest
from erbench.generators.rng import Numbers, permuted
from erbench.source.whole_records import Cells, WholeRecords
from erbench.tables.cells import as_text
from erbench.tables.header import find_column
from erbench.tables.table import BATCH_ROWS
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form, digest_column
from erbench.values.text_column import TextColumn


class RowSource(Protocol):
    """A table, any rows of which can be made on demand."""

    size: int

    def rows(self, numbers: Numbers) -> pa.Table:
        """The rows at these positions, counted from 0, in the order given."""


class RowsInMemory(RowSource):
    """A `RowSource` over an Arrow table."""

    def __init__(self, table: pa.Table) -> None:
        # Polars gives its texts as views, of which Arrow cannot take rows.
        fields = [
            field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in table.schema
        ]
        self.size, self._table = len(table), table.cast(pa.schema(fields)).combine_chunks()

    @classmethod
    def of_records(cls, records: WholeRecords, numbers: Numbers) -> "RowsInMemory":
        """Read the records that have these sorted numbers, and hold no others."""

        def take(start: int, cells: Cells) -> Cells:
            first, end = np.searchsorted(numbers, [start, start + len(cells[records.columns[0]])])
            rows = (numbers[first:end] - start).astype(np.int32)
            return {name: take_texts(texts, rows) for name, texts in cells.items()}

        def joined(name: str) -> pa.LargeStringArray:
            pa.default_memory_pool().release_unused()  # or the pieces of earlier columns would still count
            return pa.concat_arrays([cells.pop(name) for cells in batches])

        batches = list(records.scan(take))
        return cls(pa.table(list(on_all_cores(joined, records.columns)), records.columns))

    def rows(self, numbers: Numbers) -> pa.Table:
        is_stretch = len(numbers) and (np.diff(numbers) == 1).all()
        return self._table.slice(numbers[0], len(numbers)) if is_stretch else self._table.take(numbers)


class RowSubset(RowSource):
    """The rows of another `RowSource` that have some sorted numbers."""

    def __init__(self, original: RowSource, numbers: Numbers) -> None:
        self.size, self._original, self._numbers = len(numbers), original, numbers

    def rows(self, numbers: Numbers) -> pa.Table:
        return self._original.rows(self._numbers[numbers])


def sampled(count: int, size: int, seed: int, values: Digests | None) -> Numbers:
    """The sorted numbers of `size` records out of `count`: at random, or in whole groups that share one of `values`.

    Only the last group may be cut short, and records that lack a value come last. A smaller sample is part of a
    larger one with the same seed.
    """
    if not 0 <= size <= count:
        raise InputError(f"records: give a number from 0 to {count:,}, which is how many there are to draw from.")
    if values is None:
        return np.sort(permuted(np.arange(size), count, seed, "sample"))
    keys = digest_pairs(constant(str(seed), count), values)[:, 0] - np.uint64(1)
    last = np.sort(keys)[:size].max(initial=0)
    is_drawn = keys < last
    is_drawn[np.flatnonzero(keys == last)[: size - is_drawn.sum()]] = True
    return np.flatnonzero(is_drawn)


def selected(values: Digests, column: str, value: str) -> Numbers:
    """The numbers of the records that hold one value, such as the family name Smith, among a column's `values`."""
    wanted = digest_column(pa.array([value], pa.large_string()), Form.PLAIN)
    if not len(numbers := np.flatnonzero(is_missing(values ^ wanted) & ~is_missing(values))):
        raise InputError(f"No record has {value!r} as its {column}.")
    return numbers


def column_values(original: RowSource | WholeRecords, column: str, markers: Markers) -> Digests:
    """The digest of each record's value in a column."""
    header = original.columns if isinstance(original, WholeRecords) else original.rows(np.arange(0)).column_names
    if (position := find_column(header, column, "the data")) is None:
        raise InputError(f"There is no column {column!r} to sample by. {suggest(column, header)}")
    if isinstance(original, WholeRecords):
        name = header[position]
        return np.concatenate(list(original.scan(lambda _, cells: TextColumn(cells[name], markers).digests(), [name])))

    def read(span: slice) -> Digests:
        cells = as_text(original.rows(np.arange(span.start, span.stop)).column(position).combine_chunks())
        return TextColumn(cells, markers).digests()

    return np.concatenate([np.empty((0, 2), np.uint64), *on_all_cores(read, spans(original.size, BATCH_ROWS))])
