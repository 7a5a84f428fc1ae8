"""The element level, on a column of a batch.

Where values repeat, each distinct one is looked at once. Compiled tests clear the cells that are surely clean, and only
the rest are judged.
"""

import threading
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.cell_checks import CellChecker, CellVerdict
from erbench.cleaning.checks.fast_paths import FastPath
from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Counts, Flags, Indices
from erbench.entities.lookup import Lookup
from erbench.values.column_format import NUMERIC
from erbench.values.numbers import FLOAT_DIGITS
from erbench.values.times import in_utc

TYPES = {
    "text": pa.large_string(),
    "number": pa.float64(),
    "integer": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "time": pa.time64("us"),
    "boolean": pa.bool_(),
}
"""A number is its nearest float, and a datetime is in UTC. `ColumnVerdicts.in_full` has what that leaves out."""
_REMEMBERED = 100_000
_PROBE = 512
_CLEARED = CellVerdict(None)
"""Stands for the verdict on a cell that the fast path has cleared, and has the value of."""


class Faults(NamedTuple):
    """The rows of a batch that fail one check, with what each of their cells may have been meant to be."""

    rows: Counts
    suggestions: pa.LargeStringArray | None = None
    """A value or null for each row. None if no row has one."""
    is_sure: Flags | None = None
    """For each row, whether its cell can have meant nothing but its suggestion. None if that holds for no row."""

    def sure_fixes(self) -> Flags:
        """Flag the rows that have a suggestion which is sure. Only those are applied by `--fix`."""
        if self.suggestions is None or self.is_sure is None:
            return np.zeros(len(self.rows), np.bool_)
        return np.asarray(self.is_sure & self.suggestions.is_valid().to_numpy(zero_copy_only=False))


class ColumnVerdicts(NamedTuple):
    """The outcome of the element-level checks on one column of a batch.

    `faults` is keyed by the name of the check. `missing` and `unreadable` count the cells that have no value.
    """

    values: Callable[[], pa.Array]
    """Returns the typed values, which are made only when a rule needs them."""
    faults: dict[str, Faults]
    missing: int
    unreadable: int
    in_full: pa.Array | None
    """What the typed values leave out: a long number's digits, or a zoned time as written. Null for other cells."""
    coded: tuple[pa.Array, Indices] | None = None
    """The typed values, dictionary-encoded: the distinct ones, and each cell's position among them."""


class _Known(NamedTuple):
    """The cells that were judged before. It is replaced and never changed, so threads can share it."""

    cells: Lookup
    verdicts: list[CellVerdict]
    values: pa.Array
    in_full: pa.Array
    is_odd: Flags
    """Whether a verdict has a fault, or no value."""


class ColumnChecker:
    """A `CellChecker` applied to whole columns, with a cache of its verdicts that threads share."""

    def __init__(self, cell_checker: CellChecker) -> None:
        self.cell_checker, self._fast_path = cell_checker, FastPath(cell_checker)
        self._known = self._nothing = self._with([], np.empty((0, 2), np.uint64))
        self._is_varied: bool | None = None
        self._learning = threading.Lock()

    def __reduce__(self) -> Any:
        return ColumnChecker, (self.cell_checker,)

    def judged(self, cells: pa.LargeStringArray) -> ColumnVerdicts:
        """Return the verdicts on these cells, which are those that the `CellChecker` would give one by one.

        The first large batch decides whether the column is varied enough for the fast path.
        """
        if self._is_varied is None and len(cells) >= _PROBE:
            self._is_varied = len(cells[: 40 * _PROBE].unique()) > min(len(cells), 40 * _PROBE) // 4
        if not self._is_varied or (cleared := self._fast_path(cells)) is None:
            return self._by_distinct(cells)
        is_clean, values, in_full = cleared
        rows = np.flatnonzero(~is_clean)
        rest = self._by_distinct(cells.take(rows))

        def all_values() -> pa.Array:
            if not len(rows) or (values is cells and rest.values().equals(cells.take(rows))):
                return values
            return pc.replace_with_mask(values, ~is_clean, rest.values())

        if rest.in_full is not None:
            in_full = pa.nulls(len(cells), rest.in_full.type) if in_full is None else in_full
            in_full = pc.replace_with_mask(in_full, ~is_clean, rest.in_full)
        return rest._replace(
            values=all_values,
            coded=None,
            in_full=in_full,
            faults={rule: faults._replace(rows=rows[faults.rows]) for rule, faults in rest.faults.items()},
        )

    def from_verdicts(self, verdicts: list[CellVerdict]) -> ColumnVerdicts:
        """Gather the verdicts on single cells, one for each row, into those of a column."""
        return _judged(self._with(verdicts, np.empty((0, 2), np.uint64)), np.arange(len(verdicts), dtype=np.int32))

    def _by_distinct(self, cells: pa.LargeStringArray) -> ColumnVerdicts:
        cells = cells.fill_null("") if cells.null_count else cells
        codes = (known := self._known).cells.positions_of_texts(cells)
        if len(new := np.flatnonzero(codes < 0)):
            # Python judges on one core at a time anyway, and a thread that waits finds most of its cells judged.
            with self._learning:
                if self._known is not known or len(known.verdicts) >= _REMEMBERED:
                    known = self._known if len(self._known.verdicts) < _REMEMBERED else self._nothing
                    new = np.flatnonzero((codes := known.cells.positions_of_texts(cells)) < 0)
                coded = cells.take(new).dictionary_encode()
                codes[new] = len(known.verdicts) + coded.indices.to_numpy()
                known = self._known = self._having_judged(known, coded.dictionary) if len(new) else known
        return _judged(known, codes)

    def _having_judged(self, known: _Known, cells: pa.LargeStringArray) -> _Known:
        cleared = self._fast_path(cells) if len(cells) >= _PROBE and not self._is_varied else None
        is_clean = cleared[0] if cleared and cleared[2] is None else np.zeros(len(cells), np.bool_)
        texts, judge = cells.to_pylist(), self.cell_checker.judge_and_vet_suggestions
        verdicts = [_CLEARED if clean else judge(text) for text, clean in zip(texts, is_clean.tolist(), strict=True)]
        more = self._with(verdicts, digest_texts(cells))
        if cleared:
            more = more._replace(values=pc.if_else(is_clean, cleared[1], more.values), is_odd=more.is_odd & ~is_clean)
        return _Known(
            Lookup(np.concatenate([known.cells.digests, more.cells.digests])),
            known.verdicts + more.verdicts,
            pa.concat_arrays([known.values, more.values]),
            pa.concat_arrays([known.in_full, more.in_full]),
            np.concatenate([known.is_odd, more.is_odd]),
        )

    def _with(self, verdicts: list[CellVerdict], digests: Digests) -> _Known:
        kind, values = self.cell_checker.kind, [verdict.value for verdict in verdicts]
        is_odd = np.array([bool(verdict.faults) or verdict.value is None for verdict in verdicts], np.bool_)
        if kind in NUMERIC:
            in_full = pa.array([(value and _long_digits(value)) or None for value in values], pa.large_string())
            values = [value if value is None else float(value) for value in values]
        elif kind == "datetime":
            written = [value.replace(tzinfo=None) if value and value.utcoffset() else None for value in values]
            in_full, values = pa.array(written, TYPES[kind]), list(map(in_utc, values))
        else:
            in_full = pa.nulls(len(values))
        return _Known(Lookup(digests), verdicts, pa.array(values, TYPES[kind]), in_full, is_odd)


def _long_digits(number: Decimal) -> str | None:
    """The number with no needless zero, if that takes more characters than a float is sure to keep."""
    if len(text := str(number)) <= FLOAT_DIGITS and "E" not in text:
        return None
    digits = f"{number:f}"
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return digits if len(digits) > FLOAT_DIGITS else None


def _judged(known: _Known, codes: Indices) -> ColumnVerdicts:
    """Expand the verdicts on distinct cells to a column. `codes` says which verdict is each cell's."""
    rows = np.flatnonzero(known.is_odd.take(codes)) if known.is_odd.any() else np.empty(0, np.int64)
    distinct, places, counts = np.unique(codes[rows], return_inverse=True, return_counts=True)
    odd, faults = [known.verdicts[code] for code in distinct.tolist()], {}
    for rule in {fault.rule for verdict in odd for fault in verdict.faults}:
        of_rule = [next((fault for fault in verdict.faults if fault.rule == rule), None) for verdict in odd]
        has_it = np.array([fault is not None for fault in of_rule])[places]
        fixes = [fault and fault.suggestion for fault in of_rule]
        faults[rule] = Faults(
            rows[has_it],
            pa.array(fixes, pa.large_string()).take(places[has_it]) if any(fixes) else None,
            np.array([bool(fault and fault.is_sure) for fault in of_rule])[places[has_it]],
        )
    in_full = known.in_full.take(codes) if known.in_full.null_count < len(known.in_full) else None
    missing = sum(count for verdict, count in zip(odd, counts.tolist(), strict=True) if verdict.is_missing)
    lacking = sum(count for verdict, count in zip(odd, counts.tolist(), strict=True) if verdict.value is None)
    return ColumnVerdicts(
        lambda: pc.take(known.values, codes, boundscheck=False),
        faults,
        missing,
        lacking - missing,
        in_full if in_full is not None and in_full.null_count < len(codes) else None,
        (known.values, codes),
    )
