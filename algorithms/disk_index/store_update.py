"""One step of a store: records come, go, or both.

A union-find cannot split a set. So an entity that loses a record leaves the index whole, and its other records enter
it again. They matched nothing outside it, and are compared only with each other.

Where the rules cluster the closure's components again, or there are overrides, all that holds for the components. The
entities then have a union-find of their own, and are made anew from the components that the step has touched.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.change_list import changes_since, log_changes
from erbench.algorithms.disk_index.record_index import RecordIndex
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_overrides import (
    entities_within,
    numbers_of,
    save_overrides,
    stored_overrides,
    whole_components,
)
from erbench.algorithms.disk_index.stored_records import RankedIds, StoredRecords, steps_of
from erbench.algorithms.disk_index.stored_totals import StoredTotals
from erbench.algorithms.disk_index.union_find import StoredUnionFind, entity_forest
from erbench.core.kernels import Counts, Flags, Indices
from erbench.errors import RepeatedIdError
from erbench.features import Batch
from erbench.features.overrides import passed_over_notes
from erbench.output.summary import LinkingValue
from erbench.rules import Rules
from erbench.source import Source, TableReport
from erbench.splitting.match_graph import shares_of
from erbench.tables.cells import from_polars

_NO_NUMBERS = np.empty(0, np.int64)


class StoreUpdate:
    """One call of `add`, `rebuild` or `remove`, which the caller then commits. Each returns the list of changes."""

    def __init__(
        self, store: Store, rules: Rules, overrides: pl.DataFrame | None = None, is_closure: bool = False
    ) -> None:
        """The step also brings any `overrides`.

        With `is_closure`, the store gets the components as entities, and parting them is left to the caller.
        """
        self._store, self._totals = store, StoredTotals(store, rules)
        self._step = store.facts["adds"] = store.facts.get("adds", 0) + 1
        self._records, self._source_sizes = StoredRecords(store, rules), Counter[str](store.facts.get("sources", {}))
        self._forest = StoredUnionFind(store, self._records)
        self._named = self._forest
        """The union-find whose roots name the entities."""
        self._first_new, self._left = self._records.end, [_NO_NUMBERS]
        """The first number of this step's records, and the earlier records whose components it has taken apart."""
        if overrides is not None and len(overrides):
            save_overrides(store, overrides)
        self._new_overrides, self._overrides = overrides, stored_overrides(store)
        if (rules.clusters_again or len(self._overrides)) and not is_closure:
            were_components, store.facts["clusters_again"] = not store.facts.get("clusters_again"), True
            self._named = entity_forest(store, self._records)
            if were_components:
                self._named.attach(self._forest.all_parents())
                self._named.growth, self._named.absorbed = 0, []
        self._separated = _in_entities(self._records, _NO_NUMBERS, _NO_NUMBERS)
        """The records whose entities were taken apart, each with the entity that it had."""
        self.rules = rules
        """Afterwards they have their totals."""
        self.erased = 0
        """How many records were removed or replaced."""
        self.linking_values: list[LinkingValue] = []
        """The commonest shared values, among those that the new records have."""
        self.readings: list[TableReport] = []
        self.comparisons = 0
        self.notes: list[str] = []
        """For the summary: how many of the step's overrides name an absent id."""

    def add(self, source: Source, most_pairs: int, replace: bool = False) -> pl.DataFrame:
        """Add a source's records, and join them to those that they match.

        With `replace`, each takes the place of the stored record with its id. Otherwise such an id is refused, as is a
        feature with more than `most_pairs` candidate pairs.
        """
        known = [_NO_NUMBERS]
        for batch in source.stream([]) if replace else ():
            known.append((numbers := self._forest.numbers(self._records.ids(batch)))[numbers >= 0])
        gone = self._make_way(np.unique(np.concatenate(known)), source.stream([]))
        names = pl.DataFrame({"id": gone.ids, "step": steps_of(gone.ranks)})
        self._insert(source, most_pairs, names.filter(names["id"].is_in(self._separated["entity"].implode())))
        return self._finish(removed=pl.Series([], dtype=pl.String))

    def rebuild(self, source: Source, most_pairs: int, before: pl.DataFrame) -> pl.DataFrame:
        """Fill a store that has been cleared. `before` is what `memberships` said of it until then.

        A record that it had keeps its step, so the oldest record of each entity still gives the name.
        """
        self._make_way(_NO_NUMBERS, source.stream([]))
        self._insert(source, most_pairs, before.select(id="record", step=steps_of(before["rank"].to_numpy())))
        self._separated = before.drop("source")
        return self._finish(removed=before["record"].filter(self._forest.numbers(from_polars(before["record"])) < 0))

    def remove(self, ids: pl.Series) -> pl.DataFrame:
        """Remove the records with these ids. If the store lacks any, it raises `InputError`."""
        numbers = self._forest.known_numbers(from_polars(ids), "Nothing was removed.")
        return self._finish(removed=pl.Series(self._make_way(np.unique(numbers), iter(())).ids))

    def _insert(self, source: Source, most_pairs: int, steps: pl.DataFrame) -> None:
        if (id_type := source.id_type()) != "text":
            self._store.facts["id_type"] = id_type  # for an export to a database
        index = RecordIndex(self._store, self.rules, self._forest)
        try:
            self.linking_values = index.insert(self._new_records(source, steps), most_pairs)
        except RepeatedIdError:
            source.census()  # names the lines, if both are in one input
            raise
        self.comparisons += index.comparisons

    def _make_way(self, numbers: Counts, coming: Iterator[Batch]) -> RankedIds:
        """Erase some records, count the coming ones, and leave the rest resolved. Returns the erased ids."""
        gone, self.erased = self._records.ranked_at(numbers), len(numbers)
        touched = self._forest.members(numbers)
        self._separate(touched)
        self._totals.discount(self._records.batches(numbers))
        self._source_sizes.subtract(self._records.source_sizes(numbers))
        self._forest.forget(gone.ids)
        self._records.erase(numbers)
        self.rules, is_read_otherwise = self._totals.settle(coming)
        if is_read_otherwise:
            self._separate(self._records.held(None))
        index = RecordIndex(self._store, self.rules, self._forest)
        index.relink(self._records.at(None if self._store.old or is_read_otherwise else touched))
        self.comparisons += index.comparisons
        return gone

    def _separate(self, numbers: Counts) -> None:
        """Take whole components out of the index, and make each of their records one of its own."""
        if not len(numbers):
            return
        self._left.append(self._named.members(numbers) if len(self._overrides) else numbers)
        self._dissolve(np.union1d(numbers, self._left[-1]))  # a forced match makes one entity of several components
        self._forest.separate(numbers)
        if self._totals.before and not self._store.old:  # a migrated store has no index yet
            index = RecordIndex(self._store, self._totals.before, self._forest)
            index.withdraw(self._records.batches(numbers))
            self.comparisons += index.comparisons

    def _dissolve(self, numbers: Counts) -> None:
        """Take whole entities apart, and note for the list of changes which they were."""
        self._separated = pl.concat([self._separated, _in_entities(self._records, numbers, self._named.roots(numbers))])
        self._named.separate(numbers)

    def _cluster_again(self, is_everything: bool) -> None:
        """Make entities of the components that this step has touched, and put each under its oldest record."""
        touched = np.unique(np.concatenate([*self._left, np.arange(self._first_new, self._records.end)]))
        held, sources = self._records.held(None if is_everything else touched), list(self._store.facts["sources"])
        numbers, components = whole_components(self._overrides, self._forest, self._records, held)
        self._dissolve(numbers[numbers < self._first_new])
        for is_chosen in shares_of(components):
            chosen = numbers[is_chosen]
            (ranks, ids), batches_of = self._records.ranked_at(chosen), partial(self._flagged, chosen)
            parts = entities_within(components[is_chosen], ids, batches_of, self.rules, self._overrides, sources)
            rows = pl.DataFrame({"number": chosen, "rank": ranks, "id": ids, "part": parts})
            roots = rows.select(pl.col("number").sort_by("rank", "id").first().over("part")).to_series().to_numpy()
            self._named.attach([(chosen[roots != chosen], roots[roots != chosen])])

    def _flagged(self, numbers: Counts, is_chosen: Flags) -> Iterator[Batch]:
        return self._records.batches(numbers[is_chosen])

    def _entities(self, ids: pl.Series) -> pl.Series:
        return pl.Series(self._records.ranked_at(self._named.roots(self._forest.numbers(from_polars(ids)))).ids)

    def _new_records(self, source: Source, names: pl.DataFrame) -> Iterator[tuple[Indices, Batch]]:
        """A record among the `names` keeps its earlier step, and so an entity that it named keeps its name."""
        for batch in source.stream(self.readings):
            steps = np.full(len(batch), self._step, np.int32)
            if len(names):
                ids = pl.Series(self._records.ids(batch))
                steps[:] = ids.replace_strict(names["id"], names["step"], default=self._step)
            yield steps, batch

    def _finish(self, removed: pl.Series) -> pl.DataFrame:
        facts, growth = self._store.facts, sum(reading.records for reading in self.readings) - self.erased
        for reading in self.readings:
            self._source_sizes[reading.source] += reading.records
        # A source ends with its last record. One that came as an empty file counts, as it does in `resolve`.
        sources = facts.get("sources", {})
        facts["sources"] = {name: size for name, size in self._source_sizes.items() if size or not sources.get(name)}
        facts["records"] = facts.get("records", 0) + growth
        if self._new_overrides is not None:
            ends = numbers_of(self._new_overrides, self._forest)
            self._left.append(ends[ends >= 0])
            self.notes = passed_over_notes(self._new_overrides.filter(ends.min(axis=0) < 0))
        if self._named is not self._forest:
            links = any(saved.links for saved in self.rules.models)
            starts_or_ends_link = links and (len(sources) > 1) != (len(facts["sources"]) > 1)
            self._cluster_again(is_everything=bool(self._store.old) or starts_or_ends_link)
            self._named.growth += growth  # records come and go through the other union-find
        facts["entities"] = facts.get("entities", 0) + self._named.growth
        absorbed = np.concatenate([_NO_NUMBERS, *self._named.absorbed])
        before = pl.concat([self._separated, _in_entities(self._records, absorbed, absorbed)])
        changes = changes_since(before.unique("record", keep="first"), removed, self._entities)
        log_changes(self._store, changes.with_columns(step=pl.lit(self._step, pl.Int64)))
        return changes


def memberships(store: Store, rules: Rules) -> pl.DataFrame:
    """All of a store's records with their entities, as `changes_since` takes them, and with their `source`."""
    records = StoredRecords(store, rules)
    held, sources = [_NO_NUMBERS], [pl.Series(dtype=pl.String)]
    for stored in records.at(None, only=()):
        held.append(stored.numbers)
        sources.append(pl.repeat(stored.batch.source, len(stored.batch), eager=True))
    numbers = np.concatenate(held)
    rows = _in_entities(records, numbers, entity_forest(store, records).roots(numbers))
    return rows.with_columns(source=pl.concat(sources))


def _in_entities(records: StoredRecords, numbers: Counts, roots: Counts) -> pl.DataFrame:
    (ranks, ids), size = records.ranked_at(np.append(numbers, roots)), len(numbers)
    columns = {"record": ids[:size], "rank": ranks[:size], "entity": ids[size:], "entity rank": ranks[size:]}
    return pl.DataFrame(pa.table(columns))
