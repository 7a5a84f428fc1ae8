"""Compiled tests that clear the cells of a column which surely pass. Any other cell is left to the `CellChecker`."""

import re
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.cleaning.checks.cell_checks import CellChecker
from erbench.cleaning.schema import anchored, matcher
from erbench.core.kernels import Bytes, Flags, Offsets, Scores, kernel, text_buffers
from erbench.entities.lookup import Lookup
from erbench.values.normal_forms import Form, digest_column
from erbench.values.numbers import grouped_digits

LARGEST = 1e38
_LONGEST = 64
"""The most characters of a number, a date, a code or a marker that the fast path handles."""
_PLACE = re.compile(r"([A-Za-z0-9_/ -]|\\[d.-]|\[[A-Za-z0-9-]+\])(?:\{([0-9]{1,2})\})?")


class FastPath:
    """A vectorised form of one `CellChecker`. It never clears a faulty cell, but may fail to clear a clean one."""

    def __init__(self, cell_checker: CellChecker) -> None:
        self._cell_checker = cell_checker

    def __call__(self, cells: pa.LargeStringArray) -> tuple[Flags, pa.Array] | None:
        """Return which cells are surely clean, and typed values that hold for those. None if the type has no test."""
        cell_checker, rule, buffers = self._cell_checker, self._cell_checker.rule, text_buffers(cells)
        if (values := cells if cell_checker.kind == "text" else self._values(cells)) is None:
            return None
        is_clean, (shortest, longest) = np.empty(len(cells), np.bool_), rule.length or (1, 2**31)
        _are_tidy(
            *buffers,
            shortest,
            longest if cell_checker.kind == "text" else min(longest, _LONGEST),
            self._marker_starts,
            is_clean,
        )
        if cells.null_count:
            is_clean &= cells.is_valid().to_numpy(zero_copy_only=False)
        for lookup in self._lookups:
            is_clean &= lookup.positions(digest_column(cells, Form.EXACT)) >= 0
        if self._places is not None:
            _keep_fitting(*buffers, self._places, is_clean)
        elif rule.pattern:
            is_clean &= pl.Series(cells).str.contains(anchored(rule.pattern)).fill_null(False).to_numpy()
        if cell_checker.kind == "text":
            return is_clean, values
        plain = values.to_numpy(zero_copy_only=False)
        if cell_checker.kind == "date":
            limits = np.array(
                [cell_checker.least or "1000-01-01", cell_checker.most or "9999-12-31", "1000-01-01"], "M8[D]"
            )
            return is_clean & (plain >= limits[[0, 2]].max()) & (plain <= limits[1]), values
        is_clean &= (
            np.abs(plain) < LARGEST
            if cell_checker.kind == "number"
            else (plain == np.floor(plain)) & (np.abs(plain) < LARGEST)
        )
        for limit, is_within in ((cell_checker.least, np.greater_equal), (cell_checker.most, np.less_equal)):
            if limit is not None:
                is_clean &= is_within(plain, limit)
        return is_clean, values

    def _values(self, cells: pa.LargeStringArray) -> pa.Array | None:
        """Parse the cells that are in the column's usual format. None if that format has no fast parser."""
        cell, (kind, convention, format, is_grouped, _) = pl.col("cell"), self._cell_checker.column_format
        if kind == "date" and sorted(re.findall("%.", format)) == ["%Y", "%d", "%m"]:
            # Only at full length, since Polars would also take a year of other than four digits.
            value = pl.when(cell.str.len_bytes() == len(format) + 2).then(
                cell.str.to_date(format, strict=False, cache=False)
            )
        elif kind in ("date", "boolean"):
            return None
        elif is_grouped and convention in (".", ","):
            bare = cell.str.replace_many({",": "", " ": ""} if convention == "." else {".": "", " ": "", ",": "."})
            value = pl.when(cell.str.contains(anchored("-?" + grouped_digits(convention)))).then(
                bare.cast(pl.Float64, strict=False)
            )
        else:
            numbers = np.empty(len(cells))
            _read_numbers(*text_buffers(cells), ord(convention) if convention in (".", ",") else -1, numbers)
            return pa.array(numbers)
        return pl.DataFrame({"cell": cells}).select(value).to_series().rechunk().to_arrow()

    @cached_property
    def _places(self) -> Flags | None:
        """For a pattern of fixed length, such as P[0-9]{6}, the bytes that each place allows."""
        pattern = self._cell_checker.rule.pattern
        if not pattern or _PLACE.sub("", pattern):
            return None
        places = [place for place, times in _PLACE.findall(pattern) for _ in range(int(times or 1))]
        allowed = {place: [matcher(place).isinstance_python(chr(byte)) for byte in range(128)] for place in set(places)}
        return np.array([allowed[place] + [False] * 128 for place in places]) if places else None

    @cached_property
    def _lookups(self) -> list[Lookup]:
        lists = self._cell_checker.lists.values()
        return [Lookup(digest_column(pa.array(sorted(values), pa.large_string()), Form.EXACT)) for values in lists]

    @cached_property
    def _marker_starts(self) -> Flags:
        """By length and first byte, whether a cell could be a marker of a missing value."""
        markers, table = self._cell_checker.markers, np.zeros((_LONGEST + 1, 256), np.bool_)
        for marker in filter(None, (*markers.as_written, *markers.any_case, *map(str.upper, markers.any_case))):
            table[min(len(marker), _LONGEST), marker.encode()[0]] = True
        return table


@kernel
def _keep_fitting(offsets: Offsets, data: Bytes, places: Flags, is_clean: Flags) -> None:
    for row in range(len(is_clean)):
        start, fits = offsets[row], is_clean[row] and offsets[row + 1] - offsets[row] == len(places)
        for place in range(len(places) if fits else 0):
            fits &= places[place, data[np.uint64(start + place)]]
        is_clean[row] = fits


@kernel
def _read_numbers(offsets: Offsets, data: Bytes, mark: int, out: Scores) -> None:
    """Bare numbers of up to 15 digits, for which one division is rounded rightly. NaN for any other cell."""
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        is_negative = start < end and data[start] == 45
        units, digits, scale, is_bare = 0, 0, 0.0, True
        for at in range(np.uint64(start + is_negative), np.uint64(end)):
            digit = np.int64(data[at]) - 48
            if 0 <= digit <= 9:
                units, digits, scale = units * 10 + int(digit), digits + 1, scale * 10
            else:
                is_bare, scale = is_bare and data[at] == mark and not scale, 1.0
        out[row] = (-units if is_negative else units) / max(scale, 1.0) if is_bare and 0 < digits <= 15 else np.nan


@kernel
def _are_tidy(offsets: Offsets, data: Bytes, shortest: int, longest: int, marker_starts: Flags, out: Flags) -> None:
    """Of the right length, no marker, with no white space around it, and of Latin letters that NFC leaves alone."""
    highest = np.uint8(0)
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        highest = max(highest, data[at])
    is_ascii = highest < 0x80
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        length, highest = end - start, np.uint8(0)
        for at in range(start, start if is_ascii else end):
            length -= data[at] & 0xC0 == 0x80
            highest = max(highest, data[at])
        out[row] = (
            max(shortest, 1) <= length <= longest
            and highest < 0xCC
            and data[start] > 32
            and data[end - 1] > 32
            and data[start] != 0xC2
            and (end - start < 2 or data[end - 2] != 0xC2)
            and not marker_starts[min(length, len(marker_starts) - 1), data[start]]
        )
