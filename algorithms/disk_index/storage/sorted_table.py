"""A sorted table of numbers, packed into pages in a store's file of blobs."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erbench.algorithms.disk_index.storage.blob_file import PAGE_BYTES, PLACE, BlobFile
from erbench.algorithms.disk_index.storage.directory import Directory
from erbench.core.kernels import Counts, Flags, kernel

Words = NDArray[np.uint64]
Rows = NDArray[np.uint64]
"""Shape (n, width). The first two words of a row are its key, and may be a digest."""

_PAGES_AT_ONCE = 4096
_MOST_KEYS_LISTED = 1 << 14
_NO_BOUND = b"\xff" * 16
_PAST_ANY_PLACE = b"\xff" * PLACE.size
"""After a key, it sorts between that key's entry in a directory and the next."""


class SortedTable:
    """Rows of `width` 64-bit words, with distinct keys. Each method takes whole arrays, in any order.

    The directory lists each page under a bound, which no key in it exceeds and every key in the next does. A call costs
    a look-up for each page that it touches, so rows that come in the order of their keys are simply appended.
    """

    def __init__(self, directory: Directory, blobs: BlobFile, width: int) -> None:
        self._directory, self._blobs, self.width = directory, blobs, width
        self._no_rows: Rows = np.empty((0, width), np.uint64)

    def __len__(self) -> int:
        """The number of rows, at the cost of reading the directory."""
        return sum(size for _, _, size, _ in map(PLACE.unpack, self._directory)) // (8 * self.width)

    def __iter__(self) -> Iterator[Rows]:
        """Yield all rows, some pages at a time, in the order of their keys."""
        lowest = np.zeros((1, 2), np.uint64)
        return (rows for _, _, rows in self._stretches(lowest, ~lowest) if len(rows))

    def find(self, keys: Rows) -> tuple[Counts, Rows]:
        """The positions of those of the keys that are in the table, and the row of each."""
        hits = [(np.empty(0, np.int64), self._no_rows)]
        if self._directory.last_key:
            keys, order = in_key_order(keys)
            for span, _, rows in self._stretches(keys, keys):
                at, positions = np.empty((2, span.stop - span.start), np.int64)
                count = _match(rows, keys[span], at, positions)
                hits.append((order[span][at[:count]], rows.take(positions[:count], axis=0)))
        return np.concatenate([at for at, _ in hits]), np.concatenate([rows for _, rows in hits])

    def under(self, words: Words | Counts) -> Rows:
        """All rows that start with one of these words, in the order of their keys. A repeated word counts once."""
        if not (len(words) and self._directory.last_key):
            return self._no_rows
        words = np.sort(words.astype(np.uint64))
        lows, highs = (as_rows(words, np.full(len(words), end, np.uint64)) for end in (0, 2**64 - 1))
        return np.concatenate([rows[among(rows[:, 0], words)] for _, _, rows in self._stretches(lows, highs)])

    def put(self, rows: Rows) -> None:
        """Store rows, each in the place of any that has its key."""
        rows = sorted_rows(rows)
        for span, bounds, old in self._stretches(rows, rows):
            self._replace(bounds, merged(old, rows[span]))

    def delete(self, keys: Rows) -> None:
        """Delete the rows of those of these keys that are there."""
        keys = sorted_rows(keys.take(self.find(keys)[0], axis=0))  # so that no page is written for nothing
        for span, bounds, old in self._stretches(keys, keys):
            self._replace(bounds, old[: _merge(old, keys[span], False, old)])

    def clear(self) -> None:
        """Delete all rows."""
        self._directory.clear()

    def _stretches(self, lows: Rows, highs: Rows) -> Iterator[tuple[slice, list[bytes], Rows]]:
        """Yield the pages in which some sorted ranges of keys would lie, a limited number at a time.

        Each time, it gives the ranges that end in those pages, the pages' bounds, and their rows. Past the last page
        there is an empty one.
        """
        ends, done, least = _searchable(highs), 0, b""
        starts = ends if lows is highs else _searchable(lows)
        while done < len(ends):
            first, bounds, pages = done, list[bytes](), bytearray()
            while done < len(ends) and len(bounds) < _PAGES_AT_ONCE:
                if entry := self._directory.at_or_after(max(starts[done], least)):
                    bound, place = entry
                    pages += self._blobs.read(place)
                else:
                    bound = _NO_BOUND
                bounds.append(bound)
                least = bound + _PAST_ANY_PLACE
                done = bisect_right(ends, bound, done)
            yield slice(first, done), bounds, np.frombuffer(pages, np.uint64).reshape(-1, self.width)

    def _replace(self, bounds: list[bytes], rows: Rows) -> None:
        """Write rows in place of the pages with these bounds. Too full a page is cut, and an empty one goes."""
        old = np.frombuffer(b"".join(bounds), ">u8").astype(np.uint64).reshape(-1, 2)
        stops, new = np.empty(len(rows), np.int64), np.empty((len(rows), 2), np.uint64)
        count = _cut(rows, old, PAGE_BYTES // (8 * self.width), stops, new)
        data, size = rows.reshape(-1).view("u1").data, 8 * self.width
        pages = [data[start * size : stop * size] for start, stop in pairwise([0, *stops[:count].tolist()])]
        places = dict(zip(_sortable(new[:count]).view("V16").tolist(), self._blobs.write_pages(pages), strict=True))
        for bound in sorted({*bounds, *places}):
            self._directory.put(bound, places.get(bound))


def as_rows(*columns: NDArray[np.integer]) -> Rows:
    """Rows of these columns of numbers or digests, side by side."""
    return np.hstack(
        [column.reshape(len(column), *column.shape[1:] or [1]) for column in columns], dtype="u8", casting="unsafe"
    )


def in_key_order(rows: Rows) -> tuple[Rows, Counts]:
    """The rows in the order of their keys, and the position that each had. Equal keys come in any order."""
    if _is_sorted(rows := np.ascontiguousarray(rows)):
        return rows, np.arange(len(rows))
    # NumPy sorts one column several times as fast as two, and the first word settles the order of nearly any digests.
    order = np.argsort(rows[:, 0])
    if not _is_sorted(ordered := rows.take(order, axis=0)):
        runs, ranks = np.cumsum(np.append(0, ordered[1:, 0] != ordered[:-1, 0])), np.empty(len(rows), np.int64)
        ranks[np.argsort(ordered[:, 1])] = np.arange(len(rows))
        order = order.take(np.argsort(runs * len(rows) + ranks))
        ordered = rows.take(order, axis=0)
    return ordered, order


def sorted_rows(rows: Rows) -> Rows:
    """The rows in the order of their keys, without a copy if they have it."""
    return in_key_order(rows)[0]


def merged(old: Rows, new: Rows) -> Rows:
    """Two sorted arrays of rows as one. Of the rows with one key, only the last new one is kept."""
    rows = np.empty((len(old) + len(new), old.shape[1]), np.uint64)
    return rows[: _merge(old, new, True, rows)]


def run_starts(rows: Rows) -> Counts:
    """The position of the first of each run of rows with one key."""
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (rows[1:, 0] != rows[:-1, 0]) | (rows[1:, 1] != rows[:-1, 1])
    return np.flatnonzero(is_first)


def among(numbers: Words | Counts, wanted: Words | Counts) -> Flags:
    """Flag the numbers that are among the `wanted` ones, which are sorted and at least one."""
    return np.asarray(wanted[np.minimum(np.searchsorted(wanted, numbers), len(wanted) - 1)] == numbers)


def _sortable(rows: Rows) -> NDArray[np.bytes_]:
    """Each key as 16 bytes, which Python and NumPy sort as we sort the words."""
    return np.ascontiguousarray(rows[:, :2], ">u8").view("S16").reshape(-1)


def _searchable(rows: Rows) -> Any:
    """The sortable keys. A list is searched much faster than an array, but pays only if few keys share a page."""
    return _sortable(rows).tolist() if len(rows) <= _MOST_KEYS_LISTED else _sortable(rows)


@kernel
def _is_sorted(rows: Rows) -> bool:
    for at in range(1, len(rows)):  # noqa: SIM110
        if (rows[at, 0], rows[at, 1]) < (rows[at - 1, 0], rows[at - 1, 1]):
            return False
    return True


@kernel
def _match(rows: Rows, keys: Rows, key_positions: Counts, row_positions: Counts) -> int:
    """List each key that a row has, with that row. Both are sorted."""
    row = count = 0
    for at in range(len(keys)):
        while row < len(rows) and (rows[row, 0], rows[row, 1]) < (keys[at, 0], keys[at, 1]):
            row += 1
        if row < len(rows) and rows[row, 0] == keys[at, 0] and rows[row, 1] == keys[at, 1]:
            key_positions[count], row_positions[count] = at, row
            count += 1
    return count


@kernel
def _cut(rows: Rows, old_bounds: Rows, most: int, stops: Counts, bounds: Rows) -> int:
    """Cut the rows under each old bound into about even pages of at `most` rows, and give each its end and bound.

    A bound outlives the rows, so it must not give one away: it has only the bits that tell two neighbours apart. For
    that, rows that share their first word are not parted unless they fill a page.
    """
    start = end = count = 0
    for old in range(len(old_bounds)):
        while end < len(rows) and (rows[end, 0], rows[end, 1]) <= (old_bounds[old, 0], old_bounds[old, 1]):
            end += 1
        while start < end:
            pages, fullest = (end - start + most - 1) // most, min(start + most, end)
            stop = start + (end - start + pages - 1) // pages
            while start < stop < end and rows[stop, 0] == rows[stop - 1, 0]:
                stop -= 1
            if stop == start:
                stop += 1
                while stop < fullest and rows[stop, 0] == rows[start, 0]:
                    stop += 1
            bounds[count, 0], bounds[count, 1] = old_bounds[old, 0], old_bounds[old, 1]
            if stop < end:
                word = int(rows[stop, 0] == rows[stop - 1, 0])
                below = (rows[stop, word] ^ rows[stop - 1, word]) >> np.uint64(1)
                for shift in (1, 2, 4, 8, 16, 32):
                    below |= below >> np.uint64(shift)
                bounds[count, 0], bounds[count, 1] = rows[stop - 1, 0], ~np.uint64(0)
                bounds[count, word] = rows[stop - 1, word] | below
            start = stops[count] = stop
            count += 1
    return count


@kernel
def _merge(old: Rows, changed: Rows, is_kept: bool, out: Rows) -> int:
    """The old rows without the changed keys, and the changed rows too if they are kept. Of equal keys, the last is."""
    taken = count = 0
    for at in range(len(changed) + 1):
        is_end = at == len(changed)
        while taken < len(old) and (is_end or (old[taken, 0], old[taken, 1]) <= (changed[at, 0], changed[at, 1])):
            if is_end or old[taken, 0] != changed[at, 0] or old[taken, 1] != changed[at, 1]:
                for word in range(out.shape[1]):
                    out[count, word] = old[taken, word]
                count += 1
            taken += 1
        if is_kept and not is_end:
            if at and changed[at, 0] == changed[at - 1, 0] and changed[at, 1] == changed[at - 1, 1]:
                count -= 1
            for word in range(out.shape[1]):
                out[count, word] = changed[at, word]
            count += 1
    return count
