"""Which entities an add would join a record to, worked out without the add.

A record's matches come from the index, as in an add. Where a model or overrides have a say, the record and a copy of
each component that it reaches are then parted as one component. So no record of a batch meets another.
"""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.record_index import RecordIndex
from erbench.algorithms.disk_index.similarity_index import Matches
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_overrides import entities_within, stored_overrides, whole_components
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.stored_totals import StoredTotals
from erbench.algorithms.disk_index.union_find import StoredUnionFind, entity_forest
from erbench.core.kernels import Counts, Flags, Indices, Scores
from erbench.core.threads import on_one_core, spans
from erbench.features import Batch, Feature
from erbench.features.conjunction import conditions_of
from erbench.rules import Rules
from erbench.source import Source
from erbench.source.numbering import needs_numbers
from erbench.splitting.match_graph import Groups, shares_of
from erbench.tables.cells import from_polars

_RECORDS_AT_ONCE = 20_000
_WORTH_THREADS = 100
"""Records. A guess at where their work outweighs starting threads."""
_ANSWER = {"id": pl.String, "entity": pl.String, "probability": pl.Float64}
_WHY = {"record": pl.String, "feature": pl.String, "why": pl.String}


class _Links(NamedTuple):
    """Positions of new records in a batch, each beside the number of a stored record."""

    rows: Counts
    records: Counts

    def distinct(self) -> "_Links":
        """Each pair once, in the order of the rows and then of the records."""
        rows, records = np.unique(np.stack(self), axis=1)
        return _Links(rows, records)


def look_up(store: Store, rules: Rules, source: Source, why: bool, most_pairs: int) -> pl.DataFrame:
    """For each record of a source, a row for each entity that it would join if it were added alone, or one with none.

    The source's dates and numbers are read as an add of all of it would read them.
    """
    batches = list(source.stream([]))
    has_ids = store.facts["by_source"] or not needs_numbers(source.inputs[0], rules)
    looking = _LookUp(store, StoredTotals(store, rules).settle(batches)[0], has_ids, most_pairs)
    parts = (
        batch.take(np.arange(len(batch))[span]) for batch in batches for span in spans(len(batch), _RECORDS_AT_ONCE)
    )
    with on_one_core() if sum(map(len, batches)) < _WORTH_THREADS else nullcontext():
        answers = [looking.answers(part, why) for part in parts]
    return pl.concat(answers) if answers else pl.DataFrame(schema=_ANSWER | _WHY if why else _ANSWER)


class _LookUp:
    def __init__(self, store: Store, rules: Rules, has_ids: bool, most_pairs: int) -> None:
        self._store, self._rules, self._has_ids, self._most_pairs = store, rules, has_ids, most_pairs
        self._records, self._overrides = StoredRecords(store, rules), stored_overrides(store)
        self._components, self._entities = StoredUnionFind(store, self._records), entity_forest(store, self._records)

    def answers(self, batch: Batch, why: bool) -> pl.DataFrame:
        """The rows for a batch, in its order, with each record's surest entity first."""
        features, forced = self._rules.all_features, self._forced(batch)
        matches = list(RecordIndex(self._store, self._rules, self._components).matches(batch, self._most_pairs))
        matched = _Links(
            np.concatenate([forced.rows, *(match.rows for match in matches)], dtype=np.int64),
            np.concatenate([forced.records, *(match.records for match in matches)]),
        )
        weights, cliques = zip(*map(self._weighed, features, matches), strict=True)
        probabilities = np.concatenate([np.ones(len(forced.rows)), *weights])
        joined = self._clustered(batch, matched, cliques) if self._store.facts.get("clusters_again") else matched
        joined = _Links(joined.rows, self._entities.roots(joined.records)).distinct()
        alone = np.setdiff1d(np.arange(len(batch)), joined.rows)
        answer = _Links(np.append(joined.rows, alone), np.append(joined.records, np.full(len(alone), -1)))

        best = self._best_matches(answer, matched, probabilities)
        sureness = np.where(answer.records < 0, np.nan, np.append(probabilities, np.nan)[best])
        order = np.lexsort((-sureness, answer.rows))
        columns = {
            "id": batch.cells[self._rules.id].take(answer.rows[order]),
            "entity": self._ids_at(answer.records[order]),
            "probability": pa.array(sureness[order], mask=np.isnan(sureness[order])),
        }
        if why:
            chosen, names = pa.array(best[order], mask=best[order] < 0), ["overrides", *(one.name for one in features)]
            sizes = [len(forced.rows), *(len(match.rows) for match in matches)]
            reasons = [pl.Series(["always one entity"] * sizes[0], dtype=pl.String), *map(_reasons, features, matches)]
            columns["record"] = self._ids_at(np.append(matched.records, -1)[best[order]])
            columns["feature"] = pa.array(names).take(np.repeat(np.arange(len(names)), sizes)).take(chosen)
            columns["why"] = from_polars(pl.concat(reasons)).take(chosen)
        return pl.DataFrame(pa.table(columns))

    def _weighed(self, feature: Feature, matches: Matches) -> tuple[Scores, Indices]:
        """The probability of each match, and the rows of those that are part of a sure clique."""
        if not len(matches.rows) or len(self._overrides) or not self._rules.clusters_again:
            return feature.probability(matches.tuples, matches.ones, matches.others), matches.rows[:0]
        from erbench.splitting.by_clustering import sure_cliques  # slow to import

        probabilities, is_sure = sure_cliques(feature, matches.tuples, matches.ones, matches.others)
        return probabilities, matches.rows[is_sure]

    def _best_matches(self, answer: _Links, matched: _Links, probabilities: Scores) -> Counts:
        """The position of each record's best match within an entity, or else of its best of all, or else -1."""
        by_merit, end = np.lexsort((matched.records, -probabilities)), self._records.end + 1
        rows, roots = matched.rows[by_merit], self._entities.roots(matched.records)[by_merit]
        within = _first_equal(answer.rows * end + answer.records, rows * end + roots)
        return np.append(by_merit, -1)[np.where(within < 0, _first_equal(answer.rows, rows), within)]

    def _overridable_ids(self, batch: Batch) -> pl.Series:
        """The ids by which overrides may name new records. A row's number is none, nor is a stored record's id."""
        ids = self._records.ids(batch)
        return pl.Series("id", ids).set(pl.Series((self._components.numbers(ids) >= 0) | (not self._has_ids)), None)

    def _forced(self, batch: Batch) -> _Links:
        """The stored records that overrides join to new ones."""
        if not self._overrides["match"].any():
            return _Links(*np.empty((2, 0), np.int64))
        new, matches = self._overridable_ids(batch).to_frame().with_row_index("row"), self._overrides.filter("match")
        both_ways = pl.concat(matches.select(id=one, other=other) for one, other in permutations(["id1", "id2"]))
        pairs = new.join(both_ways, "id")
        numbers = self._components.numbers(from_polars(pairs["other"]))
        return _Links(pairs["row"].to_numpy().astype(np.int64)[numbers >= 0], numbers[numbers >= 0])

    def _clustered(self, batch: Batch, matched: _Links, cliques: Iterable[Indices]) -> _Links:
        """The stored records that would share an entity with each new one, by the model's clustering and overrides.

        A record whose sure clique has all that it reaches joins them all, and none of those is read.
        """
        reached, sizes = np.stack(self._reached(matched)), partial(np.bincount, minlength=len(batch))
        is_settled = np.any([sizes(rows) == sizes(reached[0]) for rows in cliques], axis=0)[reached[0]]
        copies, joined = _Links(*reached[:, ~is_settled]), [reached[:, is_settled]]
        sources = list(dict.fromkeys([*self._store.facts["sources"], batch.source]))
        for is_chosen in shares_of(np.append(copies.rows, np.unique(copies.rows))):
            order = np.flatnonzero(is_chosen[: len(copies.rows)])
            order = order[np.argsort(copies.records[order], kind="stable")]
            rows, records = copies.rows[order], copies.records[order]
            new, places = np.unique(rows, return_inverse=True)
            batches, components = [batch.take(new), *self._copied(records)], np.append(new, rows)
            ids, pairs = self._ids_and_overrides(batches, components)
            parts = entities_within(components, ids, partial(_flagged, batches), self._rules, pairs, sources)
            is_joined = parts[len(new) :] == parts[places]
            joined.append(np.stack([rows[is_joined], records[is_joined]]))
        return _Links(*np.hstack(joined))

    def _reached(self, matched: _Links) -> _Links:
        """All stored records that chains of matches, forced or not, would join to each new one."""
        members, labels = whole_components(self._overrides, self._components, self._records, matched.records)
        touched = _Links(matched.rows, labels[np.searchsorted(members, matched.records)].astype(np.int64)).distinct()
        at, records = Groups(labels, members, len(members)).expanded(touched.records.astype(np.int32))
        return _Links(touched.rows[at], records)

    def _ids_and_overrides(self, batches: list[Batch], components: Counts) -> tuple[pa.Array, pl.DataFrame]:
        """The ids of the new records, in the first batch, and of the copies in the others, and the overrides on those.

        If there are any, each component has its number before its ids, and so has its copy of each override.
        """
        if not len(self._overrides):
            return pa.concat_arrays(list(map(self._records.ids, batches))), self._overrides
        ids = [pl.Series(self._records.ids(batch)) for batch in batches]
        ids[0] = self._overridable_ids(batches[0]).fill_null(ids[0] + "\0")
        copies = pl.DataFrame({"prefix": pl.Series(components).cast(pl.String) + ":", "id1": pl.concat(ids)})
        pairs = copies.join(self._overrides, "id1").select(
            *((pl.col("prefix") + pl.col(end)).alias(end) for end in ("id1", "id2")), "match"
        )
        return from_polars(copies["prefix"] + copies["id1"]), pairs

    def _copied(self, numbers: Counts) -> Iterator[Batch]:
        """The records with these sorted numbers, each as often as its number stands."""
        for stored in self._records.at(np.unique(numbers)):
            counts = np.searchsorted(numbers, stored.numbers, "right") - np.searchsorted(numbers, stored.numbers)
            yield stored.batch.take(np.repeat(np.arange(len(counts)), counts))

    def _ids_at(self, numbers: Counts) -> pa.LargeStringArray:
        """The id of each stored record, or null for -1."""
        is_known = numbers >= 0
        return self._records.ranked_at(numbers[is_known]).ids.take(pa.array(np.cumsum(is_known) - 1, mask=~is_known))


def _flagged(batches: list[Batch], is_chosen: Flags) -> list[Batch]:
    rows = map(np.flatnonzero, np.split(is_chosen, np.cumsum(list(map(len, batches)))[:-1]))
    return [batch.take(at) for batch, at in zip(batches, rows, strict=True) if len(at)]


def _first_equal(sought: Counts, among: Counts) -> Counts:
    """For each number, the position of the first equal one `among` some others, or -1."""
    distinct, firsts = np.unique(among, return_index=True)
    at = np.searchsorted(distinct, sought)
    return np.where(np.append(distinct, -2)[at] == sought, np.append(firsts, -1)[at], -1)


def _reasons(feature: Feature, matches: Matches) -> pl.Series:
    """For each match, what each of the feature's conditions found, in words."""
    from erbench.model.model_condition import ModelCondition  # slow to import

    nothing = pl.repeat(None, len(matches.rows), dtype=pl.String, eager=True)
    texts = [
        condition.reasons(matches.tuples.field(number), matches.ones, matches.others)
        if isinstance(condition, ModelCondition) and len(nothing)
        else pl.lit(condition.demand)
        for number, condition in enumerate(conditions_of(feature) or ())
    ]
    return nothing.to_frame().select(pl.concat_str(nothing, *texts, separator="; ", ignore_nulls=True)).to_series()
