"""Survivorship: which cells of an entity's records make up its merged record."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests, digest_pairs, digest_texts, is_missing, of_numbers
from erbench.core.kernels import Counts, Flags, kernel
from erbench.rules.schema import MergeRule
from erbench.source.whole_records import Cells
from erbench.tables.cells import is_blank
from erbench.values.missing import Markers
from erbench.values.text_column import TextColumn

_SEPARATOR = pa.scalar(" | ", pa.large_string())
_EMPTY, _MARKER, _VALUE = range(3)
"""What a cell may hold, from the least wanted to the most."""
_NO_DONOR = -1


class ColumnGroup(NamedTuple):
    """Columns whose cells survive together under one rule: those of a combined value, or else a single column."""

    columns: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]
    """The parts that a whole value needs. Each is a pool of columns, of which any will do."""
    rule: MergeRule
    is_named: bool
    """Whether the user gave these very columns their rule."""


def surviving_cells(
    cells: Cells,
    sizes: Counts,
    groups: Sequence[ColumnGroup],
    addresses: Sequence[Sequence[ColumnGroup]],
    times: dict[MergeRule, Counts],
    markers: Markers,
) -> list[pa.LargeStringArray]:
    """Return, for each column of `cells`, the cell that each entity keeps, as docs/merging.md defines it.

    The rows lie in entities of these `sizes`. The first column holds the ids, and no cell is null. Each of `addresses`
    lists the groups that are its parts. `times` gives each `newest` rule a rank for each row, which is 0 where there
    is no date.
    """
    id, *others = cells
    records = _Records(sizes, [cells[name] for name in (*others, id)])
    columns = {name: _Column(texts, None if name == id else markers, records) for name, texts in cells.items()}
    votes = {group: _Vote(group, columns, records, times.get(group.rule)) for group in groups}
    kept: Cells = {}
    for vote in votes.values():
        if vote.policy == "all":
            kept |= vote.joined()
    single = [vote for vote in votes.values() if vote.policy != "all"]
    donors = dict(zip(single, _donors(single, records), strict=True))
    for parts in addresses:
        _keep_one_address([votes[part] for part in parts if votes[part] in donors], donors, records)
    for vote, chosen in donors.items():
        kept |= vote.taken_from(chosen)
    return [kept[name] for name in cells]


class _Records:
    """Rows that lie entity by entity."""

    def __init__(self, sizes: Counts, columns: list[pa.LargeStringArray]) -> None:
        self.bounds, self.entities = np.append(0, np.cumsum(sizes)), np.repeat(np.arange(len(sizes)), sizes)
        self.rows, self._starts = np.arange(len(self.entities)), self.bounds[self.entities]
        self.precedence = np.empty_like(self.rows)
        """Is highest for the row whose cells come first by their bytes. It settles what nothing else does."""
        self.precedence[_order_by(self.entities, *columns)] = -self.rows
        self._slots = 2 << max(int(sizes.max()).bit_length(), 10)

    def first_equal(self, digests: Digests) -> Counts:
        """For each row, the first of its entity that has the same digest."""
        _find_firsts(digests, self._starts, np.full(self._slots, -1), firsts := np.empty_like(self.rows))
        return firsts

    def first_equal_in_all(self, columns: list[Counts]) -> Counts:
        """For each row, the first of its entity that equals it in all columns, from the `first_equal` of each."""
        return columns[0] if len(columns) == 1 else self.first_equal(reduce(digest_pairs, map(of_numbers, columns)))

    def best(self, rows: Counts, *ranks: np.ndarray, within: Counts | None = None) -> Counts:
        """Those of `rows` that rank highest in their entity, or `within` a smaller group. Later ranks break ties."""
        rows, groups = rows.copy(), self.entities if within is None else within
        for rank in ranks:
            rows = rows[: _keep_highest(rows, groups, rank.astype(np.int64, copy=False), np.empty_like(groups))]
        return rows


class _Column:
    """A column's cells, with what each holds. Without `markers` it is of ids, which are compared as written."""

    def __init__(self, cells: pa.LargeStringArray, markers: Markers | None, records: _Records) -> None:
        spellings = digest_texts(cells)
        values = TextColumn(cells, markers).digests() if markers else spellings
        self.cells, self.holds = cells, np.int8(_VALUE) - is_missing(values) * (np.int8(1) + is_blank(cells))
        self.same_value, self.same_spelling = records.first_equal(values), records.first_equal(spellings)

    def lengths(self) -> Counts:
        """The characters in each trimmed cell."""
        return pl.Series(self.cells).str.strip_chars().str.len_chars().to_numpy().astype(np.int64)

    def at(self, rows: Counts) -> pa.LargeStringArray:
        """The cells of these rows, with null for an empty one and for `_NO_DONOR`."""
        return self.cells.take(pa.array(rows, mask=(self.holds[rows] == _EMPTY) | (rows == _NO_DONOR)))


class _Vote:
    """How the records of each entity stand on one group of columns."""

    def __init__(
        self, group: ColumnGroup, columns: dict[str, _Column], records: _Records, times: Counts | None
    ) -> None:
        self.policy, self.is_named, self._records = group.rule.policy, group.is_named, records
        self._columns = {name: columns[name] for name in group.columns}
        parts = self._parts = list(self._columns.values())
        self._holds = reduce(np.maximum, (part.holds for part in parts))
        self._pools = [reduce(np.logical_or, (columns[n].holds == _VALUE for n in pool)) for pool in group.required]
        self._same_spelling = records.first_equal_in_all([part.same_spelling for part in parts])
        self.has_value = self._holds == _VALUE
        # Markers have no normal form, so where a record has nothing else, their spelling stands for it.
        same_value = records.first_equal_in_all([part.same_value for part in parts])
        self.same_value = np.where(self.has_value, same_value, self._same_spelling)
        """For each row, the first of its entity that has the same value."""
        self.holders = np.bincount(self.same_value).take(self.same_value)
        """For each row, how many of the entity's records have its value."""
        self.merit = times if times is not None else self._lengths() if self.policy == "longest" else self.holders
        """For each row, how much the policy likes its value."""

    def winners(self) -> Counts:
        """The rows that have a value which the policy prefers no other to. A whole value goes before all merit."""
        wholeness = sum(self._pools, self._holds.astype(np.int64))
        return self._records.best(self._records.rows, wholeness << 40 | self.merit)

    def taken_from(self, donors: Counts) -> Cells:
        """The cells of each entity's donor, or of a record that has the donor's value more fully or better spelt."""
        records, donor = self._records, donors.take(self._records.entities)
        is_rival = (self._same_spelling != self._same_spelling.take(donor)) & (donor != _NO_DONOR)
        for part in self._parts:
            is_rival &= (part.holds.take(donor) != _VALUE) | (part.same_value == part.same_value.take(donor))
        chosen = donors.copy()
        if len(rows := np.flatnonzero(is_rival)):
            ranks = [np.sum([part.holds == held for part in self._parts], axis=0) for held in (_VALUE, _MARKER)]
            ranks += [self._spelt_alike()] if self.policy == "most_frequent" else []
            rows = records.best(np.append(rows, donor[rows]), *ranks, donor == records.rows, records.precedence)
            chosen[records.entities[rows]] = rows
        return {name: column.at(chosen) for name, column in self._columns.items()}

    def joined(self) -> Cells:
        """Every value of each entity, shortest first. The nth piece of each column is from the same record."""
        records = self._records
        rows = records.best(records.rows, self._holds)
        rows = records.best(rows, self._spelt_alike(), records.precedence, within=self.same_value)
        pieces = [part.at(rows).fill_null("") for part in self._parts]
        order = _order_by(records.entities[rows], self._lengths()[rows], *pieces)
        bounds, joined = np.searchsorted(rows, records.bounds), {}
        for (name, part), texts in zip(self._columns.items(), pieces, strict=True):
            lists = pa.LargeListArray.from_arrays(bounds, texts.take(order))
            is_empty = np.maximum.reduceat(part.holds[rows], bounds[:-1]) == _EMPTY
            joined[name] = pc.if_else(is_empty, None, pc.binary_join(lists, _SEPARATOR))
        return joined

    def _lengths(self) -> Counts:
        # A marker adds nothing to the length of a combined value.
        return np.asarray(np.sum([part.lengths() * (part.holds == self._holds) for part in self._parts], axis=0))

    def _spelt_alike(self) -> Counts:
        return np.bincount(self._same_spelling).take(self._same_spelling)


def _order_by(*keys: Counts | pa.LargeStringArray) -> Counts:
    rows = pa.record_batch({str(number): key for number, key in enumerate(keys)})
    return np.asarray(pc.sort_indices(rows, [(name, "ascending") for name in rows.column_names]), np.int64)


def _donors(votes: list[_Vote], records: _Records) -> Counts:
    """For each vote and entity, the winning row that gives the value."""
    wins, support = np.zeros((len(votes), len(records.rows)), np.bool_), np.zeros_like(records.rows)
    for flags, vote in zip(wins, votes, strict=True):
        flags[vote.winners()] = True
        support += vote.holders * vote.has_value
    donors = np.full((len(records.bounds) - 1, len(votes)), _NO_DONOR)
    _cover(records.bounds, wins, support, records.precedence, donors)
    return donors.T.copy()


def _keep_one_address(parts: list[_Vote], donors: dict[_Vote, Counts], records: _Records) -> None:
    """Change the `donors` of an address's parts, so that none comes from a record that differs in an earlier part.

    A part that the user has named goes first and keeps its donor. Where one record has all the winning values, nothing
    changes. Where only other addresses have a part, it gets `_NO_DONOR`.
    """
    entities = records.entities
    fits, agrees = np.ones(len(entities), np.bool_), np.zeros(len(entities), np.bool_)
    for part in sorted(parts, key=lambda part: not part.is_named):
        donor, values = donors[part], part.same_value
        if not part.is_named:
            has_winner = values == values[donor][entities]
            rows = records.best(
                np.flatnonzero(fits & part.has_value), agrees, part.merit, has_winner, records.precedence
            )
            chosen = np.where(part.has_value[donor], _NO_DONOR, donor)
            chosen[entities[rows]] = np.where(has_winner[rows], donor[entities[rows]], rows)
            donors[part] = donor = chosen
        is_equal = part.has_value & (values == values[donor][entities]) & (donor != _NO_DONOR)[entities]
        fits &= is_equal | ~part.has_value
        agrees |= is_equal


@kernel
def _find_firsts(digests: Digests, starts: Counts, slots: Counts, firsts: Counts) -> None:
    """Open addressing. A slot is free if it holds a row from before its entity's start, so none is ever cleared."""
    mask = np.uint64(len(slots) - 1)
    for row in range(len(starts)):
        low, high, slot = digests[row, 0], digests[row, 1], digests[row, 1] & mask
        while True:
            first = slots[slot] if slots[slot] >= starts[row] else row
            if (digests[first, 0] ^ low) | (digests[first, 1] ^ high) == 0:
                break
            slot = (slot + np.uint64(1)) & mask
        firsts[row] = slots[slot] = first


@kernel
def _keep_highest(rows: Counts, groups: Counts, ranks: Counts, highest: Counts) -> int:
    """Move the rows that rank highest in their groups to the front, and return their number."""
    for row in rows:
        highest[groups[row]] = ranks[row]
    for row in rows:
        highest[groups[row]] = max(highest[groups[row]], ranks[row])
    count = 0
    for row in rows:
        rows[count] = row
        count += ranks[row] == highest[groups[row]]
    return count


@kernel
def _cover(bounds: Counts, wins: Flags, support: Counts, precedence: Counts, donors: Counts) -> None:
    """A greedy set cover. The row that wins the most open votes gives all of them, and the rest go round again."""
    for entity in range(len(donors)):
        chosen, open_votes = donors[entity], len(wins)
        while open_votes:
            leader, most = 0, 0
            for row in range(bounds[entity], bounds[entity + 1]):
                count = 0
                for vote in range(len(wins)):
                    count += wins[vote, row] & (chosen[vote] == _NO_DONOR)
                if (count, support[row], precedence[row]) > (most, support[leader], precedence[leader]):
                    leader, most = row, count
            for vote in range(len(wins)):
                chosen[vote] = leader if wins[vote, leader] & (chosen[vote] == _NO_DONOR) else chosen[vote]
            open_votes -= most
