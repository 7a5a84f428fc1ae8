"""Features made of equality conditions: plain, `exact`, `digits` and `same_source`, on pools of fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import NamedTuple, TypeGuard

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.digests import Digests, constant, digest_pairs, from_arrow, is_missing, to_arrow
from erbench.features.batch import Batch
from erbench.features.feature import Feature, Keys, Side, Values
from erbench.features.normalising import Form, digest_column
from erbench.kernels import Flags, Indices, allocate, kernel


class Part(NamedTuple):
    column: str
    optional: bool = False


@dataclass(frozen=True)
class Field:
    """One value of a record: a column, or a combination of columns."""

    parts: tuple[Part, ...]

    def digests(self, batch: Batch, form: Form) -> Digests:
        """Part by part, so that parts do not run together."""
        parts = [batch.digests(part.column, form) for part in self.parts]
        if not any(part.optional for part in self.parts):
            return reduce(digest_pairs, parts)
        empty = constant("", 1)[0]  # no cell has this digest, since an empty cell is missing
        filled = [
            _fill_missing(digests, empty) if part.optional else digests
            for part, digests in zip(self.parts, parts, strict=True)
        ]
        whole = reduce(digest_pairs, filled)
        if all(part.optional for part in self.parts):
            whole[np.logical_and.reduce([is_missing(digests) for digests in parts])] = 0
        return whole

    def texts(self, batch: Batch) -> pa.LargeStringArray:
        """The parts joined by a space, or null where the value is missing."""
        joined, space = pa.nulls(len(batch), pa.large_string()), pa.scalar(" ", pa.large_string())
        for part in self.parts:
            texts = batch.texts(part.column)
            joined = pc.coalesce(pc.binary_join_element_wise(joined, texts, space), joined, texts)
        return pc.if_else(is_missing(self.digests(batch, Form.PLAIN)), None, joined)


@dataclass(frozen=True)
class Equality:
    """A condition: some field of one record's pool equals some field of the other's."""

    pool: tuple[Field, ...]
    form: Form = Form.PLAIN
    same_source: bool = False

    @property
    def joins_parts(self) -> bool:
        """Whether combined fields are compared as one text: digits have no borders, nor has a plain column."""
        widths = {len(field.parts) for field in self.pool}
        return widths != {1} and (len(widths) > 1 or self.form is Form.DIGITS)

    def digests(self, batch: Batch, field: Field) -> Digests:
        digests = digest_column(field.texts(batch), self.form) if self.joins_parts else field.digests(batch, self.form)
        return digest_pairs(digests, constant(batch.source, len(batch))) if self.same_source else digests


class EqualityFeature(Feature):
    """Holds when all its conditions do. The whole tuple is its key, so the feature is decisive."""

    decisive = True

    def __init__(self, name: str, conditions: Sequence[Equality]) -> None:
        self.name = name
        self.conditions = tuple(conditions)
        fields = (field for condition in conditions for field in condition.pool)
        self.columns = tuple(dict.fromkeys(part.column for field in fields for part in field.parts))

    def values(self, batch: Batch) -> Values:
        rows, _, digests = _distinct_in_each_row(_choices(batch, self.conditions))
        return Values(rows, digests, to_arrow(digests))

    def keys(self, tuples: pa.Array) -> Keys:
        return Keys(np.arange(len(tuples), dtype=np.int32), from_arrow(tuples), np.full(len(tuples), Side.BOTH, "u1"))

    def match(self, left: pa.Array, right: pa.Array) -> Flags:
        equal: Flags = pc.equal(left, right).to_numpy(zero_copy_only=False)
        return equal

    def spell(self, record: Batch, digest: Digests) -> str:
        choices = zip(product(*(c.pool for c in self.conditions)), _choices(record, self.conditions), strict=True)
        fields = next(fields for fields, digests in choices if (digests[0] == digest).all())
        return ", ".join(field.texts(record)[0].as_py() for field in fields)


class PinnedFeature(EqualityFeature):
    """The same matches, indexed by its first conditions alone. Tuples that share that key are then compared."""

    decisive = False

    def __init__(self, name: str, key: Sequence[Equality], others: Sequence[Equality]) -> None:
        super().__init__(name, [*key, *others])
        self.key = tuple(key)

    def values(self, batch: Batch) -> Values:
        keys, wholes = _choices(batch, self.key), _choices(batch, self.conditions)
        rows, choices, digests = _distinct_in_each_row(wholes)
        key_digests = np.stack(keys)[choices // (len(wholes) // len(keys)), rows]
        tuples = pa.StructArray.from_arrays([to_arrow(key_digests), to_arrow(digests)], ["key", "whole"])
        return Values(rows, digests, tuples)

    def keys(self, tuples: pa.Array) -> Keys:
        return super().keys(tuples.field("key"))

    def match(self, left: pa.Array, right: pa.Array) -> Flags:
        return super().match(left.field("whole"), right.field("whole"))


def is_equality(feature: Feature) -> TypeGuard[EqualityFeature]:
    """Whether the feature means its conditions and no more. A subclass may mean anything."""
    return type(feature) in (EqualityFeature, PinnedFeature)


def _choices(batch: Batch, conditions: Sequence[Equality]) -> list[Digests]:
    """The tuples' digests, for each way to choose one field from every pool, in the order of `product`."""
    pools = [[condition.digests(batch, field) for field in condition.pool] for condition in conditions]
    return reduce(lambda firsts, seconds: [digest_pairs(*pair) for pair in product(firsts, seconds)], pools)


def _distinct_in_each_row(choices: list[Digests]) -> tuple[Indices, Indices, Digests]:
    """The row, choice and digest of each tuple that is neither missing nor a repeat within its row."""
    stacked = choices[0][np.newaxis] if len(choices) == 1 else np.stack(choices)
    most = stacked.size // 2
    rows, chosen, digests = allocate(most, np.int32), allocate(most, np.int32), allocate((most, 2), np.uint64)
    count = _keep_distinct(stacked, rows, chosen, digests)
    return rows[:count], chosen[:count], digests[:count]


@kernel
def _keep_distinct(stacked: Digests, rows: Indices, chosen: Indices, digests: Digests) -> int:
    count = 0
    for row in range(stacked.shape[1]):
        for choice in range(stacked.shape[0]):
            low, high = stacked[choice, row, 0], stacked[choice, row, 1]
            keep = (low | high) != 0
            for earlier in range(choice):
                keep &= (stacked[earlier, row, 0] != low) | (stacked[earlier, row, 1] != high)
            # Writing first and counting afterwards spares a branch that gaps in the data make unpredictable.
            rows[count], chosen[count], digests[count, 0], digests[count, 1] = row, choice, low, high
            count += keep
    return count


def _fill_missing(digests: Digests, filler: Digests) -> Digests:
    filled = allocate((len(digests), 2), np.uint64)
    _fill(digests, filler, filled)
    return filled


@kernel
def _fill(digests: Digests, filler: Digests, out: Digests) -> None:
    for row in range(len(out)):
        missing = np.uint64((digests[row, 0] | digests[row, 1]) == 0)
        out[row, 0], out[row, 1] = digests[row, 0] | missing * filler[0], digests[row, 1] | missing * filler[1]
