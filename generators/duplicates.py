"""Wilcke's three generators. Each has clean originals, corrupted copies of some of them, and the truth in `cluster`."""

import math
from abc import ABC, abstractmethod

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.errors import InputError
from erbench.generators.corruption import corrupted
from erbench.generators.rng import Numbers, Rng, permuted
from erbench.generators.vocabulary import Vocabulary, vocabularies
from erbench.source.whole_records import apart
from erbench.tables import ReadOptions, TableLike, open_input
from erbench.tables.header import find_column, never_a_pattern
from erbench.tables.text_columns import TextColumns

MOST_RECORDS = 400_000_000
_DUPLICATES, _ERRORS = 0.3, 0.25

HOUSEHOLD_SIZES = (28, 35, 15, 12, 6, 4)
"""The weights of 1, 2, 3, ... persons."""
PARTNER_SHARES_NAME = 0.75
TWINS = 0.05
"""It makes 3% of all children twins."""
JUNIORS = 0.1
"""The probability that a first child has the full name of the first adult, if they are of one sex."""

_FIRST_ADULT, _PARTNER, _FIRST_CHILD, _SECOND_CHILD = range(4)
_HOUSEHOLDS_OF_A_DISTRICT = 4096
_ZIPS = 40_000
_YEAR = 365


class WithDuplicates(ABC):
    """A `RowSource` of clean originals and corrupted copies, shuffled. A subclass supplies the originals.

    `duplicates` is the share of records that are copies, and `errors` the probability that a copy's cell is wrong.
    """

    def __init__(self, size: int, seed: int, duplicates: float = _DUPLICATES, errors: float = _ERRORS) -> None:
        if not 0 <= size <= MOST_RECORDS:
            raise InputError(f"records: give a number from 0 to {MOST_RECORDS:,}.")
        for name, share in (("duplicates", duplicates), ("errors", errors)):
            if not 0 <= share < 1:
                raise InputError(f"{name}: give a share from 0 to below 1, such as 0.3.")
        self.size, self._seed, self._errors = size, seed, errors
        self._originals = max(round(size * (1 - duplicates)), 1)

    @abstractmethod
    def originals(self, numbers: Numbers) -> pl.DataFrame:
        """The clean cells of the originals with these numbers. The same number always gives the same cells."""

    def rows(self, numbers: Numbers) -> pa.Table:
        """The records at these positions, between an `id` and the true entity in `cluster`."""
        records = permuted(numbers, self.size, self._seed, "order")
        is_copy = records >= self._originals
        clusters = np.where(is_copy, Rng(self._seed, records).below(self._originals, "original"), records)
        cells, rows = self.originals(clusters), np.flatnonzero(is_copy)
        copies = corrupted(cells[rows], Rng(self._seed, records[rows]), self._errors)
        cells = pl.DataFrame([column.scatter(rows, copies[column.name]) for column in cells])
        cells = cells.rename(apart(cells.columns, ("id", "cluster")))
        ids, truth = pl.Series(numbers + 1).cast(pl.String), "C" + pl.Series(clusters).cast(pl.String)
        return cells.select(ids.alias("id"), pl.all(), truth.alias("cluster")).rename(str.strip).to_arrow()


class Persons(WithDuplicates):
    """Like DbGen's people: a number, a name, a birth date and an address.

    A household's members have consecutive numbers: an adult, a partner of the other sex, and then their children.
    `twins` is the probability that a second child is the twin of the first.
    """

    def __init__(
        self,
        size: int,
        seed: int,
        duplicates: float = _DUPLICATES,
        errors: float = _ERRORS,
        twins: float = TWINS,
        largest_household: int = len(HOUSEHOLD_SIZES),
    ) -> None:
        super().__init__(size, seed, duplicates, errors)
        if not 0 <= twins < 1:
            raise InputError("twins: give a share from 0 to below 1, such as 0.05.")
        if largest_household not in range(1, len(HOUSEHOLD_SIZES) + 1):
            raise InputError(f"largest_household: give a number from 1 to {len(HOUSEHOLD_SIZES)}.")
        households = Rng(seed, np.arange(_HOUSEHOLDS_OF_A_DISTRICT))
        sizes = 1 + households.weighted(HOUSEHOLD_SIZES[: int(largest_household)], "household size")
        # Each person's place in the household. One district's places repeat, so that memory is constant.
        self._places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self._twins = twins

    def originals(self, numbers: Numbers) -> pl.DataFrame:
        seed, words, places = self._seed, vocabularies(), self._places[numbers % len(self._places)]
        person, household = Rng(seed, numbers), Rng(seed, numbers - places)
        is_child = places >= _FIRST_CHILD
        is_woman = np.where(
            is_child, person.happens(0.5, "woman"), household.happens(0.5, "woman") ^ (places == _PARTNER)
        )
        is_twin = (places == _SECOND_CHILD) & household.happens(self._twins, "twins")
        is_junior = (places == _FIRST_CHILD) & (is_woman == household.happens(0.5, "woman"))
        is_junior &= household.happens(JUNIORS, "junior")
        keeps_name = (places == _PARTNER) & ~household.happens(PARTNER_SHARES_NAME, "shares the name")

        # Whoever shares a value with a relative draws it under that relative's number.
        birth = Rng(seed, numbers - is_twin)
        naming = Rng(seed, np.where(is_junior, household.keys, numbers))
        family = Rng(seed, np.where(keeps_name, numbers, household.keys))
        days_younger = np.select(
            [places == _FIRST_ADULT, places == _PARTNER],
            [0, birth.below(12 * _YEAR, "age gap") - 6 * _YEAR],
            24 * _YEAR + birth.below(15 * _YEAR, "age gap"),
        )
        born = np.datetime64("1935-01-01") + household.below(50 * _YEAR, "born") + days_younger
        # The numbers of twins differ by 1, as if issued on one day.
        ssn = 2 * permuted(birth.keys, 4 * 10**8, seed, "ssn") + (birth.happens(0.5, "odd ssn") ^ is_twin)
        female, male = _drawn(words.female, naming, "female"), _drawn(words.male, naming, "male")
        zip_code = household.below(_ZIPS, "zip")
        columns = {
            "ssn": 10**8 + ssn,
            "given_name": female.zip_with(pl.Series(is_woman), male),
            "initial": male.zip_with(pl.Series(is_woman), female).str.head(1),
            "family_name": _drawn(words.family, family, "family"),
            "born": born,
            "house": 1 + household.below(999, "house"),
            "street": _drawn(words.street, household, "street"),
            "city": pl.Series(words.city.render(zip_code * len(words.city) // _ZIPS, np.zeros_like(is_woman))),
            "zip": 10_000 + 2 * zip_code,
        }
        return pl.DataFrame(columns).cast(pl.String)


def _drawn(vocabulary: Vocabulary, rng: Rng, topic: str) -> pl.Series:
    return pl.Series(vocabulary.render(vocabulary.draw(rng, topic), np.zeros(len(rng.keys), np.bool_)))


class Corrupt(WithDuplicates):
    """Rows of the user's clean table, with corrupted duplicates. Its id is left out, since it gives the answer away."""

    def __init__(
        self,
        size: int,
        seed: int,
        table: TableLike,
        duplicates: float = _DUPLICATES,
        errors: float = _ERRORS,
        id_column: str | None = None,
    ) -> None:
        super().__init__(size, seed, duplicates, errors)
        cells = _read(table).rechunk()  # rows are drawn at random
        position = find_column(cells.columns, id_column or "id", "table")
        if position is None and id_column:
            raise InputError(f"table: there is no column {id_column!r}.")
        self._cells = cells if position is None else cells.drop(cells.columns[position])
        if self._cells.is_empty():
            raise InputError("table: it needs a row, and a column beside the id.")
        self._originals = min(self._originals, len(cells))

    def originals(self, numbers: Numbers) -> pl.DataFrame:
        return self._cells[permuted(numbers, len(self._cells), self._seed, "row")]


class Cartesian(WithDuplicates):
    """The originals are distinct tuples from the product of value lists, which are the columns of `table`.

    Two that differ in one value only would look like duplicates. So where the product is large enough, the longest
    list's value is a checksum of the others, and any two differ in two values at least.
    """

    def __init__(
        self, size: int, seed: int, table: TableLike, duplicates: float = _DUPLICATES, errors: float = _ERRORS
    ) -> None:
        super().__init__(size, seed, duplicates, errors)
        self._lists = [
            values for column in _read(table) if len(values := column.drop_nulls().unique(maintain_order=True))
        ]
        product = math.prod(map(len, self._lists)) if self._lists else 0
        if product < self._originals:
            raise InputError(
                f"table: its lists give {product:,} tuples, and {self._originals:,} are needed. Add values."
            )
        longest = max(self._lists, key=len)
        self._checksum = longest.name if product // len(longest) >= self._originals else None

    def originals(self, numbers: Numbers) -> pl.DataFrame:
        free = [values for values in self._lists if values.name != self._checksum]
        rest, places = permuted(numbers, min(math.prod(map(len, free)), 2**62), self._seed, "tuple"), {}
        total = np.zeros_like(numbers)
        for values in free:
            # Shifted by what came before, so that lists past the 62 bits vary too.
            rest, digit = np.divmod(rest, len(values))
            places[values.name] = (digit + Rng(self._seed, total).below(len(values), values.name)) % len(values)
            total += places[values.name]
        return pl.DataFrame([values.gather(places.get(values.name, total % len(values))) for values in self._lists])


def _read(table: TableLike) -> pl.DataFrame:
    tables = open_input(table, lambda _: (), ReadOptions()).tables
    names: list[str] = []
    for position, cell in enumerate(tables[0].header):
        names += apart([cell.strip() or f"column {position + 1}"], names).values()
    return pl.DataFrame(TextColumns(tables, lambda _: range(len(names))).columns, list(map(never_a_pattern, names)))
