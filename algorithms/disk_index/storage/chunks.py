"""The tables of a store that hold Arrow batches, which lie in its file of blobs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.storage.blob_file import BlobFile
from erbench.algorithms.disk_index.storage.directory import KEY_BYTES, Directory
from erbench.algorithms.disk_index.storage.sorted_table import among
from erbench.core.kernels import Counts
from erbench.core.threads import on_all_cores, spans

_CHUNKS_AT_ONCE = 128


class Chunks:
    """A numbered list of Arrow batches. Each is a blob with an IPC stream, and the directory has its place.

    Any thread may call `encoded` and `read`, which do not touch the directory.
    """

    def __init__(self, directory: Directory, blobs: BlobFile, compression: str | None) -> None:
        self._directory, self._blobs = directory, blobs
        self._writing = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)  # too small to share out

    def __len__(self) -> int:
        return int.from_bytes(last) + 1 if (last := self._directory.last_key) else 0

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.read, self._directory)

    def place(self, number: int) -> bytes:
        """Where the batch of this number lies. It stays there until the commit, even if it is replaced."""
        entry = self._directory.at_or_after(number.to_bytes(KEY_BYTES))
        assert entry
        return entry[1]

    def read(self, place: bytes, only: Sequence[str | int] = ()) -> pa.RecordBatch:
        """The batch at a place, or `only` some columns: the first of a name, or one counted from the end."""
        blob = pa.py_buffer(self._blobs.read(place))
        names = pa.ipc.read_schema(blob).names if only else []
        fields = [names.index(column) if isinstance(column, str) else len(names) + column for column in only]
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        return pa.ipc.open_stream(blob, options=options).read_next_batch()

    def encoded(self, rows: pa.RecordBatch) -> bytes:
        """A batch as it would be stored."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, rows.schema, options=self._writing) as writer:
            writer.write_batch(rows)
        return bytes(stream.getvalue().to_pybytes())

    def put(self, number: int, rows: pa.RecordBatch | bytes) -> None:
        """Store a batch under the next number, or in the place of an earlier one, which the commit then erases."""
        place = self._blobs.write(rows if isinstance(rows, bytes) else self.encoded(rows))
        self._directory.put(number.to_bytes(KEY_BYTES), place)


class NumberedRows:
    """Arrow rows that are found and erased by their numbers, at the cost of one small chunk each.

    A row's number is that of its chunk times `size`, plus the position at which it came. It is the chunk's last column.
    """

    def __init__(self, chunks: Chunks, size: int) -> None:
        self._chunks, self.size = chunks, size

    @property
    def end(self) -> int:
        """The number that the next row will get. All so far are smaller."""
        return len(self._chunks) * self.size

    def append(self, rows: pa.RecordBatch) -> Counts:
        """Store rows with their schema's metadata, and return their numbers."""
        numbers = self.end + np.arange(len(rows))
        self.extend(self.encoded(rows, numbers))
        return numbers

    def encoded(self, rows: pa.RecordBatch, numbers: Counts) -> list[bytes]:
        """The chunks of rows that will have these numbers, for `extend`. Any thread may call it."""
        rows = rows.append_column("number", pa.array(numbers))
        # A copy and not a slice, which Arrow would pad with the first bytes of the next row.
        return [self._chunks.encoded(pa.concat_batches([rows[span]])) for span in spans(len(rows), self.size)]

    def extend(self, chunks: Iterable[bytes]) -> None:
        """Store encoded chunks, whose numbers must start at `end`."""
        for number, chunk in enumerate(chunks, len(self._chunks)):
            self._chunks.put(number, chunk)

    def between(self, start: int, end: int, only: Sequence[str | int] = ()) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        """Yield the rows from one earlier `end` to another, in batches of one schema, each after its numbers.

        `only` is as for `Chunks.read`, and must end with -1 if it is given.
        """
        return self._read(range(start // self.size, end // self.size), only)

    def at(self, wanted: Counts, only: Sequence[str | int] = ()) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        """Yield, like `between`, those of the rows with these sorted numbers that have not been erased."""
        for numbers, rows in self._read(np.unique(wanted // self.size).tolist(), only):
            if (kept := among(numbers, wanted)).any():
                yield numbers[kept], rows.filter(kept)

    def erase(self, unwanted: Counts) -> None:
        """Write the chunks of the rows with these sorted numbers anew, without them."""
        chunks = np.unique(unwanted // self.size).tolist()

        def without(place: bytes) -> bytes:
            rows = self._chunks.read(place)
            return self._chunks.encoded(rows.take(np.flatnonzero(~among(rows.columns[-1].to_numpy(), unwanted))))

        for chunk, rest in zip(chunks, on_all_cores(without, list(map(self._chunks.place, chunks))), strict=True):
            self._chunks.put(chunk, rest)

    def _read(self, chunks: Sequence[int], only: Sequence[str | int]) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        places = list(map(self._chunks.place, chunks))

        def joined(span: slice) -> list[pa.RecordBatch]:
            filled = filter(len, (self._chunks.read(place, only) for place in places[span]))
            return [pa.concat_batches(alike) for _, alike in groupby(filled, lambda r: (r.schema, r.schema.metadata))]

        for rows in chain.from_iterable(on_all_cores(joined, spans(len(places), _CHUNKS_AT_ONCE))):
            yield rows.columns[-1].to_numpy(), rows.remove_column(rows.num_columns - 1)
