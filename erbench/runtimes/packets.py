"""Rows to packets and back."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import Digests, from_arrow
from erbench.runtimes.tasks import Packet

Nodes = NDArray[np.int64]
"""Records by number: the task that read them, above their position in that task."""

_PACKET_BYTES = 400_000


def first_node(task: int) -> int:
    """Leaves room for 2^36 records in each of 2^27 tasks."""
    return task << 36


def bucket_of_nodes(nodes: Nodes, buckets: int) -> Nodes:
    return (nodes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)).view(np.int64) % buckets


def bucket_of_digests(digests: Digests, buckets: int) -> Nodes:
    """By bits that the partitions and tables of `first_equal` do not use."""
    return (digests[:, 0] & np.uint64(0xFFFFFFFF)).view(np.int64) % buckets


def send(channel: str, rows: pa.Table, buckets: Nodes) -> Iterator[Packet]:
    """Each row to its bucket."""
    for bucket, own in by_bucket(rows, buckets):
        yield from pack(bucket, channel, own)


def by_bucket(rows: pa.Table, buckets: Nodes) -> Iterator[tuple[int, pa.Table]]:
    counts = np.bincount(buckets)
    if len(counts) > 1:
        rows = rows.take(np.argsort(buckets.astype(np.min_scalar_type(len(counts))), kind="stable"))
    for bucket, (start, count) in enumerate(zip(np.cumsum(counts) - counts, counts, strict=True)):
        if count:
            yield bucket, rows.slice(start, count)


def pack(bucket: int, channel: str, rows: pa.Table) -> Iterator[Packet]:
    for batch in rows.to_batches(max(len(rows) * _PACKET_BYTES // max(rows.nbytes, 1), 1)) if len(rows) else ():
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, rows.schema) as writer:
            writer.write_batch(batch)
        yield Packet(bucket, channel, stream.getvalue().to_pybytes())


def unpack(payload: bytes) -> pa.Table:
    return pa.ipc.open_stream(payload).read_all()


def received(packets: Iterable[Packet], *channels: str) -> pa.RecordBatch | None:
    """The rows of these channels, if there are any."""
    tables = [unpack(packet.payload) for packet in packets if packet.channel in channels]
    if not tables:
        return None
    rows = pa.concat_tables(tables)
    return pa.record_batch([column.combine_chunks() for column in rows.columns], rows.column_names)


def numbers(rows: pa.RecordBatch, column: str) -> Nodes:
    return np.asarray(rows[column].to_numpy())


def digests(rows: pa.RecordBatch, column: str = "digest") -> Digests:
    return from_arrow(rows[column])
