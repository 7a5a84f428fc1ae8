"""Parquet files, and tables that are already in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from erbench.core.encoding import printable
from erbench.core.threads import core_count
from erbench.errors import DamagedFileError, InputError
from erbench.tables.header import Header
from erbench.tables.table import BATCH_ROWS, Place, Table, refuse_too_many


@contextmanager
def open_parquet(path: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file whose name may be any bytes, and whose times may be Spark's INT96.

    Arrow's default unit for those is the nanosecond, in which a year such as 9999 wraps round without a word.
    """
    with pa.OSFile(os.fsencode(path)) as file:
        yield pq.ParquetFile(file, metadata=metadata, pre_buffer=False, coerce_int96_timestamp_unit="us")


# Polars decodes faster than Arrow only until its strings are converted for the kernels. Mapping the file gains nothing.
class ParquetTable(Table):
    """A Parquet file, whose parts are its row groups. A damaged one raises `InputError`."""

    is_columnar = True

    def __init__(self, path: Path) -> None:
        self._path, self.label = path, printable(path)
        try:
            with open_parquet(path) as file:
                self._metadata, self._schema = file.metadata, file.schema_arrow
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        self.header = Header(self._schema.names)
        refuse_too_many(path, len(self.header))
        self.parts = self._metadata.num_row_groups
        # Columns are asked for by name, which brings all that share it. This is each one's number among those.
        counters = {name: count() for name in self.header}
        self._namesakes = [next(counters[name]) for name in self.header]

    def read_typed(self, part: int, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        names = [self.header[column] for column in columns]
        namesakes = [self._namesakes[column] for column in columns]
        # A part that is most of its file would leave the other cores idle.
        alone = core_count() > 1 and 2 * self._metadata.row_group(part).num_rows > self._metadata.num_rows
        try:
            with open_parquet(self._path, self._metadata) as file:
                for batch in file.iter_batches(BATCH_ROWS, [part], list(dict.fromkeys(names)), use_threads=alone):
                    places = map(batch.schema.get_all_field_indices, names)
                    yield [batch[copies[number]] for copies, number in zip(places, namesakes, strict=True)]
        except MemoryError:  # Arrow's is one of its exceptions, and no fault of the file
            raise
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def locate(self, part: int, row: int) -> Place:
        return {"row": sum(self._metadata.row_group(group).num_rows for group in range(part)) + row + 1}

    def column_type(self, column: int) -> pa.DataType:
        return self._schema.field(column).type

    def _damaged(self, error: Exception) -> InputError:
        return DamagedFileError(f"this is not a whole Parquet file ({error}).", "Export it again.", path=self.label)


class MemoryTable(Table):
    """An Arrow table in memory, cut into parts of `BATCH_ROWS` rows. Messages call it by `label`."""

    is_columnar = True

    def __init__(self, table: pa.Table, label: str) -> None:
        self._table, self.label, self.header = table, label, Header(table.column_names)
        self.parts = -(-table.num_rows // BATCH_ROWS)

    def read_typed(self, part: int, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        yield [self._table[column].slice(part * BATCH_ROWS, BATCH_ROWS).combine_chunks() for column in columns]

    def locate(self, part: int, row: int) -> Place:
        return {"row": part * BATCH_ROWS + row + 1}

    def column_type(self, column: int) -> pa.DataType:
        return self._table.field(column).type


class UnplacedRows(MemoryTable):
    """Rows that a cluster's runtime has read, from no place that a person could find."""

    def locate(self, part: int, row: int) -> Place:
        return {}


class LoadedTable(MemoryTable):
    """A file that cannot be read in parts, such as a workbook, so its rows are read once and kept as text.

    `first_line` is the line of the file on which the first row stands.
    """

    def __init__(self, label: str, header: Sequence[str], columns: list[pa.ChunkedArray], first_line: int) -> None:
        super().__init__(pa.table(columns, names=list(header)), label)
        self.first_row_number = first_line

    def locate(self, part: int, row: int) -> Place:
        return {"line": self.first_row_number + part * BATCH_ROWS + row}
