"""An entity is named after its smallest id: shorter first, then by bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.core.deferred_imports import pl
from erbench.core.digests import HIGH_BITS, word_at
from erbench.core.kernels import (
    Bytes,
    Indices,
    Offsets,
    allocate,
    count_bits,
    kernel,
    load_word,
    prefetch,
    step,
    store_word,
    swap_bytes,
    text_buffers,
)
from erbench.core.memory import MemoryBudget
from erbench.core.threads import Outcome, core_count, on_all_cores, spans

_AT_ONCE = 1 << 18
_MOST_SHARES = 8


class Naming(NamedTuple):
    """The entity name of every record, kept as record numbers until `map_slices` makes the texts."""

    ids: pa.LargeStringArray
    named_after: Indices
    """For each record, the record whose id names its entity."""

    @classmethod
    def of(cls, ids: pa.LargeStringArray, components: Indices, budget: MemoryBudget, ascend: bool = False) -> Naming:
        """Find the smallest id of each component. Components must be numbered below the number of records.

        `ascend` promises that the ids are in order, so that a component's first record names it.
        """
        smallest, named_after = budget.array(len(ids), np.int32), budget.array(len(ids), np.int32)
        smallest[:] = -1
        if ascend:
            _find_first(components, smallest, named_after)
            return cls(ids, named_after)
        (offsets, data), ranks = text_buffers(ids), budget.array(len(ids), np.int64)
        list(on_all_cores(lambda s: _rank(offsets[s.start : s.stop + 1], data, ranks[s]), spans(len(ids), _AT_ONCE)))
        shares = min(core_count(), _MOST_SHARES)
        list(
            on_all_cores(
                lambda share: _find_smallest(offsets, data, ranks, components, share, shares, smallest), range(shares)
            )
        )
        list(
            on_all_cores(
                lambda s: smallest.take(components[s], out=named_after[s], mode="clip"), spans(len(ids), _AT_ONCE)
            )
        )
        return cls(ids, named_after)

    def map_slices(self, work: Callable[[pa.Table], Outcome]) -> Iterator[Outcome]:
        """Apply `work`, on all cores, to the columns `id` and `entity` in one or more pieces, in the records' order."""

        def piece(span: slice) -> Outcome:
            return work(pa.table([self.ids[span], take_texts(self.ids, self.named_after[span])], ["id", "entity"]))

        return on_all_cores(piece, spans(len(self.ids), _AT_ONCE) or [slice(0, 0)])


def entity_names(ids: pa.LargeStringArray, components: Indices) -> pl.DataFrame:
    """A table of each record's `id` and `entity`, which is the smallest id in its component.

    >>> ids = pa.array(["10", "9", "11"], pa.large_string())
    >>> entity_names(ids, np.array([0, 0, 2], np.int32)).rows()
    [('10', '9'), ('9', '9'), ('11', '11')]
    """
    return pl.concat(Naming.of(ids, components, MemoryBudget()).map_slices(pl.DataFrame))


def take_texts(texts: pa.LargeStringArray, rows: Indices) -> pa.LargeStringArray:
    """`texts.take(rows)`, for rows that are known to exist. It reads ahead, and so is several times as fast."""
    offsets, data = text_buffers(texts)
    starts, ends = allocate(len(rows), np.int64), allocate(len(rows) + 1, np.int64)
    _measure(offsets, rows, starts, ends)
    _copy(data, starts, ends, taken := allocate(int(ends[-1]) + 8, np.uint8))
    validity = texts.is_valid().take(rows).buffers()[1] if texts.null_count else None
    return pa.LargeStringArray.from_buffers(len(rows), pa.py_buffer(ends), pa.py_buffer(taken), validity)


def are_ascending(ids: pa.LargeStringArray) -> bool:
    """Whether each id is smaller than the next: shorter, or as long and first by bytes."""
    return _ascend(*text_buffers(ids))


def with_sources(table: pl.DataFrame, sources: Sequence[str]) -> pl.DataFrame:
    """Split a table's ids of the form `source:id` into the columns `source` and `id`. Entity names stay whole."""
    table = table.with_columns(source=pl.col("id").str.extract(f"^({'|'.join(map(pl.escape_regex, sources))}):"))
    return table.with_columns(pl.col("id").str.slice(pl.col("source").str.len_chars() + 1))


@kernel
def _ascend(offsets: Offsets, data: Bytes) -> bool:
    bits = np.uint8(0)
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        bits = np.uint8(bits | data[at])
    for row in range(len(offsets) - 2):
        start, middle, end = offsets[row], offsets[row + 1], offsets[row + 2]
        difference = (middle - start) - (end - middle)
        for at in range(middle - start if difference == 0 else 0):
            difference = np.int64(data[np.uint64(start + at)]) - np.int64(data[np.uint64(middle + at)])
            if difference:
                break
        if not (difference < 0 if bits < 0x80 else _is_smaller(offsets, data, row, row + 1)):
            return False
    return True


@kernel
def _find_first(components: Indices, firsts: Indices, named_after: Indices) -> None:
    for record in range(len(components)):
        prefetch(firsts, components[min(record + 32, len(components) - 1)])
        first = firsts[components[record]]
        named_after[record] = firsts[components[record]] = record if first < 0 else first


@kernel
def _measure(offsets: Offsets, named_after: Indices, starts: Offsets, ends: Offsets) -> None:
    ends[0] = 0
    for row in range(len(named_after)):
        prefetch(offsets, named_after[min(row + 32, len(named_after) - 1)])
        starts[row] = offsets[named_after[row]]
        ends[row + 1] = ends[row] + offsets[named_after[row] + 1] - starts[row]


@kernel
def _copy(data: Bytes, starts: Offsets, ends: Offsets, out: Bytes) -> None:
    for row in range(len(starts)):
        prefetch(data, starts[min(row + 32, len(starts) - 1)])
        start, length = starts[row], ends[row + 1] - ends[row]
        if start + length + 8 <= len(data):
            for done in range(0, length, 8):
                store_word(out, ends[row] + done, load_word(data, start + done))
        else:
            for done in range(length):
                out[ends[row] + done] = data[start + done]


@kernel
def _rank(offsets: Offsets, data: Bytes, ranks: Offsets) -> None:
    """A number that orders most pairs of ids without their text: the length in characters, then the first 7 bytes.

    Ids of 127 characters or more all get the same rank.
    """
    for row in range(len(ranks)):
        start, end = offsets[row], offsets[row + 1]
        length, head = end - start, np.uint64(0)
        for position in range(start, end, 8):
            word = word_at(data, position, end)
            length -= count_bits(word & ~(word << np.uint64(1)) & HIGH_BITS)  # the bytes that continue a character
            head = word if position == start else head
        ranks[row] = length << 56 | np.int64(swap_bytes(head) >> np.uint64(8)) if length < 127 else 127 << 56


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
    offsets: Offsets, data: Bytes, ranks: Offsets, components: Indices, share: int, shares: int, smallest: Indices
) -> None:
    """For one share of the components, so that no two threads write to one place."""
    pending = np.empty(4096 + 1, np.int32)
    for first in range(0, len(components), 4096):
        count = 0
        for record in range(first, min(first + 4096, len(components))):
            pending[count] = record
            count += (components[record] >> 4 & 255) * shares >> 8 == share
        for at in range(count):
            prefetch(smallest, components[pending[min(at + 32, count - 1)]])
            prefetch(ranks, max(smallest[components[pending[min(at + 16, count - 1)]]], 0))
            record = pending[at]
            best = smallest[components[record]]
            best = record if best < 0 else best
            is_smaller = ranks[record] < ranks[best]
            if (ranks[record] == ranks[best]) & (record != best):
                is_smaller = _is_smaller(offsets, data, record, best)
            smallest[components[record]] = record if is_smaller else best
