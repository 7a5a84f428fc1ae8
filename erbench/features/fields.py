"""What a condition reads: a pool of fields, each of which is a column or a combination of columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests, constant, digest_pairs, is_missing
from erbench.core.kernels import Indices, allocate, kernel
from erbench.features.batch import Batch, Exploded
from erbench.values.lists import first_in_each_row
from erbench.values.normal_forms import Form


class FieldPart(NamedTuple):
    """One column of a field. If it is missing, so is the whole field, unless the part is `optional`."""

    column: str
    optional: bool = False


@dataclass(frozen=True)
class Field:
    """One value of a record: a column, or a combination of columns.

    Where those hold lists it has several values, so `digests` and `texts` are for the batch that `exploded` gives.
    """

    parts: tuple[FieldPart, ...]

    @property
    def label(self) -> str:
        """The field's name in messages: its columns, as in "first + last"."""
        return " + ".join(part.column for part in self.parts)

    def exploded(self, batch: Batch) -> Exploded:
        """Return the field's columns with a row for each of its values, which are several where a cell is a list."""
        return batch.exploded(columns_of((self,)))

    def digests(self, batch: Batch, form: Form) -> Digests:
        """Return a digest of each record's value in this normal form, with zeros where it is missing.

        Parts are digested one by one, so that "ab" + "c" is not "a" + "bc".
        """
        parts = [batch.digests(part.column, form) for part in self.parts]
        if not any(part.optional for part in self.parts):
            return reduce(digest_pairs, parts)
        filled = [
            _fill_missing(digests) if part.optional else digests
            for part, digests in zip(self.parts, parts, strict=True)
        ]
        whole = reduce(digest_pairs, filled)
        if all(part.optional for part in self.parts):
            whole[np.logical_and.reduce([is_missing(digests) for digests in parts])] = 0
        return whole

    def texts(self, batch: Batch) -> pa.LargeStringArray:
        """The parts joined by a space, or null where the value is missing."""
        if len(self.parts) == 1:
            return batch.texts(self.parts[0].column)
        joined, space = pa.nulls(len(batch), pa.large_string()), pa.scalar(" ", pa.large_string())
        for part in self.parts:
            texts = batch.texts(part.column)
            joined = pc.coalesce(pc.binary_join_element_wise(joined, texts, space), joined, texts)
        return pc.if_else(is_missing(self.digests(batch, Form.PLAIN)), None, joined)


Pool = tuple[Field, ...]
"""Fields whose values are interchangeable, as a phone and a mobile are: any of one record may fit any of another."""


def columns_of(pool: Pool) -> tuple[str, ...]:
    """Return the distinct columns that a pool's fields are made of, in order."""
    return tuple(dict.fromkeys(part.column for field in pool for part in field.parts))


def lacking(rows: int) -> Digests:
    """Return `rows` copies of the digest that stands for an absent value where that must still be compared.

    Unlike a missing digest, it is not zero. No cell has it, since an empty cell is missing.
    """
    return constant("", rows)


class Pooled(NamedTuple):
    """Each record's distinct values in a pool, in the order of the records."""

    rows: Indices
    digests: Digests
    places: Indices
    """Where each value stands among the `pool_texts`."""


def pooled(pool: Pool, batch: Batch, digests_of: Callable[[Batch, Field], Digests], or_lacking: bool = False) -> Pooled:
    """Return the values of a pool's fields and of their lists' items, without missing ones and repeats in a record.

    `digests_of` gives a field's digests in a batch without lists. With `or_lacking`, a record that has no value gets
    `lacking`. Each field is exploded by itself, so the cost follows the number of values.
    """
    fields = [field.exploded(batch) for field in pool]
    choices = [digests_of(items.batch, field) for items, field in zip(fields, pool, strict=True)]
    if or_lacking:
        has_none = np.ones(len(batch), np.bool_)
        for listed, digests in zip(fields, choices, strict=True):
            has_none[listed.rows[~is_missing(digests)]] = False
        choices[0] = choices[0].copy()
        choices[0][has_none[fields[0].rows]] = lacking(1)
    if not batch.has_lists(columns_of(pool)):
        rows, chosen, digests = distinct_in_each_row(choices)
        return Pooled(rows, digests, chosen * len(batch) + rows)
    rows, digests = np.concatenate([items.rows for items in fields]), np.concatenate(choices)
    places = first_in_each_row(rows, digests).astype(np.int32)
    return Pooled(rows[places], digests[places], places)


def pool_texts(pool: Pool, batch: Batch) -> pa.LargeStringArray:
    """Return the text of every value of a pool, field after field, with nulls for missing ones."""
    return pa.concat_arrays([field.texts(field.exploded(batch).batch) for field in pool])


def distinct_in_each_row(choices: list[Digests]) -> tuple[Indices, Indices, Digests]:
    """Return the row, field number and digest of each value that is neither missing nor a repeat within its row.

    `choices` has one array of digests for each field of a pool. The results are in the order of the rows.
    """
    most = len(choices) * len(choices[0])
    rows, chosen, digests = allocate(most, np.int32), allocate(most, np.int32), allocate((most, 2), np.uint64)
    stacked = choices[0] if len(choices) == 1 else np.concatenate(choices, out=allocate((most, 2), np.uint64))
    count = _keep_distinct(stacked.ravel(), len(choices), rows, chosen, digests.ravel())
    return rows[:count], chosen[:count], digests[:count]


# It writes first and counts afterwards, which spares a branch that gaps in the data make unpredictable. It takes
# digests as flat words and counts without a sign, which spares a multiplication and a test for each index.
@kernel
def _keep_distinct(words: Digests, choices: int, rows: Indices, chosen: Indices, out: Digests) -> int:
    count, one, two, stride = np.uint64(0), np.uint64(1), np.uint64(2), np.uint64(len(words) // choices)
    for row in range(stride // two):
        at, choice = two * row, 0
        while choice < choices:
            low, high, earlier = words[at], words[at + one], two * row
            keep = (low | high) != 0
            while earlier < at:
                keep &= (words[earlier] ^ low | words[earlier + one] ^ high) != 0
                earlier += stride
            rows[count], chosen[count], out[two * count], out[two * count + one] = row, choice, low, high
            count, at, choice = count + np.uint64(keep), at + stride, choice + 1
    return int(np.int64(count))


def _fill_missing(digests: Digests) -> Digests:
    filled = allocate((len(digests), 2), np.uint64)
    _fill(digests, lacking(1)[0], filled)
    return filled


@kernel
def _fill(digests: Digests, filler: Digests, out: Digests) -> None:
    for row in range(len(out)):
        missing = np.uint64((digests[row, 0] | digests[row, 1]) == 0)
        out[row, 0], out[row, 1] = digests[row, 0] | missing * filler[0], digests[row, 1] | missing * filler[1]
