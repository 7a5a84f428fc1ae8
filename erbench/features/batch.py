"""Some records of one source, as features see them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests
from erbench.core.kernels import Counts, Indices, Scores
from erbench.errors import InputError
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form
from erbench.values.text_column import TextColumn

MOST_LISTED_TUPLES = 10_000
"""The most tuples that the lists of one record may give a feature. Lists multiply, and the memory with them."""


class Exploded(NamedTuple):
    """A batch without lists, in which a record has a row for each way to take one item from each of its cells."""

    rows: Indices
    """For each row, the position of its record in the original batch. They ascend, and no record is left out."""
    batch: "Batch"


class Batch:
    """Some records of one source, as text columns under the names that the rules use.

    A column is normalised once, however many features read it. `markers` are the texts that mean a missing value.
    Cells that `are_items` of lists are no lists themselves.
    """

    def __init__(self, cells: pa.RecordBatch, source: str, markers: Markers, are_items: bool = False) -> None:
        self.cells = cells
        self.source = source
        self.markers = markers
        self._are_items = are_items
        self._columns: dict[str, TextColumn] = {}
        self._exploded: dict[tuple[str, ...], Exploded] = {}

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    def column(self, name: str) -> TextColumn:
        """The column that the rules know by this name."""
        if name not in self._columns:
            self._columns[name] = TextColumn(self.cells[name], self.markers, self._are_items)
        return self._columns[name]

    def digests(self, column: str, form: Form = Form.PLAIN) -> Digests:
        """Return the digest of each cell's normal form in a column, with zeros for missing cells."""
        return self.column(column).digests(form)

    def texts(self, column: str) -> pa.LargeStringArray:
        """The column's trimmed cells, with nulls for missing ones."""
        return self.column(column).texts()

    def ids(self, column: str, with_source: bool) -> pa.LargeStringArray:
        """Return the cells of the id column as they were read, or `with_source` formatted as `source:id`."""
        ids = self.cells[column]
        return pc.utf8_replace_slice(ids, 0, 0, f"{self.source}:") if with_source else ids

    def records(self, columns: Sequence[str]) -> list[dict[str, str | None]]:
        """Return a dict of these columns' trimmed cells for each record, with None for missing ones.

        For users' code. A list is its JSON text.
        """
        return list(pa.table({column: self.texts(column) for column in columns}).to_pylist())

    def take(self, rows: Indices | Counts | Sequence[int]) -> "Batch":
        """Return a new batch of the records at these positions, in that order."""
        return Batch(self.cells.take(rows), self.source, self.markers, self._are_items)

    def has_lists(self, columns: Iterable[str]) -> bool:
        """Say whether any cell of these columns is a list."""
        return any(self.column(name).has_lists for name in columns)

    def exploded(self, columns: tuple[str, ...]) -> Exploded:
        """Return these columns with their lists taken apart, or the batch itself if they have none.

        Missing items are left out, and a cell with no other becomes one null.
        """
        if not self.has_lists(columns):
            return Exploded(np.arange(len(self), dtype=np.int32), self)
        if columns not in self._exploded:
            self._exploded[columns] = self._explode(columns)
        return self._exploded[columns]

    def refuse_many_tuples(self, tuples: Scores, columns: Sequence[str]) -> None:
        """Raise `InputError` if a record's number in `tuples`, which these columns' lists give, is past the limit."""
        if tuples.max(initial=0) > MOST_LISTED_TUPLES:
            row = int(tuples.argmax())
            cells = {name: self.cells[name][row].as_py() or "" for name in columns if self.column(name).has_lists}
            shown = ", ".join(f"{name!r} starts with {cell[:40]}" for name, cell in cells.items())
            raise InputError(
                f"{self.source}: the lists of one record give {tuples[row]:,.0f} tuples, and the limit is "
                f"{MOST_LISTED_TUPLES:,}. Its {shown}. Shorten them, or use fewer lists in one feature."
            )

    def _explode(self, columns: tuple[str, ...]) -> Exploded:
        items = {name: self.column(name).items() for name in columns}
        present = {name: np.flatnonzero(~listed.column.is_missing()) for name, listed in items.items()}
        counts = {name: np.bincount(items[name].rows[at], minlength=len(self)) for name, at in present.items()}
        ways = np.maximum(list(counts.values()), 1).prod(axis=0, dtype=np.float64)
        self.refuse_many_tuples(ways, columns)
        rows = np.repeat(np.arange(len(self), dtype=np.int32), ways.astype(np.int64))
        # A row's number within its record is read as digits, one for each column, in the bases of the lists' lengths.
        numbers, cells = np.arange(len(rows)) - (np.cumsum(ways) - ways).astype(np.int64)[rows], {}
        for name, lengths in counts.items():
            numbers, digits = np.divmod(numbers, np.maximum(lengths, 1)[rows])
            places = pa.array((np.cumsum(lengths) - lengths)[rows] + digits, mask=lengths[rows] == 0)
            cells[name] = items[name].column.cells.take(pa.array(present[name]).take(places))
        return Exploded(rows, Batch(pa.record_batch(cells), self.source, self.markers, are_items=True))
