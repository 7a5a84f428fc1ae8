"""Columns that a file does not hold itself: the values in its folders' names, and the numbers of its rows."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from erbench.core.kernels import Flags
from erbench.core.threads import on_all_cores
from erbench.tables.header import Header, names_found
from erbench.tables.table import FolderCells, Place, Table, blank_rows

ROW_NUMBER = "id"


class _WithColumns(Table):
    """A table with more columns after its own. They are null in its empty rows, which so stay empty."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._table, self.header = table, Header([*table.header, *names])
        self.label, self.parts, self.reading = table.label, table.parts, table.reading
        self.lines_above, self.first_row_number = table.lines_above, table.first_row_number

    @abstractmethod
    def _added(self, part: int, records_before: int, is_empty: Flags) -> list[pa.Array]:
        """The added columns of a batch, which follows so many rows of its part that are not empty."""

    def read_typed(self, part: int, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        width = len(self._table.header)
        stored = [column for column in columns if column < width]
        if len(stored) == len(columns):
            yield from self._table.read_typed(part, columns)
            return
        records = 0
        for arrays, is_empty in _with_empty_rows(self._table, part, stored):
            by_place = dict(enumerate(self._added(part, records, is_empty), width))
            by_place.update(zip(stored, arrays, strict=False))
            yield [by_place[column] for column in columns]
            records += int((~is_empty).sum())

    def locate(self, part: int, row: int) -> Place:
        return self._table.locate(part, row)

    def column_type(self, column: int) -> pa.DataType:
        return self._table.column_type(column) if column < len(self._table.header) else pa.large_string()

    def empty_rows(self, part: int) -> Flags:
        return self._table.empty_rows(part)


class _WithFolderCells(_WithColumns):
    def __init__(self, table: Table, cells: FolderCells) -> None:
        super().__init__(table, [name for name, _ in cells])
        self._cells, self.is_columnar = cells, table.is_columnar

    def _added(self, part: int, records_before: int, is_empty: Flags) -> list[pa.Array]:
        firsts = pa.array(np.zeros(len(is_empty), np.int8), mask=is_empty)
        return [pa.array([value], pa.large_string()).take(firsts) for _, value in self._cells]


class NumberedTable(_WithColumns):
    """A table with a last column `id`, which numbers its rows that are not empty.

    `records_before` has, for each part that will be read, how many records of the input come before it.
    """

    def __init__(self, table: Table, records_before: Sequence[int]) -> None:
        super().__init__(table, [ROW_NUMBER])
        self._records_before = records_before
        self.reading = ", ".join(filter(None, [table.reading, "rows numbered from 1 as there is no id column"]))

    def _added(self, part: int, records_before: int, is_empty: Flags) -> list[pa.Array]:
        return [pa.array(self._records_before[part] + records_before + np.cumsum(~is_empty), mask=is_empty)]


def with_folder_cells(table: Table, cells: FolderCells) -> Table:
    """Return the table with a column for each of these names and values. A column that it has itself is kept."""
    new = tuple((name, value) for name, value in cells if not names_found(table.header, [name]))
    return _WithFolderCells(table, new) if new else table


def count_records(table: Table, part: int) -> int:
    """Count the rows of a part that are not empty. Unless some seem empty, only its first column is read."""
    return sum(int((~is_empty).sum()) for _, is_empty in _with_empty_rows(table, part, []))


def numbered(tables: Sequence[Table]) -> list[Table]:
    """Return the tables of one input with their records numbered from 1, through them all. This takes a scan."""
    places = [(table, part) for table in tables for part in range(table.parts)]
    before = [0, *accumulate(on_all_cores(lambda place: count_records(*place), places))]
    spans = pairwise([0, *accumulate(table.parts for table in tables)])
    return [NumberedTable(table, before[first:end]) for table, (first, end) in zip(tables, spans, strict=True)]


def _with_empty_rows(table: Table, part: int, columns: Sequence[int]) -> Iterator[tuple[list[pa.Array], Flags]]:
    """Each batch with its empty rows. The other columns are read only if a row is blank in all of these."""
    first, of_part = 0, None
    for arrays in table.read_typed(part, columns or [0]):
        if (is_empty := blank_rows(arrays)).any():
            of_part = table.empty_rows(part) if of_part is None else of_part
            is_empty = of_part[first : first + len(is_empty)]
        yield arrays, is_empty
        first += len(is_empty)
