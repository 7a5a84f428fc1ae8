"""Union-find on disk, whose sets can also be listed and taken apart. A root is the record that names its entity."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.storage.mapped_arrays import MappedArray
from erbench.algorithms.disk_index.storage.sorted_table import Rows, as_rows, run_starts, sorted_rows
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.core.digests import digest_texts, from_arrow, to_arrow
from erbench.core.kernels import Counts
from erbench.core.threads import spans
from erbench.entities.spill import ROWS_AT_ONCE, Bucketed, Spill, spread
from erbench.errors import InputError, repeated_id

ParentLinks = tuple[Counts, Counts]
"""The numbers of some records, and those of their parents."""


class StoredUnionFind:
    """A union-find over the numbers of a store's records, in three tables. A set's root is its oldest record.

    One leads from an id's digest to its record, one from a record to its parent, and one from a record to those that
    went under it when it was a root. Another `prefix` of the last two gives another partition of the same records.
    """

    def __init__(self, store: Store, records: StoredRecords, prefix: str = "") -> None:
        self._store, self._records, self._first_new = store, records, records.end
        self._ids, self._compresses = store.table("ids", 3), not store.is_read_only
        self._parents, self._children = store.table(f"{prefix}up", 2), store.table(f"{prefix}down", 2)
        self.growth = 0
        """How many more sets there are than when this object was made."""
        self.absorbed: list[Counts] = []
        """The roots that were stored before this object was made, and have gone under another."""

    def make_sets(self, ids: Spill) -> None:
        """Make a set of each newly stored record, from a spill of `bucketed_ids`. A repeated id is refused."""
        for rows, repeats in ids.map(_sorted_ids):
            if len(repeats := np.append(repeats, self._ids.find(rows)[0])):
                first = rows[repeats, 2].astype(np.int64).min(keepdims=True)
                raise repeated_id(self._records.ranked_at(first).ids[0].as_py())
            self._ids.put(rows)
            self.growth += len(rows)

    def numbers(self, ids: pa.LargeStringArray) -> Counts:
        """The number of each id's record, or -1 if the store has none."""
        return self.numbers_by_digest(digest_texts(ids))

    def known_numbers(self, ids: pa.LargeStringArray, outcome: str = "") -> Counts:
        """The number of each id's record. If the store lacks one, it raises an `InputError` with that `outcome`."""
        numbers = self.numbers(ids)
        if len(unknown := ids.filter(numbers < 0).unique()):
            more = f", nor {len(unknown) - 1:,} more of those given" if len(unknown) > 1 else ""
            cause = f"it has no record {unknown[0].as_py()!r}{more}. {outcome}".rstrip()
            form = "Its ids are written source:id." if self._store.facts["by_source"] else ""
            raise InputError(cause, form, path=self._store.folder)
        return numbers

    def numbers_by_digest(self, digests: Rows) -> Counts:
        """As `numbers`, from the ids' digests."""
        numbers, (at, rows) = np.full(len(digests), -1), self._ids.find(digests)
        numbers[at] = rows[:, 2]
        return numbers

    def parents(self, numbers: Counts) -> ParentLinks:
        """Those of these records that are no roots, in rising order, and their parents."""
        return _links(self._parents.under(numbers))

    def all_parents(self) -> Iterator[ParentLinks]:
        """Yield all records that are no roots, with their parents."""
        return map(_links, self._parents)

    def roots(self, numbers: Counts) -> Counts:
        """The root of each record. All climb together, a level at a time, and a writer compresses their paths."""
        distinct, places = np.unique(numbers, return_inverse=True)
        children, parents = self.parents(distinct)
        tops, climbing = parents.copy(), np.arange(len(parents))
        while len(climbing):
            below, above = self.parents(tops[climbing])
            climbing = climbing[np.isin(tops[climbing], below)]
            tops[climbing] = above[np.searchsorted(below, tops[climbing])]
        if self._compresses and (is_far := tops != parents).any():
            self._parents.delete(as_rows(children, parents)[is_far])
            self._parents.put(as_rows(children, tops)[is_far])
        distinct[np.searchsorted(distinct, children)] = tops
        return distinct[places]

    def members(self, numbers: Counts) -> Counts:
        """The sorted numbers of all records in the sets of these."""
        levels = [np.unique(self.roots(numbers))]
        while len(levels[-1]):
            levels.append(self._children.under(levels[-1])[:, 1].astype(np.int64))
        return np.sort(np.concatenate(levels))

    def attach(self, links: Iterable[ParentLinks]) -> None:
        """Put records under older ones. A record that has a parent keeps it, so that must be in the same set by now."""
        by_parent = Spill(self._store.scratch)
        for children, parents in links:
            is_root = ~np.isin(children, self.parents(children)[0])
            children, parents = children[is_root], parents[is_root]
            self._parents.put(as_rows(children, parents))
            by_parent.add(pa.record_batch({"parent": parents, "child": children}), spread(parents, self._records.end))
            self.absorbed.append(children[children < self._first_new])
            self.growth -= len(children)
        for rows in by_parent.map(lambda rows: sorted_rows(as_rows(*(column.to_numpy() for column in rows.columns)))):
            self._children.put(rows)

    def separate(self, numbers: Counts) -> None:
        """Make each record a set of its own again. They must be whole sets."""
        self._parents.delete(links := self._parents.under(numbers))
        self._children.delete(self._children.under(numbers))
        self.growth += len(links)

    def forget(self, ids: pa.LargeStringArray) -> None:
        """Delete the records of these ids, each of which must be a set of its own."""
        self._ids.delete(digest_texts(ids))
        self.growth -= len(ids)


def entity_forest(store: Store, records: StoredRecords) -> StoredUnionFind:
    """The union-find of a store's entities. It is that of the closure, unless a model or overrides have a say."""
    return StoredUnionFind(store, records, "entity " if store.facts.get("clusters_again") else "")


def parents_by_number(links: Iterable[ParentLinks], end: int, folder: Path) -> Counts:
    """The parent of each number below `end`, or itself, in a mapped file of `folder`."""
    file = MappedArray(np.int64, folder)
    for span in spans(end, ROWS_AT_ONCE):
        file.extend(np.arange(span.start, span.stop))
    by_number = file.mapped()
    for children, parents in links:
        by_number[children] = parents
    return by_number


def bucketed_ids(ids: pa.LargeStringArray, numbers: Counts) -> Bucketed:
    """What `make_sets` needs of a batch, for its spill. Any thread may call it."""
    digests = digest_texts(ids)
    return Bucketed.of(pa.record_batch({"digest": to_arrow(digests), "number": numbers}), digests[:, 0])


def _sorted_ids(spilled: pa.RecordBatch) -> tuple[Rows, Counts]:
    """The rows for the table of ids, and the positions of those whose id an earlier row has."""
    rows = sorted_rows(as_rows(from_arrow(spilled["digest"]), spilled["number"].to_numpy()))
    return rows, np.delete(np.arange(len(rows)), run_starts(rows))


def _links(rows: Rows) -> ParentLinks:
    return rows[:, 0].astype(np.int64), rows[:, 1].astype(np.int64)
