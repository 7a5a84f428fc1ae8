"""Grouping equal digests into blocks.

One hash table over everything would miss the cache at every key. So each batch is dealt into 256 piles by its
digests' first byte while it is still in the cache, and the piles are grouped afterwards, each with a small table.
"""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from erbench.cores import on_all_cores, spans
from erbench.digests import Digests
from erbench.kernels import Counts, Indices, allocate, copy_into, kernel, prefetch
from erbench.room import Room

Outcome = TypeVar("Outcome")

_PILES = 256
_KEYS_AT_ONCE = 50_000
_LARGEST_SLAB = 1 << 23
_LOADED_AT_ONCE = 1 << 22
_SHARE_OF_PILES = 0.7
"""Of a room. The rest is for the ids and the components, which are read in any order."""


class Piles(NamedTuple):
    """A batch's digests, each with its holder, in the order of their piles."""

    digests: Digests
    holders: Indices
    bounds: Counts
    """Pile `n` runs from `bounds[n]` to `bounds[n + 1]`."""
    start: int = 0
    """Is added to the holders, to turn rows of a batch into numbers in the whole input."""
    on_disk: tuple[Room, int, int] | None = None
    """Where the digests and the holders are, if there was no room for them."""

    @property
    def size(self) -> int:
        return int(self.bounds[_PILES])

    def loaded(self, piles: slice) -> "Piles":
        """With at least these piles in memory."""
        if not self.on_disk:
            return self
        (room, digests_at, holders_at), (first, end) = self.on_disk, self.bounds[[piles.start, piles.stop]].tolist()
        loaded = Piles(
            np.empty((end - first, 2), np.uint64), np.empty(end - first, np.int32), self.bounds - first, self.start
        )
        room.fill(loaded.digests, digests_at + 16 * first)
        room.fill(loaded.holders, holders_at + 4 * first)
        return loaded


class Dealer:
    """Deals batches into piles, on any thread.

    The piles are most of a run's memory. They are packed into a few large slabs: left among short-lived arrays,
    they took a third more.
    """

    def __init__(self, room: Room | None = None) -> None:
        self._lock, self._room = threading.Lock(), room
        self._digests, self._holders = np.empty((0, 2), np.uint64), np.empty(0, np.int32)
        self._dealt = 0

    def deal(self, digests: Digests, holders: Indices) -> Piles:
        count = len(digests)
        with self._lock:
            if count > len(self._holders):
                size = max(count, min(4 * self._dealt, _LARGEST_SLAB))
                holders_slab = np.empty(size, np.int32)
                if not self._room or self._room.claims(holders_slab, 20 * size, _SHARE_OF_PILES):
                    self._digests, self._holders = np.empty((size, 2), np.uint64), holders_slab
            if fits := count <= len(self._holders):
                piles = Piles(self._digests[:count], self._holders[:count], np.zeros(_PILES + 2, np.int64))
                self._digests, self._holders = self._digests[count:], self._holders[count:]
            else:
                piles = Piles(
                    allocate((count, 2), np.uint64), allocate(count, np.int32), np.zeros(_PILES + 2, np.int64)
                )
            self._dealt += count
        _deal(digests, holders, piles.digests, piles.holders, piles.bounds)
        if fits or not self._room:
            return piles
        places = self._room.put(piles.digests), self._room.put(piles.holders)
        return Piles(np.empty((0, 2), np.uint64), np.empty(0, np.int32), piles.bounds, 0, (self._room, *places))


class Blocks(NamedTuple):
    """Some whole blocks. Holders of one digest stand in the order in which they came."""

    digests: Digests
    holders: Indices
    firsts: Indices
    """For each position, the first position with the same digest."""

    def first_holders(self) -> Indices:
        return self.holders.take(self.firsts)

    def largest(self, count: int) -> list[tuple[int, int]]:
        """Size and first position of the largest blocks of two or more. Of equal ones, the earliest held wins."""
        sizes, best = np.zeros(len(self.firsts), np.int32), np.full(count, -1, np.int32)
        _find_largest(self.holders, self.firsts, sizes, best)
        return [(int(sizes[position]), position) for position in best.tolist() if position >= 0]


def for_all_blocks(batches: Sequence[Piles], work: Callable[[Blocks], Outcome]) -> list[Outcome]:
    """Hand every block to `work` exactly once, many at a time, on all cores."""
    on_disk = sum(batch.size for batch in batches if batch.on_disk)
    stretches = spans(_PILES, min(max(_PILES * _LOADED_AT_ONCE // max(on_disk, 1), 2), _PILES))
    return [found for own in stretches for found in _for_blocks_of(own, [batch.loaded(own) for batch in batches], work)]


def _for_blocks_of(stretch: slice, batches: Sequence[Piles], work: Callable[[Blocks], Outcome]) -> list[Outcome]:
    total = sum(int(batch.bounds[stretch.stop] - batch.bounds[stretch.start]) for batch in batches)
    bounds = np.array([batch.bounds for batch in batches])
    # By address, since a Python slice of each pile of each batch would cost more than the copying.
    origins = np.array([(batch.digests.ctypes.data, batch.holders.ctypes.data, batch.start) for batch in batches])

    def group(piles: slice) -> Outcome:
        count = int((bounds[:, piles.stop] - bounds[:, piles.start]).sum())
        blocks = Blocks(allocate((count, 2), np.uint64), allocate(count, np.int32), allocate(count, np.int32))
        _gather(origins, bounds, piles.start, piles.stop, blocks.digests, blocks.holders)
        _find_firsts(blocks.digests, allocate(2 << count.bit_length(), np.int32), blocks.firsts)
        return work(blocks)

    count = stretch.stop - stretch.start
    groups = spans(count, max(1, count * _KEYS_AT_ONCE // total)) if total else []
    return list(on_all_cores(group, (slice(stretch.start + own.start, stretch.start + own.stop) for own in groups)))


def first_equal(digests: Digests) -> Indices:
    """For each digest, the position of the first one that equals it."""
    firsts, dealer = np.empty(len(digests), np.int32), Dealer()

    def note(blocks: Blocks) -> None:
        firsts[blocks.holders] = blocks.first_holders()

    def deal(span: slice) -> Piles:
        return dealer.deal(digests[span], np.arange(span.start, span.stop, dtype=np.int32))

    for_all_blocks(list(on_all_cores(deal, spans(len(digests), 1 << 17))), note)
    return firsts


def any_repeat(words: NDArray[np.uint64]) -> bool:
    """Whether a word stands twice. For a yes or no, sorting them in place takes less memory than piles."""
    if len(words) < 2:
        return False
    middle = len(words) // 2
    words.partition(middle)
    list(on_all_cores(np.ndarray.sort, (words[:middle], words[middle:])))
    return bool((words[1:] == words[:-1]).any())


@kernel
def _deal(digests: Digests, holders: Indices, dealt: Digests, their_holders: Indices, bounds: Counts) -> None:
    """A stable counting sort. While dealing, `bounds[pile + 1]` is the pile's next place, and so ends as its end."""
    for position in range(len(digests)):
        bounds[np.int64(digests[position, 0] >> np.uint64(56)) + 2] += 1
    for pile in range(1, len(bounds)):
        bounds[pile] += bounds[pile - 1]
    for position in range(len(digests)):
        pile = int(np.int64(digests[position, 0] >> np.uint64(56)))
        place = bounds[pile + 1]
        bounds[pile + 1] += 1
        dealt[place, 0], dealt[place, 1] = digests[position, 0], digests[position, 1]
        their_holders[place] = holders[position]


@kernel
def _gather(
    origins: Counts, bounds: Counts, first_pile: int, end_pile: int, digests: Digests, holders: Indices
) -> None:
    filled = 0
    for batch in range(len(origins)):
        skipped = bounds[batch, first_pile]
        count = bounds[batch, end_pile] - skipped
        copy_into(digests, 2 * filled, origins[batch, 0] + 16 * skipped, 16 * count)
        copy_into(holders, filled, origins[batch, 1] + 4 * skipped, 4 * count)
        start = origins[batch, 2]
        for position in range(filled, filled + count):
            holders[position] += start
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
def _find_largest(holders: Indices, firsts: Indices, sizes: Indices, best: Indices) -> None:
    """Count the blocks, and keep the best ones in order by insertion."""
    for first in firsts:
        sizes[first] += 1
    smallest_kept = 2
    for position in range(len(sizes)):
        if sizes[position] >= smallest_kept:
            moving = position
            for rank in range(len(best)):
                held = best[rank]
                if held < 0 or (sizes[moving], holders[held]) > (sizes[held], holders[moving]):
                    best[rank], moving = moving, held
                    if moving < 0:
                        break
            smallest_kept = sizes[best[-1]] if best[-1] >= 0 else 2
