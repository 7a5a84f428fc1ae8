"""The kinds of table in a store. Each works on whole arrays."""

from collections.abc import Iterator
from itertools import groupby, islice

import lmdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.algorithms.disk_index.cell_file import CellFile
from erbench.core.digests import Digests
from erbench.core.kernels import Counts, Flags
from erbench.entities.lookup import Lookup

Words = NDArray[np.uint64]

_CHUNKS_AT_ONCE = 128
_READING = pa.ipc.IpcReadOptions(use_threads=False)  # a chunk is too small to share out


class Texts:
    """A table from digests to texts. Keys are visited in sorted order, so that neighbours share B-tree pages."""

    def __init__(self, cursor: lmdb.Cursor) -> None:
        self._cursor = cursor

    def get(self, digests: Digests) -> pa.LargeStringArray:
        """The text of each digest, in the order given, and null for a digest that is not there."""
        found = self._cursor.getmulti(_as_bytes(digests[_order(digests[:, 0])]))
        keys, texts = zip(*found, strict=True) if found else ((), ())
        positions = Lookup(np.frombuffer(b"".join(keys), np.uint64).reshape(-1, 2).copy()).positions(digests)
        return pa.array(texts, pa.large_binary()).cast(pa.large_string()).take(pa.array(positions, mask=positions < 0))

    def put(self, digests: Digests, texts: pa.LargeStringArray) -> None:
        """Store a text under each digest, in place of any that is there."""
        order = _order(digests[:, 0])
        values = texts.take(order).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        self._cursor.putmulti(zip(_as_bytes(digests[order]), values, strict=True))

    def delete(self, digests: Digests) -> None:
        """Delete those of these digests that are there."""
        for key in _as_bytes(digests[_order(digests[:, 0])]):
            if self._cursor.set_key(key):
                self._cursor.delete()


class Postings:
    """An inverted index: a table from a 64-bit key to a set of 64-bit entries."""

    def __init__(self, cursor: lmdb.Cursor) -> None:
        self._cursor = cursor

    def get(self, keys: Words) -> tuple[Words, Words]:
        """All postings of these keys, as an array of keys and one of entries. A repeated key counts once."""
        keys = np.unique(keys.byteswap()).byteswap()
        found = self._cursor.getmulti(_as_bytes(keys), dupdata=True, dupfixed_bytes=8, keyfixed=True)
        both = np.frombuffer(found or b"", np.uint64).reshape(-1, 2)
        return both[:, 0], both[:, 1]

    def put(self, keys: Words, entries: Words) -> None:
        """Add each entry to the set of the key at the same position."""
        self._cursor.putmulti(_sorted_pairs(keys, entries))

    def delete(self, keys: Words, entries: Words) -> None:
        """Take each entry out of the set of the key at the same position, if it is there."""
        for key, entry in _sorted_pairs(keys, entries):
            if self._cursor.set_key_dup(key, entry):
                self._cursor.delete()


class Chunks:
    """A numbered list of Arrow batches. Each is an IPC stream in the file of cells, and the table has its place."""

    def __init__(self, cursor: lmdb.Cursor, cells: CellFile, compression: str | None) -> None:
        self._cursor, self._cells = cursor, cells
        self._writing = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)

    def __len__(self) -> int:
        return int.from_bytes(self._cursor.key()) + 1 if self._cursor.last() else 0

    def __getitem__(self, number: int) -> pa.RecordBatch:
        blob = self._cells.read(bytes(self._cursor.get(number.to_bytes(8), b"")))
        return pa.ipc.open_stream(blob, options=_READING).read_next_batch()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.__getitem__, range(len(self)))

    def put(self, number: int, rows: pa.RecordBatch) -> None:
        """Store a batch under the next number, or in the place of an earlier one, which the commit then erases."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, rows.schema, options=self._writing) as writer:
            writer.write_batch(rows)
        if earlier := self._cursor.replace(number.to_bytes(8), self._cells.write(stream.getvalue().to_pybytes())):
            self._cells.release(bytes(earlier))


class NumberedRows:
    """Arrow rows that are found and erased by their numbers, at the cost of one small chunk each.

    A row's number is that of its chunk times `size`, plus the position at which it came. It is the chunk's last column.
    """

    def __init__(self, chunks: Chunks, size: int) -> None:
        self._chunks, self._size = chunks, size

    @property
    def end(self) -> int:
        """The number that the next row will get. All so far are smaller."""
        return len(self._chunks) * self._size

    def append(self, rows: pa.RecordBatch) -> Counts:
        """Store rows with their schema's metadata, and return their numbers."""
        numbers = self.end + np.arange(len(rows))
        rows = rows.append_column("number", pa.array(numbers))
        for start in range(0, len(rows), self._size):
            # Not a slice, which Arrow would pad with the first bytes of the next row.
            self._chunks.put(len(self._chunks), rows.take(np.arange(start, min(start + self._size, len(rows)))))
        return numbers

    def between(self, start: int, end: int) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        """Yield the rows from one earlier `end` to another, in batches of one schema, each after its numbers."""
        return self._read(range(start // self._size, end // self._size))

    def at(self, wanted: Counts) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        """Yield, like `between`, those of the rows with these sorted numbers that have not been erased."""
        for numbers, rows in self._read(np.unique(wanted // self._size).tolist()):
            if (kept := _among(numbers, wanted)).any():
                yield numbers[kept], rows.filter(kept)

    def erase(self, unwanted: Counts) -> None:
        """Write the chunks of the rows with these sorted numbers anew, without them."""
        for chunk in np.unique(unwanted // self._size).tolist():
            rows = self._chunks[chunk]
            self._chunks.put(chunk, rows.take(np.flatnonzero(~_among(rows.columns[-1].to_numpy(), unwanted))))

    def _read(self, chunks: range | list[int]) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        filled = filter(len, map(self._chunks.__getitem__, chunks))
        for _, alike in groupby(filled, lambda rows: (rows.schema, rows.schema.metadata)):
            while some := list(islice(alike, _CHUNKS_AT_ONCE)):
                rows = pa.concat_batches(some)
                yield rows.columns[-1].to_numpy(), rows.remove_column(rows.num_columns - 1)


def _among(numbers: Counts, wanted: Counts) -> Flags:
    return np.asarray(wanted[np.minimum(np.searchsorted(wanted, numbers), len(wanted) - 1)] == numbers)


def _sorted_pairs(keys: Words, entries: Words) -> Iterator[tuple[bytes, bytes]]:
    order = _order(keys)
    return zip(_as_bytes(keys[order]), _as_bytes(entries[order]), strict=True)


def _order(words: Words) -> NDArray[np.intp]:
    return np.argsort(words.byteswap())


def _as_bytes(words: Words) -> list[bytes]:
    """One for each row."""
    width = 8 if words.ndim == 1 else 16
    return list(np.ascontiguousarray(words).view(f"V{width}").ravel().tolist())
