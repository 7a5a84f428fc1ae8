"""The element level, on a column of a batch.

Where values repeat, each distinct one is judged once. Where they do not, compiled tests clear the cells that are
surely sound, and only the rest are judged.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.elements import Element, Verdict
from erbench.cleaning.schema import whole
from erbench.entities.lookup import Lookup
from erbench.features.normalising import Form, digest_column
from erbench.kernels import Bytes, Counts, Flags, Offsets, kernel, text_buffers
from erbench.tables.numbers import LARGEST, grouped_digits

TYPES = {
    "text": pa.large_string(),
    "number": pa.float64(),
    "integer": pa.float64(),
    "date": pa.date32(),
    "boolean": pa.bool_(),
}
_REMEMBERED = 100_000
_PROBE = 512
_LONGEST_SCREENED = 64


class Faults(NamedTuple):
    rows: Counts
    suggestions: pa.LargeStringArray | None = None


class Judged(NamedTuple):
    values: Callable[[], pa.Array]
    """Typed. Made only when a rule needs them."""
    faults: dict[str, Faults]
    missing: int
    unreadable: int


class Column:
    def __init__(self, element: Element) -> None:
        self.element = element
        self._verdicts: dict[str | None, Verdict] = {}

    def __reduce__(self) -> Any:
        return Column, (self.element,)

    def judged(self, cells: pa.LargeStringArray) -> Judged:
        is_varied = len(cells[:_PROBE].unique()) > _PROBE // 2
        if not is_varied or (screened := self._screened(cells)) is None:
            return self._by_distinct(cells)
        is_sound, values = screened
        rows = np.flatnonzero(~is_sound)
        rest = self._by_distinct(cells.take(rows))
        faults = {rule: own._replace(rows=rows[own.rows]) for rule, own in rest.faults.items()}
        return rest._replace(
            values=lambda: pc.replace_with_mask(values, ~is_sound, rest.values()) if len(rows) else values,
            faults=faults,
        )

    def from_verdicts(self, verdicts: Sequence[Verdict], codes: Counts) -> Judged:
        """`codes` says which verdict is each cell's."""
        suggested: dict[str, dict[int, str | None]] = {}
        for code, verdict in enumerate(verdicts):
            for rule, suggestion in verdict.faults:
                suggested.setdefault(rule, {})[code] = suggestion
        odd = [code for code, verdict in enumerate(verdicts) if verdict.faults or verdict.value is None]
        rows = np.flatnonzero(_marked(odd, len(verdicts))[codes]) if odd else np.empty(0, np.int64)
        faults, codes_there = {}, codes[rows]
        for rule, own in suggested.items():
            has_it, fixes = _marked(list(own), len(verdicts))[codes_there], None
            if any(own.values()):
                fixes = pa.array(own.values(), pa.large_string()).take(np.searchsorted(list(own), codes_there[has_it]))
            faults[rule] = Faults(rows[has_it], fixes)
        counts = np.bincount(codes_there, minlength=len(verdicts))
        missing = int(counts[[code for code in odd if verdicts[code].is_missing]].sum())
        lacking = int(counts[[code for code in odd if verdicts[code].value is None]].sum())
        kind = TYPES[self.element.kind]
        return Judged(
            lambda: pa.array([one.value for one in verdicts], kind).take(codes), faults, missing, lacking - missing
        )

    def _by_distinct(self, cells: pa.LargeStringArray) -> Judged:
        coded, known = cells.dictionary_encode(null_encoding="encode"), self._verdicts
        if len(known) > _REMEMBERED:
            known = self._verdicts = {}
        judge = self.element.with_sound_suggestions
        verdicts = [known.get(cell) or known.setdefault(cell, judge(cell)) for cell in coded.dictionary.to_pylist()]
        return self.from_verdicts(verdicts, coded.indices.to_numpy())

    def _screened(self, cells: pa.LargeStringArray) -> tuple[Flags, pa.Array] | None:
        """Which cells are surely sound, and the values of those."""
        element, rule = self.element, self.element.rule
        if (value := self._value) is None:
            return None
        is_sound = np.empty(len(cells), np.bool_)
        shortest, longest = rule.length or (1, 2**31)
        longest = longest if element.kind == "text" else min(longest, _LONGEST_SCREENED)
        _are_tidy(*text_buffers(cells), shortest, longest, self._marker_starts, is_sound)
        is_sound &= cells.is_valid().to_numpy(zero_copy_only=False) if cells.null_count else True
        for lookup in self._lookups:
            is_sound &= lookup.positions(digest_column(cells, Form.EXACT)) >= 0
        if element.kind == "text" and not rule.pattern:
            return is_sound, cells
        tests = [pl.col("cell").str.contains(whole(rule.pattern))] if rule.pattern else []
        frame = pl.DataFrame({"cell": cells}).select(*(test.alias("fits") for test in tests), value=value)
        if tests:
            is_sound &= frame["fits"].fill_null(False).to_numpy()
        if element.kind == "text":
            return is_sound, cells
        values = frame["value"].rechunk().to_arrow()
        plain = values.to_numpy(zero_copy_only=False)
        if element.kind == "date":
            least, most = np.datetime64(element.least or "1000-01-01"), np.datetime64(element.most or "9999-12-31")
            return is_sound & (plain >= max(least, np.datetime64("1000-01-01"))) & (plain <= most), values
        is_sound &= (np.abs(plain) < LARGEST) & ((plain == np.floor(plain)) | (element.kind == "number"))
        is_sound &= (plain >= (-np.inf if element.least is None else element.least)) & (
            plain <= (np.inf if element.most is None else element.most)
        )
        return is_sound, values

    @cached_property
    def _value(self) -> pl.Expr | None:
        """The value of a cell in the column's usual spelling, or null."""
        cell, (kind, convention, format, is_grouped) = pl.col("cell"), self.element.spelling
        if kind == "text":
            return pl.lit(None)
        if kind == "date" and sorted(re.findall("%.", format)) == ["%Y", "%d", "%m"]:
            # Only at full length, since Polars would also take a year of other than four digits.
            return pl.when(cell.str.len_bytes() == len(format) + 2).then(
                cell.str.to_date(format, strict=False, cache=False)
            )
        if kind in ("date", "boolean"):
            return None
        if convention not in (".", ","):
            return cell.cast(pl.Int64, strict=False).cast(pl.Float64)
        if convention == "." and not is_grouped:
            return cell.cast(pl.Float64, strict=False)
        bare = cell.str.replace_many({",": "", " ": ""} if convention == "." else {".": "", " ": "", ",": "."})
        return pl.when(cell.str.contains(whole("-?" + grouped_digits(convention)))).then(
            bare.cast(pl.Float64, strict=False)
        )

    @cached_property
    def _lookups(self) -> list[Lookup]:
        lists = self.element.lists.values()
        return [Lookup(digest_column(pa.array(sorted(values), pa.large_string()), Form.EXACT)) for values in lists]

    @cached_property
    def _marker_starts(self) -> Flags:
        """By length and first byte, whether a cell could be a marker of a missing value."""
        markers, table = self.element.markers, np.zeros((_LONGEST_SCREENED + 1, 256), np.bool_)
        for marker in filter(None, (*markers.as_written, *markers.any_case, *map(str.upper, markers.any_case))):
            table[min(len(marker), _LONGEST_SCREENED), marker.encode()[0]] = True
        return table


def _marked(codes: list[int], size: int) -> Flags:
    flags = np.zeros(size, np.bool_)
    flags[codes] = True
    return flags


@kernel
def _are_tidy(offsets: Offsets, data: Bytes, shortest: int, longest: int, marker_starts: Flags, out: Flags) -> None:
    """Of the right length, no marker, with no white space around it, and of Latin letters that NFC leaves alone."""
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        length = highest = 0
        for at in range(start, end):
            length += data[at] & 0xC0 != 0x80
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
