"""`within`: numbers, or days, at most so far apart."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.deferred_imports import pl
from erbench.core.digests import Digests
from erbench.core.kernels import Counts, Flags, Indices
from erbench.entities.candidates import Side
from erbench.errors import InputError
from erbench.features.batch import Batch
from erbench.features.conditions.cell_kinds import column_label, unread_note
from erbench.features.conditions.date import Date
from erbench.features.conditions.distances import fixed_point
from erbench.features.conditions.distances.distance import Distance, Points, digest_rows, unpacked, with_zeros
from erbench.features.feature import Keys, Plan
from erbench.features.fields import Field
from erbench.tables.cells import from_polars
from erbench.values.conventions import unbeaten
from erbench.values.dates import UNREADABLE, Dates
from erbench.values.numbers import DECIMAL_MARKS
from erbench.values.text_column import TextColumn

# A cell's kind has a bit for each decimal mark under which it is a number, and one if it is a date. Zeros such as 0000
# are a number among numbers and missing among dates, so they say nothing of which a column holds.
_NEITHER, _POINT, _COMMA, _DATE, _ZEROS = 0, 1, 2, 4, 8
_ONLY_NUMBERS, _DATES = slice(_POINT, _DATE), slice(_DATE, _ZEROS)
_EIGHT_DIGITS = r"^(\p{Nd}{8})(?:\.0)?$"
"""A date such as 20200131, even after it has passed through a column of floats."""


@dataclass(frozen=True)
class Within(Distance):
    """The condition that two numbers, or two days, are at most `most` apart. Numbers are compared exactly.

    The cells are dates if there is a `format`, and numbers if there is a `decimal` mark. Otherwise they are what four
    in five of the whole pool's readable cells are, among which 20200131 counts as a date.
    """

    most: Decimal
    format: str | None = None
    decimal: str | None = None
    others: tuple[Date, ...] = ()
    """All the date conditions of the rules, whose columns may settle an order that this one's leave open."""
    kinds = _ZEROS + 1

    @property
    def demand(self) -> str:
        days = f" day{'s' * (self.most != 1)}" if self.totals and self.holds_days else ""
        return f"{self.subject} at most {self.most:f}{days} apart"

    @property
    def dates(self) -> Date:
        """The condition by which the cells are read where they are dates."""
        salt = f"{self.salt} days"
        return Date(self.pool, format=self.format, others=self.others, salt=salt, totals=self.totals, lead=self.lead)

    @cached_property
    def holds_days(self) -> bool | None:
        """Whether the cells are dates rather than numbers, or None if they mix both. The totals must be known."""
        if self.format or self.decimal:
            return bool(self.format)
        seen = np.sum([self.seen(field, None) for field in self.pool], axis=0)
        days, numbers = seen[_DATES].sum(), seen[_ONLY_NUMBERS].sum()
        left = unbeaten(("days", "numbers"), {("days",): days, ("numbers",): numbers})
        return None if len(left) > 1 and days else left == ("days",)

    @property
    def reads_numbers(self) -> bool:
        return not self.holds_days

    def count(self, batch: Batch) -> Digests:
        items = []
        for field in self.pool:
            texts = _present(with_zeros(batch), field)[1]
            kinds, is_zeros = _kinds_of_numbers(texts), TextColumn(texts, batch.markers, are_items=True).is_missing()
            if not self.decimal:
                # Reading a date is slow, and no other number could be one.
                may_be = (kinds == _NEITHER) | pc.match_substring_regex(texts, _EIGHT_DIGITS).to_numpy(False)
                tried = np.flatnonzero((may_be | bool(self.format)) & ~is_zeros)
                of_dates = Dates(_as_dates(texts.take(tried)), self.format).kinds()
                kinds[tried[of_dates != UNREADABLE]] += _DATE
                items.append(self.dates.items(field, batch.source)[of_dates])
            counted = np.where(is_zeros, _ZEROS, kinds)[~is_zeros | (kinds != _NEITHER)]
            items.append(self.counted(counted, field, batch.source))
        return np.concatenate(items)

    def notes(self) -> list[str]:
        what, unread = self._unread
        return [note for field in self.pool for note in unread_note(field, what, self.seen(field, None)[unread].sum())]

    def reading(self, field: Field, source: str) -> Hashable:
        return self.holds_days, self.dates.reading(field, source) if self.holds_days else self._marks(field, source)

    def texts(self, batch: Batch, field: Field) -> tuple[Indices, pa.LargeStringArray]:
        return _present(with_zeros(batch) if self.reads_numbers else batch, field)

    def points(self, batch: Batch, field: Field) -> Points:
        rows, texts = self.texts(batch, field)
        if len(texts):
            self._refuse_unreadable(field, batch.source, texts[0].as_py())
        if self.holds_days:
            numbers = self.dates.days(_as_dates(texts), field, batch.source)
        else:
            numbers = self._numbers(texts, field, batch.source)
        limbs, is_read = fixed_point.as_limbs(numbers.drop_null()), numbers.is_valid().to_numpy(False)
        return Points(rows[is_read], texts.filter(is_read), digest_rows(limbs), limbs)

    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        return fixed_point.are_within(unpacked(values, np.uint64), ones, others, fixed_point.in_units(self.most))

    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """A number is indexed under its stretch of the line, and probes that and the next two.

        A stretch is the largest power of two that is no longer than `most`, so all numbers in one match. Only the low
        word of its number is kept, which at worst makes one more pair to compare.
        """
        limbs, units = unpacked(values, np.uint64), fixed_point.in_units(self.most)
        if not units:
            return Keys.one_each(digest_rows(limbs))
        stretches = fixed_point.shifted(limbs, units.bit_length() - 1)[:, None] + np.arange(3, dtype=np.uint64)
        sides = np.tile(np.array([Side.BOTH, Side.PROBE, Side.PROBE], np.uint8), len(limbs))
        return Keys(np.arange(len(limbs), dtype=np.int32).repeat(3), digest_rows(stretches.reshape(-1, 1)), sides)

    @property
    def _unread(self) -> tuple[str, list[int]]:
        """What the cells are read as, and the kinds that cannot be."""
        return ("date", [*range(_DATE)]) if self.holds_days else ("number", [_NEITHER, _DATE])

    def _marks(self, field: Field, source: str) -> tuple[str, ...]:
        """The decimal marks with which a cell that fits both, such as 1,234, may be meant."""
        seen = self.seen(field, source)[:_ZEROS].reshape(-1, _DATE).sum(axis=0)
        fits: dict[tuple[str, ...], int] = {(".",): seen[_POINT], (",",): seen[_COMMA]}
        return (self.decimal,) if self.decimal else unbeaten(DECIMAL_MARKS, fits, self.lead)

    def _numbers(self, texts: pa.LargeStringArray, field: Field, source: str) -> pa.LargeStringArray:
        coded, marks = texts.dictionary_encode(), self._marks(field, source)
        point, comma = fixed_point.decimal_texts(pl.Series(coded.dictionary))
        if len(marks) > 1 and len(open_ones := (point != comma).arg_true()):
            at = open_ones[0]
            raise InputError(
                f"{column_label(field, source)}: {coded.dictionary[at].as_py()!r} could be {point[at]} or {comma[at]}, "
                'and the other cells do not settle the decimal mark. Give it, as in decimal: "." or decimal: ",".'
            )
        return from_polars(comma.fill_null(point) if marks == (",",) else point.fill_null(comma)).take(coded.indices)

    def _refuse_unreadable(self, field: Field, source: str, example: str) -> None:
        if self.holds_days is None:
            raise InputError(
                f"{self.subject}: some cells are dates and some are numbers. Say which `within` is to read, as in "
                'format: "%Y%m%d" for dates, or decimal: "." for numbers.'
            )
        seen, (what, unread) = self.seen(field, source), self._unread
        if 0 < seen[unread].sum() == seen.sum():
            raise InputError(
                f"{column_label(field, source)}: no cell is a {what} that erbench knows, such as {example!r}. Give "
                'dates a format, as in format: "%d/%m/%Y", or take numbers out of their text with `derive`.'
            )


def _present(batch: Batch, field: Field) -> tuple[Indices, pa.LargeStringArray]:
    rows, items = field.exploded(batch)
    texts = field.texts(items)
    return rows[texts.is_valid().to_numpy(False)], texts.drop_null()


def _kinds_of_numbers(texts: pa.LargeStringArray) -> Counts:
    coded = texts.dictionary_encode()
    point, comma = (part.is_not_null().to_numpy() for part in fixed_point.decimal_texts(pl.Series(coded.dictionary)))
    return np.asarray((_POINT * point + _COMMA * comma)[coded.indices.to_numpy()])


def _as_dates(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    return pc.replace_substring_regex(texts, _EIGHT_DIGITS, r"\1")
