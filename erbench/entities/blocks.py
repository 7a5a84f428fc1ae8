"""Grouping equal digests into blocks.

One hash table over everything would miss the cache at every key. So each batch is split into 256 radix partitions by
its digests' top byte while it is still in the cache. The partitions are grouped afterwards, each with a small table.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import Digests, to_arrow
from erbench.core.kernels import Counts, Indices, allocate, copy_into, kernel, prefetch
from erbench.core.memory import MemoryBudget
from erbench.core.threads import on_all_cores, spans
from erbench.entities.spill import BUCKETS, Bucketed, Spill

Outcome = TypeVar("Outcome")

_KEYS_AT_ONCE = 50_000
_SORTED_AT_ONCE = 1 << 18
_LOADED_AT_ONCE = 1 << 22
_SHARE_OF_PARTITIONS = 0.7
"""Of the memory budget. The rest is for the ids and the components, which are read in any order."""


class RadixPartitions(NamedTuple):
    """A batch's digests, each with its record, in the order of their partitions."""

    digests: Digests
    records: Indices
    bounds: Counts
    """Partition `n` runs from `bounds[n]` to `bounds[n + 1]`."""
    start: int = 0
    """Is added to the records, to turn rows of a batch into numbers in the whole input."""
    spilled: tuple[Spill, int] | None = None
    """If the digests and the records did not fit in the budget, the spill that has them, and their position in it."""

    @property
    def size(self) -> int:
        """The number of digests, whether they are in memory or on disk."""
        return int(self.bounds[BUCKETS])


class Partitioner:
    """Splits batches of digests into radix partitions, on any thread. They are most of a run's memory."""

    def __init__(self, budget: MemoryBudget | None = None) -> None:
        self._budget, self._spill = budget, Spill(budget.scratch if budget else None)

    def partition(self, digests: Digests, records: Indices) -> RadixPartitions:
        """Sort a batch's digests and their records by partition, stably. Past the budget, the result is on disk."""
        count = len(digests)
        room = allocate((count, 2), np.uint64), allocate(count, np.int32)
        _partition(digests, records, *room, bounds := np.zeros(BUCKETS + 2, np.int64))
        if not (self._budget and count) or self._budget.try_reserve(room[1], 20 * count, _SHARE_OF_PARTITIONS):
            return RadixPartitions(*room, bounds)
        with self._budget.writing(20 * count):
            rows = pa.record_batch({"digest": to_arrow(room[0]), "record": room[1]})
            position = self._spill.write(Bucketed(rows, bounds[:-1]))
        return RadixPartitions(np.empty((0, 2), np.uint64), np.empty(0, np.int32), bounds, 0, (self._spill, position))


class Blocks(NamedTuple):
    """Some whole blocks: for each of their digests, all the records that have it, in the order in which they came."""

    digests: Digests
    records: Indices
    firsts: Indices
    """For each position, the first position with the same digest."""

    def largest(self, count: int) -> list[tuple[int, int]]:
        """Size and first position of the `count` largest blocks of two or more. The earlier record wins a tie."""
        sizes, best = np.zeros(len(self.firsts), np.int32), np.full(count, -1, np.int32)
        _find_largest(self.records, self.firsts, sizes, best)
        return [(int(sizes[position]), position) for position in best.tolist() if position >= 0]


def for_all_blocks(batches: Sequence[RadixPartitions], work: Callable[[Blocks], Outcome]) -> list[Outcome]:
    """Hand every block of one `Partitioner`'s batches to `work` exactly once, many at a time, on all cores."""
    spill = next((batch.spilled[0] for batch in batches if batch.spilled), None)
    stretches = spill.stretches(_LOADED_AT_ONCE) if spill else [slice(0, BUCKETS)]
    return [outcome for stretch in stretches for outcome in _for_blocks_of(stretch, batches, spill, work)]


def _for_blocks_of(
    stretch: slice, batches: Sequence[RadixPartitions], spill: Spill | None, work: Callable[[Blocks], Outcome]
) -> list[Outcome]:
    def addresses(batch: RadixPartitions) -> list[int]:
        if batch.spilled:
            return [column.buffers()[1].address for column in mapped[batch.spilled[1]].rows.columns]
        return [batch.digests.ctypes.data, batch.records.ctypes.data]

    mapped = spill.mapped() if spill else []
    total = sum(int(batch.bounds[stretch.stop] - batch.bounds[stretch.start]) for batch in batches)
    bounds = np.array([batch.bounds for batch in batches])
    # By address, since a Python slice of each partition of each batch would cost more than the copying.
    origins = np.array([(*addresses(batch), batch.start) for batch in batches])

    def group(partitions: slice) -> Outcome:
        count = int((bounds[:, partitions.stop] - bounds[:, partitions.start]).sum())
        blocks = Blocks(allocate((count, 2), np.uint64), allocate(count, np.int32), allocate(count, np.int32))
        _gather(origins, bounds, partitions.start, partitions.stop, blocks.digests, blocks.records)
        _find_firsts(blocks.digests, allocate(2 << count.bit_length(), np.int32), blocks.firsts)
        return work(blocks)

    count = stretch.stop - stretch.start
    groups = spans(count, max(1, count * _KEYS_AT_ONCE // total)) if total else []
    return list(on_all_cores(group, (slice(stretch.start + span.start, stretch.start + span.stop) for span in groups)))


def first_equal(digests: Digests) -> Indices:
    """For each digest, the position of the first one that equals it. Linear, and on all cores.

    >>> first_equal(np.array([[7, 7], [8, 8], [7, 7]], np.uint64)).tolist()
    [0, 1, 0]
    """
    firsts, partitioner = np.empty(len(digests), np.int32), Partitioner()

    def note(blocks: Blocks) -> None:
        firsts[blocks.records] = blocks.records.take(blocks.firsts)

    def partition(span: slice) -> RadixPartitions:
        return partitioner.partition(digests[span], np.arange(span.start, span.stop, dtype=np.int32))

    for_all_blocks(list(on_all_cores(partition, spans(len(digests), 1 << 17))), note)
    return firsts


def any_repeat(words: NDArray[np.uint64]) -> bool:
    """Whether a word of digests stands twice. It sorts the array in place, which takes less memory than partitions.

    Stretches of the array are sorted, and then each range of values is gathered from them all and sorted again.
    """
    stretches = [words[span] for span in spans(len(words), _SORTED_AT_ONCE)]
    count = min(len(stretches), BUCKETS)
    least = np.arange(count, dtype=np.uint64) * np.uint64((2**64 - 1) // max(count, 1))

    def sort(stretch: NDArray[np.uint64]) -> list[NDArray[np.uint64]]:
        stretch.sort()
        return np.split(stretch, stretch.searchsorted(least[1:]))

    def has_repeat(pieces: Sequence[NDArray[np.uint64]]) -> bool:
        (gathered := np.concatenate(pieces)).sort()
        return bool((gathered[1:] == gathered[:-1]).any())

    return any(on_all_cores(has_repeat, list(zip(*on_all_cores(sort, stretches), strict=True))))


@kernel
def _partition(digests: Digests, records: Indices, out_digests: Digests, out_records: Indices, bounds: Counts) -> None:
    """A stable counting sort. `bounds[partition + 1]` is each partition's next place, and so ends as its end."""
    for position in range(len(digests)):
        bounds[np.int64(digests[position, 0] >> np.uint64(56)) + 2] += 1
    for partition in range(1, len(bounds)):
        bounds[partition] += bounds[partition - 1]
    for position in range(len(digests)):
        partition = int(np.int64(digests[position, 0] >> np.uint64(56)))
        place = bounds[partition + 1]
        bounds[partition + 1] += 1
        out_digests[place, 0], out_digests[place, 1] = digests[position, 0], digests[position, 1]
        out_records[place] = records[position]


@kernel
def _gather(
    origins: Counts, bounds: Counts, first_partition: int, end_partition: int, digests: Digests, records: Indices
) -> None:
    filled = 0
    for batch in range(len(origins)):
        skipped = bounds[batch, first_partition]
        count = bounds[batch, end_partition] - skipped
        copy_into(digests, 2 * filled, origins[batch, 0] + 16 * skipped, 16 * count)
        copy_into(records, filled, origins[batch, 1] + 4 * skipped, 4 * count)
        start = origins[batch, 2]
        for position in range(filled, filled + count):
            records[position] += start
        filled += count


@kernel
def _find_firsts(digests: Digests, table: Indices, firsts: Indices) -> None:
    """Open addressing. A slot holds a position, and all 128 bits are compared."""
    for slot in range(len(table)):
        table[slot] = -1
    mask = len(table) - 1
    for position in range(len(digests)):
        prefetch(table, int(np.int64(digests[min(position + 8, len(digests) - 1), 1]) & mask))
        low, high = digests[position, 0], digests[position, 1]
        slot = int(np.int64(high) & mask)
        first = table[slot]
        while first >= 0 and (digests[first, 0] != low or digests[first, 1] != high):
            slot = (slot + 1) & mask
            first = table[slot]
        first = position if first < 0 else first
        table[slot] = firsts[position] = first


@kernel
def _find_largest(records: Indices, firsts: Indices, sizes: Indices, best: Indices) -> None:
    """Count the blocks, and keep the best ones in order by insertion."""
    for first in firsts:
        sizes[first] += 1
    smallest_kept = 2
    for position in range(len(sizes)):
        if sizes[position] >= smallest_kept:
            moving = position
            for rank in range(len(best)):
                held = best[rank]
                if held < 0 or (sizes[moving], records[held]) > (sizes[held], records[moving]):
                    best[rank], moving = moving, held
                    if moving < 0:
                        break
            smallest_kept = sizes[best[-1]] if best[-1] >= 0 else 2
