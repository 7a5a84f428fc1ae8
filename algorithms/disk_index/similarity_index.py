"""The persistent inverted index of a feature that is not decisive."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms.disk_index.spill import Spill, spilling
from erbench.algorithms.disk_index.store import Postings, Store
from erbench.algorithms.disk_index.stored_records import StoredRecords
from erbench.algorithms.disk_index.union_find import StoredUnionFind
from erbench.core.digests import Digests, from_arrow, to_arrow
from erbench.core.kernels import Counts
from erbench.entities.candidates import BlockPairs
from erbench.features import Feature, Side
from erbench.features.index_choice import Sample, best_plan
from erbench.features.key_index import TUPLES_AT_ONCE, WORST_NAMED, too_many_pairs
from erbench.tables.cells import from_polars

_CHUNK = 256
"""Tuples that are read together. A tuple's number is that of its chunk times this, plus its row."""
_GROWTH_TO_PLAN_AGAIN = 4
_NODE = "holder"
"""The column with the node of each tuple's first record. The name is part of the store's format."""


class SimilarTuples:
    """A feature's distinct tuples in a store, with an inverted index from their keys to them.

    The tuples lie in numbered chunks. A key's postings are its tuples' numbers, each times 4 plus its `Side`.
    """

    def __init__(self, store: Store, number: int, feature: Feature) -> None:
        self._store, self._feature, self._keys = store, feature, f"keys {number}"
        self._chunks = store.chunks(f"tuples {number}")
        self._old_chunks = len(self._chunks)
        self._facts = store.facts.setdefault(self._keys, {"tuples": 0, "planned_for": 0, "plan": None})

    def append(self, digests: Digests, tuples: pa.Array, nodes: pl.Series) -> None:
        """Store tuples that the store lacks, each with its first record's node. `link` then indexes them."""
        rows = pa.record_batch({"digest": to_arrow(digests), "tuple": tuples, _NODE: from_polars(nodes)})
        for start in range(0, len(rows), _CHUNK):
            self._chunks.append(rows.slice(start, _CHUNK))
        self._facts["tuples"] += len(rows)

    def link(self, forest: StoredUnionFind, records: StoredRecords, most_pairs: int) -> int:
        """Compare the appended tuples with each other and with the old ones, join the matches, and index their keys.

        Returns the number of keys plus the number of pairs. More than `most_pairs` are refused before any is compared.
        """
        if len(self._chunks) == self._old_chunks:
            return 0
        postings = self._planned()
        with spilling(self._store.folder) as fresh:
            keys = self._spill_keys(self._old_chunks, len(self._chunks), fresh)
            pairs, worst = 0, []
            for numbers, candidates in (group for rows in fresh for group in _candidates(rows, postings)):
                pairs += candidates.pairs
                worst += [(count, int(numbers[at])) for count, at in candidates.worst_blocks(WORST_NAMED)]
            if pairs > most_pairs:
                named = [(count, self._describe(number, records)) for count, number in nlargest(WORST_NAMED, worst)]
                raise too_many_pairs(self._feature, pairs, most_pairs, named)
            for rows in fresh:
                for numbers, candidates in _candidates(rows, postings):
                    self._compare(numbers, candidates, forest)
                postings.put(rows["key"].to_numpy(), rows["entry"].to_numpy())
        return keys + pairs

    def _planned(self) -> Postings:
        """The best index changes as a store grows. Making it anew at each fourfold size costs a constant factor."""
        if self._facts["tuples"] < _GROWTH_TO_PLAN_AGAIN * self._facts["planned_for"]:
            return self._store.postings(self._keys)
        parts = ((from_arrow(rows["digest"]), rows["tuple"]) for _, rows in self._read(range(len(self._chunks))))
        plan, before = best_plan(self._feature, Sample.of(parts)), self._facts["plan"]
        self._facts |= {"plan": plan, "planned_for": self._facts["tuples"]}
        postings = self._store.postings(self._keys, emptied=plan != before)
        if plan != before:
            with spilling(self._store.folder) as old:
                self._spill_keys(0, self._old_chunks, old)
                for rows in old:
                    postings.put(rows["key"].to_numpy(), rows["entry"].to_numpy())
        return postings

    def _spill_keys(self, first_chunk: int, end_chunk: int, spill: Spill) -> int:
        feature, count = self._feature.planned(self._facts["plan"]), 0
        for numbers, rows in self._read(range(first_chunk, end_chunk)):
            keys = feature.keys(rows["tuple"])
            words = keys.digests[:, 0].copy()  # half a digest will do: at worst, one more pair is compared
            spill.add(pa.table({"key": words, "entry": (numbers[keys.owners] * 4 + keys.sides).astype("u8")}), words)
            count += len(words)
        return count

    def _compare(self, numbers: Counts, candidates: BlockPairs, forest: StoredUnionFind) -> None:
        if not candidates.pairs:
            return
        used = candidates.owners()
        wanted, places = np.unique(numbers[used], return_inverse=True)
        rows, row_of = self._fetch(wanted), np.zeros(len(numbers), np.int32)
        row_of[used] = places
        for chunk in candidates.chunks():
            ones, others = (row_of[side] for side in candidates.listed(chunk))
            fits = self._feature.match_at(rows["tuple"], ones, others)
            forest.join(*(pl.Series("node", rows[_NODE].take(side[fits])) for side in (ones, others)))

    def _fetch(self, wanted: Counts) -> pa.RecordBatch:
        """The tuples with these numbers, which are sorted."""
        parts = self._read(np.unique(wanted // _CHUNK).tolist())
        return pa.concat_batches([rows.filter(_among(numbers, wanted)) for numbers, rows in parts])

    def _read(self, chunks: range | list[int]) -> Iterator[tuple[Counts, pa.RecordBatch]]:
        """Several chunks at a time, with their tuples' numbers."""
        rest = iter(chunks)
        while found := {chunk: self._chunks[chunk] for chunk in islice(rest, TUPLES_AT_ONCE // _CHUNK)}:
            numbers = [np.arange(len(rows)) + chunk * _CHUNK for chunk, rows in found.items()]
            yield np.concatenate(numbers), pa.concat_batches(found.values())

    def _describe(self, number: int, records: StoredRecords) -> str:
        row = self._fetch(np.array([number]))
        return self._feature.describe(records.find(row[_NODE][0].as_py()), from_arrow(row["digest"])[0])


def _among(numbers: Counts, wanted: Counts) -> np.ndarray:
    return np.asarray(wanted[np.minimum(np.searchsorted(wanted, numbers), len(wanted) - 1)] == numbers)


def _candidates(fresh: pa.RecordBatch, postings: Postings) -> Iterator[tuple[Counts, BlockPairs]]:
    """The pairs in which a new key probes, and then the two kinds in which only an old one does.

    Each comes with the numbers of its tuples. No two old keys make a pair.
    """
    keys, entries = fresh["key"].to_numpy(), fresh["entry"].to_numpy()
    old_keys, old_entries = postings.get(keys)
    blocks = np.unique(np.append(keys, old_keys), return_index=True, return_inverse=True)
    firsts = blocks[1][blocks[2]].astype(np.int32)
    numbers = (np.append(entries, old_entries) // 4).astype(np.int64)
    new, old = (entries % 4).astype(np.uint8), (old_entries % 4).astype(np.uint8)
    for sides in (
        np.append(new, old & Side.INDEX),
        np.append(new == Side.INDEX, old & Side.PROBE),
        np.append(new == Side.BOTH, old * (old == Side.PROBE)),
    ):
        yield numbers, BlockPairs(firsts, np.arange(len(firsts), dtype=np.int32), sides.astype(np.uint8))
