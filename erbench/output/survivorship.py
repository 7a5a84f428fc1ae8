"""Survivorship: which cells of an entity's records make up its merged record."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.digests import Digests, digest_pairs, digest_texts, is_missing, of_numbers
from erbench.core.kernels import Counts, Flags, Indices
from erbench.entities.blocks import first_equal
from erbench.features.fields import lacking
from erbench.rules.schema import MergeRule
from erbench.tables.cells import is_blank
from erbench.values.missing import Markers
from erbench.values.text_column import TextColumn

_SEPARATOR = " | "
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
    cells: dict[str, pl.Series],
    entities: Indices,
    groups: Sequence[ColumnGroup],
    addresses: Sequence[Sequence[ColumnGroup]],
    times: dict[MergeRule, Counts],
    markers: Markers,
) -> list[pl.Series]:
    """Return, for each column of `cells`, the cell that each entity keeps, as docs/merging.md defines it.

    The first column holds the ids. `entities` numbers the rows' entities from 0, in ascending order. Each of
    `addresses` lists the groups that are its parts. `times` gives each `newest` rule a rank for each row, which is 0
    where there is no date.
    """
    id, *others = cells
    records = _Records(entities, [cells[name] for name in (*others, id)])
    columns = {name: _Column(own, None if name == id else markers) for name, own in cells.items()}
    votes = {group: _Vote(group, columns, records, times.get(group.rule)) for group in groups}
    kept: dict[str, pl.Series] = {}
    for vote in votes.values():
        if vote.policy == "all":
            kept |= vote.joined()
    single = [vote for vote in votes.values() if vote.policy != "all"]
    donors = dict(zip(single, _donors(single, records), strict=True))
    for parts in addresses:
        _keep_one_address([votes[part] for part in parts if votes[part] in donors], donors, records)
    for vote, own in donors.items():
        kept |= vote.taken_from(own)
    return [kept[name] for name in cells]


class _Records:
    """Rows that lie entity by entity."""

    def __init__(self, entities: Indices, columns: list[pl.Series]) -> None:
        self.entities, self.count, self._own = entities, int(entities[-1]) + 1, of_numbers(entities)
        self.rows = np.arange(len(entities))
        keys = pl.DataFrame({str(number): key for number, key in enumerate([entities, *columns])}).fill_null("")
        self.precedence = np.empty(len(entities), np.int64)
        """Is highest for the row whose cells come first by their bytes. It settles what nothing else does."""
        self.precedence[keys.select(pl.arg_sort_by(keys.columns)).to_series()] = -self.rows

    def first_equal(self, digests: Digests, rows: Counts | slice = slice(None)) -> Indices:
        """For each of these rows, the position among them of the first that has the same entity and digest."""
        return first_equal(digest_pairs(self._own[rows], digests[rows]))

    def best(self, rows: Counts, *ranks: np.ndarray, within: Indices | None = None) -> Counts:
        """Those of `rows` that rank highest in their entity, or `within` a smaller group. Later ranks break ties."""
        for rank in ranks:
            groups, own = (self.entities if within is None else within)[rows], rank[rows].astype(np.int64, copy=False)
            np.maximum.at(highest := np.full(len(self.entities), np.iinfo(np.int64).min), groups, own)
            rows = rows[own == highest[groups]]
        return rows


class _Column:
    """A column's cells, with what each holds. Without `markers` it is of ids, which are compared as written."""

    def __init__(self, cells: pl.Series, markers: Markers | None) -> None:
        texts = TextColumn(cells, markers or Markers())
        self.cells, self.spellings = cells, digest_texts(texts.cells.fill_null(""))
        self.values = texts.digests() if markers else self.spellings
        self.holds = np.full(len(cells), _VALUE, np.int8)
        missing = np.flatnonzero(is_missing(self.values))
        self.holds[missing] = np.where(is_blank(texts.cells.take(missing)), _EMPTY, _MARKER)
        self.values[missing] = lacking(1)

    def lengths(self) -> Counts:
        """The characters in each trimmed cell."""
        return self.cells.str.strip_chars().str.len_chars().fill_null(0).to_numpy().astype(np.int64)

    def at(self, rows: Counts) -> pl.Series:
        """The cells of these rows, with null for an empty one and for `_NO_DONOR`."""
        cells, is_empty = self.cells[rows], (self.holds[rows] == _EMPTY) | (rows == _NO_DONOR)
        return cells.set(pl.Series(is_empty), None) if is_empty.any() else cells


class _Vote:
    """How the records of each entity stand on one group of columns."""

    def __init__(
        self, group: ColumnGroup, columns: dict[str, _Column], records: _Records, times: Counts | None
    ) -> None:
        self.policy, self.is_named, self._records = group.rule.policy, group.is_named, records
        self._columns = {name: columns[name] for name in group.columns}
        parts = self._parts = list(self._columns.values())
        self._holds = reduce(np.maximum, (part.holds for part in parts))
        self._wholeness = self._holds.astype(np.int64)
        for pool in group.required:
            self._wholeness += reduce(np.logical_or, (columns[name].holds == _VALUE for name in pool))
        same_value = records.first_equal(reduce(digest_pairs, (part.values for part in parts)))
        spellings = reduce(digest_pairs, (part.spellings for part in parts))
        # Most rows are spelt as the first with their value is, so only the others are grouped again.
        respelt = np.flatnonzero(~is_missing(spellings ^ spellings.take(same_value, axis=0)))
        self._same_spelling = same_value.copy()
        self._same_spelling[respelt] = respelt[records.first_equal(spellings, respelt)]
        # Markers have no normal form, so where a record has nothing else, their spelling stands for it.
        self.has_value = self._holds == _VALUE
        self.same_value = np.where(self.has_value, same_value, self._same_spelling)
        """For each row, the first of its entity that has the same value."""
        holders = np.bincount(self.same_value)[self.same_value]
        self.support = np.where(self.has_value, holders, 0)
        """For each row, how many of the entity's records have its value."""
        self.merit = times if times is not None else self._lengths() if self.policy == "longest" else holders
        """For each row, how much the policy likes its value."""

    def winners(self) -> Flags:
        """Which rows have a value that the policy prefers no other to."""
        flags = np.zeros(len(self._holds), np.bool_)
        flags[self._records.best(self._records.rows, self._wholeness, self.merit)] = True
        return flags

    def taken_from(self, donors: Counts) -> dict[str, pl.Series]:
        """The cells of each entity's donor, or of a record that has the donor's value more fully or better spelt."""
        records, donor = self._records, donors[self._records.entities]
        rows = np.flatnonzero((self._same_spelling != self._same_spelling[donor]) & (donor != _NO_DONOR))
        for part in self._parts:
            rows = rows[(part.holds[donor[rows]] != _VALUE) | is_missing(part.values[rows] ^ part.values[donor[rows]])]
        rows = np.append(rows, donor[rows])
        ranks = [np.sum([part.holds == held for part in self._parts], axis=0) for held in (_VALUE, _MARKER)]
        ranks += [self._spelt_alike()] if self.policy == "most_frequent" else []
        rows = records.best(rows, *ranks, donor == records.rows, records.precedence)
        chosen = donors.copy()
        chosen[records.entities[rows]] = rows
        return {name: column.at(chosen) for name, column in self._columns.items()}

    def joined(self) -> dict[str, pl.Series]:
        """Every value of each entity, shortest first. The nth piece of each column is from the same record."""
        records = self._records
        rows = records.best(records.rows, self._holds)
        rows = records.best(rows, self._spelt_alike(), records.precedence, within=self.same_value)
        pieces = pl.DataFrame({str(number): part.at(rows) for number, part in enumerate(self._parts)})
        piece = pl.col(pieces.columns)
        joined = (
            pieces.with_columns(entity=records.entities[rows], length=self._lengths()[rows])
            .sort("entity", "length", *pieces.columns)
            .group_by("entity", maintain_order=True)
            .agg(pl.when(piece.is_not_null().any()).then(piece.fill_null("").str.join(_SEPARATOR)))
        )
        return dict(zip(self._columns, joined.drop("entity"), strict=True))

    def _lengths(self) -> Counts:
        # A marker adds nothing to the length of a combined value.
        return np.asarray(np.sum([part.lengths() * (part.holds == self._holds) for part in self._parts], axis=0))

    def _spelt_alike(self) -> Counts:
        return np.bincount(self._same_spelling)[self._same_spelling]


def _donors(votes: list[_Vote], records: _Records) -> Counts:
    """For each vote and entity, the winning row that gives the value. A greedy set cover keeps those rows few.

    The record that wins the most votes gives all of them. The votes that are left go round again.
    """
    donors = np.tile(np.searchsorted(records.entities, np.arange(records.count)), (len(votes), 1))
    if not votes:
        return donors
    open_wins, support = np.stack([vote.winners() for vote in votes]), reduce(np.add, (v.support for v in votes))
    rows, wins = records.rows, np.zeros(len(support), np.int64)
    while len(rows):
        wins[rows] = open_wins[:, rows].sum(axis=0)
        rows = rows[wins[rows] > 0]
        leaders = records.best(rows, wins, support, records.precedence)
        settled = np.zeros(donors.shape, np.bool_)
        won, places = np.nonzero(open_wins[:, leaders])
        entities = records.entities[leaders[places]]
        donors[won, entities], settled[won, entities] = leaders[places], True
        open_wins[:, rows] &= ~settled[:, records.entities[rows]]
    return donors


def _keep_one_address(parts: list[_Vote], donors: dict[_Vote, Counts], records: _Records) -> None:
    """Change the `donors` of an address's parts, so that none comes from a record that differs in an earlier part.

    A part that the user has named goes first and keeps its donor. Where one record has all the winning values, nothing
    changes. Where only other addresses have a part, it gets `_NO_DONOR`.
    """
    entities = records.entities
    fits, agrees = np.ones(len(entities), np.bool_), np.zeros(len(entities), np.bool_)
    for part in sorted(parts, key=lambda part: not part.is_named):
        own, values = donors[part], part.same_value
        if not part.is_named:
            has_winner = values == values[own][entities]
            rows = records.best(
                np.flatnonzero(fits & part.has_value), agrees, part.merit, has_winner, records.precedence
            )
            chosen = np.where(part.has_value[own], _NO_DONOR, own)
            chosen[entities[rows]] = np.where(has_winner[rows], own[entities[rows]], rows)
            donors[part] = own = chosen
        is_equal = part.has_value & (values == values[own][entities]) & (own != _NO_DONOR)[entities]
        fits &= is_equal | ~part.has_value
        agrees |= is_equal
