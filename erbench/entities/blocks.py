"""Grouping equal digests into blocks.

One hash table over everything would miss the cache at every key. So each batch is dealt into 256 piles by its
digests' first byte while it is still in the cache, and the piles are grouped afterwards, each with a small table.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from erbench.cores import on_all_cores, spans
from erbench.digests import Digests
from erbench.kernels import Counts, Indices, allocate, kernel, prefetch

Outcome = TypeVar("Outcome")

_PILES = 256
_KEYS_AT_ONCE = 50_000


class Piles(NamedTuple):
    """A batch's digests, each with its holder, in the order of their piles."""

    digests: Digests
    holders: Indices
    bounds: list[int]

    @classmethod
    def deal(cls, digests: Digests, holders: Indices) -> "Piles":
        dealt, their_holders = allocate((len(digests), 2), np.uint64), allocate(len(digests), np.int32)
        bounds = np.zeros(_PILES + 2, np.int64)
        _deal(digests, holders, dealt, their_holders, bounds)
        return cls(dealt, their_holders, bounds[:-1].tolist())

    def renumber(self, start: int) -> "Piles":
        """From rows of a batch to numbers in the whole input, in place."""
        np.add(self.holders, start, out=self.holders)
        return self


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


def for_all_blocks(batches: Sequence[Piles], work: Callable[[Blocks], Outcome]) -> Iterator[Outcome]:
    """Hand every block to `work` exactly once, many at a time, on all cores."""
    total = sum(len(batch.holders) for batch in batches)

    def group(piles: slice) -> Outcome:
        cuts = [slice(batch.bounds[piles.start], batch.bounds[piles.stop]) for batch in batches]
        count = sum(cut.stop - cut.start for cut in cuts)
        blocks = Blocks(allocate((count, 2), np.uint64), allocate(count, np.int32), allocate(count, np.int32))
        np.concatenate([batch.digests[cut] for batch, cut in zip(batches, cuts, strict=True)], out=blocks.digests)
        np.concatenate([batch.holders[cut] for batch, cut in zip(batches, cuts, strict=True)], out=blocks.holders)
        _find_firsts(blocks.digests, allocate(2 << count.bit_length(), np.int32), blocks.firsts)
        return work(blocks)

    return on_all_cores(group, spans(_PILES, max(1, _PILES * _KEYS_AT_ONCE // total)) if total else [])


def first_equal(digests: Digests) -> Indices:
    """For each digest, the position of the first one that equals it."""
    firsts = np.empty(len(digests), np.int32)

    def note(blocks: Blocks) -> None:
        firsts[blocks.holders] = blocks.first_holders()

    def deal(span: slice) -> Piles:
        return Piles.deal(digests[span], np.arange(span.start, span.stop, dtype=np.int32))

    list(for_all_blocks(list(on_all_cores(deal, spans(len(digests), 1 << 17))), note))
    return firsts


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
