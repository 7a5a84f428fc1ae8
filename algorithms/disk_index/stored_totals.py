"""What a store has counted of its cells, which settles how its dates and numbers are read."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.core.digests import from_arrow, to_arrow
from erbench.entities.spill import Spill
from erbench.errors import InputError
from erbench.features import Batch, Totals, Values
from erbench.features.conditions.cell_kinds import CountingKinds, column_label
from erbench.features.conditions.date import Date
from erbench.features.conditions.distances.distance import Distance
from erbench.features.conjunction import conditions_of
from erbench.rules import Rules


class _Misreading(NamedTuple):
    column: str
    is_open: bool
    """Whether its cells could not be read at all, rather than as other values."""


class StoredTotals:
    """The totals of a store's counting features, for rules that have not been given any.

    They are those of the records that it holds, with one exception. If those could not be read by themselves, as when
    the only date that settled the order of day and month is gone, removed records go on counting until they can.
    """

    def __init__(self, store: Store, rules: Rules) -> None:
        self._store, self._rules = store, rules
        self._tables = [store.chunks(f"totals {number}") for number in range(len(rules.counting))]
        records = store.facts.get("records", 0)
        self._in_force = [_as_totals(records, list(table)[:1]) for table in self._tables]
        self._removed = [_as_totals(0, list(table)[1:]) for table in self._tables]
        if store.old:  # it may have had other kinds of cells
            self._in_force = _sums(self._counted(StoredRecords(store, rules).batches(None)), self._removed)
        self.before = rules.given(self._in_force) if records else None
        """The rules by which the stored records were indexed, if any were."""

    def discount(self, batches: Iterable[Batch]) -> None:
        """Note records that leave the store."""
        self._removed = _sums(self._removed, self._counted(batches))

    def settle(self, batches: Iterable[Batch]) -> tuple[Rules, bool]:
        """Count new records, once the others have left, and store the totals, unless the store is only being read.

        Returns the rules, ready to run, and whether they read the stored cells otherwise than `before`. If the new
        cells are the cause of that, it raises `InputError`.
        """
        with_removed = _sums(self._in_force, self._counted(batches))
        totals = _sums(with_removed, self._removed, -1)
        rules, removed = self._rules.given(totals), [_as_totals(0, [])] * len(totals)
        misread = list(self._misread(rules))
        if misread:
            lenient = self._rules.given(with_removed)
            if fault := next(self._misread(lenient), None):
                raise InputError(
                    f"{fault.column}: the new dates or numbers would change how those in the store are read. Nothing "
                    "was added. Write them as those are, or if only their order of day and month or their decimal mark "
                    "differs, give the file a source of its own with --source."
                )
            if any(reading.is_open for reading in misread):
                rules, totals, removed, misread = lenient, with_removed, self._removed, []
        for table, *both in () if self._store.is_read_only else zip(self._tables, totals, removed, strict=True):
            for number, counted in enumerate(both):
                table.put(number, _as_rows(counted))
        return rules, bool(misread)

    def _counted(self, batches: Iterable[Batch]) -> list[Totals]:
        """Count on disk, and keep the totals that are worth it."""
        features, records = self._rules.counting, 0
        spills = [Spill(self._store.scratch) for _ in features]
        for batch in batches if features else ():
            records += len(batch)
            for feature, spill in zip(features, spills, strict=True):
                totals = Totals.summing(len(batch), [feature.count(batch)])
                spill.add(_as_rows(totals), totals.items[:, 0])
        counted = []
        for feature, spill in zip(features, spills, strict=True):
            parts = (_as_totals(records, [rows]) for rows in spill)
            kept = [part.only(self._rules.worth_keeping(feature, part)) for part in parts]
            counted.append(Totals.joining(records, kept))
        return counted

    def _misread(self, after: Rules) -> Iterator[_Misreading]:
        """Stored records are read only where the totals may have changed how, which is seldom."""
        if not self.before:
            return
        both = ([c for f in rules.all_features for c in conditions_of(f) or ()] for rules in (self.before, after))
        for (old, new), source in product(zip(*both, strict=True), self._store.facts["sources"]):
            if not (isinstance(old, CountingKinds) and isinstance(new, CountingKinds)):
                continue
            changed = [field for field in old.pool if old.reading(field, source) != new.reading(field, source)]
            if not changed and not self._has_become_unreadable(old, new, source):
                continue
            for batch in StoredRecords(self._store, after).batches(None):
                if batch.source == source and _has_changed(_values(old, batch), now := _values(new, batch)):
                    yield _Misreading(column_label((changed or old.pool)[0], source), now is None)

    def _has_become_unreadable(self, old: CountingKinds, new: CountingKinds, source: str) -> bool:
        """A column with no readable cell is refused at its first cell, so any text shows whether it would be."""
        if not isinstance(new, Date | Distance):
            return False
        for field in new.pool:
            if (old.seen(field, source) > new.seen(field, source)).any():
                cells = dict.fromkeys(new.columns, pa.array([None], pa.large_string()))
                cells |= {part.column: pa.array(["unreadable"], pa.large_string()) for part in field.parts}
                if _values(new, Batch(pa.record_batch(cells), source, self._rules.markers)) is None:
                    return True
        return False


def _values(condition: CountingKinds, batch: Batch) -> Values | None:
    try:
        return condition.values(batch)
    except InputError:  # what was settled is now open
        return None


def _has_changed(was: Values | None, now: Values | None) -> bool:
    if was is None or now is None:  # only a store of an earlier format can hold cells that were open
        return was is not None
    return not (np.array_equal(was.rows, now.rows) and np.array_equal(was.digests, now.digests))


def _sums(ones: list[Totals], others: list[Totals], sign: int = 1) -> list[Totals]:
    return [
        Totals.adding(a.records + sign * b.records, np.vstack([a.items, b.items]), np.append(a.counts, sign * b.counts))
        for a, b in zip(ones, others, strict=True)
    ]


def _as_rows(totals: Totals) -> pa.RecordBatch:
    return pa.record_batch({"item": to_arrow(totals.items), "count": totals.counts})


def _as_totals(records: int, parts: list[pa.RecordBatch]) -> Totals:
    subtotals = Totals.joining(records, [(from_arrow(rows["item"]), rows["count"].to_numpy()) for rows in parts])
    return Totals.adding(records, subtotals.items, subtotals.counts)
