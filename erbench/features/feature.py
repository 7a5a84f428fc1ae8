"""The feature interface of Molnár §4: count, values, keys and match."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.digests import Digests, to_arrow
from erbench.features.batch import Batch
from erbench.kernels import Bytes, Counts, Flags, Indices


class Values(NamedTuple):
    """The tuples of a batch, in the order of their rows. A row may have none or several, but none twice."""

    rows: Indices
    digests: Digests
    """Equal exactly where the tuples are."""
    tuples: pa.Array
    """What `keys` and `match` look at. Algorithms move it about and never look inside."""


class Side(IntFlag):
    INDEX = 1
    PROBE = 2
    BOTH = 3


class Keys(NamedTuple):
    """The paper's representatives. Of two tuples that match, one's probe key is the other's index key."""

    owners: Indices
    """For each key, the position of its tuple."""
    digests: Digests
    sides: Bytes


@dataclass(frozen=True)
class Totals:
    """How many records the whole input has, and how often each counted item stands in it."""

    records: int
    items: pa.FixedSizeBinaryArray
    counts: Counts

    @classmethod
    def summing(cls, records: int, items: Iterable[Digests]) -> "Totals":
        tally = pc.value_counts(pa.chunked_array(map(to_arrow, items), pa.binary(16)))
        return cls(records, tally.field("values"), tally.field("counts").to_numpy())

    @classmethod
    def adding(cls, records: int, parts: Sequence["Totals"]) -> "Totals":
        items = pa.chunked_array([part.items for part in parts], pa.binary(16))
        counts = pa.chunked_array([part.counts for part in parts], pa.int64())
        sums = pa.table({"item": items, "count": counts}).group_by("item").aggregate([("count", "sum")])
        return cls(records, sums["item"].combine_chunks(), sums["count_sum"].to_numpy())

    def of(self, items: Digests) -> Counts:
        """Each item's count; 0 for one that was never seen."""
        positions = pc.index_in(to_arrow(items), self.items).fill_null(-1).to_numpy()
        counts: Counts = np.append(self.counts, 0)[positions]
        return counts


class Feature(ABC):
    """One way in which two records can match: they do when a tuple of one matches a tuple of the other.

    `match` must be symmetric, and every tuple must match itself. So algorithms compare distinct tuples only.
    """

    name: str
    columns: tuple[str, ...]
    decisive: bool = False
    """Whether a shared key proves the match. Then each tuple's digest is its one key, and no pair is compared."""
    needs_totals: bool = False
    """Whether the algorithm must first sum `count` over the input, and go on with the feature that `given` returns."""

    def count(self, batch: Batch) -> Digests:
        """The items whose totals the feature needs, such as values or tokens: one digest for each occurrence."""
        return np.empty((0, 2), np.uint64)

    def given(self, totals: Totals) -> "Feature":
        """This feature, knowing the totals of its items."""
        return self

    @abstractmethod
    def values(self, batch: Batch) -> Values:
        """Each record's whole tuples, with pools expanded. A tuple that cannot match itself is left out."""

    @abstractmethod
    def keys(self, tuples: pa.Array) -> Keys:
        """The keys under which each tuple is indexed, and with which it probes."""

    @abstractmethod
    def match(self, left: pa.Array, right: pa.Array) -> Flags:
        """For each position, whether the two tuples match."""

    def spell(self, record: Batch, digest: Digests) -> str:
        """For the summary: the tuple with this digest, which the one record of the batch holds."""
        return ", ".join(filter(None, (record.texts(column)[0].as_py() for column in self.columns)))
