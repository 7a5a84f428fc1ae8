"""Texts as weighted sets of tokens, for TF-IDF. A text's tokens are its words and their character 3-grams."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.core.kernels import Counts, Indices, Offsets, Similarities, count_bits, kernel, prefetch, step
from erbench.core.threads import on_all_cores, spans
from erbench.values.tokens import Entries, hashed_words, joined_words

TOKENS = 1 << 24
_UNSEEN_RECORDS = 10
"""Added to the count, since in a tiny file every token looks common."""


class TokenSets(NamedTuple):
    """Sets of weighted tokens. Set n is `entries[offsets[n]:offsets[n + 1]]`, and has the norm `norms[n]`."""

    offsets: Offsets
    entries: Entries
    """Sorted within each set."""
    norms: Similarities

    def similarities(self, ones: Indices, others: Indices, of_smaller: bool = False) -> Similarities:
        """The cosine of each pair of sets, or with `of_smaller` how much of the smaller set the other has.

        It is NaN where a set's norm is 0.
        """
        out = np.empty(len(ones), np.float32)
        _similarities(*self, ones, others, of_smaller, out)
        return out

    def flattened(self) -> "TokenSets":
        """The same sets for `coverage`, with each weight half the way to the highest, so that common words count."""
        return self._replace(entries=(self.entries >> 8 << 8 | (self.entries & 255) >> 1 | 128).astype(np.uint32))

    def coverage(self, ones: Indices, context: "TokenSets", others: Indices) -> Similarities:
        """How much of each set, by weight, its counterpart in `context` has. It is 0 for an empty set."""
        out = np.empty(len(ones), np.float32)
        _coverage(self.offsets, self.entries, ones, context.offsets, context.entries, others, out)
        return out


class TokenNumbers(NamedTuple):
    """The tokens that some sets have, numbered in their order. A table of all `TOKENS` would not stay in the cache."""

    bits: NDArray[np.uint64]
    ranks: Indices
    """For each word of `bits` and for their end, how many bits are set before it."""

    @classmethod
    def of(cls, sets: TokenSets) -> "TokenNumbers":
        """The tokens of these sets."""
        numbers = cls(np.zeros(TOKENS // 64, np.uint64), np.empty(TOKENS // 64 + 1, np.int32))
        _mark(sets.entries, *numbers)
        return numbers

    def frequencies(self, sets: TokenSets, record_counts: Counts) -> Indices:
        """For each token's number, how many records have it, where each set stands for so many."""
        frequencies = np.zeros(self.ranks[-1], np.int32)
        _count(sets.offsets, sets.entries, self, record_counts, frequencies)
        return frequencies


class TokenCounts(NamedTuple):
    """How many of `records` records have each of some sorted tokens. Any other counts as being in two."""

    tokens: Counts
    counts: Counts
    records: int
    least_norm: float = 0

    @classmethod
    def listing(cls, counts: Mapping[int, int], records: int, least_norm: float) -> "TokenCounts":
        """From the count of each token."""
        listed = np.array(sorted(counts.items()), np.int64).reshape(-1, 2)
        return cls(listed[:, 0].copy(), listed[:, 1].copy(), records, least_norm)

    @classmethod
    def of(cls, sets: TokenSets, record_counts: Counts) -> "TokenCounts":
        """The counts by which `token_sets` has weighted these sets."""
        numbers = TokenNumbers.of(sets)
        tokens = np.flatnonzero(np.unpackbits(numbers.bits.view(np.uint8), bitorder="little").view(np.bool_))
        frequencies = numbers.frequencies(sets, record_counts).astype(np.int64)
        return cls(tokens[frequencies > 2], frequencies[frequencies > 2], int(record_counts.sum()))


def token_sets(cells: pl.DataFrame, record_counts: Counts | None = None) -> TokenSets:
    """The tokens of each row, weighted by inverse document frequency. One counts once, whichever columns hold it.

    `record_counts` says how many records each row stands for, where rows are distinct values.
    """
    counts = np.ones(len(cells), np.int64) if record_counts is None else record_counts
    sets = _unweighted(lambda span: joined_words(cells[span]), len(cells))
    numbers = TokenNumbers.of(sets)
    _weigh(*sets, numbers, numbers.frequencies(sets, counts), int(counts.sum()) + _UNSEEN_RECORDS)
    return sets


def token_sets_by(words: pl.Series, counts: TokenCounts) -> TokenSets:
    """The tokens of some `joined_words`, weighted by counts from other records, so that no set depends on another."""
    sets = _unweighted(words.__getitem__, len(words))
    _weigh_by_list(*sets, counts.tokens, counts.counts, counts.records + _UNSEEN_RECORDS)
    return sets._replace(norms=np.maximum(sets.norms, np.float32(counts.least_norm)))


def _unweighted(words: Callable[[slice], pl.Series], rows: int) -> TokenSets:
    parts = list(on_all_cores(lambda span: hashed_words(words(span)), spans(rows, 1 << 14)))
    offsets = np.cumsum(np.concatenate([np.zeros(1, np.int64), *(sizes for sizes, _ in parts)]))
    entries, end = np.empty(offsets[-1], np.uint32), int(offsets[-1])
    while parts:  # each is let go of as soon as it is copied
        part = parts.pop()[1]
        entries[end - len(part) : end] = part
        end -= len(part)
    return TokenSets(offsets, entries, np.empty(rows, np.float32))


@kernel
def _mark(entries: Entries, bits: NDArray[np.uint64], ranks: Indices) -> None:
    for entry in entries:
        bits[entry >> 14] |= np.uint64(1) << np.uint64(entry >> 8 & 63)
    ranks[0] = 0
    for word in range(len(bits)):
        ranks[word + 1] = ranks[word] + count_bits(bits[word])


@step
def token_number(numbers: TokenNumbers, entry: int) -> int:
    """The number of an entry's token, which must be one of those numbered."""
    below = (np.uint64(1) << np.uint64(entry >> 8 & 63)) - np.uint64(1)
    return int(numbers.ranks[entry >> 14] + count_bits(numbers.bits[entry >> 14] & below))


@kernel
def _count(
    offsets: Offsets, entries: Entries, numbers: TokenNumbers, record_counts: Counts, frequencies: Indices
) -> None:
    for row in range(len(record_counts)):
        for at in range(offsets[row], offsets[row + 1]):
            frequencies[token_number(numbers, entries[at])] += record_counts[row]


@step
def _set_weight(entries: Entries, at: int, frequency: int, records: int, scale: float) -> int:
    rarity = np.log(records / max(frequency, 2)) * scale  # no shared token is rarer than 2
    weight = max(int((entries[at] & 255) * rarity), 1)
    entries[at] = entries[at] >> 8 << 8 | weight
    return weight


@kernel
def _weigh(
    offsets: Offsets, entries: Entries, norms: Similarities, numbers: TokenNumbers, frequencies: Indices, records: int
) -> None:
    scale = 1 / np.log(records / 2)
    for row in range(len(norms)):
        squares = 0
        for at in range(offsets[row], offsets[row + 1]):
            frequency = frequencies[token_number(numbers, entries[at])]
            squares += _set_weight(entries, at, frequency, records, scale) ** 2
        norms[row] = np.sqrt(squares)


@kernel
def _weigh_by_list(
    offsets: Offsets, entries: Entries, norms: Similarities, tokens: Counts, counts: Counts, records: int
) -> None:
    scale = 1 / np.log(records / 2)
    for row in range(len(norms)):
        squares = 0
        for at in range(offsets[row], offsets[row + 1]):
            place = np.searchsorted(tokens, np.int64(entries[at] >> 8))
            is_listed = place < len(tokens) and tokens[place] == entries[at] >> 8
            squares += _set_weight(entries, at, counts[place] if is_listed else 0, records, scale) ** 2
        norms[row] = np.sqrt(squares)


@step
def product(offsets: Offsets, entries: Entries, one: int, other: int) -> int:
    """The dot product of the weights of two token sets, in one pass over both."""
    a, a_end, b, b_end, total = offsets[one], offsets[one + 1], offsets[other], offsets[other + 1], 0
    while a < a_end and b < b_end:
        left, right = np.int64(entries[a]), np.int64(entries[b])
        total += (left >> 8 == right >> 8) * (left & 255) * (right & 255)
        a += left >> 8 <= right >> 8
        b += right >> 8 <= left >> 8
    return total


@kernel
def _similarities(
    offsets: Offsets,
    entries: Entries,
    norms: Similarities,
    ones: Indices,
    others: Indices,
    of_smaller: bool,
    out: Similarities,
) -> None:
    last = len(out) - 1
    for pair in range(len(out)):
        prefetch(offsets, others[min(pair + 8, last)])
        prefetch(entries, offsets[others[min(pair + 4, last)]])
        one, other = ones[pair], others[pair]
        whole = min(norms[one], norms[other]) ** 2 if of_smaller else norms[one] * norms[other]
        out[pair] = min(product(offsets, entries, one, other) / whole, 1.0) if whole else np.nan


@kernel
def _coverage(
    offsets: Offsets,
    entries: Entries,
    ones: Indices,
    their_offsets: Offsets,
    theirs: Entries,
    others: Indices,
    out: Similarities,
) -> None:
    last = len(out) - 1
    for pair in range(len(out)):
        prefetch(entries, offsets[ones[min(pair + 4, last)]])
        prefetch(theirs, their_offsets[others[min(pair + 4, last)]])
        a, a_end = offsets[ones[pair]], offsets[ones[pair] + 1]
        b, b_end = their_offsets[others[pair]], their_offsets[others[pair] + 1]
        shared, whole = 0, 0
        for entry in entries[a:a_end]:
            whole += int(entry & 255)
        while a < a_end and b < b_end:
            left, right = np.int64(entries[a]), np.int64(theirs[b])
            shared += (left >> 8 == right >> 8) * (left & 255)
            a += left >> 8 <= right >> 8
            b += right >> 8 < left >> 8
        out[pair] = shared / max(whole, 1)
