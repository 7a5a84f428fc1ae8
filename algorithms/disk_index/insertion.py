"""New records join a store.

What they add to a table is first partitioned by its keys, so each page is changed once. Batch by batch, every key
would cost a page of its own as soon as the table had more pages than a batch has keys.
"""

from contextlib import ExitStack
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.migration import drop_outdated_index, refuse_other_readings
from erbench.algorithms.disk_index.similarity_index import SimilarTuples
from erbench.algorithms.disk_index.spill import Spill, spilling
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.union_find import StoredUnionFind, ids_of, keys_of
from erbench.core.digests import Digests, from_arrow, to_arrow
from erbench.entities.blocks import first_equal
from erbench.errors import RepeatedIdError
from erbench.features import Batch, Totals
from erbench.output.summary import COMMONEST_KEPT, LinkingValue
from erbench.rules import Rules
from erbench.source import Source, TableReport
from erbench.tables.cells import from_polars

_COUNT_WIDTH = 12


class _Shared(NamedTuple):
    records: int
    feature: int
    digest: Digests
    node: str
    chunk: int


class Insertion:
    """The addition of one source's records to a store, which `run` carries out.

    For each feature, a table leads from a tuple's digest to the number of its records and the first one's node.
    """

    def __init__(self, store: Store, rules: Rules, source: Source) -> None:
        self._store, self._source = store, source
        self._add = store.facts["adds"] = store.facts.get("adds", 0) + 1
        self._is_migrating = drop_outdated_index(store, rules)
        before = rules.given(self._stored_totals(rules, 0)) if store.facts.get("records") else None
        self.rules = rules.given(self._totals(rules))
        if before and not self._is_migrating:
            refuse_other_readings(store, before, self.rules)
        self._forest, self._records = StoredUnionFind(store, self._add), StoredRecords(store, self.rules)
        features = enumerate(self.rules.all_features)
        self._similar = {n: SimilarTuples(store, n, feature) for n, feature in features if not feature.decisive}
        self._shared: list[_Shared] = []
        self.linking_values: list[LinkingValue] = []
        """The commonest shared values, among those that the new records have."""
        self.readings: list[TableReport] = []
        self.comparisons = 0

    def run(self, most_pairs: int) -> pl.DataFrame:
        """Add the records and join them to those that they match, without committing.

        Returns the merges of earlier entities: each `entity` that is gone, and the one that it went `into`. A repeated
        id is refused, and so is a feature with more than `most_pairs` candidate pairs.
        """
        try:
            self._join_equal_tuples()
        except RepeatedIdError:
            self._source.census()  # names the lines, if both are in one input
            raise
        for similar in self._similar.values():
            self.comparisons += similar.link(self._forest, self._records, most_pairs)
        self.linking_values = list(
            map(self._describe, nlargest(COMMONEST_KEPT, self._shared, lambda value: value.records))
        )

        facts, added = self._store.facts, sum(reading.records for reading in self.readings)
        facts["records"] = facts.get("records", 0) + added
        facts["entities"] = facts.get("entities", 0) + added - self._forest.merges
        facts["sources"] = list(dict.fromkeys([*facts.get("sources", ()), *(r.source for r in self.readings)]))
        gone = pl.concat([pl.Series("node", [], pl.String), *self._forest.absorbed]).sort()
        merges = pl.DataFrame({"entity": ids_of(gone), "into": ids_of(self._forest.roots(gone))})
        for rows in merges.select(pl.lit(self._add, pl.Int64).alias("add"), pl.all()).to_arrow().to_batches():
            self._store.chunks("merges").append(rows)
        return merges

    def _join_equal_tuples(self) -> None:
        with ExitStack() as stack:
            nodes, edges, *values = (
                stack.enter_context(spilling(self._store.folder)) for _ in range(2 + len(self.rules.all_features))
            )
            for chunk, (own, batch) in enumerate(self._records if self._is_migrating else ()):
                self._partition(batch, own, chunk, values)
            for batch in self._source.stream(self.readings):
                own, chunk = self._records.append(batch, self._add)
                nodes.add(pa.table({"node": from_polars(own)}), keys_of(own)[:, 0])
                self._partition(batch, own, chunk, values)
            for rows in nodes:
                self._forest.make_sets(pl.Series(rows["node"]))
            for number, spill in enumerate(values):
                for rows in spill:
                    later = self._add_values(number, rows)
                    # It is mostly the later record whose parent changes.
                    edges.add(later.to_arrow(), keys_of(later["node"])[:, 0])
            for rows in edges:
                self._forest.join(pl.Series("node", rows["node"]), pl.Series("node", rows["first"]))

    def _partition(self, batch: Batch, nodes: pl.Series, chunk: int, values: list[Spill]) -> None:
        texts = from_polars(nodes)
        for feature, spill in zip(self.rules.all_features, values, strict=True):
            rows, digests, tuples = feature.values(batch)
            self.comparisons += len(rows)
            postings = {"digest": to_arrow(digests), "node": texts.take(rows), "chunk": np.full(len(rows), chunk, "i4")}
            spill.add(pa.table(postings if feature.decisive else postings | {"tuple": tuples}), digests[:, 0])

    def _add_values(self, number: int, rows: pa.RecordBatch) -> pl.DataFrame:
        """Count tuples into the table. Returns each `node` whose tuple was seen before, with its `first` node."""
        table, nodes = self._store.texts(f"values {number}"), pl.Series(rows["node"])
        digests = from_arrow(rows["digest"])
        distinct, places, counts = np.unique(first_equal(digests), return_inverse=True, return_counts=True)
        digests = digests[distinct]
        stored = pl.Series(table.get(digests))
        firsts = stored.str.slice(_COUNT_WIDTH).fill_null(nodes.gather(distinct))
        totals = stored.str.head(_COUNT_WIDTH).cast(pl.Int64).fill_null(0) + pl.Series(counts)
        table.put(digests, from_polars(totals.cast(pl.String).str.zfill(_COUNT_WIDTH) + firsts))
        if number in self._similar:
            new = stored.is_null().to_numpy()
            self._similar[number].append(digests[new], rows["tuple"].take(distinct[new]), firsts.filter(new))
        for at in totals.arg_sort(descending=True).head(COMMONEST_KEPT):
            if totals[at] > 1:
                row = int(distinct[at])
                self._shared.append(
                    _Shared(totals[at], number, digests[at].copy(), nodes[row], rows["chunk"][row].as_py())
                )
        return pl.DataFrame({"node": nodes, "first": firsts.gather(places)}).filter(pl.col("node") != pl.col("first"))

    def _describe(self, value: _Shared) -> LinkingValue:
        feature, record = self.rules.all_features[value.feature], self._records.find(value.node, value.chunk)
        return LinkingValue(feature.name, feature.describe(record, value.digest), value.records)

    def _totals(self, rules: Rules) -> list[Totals]:
        """Count, on disk, the totals that features need. Those worth keeping are added to the store's."""
        readings: list[TableReport] = []
        stored = (batch for _, batch in StoredRecords(self._store, rules)) if self._is_migrating else ()
        with ExitStack() as stack:
            spills = [stack.enter_context(spilling(self._store.folder)) for _ in rules.counting]
            for batch in chain(stored, self._source.stream(readings)) if spills else ():
                for feature, spill in zip(rules.counting, spills, strict=True):
                    own = Totals.summing(len(batch), [feature.count(batch)])
                    spill.add(_as_rows(own), own.items[:, 0])
            records = sum(reading.records for reading in readings)
            for number, (feature, spill) in enumerate(zip(rules.counting, spills, strict=True)):
                chunks = self._store.chunks(f"totals {number}")
                for rows in spill:
                    totals = _as_totals(records, [rows])
                    kept = Totals(records, *totals.only(feature.worth_keeping(totals)))
                    for piece in _as_rows(kept).to_batches():
                        chunks.append(piece)
        return self._stored_totals(rules, records)

    def _stored_totals(self, rules: Rules, new_records: int) -> list[Totals]:
        records, tables = self._store.facts.get("records", 0) + new_records, range(len(rules.counting))
        return [_as_totals(records, list(self._store.chunks(f"totals {number}").since())) for number in tables]


def _as_rows(totals: Totals) -> pa.Table:
    return pa.table({"item": to_arrow(totals.items), "count": totals.counts})


def _as_totals(records: int, parts: list[pa.RecordBatch]) -> Totals:
    subtotals = Totals.joining(records, [(from_arrow(rows["item"]), rows["count"].to_numpy()) for rows in parts])
    return Totals.adding(records, subtotals.items, subtotals.counts)
