"""The element level, on a column of a batch.

Where values repeat, each distinct one is judged once. Where they do not, compiled tests clear the cells that are
surely sound, and only the rest are judged.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.cell_checks import CellVerdict, Element
from erbench.cleaning.checks.fast_paths import FastPath
from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Counts, Flags, Indices
from erbench.entities.lookup import Lookup

TYPES = {
    "text": pa.large_string(),
    "number": pa.float64(),
    "integer": pa.float64(),
    "date": pa.date32(),
    "boolean": pa.bool_(),
}
_REMEMBERED = 100_000
_PROBE = 512


class Faults(NamedTuple):
    rows: Counts
    suggestions: pa.LargeStringArray | None = None


class Judged(NamedTuple):
    values: Callable[[], pa.Array]
    """Typed. Made only when a rule needs them."""
    faults: dict[str, Faults]
    missing: int
    unreadable: int
    coded: tuple[pa.Array, Indices] | None = None
    """The same values, as distinct ones and each cell's number among them."""


class _Known(NamedTuple):
    """The cells that were judged before. It is replaced and never changed, so threads can share it."""

    cells: Lookup
    verdicts: list[CellVerdict]
    values: pa.Array
    is_odd: Flags
    """Whether a verdict has a fault, or no value."""


class Column:
    def __init__(self, element: Element) -> None:
        self.element, self._screen = element, FastPath(element)
        self._known = self._nothing = self._with([], np.empty((0, 2), np.uint64))
        self._is_varied: bool | None = None

    def __reduce__(self) -> Any:
        return Column, (self.element,)

    def judged(self, cells: pa.LargeStringArray) -> Judged:
        if self._is_varied is None and len(cells) >= _PROBE:
            self._is_varied = len(cells[: 40 * _PROBE].unique()) > min(len(cells), 40 * _PROBE) // 4
        if not self._is_varied or (screened := self._screen(cells)) is None:
            return self._by_distinct(cells)
        is_sound, values = screened
        rows = np.flatnonzero(~is_sound)
        rest = self._by_distinct(cells.take(rows))

        def mended() -> pa.Array:
            if not len(rows) or (values is cells and rest.values().equals(cells.take(rows))):
                return values
            return pc.replace_with_mask(values, ~is_sound, rest.values())

        return rest._replace(
            values=mended,
            coded=None,
            faults={rule: own._replace(rows=rows[own.rows]) for rule, own in rest.faults.items()},
        )

    def from_verdicts(self, verdicts: list[CellVerdict]) -> Judged:
        """One for each cell."""
        return _judged(self._with(verdicts, np.empty((0, 2), np.uint64)), np.arange(len(verdicts), dtype=np.int32))

    def _by_distinct(self, cells: pa.LargeStringArray) -> Judged:
        known = self._known if len(self._known.verdicts) < _REMEMBERED else self._nothing
        cells = cells.fill_null("") if cells.null_count else cells
        codes = known.cells.positions_of_texts(cells)
        if len(new := np.flatnonzero(codes < 0)):
            coded = cells.take(new).dictionary_encode()
            codes[new] = len(known.verdicts) + coded.indices.to_numpy()
            verdicts = list(map(self.element.with_sound_suggestions, coded.dictionary.to_pylist()))
            more = self._with(verdicts, digest_texts(coded.dictionary))
            known = self._known = _Known(
                Lookup(np.concatenate([known.cells.digests, more.cells.digests])),
                known.verdicts + verdicts,
                pa.concat_arrays([known.values, more.values]),
                np.concatenate([known.is_odd, more.is_odd]),
            )
        return _judged(known, codes)

    def _with(self, verdicts: list[CellVerdict], digests: Digests) -> _Known:
        values = pa.array([one.value for one in verdicts], TYPES[self.element.kind])
        return _Known(
            Lookup(digests),
            verdicts,
            values,
            np.array([bool(one.faults) or one.value is None for one in verdicts], np.bool_),
        )


def _judged(known: _Known, codes: Indices) -> Judged:
    """`codes` says which verdict is each cell's."""
    rows = np.flatnonzero(known.is_odd.take(codes)) if known.is_odd.any() else np.empty(0, np.int64)
    distinct, places, counts = np.unique(codes[rows], return_inverse=True, return_counts=True)
    odd, faults = [known.verdicts[code] for code in distinct.tolist()], {}
    for rule in {rule for verdict in odd for rule, _ in verdict.faults}:
        own = [dict(verdict.faults) for verdict in odd]
        has_it, fixes = np.array([rule in one for one in own])[places], [one.get(rule) for one in own]
        faults[rule] = Faults(
            rows[has_it], pa.array(fixes, pa.large_string()).take(places[has_it]) if any(fixes) else None
        )
    missing = sum(count for verdict, count in zip(odd, counts.tolist(), strict=True) if verdict.is_missing)
    lacking = sum(count for verdict, count in zip(odd, counts.tolist(), strict=True) if verdict.value is None)
    return Judged(
        lambda: pc.take(known.values, codes, boundscheck=False),
        faults,
        missing,
        lacking - missing,
        (known.values, codes),
    )
