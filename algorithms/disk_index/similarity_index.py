"""The persistent inverted index of a feature that is not decisive."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.storage.chunks import NumberedRows
from erbench.algorithms.disk_index.storage.sorted_table import Rows, Words, among, as_rows
from erbench.algorithms.disk_index.storage.tiered_table import TieredTable
from erbench.algorithms.disk_index.store import Store
from erbench.core.digests import Digests, from_arrow, to_arrow
from erbench.core.kernels import Counts, Indices
from erbench.entities.candidates import BlockPairs
from erbench.entities.spill import Spill
from erbench.errors import InputError
from erbench.features import Batch, Feature, Side, Values
from erbench.features.conditions.token_index import TokenMeasure
from erbench.features.conjunction import Conjunction
from erbench.features.feature import Plan
from erbench.features.index_choice import Sample, best_plan
from erbench.features.key_index import hold_to_budget
from erbench.features.spanning_matches import spanning_matches

Join = Callable[[Counts, Counts], None]
"""Takes note of pairs of records that match, by their numbers."""

_CHUNK = 256
"""Tuples that are read together."""
_GROWTH_TO_PLAN_AGAIN = 4


class Matches(NamedTuple):
    """The matches under one feature between a batch's records and stored ones. Each array has an item for each."""

    rows: Indices
    """The record's position in the batch."""
    records: Counts
    """The number of the first stored record that has the other tuple."""
    ones: Indices
    others: Indices
    """The positions of the two tuples in `tuples`."""
    tuples: pa.Array


class SimilarTuples:
    """A feature's distinct tuples in a store, with an inverted index from their keys to them.

    A key's postings are its tuples' numbers, each times 4 plus its `Side`.
    """

    def __init__(self, store: Store, number: int, feature: Feature) -> None:
        self._store, self._feature, self._postings = store, feature, store.table(f"keys {number}", 2)
        self._rows = NumberedRows(store.chunks(f"tuples {number}"), _CHUNK)
        self._first_new = self._rows.end
        self._facts = store.facts.setdefault(f"keys {number}", {"tuples": 0, "planned_for": 0, "plan": None})

    @property
    def is_indexed(self) -> bool:
        """Whether the store has any tuple, and so a plan for the keys."""
        return bool(self._facts["tuples"])

    def append(self, digests: Digests, tuples: pa.Array, records: Counts) -> Counts:
        """Store tuples that the store lacks, each with its first record's number, and return their own.

        `link` then indexes them.
        """
        self._facts["tuples"] += len(tuples)
        rows = pa.record_batch({"digest": to_arrow(digests), "tuple": tuples, "record": records})
        return self._rows.append(rows)

    def erase(self, numbers: Counts) -> None:
        """Drop the tuples with these sorted numbers, their keys, and what the plan knows only of them."""
        if not len(numbers):
            return
        for rows in self._spilled_keys(self._rows.at(numbers)):
            self._postings.delete(_as_postings(rows))
        self._facts["tuples"] -= len(numbers)
        self._facts["planned_for"] = min(self._facts["planned_for"], self._facts["tuples"])
        if not self._facts["tuples"]:
            self._facts["plan"] = None
        elif isinstance(self._feature, Conjunction) and (plan := self._facts["plan"]):
            measure = self._feature.conditions[plan["condition"]]
            if isinstance(measure, TokenMeasure):
                plan["common"] = self._still_held(measure, plan, numbers)
        self._rows.erase(numbers)

    def link(self, join: Join, find: Callable[[int], Batch], most_pairs: float, with_old: bool) -> int:
        """Compare the appended tuples with each other, and `with_old` ones, join the matches, and index their keys.

        Returns the number of keys plus the number of pairs. More than `most_pairs` are refused before any is compared,
        with the help of `find`, which gives the record of a number.
        """
        if self._rows.end == self._first_new:
            return 0
        self._plan()
        old = self._postings if with_old else None
        fresh = self._spilled_keys(self._rows.between(self._first_new, self._rows.end))

        def groups(sifted: bool = False) -> Iterator[tuple[Counts, BlockPairs]]:
            with_pairs = (group for rows in fresh for group in _candidates(rows, old) if group[1].pairs)
            return (self._sifted(*group)[:2] for group in with_pairs) if sifted else with_pairs

        pairs = sum(candidates.pairs for _, candidates in groups())
        if sifts := pairs > most_pairs and self._feature.sifts:  # only then is it worth reading the tuples twice
            pairs = sum(candidates.pairs for _, candidates in groups(sifted=True))
        blocks = ((count, int(numbers[at])) for numbers, group in groups(sifts) for count, at in group.worst_blocks())
        hold_to_budget(self._feature, pairs, most_pairs, blocks, partial(map, partial(self._describe, find)))
        work = 0
        for rows in fresh:
            work += len(rows) + sum(self._compare(*group, join) for group in _candidates(rows, old) if group[1].pairs)
            self._postings.put(_as_postings(rows))
        return work

    def matches(self, batch: Batch, values: Values, equal: tuple[Counts, Counts], most_pairs: int) -> Matches:
        """All matches of a batch's tuples with stored ones, by the keys and the test of `link`. Nothing is stored.

        `equal` has the positions of those that the store has, and their numbers there. More than `most_pairs` pairs are
        refused, in a message that shows no stored value.
        """
        first, count = self._rows.end, len(values.rows)
        postings = self._keys_of(first + np.arange(count), values.tuples)
        groups = [group for group in _candidates(postings, self._postings, among_new=False) if group[1].pairs]
        in_pairs = np.unique(np.concatenate([equal[1], *(numbers[pairs.owners()] for numbers, pairs in groups)]))
        if not len(old := in_pairs[in_pairs < first]):
            return Matches(values.rows[:0], old, values.rows[:0], values.rows[:0], values.tuples)
        stored = self._fetch(old)
        tuples = pa.concat_arrays([values.tuples, stored["tuple"]])

        def positions(numbers: Counts) -> Indices:
            return np.where(numbers < first, count + np.searchsorted(old, numbers), numbers - first).astype(np.int32)

        # Matches that only connect would be too few, since no new record may lean on another.
        feature = self._feature.with_every_match() if isinstance(self._feature, Conjunction) else self._feature
        sifted = [feature.sifted(tuples, pairs.renumbered(positions(numbers))) for numbers, pairs in groups]
        blocks = (block for pairs in sifted for block in _largest_blocks(pairs, count))

        def describe(at: int) -> str:
            return feature.describe(batch.take(values.rows[at : at + 1]), values.digests[at])

        hold_to_budget(feature, sum(pairs.pairs for pairs in sifted), most_pairs, blocks, partial(map, describe))
        keys = [equal[0] << 32 | positions(equal[1])]
        for pairs in sifted:
            for chunk in pairs.chunks():
                ones, others = np.sort(pairs.listed(chunk), axis=0)
                fits = feature.match_at(tuples, ones, others)
                keys.append(ones[fits].astype(np.int64) << 32 | others[fits])
        ones, others = np.array(np.divmod(np.unique(np.concatenate(keys)), 1 << 32), np.int32)
        return Matches(values.rows[ones], stored["record"].to_numpy()[others - count], ones, others, tuples)

    def _plan(self) -> None:
        """The best index changes as a store grows. Making it anew at each fourfold size costs a constant factor."""
        if self._facts["tuples"] < _GROWTH_TO_PLAN_AGAIN * self._facts["planned_for"]:
            return
        parts = ((from_arrow(rows["digest"]), rows["tuple"]) for _, rows in self._rows.between(0, self._rows.end))
        plan, before = best_plan(self._feature, Sample.of(parts)), self._facts["plan"]
        self._facts |= {"plan": plan, "planned_for": self._facts["tuples"]}
        if plan != before:
            self._postings.clear()
            for rows in self._spilled_keys(self._rows.between(0, self._first_new)):
                self._postings.put(_as_postings(rows))

    def _still_held(self, measure: TokenMeasure, plan: Plan, erased: Counts) -> list[int]:
        """The plan's tokens but for those that only the `erased` tuples hold. That changes no other tuple's keys."""

        def held(wanted: Words, rows: pa.RecordBatch) -> Words:
            tokens = measure.tokens(rows["tuple"].field(plan["condition"]))
            return np.unique(tokens[np.isin(tokens, wanted)])

        common = np.array(plan["common"], np.uint64)
        lost = np.concatenate([held(common, rows) for _, rows in self._rows.at(erased)])
        for numbers, rows in self._rows.between(0, self._rows.end) if len(lost) else ():
            if not len(lost := np.setdiff1d(lost, held(lost, rows.filter(~among(numbers, erased))))):
                break  # the tokens are common, so that is seldom long in coming
        return list(common[~np.isin(common, lost)].tolist())

    def _spilled_keys(self, tuples: Iterable[tuple[Counts, pa.RecordBatch]]) -> Spill:
        spill = Spill(self._store.scratch)
        for numbers, rows in tuples:
            postings = self._keys_of(numbers, rows["tuple"])
            spill.add(postings, postings["key"].to_numpy())
        return spill

    def _keys_of(self, numbers: Counts, tuples: pa.Array) -> pa.RecordBatch:
        keys = self._feature.planned(self._facts["plan"]).keys(tuples)
        words = keys.digests[:, 0].copy()  # half a digest will do: at worst, one more pair is compared
        return pa.record_batch({"key": words, "entry": (numbers[keys.owners] * 4 + keys.sides).astype(np.uint64)})

    def _compare(self, numbers: Counts, candidates: BlockPairs, join: Join) -> int:
        _, candidates, rows = self._sifted(numbers, candidates)
        matches = spanning_matches(self._feature, rows["tuple"], map(candidates.listed, candidates.chunks()))
        join(*(rows["record"].to_numpy()[side] for side in matches))
        return candidates.pairs

    def _sifted(self, numbers: Counts, candidates: BlockPairs) -> tuple[Counts, BlockPairs, pa.RecordBatch]:
        """The numbers of the tuples that are in a pair, the pairs of their positions that are left, and their rows."""
        used = candidates.owners()
        wanted, places = np.unique(numbers[used], return_inverse=True)
        rows, row_of = self._fetch(wanted), np.zeros(len(numbers), np.int32)
        row_of[used] = places
        return wanted, self._feature.sifted(rows["tuple"], candidates.renumbered(row_of)), rows

    def _fetch(self, wanted: Counts) -> pa.RecordBatch:
        """The tuples with these numbers, which are sorted."""
        parts = [rows for _, rows in self._rows.at(wanted)]
        if sum(map(len, parts)) < len(wanted):  # an erased tuple has left a key behind
            raise InputError(
                "it has given one value different keys at different times, so the store's index is wrong.",
                "Make its `keys` depend on the value alone, and make a new store.",
                setting=f"features.{self._feature.name}",
            )
        return pa.concat_batches(parts)

    def _describe(self, find: Callable[[int], Batch], number: int) -> str:
        row = self._fetch(np.array([number]))
        return self._feature.describe(find(row["record"][0].as_py()), from_arrow(row["digest"])[0])


def _largest_blocks(candidates: BlockPairs, new: int) -> list[tuple[int, int]]:
    """Like `worst_blocks`, but of each block's keys the number, and an owner that is below `new`."""
    blocks, owners, _ = candidates.keys()
    starts, firsts = np.unique(blocks[owners < new], return_index=True)
    return list(zip(np.bincount(blocks)[starts].tolist(), owners[owners < new][firsts].tolist(), strict=True))


def _as_postings(spilled: pa.RecordBatch) -> Rows:
    return as_rows(spilled["key"].to_numpy(), spilled["entry"].to_numpy())


def _candidates(
    fresh: pa.RecordBatch, postings: TieredTable | None, among_new: bool = True
) -> Iterator[tuple[Counts, BlockPairs]]:
    """The pairs in which a new key probes, and then the two kinds in which only an old one does.

    Each comes with the numbers of its tuples. No two old keys make a pair, and two new ones only `among_new`.
    """
    keys, entries = fresh["key"].to_numpy(), fresh["entry"].to_numpy()
    old_keys, old_entries = postings.under(keys).T if postings else (keys[:0], entries[:0])
    blocks = np.unique(np.append(keys, old_keys), return_index=True, return_inverse=True)
    firsts = blocks[1][blocks[2]].astype(np.int32)
    numbers = (np.append(entries, old_entries) // 4).astype(np.int64)
    new, old = (entries % 4).astype(np.uint8), (old_entries % 4).astype(np.uint8)
    for sides in (
        np.append(new if among_new else new & Side.PROBE, old & Side.INDEX),
        np.append(new == Side.INDEX, old & Side.PROBE),
        np.append(new == Side.BOTH, old * (old == Side.PROBE)),
    ):
        yield numbers, BlockPairs(firsts, np.arange(len(firsts), dtype=np.int32), sides.astype(np.uint8))
