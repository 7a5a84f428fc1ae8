"""Texts as weighted sets of tokens, for TF-IDF. A text's tokens are its words and their character 3-grams."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Indices, Offsets, Similarities, kernel, prefetch, step
from erbench.core.threads import on_all_cores, spans
from erbench.values.tokens import Entries, hashed_tokens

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


def token_sets(cells: pl.DataFrame, record_counts: Counts | None = None) -> TokenSets:
    """The tokens of each row, weighted by inverse document frequency. One counts once, whichever columns hold it.

    `record_counts` says how many records each row stands for, where rows are distinct values.
    """
    rows = len(cells)
    counts = np.ones(rows, np.int64) if record_counts is None else record_counts

    parts = list(on_all_cores(lambda span: hashed_tokens(cells[span]), spans(rows, 1 << 14)))
    offsets = np.cumsum(np.concatenate([np.zeros(1, np.int64), *(sizes for sizes, _ in parts)]))
    entries = np.empty(offsets[-1], np.uint32)
    for start, part in _drained(parts):
        entries[start : start + len(part)] = part
    frequencies, norms = np.zeros(TOKENS, np.int32), np.empty(rows, np.float32)
    _weigh(offsets, entries, counts, frequencies, norms)
    return TokenSets(offsets, entries, norms)


def _drained(parts: list[tuple[Offsets, Entries]]) -> Iterator[tuple[int, Entries]]:
    """Each part with its place, let go of as soon as it is copied."""
    start = 0
    parts.reverse()
    while parts:
        part = parts.pop()[1]
        yield start, part
        start += len(part)


@kernel
def _weigh(
    offsets: Offsets, entries: Entries, record_counts: Counts, frequencies: Indices, norms: Similarities
) -> None:
    for row in range(len(norms)):
        for at in range(offsets[row], offsets[row + 1]):
            prefetch(frequencies, entries[min(at + 16, len(entries) - 1)] >> 8)
            frequencies[entries[at] >> 8] += record_counts[row]
    records = record_counts.sum() + _UNSEEN_RECORDS
    scale = 1 / np.log(records / 2)
    for row in range(len(norms)):
        squares = 0
        for at in range(offsets[row], offsets[row + 1]):
            prefetch(frequencies, entries[min(at + 16, len(entries) - 1)] >> 8)
            token = entries[at] >> 8
            rarity = np.log(records / max(frequencies[token], 2)) * scale  # no shared token is rarer than 2
            weight = max(int((entries[at] & 255) * rarity), 1)
            entries[at] = token << 8 | weight
            squares += weight * weight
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
    for pair in range(len(out)):
        b, b_end, found, whole = their_offsets[others[pair]], their_offsets[others[pair] + 1], 0, 0
        for entry in entries[offsets[ones[pair]] : offsets[ones[pair] + 1]]:
            while b < b_end and theirs[b] >> 8 < entry >> 8:
                b += 1
            weight = int(entry & 255)
            whole += weight
            found += weight * (b < b_end and theirs[b] >> 8 == entry >> 8)
        out[pair] = found / max(whole, 1)
