"""One of the tests that a feature is made of. It has a feature's parts, on single values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from erbench.core.digests import digest_pairs
from erbench.core.kernels import Flags, Indices, Scores
from erbench.features.batch import Batch
from erbench.features.feature import Counting, Keys, Plan, Values
from erbench.features.fields import Pool, columns_of

TOLERANCE = 1e-9
"""A score this near to a threshold reaches it."""


@dataclass(frozen=True)
class Condition(Counting, ABC):
    """It holds for two records when some value of one fits some value of the other."""

    pool: Pool
    pair_cost: ClassVar[float] = 1

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.pool)

    @property
    def subject(self) -> str:
        return " or ".join(field.label for field in self.pool)

    @property
    @abstractmethod
    def demand(self) -> str:
        """What must be so, in the words of `explain`: "name within 2 edits"."""

    @abstractmethod
    def values(self, batch: Batch) -> Values: ...

    @abstractmethod
    def holds(self, values: pa.Array, ones: Indices, others: Indices) -> Flags:
        """For pairs of positions."""

    @abstractmethod
    def keys(self, values: pa.Array, plan: Plan) -> Keys:
        """Of two different values that fit, or two copies of one, one's probe key is the other's index key."""

    def plans(self, sample: pa.Array | None) -> list[Plan]:
        """Its indexes, with the best guess first."""
        return [{}]

    def probability(self, values: pa.Array, ones: Indices, others: Indices) -> Scores:
        return np.ones(len(ones))

    def describe(self, record: Batch) -> list[str]:
        """For people: the values of the batch's one record."""
        return [*dict.fromkeys(filter(None, (field.texts(record)[0].as_py() for field in self.pool)))]


def each_with_each(parts: Sequence[Values], records: int) -> Values:
    """Each record's tuples: every way to take one value from each part. A tuple is a struct, with a field for each."""
    rows, digests, taken = parts[0].rows, parts[0].digests, [np.arange(len(parts[0].rows))]
    for part in parts[1:]:
        counts = np.bincount(part.rows, minlength=records)
        repeats = counts[rows]
        left = np.repeat(np.arange(len(rows)), repeats)
        right = np.arange(len(left)) + (np.cumsum(counts)[rows] - np.cumsum(repeats))[left]
        rows, taken = rows[left], [*(positions[left] for positions in taken), right]
        digests = digest_pairs(digests.take(left, axis=0), part.digests.take(right, axis=0))
    fields = [part.tuples.take(positions) for part, positions in zip(parts, taken, strict=True)]
    return Values(rows, digests, pa.StructArray.from_arrays(fields, [str(n) for n in range(len(fields))]))
