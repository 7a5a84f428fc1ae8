"""Records enter a store's index, or leave it.

What they add to a table is first partitioned by its keys and sorted, so each page is written once. In a new store, that
is a bulk load: every table is appended to, in order.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.entering_records import EnteringRecords
from erbench.algorithms.disk_index.similarity_index import Matches, SimilarTuples
from erbench.algorithms.disk_index.storage.sorted_table import Rows, in_key_order, run_starts
from erbench.algorithms.disk_index.storage.tiered_table import TieredTable
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import RankedIds, StoredBatch, StoredRecords
from erbench.algorithms.disk_index.union_find import StoredUnionFind, bucketed_ids
from erbench.core.digests import Digests, from_arrow, to_arrow
from erbench.core.kernels import Counts, Indices
from erbench.core.threads import on_all_cores, spans
from erbench.entities import spill
from erbench.entities.components import Components
from erbench.entities.spill import Bucketed, Spill
from erbench.features import Batch, Feature
from erbench.output.summary import COMMONEST_KEPT, LinkingValue
from erbench.rules import Rules

_COUNT, _FIRST, _TUPLE = 2, 3, 4
"""The words that follow the digest in a table of values."""


class _Shared(NamedTuple):
    records: int
    feature: int
    first: int
    digest: Digests


class _Prepared(NamedTuple):
    """All that a batch adds to the store, as a worker thread hands it over."""

    numbers: Counts
    ranked: RankedIds
    postings: list[Bucketed]
    cells_and_ids: tuple[list[bytes], Bucketed] | None


class _Distinct(NamedTuple):
    """Distinct tuples of the entering records, as sorted rows for a table of values, and their first positions."""

    rows: Rows
    firsts: Indices
    tuples: pa.Array | None


class RecordIndex:
    """A store's index under rules that are ready to run. An object is for one call that changes it, or for `matches`.

    For each feature, a table leads from a tuple's digest to the count of its records, the first one's number, and the
    tuple's number if the feature is not decisive.
    """

    def __init__(self, store: Store, rules: Rules, forest: StoredUnionFind) -> None:
        self._store, self._forest, self._records = store, forest, StoredRecords(store, rules)
        self._features = rules.all_features
        self._similar = {n: SimilarTuples(store, n, one) for n, one in enumerate(self._features) if not one.decisive}
        self._shared: list[_Shared] = []
        self.comparisons = 0

    def insert(self, new: Iterable[tuple[Indices, Batch]], most_pairs: int) -> list[LinkingValue]:
        """Store and index batches, each after its records' steps, and join them to all that they match.

        Returns the commonest values that they share. A repeated id is refused, and so is a feature with more than
        `most_pairs` candidate pairs.
        """
        self._index(self._records.numbered(new), most_pairs, is_new=True)
        commonest = sorted(self._shared, key=lambda value: (-value.records, value.feature, value.first))
        return list(map(self._describe, commonest[:COMMONEST_KEPT]))

    def matches(self, batch: Batch, most_pairs: int) -> Iterator[Matches]:
        """Yield, for each feature, the stored records that `insert` would join a batch's records to, each alone."""
        for number, feature in enumerate(self._features):
            values = feature.values(batch)
            known, stored = self._values(number).find(values.digests)
            if number in self._similar and len(values.rows) and self._similar[number].is_indexed:
                equal = known, stored[:, _TUPLE].astype(np.int64)
                yield self._similar[number].matches(batch, values, equal, most_pairs)
            else:
                at = known.astype(np.int32)
                yield Matches(values.rows[at], stored[:, _FIRST].astype(np.int64), at, at, values.tuples)

    def relink(self, stored: Iterable[StoredBatch]) -> None:
        """Index stored records, and join those that match each other. None may match a record in the index.

        They must be whole sets of the union-find, which stay whole.
        """
        self._index(stored, inf, is_new=False)

    def withdraw(self, stored: Iterable[Batch]) -> None:
        """Delete the tuples and keys of records. They must be whole entities, so that no other holds such a tuple."""
        spills = self._spills()
        for batch in stored:
            for feature, spilled in zip(self._features, spills, strict=True):
                digests = feature.values(batch).digests
                spilled.add(pa.record_batch({"digest": to_arrow(digests)}), digests[:, 0])
                self.comparisons += len(digests)
        for number, spilled in enumerate(spills):
            table, tuples = self._values(number), [np.empty(0, np.uint64)]
            for rows in spilled:
                if number in self._similar:
                    tuples.append(table.find(from_arrow(rows["digest"]))[1][:, _TUPLE])
                table.delete(from_arrow(rows["digest"]))
            if number in self._similar:
                self._similar[number].erase(np.unique(np.concatenate(tuples)).astype(np.int64))

    def _index(self, records: Iterable[StoredBatch], most_pairs: float, is_new: bool) -> None:
        entering = EnteringRecords(self._forest, self._records, self._store)
        ids, postings = Spill(self._store.scratch), self._spills()
        for prepared in on_all_cores(partial(self._prepared, is_new), _with_positions(records)):
            entering.enter(prepared.numbers, prepared.ranked)
            for posting_list, bucketed in zip(postings, prepared.postings, strict=True):
                posting_list.append(bucketed)
                self.comparisons += len(bucketed.rows)
            if prepared.cells_and_ids:
                self._records.extend(prepared.cells_and_ids[0])
                ids.append(prepared.cells_and_ids[1])
        if not len(entering.numbers):
            return
        self._forest.make_sets(ids)
        for span in () if is_new else spans(len(entering.numbers), spill.ROWS_AT_ONCE):
            entering.join_numbers(*self._forest.parents(entering.numbers[span]))
        for number, posting_list in enumerate(postings):
            join = partial(_join_equal_tuples, entering.components, entering.numbers, self._values(number).width)
            for distinct in posting_list.map(join):
                self._add_values(number, distinct, entering)
        for similar in self._similar.values():
            self.comparisons += similar.link(entering.join_numbers, self._find, most_pairs, with_old=is_new)
        entering.settle()

    def _prepared(self, is_new: bool, placed: tuple[int, StoredBatch]) -> _Prepared:
        start, stored = placed
        ranked, postings = self._records.ranked(stored), [_postings(f, stored.batch, start) for f in self._features]
        new = (self._records.encoded(stored), bucketed_ids(ranked.ids, stored.numbers)) if is_new else None
        return _Prepared(stored.numbers, ranked, postings, new)

    def _add_values(self, number: int, distinct: _Distinct, entering: EnteringRecords) -> None:
        """Count tuples into the feature's table, and note the stored records that have them too."""
        table, rows = self._values(number), distinct.rows
        known, stored = table.find(rows)
        entering.join_outside(distinct.firsts[known], stored[:, _FIRST].astype(np.int64))
        rows[known, _COUNT] += stored[:, _COUNT]
        self._shared += _commonest(number, rows)
        rows[known, _FIRST:] = stored[:, _FIRST:]
        if distinct.tuples is not None:
            new = np.delete(np.arange(len(rows)), known)
            new = new[np.argsort(distinct.firsts[new])]  # records that came together are often changed together
            added = np.ascontiguousarray(rows[new, :2]), distinct.tuples.take(new), rows[new, _FIRST].astype(np.int64)
            rows[new, _TUPLE] = self._similar[number].append(*added)
        table.put(rows)

    def _values(self, number: int) -> TieredTable:
        return self._store.table(f"values {number}", _TUPLE + (number in self._similar))

    def _spills(self) -> list[Spill]:
        return [Spill(self._store.scratch) for _ in self._features]

    def _find(self, number: int) -> Batch:
        return next(self._records.batches(np.array([number])))

    def _describe(self, value: _Shared) -> LinkingValue:
        feature = self._features[value.feature]
        return LinkingValue(feature.name, feature.describe(self._find(value.first), value.digest), value.records)


def _with_positions(records: Iterable[StoredBatch]) -> Iterator[tuple[int, StoredBatch]]:
    start = 0
    for stored in records:
        yield start, stored
        start += len(stored.batch)


def _postings(feature: Feature, batch: Batch, start: int) -> Bucketed:
    rows, digests, tuples = feature.values(batch)
    columns = {"digest": to_arrow(digests), "position": (rows + np.int64(start)).astype(np.int32)}
    return Bucketed.of(pa.record_batch(columns if feature.decisive else columns | {"tuple": tuples}), digests[:, 0])


def _join_equal_tuples(components: Components, numbers: Counts, width: int, postings: pa.RecordBatch) -> _Distinct:
    """Join the records of each tuple to the first of them, and count them. Any thread may call it."""
    digests, positions = from_arrow(postings["digest"]), postings["position"].to_numpy()
    digests, order = in_key_order(digests)
    starts = run_starts(digests)
    counts, earliest = np.diff(starts, append=len(order)), np.minimum.reduceat(order, starts)
    firsts, rows = positions.take(earliest), np.empty((len(starts), width), np.uint64)
    components.join(positions.take(order), np.repeat(firsts, counts))
    rows[:, :2], rows[:, _COUNT], rows[:, _FIRST] = digests.take(starts, axis=0), counts, numbers.take(firsts)
    return _Distinct(rows, firsts, postings["tuple"].take(earliest) if width > _TUPLE else None)


def _commonest(feature: int, rows: Rows) -> list[_Shared]:
    counts = rows[:, _COUNT].astype(np.int64)
    least = np.partition(counts, -COMMONEST_KEPT)[-COMMONEST_KEPT] if len(counts) > COMMONEST_KEPT else 0
    at = np.flatnonzero(counts >= max(least, 2))
    best = rows[at[np.lexsort((rows[at, _FIRST], -counts[at]))[:COMMONEST_KEPT]]]
    return [_Shared(int(row[_COUNT]), feature, int(row[_FIRST]), row[:2].copy()) for row in best]
