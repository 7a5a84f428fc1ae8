"""Hash-partitioning Arrow rows into buckets, and serialising them as packets."""

import pickle
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.runtimes.tasks import Packet

if TYPE_CHECKING:
    from erbench.core.digests import Digests

Nodes = NDArray[np.int64]
"""Records by number: the task that read them, above their position in that task."""

_PACKET_BYTES = 400_000


def first_node(task: int) -> int:
    """The node of the first record that a task reads. There are numbers for 2^32 records in each of 2^31 tasks."""
    return task << 32


def bucket_of_nodes(nodes: Nodes, buckets: int) -> Nodes:
    """Each node's bucket, by a multiplicative hash that spreads consecutive nodes."""
    return (nodes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)).view(np.int64) % buckets


def bucket_of_digests(digests: "Digests", buckets: int) -> Nodes:
    """Each digest's bucket, from bits that the partitions and tables of `first_equal` do not use."""
    return (digests[:, 0] & np.uint64(0xFFFFFFFF)).view(np.int64) % buckets


def send(channel: str, rows: pa.Table, buckets: Nodes) -> Iterator[Packet]:
    """Yield packets on a channel that carry each row to its bucket, which `buckets` gives row by row."""
    for bucket, part in by_bucket(rows, buckets):
        yield from pack(bucket, channel, part)


def by_bucket(rows: pa.Table, buckets: Nodes) -> Iterator[tuple[int, pa.Table]]:
    """Yield each bucket that has rows, with those rows in their order. `buckets` gives each row's."""
    counts = np.bincount(buckets)
    if len(counts) > 1:
        rows = rows.take(np.argsort(buckets.astype(np.min_scalar_type(len(counts))), kind="stable"))
    for bucket, (start, count) in enumerate(zip(np.cumsum(counts) - counts, counts, strict=True)):
        if count:
            yield bucket, rows.slice(start, count)


class _Integers(NamedTuple):
    """Integers as the first of them, and only those of their bytes in which they differ."""

    first: np.integer[Any]
    rows: int
    planes: dict[int, bytes]
    """For a position within an integer, every row's byte there."""

    @classmethod
    def of(cls, values: NDArray[Any]) -> "_Integers":
        differing = np.bitwise_or.reduce(values ^ values[0]).tobytes()
        cells = values.view(np.uint8).reshape(len(values), -1)
        return cls(values[0], len(values), {at: cells[:, at].tobytes() for at, bits in enumerate(differing) if bits})

    def values(self) -> NDArray[Any]:
        values = np.full(self.rows, self.first)
        cells = values.view(np.uint8).reshape(self.rows, -1)
        for at, plane in self.planes.items():
            cells[:, at] = np.frombuffer(plane, np.uint8)
        return values


class _Texts(NamedTuple):
    """Texts with their lengths, which mostly take one byte where Arrow's offsets take eight."""

    lengths: _Integers
    data: bytes
    validity: pa.Buffer | None


def _encoded(column: pa.Array) -> _Integers | _Texts | pa.Array:
    """A compressor would save about as much, and take longer than the shuffle does."""
    if pa.types.is_integer(column.type) and not column.null_count:
        return _Integers.of(column.to_numpy())
    if pa.types.is_large_string(column.type):
        _, bounds, data = column.buffers()
        offsets = np.frombuffer(bounds, np.int64, len(column) + 1, 8 * column.offset)
        validity = column.is_valid().buffers()[1] if column.null_count else None
        return _Texts(
            _Integers.of(np.diff(offsets)), bytes(memoryview(data or b"")[offsets[0] : offsets[-1]]), validity
        )
    return pa.concat_arrays([column])  # or a slice would be pickled with all that it was cut from


def _decoded(column: _Integers | _Texts | pa.Array) -> pa.Array:
    if isinstance(column, _Integers):
        return pa.array(column.values())
    if isinstance(column, _Texts):
        offsets = np.zeros(column.lengths.rows + 1, np.int64)
        np.cumsum(column.lengths.values(), out=offsets[1:])
        buffers = pa.py_buffer(offsets), pa.py_buffer(column.data), column.validity
        return pa.LargeStringArray.from_buffers(column.lengths.rows, *buffers)
    return column


def pack(bucket: int, channel: str, rows: pa.Table) -> Iterator[Packet]:
    """Serialise rows for one bucket as packets, each of about 400 kB in memory. No rows give no packet."""
    for batch in rows.to_batches(max(len(rows) * _PACKET_BYTES // max(rows.nbytes, 1), 1)) if len(rows) else ():
        if len(batch):
            yield Packet(bucket, channel, pickle.dumps((batch.schema.names, [*map(_encoded, batch.columns)]), 5))


def unpack(payload: bytes) -> pa.Table:
    """The rows in a packet's payload."""
    names, columns = pickle.loads(payload)
    return pa.Table.from_arrays([*map(_decoded, columns)], names)


def received(packets: Iterable[Packet], *channels: str) -> pa.RecordBatch | None:
    """All rows in the packets of these channels, as one batch, or None if there are none."""
    tables = [unpack(packet.payload) for packet in packets if packet.channel in channels]
    if not tables:
        return None
    rows = pa.concat_tables(tables)
    return pa.record_batch([column.combine_chunks() for column in rows.columns], rows.column_names)


def numbers(rows: pa.RecordBatch, column: str) -> Nodes:
    """A column of integers as a NumPy array, which may be read-only."""
    return np.asarray(rows[column].to_numpy())


def digests(rows: pa.RecordBatch, column: str = "digest") -> "Digests":
    """A column of 16-byte values as digests."""
    from erbench.core.digests import from_arrow  # a task with no kernels is spared their machinery

    return from_arrow(rows[column])
