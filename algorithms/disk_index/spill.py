"""Grouping more rows than fit in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.store_tables import Words

ROWS_AT_ONCE = 500_000
_BUCKETS = 256


class Spill:
    """An external hash partitioning of Arrow rows. Iterating yields them a few whole buckets at a time.

    So rows with the same word come back in one batch, which holds at most `ROWS_AT_ONCE` unless one bucket has more.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._schema = file, pa.schema([])
        self._places: list[np.ndarray] = []
        """For each table that was added, where each bucket's piece starts in the file."""
        self._rows = np.zeros(_BUCKETS, np.int64)
        self._held: tuple[pa.Table, Words] | None = None
        """The last table. If it is the only one, it need never be written."""

    def add(self, table: pa.Table, words: Words) -> None:
        """Add a table's rows, each to the bucket of its 64-bit word. All tables must have one schema."""
        if len(table):
            self._write_held()
            self._held = table, words

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if self._held and not self._places and len(self._held[0]) <= ROWS_AT_ONCE:
            yield from self._held[0].combine_chunks().to_batches()
            return
        self._write_held()
        first = 0
        for end in range(1, _BUCKETS + 1):
            if end == _BUCKETS or self._rows[first : end + 1].sum() > ROWS_AT_ONCE:
                if pieces := [piece for places in self._places for piece in self._read(places[first], places[end])]:
                    yield pa.concat_batches(pieces)
                first = end

    def _write_held(self) -> None:
        if not self._held:
            return
        (table, words), self._held = self._held, None
        buckets = words.astype(np.uint8)  # the first byte in memory, which LMDB sorts by
        counts, self._schema = np.bincount(buckets, minlength=_BUCKETS), table.schema
        [rows] = table.take(np.argsort(buckets, kind="stable")).combine_chunks().to_batches()
        places = [self._file.tell()]
        for start, count in zip((np.cumsum(counts) - counts).tolist(), counts.tolist(), strict=True):
            places.append(places[-1] + (self._file.write(rows.slice(start, count).serialize()) if count else 0))
        self._places.append(np.array(places))
        self._rows += counts

    def _read(self, start: int, end: int) -> Iterator[pa.RecordBatch]:
        self._file.seek(start)
        for message in pa.ipc.MessageReader.open_stream(pa.py_buffer(self._file.read(end - start))):
            yield pa.ipc.read_record_batch(message, self._schema)


@contextmanager
def spilling(folder: Path) -> Iterator[Spill]:
    """Open a `Spill` on a temporary file in `folder`. The file has no name, so not even a kill leaves it behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spill(file)
