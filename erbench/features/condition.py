"""One of the tests that a feature is made of. It has a feature's parts, on single values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests, digest_pairs, to_arrow
from erbench.core.kernels import Counts, Flags, Indices
from erbench.features.batch import Batch
from erbench.features.feature import Keys, OptionalParts, Plan, Values
from erbench.features.fields import Field, Pool, Pooled, columns_of, pool_texts, pooled

TOLERANCE = 1e-9
"""A score this near to a threshold reaches it."""


@dataclass(frozen=True)
class Condition(OptionalParts, ABC):
    """One test within a feature, such as equal phones or names within two edits.

    It reads a `pool` of fields, and holds for two records when some value of one fits some value of the other. Each
    item of a list is such a value.
    """

    pool: Pool

    @property
    def columns(self) -> tuple[str, ...]:
        """The distinct columns that the condition reads."""
        return columns_of(self.pool)

    @property
    def subject(self) -> str:
        """What is compared, in the words of `explain`: "phone or mobile"."""
        return " or ".join(field.label for field in self.pool)

    @property
    def reads_numbers(self) -> bool:
        """Whether it reads its cells as numbers, so that `0000` is no placeholder. The totals must be known."""
        return False

    @property
    @abstractmethod
    def demand(self) -> str:
        """What must be so, in the words of `explain`: "name within 2 edits"."""

    @abstractmethod
    def values(self, batch: Batch) -> Values:
        """Return each record's distinct values, in the form that `holds` and `keys` take. A record may have none."""

    @abstractmethod
    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        """Flag, for each i, whether the values at the positions `ones[i]` and `others[i]` fit each other."""

    @abstractmethod
    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """Return the index keys of these values, under one of the condition's `plans`.

        Of two different values that fit, or two copies of one, one's probe key is the other's index key.
        """

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        """Return the indexes that could serve values like those of `sample`, if any, with the best guess first."""
        return [{}]

    def plain_test(self, batches: Sequence[Batch]) -> Callable[[int, int], bool] | None:
        """The oracle's test of two records, by their numbers, for a condition that the oracle does not know itself."""
        return None

    def describe(self, record: Batch) -> list[str]:
        """Return the distinct texts that a batch's one record has in the pool, to show to people."""
        return [*dict.fromkeys(filter(None, pool_texts(self.pool, record).to_pylist()))]

    def describe_value(self, record: Batch, position: int) -> str:
        """Return the text behind the value at this position among a record's `values`, or by default all its texts."""
        return " / ".join(self.describe(record))


@dataclass(frozen=True)
class TextCondition(Condition):
    """A condition each of whose values is made of one text of the pool, and is known by a digest of that."""

    takes_lacking: ClassVar[bool] = False
    """Whether a record with no value has the one value `lacking`."""

    @abstractmethod
    def digests(self, batch: Batch, field: Field) -> Digests:
        """Return a digest of each record's value in a field of a batch without lists, with zeros for missing ones."""

    def distinct(self, batch: Batch) -> Pooled:
        """Return the distinct `digests` of each record in all fields of the pool."""
        return pooled(self.pool, batch, self.digests, self.takes_lacking)

    def values(self, batch: Batch) -> Values:
        rows, digests, _ = self.distinct(batch)
        return Values(rows, digests, to_arrow(digests))

    def describe_value(self, record: Batch, position: int) -> str:
        return pool_texts(self.pool, record)[int(self.distinct(record).places[position])].as_py() or ""


def cross_product(parts: Sequence[Values], batch: Batch, columns: Sequence[str]) -> Values:
    """Return the tuples of a batch: each way for a record to take one value from every part.

    A tuple is a struct, with a field for each part. A record with no value in some part has no tuple, and one that has
    too many through lists in the parts' `columns` raises `InputError`.
    """
    if batch.has_lists(columns):
        counts = [np.bincount(part.rows, minlength=len(batch)) for part in parts]
        batch.refuse_many_tuples(np.prod(counts, axis=0, dtype=np.float64), columns)
    rows, digests, taken = _combinations(parts, len(batch))
    fields = [part.tuples.take(positions) for part, positions in zip(parts, taken, strict=True)]
    return Values(rows, digests, pa.StructArray.from_arrays(fields, [str(n) for n in range(len(fields))]))


def describe_tuple(conditions: Sequence[Condition], record: Batch, digest: Digests) -> str:
    """Return, as text for people, the tuple with this digest that the conditions give a batch's one record."""
    _, digests, taken = _combinations([condition.values(record) for condition in conditions], 1)
    at = np.argmax((digests == digest).all(axis=1))
    texts = (c.describe_value(record, int(positions[at])) for c, positions in zip(conditions, taken, strict=True))
    return ", ".join(filter(None, texts))


def _combinations(parts: Sequence[Values], records: int) -> tuple[Indices, Digests, list[Counts]]:
    """Each tuple's row and digest, and for each part the position of the tuple's value in it."""
    rows, digests, taken = parts[0].rows, parts[0].digests, [np.arange(len(parts[0].rows))]
    for part in parts[1:]:
        counts = np.bincount(part.rows, minlength=records)
        repeats = counts[rows]
        left = np.repeat(np.arange(len(rows)), repeats)
        right = np.arange(len(left)) + (np.cumsum(counts)[rows] - np.cumsum(repeats))[left]
        rows, taken = rows[left], [*(positions[left] for positions in taken), right]
        digests = digest_pairs(digests.take(left, axis=0), part.digests.take(right, axis=0))
    return rows, digests, taken
