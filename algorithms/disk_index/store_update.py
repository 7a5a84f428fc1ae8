"""One step of a store: records come, go, or both.

A union-find cannot split a set. So an entity that loses a record leaves the index whole, and its other records enter
it again. They matched nothing outside it, and are compared only with each other.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from erbench.algorithms.disk_index.change_list import changes_since, log_changes
from erbench.algorithms.disk_index.record_index import RecordIndex
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import Records, StoredRecords
from erbench.algorithms.disk_index.stored_totals import StoredTotals
from erbench.algorithms.disk_index.union_find import StoredUnionFind, ids_of, nodes_of
from erbench.core.kernels import Counts
from erbench.errors import InputError, RepeatedIdError
from erbench.features import Batch
from erbench.output.summary import LinkingValue
from erbench.rules import Rules
from erbench.source import Source, TableReport

_NO_NODES = pl.Series("node", [], pl.String)


class StoreUpdate:
    """One call of `add` or `remove`, which the caller then commits. Both return the list of changes."""

    def __init__(self, store: Store, rules: Rules) -> None:
        self._store, self._totals = store, StoredTotals(store, rules)
        self._step = store.facts["adds"] = store.facts.get("adds", 0) + 1
        self._forest, self._records = StoredUnionFind(store, self._step), StoredRecords(store, rules)
        self._separated = pl.DataFrame({"node": _NO_NODES, "root": _NO_NODES})
        """The records whose entities were taken apart, each with the root that it had."""
        self.rules = rules
        """Afterwards they have their totals."""
        self.erased = 0
        """How many records were removed or replaced."""
        self.linking_values: list[LinkingValue] = []
        """The commonest shared values, among those that the new records have."""
        self.readings: list[TableReport] = []
        self.comparisons = 0

    def add(self, source: Source, most_pairs: int, replace: bool = False) -> pl.DataFrame:
        """Add a source's records, and join them to those that they match.

        With `replace`, each takes the place of the stored record with its id. Otherwise such an id is refused, as is a
        feature with more than `most_pairs` candidate pairs.
        """
        known = [pl.Series([], dtype=pl.Int64)]
        for batch in source.stream([]) if replace else ():
            known.append(self._forest.numbers(pl.Series(self._records.ids(batch))).drop_nulls())
        gone = self._make_way(np.unique(pl.concat(known)), source.stream([]))
        names = gone.filter(gone.is_in(self._separated["root"].implode()))
        index = RecordIndex(self._store, self.rules, self._forest)
        try:
            self.linking_values = index.insert(self._new_records(source, names), most_pairs)
        except RepeatedIdError:
            source.census()  # names the lines, if both are in one input
            raise
        self.comparisons += index.comparisons
        return self._finish(removed=_NO_NODES)

    def remove(self, ids: pl.Series) -> pl.DataFrame:
        """Remove the records with these ids. If the store lacks any, it raises `InputError`."""
        numbers = self._forest.numbers(ids)
        if len(unknown := ids.filter(numbers.is_null()).unique(maintain_order=True)):
            more = f", nor {len(unknown) - 1:,} more of those given" * (len(unknown) > 1)
            form = " Its ids are written source:id." * self._store.facts["by_source"]
            raise InputError(f"{self._store.folder}: it has no record {unknown[0]!r}{more}. Nothing was removed.{form}")
        return self._finish(removed=self._make_way(np.unique(numbers), iter(())))

    def _make_way(self, numbers: Counts, coming: Iterator[Batch]) -> pl.Series:
        """Erase some records, count the coming ones, and leave the rest resolved. Returns the erased nodes."""
        gone, self.erased = _nodes(self._records.at(numbers)), len(numbers)
        touched = self._forest.members(gone)
        self._separate(touched)
        if self._store.is_indexed:
            self._totals.discount(_batches(self._records.at(numbers)))
        else:
            coming = chain(_batches(self._records), coming)
        self._forest.forget(gone)
        self._records.erase(numbers)
        self.rules, is_read_otherwise = self._totals.settle(coming)
        if is_read_otherwise:
            self._separate(None)
        index = RecordIndex(self._store, self.rules, self._forest)
        index.relink(self._stored(touched if self._store.is_indexed and not is_read_otherwise else None))
        self.comparisons += index.comparisons
        return gone

    def _separate(self, numbers: Counts | None) -> None:
        """Take whole entities out of the index, and make each of their records one of its own."""
        if not len(nodes := _nodes(self._stored(numbers))):
            return
        self._separated = pl.concat([self._separated, pl.DataFrame({"node": nodes, "root": self._forest.roots(nodes)})])
        self._forest.separate(nodes)
        if self._totals.before:
            index = RecordIndex(self._store, self._totals.before, self._forest)
            index.withdraw(_batches(self._stored(numbers)))
            self.comparisons += index.comparisons

    def _stored(self, numbers: Counts | None) -> Records:
        return iter(self._records) if numbers is None else self._records.at(numbers)

    def _new_records(self, source: Source, names: pl.Series) -> Records:
        """A record that replaces one which named an entity keeps its node, and so the entity keeps its name."""
        for batch in source.stream(self.readings):
            nodes = nodes_of(self._records.ids(batch), self._step)
            yield ids_of(nodes).replace_strict(ids_of(names), names, default=nodes) if len(names) else nodes, batch

    def _finish(self, removed: pl.Series) -> pl.DataFrame:
        facts = self._store.facts
        facts["records"] = facts.get("records", 0) + sum(reading.records for reading in self.readings) - self.erased
        facts["entities"] = facts.get("entities", 0) + self._forest.growth
        facts["sources"] = list(dict.fromkeys([*facts.get("sources", ()), *(r.source for r in self.readings)]))
        absorbed = pl.concat([_NO_NODES, *self._forest.absorbed])
        before = pl.concat([self._separated, pl.DataFrame({"node": absorbed, "root": absorbed})])
        changes = changes_since(before.unique("node", keep="first"), removed, self._forest)
        log_changes(self._store, changes.with_columns(step=pl.lit(self._step, pl.Int64)))
        return changes


def _nodes(records: Records) -> pl.Series:
    return pl.concat([_NO_NODES, *(nodes for nodes, _ in records)])


def _batches(records: Records | StoredRecords) -> Iterator[Batch]:
    return (batch for _, batch in records)
