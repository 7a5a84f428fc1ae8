"""The index of `jaro_winkler`: bit-sliced signatures, which rule out hundreds of pairs of a block in one instruction.

A *token* is a character together with how often it stood in the text before. Two texts have no more matching characters
than common tokens, so a threshold says how many of its tokens a text may miss in another. Each token has a bitmap of
the texts that hold it, and adding up one text's bitmaps counts its misses in all of them at once.

Keys cannot do this job. At 0.9, two names of 14 letters may each have two or three that the other lacks, anywhere, and
the rarest few letters of a name are in a large share of all names.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.digests import digest_pairs, of_numbers
from erbench.core.kernels import (
    Bytes,
    Characters,
    Counts,
    Indices,
    Offsets,
    Scores,
    allocate,
    count_bits,
    kernel,
    list_buffers,
    prefetch,
    step,
)
from erbench.entities.blocks import first_equal
from erbench.entities.candidates import BlockPairs

Bitmaps = NDArray[np.uint64]

SIFTED_FOR_A_PAIR = 1000
"""So many pairs pass through the bitmaps in about the time that it takes to list and compare one."""
TILE = 1 << 14
"""The keys that have their bitmaps at one time. Those of the usual letters then fit the second-level cache."""
SAMPLED_OF_A_TILE = 256

_STRIDE = TILE // 64 + 8
"""The words from one bitmap to the next. With a power of two, all would fall into the same cache sets."""
_CLASSES, _OCCURRENCES = 64, 8
"""Characters count as equal if they are so modulo 64, and a ninth occurrence is never missed. Both only add pairs."""
_TOKENS = _CLASSES * _OCCURRENCES
_MOST_MISSES = 15
_TWOS, _FOURS, _EIGHTS, _ALIVE = (np.uint64(plane * _STRIDE) for plane in range(1, 5))
_ALL = ~np.uint64(0)


class JaroSieve(BlockPairs):
    """Those pairs of some blocks that have enough common tokens to reach a Jaro similarity.

    `jaros[p]` is the least similarity for texts whose common prefix is p characters long, the last also for longer
    ones. The low thresholds thus hold only in small groups. So each block is split again for each p, by the first p
    characters, and a pair is listed only under its own p.

    `pairs` is the work of listing and comparing them, counted in comparisons and estimated from a sample of the probes.
    """

    def __init__(self, candidates: BlockPairs, values: pa.Array, jaros: Scores) -> None:
        self._offsets, self._text = list_buffers(values)
        blocks, owners, sides = candidates.keys()
        lengths = (self._offsets[owners + 1] - self._offsets[owners]).astype(np.int32)
        order = np.argsort(-lengths, kind="stable")  # so the shorter text probes, which has fewer bitmaps to add
        owners, lengths = owners[order], lengths[order]
        following = self._characters(owners, lengths, len(jaros) - 1)
        firsts = _by_prefixes(blocks[order], following)
        prefixes = np.arange(len(jaros), dtype=np.uint8)[:, None]
        super().__init__(
            firsts, np.arange(len(firsts), dtype=np.int32), (sides[order] * (lengths >= prefixes)).reshape(-1)
        )

        prefix, key = np.divmod(self._owners, len(owners))
        self._following, self._owners, self._lengths = following.reshape(-1)[self._owners], owners[key], lengths[key]
        self._prefixes, self._jaros = prefix.astype(np.uint8), jaros
        ends = np.append(np.flatnonzero(np.diff(self._lengths)) + 1, len(key)).astype(np.int32)
        self._run_ends = np.repeat(ends, np.diff(ends, prepend=0))
        self._estimate()

    def worst_blocks(self) -> list[tuple[int, int]]:
        work = np.diff(self._work_before)
        return self._heaviest(np.bincount(self._block_starts[self._sampled], work))

    def listed(self, chunk: slice) -> tuple[Indices, Indices]:
        """The owners of the pairs that are left of this range of the work, which are about as many or fewer."""
        bounds = np.clip(self._visits_before, self._visit_at(chunk.start), self._visit_at(chunk.stop))
        parts = [np.empty((2, 0), np.int32)]
        for tile in np.flatnonzero(np.diff(bounds)).tolist():
            probes = self._probes_of(tile, np.arange(bounds[tile], bounds[tile + 1]))
            pairs = allocate((2, 2 * (chunk.stop - chunk.start)), np.int32)
            if (count := self._sift(tile, probes, pairs)[0]) > pairs.shape[1]:
                pairs = allocate((2, count), np.int32)
                self._sift(tile, probes, pairs)
            parts.append(pairs[:, :count])
        ones, others = np.concatenate(parts, axis=1)
        return ones, others

    def _characters(self, owners: Indices, lengths: Indices, count: int) -> Indices:
        """A row for each of the first `count` positions and one more, with each text's character there or else -1."""
        characters = np.full((count + 1, len(owners)), -1, np.int32)
        for position in range(count):
            characters[position, lengths > position] = self._text[self._offsets[owners[lengths > position]] + position]
        return characters

    def _estimate(self) -> None:
        """Number the *visits* of probes to tiles, cut them into stretches, and try the middle one of each stretch."""
        self._probes = np.flatnonzero(self._partners).astype(np.int32)
        starts, tiles = self._block_starts[self._probes], np.arange(0, len(self._owners), TILE)
        self._first_probes = np.searchsorted(starts + self._partners[self._probes], tiles, side="right")
        self._visits_before = np.append(0, np.cumsum(np.searchsorted(starts, tiles + TILE) - self._first_probes))
        cuts, sampled, weights = [np.zeros(1, np.int64)], [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        for tile, (first, end) in enumerate(pairwise(self._visits_before.tolist())):
            edges = np.unique(first + np.arange(SAMPLED_OF_A_TILE + 1) * (end - first) // SAMPLED_OF_A_TILE)
            cuts.append(edges[1:])
            sampled.append(self._probes_of(tile, (edges[:-1] + edges[1:]) // 2))
            weights.append(self._sift(tile, sampled[-1], np.empty((2, 0), np.int32))[1])
        self._cuts, self._weights = np.concatenate(cuts), np.concatenate(weights)
        self._sampled = np.concatenate(sampled)
        self._work_before = np.append(0, np.cumsum(np.diff(self._cuts) * self._weights))
        self.pairs = int(self._work_before[-1])

    def _visit_at(self, work: int) -> int:
        """In whole numbers, so that workers who share a block agree on where each share ends."""
        stretch = np.searchsorted(self._work_before[:-1], work, side="right") - 1
        return int(self._cuts[stretch] + (work - self._work_before[stretch]) // self._weights[stretch])

    def _probes_of(self, tile: int, visits: Counts) -> Indices:
        return np.asarray(self._probes[visits - self._visits_before[tile] + self._first_probes[tile]])

    def _sift(self, tile: int, probes: Indices, pairs: Indices) -> tuple[int, Counts]:
        """Fill `pairs` with as many pairs as fit. Returns how many there are, and the work for each probe."""
        first, end = tile * TILE, min((tile + 1) * TILE, len(self._owners))
        bitmaps, counters = allocate((_TOKENS + 1) * _STRIDE, np.uint64), np.empty(5 * _STRIDE, np.uint64)
        bitmaps[:-_STRIDE], bitmaps[-_STRIDE:] = 0, _ALL  # the last is of a token that fills up, and is never missed
        seen, tokens, work = np.zeros(_CLASSES, np.uint8), np.empty(_TOKENS + 8, np.uint64), np.empty(len(probes), "i8")
        _fill(self._offsets, self._text, self._owners[first:end], seen, tokens, bitmaps)
        keys = self._owners, self._block_starts, self._partners, self._lengths, self._run_ends, self._following
        count = _probe(
            self._offsets, self._text, keys, self._prefixes, self._jaros, first, end, probes,
            bitmaps, counters, seen, tokens, work, pairs[0], pairs[1],
        )  # fmt: skip
        return count, work


def _by_prefixes(blocks: Indices, characters: Indices) -> Indices:
    """For a copy of the keys for each length of prefix, the position of the first with the same block and prefix."""
    digests, firsts = of_numbers(blocks), []
    for prefix, latest in enumerate([np.zeros_like(blocks), *characters[:-1] + 1]):
        digests = digest_pairs(digests, of_numbers(latest))
        firsts.append(first_equal(digests) + prefix * len(blocks))
    return np.concatenate(firsts)


@step
def _tokenise(offsets: Offsets, text: Characters, value: int, seen: Bytes, tokens: Bitmaps) -> int:
    """Write where the bitmaps of a text's tokens start, and return their number. `seen` is 0 before and after."""
    count = 0
    for position in range(offsets[value], offsets[value + 1]):
        kind = text[position] & (_CLASSES - 1)
        if seen[kind] < _OCCURRENCES:
            tokens[count] = (seen[kind] * _CLASSES + kind) * _STRIDE
            seen[kind] += 1
            count += 1
    for kind in range(_CLASSES):
        seen[kind] = 0
    return count


@kernel
def _fill(offsets: Offsets, text: Characters, owners: Indices, seen: Bytes, tokens: Bitmaps, bitmaps: Bitmaps) -> None:
    last = len(owners) - 1
    for lane in range(len(owners)):
        prefetch(offsets, owners[min(lane + 16, last)])
        prefetch(text, offsets[owners[min(lane + 8, last)]])
        for token in range(_tokenise(offsets, text, owners[lane], seen, tokens)):
            bitmaps[tokens[token] + np.uint64(lane >> 6)] |= np.uint64(1) << np.uint64(lane & 63)


@kernel
def _probe(
    offsets: Offsets,
    text: Characters,
    keys: tuple[Indices, Indices, Indices, Indices, Indices, Indices],
    prefixes: Bytes,
    jaros: Scores,
    first: int,
    end: int,
    probes: Indices,
    bitmaps: Bitmaps,
    counters: Bitmaps,
    seen: Bytes,
    tokens: Bitmaps,
    work: Counts,
    ones: Indices,
    others: Indices,
) -> int:
    """Take each probe through its partners among the keys from `first` to `end`, a run of one length at a time.

    With m matching characters, Jaro's similarity is at most (m/|a| + m/|b| + 1) / 3, which gives the fewest m.
    """
    owners, starts, partners, lengths, run_ends, following = keys
    count, last = 0, len(probes) - 1
    for visit in range(len(probes)):
        prefetch(offsets, owners[probes[min(visit + 4, last)]])
        prefetch(text, offsets[owners[probes[min(visit + 2, last)]]])
        probe, before, sifted = probes[visit], count, 0
        held = _tokenise(offsets, text, owners[probe], seen, tokens)
        for token in range(held, held + 8):
            tokens[token] = _TOKENS * _STRIDE
        a, start, stop = lengths[probe], max(starts[probe], first), min(starts[probe] + partners[probe], end)
        while start < stop:
            b, run_end = lengths[start], min(run_ends[start], stop)
            fewest = int(np.ceil((3 * jaros[prefixes[probe]] - 1) * a * b / max(a + b, 1) - 1e-6))
            if fewest <= min(a, b):
                sifted += run_end - start
                _count_misses(bitmaps, tokens, held, a - fewest, start - first, run_end - first, counters)
                for word in range((start - first) >> 6, (run_end - first + 63) >> 6):
                    alive = counters[_ALIVE + np.uint64(word)]
                    while alive:
                        other = first + 64 * word + count_bits(~alive & (alive - np.uint64(1)))
                        alive &= alive - np.uint64(1)
                        if count < len(ones):
                            ones[count], others[count] = owners[probe], owners[other]
                        count += following[probe] < 0 or following[probe] != following[other]
            start = run_end
        work[visit] = 1 + count - before + sifted // SIFTED_FOR_A_PAIR
    return count


@step
def _count_misses(
    bitmaps: Bitmaps, tokens: Bitmaps, held: int, spare: int, start: int, end: int, counters: Bitmaps
) -> None:
    """Leave alive the lanes from `start` to `end` that lack at most `spare` of the tokens.

    Each lane has a counter of four bits, in four bitmaps, of the misses that it can still afford. A tree of carry-save
    adders (Harley and Seal) adds eight tokens' bits, and then 8 is taken off. The compiler vectorises the loops.
    """
    first, stop = np.uint64(start >> 6), np.uint64((end + 63) >> 6)
    for word in range(first, stop):
        counters[word], counters[_TWOS + word] = np.uint64(-(spare & 1)), np.uint64(-(spare >> 1 & 1))
        counters[_FOURS + word], counters[_EIGHTS + word] = np.uint64(-(spare >> 2 & 1)), np.uint64(-(spare >> 3 & 1))
        counters[_ALIVE + word] = _ALL
    for at in range(0, held if spare <= _MOST_MISSES else 0, 8):
        a, b, c, d = tokens[at], tokens[at + 1], tokens[at + 2], tokens[at + 3]
        e, f, g, h = tokens[at + 4], tokens[at + 5], tokens[at + 6], tokens[at + 7]
        for word in range(first, stop):
            units, two_of_ab = _add(counters[word], bitmaps[a + word], bitmaps[b + word])
            units, two_of_cd = _add(units, bitmaps[c + word], bitmaps[d + word])
            twos, four_of_abcd = _add(counters[_TWOS + word], two_of_ab, two_of_cd)
            units, two_of_ef = _add(units, bitmaps[e + word], bitmaps[f + word])
            counters[word], two_of_gh = _add(units, bitmaps[g + word], bitmaps[h + word])
            counters[_TWOS + word], four_of_efgh = _add(twos, two_of_ef, two_of_gh)
            counters[_FOURS + word], eight = _add(counters[_FOURS + word], four_of_abcd, four_of_efgh)
            counters[_ALIVE + word] &= counters[_EIGHTS + word] | eight
            counters[_EIGHTS + word] ^= ~eight
    counters[_ALIVE + first] &= _ALL << np.uint64(start & 63)
    counters[_ALIVE + stop - np.uint64(1)] &= _ALL >> np.uint64(-end & 63)


@step
def _add(one: np.uint64, other: np.uint64, third: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The sums and the carries of 64 full adders."""
    return one ^ other ^ third, one & other | (one ^ other) & third
