"""A fast way through the commonest delimited text: no quotes, and every row as wide as the header.

It cuts cells eight bytes at a time, several times as fast as Arrow's parser, which reads every other block.
benchmarks/csv_reader.py measures the gain, which is the reason to keep a second parser.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from erbench.core.kernels import (
    Bytes,
    Indices,
    Offsets,
    allocate,
    as_texts,
    count_bits,
    kernel,
    load_word,
    step,
    store_word,
)
from erbench.core.threads import on_all_cores, spans

PADDING = 64
"""Bytes that a block must have after its end, since the kernels read past it."""
_CHUNK = 1 << 18
_EACH_BYTE = np.uint64(0x0101010101010101)
_LOW_BITS = np.uint64(0x7F7F7F7F7F7F7F7F)
_LINE_FEED, _RETURN, _QUOTE = b'\n\r"'


def survey(path: Path) -> tuple[bool, int]:
    """Scan a file on all cores. Return whether it has a quote, and the offset of its first chunk beyond ASCII, or 0."""

    def look(span: slice) -> list[tuple[bool, bool, int]]:
        chunk = np.empty(_CHUNK, np.uint8)
        with path.open("rb", buffering=0) as file:
            file.seek(span.start)
            return [_scan_bytes(chunk[: file.readinto(chunk.data)]) for _ in range(span.start, span.stop, _CHUNK)]

    chunks = list(chain.from_iterable(on_all_cores(look, spans(path.stat().st_size, 128 * _CHUNK))))
    beyond_ascii = (number * _CHUNK for number, (_, _, bits) in enumerate(chunks) if bits > 127)
    return any(has_quotes for has_quotes, _, _ in chunks), next(beyond_ascii, 0)


class PlainRows(NamedTuple):
    """A block of delimited rows with no quotes and of equal width, in which the end of every cell has been found."""

    block: Bytes
    ends: Indices
    """For each row and cell, the place of the separator or line feed after it."""
    has_returns: bool

    @classmethod
    def of(cls, block: Bytes, size: int, separator: str, width: int) -> "PlainRows | None":
        """Find the cells in the first `size` bytes of `block`, which must have `PADDING` more to overwrite.

        Returns None unless they are whole rows of `width` cells with no quotes, in valid UTF-8 and with one kind of
        line end.
        """
        has_quotes, has_returns, bits = _scan_bytes(block[:size])
        if has_quotes or not size or block[size - 1] != _LINE_FEED:
            return None
        block[size : size + PADDING] = 0
        ends: Indices = np.empty(size + PADDING, np.int32)  # from a pool, its untouched part would take memory too
        cells, rows = _find_ends(block, size, ord(separator), ends)
        if cells != rows * width or not _are_rows(block[:size], ends := ends[:cells].reshape(rows, width), has_returns):
            return None
        plain = cls(block, ends, has_returns)
        try:
            if bits > 127:
                plain.lines().validate(full=True)
        except pa.ArrowInvalid:
            return None
        return plain

    def lines(self) -> pa.LargeStringArray:
        """Return each row as one text with its line end, without copying the block."""
        return as_texts(np.concatenate([[0], self.ends[:, -1] + np.int64(1)]), self.block)

    def columns(self, positions: Sequence[int]) -> list[pa.LargeStringArray]:
        """Copy out the columns at these positions, as text."""
        wanted, rows = np.array(positions, np.int64), len(self.ends)
        totals = np.zeros(self.ends.shape[1] + 1, np.int64)
        _sum_ends(self.ends, totals[1:])
        totals[0] = totals[-1] - self.ends[-1, -1] - 1
        starts = np.concatenate([[0], np.cumsum(np.diff(totals)[wanted] - rows + PADDING)])
        offsets, data = allocate((len(wanted), rows + 1), np.int64), allocate(int(starts[-1]), np.uint8)
        _copy_cells(self.block, self.ends, wanted, self.has_returns, starts, offsets, data)
        return [as_texts(ends, data[start:end]) for ends, (start, end) in zip(offsets, pairwise(starts), strict=True)]


@kernel
def _scan_bytes(data: Bytes) -> tuple[bool, bool, int]:
    """Return whether there is a quote, whether there is a carriage return, and the bitwise OR of all bytes."""
    quotes = returns = bits = np.uint8(0)
    for at in range(len(data)):
        quotes, returns = np.uint8(quotes | (data[at] == _QUOTE)), np.uint8(returns | (data[at] == _RETURN))
        bits = np.uint8(bits | data[at])
    return bool(quotes), bool(returns), int(bits)


@step
def _places_of(word: np.uint64, byte: int) -> np.uint64:
    """The top bit of each of the word's bytes that is this one."""
    difference = word ^ _EACH_BYTE * np.uint64(byte)
    return ~((difference & _LOW_BITS) + _LOW_BITS | difference | _LOW_BITS)


@step
def _gathered(places: np.uint64) -> np.uint64:
    """Pack the top bits of a word's eight bytes into one byte."""
    return (places >> np.uint64(7)) * np.uint64(0x0102040810204080) >> np.uint64(56)


@kernel
def _find_ends(block: Bytes, size: int, separator: int, ends: Indices) -> tuple[int, int]:
    cells = rows = 0
    for first in range(0, size, 64):
        marks = feeds = np.uint64(0)
        for shift in range(0, 64, 8):
            word = load_word(block, first + shift)
            line_feeds = _places_of(word, _LINE_FEED)
            marks |= _gathered(line_feeds | _places_of(word, separator)) << np.uint64(shift)
            feeds |= line_feeds >> np.uint64(shift // 8)
        rows, at, cells = rows + count_bits(feeds), cells, cells + count_bits(marks)
        while marks:  # six at a time, wanted or not, which spares most branches
            for ahead in range(6):
                ends[np.uint64(at + ahead)] = first + count_bits(~marks & marks - np.uint64(1))
                marks &= marks - np.uint64(1)
            at += 6
    return cells, rows


@kernel
def _are_rows(block: Bytes, ends: Indices, has_returns: bool) -> bool:
    for end in ends[:, -1]:
        if block[end] != _LINE_FEED or (has_returns and block[end - 1] != _RETURN):
            return False
    returns = 0
    for at in range(len(block) * has_returns):
        returns += block[at] == _RETURN
    return returns == len(ends) * has_returns


@kernel
def _sum_ends(ends: Indices, totals: Offsets) -> None:
    for row in range(len(ends)):
        for column in range(len(totals)):
            totals[column] += ends[row, column]


@kernel
def _copy_cells(
    block: Bytes,
    ends: Indices,
    wanted: Offsets,
    has_returns: bool,
    starts: Offsets,
    offsets: NDArray[np.int64],
    data: Bytes,
) -> None:
    """A few rows at a time, so that they stay in the cache for all their columns."""
    rows, width = ends.shape
    flat = ends.ravel()
    offsets[:, 0] = 0
    for first in range(0, rows, 128):
        for number, column in enumerate(wanted):
            bounds, cut = offsets[number], has_returns and column == width - 1
            filled, target = bounds[first], starts[number]
            for row in range(first, min(first + 128, rows)):
                cell = row * width + column
                start = flat[np.uint64(cell - 1)] + 1 if cell else 0
                length, done = flat[np.uint64(cell)] - start - cut, 16
                store_word(data, target + filled, load_word(block, start))
                store_word(data, target + filled + 8, load_word(block, start + 8))
                while done < length:
                    store_word(data, target + filled + done, load_word(block, start + done))
                    done += 8
                filled += length
                bounds[np.uint64(row + 1)] = filled
