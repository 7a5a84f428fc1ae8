"""The fields of some records, with each distinct value stored once and numbered."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.kernels import Counts, Flags, Indices, kernel
from erbench.core.threads import spans
from erbench.model.pairs import Pairs
from erbench.model.roles.field_kinds import RoleField
from erbench.model.tfidf import TokenSets
from erbench.values.folding import CodedTexts

_PAIRS_TRIED_AT_ONCE = 4096
_OTHER_PART = {"given name": "family name", "family name": "given name"}

FieldTexts = Mapping[RoleField, Sequence[CodedTexts]]
"""For each field, a column of texts for each value that a record can have in it."""


class CodedField(NamedTuple):
    """One field of some records."""

    codes: Indices
    """For each of a record's values and each record, the value's position in `values`, or -1."""
    values: pl.Series
    counterparts: Indices | None = None
    """For a part of a name, each record's other part, with which it may have changed places."""

    @classmethod
    def of(cls, field: RoleField, texts: FieldTexts) -> "CodedField":
        """Number the values of one field, in the order in which they first appear."""
        other_part = [of_other[0] for other, of_other in texts.items() if other.kind == _OTHER_PART.get(field.kind)]
        columns = [*texts[field], *other_part]
        merged = CodedTexts.of(pl.concat([column.values for column in columns]))
        places = np.split(merged.codes, np.cumsum([len(column.values) for column in columns]))
        codes, count = np.empty((len(columns), len(columns[0].codes)), np.int32), 0
        numbers, used = np.full((2, len(merged.values)), -1, np.int32)
        for column, its_places, row in zip(columns, places, codes, strict=False):
            count = _renumber(column.codes, its_places, numbers, used, count, row)
        values = merged.values.gather(used[:count])
        return cls(codes[:-1], values, codes[-1]) if other_part else cls(codes, values)

    def differs_in(self, pairs: Pairs) -> bool:
        """Whether the two records of some pair may have two different values to compare."""
        for span in spans(len(pairs.ones), _PAIRS_TRIED_AT_ONCE):
            ours, theirs = self.codes[:, None, pairs.ones[span]], self.codes[:, pairs.others[span]]
            has_value = (theirs >= 0) | (self.counterparts is not None)  # the other part of a name may stand in
            if ((ours != theirs) & (ours >= 0) & has_value).any():
                return True
        return False

    def frequencies(self, is_counted: Flags) -> Counts:
        """For each value, how many of the counted records have it, as this part of a name or as the other."""
        counts = np.zeros(len(self.values), np.int64)
        for codes in self.codes if self.counterparts is None else [*self.codes, self.counterparts]:
            _count(codes, is_counted, counts)
        return counts


class FieldTable(NamedTuple):
    """All the fields of some records."""

    fields: dict[RoleField, CodedField]
    """The codes of the whole record are equal where all words are, and stand for no text."""
    tokens: TokenSets | None
    """Each whole record's, for free text."""

    @property
    def records(self) -> int:
        """How many records there are."""
        return int(next(iter(self.fields.values())).codes.shape[1])


def whole_records(tokens: TokenSets, copies: Indices) -> CodedField:
    """The field of the whole record, from its tokens and from numbers that are equal for copies."""
    codes = np.where(np.diff(tokens.offsets) > 0, copies, -1).astype(np.int32)
    return CodedField(codes[None], pl.Series([], dtype=pl.String))


@kernel
def _count(codes: Indices, is_counted: Flags, counts: Counts) -> None:
    for record, code in enumerate(codes):
        if code >= 0:
            counts[code] += is_counted[record]


@kernel
def _renumber(codes: Indices, places: Indices, numbers: Indices, used: Indices, count: int, out: Indices) -> int:
    """Write the number of each code's place. A new place gets the next after `count`, and is listed in `used`."""
    for row, code in enumerate(codes):
        place = places[code] if code >= 0 else -1
        if place >= 0 and numbers[place] < 0:
            numbers[place], used[count] = count, place
            count += 1
        out[row] = numbers[place] if place >= 0 else -1
    return count
