"""Records enter a store's index, or leave it.

What they add to a table is first partitioned by its keys, so each page is changed once. Batch by batch, every key
would cost a page of its own as soon as the table had more pages than a batch has keys.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from heapq import nlargest
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.similarity_index import SimilarTuples
from erbench.algorithms.disk_index.spill import Spill, spilling
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import Records, StoredRecords
from erbench.algorithms.disk_index.union_find import StoredUnionFind, ids_of, keys_of
from erbench.core.digests import Digests, from_arrow, to_arrow
from erbench.entities.blocks import first_equal
from erbench.features import Batch
from erbench.output.summary import COMMONEST_KEPT, LinkingValue
from erbench.rules import Rules
from erbench.tables.cells import from_polars

_WIDTH = 12


class _Shared(NamedTuple):
    records: int
    feature: int
    digest: Digests
    node: str


class RecordIndex:
    """A store's index under rules that are ready to run. An object is for one call of `insert`, `relink` or `withdraw`.

    For each feature, a table leads from a tuple's digest to a text: the count of its records, the first one's node,
    and the tuple's number if the feature is not decisive.
    """

    def __init__(self, store: Store, rules: Rules, forest: StoredUnionFind) -> None:
        self._store, self._forest, self._records = store, forest, StoredRecords(store, rules)
        self._features = rules.all_features
        self._similar = {n: SimilarTuples(store, n, one) for n, one in enumerate(self._features) if not one.decisive}
        self._shared: list[_Shared] = []
        self.comparisons = 0

    def insert(self, new: Records, most_pairs: int) -> list[LinkingValue]:
        """Store and index records, and join them to all that they match. Returns the commonest values that they share.

        A repeated id is refused, and so is a feature with more than `most_pairs` candidate pairs.
        """
        self._join_equal_tuples(self._stored(new))
        self._join_similar_tuples(most_pairs, with_old=True)
        return list(map(self._describe, nlargest(COMMONEST_KEPT, self._shared, lambda value: value.records)))

    def relink(self, stored: Records) -> None:
        """Index stored records, and join those that match each other. None may match a record in the index."""
        self._join_equal_tuples(stored)
        self._join_similar_tuples(inf, with_old=False)

    def withdraw(self, stored: Iterable[Batch]) -> None:
        """Delete the tuples and keys of records. They must be whole entities, so that no other holds such a tuple."""
        numbers = {feature: [np.empty(0, np.int64)] for feature in self._similar}
        for batch in stored:
            for number, feature in enumerate(self._features):
                table, digests = self._store.texts(f"values {number}"), feature.values(batch).digests
                self.comparisons += len(digests)
                if number in numbers:
                    entries = pl.Series(table.get(digests)).drop_nulls()
                    numbers[number].append(entries.str.tail(_WIDTH).cast(pl.Int64).to_numpy())
                table.delete(digests)
        for number, similar in self._similar.items():
            similar.erase(np.unique(np.concatenate(numbers[number])))

    def _stored(self, new: Records) -> Records:
        """Pass the records on while storing them. When they end, each is a set of the union-find."""
        with spilling(self._store.folder) as sets:
            for nodes, batch in new:
                numbers = self._records.append(nodes, batch)
                sets.add(pa.table({"node": from_polars(nodes), "number": numbers}), keys_of(nodes)[:, 0])
                yield nodes, batch
            for rows in sets:
                self._forest.make_sets(pl.Series(rows["node"]), pl.Series(rows["number"]))

    def _join_equal_tuples(self, records: Records) -> None:
        with ExitStack() as stack:
            edges, *values = (stack.enter_context(spilling(self._store.folder)) for _ in range(1 + len(self._features)))
            for nodes, batch in records:
                self._partition(batch, nodes, values)
            for number, spill in enumerate(values):
                for rows in spill:
                    later = self._add_values(number, rows)
                    # It is mostly the later record whose parent changes.
                    edges.add(later.to_arrow(), keys_of(later["node"])[:, 0])
            for rows in edges:
                self._forest.join(pl.Series("node", rows["node"]), pl.Series("node", rows["first"]))

    def _join_similar_tuples(self, most_pairs: float, with_old: bool) -> None:
        for similar in self._similar.values():
            self.comparisons += similar.link(self._forest, self._find, most_pairs, with_old)

    def _partition(self, batch: Batch, nodes: pl.Series, values: list[Spill]) -> None:
        texts = from_polars(nodes)
        for feature, spill in zip(self._features, values, strict=True):
            rows, digests, tuples = feature.values(batch)
            self.comparisons += len(rows)
            postings = {"digest": to_arrow(digests), "node": texts.take(rows)}
            spill.add(pa.table(postings if feature.decisive else postings | {"tuple": tuples}), digests[:, 0])

    def _add_values(self, number: int, rows: pa.RecordBatch) -> pl.DataFrame:
        """Count tuples into the table. Returns each `node` whose tuple was seen before, with its `first` node."""
        table, nodes = self._store.texts(f"values {number}"), pl.Series(rows["node"])
        digests = from_arrow(rows["digest"])
        distinct, places, counts = np.unique(first_equal(digests), return_inverse=True, return_counts=True)
        digests = digests[distinct]
        stored = pl.Series(table.get(digests))
        totals = stored.str.head(_WIDTH).cast(pl.Int64).fill_null(0) + pl.Series(counts)
        firsts = rests = stored.str.slice(_WIDTH).fill_null(nodes.gather(distinct))
        if number in self._similar:
            new = np.flatnonzero(stored.is_null())
            own = firsts.gather(new)
            numbers = self._similar[number].append(digests[new], rows["tuple"].take(distinct[new]), own)
            rests = rests.scatter(new, own + _padded(pl.Series(numbers)))
            firsts = rests.str.head(-_WIDTH)
        table.put(digests, from_polars(_padded(totals) + rests))
        for at in totals.arg_sort(descending=True).head(COMMONEST_KEPT):
            if totals[at] > 1:
                self._shared.append(_Shared(totals[at], number, digests[at].copy(), nodes[int(distinct[at])]))
        return pl.DataFrame({"node": nodes, "first": firsts.gather(places)}).filter(pl.col("node") != pl.col("first"))

    def _find(self, node: str) -> Batch:
        return next(self._records.at(self._forest.numbers(ids_of(pl.Series([node]))).to_numpy()))[1]

    def _describe(self, value: _Shared) -> LinkingValue:
        feature = self._features[value.feature]
        return LinkingValue(feature.name, feature.describe(self._find(value.node), value.digest), value.records)


def _padded(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.zfill(_WIDTH)
