"""Texts as weighted sets of tokens, for TF-IDF. A text's tokens are its words and their character 3-grams."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from erbench.core.kernels import Bytes, Counts, Indices, Offsets, Similarities, kernel, prefetch, step, text_buffers
from erbench.core.threads import on_all_cores, spans
from erbench.features.derived_columns import without_accents
from erbench.tables.cells import from_polars

Entries = NDArray[np.uint32]
"""Each is a token's hash in 24 bits, and then its weight in 8. Two tokens that collide count as one."""

TOKENS = 1 << 24
LONGEST_TEXT = 2000
"""Characters of a cell that are looked at."""
_FULL_WEIGHT = 60
"""A longer cell weighs no more than one of so many bytes, or a description would drown a name."""
_UNSEEN_RECORDS = 10
"""Added to the count, since in a tiny file every token looks common."""
_SPACE = 32


class TokenSets(NamedTuple):
    offsets: Offsets
    entries: Entries
    """Sorted within each set."""
    norms: Similarities

    def similarities(self, ones: Indices, others: Indices, of_smaller: bool = False) -> Similarities:
        """Cosines, or how much of the smaller set the other has."""
        out = np.empty(len(ones), np.float32)
        _similarities(*self, ones, others, of_smaller, out)
        return out


def as_words(texts: pl.Series) -> pl.Series:
    """Letters and digits in lower case, between single spaces. PS-LX350 and PSLX350 are one word."""
    plain = without_accents(texts.str.head(LONGEST_TEXT)).str.to_lowercase()
    return plain.str.replace_all(r"[^\p{L}\p{N}\p{M}\s]+", "").str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars()


def token_sets(cells: pl.DataFrame, holders: Counts | None = None) -> TokenSets:
    """One set for each row. A token counts once, whichever columns hold it.

    `holders` says how many records each row stands for.
    """
    rows = len(cells)
    counts = np.ones(rows, np.int64) if holders is None else holders

    def tokenise(span: slice) -> tuple[Offsets, Entries]:
        words = cells[span].select(pl.concat_str(map(as_words, cells[span]), separator="\n", ignore_nulls=True))
        offsets, text = text_buffers(from_polars(words.to_series()))
        sizes, entries = np.empty(len(words), np.int64), np.empty(2 * len(text) + 1, np.uint32)
        return sizes, entries[: _tokenise(offsets, text, sizes, entries)].copy()

    parts = list(on_all_cores(tokenise, spans(rows, 1 << 14)))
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


@step
def _entry(bits: np.uint64, weight: int) -> np.uint32:
    return np.uint32((bits * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40) << np.uint64(8) | np.uint64(weight))


@kernel
def _tokenise(offsets: Offsets, text: Bytes, sizes: Offsets, out: Entries) -> int:
    """Cells end in a line feed. An entry's weight is for now that of its cell."""
    count = 0
    for row in range(len(sizes)):
        first, start, end = count, offsets[row], offsets[row + 1]
        while start < end:
            stop = start
            while stop < end and text[stop] != 10:
                stop += 1
            weight = max(int(255 * min(1.0, np.sqrt(_FULL_WEIGHT / max(stop - start, 1)))), 1)
            word, gram = np.uint64(1), np.uint64(_SPACE)
            for position in range(start, stop + (stop > start)):
                byte = np.uint64(text[position] if position < stop else _SPACE)
                gram = (gram << np.uint64(8) | byte) & np.uint64(0xFFFFFF)
                if gram >> np.uint64(16):
                    out[count] = _entry(gram, weight)
                    count += 1
                if byte == _SPACE:
                    out[count] = _entry(word ^ word >> np.uint64(29), weight)
                    count += 1
                    word, gram = np.uint64(1), byte
                else:
                    word = (word ^ byte) * np.uint64(0x100000001B3)
            start = stop + 1
        out[first:count].sort()
        kept = first
        for at in range(first, count):  # of equal tokens, the last is the heaviest
            if at == count - 1 or out[at] >> 8 != out[at + 1] >> 8:
                out[kept] = out[at]
                kept += 1
        count, sizes[row] = kept, kept - first
    return count


@kernel
def _weigh(offsets: Offsets, entries: Entries, holders: Counts, frequencies: Indices, norms: Similarities) -> None:
    for row in range(len(norms)):
        for at in range(offsets[row], offsets[row + 1]):
            prefetch(frequencies, entries[min(at + 16, len(entries) - 1)] >> 8)
            frequencies[entries[at] >> 8] += holders[row]
    records = holders.sum() + _UNSEEN_RECORDS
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
