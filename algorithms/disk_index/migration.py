"""Bringing a store of format 1 or 4 to today's, in the transaction that is under way.

Its records, entities and changes are copied, and held to whatever else the old store says of them, since it has no
checksums. Its index is left behind: `StoreUpdate` makes a new one from the cells.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.change_list import CHANGES, NO_CHANGES, log_changes
from erbench.algorithms.disk_index.old_store import OldStore
from erbench.algorithms.disk_index.storage.sorted_table import Rows
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.union_find import ParentLinks, StoredUnionFind, bucketed_ids, parents_by_number
from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Counts, Indices
from erbench.core.threads import spans
from erbench.entities.spill import ROWS_AT_ONCE, Spill
from erbench.features import Batch
from erbench.rules import Rules
from erbench.tables.cells import from_polars

_BEFORE_THE_ID = 18
"""The digits before a parent's id in format 1: its step and its length."""
_MOST_JUMPS = 64
"""Each jump halves every path to a root, so only a cycle needs more."""


def migrate(store: Store, rules: Rules) -> None:
    """Fill a store's tables from the old store that it is to replace, if there is one."""
    if not (old := store.old):
        return
    records = StoredRecords(store, rules)
    if old.format == 1:
        for new in records.numbered(_records_of_format_1(old, rules)):
            records.extend(records.encoded(new))
    else:
        records.extend(_chunks_of_format_4(old, rules))
        _check_cells(old, records, rules)
    store.facts["sources"] = records.source_sizes(None)
    _copy_changes(old, store)
    for table in (f"totals {number}" for number in range(len(rules.counting) if old.format == 4 else 0)):
        for number, (totals, stream) in enumerate(old.batches(table)):
            old.expect(totals.schema == pa.schema({"item": pa.binary(16), "count": pa.int64()}), "its totals")
            store.chunks(table).put(number, stream)

    forest = StoredUnionFind(store, records)
    ids = Spill(store.scratch)
    for stored in records.at(None, only=()):
        ids.append(bucketed_ids(records.ids(stored.batch), stored.numbers))
    forest.make_sets(ids)
    old.expect(forest.growth == old.facts["records"], "its records and their count")
    _copy_entities(old, store, forest, records.end)
    old.expect(forest.growth == old.facts["entities"], "its entities and their count")


def _records_of_format_1(old: OldStore, rules: Rules) -> Iterator[tuple[Indices, Batch]]:
    """Columns are derived again, since format 1 had other normal forms."""
    derived = rules.origins(rules.used)[1]
    # A column that took the place of its origin was stored without it, and stays as it is.
    again = [column for at, column in enumerate(derived) if all(later.name != column.origin for later in derived[at:])]
    for cells, _ in old.batches("records"):
        batch = Batch(cells, _checked_source(old, cells, rules), rules.markers)
        step = cells.schema.metadata.get(b"add", b"")
        old.expect(step.isdigit() and 0 < int(step) <= old.facts["adds"], "its records and their steps")
        for column in again:
            old.expect(column.origin in batch.cells.schema.names, "its records and its rules")
            batch = column.added_to(batch)
        yield np.full(len(batch), int(step), np.int32), batch


def _chunks_of_format_4(old: OldStore, rules: Rules) -> Iterator[bytes]:
    """They are those of today: the cells, and then each record's step and number."""
    for rows, stream in old.batches("cells"):
        is_numbered = rows.schema.types[-2:] == [pa.int32(), pa.int64()]
        old.expect(is_numbered and not any(column.null_count for column in rows.columns[-2:]), "its records' numbers")
        _checked_source(old, rows.select(range(rows.num_columns - 2)), rules)
        steps = rows.columns[-2].to_numpy()
        old.expect(((steps > 0) & (steps <= old.facts["adds"])).all(), "its records and their steps")
        yield stream


def _checked_source(old: OldStore, cells: pa.RecordBatch, rules: Rules) -> str:
    """The source of some stored cells, which must be texts, and have every column that the features read."""
    source = (cells.schema.metadata or {}).get(b"source", b"").decode(errors="replace")
    wanted = {rules.id, *(column for feature in rules.all_features for column in feature.columns)}
    has_columns = wanted <= set(cells.schema.names) and set(cells.schema.types) == {pa.large_string()}
    old.expect(has_columns and not cells[rules.id].null_count, "its records and its rules")
    old.expect(source in old.facts["sources"], "its records and its sources")
    return str(source)


def _check_cells(old: OldStore, records: StoredRecords, rules: Rules) -> None:
    """Format 4's index has digests of the ids and of the features' values, which serve as checksums of the cells.

    Features that need totals, and rules with a model, are left out, since more than the cells go into their values.
    """
    features = [(at, one) for at, one in enumerate(rules.all_features) if not (one.needs_totals or rules.models)]
    sums = np.zeros((1 + len(features), 2), np.uint64)
    for numbers, _, batch in records.at(None, None if features else ()):
        sums[0] += _weighted_sum(digest_texts(records.ids(batch)), numbers.astype(np.uint64) * 2 + 1)
        for at, (_, feature) in enumerate(features, 1):
            sums[at] += feature.values(batch).digests.sum(axis=0)
    for rows in old.rows("ids", 3):
        sums[0] -= _weighted_sum(rows[:, :2], rows[:, 2] * 2 + 1)
    for at, (number, feature) in enumerate(features, 1):
        for rows in old.rows(f"values {number}", 4 if feature.decisive else 5):
            sums[at] -= _weighted_sum(rows[:, :2], rows[:, 2])
    old.expect(not sums.any(), "its records and its index")


def _weighted_sum(digests: Digests, weights: Rows) -> Rows:
    return np.asarray((digests * weights[:, None]).sum(axis=0))


def _copy_changes(old: OldStore, store: Store) -> None:
    merges = pa.schema({"add": pa.int64(), "entity": pa.large_string(), "into": pa.large_string()})
    for rows, _ in old.batches("merges" if old.format == 1 else "changes"):
        old.expect(rows.schema == (merges if old.format == 1 else NO_CHANGES.to_arrow().schema), "its changes")
        changes = pl.DataFrame(rows)
        if old.format == 1:
            changes = changes.rename({"add": "step"}).with_columns(change=pl.lit("merged"))
        is_known = changes["change"].is_in(CHANGES) & changes["step"].is_between(1, old.facts["adds"])
        old.expect(is_known.all(ignore_nulls=False), "its changes")
        log_changes(store, changes)


def _copy_entities(old: OldStore, store: Store, forest: StoredUnionFind, end: int) -> None:
    """Put each record straight under its root. Format 4 has its trees twice, from the leaves and from the roots."""

    def roots_by(links: Iterable[ParentLinks]) -> Counts:
        parents = parents_by_number(map(in_range, links), end, store.scratch)
        for span in spans(end, ROWS_AT_ONCE):
            for _ in range(_MOST_JUMPS):
                if np.array_equal(above := parents.take(parents[span]), parents[span]):
                    break
                parents[span] = above
            old.expect(np.array_equal(above, parents.take(above)), "its entities")
        return parents

    def in_range(links: ParentLinks) -> ParentLinks:
        old.expect(all(((numbers >= 0) & (numbers < end)).all() for numbers in links), "its records and entities")
        return links

    def flat_links(span: slice) -> ParentLinks:
        children = span.start + np.flatnonzero(roots[span] != np.arange(span.start, span.stop))
        return children, roots[children]

    if old.format == 1:
        roots = roots_by(_links_of_format_1(old, forest))
    else:
        roots = roots_by(tuple(rows.astype(np.int64).T) for rows in old.rows("up", 2))
        again = roots_by(tuple(rows.astype(np.int64).T[::-1]) for rows in old.rows("down", 2))
        old.expect(all(np.array_equal(roots[s], again[s]) for s in spans(end, ROWS_AT_ONCE)), "its entities")
    forest.attach(map(flat_links, spans(end, ROWS_AT_ONCE)))


def _links_of_format_1(old: OldStore, forest: StoredUnionFind) -> Iterator[ParentLinks]:
    """Its union-find leads from the digest of each id to a text that has its parent's id, if it has a parent."""
    entries = old.entries("parents")
    while some := list(islice(entries, ROWS_AT_ONCE)):
        old.expect(all(len(key) == 16 for key, _ in some), "its entities")
        digests = np.frombuffer(bytearray().join(key for key, _ in some), np.uint64).reshape(-1, 2)
        old.expect(((numbers := forest.numbers_by_digest(digests)) >= 0).all(), "its records and entities")
        parents = pl.Series([text[_BEFORE_THE_ID:].decode(errors="replace") for _, text in some], dtype=pl.String)
        yield numbers[(parents != "").to_numpy()], forest.numbers(from_polars(parents.filter(parents != "")))
