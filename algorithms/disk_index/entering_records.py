"""The records that enter a store's index in one go. Their components are found first, and then stored as flat trees.

So the stored union-find is written once, in the order of its keys, however many matches there are.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.storage.mapped_arrays import MappedArray, MappedTexts
from erbench.algorithms.disk_index.store import Store
from erbench.algorithms.disk_index.stored_records import RankedIds, StoredRecords, steps_of
from erbench.algorithms.disk_index.union_find import ParentLinks, StoredUnionFind
from erbench.core.kernels import Bytes, Counts, Indices, Offsets, kernel, prefetch, text_buffers
from erbench.core.threads import on_all_cores, spans
from erbench.entities import spill
from erbench.entities.components import Components
from erbench.entities.spill import Spill, spread
from erbench.errors import InputError

_MOST_RECORDS = 2**31 - 1


class _MappedComponents(Components):
    def __init__(self, parents: MappedArray) -> None:
        self._parents = parents.mapped()


class EnteringRecords:
    """A union-find over some stored records, by their positions from 0, with their matches among the other records.

    First `enter` them all, in rising order of their numbers. Then join them, and at last `settle`. What grows with the
    records lies in files of the store's folder.
    """

    def __init__(self, forest: StoredUnionFind, records: StoredRecords, store: Store) -> None:
        self._forest, self._records, self._folder, self._step = forest, records, store.scratch, store.facts["adds"]
        folder = store.scratch
        self._numbers, self._ranks = MappedArray(np.int64, folder), MappedArray(np.int64, folder)
        self._parents, self._oldest = MappedArray(np.int32, folder), MappedArray(np.int32, folder)
        self._rivals = MappedArray(np.int32, folder)
        """By label, the records from earlier steps that could name a component. Those that entered count as one."""
        self._ids, self._outside = MappedTexts(folder), Spill(folder)

    def enter(self, numbers: Counts, ranked: RankedIds, parents: Indices | None = None) -> None:
        """Give records the next positions. Each is a set of its own, unless it has one of the `parents`."""
        if (end := len(self._numbers) + len(numbers)) > _MOST_RECORDS:
            raise InputError(f"One step of a store can touch at most {_MOST_RECORDS:,} records. Add them in parts.")
        positions = np.arange(len(self._numbers), end, dtype=np.int32)
        self._parents.extend(positions if parents is None else parents)
        self._oldest.extend(positions)
        self._rivals.extend(np.zeros_like(positions))
        self._numbers.extend(numbers)
        self._ranks.extend(ranked.ranks)
        self._ids.extend(ranked.ids)

    @cached_property
    def numbers(self) -> Counts:
        """The number of the record at each position."""
        return self._numbers.mapped()

    @cached_property
    def components(self) -> Components:
        """The union-find of the positions, which many threads may join at once."""
        return _MappedComponents(self._parents)

    def join_outside(self, positions: Indices, numbers: Counts) -> None:
        """Note that the records at these positions match those of these numbers, which have not entered."""
        self._outside.add(
            pa.record_batch({"position": positions, "number": numbers}), spread(numbers, self._records.end)
        )

    def join_numbers(self, ones: Counts, others: Counts) -> None:
        """Note that records match, by their numbers. Of each pair, at least one must have entered."""
        both = np.stack([ones, others])
        at = np.minimum(np.searchsorted(self.numbers, both), len(self.numbers) - 1).astype(np.int32)
        is_in = self.numbers[at] == both
        self.components.join(at[0][is_in.all(axis=0)], at[1][is_in.all(axis=0)])
        self.join_outside(at[::-1][~is_in], both[~is_in])

    def settle(self) -> None:
        """Store the components. Each goes under its oldest record, and so do the stored entities that it matches."""
        by_root = Spill(self._folder)
        for rows in self._outside:
            roots = self._forest.roots(rows["number"].to_numpy())
            by_root.add(rows.set_column(1, "number", pa.array(roots)), spread(roots, self._records.end))
        for _, firsts, positions, places in map(_by_root, by_root):
            self.components.join(positions, firsts[places])
        labels, rivals = self.components.labels(), self._rivals.mapped()
        for span in spans(len(labels), spill.ROWS_AT_ONCE):
            rivals[labels[span][steps_of(self._ranks.mapped()[span]) < self._step]] = 1
        for _, firsts, _, _ in map(_by_root, by_root):
            np.add.at(rivals, labels[firsts], 1)
        for roots, firsts, _, _ in map(_by_root, by_root):
            # Most have no rival. They are the oldest whatever their ids, which are then not read.
            is_alone = rivals[labels[firsts]] == 1
            self.enter(roots[is_alone], _older_than_any(int(is_alone.sum())), firsts[is_alone])
            self.enter(roots[~is_alone], self._records.ranked_at(roots[~is_alone]), firsts[~is_alone])
        self._forest.attach(self._links())

    def _links(self) -> Iterator[ParentLinks]:
        numbers, oldest = self._numbers.mapped(), self._oldest.mapped()
        labels = _MappedComponents(self._parents).labels()
        _find_oldest(labels, self._ranks.mapped(), *text_buffers(self._ids.mapped()), oldest)

        def links(span: slice) -> ParentLinks:
            roots = oldest.take(labels[span])
            moved = np.flatnonzero(roots != np.arange(span.start, span.stop))
            return numbers[span][moved], numbers.take(roots[moved])

        return on_all_cores(links, spans(len(labels), spill.ROWS_AT_ONCE))


def _by_root(matches: pa.RecordBatch) -> tuple[Counts, Indices, Indices, Counts]:
    """The distinct roots with the first position that matches each, and all positions with their root's place."""
    positions = matches["position"].to_numpy(zero_copy_only=False, writable=True)
    roots, firsts, places = np.unique(matches["number"].to_numpy(), return_index=True, return_inverse=True)
    return roots, positions[firsts], positions, places


def _older_than_any(count: int) -> RankedIds:
    return RankedIds(np.full(count, -1), pa.repeat(pa.scalar("", pa.large_string()), count))


@kernel
def _find_oldest(labels: Indices, ranks: Counts, offsets: Offsets, data: Bytes, oldest: Indices) -> None:
    """Set `oldest[label]`, which starts as the label itself, to the oldest record that has that label."""
    last = len(labels) - 1
    for record in range(len(labels)):
        prefetch(oldest, labels[min(record + 24, last)])
        prefetch(ranks, oldest[labels[min(record + 16, last)]])
        prefetch(offsets, oldest[labels[min(record + 16, last)]])
        prefetch(data, offsets[oldest[labels[min(record + 8, last)]]])
        best = oldest[labels[record]]
        difference, start, other = ranks[record] - ranks[best], offsets[record], offsets[best]
        # Ids of one rank have as many characters, so neither is the start of the other.
        for at in range(min(offsets[record + 1] - start, offsets[best + 1] - other) if best != record else 0):
            if difference:
                break
            difference = np.int64(data[start + at]) - np.int64(data[other + at])
        if difference < 0:
            oldest[labels[record]] = record
