"""Grouping more rows than fit in memory, by an external radix partitioning."""

import mmap
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.kernels import Counts
from erbench.core.memory import nameless_file
from erbench.core.threads import on_all_cores

Outcome = TypeVar("Outcome")

ROWS_AT_ONCE = 500_000
BUCKETS = 256


class Bucketed(NamedTuple):
    """Rows in the order of their buckets, and otherwise as they came. Any thread can prepare them for a `Spill`."""

    rows: pa.RecordBatch
    bounds: Counts
    """Bucket `n` runs from `bounds[n]` to `bounds[n + 1]`."""

    @classmethod
    def of(cls, rows: pa.RecordBatch, words: NDArray[np.uint64]) -> "Bucketed":
        """Put each row in the bucket that the top byte of its 64-bit word names."""
        buckets = (words >> np.uint64(56)).astype(np.uint8)
        order = np.argsort(buckets, kind="stable")
        return cls(
            rows.take(order), np.append(np.searchsorted(buckets[order], np.arange(BUCKETS, dtype="u1")), len(order))
        )


class Spill:
    """Batches of Arrow rows of one schema, in a nameless file in `folder`. Iterating yields them by their buckets.

    So rows with the same word come back in one batch, which holds at most `ROWS_AT_ONCE` unless one bucket has more.
    """

    def __init__(self, folder: Path | str | None) -> None:
        self._folder, self._schema, self._lock = folder, pa.schema([]), threading.Lock()
        self._written: list[tuple[int, Counts]] = []
        """For each batch in the file, where it starts, and the bounds of its buckets."""
        self._held: Bucketed | None = None
        """The last batch that was appended. If it is the only one, it need never be written."""

    def add(self, rows: pa.RecordBatch, words: NDArray[np.uint64]) -> None:
        """Add rows, each to the bucket of its 64-bit word."""
        if len(rows):
            self.append(Bucketed.of(rows, words))

    def append(self, bucketed: Bucketed) -> None:
        """Add rows that are in their buckets already."""
        if len(bucketed.rows):
            self._write_held()
            self._held = bucketed

    def write(self, bucketed: Bucketed) -> int:
        """Write a batch to the file at once, and return its position in `mapped`. Any thread may call it."""
        data = bucketed.rows.serialize()
        with self._lock:
            self._schema = bucketed.rows.schema
            self._written.append((self._file.tell(), bucketed.bounds))
            self._file.write(data)
            self._file.flush()
            return len(self._written) - 1

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.map(lambda rows: rows)

    def map(self, work: Callable[[pa.RecordBatch], Outcome], most_rows: int = 0) -> Iterator[Outcome]:
        """Yield, in order, the outcome of `work` on each batch that iterating would yield. It runs on all cores.

        `most_rows` takes the place of `ROWS_AT_ONCE`.
        """
        most_rows = most_rows or ROWS_AT_ONCE
        if self._held and not self._written and len(self._held.rows) <= most_rows:
            return map(work, [self._held.rows])
        self._write_held()

        def gathered(buckets: slice) -> Outcome:
            parts = (rows[bounds[buckets.start] : bounds[buckets.stop]] for rows, bounds in self.mapped())
            return work(pa.concat_batches(filter(len, parts)))

        return on_all_cores(gathered, self.stretches(most_rows) if self._written else [])

    def stretches(self, most_rows: int) -> list[slice]:
        """Cut all buckets into ranges that each have some written rows, and at most so many unless one bucket has."""
        bounds, starts = np.sum([bounds for _, bounds in self._written], axis=0), [0]
        for bucket in np.flatnonzero(np.diff(bounds))[1:].tolist():
            if bounds[bucket + 1] - bounds[starts[-1]] > most_rows:
                starts.append(bucket)
        return list(map(slice, starts, [*starts[1:], BUCKETS]))

    def mapped(self) -> list[Bucketed]:
        """The written batches. The file is mapped anew, so only the pages that are now read count as memory in use."""
        data = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        return [Bucketed(pa.ipc.read_record_batch(data[at:], self._schema), bounds) for at, bounds in self._written]

    @cached_property
    def _file(self) -> IO[bytes]:
        return nameless_file(self, self._folder)

    def _write_held(self) -> None:
        if self._held:
            self.write(self._held)
            self._held = None


def spread(numbers: Counts, end: int) -> NDArray[np.uint64]:
    """Words by which numbers from 0 to below `end` fill all buckets, and come back in rising order of batches."""
    return numbers.astype(np.uint64) * np.uint64((2**64 - 1) // max(end, 1))
