"""The feature interface of Molnár §4: count, values, keys and match."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from erbench.core.digests import Digests
from erbench.core.kernels import Bytes, Flags, Indices, Scores
from erbench.entities.candidates import Side
from erbench.features.batch import Batch
from erbench.features.totals import Totals

Plan = dict[str, Any]
"""One way to make a feature's keys, as plain JSON. No plan loses a match."""


class Values(NamedTuple):
    """The tuples of a batch, in the order of their rows. A row may have none or several, but none twice."""

    rows: Indices
    digests: Digests
    """Equal exactly where the tuples are."""
    tuples: pa.Array
    """What `keys` and `match` look at. Algorithms move it about and never look inside."""

    def only(self, kept: Flags) -> "Values":
        return Values(self.rows[kept], self.digests.compress(kept, axis=0), self.tuples.filter(kept))


class Keys(NamedTuple):
    """The paper's representatives. Of two tuples that match, one's probe key is the other's index key."""

    owners: Indices
    """For each key, the position of its tuple."""
    digests: Digests
    sides: Bytes

    @classmethod
    def one_each(cls, digests: Digests) -> "Keys":
        return cls(np.arange(len(digests), dtype=np.int32), digests, np.full(len(digests), Side.BOTH, np.uint8))

    @classmethod
    def joining(cls, parts: Sequence["Keys"]) -> "Keys":
        """Without the keys that are for neither side."""
        owners, digests, sides = map(np.concatenate, zip(*parts, strict=True))
        return cls(owners[sides != 0], digests[sides != 0], sides[sides != 0])


class Counting:
    """The optional first part of a feature or of a condition: what it must know of the whole input."""

    @property
    def needs_totals(self) -> bool:
        """Whether the algorithm must first sum `count` over the input, and go on with what `given` returns."""
        return False

    def count(self, batch: Batch) -> Digests:
        """The items whose totals are needed, such as values: one digest for each occurrence."""
        return np.empty((0, 2), np.uint64)

    def worth_keeping(self, totals: Totals) -> Flags:
        """Which of some items' totals make a difference. Only those leave the task that summed them."""
        return np.full(len(totals.counts), self.needs_totals)

    def given(self, totals: Totals) -> Self:
        """The same, knowing the totals of its items."""
        return self

    def notes(self) -> list[str]:
        """For the summary: what the totals have shown."""
        return []


class Feature(Counting, ABC):
    """One way in which two records can match: they do when a tuple of one matches a tuple of the other.

    `match` must be symmetric, and every tuple must match itself. So algorithms compare distinct tuples only.
    """

    name: str
    columns: tuple[str, ...]
    decisive: bool = False
    """Whether a shared key proves the match. Then each tuple's digest is its one key, and no pair is compared."""
    pair_cost: float = 1
    """Of a comparison, in comparisons of two short texts."""

    @abstractmethod
    def values(self, batch: Batch) -> Values:
        """Each record's whole tuples, with pools expanded. A tuple that cannot match itself is left out."""

    @abstractmethod
    def keys(self, tuples: pa.Array) -> Keys:
        """The keys under which each tuple is indexed, and with which it probes."""

    @abstractmethod
    def match(self, left: pa.Array, right: pa.Array) -> Flags:
        """For each position, whether the two tuples match."""

    def match_at(self, tuples: pa.Array, ones: Indices, others: Indices) -> Flags:
        """The same for pairs of positions, which a feature may do without copying the tuples."""
        return self.match(tuples.take(ones), tuples.take(others))

    def probability(self, tuples: pa.Array, ones: Indices, others: Indices) -> Scores:
        """That pairs which match are about one thing."""
        return np.ones(len(ones))

    def plans(self, sample: pa.Array) -> list[Plan]:
        """The indexes to choose from, for tuples like these. The one with the fewest keys stands first."""
        return [{}]

    def planned(self, plan: Plan) -> Self:
        """The same matches, with the keys of this plan."""
        return self

    def describe(self, record: Batch, digest: Digests) -> str:
        """For people: the tuple with this digest, which the one record of the batch holds."""
        return ", ".join(filter(None, (record.texts(column)[0].as_py() for column in self.columns)))
