"""Hash-partitioning Arrow rows into buckets, and serialising them as packets."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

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
    """The node of the first record that a task reads. There are numbers for 2^36 records in each of 2^27 tasks."""
    return task << 36


def bucket_of_nodes(nodes: Nodes, buckets: int) -> Nodes:
    """Each node's bucket, by a multiplicative hash that spreads consecutive nodes."""
    return (nodes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)).view(np.int64) % buckets


def bucket_of_digests(digests: "Digests", buckets: int) -> Nodes:
    """Each digest's bucket, from bits that the partitions and tables of `first_equal` do not use."""
    return (digests[:, 0] & np.uint64(0xFFFFFFFF)).view(np.int64) % buckets


def send(channel: str, rows: pa.Table, buckets: Nodes) -> Iterator[Packet]:
    """Yield packets on a channel that carry each row to its bucket, which `buckets` gives row by row."""
    for bucket, own in by_bucket(rows, buckets):
        yield from pack(bucket, channel, own)


def by_bucket(rows: pa.Table, buckets: Nodes) -> Iterator[tuple[int, pa.Table]]:
    """Yield each bucket that has rows, with those rows in their order. `buckets` gives each row's."""
    counts = np.bincount(buckets)
    if len(counts) > 1:
        rows = rows.take(np.argsort(buckets.astype(np.min_scalar_type(len(counts))), kind="stable"))
    for bucket, (start, count) in enumerate(zip(np.cumsum(counts) - counts, counts, strict=True)):
        if count:
            yield bucket, rows.slice(start, count)


def pack(bucket: int, channel: str, rows: pa.Table) -> Iterator[Packet]:
    """Serialise rows for one bucket as Arrow IPC packets of about 400 kB. No rows give no packet."""
    for batch in rows.to_batches(max(len(rows) * _PACKET_BYTES // max(rows.nbytes, 1), 1)) if len(rows) else ():
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, rows.schema) as writer:
            writer.write_batch(batch)
        yield Packet(bucket, channel, stream.getvalue().to_pybytes())


def unpack(payload: bytes) -> pa.Table:
    """The rows in a packet's payload."""
    return pa.ipc.open_stream(payload).read_all()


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
    from erbench.core.digests import from_arrow  # loads Numba, which a task with no kernels is spared

    return from_arrow(rows[column])
