"""An entity is named after its smallest id: shorter first, then by bytes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cores import on_all_cores, spans
from erbench.kernels import Bytes, Indices, Offsets, allocate, kernel, prefetch, step, text_buffers


def entity_names(ids: pa.ChunkedArray, components: Indices) -> pl.DataFrame:
    """The columns `id` and `entity`. Components are numbered below the number of records."""
    with ThreadPoolExecutor(1) as beside:  # finding the smallest ids keeps only one core busy
        column = beside.submit(lambda: pl.Series("id", ids).rechunk())
        givers = _name_givers(ids.combine_chunks(), components)
    names = on_all_cores(lambda span: column.result().gather(givers[span].view(np.uint32)), spans(len(ids), 1 << 18))
    return pl.DataFrame({"id": column.result(), "entity": pl.concat([column.result().clear(), *names])})


def with_sources(table: pl.DataFrame, sources: Sequence[str]) -> pl.DataFrame:
    """Split the ids, which are spelt `source:id`, into those two columns."""
    table = table.with_columns(source=pl.col("id").str.extract(f"^({'|'.join(map(pl.escape_regex, sources))}):"))
    return table.with_columns(pl.col("id").str.slice(pl.col("source").str.len_chars() + 1))


def _name_givers(ids: pa.LargeStringArray, components: Indices) -> Indices:
    """For each record, the record whose id names its entity."""
    ranks, smallest, givers = allocate(len(ids), np.int64), allocate(len(ids), np.int32), allocate(len(ids), np.int32)
    smallest[:] = -1
    offsets, data = text_buffers(ids)

    def rank(span: slice) -> None:
        _rank(offsets[span.start : span.stop + 1], data, ranks[span])

    list(on_all_cores(rank, spans(len(ids), 1 << 20)))
    _find_smallest(offsets, data, ranks, components, smallest, givers)
    return givers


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
def _find_smallest(
    offsets: Offsets, data: Bytes, ranks: Offsets, components: Indices, smallest: Indices, givers: Indices
) -> None:
    last = len(components) - 1
    for record in range(len(components)):
        prefetch(smallest, components[min(record + 32, last)])
        prefetch(ranks, max(smallest[components[min(record + 16, last)]], 0))
        best = smallest[components[record]]
        best = record if best < 0 else best
        is_smaller = ranks[record] < ranks[best]
        if (ranks[record] == ranks[best]) & (record != best):
            is_smaller = _is_smaller(offsets, data, record, best)
        smallest[components[record]] = record if is_smaller else best
    for record in range(len(components)):
        prefetch(smallest, components[min(record + 32, last)])
        givers[record] = smallest[components[record]]
