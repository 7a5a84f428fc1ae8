"""An entity is named after its smallest id: shorter first, then by bytes."""

import numpy as np
import pyarrow as pa

from erbench.cores import on_all_cores, spans
from erbench.kernels import Bytes, Indices, Offsets, allocate, kernel, step, text_buffers


def name_givers(ids: pa.LargeStringArray, components: Indices) -> Indices:
    """For each record, the record whose id names its entity. Components are numbered below the number of records."""
    ranks, smallest = allocate(len(ids), np.int64), allocate(len(ids), np.int32)
    smallest[:] = -1
    offsets, data = text_buffers(ids)

    def rank(span: slice) -> None:
        _rank(offsets[span.start : span.stop + 1], data, ranks[span])

    list(on_all_cores(rank, spans(len(ids), 1 << 20)))
    _find_smallest(offsets, data, ranks, components, smallest)
    return smallest[components]


@kernel
def _rank(offsets: Offsets, data: Bytes, ranks: Offsets) -> None:
    """A number that orders most pairs of ids without their text: the length in characters, then the first 7 bytes.

    Ids of 127 characters or more all get the same rank.
    """
    for row in range(len(ranks)):
        start, end = offsets[row], offsets[row + 1]
        rank = length = min(_characters(data, start, end), 127)
        for position in range(start, start + 7):
            rank = rank << 8 | (data[position] if position < end and length < 127 else 0)
        ranks[row] = rank


@step
def _characters(data: Bytes, start: int, end: int) -> int:
    count = 0
    for position in range(start, end):
        count += data[position] & 0xC0 != 0x80
    return count


@step
def _is_smaller(offsets: Offsets, data: Bytes, one: int, other: int) -> bool:
    start, end, other_start, other_end = offsets[one], offsets[one + 1], offsets[other], offsets[other + 1]
    difference = _characters(data, start, end) - _characters(data, other_start, other_end)
    for byte in range(min(end - start, other_end - other_start)):
        if difference:
            break
        difference = int(np.int64(data[start + byte]) - np.int64(data[other_start + byte]))
    return difference < 0


@kernel
def _find_smallest(offsets: Offsets, data: Bytes, ranks: Offsets, components: Indices, smallest: Indices) -> None:
    for record in range(len(components)):
        best = smallest[components[record]]
        if (
            best < 0
            or ranks[record] < ranks[best]
            or (ranks[record] == ranks[best] and _is_smaller(offsets, data, record, best))
        ):
            smallest[components[record]] = record
