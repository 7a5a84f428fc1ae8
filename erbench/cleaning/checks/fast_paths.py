"""Compiled tests that clear the cells of a column which surely pass. Any other cell is left to the `CellChecker`."""

import re
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from erbench.cleaning.checks.cell_checks import CellChecker
from erbench.cleaning.schema import anchored, matcher
from erbench.core.kernels import Bytes, Counts, Flags, Offsets, Scores, kernel, text_buffers
from erbench.entities.lookup import Lookup
from erbench.values.column_format import DATED, NUMERIC
from erbench.values.normal_forms import Form, digest_column
from erbench.values.numbers import FLOAT_DIGITS, MOST_DIGITS, grouped_digits
from erbench.values.placeholders import head_masks
from erbench.values.times import in_utc

_LONGEST = 64
"""The most characters of a number or a date that the fast path handles."""
_PLACE = re.compile(r"([A-Za-z0-9_/ -]|\\[d.-]|\[[A-Za-z0-9-]+\])(?:\{([0-9]{1,2})\})?")
_HEAD, _WORD_BIT = 5, 1 << 32
_HOUR_AND_MINUTE, _SECOND = "(?:[01][0-9]|2[0-3]):[0-5][0-9]", ":[0-5][0-9]"
_CLOCKS = {
    "": "",
    "%H:%M": _HOUR_AND_MINUTE,
    "%H:%M:%S": _HOUR_AND_MINUTE + _SECOND,
    "%H:%M:%S.%f": _HOUR_AND_MINUTE + _SECOND + r"\.[0-9]{1,6}",
}
_ANY_CLOCK = rf"(?:[T ]{_HOUR_AND_MINUTE}(?:{_SECOND}(?:\.[0-9]{{1,6}})?)?(?:Z|\+00:00)?)?"
_DAY_AND_CLOCK = re.compile(r"(%[Ydm][-/.]?%[Ydm][-/.]?%[Ydm])([T ]?)(.*?)(Z?)")


class FastPath:
    """A vectorised form of one `CellChecker`. It never clears a faulty cell, but may fail to clear a clean one."""

    def __init__(self, cell_checker: CellChecker) -> None:
        self._cell_checker = cell_checker

    def __call__(self, cells: pa.LargeStringArray) -> tuple[Flags, pa.Array, pa.LargeStringArray | None] | None:
        """Return which cells are surely clean, typed values that hold for those, and the digits of their long numbers.

        None if the column's type has no test.
        """
        cell_checker, rule, buffers = self._cell_checker, self._cell_checker.rule, text_buffers(cells)
        if rule.scheme or (values := cells if cell_checker.kind == "text" else self._values(cells)) is None:
            return None
        is_clean, (shortest, longest) = np.empty(len(cells), np.bool_), rule.length or (1, 2**31)
        _are_tidy(*buffers, shortest, longest if cell_checker.kind == "text" else min(longest, _LONGEST), is_clean)
        if cells.null_count:
            is_clean &= cells.is_valid().to_numpy(zero_copy_only=False)
        for lookup in self._lookups:
            is_clean &= lookup.positions(digest_column(cells, Form.EXACT)) >= 0
        if self._places is not None:
            _keep_fitting(*buffers, self._places, is_clean)
        elif rule.pattern:
            is_clean &= pl.Series(cells).str.contains(anchored(rule.pattern)).fill_null(False).to_numpy()
        digits = self._long_numbers(cells) if cell_checker.kind in NUMERIC else None
        if digits is not None:
            values = pc.coalesce(digits.cast(pa.float64()), values)
        if cell_checker.kind != "text":
            is_clean &= self._are_within_limits(values.to_numpy(zero_copy_only=False), digits is not None)
        suspects = np.empty(len(cells), np.int64)
        suspects = suspects[: _list_possible_markers(*buffers, self._marker_heads, is_clean, suspects)]
        if len(suspects):
            is_clean[suspects[cell_checker.markers.digest(cells.take(suspects))[1].rows]] = False
        return is_clean, values, None if digits is None else pc.if_else(is_clean, digits, None)

    def _long_numbers(self, cells: pa.LargeStringArray) -> pa.LargeStringArray | None:
        """The cells that are too long for a float and have no needless character, with null for the others."""
        lengths, column_format = np.diff(text_buffers(cells)[0]), self._cell_checker.column_format
        if lengths.max(initial=0) <= FLOAT_DIGITS:
            return None
        has_fractions = column_format.kind == "number" and column_format.convention == "."
        pattern = "-?(0|[1-9][0-9]*)" + (r"(\.[0-9]*[1-9])?" if has_fractions else "")
        fits = pl.Series(cells).str.contains(anchored(pattern)).fill_null(False).to_numpy()
        return pc.if_else(fits & (lengths > FLOAT_DIGITS) & (lengths <= MOST_DIGITS), cells, None)

    def _are_within_limits(self, values: NDArray[np.float64] | NDArray[np.datetime64], has_long: bool) -> Flags:
        """Flag the values that are surely of the column's type and within its limits. NaN and NaT are not."""
        cell_checker = self._cell_checker
        if cell_checker.kind in DATED:
            are_within = values >= np.datetime64("1000-01-01")
        else:
            are_within = values == (np.floor(values) if cell_checker.kind == "integer" else values)
        for limit, is_past in ((cell_checker.least, np.less), (cell_checker.most, np.greater)):
            if isinstance(limit, Decimal):
                are_within &= ~is_past(values, float(limit))
                if has_long or Decimal(repr(float(limit))) != limit:  # the same float may then be on either side of it
                    are_within &= values != float(limit)
            elif isinstance(limit, datetime):
                are_within &= ~is_past(values, np.datetime64(in_utc(limit)))
            elif isinstance(limit, date):
                are_within &= ~is_past(values.astype("M8[D]", copy=False), np.datetime64(limit))
        return np.asarray(are_within)

    def _values(self, cells: pa.LargeStringArray) -> pa.Array | None:
        """Parse the cells that are in the column's usual format. None if that format has no fast parser."""
        cell, column_format = pl.col("cell"), self._cell_checker.column_format
        mark = column_format.convention
        if column_format.kind not in NUMERIC:
            value = self._moments(cell) if column_format.kind in DATED else None
        elif column_format.is_grouped and mark:
            bare = cell.str.replace_many(["'", " ", "," if mark == "." else "."], [""]).str.replace(",", ".")
            is_sound = cell.str.contains(anchored("-?" + grouped_digits(mark))) & (bare.str.len_bytes() <= FLOAT_DIGITS)
            value = pl.when(is_sound).then(bare.cast(pl.Float64, strict=False))
        else:
            numbers = np.empty(len(cells))
            _read_numbers(*text_buffers(cells), ord(mark) if mark else -1, numbers)
            return pa.array(numbers)
        return None if value is None else pl.DataFrame({"cell": cells}).select(value).to_series().rechunk().to_arrow()

    def _moments(self, cell: pl.Expr) -> pl.Expr | None:
        """Parse the dates of three numbers, and the times after them that are on a 24-hour clock in UTC or no zone."""
        kind, stated = self._cell_checker.kind, self._cell_checker.rule.format
        parts = _DAY_AND_CLOCK.fullmatch(self._cell_checker.column_format.format)
        if not parts or parts[3] not in _CLOCKS or (kind == "date" and parts[0] != parts[1]):
            return None
        width = len(parts[1]) + 2
        if kind == "date":  # only at full length, since Polars would also take a year of other than four digits
            return pl.when(cell.str.len_bytes() == width).then(cell.str.to_date(parts[1], strict=False, cache=False))
        digits = re.sub("%.", lambda part: "[0-9]{4}" if part[0] == "%Y" else "[0-9]{2}", parts[1].replace(".", r"\."))
        clock = parts[2] + _CLOCKS[parts[3]] + parts[4] if stated else _ANY_CLOCK
        hour, minute = (cell.str.slice(width + len(parts[2] if stated else " ") + at, 2) for at in (0, 3))
        second = cell.str.slice(width).str.extract(r"^.?\d\d:\d\d:([0-9.]+)")
        hours, minutes, seconds = (part.cast(pl.Float64, strict=False).fill_null(0) for part in (hour, minute, second))
        microseconds = (((hours * 60 + minutes) * 60 + seconds) * 1e6).round().cast(pl.Int64, strict=False)
        day = cell.str.head(width).str.to_date(parts[1], strict=False, cache=False).cast(pl.Datetime("us"))
        return pl.when(cell.str.contains(anchored(digits + clock))).then(day + microseconds.cast(pl.Duration("us")))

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
    def _marker_heads(self) -> NDArray[np.int64]:
        """For each of a cell's first bytes, a bit for every placeholder that allows it there, and one for the words."""
        markers = self._cell_checker.markers
        table = head_masks(markers.placeholders)[:_HEAD].astype(np.int64)
        for word in markers.any_case | markers.as_written:
            head = Form.PLAIN.apply(word).encode()[:_HEAD].ljust(_HEAD, b"\0")
            table[np.arange(_HEAD), list(head)] |= _WORD_BIT
        table[:, ord("A") : ord("Z") + 1] = table[:, ord("a") : ord("z") + 1]
        return table


@kernel
def _list_possible_markers(
    offsets: Offsets, data: Bytes, heads: NDArray[np.int64], is_clean: Flags, out: Counts
) -> int:
    """List the clean rows that start as a marker does, as far as their bytes are those of their plain form."""
    count = 0
    for row in range(len(is_clean)):
        start, length, fitting = offsets[row], offsets[row + 1] - offsets[row], -np.int64(is_clean[row])
        for place in range(_HEAD):
            byte = np.int64(data[np.uint64(start + place)]) if place < length else 0
            if not fitting or (place < length and not 32 < byte < 0x80):
                break
            fitting &= heads[place, byte]
        out[count] = row
        count += fitting != 0
    return count


@kernel
def _keep_fitting(offsets: Offsets, data: Bytes, places: Flags, is_clean: Flags) -> None:
    for row in range(len(is_clean)):
        start, fits = offsets[row], is_clean[row] and offsets[row + 1] - offsets[row] == len(places)
        for place in range(len(places) if fits else 0):
            fits &= places[place, data[np.uint64(start + place)]]
        is_clean[row] = fits


@kernel
def _read_numbers(offsets: Offsets, data: Bytes, mark: int, out: Scores) -> None:
    """Bare numbers of up to 15 characters, for which one division is rounded rightly. NaN for any other cell."""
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
        is_read = is_bare and digits > 0 and end - start <= FLOAT_DIGITS
        out[row] = (-units if is_negative else units) / max(scale, 1.0) if is_read else np.nan


@kernel
def _are_tidy(offsets: Offsets, data: Bytes, shortest: int, longest: int, out: Flags) -> None:
    """Of the right length, with no white space around it, and of visible Latin letters that NFC leaves alone."""
    highest = np.uint8(0)
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        highest = max(highest, data[at])
    is_ascii = highest < 0x80
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        length, highest = end - start, np.uint8(0)
        for at in range(start, start if is_ascii else end):
            length -= data[at] & 0xC0 == 0x80
            is_soft_hyphen = data[at] == 0xAD and data[at - 1] == 0xC2
            highest = max(highest, np.uint8(0xFF) if is_soft_hyphen else data[at])
        out[row] = (
            max(shortest, 1) <= length <= longest
            and highest < 0xCC
            and data[start] > 32
            and data[end - 1] > 32
            and data[start] != 0xC2
            and (end - start < 2 or data[end - 2] != 0xC2)
        )
